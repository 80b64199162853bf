"""Figures of each timer's probability density, with death below the axis."""

from collections.abc import Iterator, Mapping
from itertools import cycle

import numpy as np

from lymphofit.analyses.fit.report.figures import build_time_axis
from lymphofit.analyses.fit.report.layout import DASHES, PanelLayout
from lymphofit.analyses.fit.result import FitResult
from lymphofit.arrays import Floats
from lymphofit.formatting import capitalise
from lymphofit.inference.estimate import UNIDENTIFIED, Estimate, Uncertainty
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
    stack_data,
)
from lymphofit.report.palette import BLUE, GREEN, INK, ORANGE, PURPLE, VERMILION
from lymphofit.response import ResponseModel, Timer

_END_FACTOR = 1.25  # times the last harvest: the end of the time axis
_AXIS_FRACTIONS, _Z_SCORES = np.linspace(0, 1, 41)[1:], np.linspace(-3.5, 3.5, 21)
_MAX_PEAK_FACTOR = 3  # times the median peak: a higher peak does not set the axis
_MARGIN_FACTOR = 1.5  # times the peak that does
# Points on the unit circle and on the circle of radius 0.5, as complex numbers.
_DISC = np.outer([1, 0.5], np.exp(2j * np.pi * np.arange(12) / 12)).ravel()
_CAPTION = (
    "The share of cells whose event comes in each hour, with death below the axis and 95% bands. "
    "A timer or a band that the data do not determine is left out."
)


def plot_timers(
    condition: str,
    model: ResponseModel,
    values: Mapping[str, float],
    end: float,
    estimate: Estimate | None = None,
) -> Figure | None:
    """Plot one condition's timers to a little after the hour `end`. `estimate` gives the bands."""
    end *= _END_FACTOR
    if not (parts := list(_compute_densities(model, values, end, estimate))):
        return None
    palettes = {False: iter([BLUE, GREEN, ORANGE]), True: iter([VERMILION, PURPLE])}
    timers = _select_timers(model, values)
    colours = {_format_label(timer): next(palettes[timer.is_death], INK) for timer in timers}
    legend = {"orient": "top", "direction": "vertical", "symbolOpacity": 1, "symbolType": "stroke"}
    colour = encode_colour("timer", colours, legend=legend)
    layers = _build_layers(parts, end, estimate is not None, colour)
    chart = stack_data(parts) | {"width": 235, "height": 170, "layer": layers}
    return Figure(f"{condition}: timers", chart, _CAPTION)


def plot_overlaid_timers(result: FitResult, layout: PanelLayout) -> Figure | None:
    model = result.model
    end = _END_FACTOR * max(samples.times[-1] for _, samples in result.fitted_samples)
    parts = [
        rows | {"panel": panel, "series": layout.series[name]}
        for panel, name in ([] if layout.lines_only else layout.panel_conditions)
        for rows in _compute_densities(model, result.values(name), end, result.get_estimate(name))
    ]
    if not parts:
        return None
    drawn = {rows["timer"] for rows in parts}
    timers = [timer for timer in model.timers if _format_label(timer) in drawn]
    cycles = {False: cycle(DASHES), True: cycle(DASHES)}  # each side starts with a solid line
    dashes = [next(cycles[timer.is_death]) for timer in timers]
    scale = {"domain": [*map(_format_label, timers)], "range": dashes}
    legend = {"orient": "bottom", "columns": 2, "symbolType": "stroke"}
    legend |= {"symbolStrokeColor": INK, "symbolSize": 300}
    dash = encode_category("timer", scale=scale, legend=legend)
    layers = _build_layers(parts, end, True, layout.colour, strokeDash=dash)
    is_single = len(layout.panels) == 1
    plot = {"width": 390, "height": 260 if is_single else 190, "layer": layers}
    rows, field = stack_data(parts), FacetField("panel", layout.panels)
    chart = rows | plot if is_single else facet_wrap(rows, plot, field, 2)
    return Figure("Timers of all conditions", chart, _CAPTION)


def _select_timers(model: ResponseModel, values: Mapping[str, float]) -> list[Timer]:
    inactive = model.find_inactive_parameters(values)
    active = [timer for timer in model.timers if timer.centre not in inactive]
    return [timer for timer in active if not model.get_parameter(timer.centre).refinement]


def _format_label(timer: Timer) -> str:
    label = capitalise(timer.label, timer.name)
    return f"{label} (below)" if timer.is_death else label


def _compute_densities(
    model: ResponseModel, values: Mapping[str, float], end: float, estimate: Estimate | None
) -> Iterator[dict]:
    for timer in _select_timers(model, values):
        indices = [model.names.index(name) for name in timer.parameters[:2]]  # centre and spread
        if estimate and estimate.status[indices[0]] == UNIDENTIFIED:
            continue
        quantiles = timer.to_hours(values, _Z_SCORES)  # so that a narrow peak is not missed
        hours = np.union1d(end * _AXIS_FRACTIONS, quantiles[(quantiles > 0) & (quantiles < end)])
        sign, density = -1 if timer.is_death else 1, timer.compute_density(values, hours)
        curves = density[None]
        if estimate and estimate.uncertainty and estimate.status[indices[1]] != UNIDENTIFIED:
            pairs = _sample_ellipse(estimate.values, estimate.uncertainty, indices)
            varied = dict(zip(timer.parameters, pairs, strict=False))
            curves = np.vstack([density, timer.compute_density({**values, **varied}, hours)])
        heights = {"density": density, "lower": curves.min(axis=0), "upper": curves.max(axis=0)}
        signed = {name: (sign * height).round(6) for name, height in heights.items()}
        yield {"timer": _format_label(timer), "time": hours, **signed}


def _sample_ellipse(values: Floats, uncertainty: Uncertainty, indices: list[int]) -> Floats:
    """Return `[parameter, point, 1]`: points of the ellipse that touches the two intervals."""
    (first, covariance), (_, second) = uncertainty.covariance[np.ix_(indices, indices)]
    r = np.clip(covariance / (np.sqrt(first * second) + 1e-300), -1, 1)
    steps = np.array([_DISC.real, r * _DISC.real + np.sqrt(1 - r**2) * _DISC.imag])
    centre = values[indices, None]
    limits = np.array([uncertainty.intervals[index][:2] for index in indices])
    radii = np.nan_to_num(np.abs(np.where(steps < 0, limits[:, :1], limits[:, 1:]) - centre))
    return (centre + steps * radii)[..., None]


def _build_layers(
    parts: list[dict], end: float, has_fixed_scale: bool, colour: Spec, **style: Spec
) -> list[Spec]:
    axis = {"labelExpr": "format(100 * abs(datum.value), '~r')", "tickCount": 10}
    x = build_time_axis(end)
    y = encode_number("density", "Cells per hour (%)", axis=axis, stack=None)
    if has_fixed_scale:
        y["scale"] = {"domain": [_find_axis_end(parts, sign) for sign in (-1, 1)], "nice": False}
    band = {"type": "area", "opacity": 0.09 if style else 0.18, "clip": True}
    limits = {"y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    line = {"type": "line", "strokeWidth": 1.8, "clip": True}
    baseline = build_layer({"type": "rule", "color": INK, "strokeWidth": 0.5}, y={"datum": 0})
    return [
        build_layer(band, x=x, **limits, detail=encode_category("timer"), color=colour),
        build_layer(line, x=x, y=y, color=colour, **style),
        baseline | {"data": {"values": [{}]}},
    ]


def _find_axis_end(parts: list[dict], sign: int) -> float:
    """Return the end on the side `sign`. An outlying peak is clipped, to keep the rest legible."""
    peaks = [peak for rows in parts if (peak := (sign * rows["density"]).max()) > 0]
    highest = float(min(max(peaks), _MAX_PEAK_FACTOR * np.median(peaks))) if peaks else 0.0
    return sign * _MARGIN_FACTOR * highest
