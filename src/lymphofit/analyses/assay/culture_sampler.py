"""The error of a culture's mean statistic: of its clones, of its wells and of the measurement."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lymphofit.analyses.assay import sampling
from lymphofit.analyses.assay.sampling import DRAW_COUNT
from lymphofit.analyses.assay.settings import STATISTICS
from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.arrays import Floats, Ints
from lymphofit.stats.table import SCALES

# Of the log odds that a precursor divides, between wells. It is used where none are replicated.
_DEFAULT_WELL_SD = 0.1
_MIN_CLONE_COUNT = 20  # in a well; the variance of fewer hides any between wells
_MIN_DRAW = 1e-12
_STEP = 1e-4  # relative, for derivatives


class Draws(NamedTuple):
    estimate: float
    values: Floats


class _WellVariance(NamedTuple):
    """The variance between replicate wells beyond that of their clones, on a statistic's scale."""

    pooled: float
    degrees_of_freedom: int
    by_well: Floats  # that of the well's own condition


@dataclass(frozen=True, eq=False)
class CultureSampler:
    wells: AssayWells
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    _variances: dict[str, _WellVariance] = field(default_factory=dict)

    def find_rows(self, conditions: Iterable[str]) -> Ints:
        return np.concatenate([self.wells.rows_by_condition[name] for name in conditions])

    def draw_mean(self, name: str, rows: Ints, pattern_rows: Ints | None = None) -> Draws:
        """Draw the mean of the statistic `name` over the wells `rows` that have it.

        A clone that was not seen would resemble those of `pattern_rows`, by default `rows`.
        """
        wells, rng = self.wells, self.rng
        rows = rows[~np.isnan(wells.get_estimates(name)[rows])]
        if not rows.size:
            return Draws(np.nan, np.full(DRAW_COUNT, np.nan))
        pattern = wells.events[rows if pattern_rows is None else pattern_rows]
        events = sampling.draw_events(wells.events[rows], wells.clone_sizes[rows], pattern, rng)
        values = self._add_well_variation(name, rows, events)
        estimates, lower, upper = wells.intervals[name][rows].T
        noise = rng.normal(size=values.shape) / ndtri(0.975)
        errors = noise * np.nan_to_num(np.where(noise < 0, estimates - lower, upper - estimates))
        # The error of measurement never takes a mean to 0, where a ratio would have no limit.
        means = (values + errors).mean(axis=1).clip(values.mean(axis=1) / 10)
        maximum = 1 if STATISTICS[name].is_fraction else np.inf
        return Draws(float(estimates.mean()), means.clip(_MIN_DRAW, maximum))

    def _add_well_variation(self, name: str, rows: Ints, events: Floats) -> Floats:
        """Return the statistic `name` of the drawn `events`, as `[draw, well]`."""
        if name not in self._variances:
            self._variances[name] = _estimate_well_variance(self.wells, name)
        pooled, degrees, by_well = self._variances[name]
        noise = self.rng.normal(size=events.shape[:2])
        if not degrees:
            events[..., 0] *= np.exp(_DEFAULT_WELL_SD * noise)
            return sampling.compute_statistics(events)[name]
        scale = SCALES[STATISTICS[name].scale]
        variances = np.fmax(pooled, by_well[rows]) * degrees
        noise *= np.sqrt(variances / self.rng.chisquare(degrees, (DRAW_COUNT, 1)))
        with np.errstate(divide="ignore", over="ignore"):
            return scale.invert(scale.transform(sampling.compute_statistics(events)[name]) + noise)


def _estimate_well_variance(wells: AssayWells, name: str) -> _WellVariance:
    events, transform = wells.events, SCALES[STATISTICS[name].scale].transform
    with np.errstate(divide="ignore", invalid="ignore"):
        values = transform(wells.get_estimates(name))
        stepped = events[:, None] * (1 + _STEP * np.eye(events.shape[1]))
        before, after = (transform(sampling.compute_statistics(n)[name]) for n in (events, stepped))
        slopes = (after - before[:, None]) / _STEP  # by the logarithm of each generation's events
        clonal = np.nansum(slopes**2 * wells.clone_sizes / events, axis=1)
    table = pd.DataFrame({"value": values, "clonal": clonal, "clones": wells.clone_counts})
    groups = table[np.isfinite(values)].groupby(wells.table["condition"])
    degrees = (groups.size() - 1) * (groups["clones"].mean() >= _MIN_CLONE_COUNT)
    excess = (groups["value"].var() - groups["clonal"].mean())[degrees > 0]
    pooled = max((excess * degrees).sum() / degrees.sum(), 0.0) if degrees.any() else 0.0
    by_well = wells.table["condition"].map(excess).to_numpy(float)
    return _WellVariance(pooled, int(degrees.sum()), by_well)
