"""Select the intensities that a log axis can show, and spread their ties."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Floats
from lymphofit.errors import InputError

MIN_EVENT_COUNT, MAX_EVENT_COUNT = 50, 50_000_000
_MIN_DISTINCT_COUNT = 6
_DIGITISER_RESOLUTION = 0.035  # in ln I
_MIN_INTENSITY, _MAX_INTENSITY = 1e-100, 1e100  # a value beyond these is not a measurement


@dataclass(frozen=True)
class ExclusionCounts:
    """The number of excluded events, by cause. The field names are keys of `result.json`."""

    not_positive: int = 0
    at_floor: int = 0
    at_ceiling: int = 0
    missing: int = 0

    @property
    def total(self) -> int:
        return sum(vars(self).values())


@dataclass(frozen=True)
class Intensities:
    usable: Floats  # sorted, with ties spread over their quantisation step
    below_scale: Floats  # sorted
    excluded: ExclusionCounts
    tied_count: int  # usable events that had the same value as another

    @property
    def noise_limit(self) -> float:
        """The extent of additive noise: minus the 10th percentile of the negative values."""
        negative = self.below_scale[self.below_scale < 0]
        return -negative[len(negative) // 10] if len(negative) >= 10 else 0.0

    @property
    def hides_population(self) -> bool:
        """Whether many events are excluded at an end of the scale that few usable ones are near."""
        usable, below = self.usable, self.below_scale
        floor = max([self.noise_limit / 2, *below[-1:]])
        step = usable[0] if self.tied_count > len(usable) / 2 else 0  # of rounded values
        floor_region_end = max(2 * floor, 2 * step, usable[len(usable) // 4] / 4)
        near_floor, below_top = np.searchsorted(usable, [floor_region_end, usable[-1] / 2])
        ends = (len(below), near_floor), (self.excluded.at_ceiling, len(usable) - below_top)
        min_count = 0.05 * (len(usable) + self.excluded.total)
        return any(excluded > max(min_count, 10 * nearby) for excluded, nearby in ends)


def validate_intensities(values: ArrayLike) -> Floats:
    """Return `values` as a 1-D array of floats, or raise `InputError`."""
    remedy = 'Give one channel\'s values, such as events["CD8"].'
    try:
        numbers = np.asarray(values, dtype=float)
    except TypeError, ValueError:
        raise InputError("The values are not numbers.", remedy, code="modes.not_numbers") from None
    if numbers.squeeze().ndim > 1:
        cause = f"The values form a table of shape {numbers.shape}."
        raise InputError(cause, remedy, code="modes.not_one_channel")
    if numbers.size > MAX_EVENT_COUNT:
        cause = f"There are {numbers.size:,} events; the limit is {MAX_EVENT_COUNT:,}."
        raise InputError(cause, "Take a random sample of them.")
    return numbers.ravel()


def select_usable_intensities(values: Floats) -> Intensities:
    """Exclude `values` that are not positive or are piled at a limit. None is clipped or shifted.

    Infinity marks an event that is known to have saturated the detector.
    """
    values = np.sort(values)
    limits = [-_MAX_INTENSITY, _MIN_INTENSITY, _MAX_INTENSITY]
    start, positive_start, end = np.searchsorted(values, limits).tolist()
    saturated_count = int(np.count_nonzero(values[end:] > 0))
    positive = values[positive_start:end]
    floor_count, ceiling_count = _count_piled_events(positive), _count_piled_events(positive[::-1])
    usable = values[positive_start + floor_count : end - ceiling_count]
    if len(usable) < MIN_EVENT_COUNT:
        cause = f"Only {len(usable):,} of {len(values):,} events are positive and on scale."
        remedy = f"At least {MIN_EVENT_COUNT} are needed: check the channel and gate."
        raise InputError(cause, remedy, code="modes.too_few_events")
    low, high = get_trimmed_range(usable)
    distinct_count = np.count_nonzero(usable[1:] > usable[:-1]) + 1
    if distinct_count < _MIN_DISTINCT_COUNT or high < low * 1.000001:
        cause = "The values hardly vary, so they have no shape to judge."
        remedy = "Check that this channel is a measured intensity."
        raise InputError(cause, remedy, code="modes.constant_values")
    missing_count = start + len(values) - end - saturated_count
    counts = positive_start - start, floor_count, ceiling_count + saturated_count, missing_count
    usable, tied_count = spread_ties(usable)
    below_scale = values[start : positive_start + floor_count]
    return Intensities(usable, below_scale, ExclusionCounts(*counts), tied_count)


def mask_unusable_values(values: Floats, rng: np.random.Generator) -> Floats:
    """Return `values` in their order, with ties spread at random and NaN for those excluded."""
    intensities = select_usable_intensities(values)
    permutation = rng.permutation(len(values))
    order = permutation[np.argsort(values[permutation])]
    start = len(intensities.below_scale) + np.count_nonzero(values < -_MAX_INTENSITY)
    masked = np.full(len(values), np.nan)
    masked[order[start : start + len(intensities.usable)]] = intensities.usable
    return masked


def get_trimmed_range(sorted_values: Floats) -> tuple[float, float]:
    """Return the range of `sorted_values` without the outermost 0.1% at each end."""
    trimmed_count = len(sorted_values) // 1000
    return sorted_values[trimmed_count], sorted_values[-1 - trimmed_count]


def compute_resolution(sorted_y: Floats) -> float:
    """Return the least credible width of a feature in ln I. Finer ones are digitiser artefacts."""
    quarter = len(sorted_y) // 4
    interquartile_range = sorted_y[-1 - quarter] - sorted_y[quarter]
    low, high = get_trimmed_range(sorted_y)
    return max(min(_DIGITISER_RESOLUTION, interquartile_range / 8), (high - low) / 400)


def spread_ties(sorted_values: Floats) -> tuple[Floats, int]:
    """Spread equal values over their quantisation step, in order. Return their number too."""
    is_first = np.append(True, sorted_values[1:] > sorted_values[:-1])
    if is_first.all():
        return sorted_values, 0
    starts = np.flatnonzero(is_first)
    counts = np.diff(starts, append=len(sorted_values))
    runs, levels = np.flatnonzero(counts > 1), sorted_values[starts]
    gaps, counts = np.pad(np.diff(levels), 1, mode="edge"), np.pad(counts, 1, mode="edge")
    gap_below, gap_above, sizes = gaps[runs], gaps[runs + 1], counts[runs + 1]
    # A gap much wider than the one on the other side contains steps with no events.
    down = np.minimum(np.minimum(gap_below, levels[runs]) / 2, gap_above)
    up = np.minimum(gap_above / 2, gap_below)
    # A skew towards the fuller neighbour avoids a stepped density, which a mixture would overfit.
    skew = np.clip((counts[runs + 2] - counts[runs]) / (4 * sizes), -0.9, 0.9)

    run = np.repeat(np.arange(len(runs)), sizes)
    rank = np.arange(len(run)) - (np.cumsum(sizes) - sizes)[run]
    position = (rank + 0.5) / sizes[run]
    position += skew[run] * position * (1 - position)
    spread = sorted_values.copy()
    spread[starts[runs][run] + rank] += position * (down + up)[run] - down[run]
    return spread, len(run)


def _count_piled_events(values: Floats) -> int:
    """Count the events at the first one or two levels, if they far outnumber the next levels'.

    `values` are sorted from a limit of the detector inwards.
    """
    ends = np.flatnonzero(values[1:] != values[:-1])[:6] + 1
    if len(ends) < 6:
        return 0
    counts = np.diff(ends, prepend=0)
    for level_count, factor in ((2, 4), (1, 2)):
        baseline = counts[level_count:].max()
        if counts[level_count - 1] > factor * (baseline + np.sqrt(baseline)):
            size = int(ends[level_count - 1])
            return size + (_count_piled_events(values[size:]) if level_count > 1 else 0)
    return 0
