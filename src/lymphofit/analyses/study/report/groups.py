"""The figure of each unit as a point in its group, with pairs joined."""

from statistics import geometric_mean

import numpy as np
import pandas as pd

from lymphofit.analyses.multifit.measures import Measure
from lymphofit.analyses.study.report.stratum import Stratum, build_panels, encode_estimate
from lymphofit.formatting import format_p_value
from lymphofit.report.figure import Figure, build_layer, encode_category, encode_number
from lymphofit.report.jitter import compute_jitter
from lymphofit.report.palette import GREY, INK

# Widths in pixels. The page is two columns of print.
_PAGE_WIDTH, _AXIS_WIDTH, _MIN_PANEL_WIDTH, _LEVEL_WIDTH, _LETTER_WIDTH = 910, 65, 116, 58, 6
_MAX_LARGE_POINT_COUNT = 24  # units
_MAX_ANNOTATED_LEVELS = 3  # besides the control; more p values would overlap


def plot_groups(stratum: Stratum) -> Figure | None:
    if not stratum.measures:
        return None
    labels = list(stratum.level_labels.values())
    rows = pd.concat([_build_panel(stratum, measure, labels[0]) for measure in stratum.measures])
    width = max(_MIN_PANEL_WIDTH, min(_LEVEL_WIDTH * len(labels), _PAGE_WIDTH - _AXIS_WIDTH))
    is_slanted = max(map(len, labels)) * _LETTER_WIDTH > width / len(labels)
    x = encode_category("level", sort=labels, axis={"labelAngle": -40 if is_slanted else 0})
    y, colour = encode_estimate(padding=18), stratum.encode_level_colour(legend=None)
    position = {"x": x, "xOffset": encode_number("offset", scale={"domain": [-1, 1]}), "y": y}
    size = 34 if stratum.points["unit"].nunique() <= _MAX_LARGE_POINT_COUNT else 16
    opacity = {"condition": {"test": "datum.loose", "value": 0}, "value": 0.7}
    tooltip = [{"field": "unit"}, {"field": "estimate", "format": ".3~r"}]
    style = {"fill": colour, "stroke": colour, "fillOpacity": opacity, "tooltip": tooltip}
    line = {"type": "line", "color": GREY, "strokeWidth": 0.7}
    point = {"type": "point", "size": size, "strokeWidth": 1, "opacity": 1}
    bar = {"type": "tick", "orient": "horizontal", "size": 34, "thickness": 2, "opacity": 1}
    note, is_unit = {"type": "text", "y": 4, "fontSize": 10, "color": INK}, "datum.kind == 'unit'"
    layers = [
        build_layer(line, is_unit, **position, detail={"field": "unit"}),
        build_layer(point, is_unit, **position, **style, shape={"field": "shape", "scale": None}),
        build_layer(bar, f"!({is_unit})", x=x, y=y, color=colour),
        build_layer(note, f"!({is_unit})", x=x, text={"field": "p"}),
    ]
    sizes = stratum.cultures.groupby("level", sort=False)["unit"].nunique()
    caption = (
        f"Each point is one {stratum.settings.unit or 'culture'} "
        f"({'; '.join(f'{level}, n = {n}' for level, n in sizes.items())}). A bar is the "
        "geometric mean of the points as drawn; a mostly undetermined group has none. The table's "
        "values also allow for pairs, batches and outliers. An open triangle is no measured value: "
        "the truth may lie any distance that way. A cross is wholly undetermined. "
        "The p values are adjusted for all the comparisons."
    )
    plot = {"width": width, "height": 170, "layer": layers}
    chart = build_panels(rows, plot, _PAGE_WIDTH // (width + _AXIS_WIDTH))
    return Figure(stratum.format_title("Timers"), chart, caption)


def _build_panel(stratum: Stratum, measure: Measure, control: str) -> pd.DataFrame:
    points = stratum.clip_points(measure).assign(kind="unit", p="", offset=0.0)
    if not points["unit"].duplicated().any():  # paired points stay aligned
        points["offset"] = points.groupby("level")["estimate"].transform(compute_jitter)

    tests = stratum.results[stratum.results["parameter"] == measure.name]
    is_annotated = len(tests) <= _MAX_ANNOTATED_LEVELS
    notes = ["", *(format_p_value(p) if is_annotated else "" for p in tests["p_adjusted"])]
    levels = [control, *tests["level"].map(stratum.level_labels)]
    # Not the table's values: those may be limits, or adjusted for pairs and batches, and can then
    # lie outside the range of the group's points.
    means = points.groupby("level")["estimate"].agg(geometric_mean).reindex(levels)
    means = means.mask(np.array([tests["control_is"].iloc[0], *tests["value_is"]]) != "").to_numpy()
    columns = {"panel": measure.heading, "kind": "mean", "level": levels, "estimate": means}
    bars = pd.DataFrame(columns).assign(p=notes, unit="", loose=False, shape="circle", offset=0.0)
    return pd.concat([points[bars.columns], bars])
