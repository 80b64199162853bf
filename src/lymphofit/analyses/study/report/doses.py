"""The figure of each measure against dose."""

import numpy as np
import pandas as pd

from lymphofit.analyses.multifit.measures import Measure
from lymphofit.analyses.study.report.stratum import Stratum, build_panels, encode_estimate
from lymphofit.arrays import Floats
from lymphofit.formatting import format_number, format_p_value
from lymphofit.report.dose_axis import build_dose_axis, compute_zero_position
from lymphofit.report.figure import Figure, build_layer
from lymphofit.report.palette import BLUE, GREY, INK, VERMILION
from lymphofit.stats.dose_curve import DoseCurve
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

_CAPTION = (
    "An open point lacks a limit, and may lie beyond the axis. The p value is that of the trend, "
    "adjusted for all comparisons. A curve is drawn where there is a trend, and a dashed line "
    "marks its EC50 where the doses determine it."
)


def plot_dose_response(stratum: Stratum) -> Figure | None:
    if not stratum.measures:
        return None
    doses = np.unique(stratum.cultures["position"])
    rows = pd.concat([_build_panel(stratum, measure, doses) for measure in stratum.measures])
    ratios = {float(level): label for level, label in stratum.settings.dose_labels}
    x, y = build_dose_axis(doses, stratum.level_title, ratios), encode_estimate(padding=16)
    is_single = stratum.study.claims.is_single_experiment
    point = {"size": 40 if is_single else 24, "color": BLUE, "opacity": 1 if is_single else 0.7}
    filled, hollow = point | {"type": "circle"}, point | {"type": "point", "fill": "white"}
    is_unit, tooltip = "datum.kind == 'unit'", [{"field": "unit"}, {"field": "level"}]
    line = {"type": "line", "color": GREY, "strokeWidth": 0.7}
    if is_single:
        limits = {"y": y | {"field": "lower"}, "y2": {"field": "upper"}}
        background = build_layer({"type": "rule", "color": BLUE}, is_unit, x=x, **limits)
        key = "Bars are 95% intervals."
    else:
        background = build_layer(line, is_unit, x=x, y=y, detail={"field": "unit"})
        key = f"Each line joins one {stratum.settings.unit}." if stratum.settings.unit else ""
    marker = {"type": "rule", "color": VERMILION, "strokeDash": [4, 3], "y": 14, "y2": "height"}
    note = {"type": "text", "x": 6, "y": 4, "align": "left", "fontSize": 10, "color": INK}
    layers = [
        background,
        build_layer(line | {"color": INK, "strokeWidth": 1.5}, "datum.kind == 'curve'", x=x, y=y),
        build_layer(marker, "datum.kind == 'ec50'", x=x),
        build_layer(filled, f"{is_unit} && !datum.loose", x=x, y=y, tooltip=tooltip),
        build_layer(hollow, f"{is_unit} && datum.loose", x=x, y=y),
        build_layer(note, "datum.kind == 'note'", text={"field": "level"}),
    ]
    chart = build_panels(rows, {"width": 165, "height": 150, "layer": layers}, 4)
    return Figure(stratum.format_title("Timers"), chart, f"{key} {_CAPTION}".strip())


def _build_panel(stratum: Stratum, measure: Measure, doses: Floats) -> pd.DataFrame:
    limits = ("lower", "upper") if stratum.study.claims.is_single_experiment else ()
    points, zero = stratum.clip_points(measure, limits), compute_zero_position(doses)
    parts = [points.assign(kind="unit", dose=points["position"].replace(0, zero))]
    row = stratum.results[stratum.results["parameter"] == measure.name].iloc[0]
    note = format_p_value(row["p_adjusted"])
    if np.isfinite(row["midpoint"]) and row["p_adjusted"] < SIGNIFICANCE_LEVEL:
        curve = DoseCurve(**row[["baseline", "change", "midpoint", "steepness"]])
        # The curve starts above `zero`, whose position on the log axis is arbitrary.
        start = np.sqrt(zero * doses[1]) if doses[0] == 0 else doses[0]
        grid = np.geomspace(start, doses[-1], 40)
        parts.append(pd.DataFrame({"kind": "curve", "dose": grid, "estimate": curve(grid)}))
        if np.isfinite(row["ec50"]):
            note += f"; EC50 {format_number(row['ec50'])}"
            if start <= row["ec50"] <= doses[-1]:
                parts.append(pd.DataFrame({"kind": ["ec50"], "dose": row["ec50"]}))
    parts.append(pd.DataFrame({"kind": ["note"], "level": note}))
    rows = pd.concat(parts).assign(panel=points["panel"].iloc[0])
    labels = rows[["level", "unit"]].astype(object).fillna("")
    rows = rows.assign(loose=rows["loose"].eq(True), **labels)
    return rows[["panel", "kind", "dose", "estimate", "lower", "upper", "loose", "level", "unit"]]
