"""Derived quantities with their intervals: the mean number of divisions, and the peak total."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.inference.curves import linearise_model, propagate_sd
from lymphofit.inference.estimate import OK, UNIDENTIFIED, Estimate
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.measurement.samples import Samples
from lymphofit.response import ResponseModel

_POOLED_FROM = 30  # generations below it are resolved when counting divisions
_PEAK_GRID_SIZE = 121  # times at which the total is searched for its peak
_DRAW_COUNT, _COMPONENT_COUNT = (
    200,
    8,
)  # antithetic pairs of curves, along these principal components
_MIN_PEAK_FRACTION = 1e-3  # a smaller total has no meaningful relative error
_CRITICAL_Z = 1.96  # normal draws are widened by Student's t over this
_MAX_LOG = 700  # whose exponential is still finite
_OPEN_PEAK_RATIO = 10  # a peak that may be this many times higher has an open upper limit


class Quantity(NamedTuple):
    name: str
    estimate: float
    lower: float
    upper: float
    status: str


def compute_quantities(
    model: ResponseModel, estimate: Estimate, samples: Samples, end: float | None = None
) -> Iterator[Quantity]:
    """Yield the quantities up to the hour `end`, which defaults to the last harvest."""
    uncertainty, end = estimate.uncertainty, end or samples.times[-1]
    if uncertainty:
        t = compute_critical_t(uncertainty.error_model.degrees_of_freedom)
        covariance = uncertainty.covariance
    else:
        t, covariance = np.nan, np.zeros((len(model.names),) * 2)
    generations = [*range(_POOLED_FROM + 1)] if model.is_lymphocyte_model else samples.generations
    if generations:
        cells = linearise_model(model, estimate.values, np.array([end]), generations, covariance)[0]
        yield _estimate_mean_divisions(np.array(generations), cells, covariance, t)
    if generations or "total" in samples.groups:
        times = np.linspace(0, end, _PEAK_GRID_SIZE)
        total = linearise_model(model, estimate.values, times, ["total"], covariance)[:, 0]
        yield from _estimate_peak(times, total, covariance, t)


def _estimate_mean_divisions(
    generations: Floats, cells: Floats, covariance: Floats, t: float
) -> Quantity:
    cohorts = cells * 0.5 ** generations[:, None]
    total = cohorts.sum(axis=0) + 1e-300
    mean = float(generations @ cohorts[:, 0] / total[0])
    slopes = (generations @ cohorts[:, 1:] - mean * total[1:]) / total[0]
    half_width = t * float(propagate_sd(slopes, covariance))
    lower = float(np.maximum(mean - half_width, 0))
    return Quantity("mean_divisions", mean, lower, mean + half_width, OK)


def _estimate_peak(
    times: Floats, total: Floats, covariance: Floats, t: float
) -> Iterator[Quantity]:
    """Yield the peak's height and time. It can jump between maxima, so its limits are simulated."""
    log_total = np.log(total[:, 0].clip(1e-9))[:, None]
    slopes = total[:, 1:] / total[:, :1].clip(_MIN_PEAK_FRACTION * total[:, 0].max() + 1e-9)
    variances, components = np.linalg.eigh(slopes @ covariance @ slopes.T)
    normal = np.random.default_rng(0).standard_normal((_COMPONENT_COUNT, _DRAW_COUNT))
    loadings = (components * np.sqrt(variances.clip(0)))[:, -_COMPONENT_COUNT:]
    shifts = loadings @ np.hstack([normal, -normal])
    best = _locate_peaks(times, log_total)[:, 0]
    draws = _locate_peaks(times, log_total + shifts * np.nan_to_num(t) / _CRITICAL_Z)

    may_peak_later = np.mean(draws[1] >= times[-1]) > 0.025
    is_open = may_peak_later or np.quantile(draws[0], 0.975) > _OPEN_PEAK_RATIO * best[0]
    for name, value, values in zip(("peak_cells", "peak_time"), best, draws, strict=True):
        lower = upper = np.nan
        if not np.isnan(t):
            lower, upper = np.quantile(values, [0.025, 0.975])
            lower, upper = min(lower, value), np.inf if is_open else max(upper, value)
        yield Quantity(name, value, lower, upper, UNIDENTIFIED if is_open else OK)


def _locate_peaks(times: Floats, log_totals: Floats) -> Floats:
    """Return the height and time of each column's maximum, refined by parabolic interpolation."""
    top, columns = log_totals.argmax(axis=0), np.arange(log_totals.shape[1])
    rows = np.array([top - 1, top, top + 1]).clip(0, times.size - 1)
    before, centre, after = log_totals[rows, columns]
    interior = (top > 0) & (top < times.size - 1)
    shift = interior * (after - before) / (2 * (2 * centre - before - after)).clip(1e-12)
    height = np.exp(np.minimum(centre + shift * (after - before) / 4, _MAX_LOG))
    return np.array([height, times[top] + shift * times[1]])
