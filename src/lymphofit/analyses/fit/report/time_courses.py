"""The time courses in a report: total cells, precursors, mean divisions, and each named group."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from lymphofit.analyses.fit.result import FitResult, compute_bands
from lymphofit.arrays import Floats
from lymphofit.inference.curves import propagate_sd
from lymphofit.inference.estimate import Estimate
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.measurement.samples import Samples

TOTAL, PRECURSORS, DIVISIONS = "total", "founders", "divisions"
_TITLES = {
    TOTAL: "Total cells",
    PRECURSORS: "Surviving founders",
    DIVISIONS: "Mean division number",
}
_POINT_COUNT = 70  # per curve: smooth in print, and few enough to paste
_MIN_PRECURSOR_FRACTION = 1e-4  # of their peak: below it, the mean division number is undefined


class TimeCourse(NamedTuple):
    name: str
    harvests: Floats
    wells: Floats  # [harvest, replicate]
    times: Floats
    curves: dict[str, Floats]  # `predicted`, `lower` and `upper`

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, f"Cells: {self.name}")

    @property
    def is_cell_count(self) -> bool:
        return self.name not in (PRECURSORS, DIVISIONS)


type TimeCourses = Mapping[str, Mapping[str, TimeCourse]]  # by condition, then by name


def compute_time_courses(result: FitResult) -> TimeCourses:
    """Sum the fit as the wells are summed, with a pooled last generation counted as one."""
    grid = build_time_grid(max(samples.times[-1] for _, samples in result.fitted_samples))
    courses = {}
    for estimate, samples in result.fitted_samples:
        times = grid[grid <= samples.times[-1] + grid[1]]
        courses[samples.condition] = {
            name: TimeCourse(name, samples.times, wells, times, curves)
            for name, wells, curves in _compute_quantities(result, estimate, samples, times)
        }
    return courses


def build_time_grid(end: float) -> Floats:
    """Return about `_POINT_COUNT` round times from 0 to `end`."""
    step = 2.0 ** np.round(np.log2(max(end, 1e-3) / _POINT_COUNT))
    return np.append(np.arange(0, end, step), end)


def _compute_quantities(
    result: FitResult, estimate: Estimate, samples: Samples, times: Floats
) -> Iterator[tuple[str, Floats, dict[str, Floats]]]:
    """Yield the `name`, `wells` and `curves` of each `TimeCourse` of one condition."""
    cells = result.linearise_counts(estimate, times, samples.groups)
    generations = np.array(samples.generations)
    is_absolute = samples.condition not in result.experiment.shares

    def sum_generations(weights: Floats) -> tuple[Floats, Floats]:
        """Return the wells as `[harvest, replicate]`, and the fit as `[time, 1 + parameter]`."""
        return weights @ samples.wells[:, : weights.size], weights @ cells[:, : weights.size]

    if generations.size and is_absolute:
        wells, fit = sum_generations(np.ones(generations.size))
        yield TOTAL, wells, compute_bands(fit, estimate)
    if generations.size > 1:
        wells, fit = sum_generations(0.5**generations)
        if is_absolute:
            yield PRECURSORS, wells, compute_bands(fit, estimate)
        weighted_wells, weighted_fit = sum_generations(generations * 0.5**generations)
        means = weighted_wells / np.where(wells > 0, wells, np.nan)
        yield DIVISIONS, means, _compute_ratio_bands(weighted_fit, fit, estimate)
    for index, group in enumerate(samples.groups):
        if isinstance(group, str):
            yield group, samples.wells[:, index], compute_bands(cells[:, index], estimate)


def _compute_ratio_bands(sums: Floats, precursors: Floats, estimate: Estimate) -> dict[str, Floats]:
    """Return `sums` / `precursors` with a delta-method band. Both are `[time, 1 + parameter]`."""
    count = precursors[:, :1]
    count = np.where(count > _MIN_PRECURSOR_FRACTION * count.max(), count, np.nan)
    ratio = sums[:, :1] / count
    margin: Floats | float = np.nan
    if uncertainty := estimate.uncertainty:
        sd = propagate_sd((sums - ratio * precursors)[:, 1:] / count, uncertainty.covariance)
        margin = compute_critical_t(uncertainty.error_model.degrees_of_freedom) * sd
    mean = ratio[:, 0]
    return {"predicted": mean, "lower": (mean - margin).clip(0), "upper": mean + margin}
