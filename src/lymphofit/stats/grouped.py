"""Differences and trends between levels, with donors, mice or experiments as independent units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.stats.estimates import Effect, ScaledEstimates, compute_conservative_effect
from lymphofit.stats.regression import Regression, estimate_slope

# An estimate is down-weighted only if its variance is this many times the median one, and it also
# lies this many SDs from the median. Long lifetimes are both large and poorly determined, so that
# inverse-variance weights would hide the donors that differ. No estimate is ever up-weighted.
_MAX_VARIANCE_RATIO, _OUTLIER_SD_COUNT = 6.0, 3.0
_SD_PER_MAD = 1.4826
_MAX_OPEN_FRACTION = 0.7  # of a level's estimates; three of three exceed it, as do five of six
_MIN_SLOPE_ERROR = 1e-9  # a smaller one arises when every estimate lies on the same bound


@dataclass(frozen=True)
class GroupedEstimates:
    """`estimates` with the zero-based indices of each one's `level`, `unit` and `batches`."""

    estimates: ScaledEstimates
    level: Ints
    unit: Ints
    batches: Ints  # [condition, column]: days or media, each of which may shift its estimates

    def __getitem__(self, index: Bools | Ints) -> GroupedEstimates:
        indices = self.level[index], self.unit[index], self.batches[index]
        return GroupedEstimates(self.estimates[index], *indices)

    @property
    def end_levels(self) -> tuple[int, int]:
        """The lowest and the highest level."""
        return int(self.level.min()), int(self.level.max())

    @cached_property
    def variances(self) -> Floats:
        """The working variances, which are equal except for poorly determined outliers."""
        variances, side = self.estimates.variances, self.estimates.inner_sides
        median = np.median(variances, axis=1)
        excess = variances[side, np.arange(side.size)] - _MAX_VARIANCE_RATIO * median[side]
        distance = np.abs(self.estimates.values - np.median(self.estimates.values))
        outlying = distance**2 - (_OUTLIER_SD_COUNT * _SD_PER_MAD * np.median(distance)) ** 2
        return median.mean() + np.minimum(excess, outlying).clip(0)

    def average_repeats(self) -> GroupedEstimates:
        """Merge estimates of the same unit, level and batches into one with the weight of one."""
        keys = np.column_stack([self.unit, self.level, self.batches])
        _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if first.size == group.size:
            return self
        group, equal_weights = group.ravel(), np.ones(group.size)

        def average(values: Floats, weights: Floats = equal_weights) -> Floats:
            return np.bincount(group, values * weights) / np.bincount(group, weights)

        estimates = replace(
            self.estimates[first],
            values=average(self.estimates.values, 1 / self.variances),
            errors=np.array([average(side**-2) ** -0.5 for side in self.estimates.errors]),
            is_open=np.array([average(side) == 1 for side in self.estimates.is_open]),
        )
        return replace(self[first], estimates=estimates)

    @cached_property
    def conservative_values(self) -> Floats:
        """The values, but where one and its level are open on a side, its limit on the other."""
        levels = np.unique(self.level)
        open_sides = np.array([self.find_open_sides(level) for level in levels])
        is_open = self.estimates.is_open & open_sides[np.searchsorted(levels, self.level)].T
        return np.select(list(is_open), list(self.estimates.limits[::-1]), self.estimates.values)

    def compute_level_mean(self, level: int) -> float:
        return float(self.conservative_values[self.level == level].mean())

    def find_open_sides(self, level: int) -> Bools:
        """Return, for each side, whether most estimates of `level` have an open limit there."""
        return self.estimates.is_open[:, self.level == level].mean(axis=1) > _MAX_OPEN_FRACTION

    def estimate_rank_slope(self, values: Floats) -> Regression:
        """Regress `values` on the rank of their level, with a fixed effect for each batch."""
        rank = np.unique(self.level, return_inverse=True)[1].astype(float)
        indicators = [column[:, None] == np.unique(column) for column in self.batches.T]
        nuisance = np.hstack(indicators) if indicators else None
        return estimate_slope(values, self.variances, rank, self.unit, nuisance)


def estimate_level_effect(grouped: GroupedEstimates) -> tuple[Effect, Regression]:
    """Compare the higher of two levels with the lower, or estimate the trend over more.

    If most of a level's estimates are open on one side, so is the effect. Its other limit then
    comes from the `conservative_values`, since those estimates are arbitrary. The returned
    regression is that of the `conservative_values`, with the `spread` of the estimates.
    """
    values, conservative_values = grouped.estimates.values, grouped.conservative_values
    plain = conservative = grouped.estimate_rank_slope(values)
    if (conservative_values != values).any():
        conservative = grouped.estimate_rank_slope(conservative_values)._replace(
            spread=plain.spread
        )
    if not _MIN_SLOPE_ERROR < conservative.error < np.inf:
        return Effect(plain.estimate, -np.inf, np.inf, 1.0), conservative

    lowest, highest = map(grouped.find_open_sides, grouped.end_levels)
    errors = np.where(highest | lowest[::-1], np.inf, conservative.error)
    slopes = np.array([plain.estimate, conservative.estimate])
    degrees = np.full(2, conservative.degrees_of_freedom)
    return compute_conservative_effect(slopes, errors, degrees), conservative
