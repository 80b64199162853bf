"""The comparison of the files' acquisition dates with the times in the sample sheet."""

from collections.abc import Sequence

import numpy as np

from lymphofit.dye.wells import Well

_TOLERANCE_HOURS = 26.0  # many files give a date and no time of day
_MIN_AGREEMENT = 2 / 3  # the fraction of stimulated wells that must imply one start of culture


def _infer_times(wells: Sequence[Well]) -> dict[Well, float]:
    """Return the culture time that each date implies, if most stimulated wells agree on the start.

    They disagree where cells were fixed at each harvest and acquired together.
    """
    hours = {well: well.acquired_at.timestamp() / 3600 for well in wells if well.acquired_at}
    starts = [hours[well] - well.sample.time for well in hours if not well.sample.is_undivided]
    if not starts:
        return {}
    start = np.median(starts)
    if np.mean(np.abs(np.array(starts) - start) < _TOLERANCE_HOURS / 2) < _MIN_AGREEMENT:
        return {}
    return {well: max(float(hour - start), 0) for well, hour in hours.items()}


def find_misdated_wells(wells: Sequence[Well]) -> dict[Well, float]:
    """Return the implied culture time of each well whose date contradicts its time."""
    times = _infer_times(wells).items()
    return {well: time for well, time in times if abs(time - well.sample.time) > _TOLERANCE_HOURS}


def find_alternative_times(wells: Sequence[Well]) -> dict[Well, float]:
    """Return a second possible time for undivided wells: the dated one or, if unknown, 0."""
    dated, misdated = _infer_times(wells), find_misdated_wells(wells)
    undated = {well: 0.0 for well in wells if well.sample.may_be_time0 and well not in dated}
    return undated | {well: time for well, time in misdated.items() if well.sample.is_undivided}
