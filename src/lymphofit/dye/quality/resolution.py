"""The numbered peaks of one staining's wells, with the quality flags that follow from the fit."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.dye.numbering.chain import SHIFTS, Generation0Estimate
from lymphofit.dye.numbering.staining import StainingFit, fit_staining
from lymphofit.dye.peak_model.fitting import AGGREGATE_PEAK_COUNT, PeakFit
from lymphofit.dye.peak_model.model import (
    FIRST_WIDTH,
    PEAK_COUNT,
    STEP,
    WIDTH,
    compute_expected_counts,
)
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.quality.peaks import (
    LOST_SEPARATION,
    MERGED_SEPARATION,
    RESOLVED_SEPARATION,
    Peaks,
)
from lymphofit.dye.staining_groups import FIRST_DAY_HOURS
from lymphofit.dye.wells import Well

MAX_VOLTAGE_RATIO = 1.02  # daily calibration changes it by this much, and the dye by about 15%
_GENERATION0 = AGGREGATE_PEAK_COUNT  # its peak index in a numbered fit
_MIN_DIVISION_HOURS = 6.0
_MIN_PROBABILITY = 0.9  # of a numbering that is used
_MIN_CANDIDATE_ODDS = 0.04  # of a plausible numbering, against the most probable one
_MAX_UNSTAINED_FRACTION = 0.3  # with more, the well's time is wrong
_MAX_MISALIGNMENT = 0.4  # generations from the staining's peaks; at 0.5, either peak would fit
_MAX_FIRST_DAY_LOSS = 1.1  # generations: one division, plus the smallest loss that ever occurs
_MAX_FIT_ERROR = 0.2  # the fraction of events that may lie where the fit has none
_MIN_SECOND_PEAK = 0.05  # a smaller fraction could be the tail of the first peak
_MIN_FLANK_RATIO = 0.2  # to generation 0; aggregates can fill the peak above, but not that below
_MIN_UNDIVIDED_FRACTION = 0.5  # with fewer cells in generation 0, the dye has clearly been diluted
# The events above generation 0 that do not form a peak are the sum of:
_MAX_DOUBLET_RATIO = 0.4  # this fraction of generation 0, well above any expected doublet rate,
_MAX_AGGREGATE_FRACTION = 0.03  # this fraction of the well, as larger aggregates of divided cells,
_OUTLIER_COUNT = 4  # and this many events


def resolve_peaks(
    wells: Sequence[Well], overrides: Mapping[str, float], isolated: Collection[str], insist: bool
) -> list[Peaks]:
    """Fit and number `wells` of one staining. See `fit_staining` for `overrides` and `isolated`."""
    staining = fit_staining(wells, overrides, isolated, _get_min_separation(insist))
    histograms, fit = staining.histograms, staining.numbered_fit
    is_reachable = _find_reachable_generations(staining.times, fit)
    unstained = (staining.fractions * ~is_reachable).sum(axis=1)
    misfits = _compute_misfits(histograms.counts, fit)
    widths = np.exp(fit.model.parameters[:, [WIDTH, FIRST_WIDTH]].sum(axis=1))
    masks = _compute_flag_masks(staining, unstained, misfits, insist)
    weights = [well.event_count / len(well.intensities) for well in wells]  # undo the thinning
    return [
        Peaks(
            edges=histograms.edges * histograms.unit,
            linear_width=histograms.linear_width * histograms.unit,
            histogram=histograms.counts[index] * weight,
            curves=staining.curves[index] * is_reachable[index, :, None] * weight,
            unlabelled_curves=staining.curves[index] * ~is_reachable[index, :, None] * weight,
            aggregates=fit.sizes[index, :_GENERATION0] * weight,
            positions=fit.model.positions[index, _GENERATION0:] * histograms.unit,
            separations=fit.model.separations[index, _GENERATION0:],
            ratio=float(np.exp(-fit.common_parameters[STEP])),
            cv=float(np.sqrt(np.expm1(widths[index] ** 2))),
            misfit=float(misfits[index]),
            shifts=_list_shifts(staining.estimates[index]),
            flag=next((flag for flag, mask in masks.items() if mask[index]), None),
        )
        for index, weight in enumerate(weights)
    ]


def _get_min_separation(insist: bool) -> float:
    return LOST_SEPARATION if insist else RESOLVED_SEPARATION


def _compute_flag_masks(
    staining: StainingFit, unstained: Floats, misfits: Floats, insist: bool
) -> dict[Flag, Bools]:
    """Return the mask of the wells to which each flag applies, the most severe flag first."""
    fit, times, fractions = staining.numbered_fit, staining.times, staining.fractions
    is_anchor, is_on_scale = staining.is_anchor, staining.is_on_scale
    step = staining.unnumbered_fit.common_parameters[STEP]
    is_undivided = np.array([well.sample.is_undivided for well in staining.wells])
    separation = np.minimum(staining.unnumbered_fit.min_separations, fit.min_separations)
    is_wide, is_broad = separation < _get_min_separation(insist), _is_broad_peak(fit, separation)
    is_diluted = (fractions[~is_undivided, 0] < _MIN_UNDIVIDED_FRACTION).any()
    has_two_peaks = (_has_second_peak(fractions, fit, insist) & ~is_wide).any()
    is_shifted = (
        np.abs(fit.levels - _GENERATION0 * step - staining.levels) / step > _MAX_MISALIGNMENT
    )
    # Once generation 0 has been off scale, only a well that shows it can tell when it returned.
    is_seen = is_on_scale.all() | (is_on_scale & (is_anchor | (times <= FIRST_DAY_HOURS))).any()
    is_reference = is_anchor & staining.is_informative & _has_first_voltage(staining.wells, times)
    has_conflict = [estimate.conflict_offset is not None for estimate in staining.estimates]
    is_uncertain = [estimate.probability < _MIN_PROBABILITY for estimate in staining.estimates]
    is_assumed = not is_reference.any() and _has_first_day_division(times, fractions)
    return {
        Flag.OFF_SCALE: ~(is_on_scale & is_seen),
        Flag.WIDE_PEAKS: is_wide & ~(is_undivided & (~is_wide & ~is_undivided).any()),
        Flag.NO_SEPARATE_PEAKS: ~is_undivided & is_diluted & ~has_two_peaks,
        Flag.CONFLICTING_ANCHORS: ~is_anchor & has_conflict,
        Flag.UNANCHORED: ~is_anchor & is_uncertain,
        Flag.MISALIGNED: ~is_anchor & (is_shifted | _has_brighter_peak(fit)),
        Flag.POOR_FIT: misfits > _MAX_FIT_ERROR,
        Flag.TOO_EARLY: unstained > _MAX_UNSTAINED_FRACTION,
        Flag.BROAD_SINGLE_PEAK: ~is_undivided & is_broad & (not insist),
        Flag.INSISTED: ~is_undivided & ((separation < RESOLVED_SEPARATION) | is_broad),
        Flag.EARLY_DYE_LOSS: ~is_anchor
        & _has_dye_loss(times, staining.levels / step, is_reference),
        Flag.ASSUMED_GENERATION0: ~is_anchor & is_assumed,
        Flag.DIVIDED_CONTROL: ~is_anchor & _is_flanked(fit)[is_undivided].any(),
    }


def _list_shifts(estimate: Generation0Estimate) -> dict[int, bool]:
    """Return `Peaks.shifts`: the neighbouring peaks always, and further ones if plausible."""
    probabilities = estimate.shift_probabilities
    plausible = set(SHIFTS[probabilities >= _MIN_CANDIDATE_ODDS * probabilities.max()].tolist())
    if not estimate.is_anchored:  # every cell may have divided
        plausible.add(1)
    if estimate.conflict_offset is not None:
        plausible.add(round(estimate.conflict_offset))
    return {shift: shift in plausible for shift in plausible | {-1, 0, 1}}


def _has_first_voltage(wells: Sequence[Well], times: Floats) -> Bools:
    """Return false for each well of time 0 whose voltage differs from the first harvest's."""
    voltages = np.array([well.voltage or np.nan for well in wells], float)
    first = voltages[np.where(times > 0, times, np.inf).argmin()]
    return ~((times == 0) & (np.maximum(voltages / first, first / voltages) > MAX_VOLTAGE_RATIO))


def _is_flanked(fit: PeakFit) -> Bools:
    """Return whether each well has a large peak on both sides of generation 0."""
    above, generation0, below = fit.sizes[:, _GENERATION0 - 1 : _GENERATION0 + 2].T
    return np.minimum(above, below) > _MIN_FLANK_RATIO * generation0


def _has_first_day_division(times: Floats, fractions: Floats) -> bool:
    undivided = fractions[(times > 0) & (times <= FIRST_DAY_HOURS), 0]
    return bool(len(undivided) and undivided.mean() < 1 - _MIN_SECOND_PEAK)


def _has_dye_loss(times: Floats, positions: Floats, is_anchor: Bools) -> bool:
    """Return whether time 0 is the only anchor, and the first day's loss could hide a division."""
    is_start, is_first_day = times == 0, (times > 0) & (times <= FIRST_DAY_HOURS)
    if not (is_start.any() and is_first_day.any()) or is_anchor[~is_start].any():
        return False
    loss = np.median(positions[is_start]) - positions[is_first_day].max()
    return bool(loss > _MAX_FIRST_DAY_LOSS)


def _find_reachable_generations(times: Floats, fit: PeakFit) -> Bools:
    """Return the [well, generation] mask that `times` allow. Dimmer events were never stained."""
    is_reachable = np.arange(PEAK_COUNT - _GENERATION0) <= times[:, None] / _MIN_DIVISION_HOURS
    # Once stained cells can be near the background, unstained ones cannot be told from them.
    is_merged = fit.model.separations[:, _GENERATION0 + 1 :] < MERGED_SEPARATION
    return is_reachable | (is_reachable[:, 1:-1] & is_merged).any(axis=1, keepdims=True)


def _has_second_peak(fractions: Floats, fit: PeakFit, insist: bool) -> Bools:
    """Return whether each well has two separate peaks, the background counting as one."""
    limit = LOST_SEPARATION if insist else MERGED_SEPARATION
    separate = fractions[:, :-1] * (fit.model.separations[:, _GENERATION0:] >= limit)
    with_background = np.column_stack([separate, 1 - separate.sum(axis=1)])
    return np.sort(with_background, axis=1)[:, -2] > _MIN_SECOND_PEAK


def _has_brighter_peak(fit: PeakFit) -> Bools:
    """Return whether more events lie above generation 0 than aggregates and outliers explain."""
    doublets = _MAX_DOUBLET_RATIO * fit.sizes[:, _GENERATION0]
    limit = doublets + _MAX_AGGREGATE_FRACTION * fit.sizes.sum(axis=1) + _OUTLIER_COUNT
    return fit.sizes[:, :_GENERATION0].max(axis=1) > limit


def _is_broad_peak(fit: PeakFit, separation: Floats) -> Bools:
    """Return whether a single peak has too few events to exclude that it is two generations."""
    width_error = (2 * fit.sizes.sum(axis=1)) ** -0.5
    return fit.has_single_peak & (separation * np.exp(-2 * width_error) < RESOLVED_SEPARATION)


def _compute_misfits(counts: Floats, fit: PeakFit) -> Floats:
    """Return the fraction of each well's events that the fit misplaces, beyond sampling noise."""
    expected = compute_expected_counts(fit.sizes, fit.model.shapes)
    noise = np.sqrt(expected / (2 * np.pi)).sum(axis=1)  # half of Poisson's mean deviation
    misplaced = np.abs(counts - expected).sum(axis=1) / 2
    return (misplaced - noise).clip(0) / counts.sum(axis=1)
