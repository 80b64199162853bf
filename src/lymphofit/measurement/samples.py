"""Replicate wells grouped into samples: one per condition, time and group."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphofit.arrays import Floats, Group, Ints, select_generations

_FRACTION_VARIANCE_EXPONENT = 0.7  # 2 - β: a fraction's variance falls as this power of the cells
_MAX_FOLD_GROWTH = 32  # few cultures exceed it, whatever their generations


@dataclass(frozen=True)
class Samples:
    """One condition's counts, as a measurement model receives them.

    Per-sample arrays, such as `values`, `n` and `mean`, have one entry for each time and group that
    holds a count, ordered by time and then by group.

    Attributes
    ----------
    condition
        The condition's name.
    times
        The harvest times in hours, ascending.
    groups
        The generations in order, and then the named groups.
    wells
        The counts as `[time, group, replicate]`, with NaN for a missing count.
    copy_counts
        In a joint fit, the number of conditions that hold each sample: see `count_copies`.
    whole
        The sum of each well, if the counts are relative (100 for percentages); otherwise None.
    pooled
        Whether the last generation includes all later ones.
    """

    condition: str
    times: Floats
    groups: tuple[Group, ...]  # generations in order, then names
    wells: Floats
    copy_counts: Ints | None = None
    whole: float | None = None
    pooled: bool = True

    @cached_property
    def index(self) -> Ints:
        """Each sample's index in the flattened grid of times by groups."""
        return np.flatnonzero(~np.isnan(self.wells).all(axis=2))

    @cached_property
    def values(self) -> Floats:
        """The counts as `[sample, replicate]`, with NaN for a missing count."""
        return self.wells.reshape(-1, self.wells.shape[2])[self.index]

    @cached_property
    def n(self) -> Ints:
        """The number of wells in each sample."""
        return np.count_nonzero(~np.isnan(self.values), axis=1)

    @cached_property
    def mean(self) -> Floats:
        """The mean count of each sample."""
        return np.nansum(self.values, axis=1) / self.n

    @cached_property
    def scatter(self) -> Floats:
        """Each sample's sum of squares about its mean."""
        return np.nansum((self.values - self.mean[:, None]) ** 2, axis=1)

    @cached_property
    def weight(self) -> Floats:
        """Each sample's weight: below 1 for copies, which together count as one sample."""
        return np.ones(self.index.size) if self.copy_counts is None else 1 / self.copy_counts

    @cached_property
    def replicates(self) -> float:
        """The median number of wells in a sample."""
        return float(np.median(self.n))

    @property
    def measurement_count(self) -> float:
        return float(self.weight @ self.n)

    @property
    def nonzero_sample_count(self) -> int:
        """The number of samples that hold cells. Empty ones carry little information on a fit."""
        return int(np.count_nonzero(self.mean))

    def sum_squares_about(self, centre: Floats) -> Floats:
        return self.scatter + self.n * (self.mean - centre) ** 2

    @property
    def time(self) -> Floats:
        return self.times[self.index // len(self.groups)]

    @property
    def group(self) -> list[Group]:
        return [self.groups[index] for index in self.index % len(self.groups)]

    @property
    def generations(self) -> list[int]:
        return select_generations(self.groups)

    @property
    def has_totals_only(self) -> bool:
        """Whether the only group is a total. Generation 0 alone is one, as it pools the rest."""
        return self.groups in ((0,), ("total",))

    @cached_property
    def cohort_totals(self) -> Floats:
        """Σ mean / 2^g by harvest; without generations, the largest group."""
        means, generations = self.to_grid(self.mean), np.array(self.generations)
        if not generations.size:
            return means.max(axis=1)
        return means[:, : generations.size] @ 0.5**generations

    @cached_property
    def relative_sd(self) -> Floats:
        """Each sample's SD over the SD that its mean implies; 1 for absolute counts.

        A fraction of few cells is noisier than the same fraction of many. Their number is unknown,
        but the generations show how far the survivors have multiplied.
        """
        if self.whole is None:
            return np.ones(self.index.size)
        precursors = self.cohort_totals[self.index // len(self.groups)]
        variance = (
            np.maximum(precursors, self.whole / _MAX_FOLD_GROWTH) ** _FRACTION_VARIANCE_EXPONENT
        )
        return np.sqrt(variance / variance.mean())

    @cached_property
    def precursor_count(self) -> float:
        """The cohort total of the first harvest that holds cells."""
        return float(self.cohort_totals[np.argmax(self.cohort_totals > 0)])

    @property
    def time_zero_key(self) -> bytes | None:
        """A key of the non-empty time-0 wells that ignores their order; None if there are none."""
        is_initial = (self.time == 0) & (self.mean > 0)
        wells = np.sort(self.values[is_initial])
        return wells[~np.isnan(wells)].tobytes() or None

    def to_grid(self, flat: np.ndarray) -> Floats:
        """Reshape the per-sample array `flat` to `[time, group, …]`, with 0 for missing samples."""
        grid = np.zeros((self.times.size * len(self.groups), *flat.shape[1:]))
        grid[self.index] = flat
        return grid.reshape(self.times.size, len(self.groups), *flat.shape[1:])

    def replace_wells(self, wells: Floats) -> Samples:
        return replace(self, wells=wells)

    def to_relative_counts(self, whole: float) -> Samples:
        """Return the generations alone, with each well scaled to sum to `whole`.

        Gates leave gaps between them, so percentages as typed often sum to less.
        """
        generations = tuple(self.generations)
        wells = self.wells[:, : len(generations)]
        totals = wells.sum(axis=1, keepdims=True)
        median_total = np.median(totals[totals > 0]) if (totals > 0).any() else whole
        totals = np.where(np.isnan(totals), median_total, totals)  # for wells with a missing count
        scaled = wells * whole / np.where(totals > 0, totals, np.nan)  # undefined in an empty well
        return replace(self, groups=generations, wells=scaled, whole=whole)


def count_copies(conditions: list[Samples]) -> list[Ints]:
    """Return, by sample, the number of `conditions` that hold the same time, group and values.

    Labs paste the same time-0 wells under every condition. All-zero samples are not copies.
    """
    if len(conditions) == 1:
        return [np.ones_like(conditions[0].n)]
    locations_by_key = defaultdict(list)
    for condition, samples in enumerate(conditions):
        rows = zip(samples.time, samples.group, np.sort(samples.values), samples.n, strict=True)
        for index, (time, group, values, n) in enumerate(rows):
            if values[n - 1] > 0:
                locations_by_key[time, group, values[:n].tobytes()].append((condition, index))
    copy_counts = [np.ones_like(samples.n) for samples in conditions]
    for locations in locations_by_key.values():
        for condition, index in locations:
            copy_counts[condition][index] = len(locations)
    return copy_counts
