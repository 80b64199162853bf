"""The decision on which wells can be counted, and up to which generation."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.dye.peak_model.histograms import BRIGHT_OUTLIER_COUNT
from lymphofit.dye.quality.dye_low import estimate_early_generations
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.quality.peaks import Peaks
from lymphofit.dye.quality.replicates import find_misnumbered_replicates
from lymphofit.dye.quality.resolution import resolve_peaks
from lymphofit.dye.quality.unlabelled import exclude_unlabelled
from lymphofit.dye.staining_groups import group_wells_by_staining
from lymphofit.dye.wells import Well
from lymphofit.parallel import Progress

_MIN_EVENT_COUNT = 10  # fewer cannot define a peak
_MIN_POSITIVE_FRACTION = 0.05  # of the events above zero; with fewer, the channel holds no dye
_MIN_NEGATIVE_FRACTION = 0.005  # of the events; fewer are outliers, and do not measure the noise
_BRIGHT_QUANTILE, _MIN_SIGNAL_RATIO = 0.99, 20  # of a stained well, to its median negative event
_DIM_QUANTILE, _MAX_DIM_RATIO = 0.1, 0.5  # to the median, of a normal peak with negative events
_MIN_UNLABELLED_FRACTION = 0.02  # of the events; fewer are outliers, which no cell count includes
_MIN_GENERATION_FRACTION = 0.004  # a smaller generation may be only outliers
_MAX_MERGED_FRACTION = 0.1  # of a well's cells in generations that the dye cannot separate


@dataclass(frozen=True, eq=False, kw_only=True)
class AssessedWell(Well):
    """A well with its peaks and its quality flag. An unusable well has no peaks."""

    peaks: Peaks | None
    staining: int | None  # wells with the same number were fitted together
    flag: Flag | None

    @property
    def is_counted(self) -> bool:
        return not (self.flag and self.flag.withholds_counts)

    @property
    def has_dye_low_only(self) -> bool:
        """Whether the generations are unresolved, but a control gives the dye-low fraction."""
        has_estimate = self.peaks is not None and self.peaks.early_draws is not None
        return has_estimate and self.status == "unresolved"

    @property
    def unlabelled_fraction(self) -> float:
        """The fraction of the events that is not labelled cells; 0 for a few outliers."""
        fraction = self.peaks.unlabelled_fraction if self.peaks else 0.0
        return fraction if fraction >= _MIN_UNLABELLED_FRACTION else 0.0

    @property
    def labelled_cell_count(self) -> float | None:
        return None if self.cell_count is None else self.cell_count * (1 - self.unlabelled_fraction)

    @property
    def status(self) -> str:
        return self.flag.status if self.flag else "ok"

    @property
    def generation0(self) -> float:
        """The intensity of the undivided peak, or NaN if it is unknown."""
        return self.peaks.locate_peak(0) if self.peaks and self.peaks.is_numbered else np.nan

    def compute_fractions(self, last: int) -> Floats:
        """Return the fraction of cells in generations 0 to `last`, which pools all later ones."""
        assert self.peaks
        return self.peaks.pool_fractions(last)


def assess_wells(
    wells: Sequence[Well],
    overrides: Mapping[str, float],
    isolated: Collection[str],
    last: int | None,
    insist: bool,
    progress: Progress,
) -> tuple[tuple[AssessedWell, ...], int]:
    """Number and flag `wells`. Return them with `last`, or else the last resolved generation.

    `overrides` gives the intensity of generation 0 by file. Other wells of the same staining
    follow an override, unless its file is in `isolated`.
    """
    shared = {file: intensity for file, intensity in overrides.items() if file not in isolated}
    groups = group_wells_by_staining([well for well in wells if not _screen_well(well)], shared)
    tubes = [well for well in wells if well.sample.is_unlabelled]
    peaks: dict[Well, Peaks] = {}
    for index, group in enumerate(groups):
        progress("Fitting peaks", index, len(groups))
        fitted = dict(zip(group, resolve_peaks(group, overrides, isolated, insist), strict=True))
        fitted = estimate_early_generations(exclude_unlabelled(fitted, tubes))
        outliers = dict(find_misnumbered_replicates(fitted))
        peaks |= fitted | {well: outliers[well] for well in outliers if well.file not in overrides}
    stainings = {well: number for number, group in enumerate(groups, start=1) for well in group}
    last = last or _find_last_generation(peaks.values())

    def assess_well(well: Well) -> AssessedWell:
        flag = peaks[well].select_flag(last) if well in peaks else _screen_well(well)
        values = [getattr(well, field.name) for field in fields(Well)]
        return AssessedWell(*values, peaks=peaks.get(well), staining=stainings.get(well), flag=flag)

    return tuple(map(assess_well, wells)), last


def _screen_well(well: Well) -> Flag | None:
    """Return the flag that prevents any fit of `well`, if one applies."""
    if well.error:
        return Flag.UNREADABLE
    if well.sample.is_unlabelled:
        return Flag.UNLABELLED_CONTROL
    if well.event_count < _MIN_EVENT_COUNT:
        return Flag.TOO_FEW_EVENTS
    min_count = BRIGHT_OUTLIER_COUNT + int(_MIN_POSITIVE_FRACTION * len(well.intensities))
    if np.sum(well.intensities > 0) < min_count:
        return Flag.NO_SIGNAL
    # Such a control would make the autofluorescence generation 0 of its whole staining.
    return Flag.NO_DYE if well.sample.is_undivided and _is_noise(well.intensities) else None


def _is_noise(intensities: Floats) -> bool:
    """Return whether even the bright `intensities` are on the scale of the negative ones."""
    negative = intensities[intensities < 0]
    if len(negative) <= _MIN_NEGATIVE_FRACTION * len(intensities):
        return False
    dim, median, bright = np.quantile(intensities, [_DIM_QUANTILE, 0.5, _BRIGHT_QUANTILE])
    # Beside a peak that is clear of zero, negative events are artefacts of compensation, not noise.
    reaches_zero = dim < _MAX_DIM_RATIO * median or median <= 0
    return bool(reaches_zero and bright < -_MIN_SIGNAL_RATIO * np.median(negative))


def _find_last_generation(fitted: Iterable[Peaks]) -> int:
    """Return the last generation that holds cells and that the dye separates from earlier ones."""
    occupied, limits = [1], []
    for peaks in (peaks for peaks in fitted if peaks.is_numbered):
        tail_sums, merged = np.cumsum(peaks.fractions[::-1])[::-1], peaks.find_first_overlap()
        occupied.append(min(merged, int(np.sum(tail_sums >= _MIN_GENERATION_FRACTION)) - 1))
        if tail_sums[merged] > _MAX_MERGED_FRACTION:
            limits.append(max(merged, 1))
    return min([max(occupied), *limits])
