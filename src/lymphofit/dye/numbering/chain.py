"""The posterior position of generation 0 in each harvest.

The fitted peaks determine a well's numbering only up to a whole number of generations. Undivided
wells, the peak sizes (`evidence`), the time that division takes and the slow loss of dye
(`dye_loss`) determine that number. A hidden Markov chain over the harvests combines them, and its
posterior also shows when the numbering is uncertain.

Positions are in generations: the log of the dye, divided by the fitted `STEP`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from lymphofit.arrays import Floats, Ints
from lymphofit.dye.numbering import dye_loss
from lymphofit.dye.numbering.dye_loss import Acquisition
from lymphofit.dye.numbering.evidence import (
    DOUBLET_PRIOR,
    PADDING,
    Generation0Evidence,
    compute_t_kernel,
)
from lymphofit.dye.peak_model.model import PEAK_COUNT
from lymphofit.dye.staining_groups import FIRST_DAY_HOURS

GENERATION0_SD = 0.15  # among the wells of one harvest
_PHASE_SD = 0.08  # of their fitted peaks, which depend on the dividing cells
SHIFTS = np.arange(-2, 4)  # the alternative numberings, in peaks above the posterior mode
# Resting cells retain more dye than stimulated ones, so a control is more often too bright.
_CONTROL_SD_ABOVE, _CONTROL_SD_BELOW = 0.2, 0.12
_MAX_ANCHOR_SPREAD = 0.75  # undivided cells, even resting ones, never differ by more
_MAX_CONDITION_COUNT = 4  # further conditions of a harvest add no evidence
_OUTLIER_PROBABILITY = 1e-4  # that a harvest's peaks are entirely misleading

# The odds of each further division of the first harvest's main peak, by its hours. Resting
# lymphocytes take over a day to start; only cells that were already cycling divide sooner.
_DIVISION_HOURS, _DIVISION_ODDS = (12, 24, 48, 96), (0.03, 0.15, 0.6, 0.9)
# Cycling cells are never synchronous, so on the first day `front_ratio` reveals them. These are
# the odds that the main peak has divided at all, by that ratio.
_FRONT_RATIOS, _STARTED_ODDS = (0.02, 0.1), (0.015, 0.5)
_DEPLETED_RATIO, _DEPLETED_ODDS = 0.1, 0.1  # of generation 0 to the main peak, after one day
# Few cultures start sooner or cycle faster than this. Each further division has `_EXCESS_ODDS`.
_MIN_LAG_HOURS, _MIN_CYCLE_HOURS, _EXCESS_ODDS = 18.0, 10.0, 0.3
_DIVIDED_REMNANT_ODDS = 0.4  # that the cells of an apparent remnant divided before they stopped

_RESOLUTION = 20  # grid points per generation
_GRID = np.arange(-PEAK_COUNT * _RESOLUTION, (PADDING // 2 + 1) * _RESOLUTION) / _RESOLUTION
_CHANGES = np.arange(1 - len(_GRID), len(_GRID)) / _RESOLUTION

type _Wells = Sequence[Generation0Evidence]


@dataclass(frozen=True)
class Generation0Estimate:
    """The position of generation 0 in one acquisition."""

    position: float
    shift_probabilities: Floats  # of each of `SHIFTS` from `position`
    is_anchored: bool  # whether there is any evidence besides the brightest peak
    conflict_offset: float | None  # from `position` to a control or remnant that contradicts it

    @property
    def probability(self) -> float:
        """The probability that `position` is on the right peak; 0 unless `is_anchored`."""
        return float(self.shift_probabilities[SHIFTS == 0][0]) * self.is_anchored


def get_acquisition(well: Generation0Evidence) -> Acquisition:
    return Acquisition(well.time, well.voltage or 0)


def locate_generation0(
    wells: _Wells, acquisitions: set[Acquisition]
) -> dict[Acquisition, Generation0Estimate]:
    """Estimate generation 0 in `acquisitions`, which must include those of `wells`."""
    redated = [
        well if well.alternative_time is None else replace(well, time=well.alternative_time)
        for well in wells
    ]
    chain = sorted(acquisitions | set(map(get_acquisition, redated)))
    posterior = _compute_posterior(wells, chain)
    if any(well.alternative_time is not None for well in wells):  # both times must agree
        posterior = (posterior + _compute_posterior(redated, chain)) / 2
    harvests = [_select_wells(wells, acquisition) for acquisition in chain]
    has_start = any(well.anchor is not None or well.time <= FIRST_DAY_HOURS for well in wells)
    # Late wells alone must show a remnant, which stays in position while the other cells divide.
    later = [harvest for harvest in harvests if harvest][1:]
    is_anchored = has_start or any(_locate_remnant(harvest) is not None for harvest in later)
    has_override = any(well.override is not None for well in wells)
    estimates = {}
    for acquisition, harvest, marginal in zip(chain, harvests, posterior, strict=True):
        position = _GRID[marginal.argmax()]
        masks = np.abs(_GRID - position - SHIFTS[:, None] + 1e-9) < 0.5
        offset = None if has_override else _find_conflict(harvest, position)
        estimates[acquisition] = Generation0Estimate(
            position, masks @ marginal, is_anchored, offset
        )
    return estimates


def _select_wells(wells: _Wells, acquisition: Acquisition) -> _Wells:
    return [well for well in wells if get_acquisition(well) == acquisition]


def _find_conflict(harvest: _Wells, position: float) -> float | None:
    """Return the offset from `position` to the controls or the remnant, if they contradict it."""
    anchors = [well.anchor for well in harvest if well.anchor is not None]
    remnant = _locate_remnant([well for well in harvest if well.anchor is None])
    control = float(np.median(anchors)) if anchors else position
    # A remnant above generation 0 has already been considered, and classed as aggregates.
    remnant = position if remnant is None else min(remnant, position)
    offsets = np.array([control, position, remnant]) - position
    return float(max(offsets, key=abs)) if np.ptp(offsets) > _MAX_ANCHOR_SPREAD else None


def _locate_remnant(harvest: _Wells) -> float | None:
    """Return the brightest peak's position, if it is a remnant in half of the wells with it."""
    if not harvest:
        return None
    tops = {well: well.top_position - well.brightest_peak for well in harvest}
    top = max(tops.values())
    has_remnant = [well.has_remnant for well in harvest if tops[well] > top - 0.5]
    return top if np.mean(has_remnant) >= 0.5 else None


def _compute_posterior(wells: _Wells, chain: Sequence[Acquisition]) -> Floats:
    """Return the marginals, as [acquisition, grid], by the forward–backward algorithm.

    The rates of dye loss and of doublets hold for the whole experiment, so the chain is run for
    each pair of them. Its messages are [loss rate, doublet rate, grid].
    """
    times = sorted({well.time for well in wells if well.anchor is None})
    # Late harvests are correlated, since they show much the same cells, so each is down-weighted.
    late_weight = max(sum(time > FIRST_DAY_HOURS for time in times), 1) ** -0.5
    emissions = [
        _compute_emission(
            _select_wells(wells, acquisition),
            is_first=[acquisition.time] == times[:1],
            weight=late_weight if acquisition.time > FIRST_DAY_HOURS else 1,
        )
        for acquisition in chain
    ]
    transitions = [dye_loss.compute_transitions(*pair, _CHANGES) for pair in pairwise(chain)]
    is_cycling = _average_front_ratio(wells) > _FRONT_RATIOS[-1]
    loss_prior = dye_loss.CYCLING_PRIOR if is_cycling else dye_loss.RESTING_PRIOR
    forward = [np.outer(loss_prior, DOUBLET_PRIOR)[..., None] * emissions[0]]
    for transition, emission in zip(transitions, emissions[1:], strict=True):
        forward.append(_propagate_message(forward[-1], transition) * emission)
    backward = [np.ones_like(forward[0])]
    for transition, emission in zip(transitions[::-1], emissions[:0:-1], strict=True):
        backward.insert(0, _propagate_message(backward[0] * emission, transition[:, ::-1]))
    posterior = (np.array(forward) * backward).sum(axis=(1, 2))
    return posterior / posterior.sum(axis=1, keepdims=True)


def _average_front_ratio(wells: _Wells) -> float:
    """Average over the first day's stimulated wells, since those of one staining start alike."""
    early = [well for well in wells if well.time <= FIRST_DAY_HOURS and not well.is_undivided]
    return float(np.mean([well.front_ratio for well in early] or 0))


def _propagate_message(message: Floats, transition: Floats) -> Floats:
    """Convolve `message` with `transition` directly: an FFT would lose small probabilities."""
    pairs = zip(message / message.sum(), transition, strict=True)
    return np.array([[np.convolve(row, kernel, "valid") for row in rows] for rows, kernel in pairs])


def _compute_emission(harvest: _Wells, is_first: bool, weight: float) -> Floats:
    """Return one acquisition's likelihood of generation 0's position, as [doublet rate, grid]."""
    overrides = [well.override for well in harvest if well.override is not None]
    anchors = [well.anchor for well in harvest if well.anchor is not None]
    likelihood = _combine_wells([well for well in harvest if well.anchor is None], is_first, weight)
    if overrides:  # flat-topped, since an override is read off a plot, and then very steep
        distance = (_GRID - np.median(overrides)) / GENERATION0_SD
        return likelihood * (np.exp(-0.5 * distance**4) + 1e-30)
    if anchors:  # they are correlated, so they count once
        excess = np.median(anchors) - _GRID
        sd = np.where(excess > 0, _CONTROL_SD_ABOVE, _CONTROL_SD_BELOW)
        return likelihood * compute_t_kernel(excess / sd)
    return likelihood


def _combine_wells(harvest: _Wells, is_first: bool, weight: float) -> Floats:
    """Return the likelihood from the peak sizes of `harvest`, as [doublet rate, grid].

    Errors are shared by replicates, and in part by conditions. So this averages the mean over the
    conditions with their minimum, which matters when only one condition shows a peak.
    """
    if not harvest:
        return np.ones((len(DOUBLET_PRIOR), len(_GRID)))
    by_condition, front_ratio = defaultdict(list), _average_front_ratio(harvest)
    for well in harvest:
        by_peak = well.likelihoods**weight * _compute_timing_odds(well, is_first, front_ratio)
        by_condition[well.condition].append(np.log(_map_to_grid(well, by_peak / by_peak.max())))
    logs = np.array([np.mean(replicates, axis=0) for replicates in by_condition.values()])
    scaled_mean = logs.mean(axis=0) * min(len(logs), _MAX_CONDITION_COUNT) ** 0.5
    return np.exp((scaled_mean + logs.min(axis=0)) / 2)


def _compute_timing_odds(well: Generation0Evidence, is_first: bool, front_ratio: float) -> Floats:
    """Return, for generation 0 at each peak, the odds of the main peak's division number.

    The time to first division enters only if `is_first`, since later harvests would repeat it.
    """
    peaks = np.arange(well.likelihoods.shape[1]) - PADDING
    divisions = np.maximum(well.main_peak - peaks, 0)
    max_divisions = max(well.time - _MIN_LAG_HOURS, _MIN_CYCLE_HOURS) / _MIN_CYCLE_HOURS
    odds = _EXCESS_ODDS ** np.maximum(divisions - max_divisions, 0)
    if well.has_remnant:
        odds *= np.where(peaks < well.brightest_peak, _DIVIDED_REMNANT_ODDS, 1)
    if not is_first:
        return odds
    first_odds = later_odds = np.interp(well.time, _DIVISION_HOURS, _DIVISION_ODDS)
    if well.time <= FIRST_DAY_HOURS:
        first_odds = np.interp(front_ratio, _FRONT_RATIOS, _STARTED_ODDS)
        ratios = np.pad(well.sizes, (PADDING, 1))[: len(peaks)] / well.sizes[well.main_peak]
        odds *= np.where(ratios < _DEPLETED_RATIO, _DEPLETED_ODDS, 1)
    return odds * np.where(divisions > 0, first_odds * later_odds ** (divisions - 1.0), 1)


def _map_to_grid(well: Generation0Evidence, by_peak: Floats) -> Floats:
    """Spread the likelihood of each peak over the grid positions near it."""
    indices = well.top_position - _GRID + PADDING
    nearest: Ints = np.round(indices).astype(int) + np.arange(-1, 2)[:, None]
    sd = np.hypot(_PHASE_SD, min(well.position_error, 0.5))
    weights = compute_t_kernel((indices - nearest) / sd)
    return (by_peak.take(nearest, axis=1, mode="clip") * weights).sum(axis=1) + _OUTLIER_PROBABILITY
