"""Figures of predicted against measured cells: totals over time, and counts by generation."""

from collections.abc import Iterator
from itertools import batched, cycle

import numpy as np
import pandas as pd

from lymphofit.analyses.combine.result import Combination
from lymphofit.analyses.fit.report.figures import build_time_axis
from lymphofit.errors import format_name
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.palette import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION
from lymphofit.report.shortening import shorten_labels

_COLUMN_COUNT, _MAX_PANEL_COUNT = 4, 24  # of one figure
_PREDICTED, _MEASURED, _CONTROL = "Predicted", "Measured", "Control"
_COLOURS = {_PREDICTED: BLUE, _MEASURED: VERMILION, _CONTROL: INK}
_COMPONENT_COLOURS = GREEN, PURPLE, ORANGE, GREY
_MIN_AXIS_RATIO = 1e-4  # the lowest ratio of a log axis's minimum to its maximum
_BAND_CLIP_RATIO = 1.3  # a band is clipped at this multiple of the highest curve or point


def compute_measured_totals(result: Combination) -> pd.DataFrame:
    """Return the mean total of each fitted condition's wells, at each harvest."""
    rows = []
    for fit in result.fits:
        for _, samples in fit.fitted_samples:
            mask = [group == "total" for group in samples.groups]
            mask = mask if any(mask) else [not isinstance(group, str) for group in samples.groups]
            cells = samples.to_grid(samples.mean)[:, mask].sum(axis=1)
            rows += [(samples.condition, *pair) for pair in zip(samples.times, cells, strict=True)]
    return pd.DataFrame(rows, columns=["condition", "time", "cells"])


def plot_grids(result: Combination) -> Iterator[Figure]:
    """Yield figures with a panel for each combination. Two treatments form rows and columns."""
    measured = dict(iter(compute_measured_totals(result).groupby("condition", sort=False)))
    totals = dict(iter(result.totals.groupby("condition", sort=False)))
    amounts = dict(iter(result.amounts.groupby("condition", sort=False)))
    for within, grid in result.cocktails.groupby("within", sort=False):
        controls = dict(grid[["condition", "control"]].to_numpy())
        names = [name for name in controls if name in totals]
        names, column_count = _arrange_panels(names, amounts)
        for batch in batched(names, _MAX_PANEL_COUNT, strict=False):
            labels, panels = shorten_labels(batch, 30), []
            for name, label in labels.items():
                rows = _build_panel(name, totals[name], controls[name], amounts[name], measured)
                panels.append(rows.assign(panel=label))
            title = "Combinations, predicted from each treatment alone"
            title = f"{title}: {within}" if within else title
            caption = (
                "The band is the 95% interval of the prediction, which uses none of the "
                "combination's own counts. Points are its measured means; thin lines join those "
                "of the control and of each treatment alone. A band may go on below the axis."
            )
            chart = _build_totals_chart(pd.concat(panels), list(labels.values()), column_count)
            yield Figure(title, chart, caption)


def _arrange_panels(names: list[str], amounts: dict[str, pd.DataFrame]) -> tuple[list[str], int]:
    """Return `names` in the order of the panels, and the number of columns."""
    doses = {name: dict(amounts[name][["treatment", "amount"]].to_numpy()) for name in names}
    table = pd.DataFrame.from_dict(doses, orient="index")
    if table.shape[1] == 2 and table.nunique().prod() == len(table):
        row_key, column_key = table.nunique().sort_values(kind="stable").index
        if 1 < (column_count := table[column_key].nunique()) <= _COLUMN_COUNT + 1:
            return list(table.sort_values([row_key, column_key]).index), column_count
    # Sorted by dose, so that the order is the same in every medium.
    return list(table.fillna(0).sort_values(sorted(table.columns)).index), _COLUMN_COUNT


def _build_panel(
    name: str, totals: pd.DataFrame, control: str, amounts: pd.DataFrame, measured: dict
) -> pd.DataFrame:
    parts = [totals.rename(columns={"predicted": "cells"}).assign(kind=_PREDICTED)]
    singles = dict(zip(amounts["alone"], amounts["treatment"] + " alone", strict=True))
    kinds = {control: _CONTROL, **singles, name: _MEASURED}
    parts += [measured[key].assign(kind=kind) for key, kind in kinds.items() if key in measured]
    return pd.concat(parts)[["condition", "kind", "time", "cells", "lower", "upper"]]


def _encode_log_axis(rows: pd.DataFrame) -> Spec:
    """Return a log axis, on which both a strong inhibitor and its control are visible."""
    measured, high = rows.loc[rows["kind"] != _PREDICTED, "cells"], 2 * rows["cells"].max()
    low = max(measured.min() / 2, _MIN_AXIS_RATIO * high)
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
    ticks = decades if high > 500 * low else np.outer(decades, [1, 3]).ravel()
    axis = {"format": ",~r", "values": ticks[(low <= ticks) & (ticks <= high)].tolist()}
    scale = {"type": "log", "domain": [float(low), float(high)], "nice": False}
    return encode_number("cells", "Live cells", scale=scale, axis=axis)


def _build_totals_chart(rows: pd.DataFrame, titles: list[str], column_count: int) -> Spec:
    x, y = build_time_axis(rows["time"].max()), _encode_log_axis(rows)
    low, high = y["scale"]["domain"]
    rows = rows.assign(**rows[["cells", "lower", "upper"]].clip(low / 10, high * 10))
    rows["cells"] = rows["cells"].mask(rows["kind"] == _MEASURED, rows["cells"].clip(low))
    kinds = list(rows["kind"].unique())
    colours = {kind: colour for kind, colour in _COLOURS.items() if kind in kinds}
    colours |= zip((kind for kind in kinds if kind not in _COLOURS), cycle(_COMPONENT_COLOURS))
    colour = encode_colour("kind", colours, legend={"orient": "top", "symbolOpacity": 1})
    is_predicted, is_measured = (f"datum.kind == '{kind}'" for kind in (_PREDICTED, _MEASURED))
    encoding, condition = {"x": x, "y": y, "color": colour}, encode_category("condition")
    band = encoding | {"y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    line = {"type": "line", "strokeWidth": 0.9, "clip": True}
    is_component = f"!({is_predicted} || {is_measured})"
    layers = [
        build_layer(line, is_component, **encoding, detail=condition, tooltip=condition),
        build_layer({"type": "area", "opacity": 0.2, "clip": True}, is_predicted, **band),
        build_layer(line | {"strokeWidth": 2}, is_predicted, **encoding),
        build_layer({"type": "circle", "size": 40, "opacity": 1}, is_measured, **encoding),
    ]
    plot = {"width": min(240, 820 // column_count - 20), "height": 135, "layer": layers}
    field = FacetField("panel", titles, {"labelFontSize": 11})
    return facet_wrap(build_data(**rows), plot, field, column_count)


def plot_generations(name: str, rows: pd.DataFrame, has_absolute_counts: bool) -> Figure:
    rows = rows[rows["time"] > 0]
    max_value = _BAND_CLIP_RATIO * np.nanmax(rows[["predicted", "mean"]])
    harvests = [f"{format_name(round(time, 2))} h" for time in rows["time"]]
    numbers = rows[["predicted", "new_lower", "new_upper", "mean"]].clip(upper=max_value)
    x = encode_category("group", "Generation", axis={"labelAngle": 0})
    y_title = "Cells" if has_absolute_counts else "Share of the cells"
    y = encode_number("predicted", y_title, axis={"format": ",~r"})
    point = {"type": "circle", "color": VERMILION, "opacity": 1}
    band = {"type": "area", "color": BLUE, "opacity": 0.2}
    layers = [
        build_layer(band, x=x, y=y | {"field": "new_lower"}, y2={"field": "new_upper"}),
        build_layer({"type": "line", "color": BLUE}, x=x, y=y),
        build_layer(point, x=x, y=y | {"field": "mean"}),
    ]
    data = build_data(harvest=harvests, group=rows["group"].astype(str), **numbers)
    plot = {"width": 170, "height": 100, "layer": layers}
    chart = facet_wrap(data, plot, FacetField("harvest", harvests), _COLUMN_COUNT)
    caption = "The prediction, the band in which a new mean should fall, and the measured means."
    return Figure(f"{name}: predicted cells by generation", chart, caption)
