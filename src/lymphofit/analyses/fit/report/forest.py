"""Forest plots of estimates and ratios across conditions."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lymphofit.analyses.fit.estimate_text import (
    add_display_columns,
    format_headings,
    select_headline_parameters,
    select_main_parameters,
)
from lymphofit.analyses.fit.report.layout import PanelLayout
from lymphofit.formatting import capitalise, format_list
from lymphofit.inference.estimate import LOCKED, UNIDENTIFIED
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import (
    GUIDE,
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.palette import BLUE, GREY, SKY, VERMILION, assign_colours
from lymphofit.report.shortening import shorten_labels
from lymphofit.response import ResponseModel
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

_MAX_CONDITION_COUNT = 120  # more rows than this are legible only as a table
_MARGIN = 0.15  # by which an axis extends beyond the range of the determined values
_MIN_LOG_RANGE = -0.1, 0.1  # an axis of ratios shows at least 10% either way
_MAX_WIDTH_FACTOR = 3  # times the median interval: a wider interval does not set the axis
_CHARACTER_WIDTH = 6  # pixels, in an axis label
_DETERMINED, _UNDETERMINED = "Determined", "Not determined"
_STATUS_COLOURS = {_DETERMINED: BLUE, _UNDETERMINED: GREY}
_CLEAR, _POSSIBLE, _UNCLEAR = "Clear change", "Possible change", "No evidence of change"
_EVIDENCE_COLOURS = {_CLEAR: VERMILION, _POSSIBLE: SKY, _UNCLEAR: GREY}
_FIELDS = ["panel", "condition", "level", "line", "kind", "value", "lower", "upper"]
_FIELDS += ["loose", "inside", "lower_cut", "upper_cut"]
_ARROWHEAD_CAPTION = "An arrowhead marks an interval or a value that goes on beyond the axis."
EVIDENCE_CAPTION = (
    f"A change is clear where p is below {SIGNIFICANCE_LEVEL} after allowing for all the "
    "comparisons, and possible where it is so only by itself."
)


def classify_evidence(ratios: pd.DataFrame) -> np.ndarray:
    is_possible = ratios["p"] < SIGNIFICANCE_LEVEL
    is_clear = is_possible & (ratios["p_adjusted"] < SIGNIFICANCE_LEVEL)
    return np.select([is_clear, is_possible], [_CLEAR, _POSSIBLE], _UNCLEAR)


def plot_estimates(model: ResponseModel, table: pd.DataFrame) -> Figure | None:
    is_drawable = 1 < table["condition"].nunique() <= _MAX_CONDITION_COUNT
    if not is_drawable or (rows := _build_estimate_rows(model, table)).empty:
        return None
    chart = _build_forest(rows, encode_number("value", scale={"zero": False}), _STATUS_COLOURS)
    return Figure("Estimates by condition", chart, f"With 95% intervals. {_ARROWHEAD_CAPTION}")


def plot_estimates_by_level(
    model: ResponseModel, table: pd.DataFrame, layout: PanelLayout
) -> Figure:
    """Plot a grid's estimates: one factor along the axis, and a line per level of the others."""
    rows = _build_estimate_rows(model, table)
    panels = {name: panel for panel, name in layout.panel_conditions}
    lines = assign_colours(list(layout.panels), all(factor.doses for factor in layout.factors[1:]))
    rows["level"], rows["line"] = map(rows["condition"].map, (layout.series, panels))
    levels, width = list(layout.colours), 170
    is_slanted = max(map(len, levels)) * _CHARACTER_WIDTH > width / len(levels)
    axis = {"labelAngle": -40 if is_slanted else 0}
    x = encode_category("level", layout.legend_title, scale={"domain": levels}, axis=axis)
    position = {"x": x, "xOffset": encode_category("line", scale={"domain": list(lines)})}
    colour = encode_colour("line", lines, legend={"orient": "top", "symbolOpacity": 1})
    y = encode_number("value", scale={"zero": False})
    point = {**position, "y": y, "color": colour}
    limits = {"y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    layers = [
        build_layer("rule", **position, **limits, color=colour),
        build_layer({"type": "line", "strokeWidth": 1}, "!datum.loose", **point),
        build_layer({"type": "circle", "opacity": 1}, "!datum.loose", **point),
        *_build_arrowheads("y", point),
    ]
    # The xOffset scale takes its range from the x scale, so both must have the same resolution.
    plot = {"width": width, "height": 150, "layer": layers}
    chart = _facet_by_parameter(rows, plot, "x", "xOffset", "y")
    factors = format_list(factor.name for factor in layout.factors)
    return Figure(f"Estimates by {factors}", chart, f"With 95% intervals. {_ARROWHEAD_CAPTION}")


def plot_ratios(model: ResponseModel, table: pd.DataFrame, control: str) -> Figure | None:
    table = table.dropna(subset="ratio").assign(kind=classify_evidence)
    if not 0 < table["condition"].nunique() <= _MAX_CONDITION_COUNT:
        return None
    names = {parameter.name for parameter in select_main_parameters(model, {*table["parameter"]})}
    names.update(table.loc[table["kind"] == _CLEAR, "parameter"])
    parameters = [p for p in model.parameters if p.name in names and not p.refinement]
    titles = {p.name: capitalise(p.label, p.name) for p in parameters}
    with np.errstate(divide="ignore"):
        logs = np.log(table[["ratio", "lower", "upper"]]).rename(columns={"ratio": "value"})
    rows = table.assign(**logs, loose=~np.isfinite(logs).all(axis=1))
    rows = _clip_to_axes(rows, titles, _MIN_LOG_RANGE)
    rows = rows.assign(**np.exp(rows[list(logs)]))
    title = f"Ratio to {shorten_labels([control], 20)[control]}"
    x = encode_number("value", title, scale={"type": "log", "nice": False})
    chart = _build_forest(rows, x, _EVIDENCE_COLOURS, build_layer(GUIDE, x={"datum": 1}))
    caption = f"Ratios with their 95% intervals. {EVIDENCE_CAPTION} {_ARROWHEAD_CAPTION}"
    return Figure(f"Changes from {control}", chart, caption)


def _build_estimate_rows(model: ResponseModel, table: pd.DataFrame) -> pd.DataFrame:
    rows = add_display_columns(model, table[table["status"] != LOCKED])
    is_undetermined = (rows["status"] == UNIDENTIFIED) | (rows["open"] != "")
    kinds = np.where(is_undetermined, _UNDETERMINED, _DETERMINED)
    rows = rows.assign(value=rows["estimate"], loose=is_undetermined, kind=kinds)
    return _clip_to_axes(rows, format_headings(select_headline_parameters(model, table)))


def _clip_to_axes(
    table: pd.DataFrame, titles: dict[str, str], min_range: Sequence[float] = ()
) -> pd.DataFrame:
    """Return the rows of each parameter in `titles`, clipped to the range of the determined ones.

    The column `loose` marks the undetermined rows. Each axis includes `min_range`.
    """
    parts = []
    for name, title in titles.items():
        rows = table[table["parameter"] == name]
        if rows["value"].isna().all():
            continue
        numbers = rows[["value", "lower", "upper"]]
        basis = numbers if rows["loose"].all() else numbers[~rows["loose"]]
        basis = basis.where(np.isfinite(basis))
        radius = _MAX_WIDTH_FACTOR * (basis["upper"] - basis["lower"]).quantile(0.5)
        extent = basis.clip(basis["value"] - radius, basis["value"] + radius, axis=0).to_numpy()
        extent = np.append(extent[np.isfinite(extent)], min_range)
        margin = _MARGIN * np.ptp(extent)
        low, high = extent.min() - margin, extent.max() + margin
        flags = {"lower_cut": rows["lower"] < low, "upper_cut": rows["upper"] > high}
        inside = rows["value"].between(low, high)
        parts.append(rows.assign(**numbers.clip(low, high), **flags, inside=inside, panel=title))
    return pd.concat(parts) if parts else table.iloc[:0]


def _build_forest(rows: pd.DataFrame, x: Spec, colours: dict[str, str], *guides: Spec) -> Spec:
    labels = shorten_labels(rows["condition"].unique(), 28)
    rows = rows.assign(condition=rows["condition"].map(labels))
    axis = {"format": "~r", "tickCount": 4, "labelOverlap": "greedy", "labelSeparation": 6}
    x = x | {"axis": axis, "scale": x["scale"] | {"padding": 8}}
    colours = {kind: colour for kind, colour in colours.items() if kind in set(rows["kind"])}
    legend = None if list(colours) == [_DETERMINED] else {"orient": "top", "symbolOpacity": 1}
    y = encode_category("condition", sort=list(labels.values()))
    encoding = {"y": y, "color": encode_colour("kind", colours, legend=legend)}
    bar = {"type": "rule", "strokeWidth": 1.5}
    layers = [
        *guides,
        build_layer(bar, x=x | {"field": "lower"}, x2={"field": "upper"}, **encoding),
        build_layer({"type": "circle", "size": 45, "opacity": 1}, "datum.inside", x=x, **encoding),
        *_build_arrowheads("x", {"x": x, **encoding}),
    ]
    return _facet_by_parameter(rows, {"width": 180, "height": {"step": 16}, "layer": layers}, "x")


def _facet_by_parameter(rows: pd.DataFrame, plot: Spec, *independent_channels: str) -> Spec:
    titles, data = list(rows["panel"].unique()), build_data(**rows.filter(_FIELDS))
    field = FacetField("panel", titles, {"labelFontSize": 11})
    chart = facet_wrap(data, plot, field, 3 if len(titles) in (5, 6) else 4)
    return chart | {"resolve": {"scale": dict.fromkeys(independent_channels, "independent")}}


def _build_arrowheads(channel: str, encoding: Spec) -> Iterator[Spec]:
    """Yield the layers that mark the clipped limits on `channel`, which is "x" or "y"."""
    directions = ("left", "right") if channel == "x" else ("down", "up")
    for side, direction in zip(("lower", "upper"), directions, strict=True):
        shape, position = f"triangle-{direction}", {channel: encoding[channel] | {"field": side}}
        mark = {"type": "point", "shape": shape, "filled": True, "size": 40, "opacity": 1}
        yield build_layer(mark, f"datum.{side}_cut", **encoding | position)
