"""Model-free checks of one condition's counts."""

import numpy as np

from lymphofit.errors import InputError
from lymphofit.inference.curves import MAX_HOURS
from lymphofit.measurement.samples import Samples

_MAX_SAMPLE_COUNT = 20_000  # per condition

# As fractions of the largest count of undivided cells: the spillover into the gate of generation
# 1, and the background events in any later gate.
_SPILLOVER, _BACKGROUND = 0.05, 0.01
_EARLY_HOURS = 24  # up to which no lymphocyte has divided twice
_BACKGROUND_FACTOR = 3  # by which the background may exceed that of an early harvest
_MIN_GROWTH = 1.15  # totals within this factor of the first have not risen

_MIN_LAST_FRACTION = 0.1  # of a harvest: after a smaller last generation, too few cells follow
_MIN_HARVEST_FRACTION = 0.1  # of the largest harvest: in a smaller one, background dominates

# Of a well's nominal total: gates that hold the first fraction cannot fall to the second by gaps.
_COMPLETE_FRACTION, _INCOMPLETE_FRACTION = 0.9, 0.75


def find_sample_error(samples: Samples) -> InputError | None:
    """Return the reason why no model can be fitted to `samples`, if there is one."""
    if not samples.mean.any():
        return InputError("Every count is zero.", "Leave this condition out.", code="fit.all_zero")
    if samples.whole and len(samples.groups) < 2:
        cause = "The share of one generation alone does not show when cells divide."
        return InputError(cause, "Give the share of every generation.")
    if samples.times[-1] > MAX_HOURS:
        return InputError(f"A time is beyond {MAX_HOURS:,.0f} h.", "Give times in hours.")
    if samples.times.size * len(samples.groups) > _MAX_SAMPLE_COUNT:
        cause = f"Its times and groups make more than {_MAX_SAMPLE_COUNT:,} samples."
        return InputError(cause, "Give replicate wells the same time.")
    return None


def is_division_possible(samples: Samples) -> bool:
    """Return False only if `samples` can detect division and shows none above background."""
    means = samples.to_grid(samples.mean)
    if samples.has_totals_only:
        return bool(samples.times[0] > _EARLY_HOURS or means.max() > _MIN_GROWTH * means[0, 0])
    if len(samples.generations) < 2:
        return True
    by_generation = dict(zip(samples.generations, means.T, strict=False))
    undivided = by_generation.pop(0, np.zeros(1)).max()
    early_background = max(
        cells[samples.times <= _EARLY_HOURS].max(initial=0) * (generation > 1)
        for generation, cells in by_generation.items()
    )
    spillover = _SPILLOVER * undivided
    background = min(max(_BACKGROUND * undivided, _BACKGROUND_FACTOR * early_background), spillover)
    return any(
        cells.max() > (spillover if generation == 1 else background)
        for generation, cells in by_generation.items()
    )


def compute_last_generation_fraction(samples: Samples) -> float:
    """Return the largest fraction of a harvest in the last generation; 0 if it is negligible."""
    if len(samples.generations) < 2:
        return 0.0
    means = samples.to_grid(samples.mean)[:, : len(samples.generations)]
    totals = means.sum(axis=1)
    is_large = totals > _MIN_HARVEST_FRACTION * totals.max()
    fraction = float((means[is_large, -1] / totals[is_large]).max(initial=0))
    return fraction if fraction >= _MIN_LAST_FRACTION else 0.0


def has_missing_generations(samples: Samples, total: float) -> bool:
    """Return whether relative counts sum to `total` only until cells reach the last generation."""
    means = samples.to_grid(samples.mean)[:, : len(samples.generations)]
    sums = means.sum(axis=1)
    is_late = means[:, -1] > _MIN_LAST_FRACTION * sums
    if is_late.all() or not is_late.any():
        return False
    starts_complete = sums[~is_late].min() > _COMPLETE_FRACTION * total
    return bool(starts_complete and sums[is_late].min() < _INCOMPLETE_FRACTION * total)


def remove_background_events(samples: Samples) -> Samples:
    """Zero the later generations of non-dividing `samples`, which would count as misfit."""
    is_divided = np.array([not isinstance(group, str) and group > 0 for group in samples.groups])
    return samples.replace_wells(samples.wells * ~is_divided[:, None])
