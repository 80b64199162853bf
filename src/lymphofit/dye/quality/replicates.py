"""The detection of wells whose peaks equal their replicates', shifted by whole generations."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.quality.peaks import Peaks
from lymphofit.dye.wells import Well
from lymphofit.grouping import group_by

_MAX_INLIER_OFFSET, _MIN_OUTLIER_OFFSET = 0.3, 0.6  # in mean generation, from the median well
_MIN_INLIER_FRACTION = 0.6  # two of three replicates
_MIN_REPLICATE_COUNT = 3  # of two, either could be the outlier


def find_misnumbered_replicates(by_well: Mapping[Well, Peaks]) -> Iterator[tuple[Well, Peaks]]:
    """Yield `(well, peaks)` for each well offset from its replicates by a whole generation.

    `peaks` carries the quality flag, and the replicates' numbering as a candidate.
    """
    wells = [well for well in by_well if by_well[well].is_numbered and not well.sample.is_undivided]
    for harvest in group_by(wells, lambda well: well.sample.harvest).values():
        if len(harvest) >= _MIN_REPLICATE_COUNT:
            yield from _find_outliers({well: by_well[well] for well in harvest})


def _find_outliers(replicates: Mapping[Well, Peaks]) -> Iterator[tuple[Well, Peaks]]:
    last = max(min(peaks.find_first_overlap() for peaks in replicates.values()), 1)
    fractions = np.array([peaks.pool_fractions(last) for peaks in replicates.values()])
    generations = np.arange(last + 1)
    means = fractions @ generations
    offsets = np.median(means) - means
    if (is_inlier := np.abs(offsets) < _MAX_INLIER_OFFSET).mean() < _MIN_INLIER_FRACTION:
        return
    expected = fractions[is_inlier].mean(axis=0)
    variance = expected @ (generations - expected @ generations) ** 2
    for (well, peaks), observed, offset in zip(replicates.items(), fractions, offsets, strict=True):
        if abs(offset) > _MIN_OUTLIER_OFFSET + 2 * np.sqrt(variance / well.event_count):
            shift = round(offset)
            shifts = {**peaks.shifts, 0: True, shift: True}
            flagged = replace(peaks, flag=Flag.REPLICATE_OUTLIER, shifts=shifts)
            shifted = min(flagged.list_candidates(last), key=lambda other: abs(other.shift - shift))
            if np.abs(shifted.fractions - expected).sum() < np.abs(observed - expected).sum() / 2:
                yield well, flagged
