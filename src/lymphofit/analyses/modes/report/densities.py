"""One channel's density on each kind of axis."""

import numpy as np

from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.report.axes import (
    PANEL_SIZE,
    SCALE_COLOURS,
    TICK_LABELS,
    build_log_axis,
)
from lymphofit.analyses.modes.report.criterion import build_criterion_figure
from lymphofit.analyses.modes.report.logicle import build_logicle_figure
from lymphofit.arrays import Floats
from lymphofit.mixtures.mixture import Scale, convert_log_density
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_number,
)
from lymphofit.report.palette import INK


def build_density_figures(check: ModeCheck) -> list[Figure]:
    densities = _build_log_figure(check), _build_linear_figure(check), _build_log_log_figure(check)
    return [build_logicle_figure(check), *densities, build_criterion_figure(check)]


def compute_histogram(check: ModeCheck, scale: Scale) -> tuple[Floats, Floats]:
    """Return intensities and densities, without the end bins, which are unbounded."""
    y = check.centres[1:-1]
    density = check.counts[1:-1] / (check.events_used * np.gradient(check.centres)[1:-1])
    return np.exp(y), density * np.exp(convert_log_density(np.zeros_like(y), y, scale))


def compute_fitted_density(check: ModeCheck, scale: Scale, x: Floats) -> Floats:
    return np.exp(check.fit.mixture.compute_log_density(np.log(x), scale))


def get_mode_intensities(check: ModeCheck, scale: Scale) -> Floats:
    return np.array([mode.intensity for mode in check.fit.shapes[scale].modes])


def build_intensity_grid(check: ModeCheck) -> Floats:
    return np.exp(np.linspace(check.centres[0], check.centres[-1], 200))


def build_density_layers(check: ModeCheck, scale: Scale, x: Floats, unit: float = 1) -> list[Spec]:
    """Return layers of the histogram, the fit along `x` and its extrema, all divided by `unit`."""
    shape, colour = check.fit.shapes[scale], SCALE_COLOURS[scale]
    centres, density = compute_histogram(check, scale)
    extrema = np.array([intensity for intensity, _ in (*shape.modes, *shape.valleys)])
    symbols = np.repeat(["triangle-up", "triangle-down"], [len(shape.modes), len(shape.valleys)])
    is_visible = (extrema >= x[0]) & (extrema <= x[-1])
    heights = compute_fitted_density(check, scale, extrema[is_visible]) / unit
    point = {"type": "point", "filled": True, "clip": True}
    marker = point | {"size": 80, "color": INK, "opacity": 1, "clip": False}
    return [
        build_data(x=centres[density > 0], y=density[density > 0] / unit)
        | build_layer(point | {"size": 18, "color": colour, "opacity": 0.55}),
        build_data(x=x, y=compute_fitted_density(check, scale, x) / unit)
        | build_layer({"type": "line", "color": colour, "clip": True}),
        build_data(x=extrema[is_visible], y=heights, symbol=symbols[is_visible])
        | build_layer(marker, shape=encode_category("symbol", scale=None)),
    ]


def _build_chart(check: ModeCheck, scale: Scale, grid: Floats, **encoding: Spec) -> Spec:
    return {**PANEL_SIZE, "encoding": encoding, "layer": build_density_layers(check, scale, grid)}


def _build_log_figure(check: ModeCheck) -> Figure:
    grid = build_intensity_grid(check)
    x, y = build_log_axis("x", check.name, grid), encode_number("y", "P(ln I)")
    caption = "Dots are the events and the line is the fit; ▲ marks a mode and ▼ an antimode."
    return Figure("On the log axis", _build_chart(check, "log", grid, x=x, y=y), caption)


def _build_linear_figure(check: ModeCheck) -> Figure:
    brightest_mode = max(shape.modes[-1].intensity for shape in check.fit.shapes.values())
    positive, log_grid = check.quantiles[check.quantiles > 0], build_intensity_grid(check)
    end = float(min(max(2 * brightest_mode, np.quantile(positive, 0.8)), log_grid[-1]))
    grid = np.union1d(np.linspace(0, end, 150)[1:], np.geomspace(min(log_grid[0], end), end, 100))
    peaks = compute_fitted_density(check, "linear", get_mode_intensities(check, "linear"))
    top = 1.25 * min(peaks.max(), compute_fitted_density(check, "linear", grid).max())
    x_scale = {"domain": [0, end], "nice": False}
    x = encode_number("x", check.name, scale=x_scale, axis=TICK_LABELS | {"tickCount": 5})
    y = encode_number("y", "Q(I)", scale={"domain": [0, float(top)]}, axis=TICK_LABELS)
    caption = "The same events and fit, as a density of the intensity itself."
    return Figure("On the linear scale", _build_chart(check, "linear", grid, x=x, y=y), caption)


def _build_log_log_figure(check: ModeCheck) -> Figure:
    grid, (_, density) = build_intensity_grid(check), compute_histogram(check, "linear")
    heights = np.append(density[density > 0], compute_fitted_density(check, "linear", grid).max())
    y = build_log_axis("y", "Q(I)", [heights.min() / 1.5, heights.max() * 1.5])
    chart = _build_chart(check, "linear", grid, x=build_log_axis("x", check.name, grid), y=y)
    caption = "Stretching the axes moves no peak, so a second mode of Q shows here if there is one."
    return Figure("The linear density, on log–log axes", chart, caption)
