"""The partition of wells into groups that were stained together, and so share one peak model."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from lymphofit.dye.wells import Well
from lymphofit.grouping import group_by
from lymphofit.sample_sheet.reading import SheetRow, get_base_condition

FIRST_DAY_HOURS = 30.0  # resting lymphocytes have not all divided by then
_MAX_SPREAD = 0.3  # generations between the undivided wells of one staining
_BRIGHT_QUANTILE = 0.9  # lies in generation 0 even if most cells have divided
_PEAK_QUANTILE = 0.8  # lies in an undivided peak, above debris and below aggregates
_PEAK_EDGE_RATIO = 1.6  # of that quantile to the peak's lower edge, half-way to generation 1
_MIN_PEAK_FRACTION = 0.9  # of a well's events above that edge, unless it is known to be undivided

type _Key = Callable[[SheetRow], Hashable]


def group_wells_by_staining(
    wells: Sequence[Well], overrides: Mapping[str, float]
) -> list[list[Well]]:
    """Partition `wells` by their `stain`, or else as coarsely as their undivided peaks allow.

    `overrides` gives the intensity of generation 0 by file.
    """
    if any(well.sample.stain for well in wells):
        return _partition(wells, lambda sample: sample.stain)
    peaks = {well: overrides.get(well.file) or _find_undivided_peak(well) for well in wells}
    levels = {well: np.log2(peak) for well, peak in peaks.items() if peak}
    if not levels:
        return [[*wells]] if _has_common_start(wells) else _partition(wells, get_base_condition)
    *coarser, finest = _iterate_keys(wells)
    return _partition(wells, next((key for key in coarser if _is_uniform(levels, key)), finest))


def _iterate_keys(wells: Sequence[Well]) -> Iterator[_Key]:
    """Yield partition keys from coarsest to finest. Donors or mice are often stained separately."""
    yield lambda _: None
    yield from map(_build_factor_key, range(max(len(well.sample.factors) for well in wells)))
    yield get_base_condition
    yield lambda sample: sample.replicate
    yield lambda sample: (get_base_condition(sample), sample.replicate)


def _build_factor_key(index: int) -> _Key:
    return lambda sample: sample.factors[index : index + 1]


def _is_uniform(levels: Mapping[Well, float], key: _Key) -> bool:
    """Return whether `levels` agree within each harvest of each group under `key`."""
    harvests = _partition(levels, lambda sample: (key(sample), sample.time))
    return all(np.ptp([levels[well] for well in harvest]) <= _MAX_SPREAD for harvest in harvests)


def _has_common_start(wells: Sequence[Well]) -> bool:
    """Return whether every condition has first-day wells, all with one upper quantile."""
    first_time = min((well.sample.time for well in wells), default=0)
    early = [well for well in wells if well.sample.time == first_time <= FIRST_DAY_HOURS]
    tops = np.array([np.quantile(well.intensities, _BRIGHT_QUANTILE) for well in early])
    covered = _partition(early, get_base_condition)
    is_complete = len(covered) == len(_partition(wells, get_base_condition))
    return bool(early and is_complete and tops.max() <= tops.min() * 2**_MAX_SPREAD)


def _partition(wells: Iterable[Well], key: _Key) -> list[list[Well]]:
    return list(group_by(wells, lambda well: key(well.sample)).values())


def _find_undivided_peak(well: Well) -> float | None:
    """Return the median intensity of `well` if it is known, or clearly seen, to be undivided."""
    if not (well.sample.is_undivided or well.sample.time <= FIRST_DAY_HOURS):
        return None
    dye = well.intensities
    peak = dye[int(_PEAK_QUANTILE * len(dye))]
    is_single_peak = np.mean(dye > peak / _PEAK_EDGE_RATIO) > _MIN_PEAK_FRACTION
    if peak <= 0 or not (well.sample.is_undivided or is_single_peak):
        return None
    return float(np.median(dye[(dye > peak / 2) & (dye < peak * 2)]))
