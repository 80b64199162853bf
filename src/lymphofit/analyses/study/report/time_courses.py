"""Figures of each level over time: the timers' distributions, and the number of cells."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from lymphofit.analyses.fit.report.figures import build_time_axis
from lymphofit.analyses.multifit.messages import capitalise_name
from lymphofit.analyses.study.report.stratum import Stratum
from lymphofit.arrays import Floats
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import Figure, Spec, build_layer, encode_number, stack_data

_TIME_POINT_COUNT = 73
_LEGEND = {"orient": "top", "symbolOpacity": 1, "symbolType": "stroke", "titleOrient": "left"}


def plot_distributions(stratum: Stratum) -> Figure | None:
    names, cultures = {measure.name for measure in stratum.measures}, stratum.condition_fits
    values = [culture.fit.values(culture.estimate.condition) for culture in cultures]
    parts, hours = [], np.linspace(0, stratum.study.horizon, _TIME_POINT_COUNT)
    for timer in stratum.study.model.timers:
        if timer.centre in names:
            is_used = [timer.centre in culture.parameters for culture in cultures]
            curves = [100 * timer.compute_cdf(row, hours) for row in compress(values, is_used)]
            keys = {"panel": capitalise_name(timer.label), "time": hours}
            parts += [mean | keys for mean in _average_curves(stratum, is_used, curves)]
    if not parts:
        return None
    y = encode_number("mean", "Cells (cumulative %)", scale={"domain": [0, 100]})
    plot = {"width": 235, "height": 160, "layer": _build_layers(stratum, y)}
    field = FacetField("panel", [str(part["panel"]) for part in parts])
    chart = facet_wrap(stack_data(parts), plot, field, 3)
    caption = f"The share of cells whose event has come by each time. {_describe_bands(stratum)}"
    return Figure(stratum.format_title("Distributions of the timers"), chart, caption)


def plot_totals(stratum: Stratum) -> Figure | None:
    model, hours = stratum.study.model, np.linspace(0, stratum.study.horizon, _TIME_POINT_COUNT)
    is_used = [culture.has_absolute_counts for culture in stratum.condition_fits]
    if not (model.is_lymphocyte_model and any(is_used)):
        return None
    values = (culture.estimate.values for culture in compress(stratum.condition_fits, is_used))
    curves = [model.predict_counts(row, hours, ["total"])[:, 0] for row in values]
    data = stack_data(mean | {"time": hours} for mean in _average_curves(stratum, is_used, curves))
    layers = _build_layers(stratum, encode_number("mean", "Live cells", axis={"format": ",~r"}))
    chart = data | {"width": 330, "height": 190, "layer": layers}
    caption = f"The fitted total. {_describe_bands(stratum)}"
    return Figure(stratum.format_title("Cells"), chart, caption)


def _average_curves(stratum: Stratum, is_used: list[bool], curves: list[Floats]) -> Iterator[dict]:
    """Yield each level's mean of `curves` over its units, with the 95% interval of that mean."""
    index = pd.MultiIndex.from_frame(stratum.cultures.loc[is_used, ["level", "unit"]])
    by_unit = pd.DataFrame(np.array(curves), index).groupby(["level", "unit"]).mean()
    for level, rows in by_unit.groupby("level"):
        mean = rows.mean().to_numpy()
        margin = compute_critical_t(len(rows) - 1) * rows.sem().to_numpy() if len(rows) > 1 else 0
        limits = {"lower": (mean - margin).clip(0), "upper": mean + margin}
        yield {"level": stratum.level_labels[level], "mean": mean, **limits}


def _build_layers(stratum: Stratum, y: Spec) -> list[Spec]:
    x, colour = build_time_axis(stratum.study.horizon), stratum.encode_level_colour(legend=_LEGEND)
    band = {"type": "area", "opacity": 0.15, "clip": True}
    return [
        build_layer(band, x=x, y=y | {"field": "lower"}, y2={"field": "upper"}, color=colour),
        build_layer({"type": "line", "strokeWidth": 1.8}, x=x, y=y, color=colour),
    ]


def _describe_bands(stratum: Stratum) -> str:
    if stratum.study.claims.is_single_experiment:
        return ""
    return f"Lines are means over the {stratum.settings.units_noun}, and bands their 95% intervals."
