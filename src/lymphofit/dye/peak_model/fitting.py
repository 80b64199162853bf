"""The hierarchical fit of the peak model to wells that were stained together.

Each well has its own parameters, tied to common ones by normal priors. A well with many events
overrides the priors; a sparse well follows the others. Intensities are multiples of
`Histograms.unit`, so that nothing depends on the cytometer's gain.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.dye.peak_model.histograms import Histograms
from lymphofit.dye.peak_model.model import (
    BACKGROUND,
    FIRST_OFFSET,
    FIRST_WIDTH,
    KNEE,
    LEVEL,
    PEAK_COUNT,
    STEP,
    TAILS,
    WIDTH,
    PeakModel,
    compute_expected_counts,
    compute_log_likelihood,
    estimate_peak_sizes,
)

# A row per parameter: its prior mean, its SDs between stainings and between wells, its largest
# update in one iteration, and its bounds. NaN marks values that depend on the current fit.
_PRIOR_MEAN, _STAINING_SD, _WELL_SD, _MAX_UPDATE, _LOWER, _UPPER = np.transpose(
    [
        (0, 1e-6, np.nan, 0.1, -np.inf, np.inf),  # LEVEL
        (-log(0.51), 0.02, 0, 0.02, -log(0.6), -log(0.42)),  # STEP
        (log(0.2), 0.5, 0.15, 0.25, log(0.03), log(0.8)),  # WIDTH
        (0, 1.5, 0.3, 1, -10, 10),  # TAILS
        (0, 0.02, np.nan, np.nan, -0.2, 0.5),  # BACKGROUND
        (log(0.01), 1.5, 0.2, 0.5, log(1e-4), log(2)),  # KNEE
        (0, 1e-6, 0.07, 0.1, -0.1, 0.35),  # FIRST_OFFSET
        (0, 1e-6, 0.2, 0.4, -1.5, 0.7),  # FIRST_WIDTH
    ]
)

AGGREGATE_PEAK_COUNT = 2  # peaks above generation 0, for its doublets and larger aggregates
_START_LEVEL = log(3)  # of an unnumbered fit, above the brightest events
_TOLERANCE = 0.05  # for convergence, relative to `_MAX_UPDATE`
_PHASE_COUNT = 8  # starting levels within one step
_TRIAL_WELL_COUNT = 10  # wells on which starts are compared; more would only add time
_SUFFICIENT_EVENTS = 1000  # determine a well's parameters without the other wells
_RETAINED_START_COUNT = 2  # starts that get a second trial
_BACKGROUND_QUANTILE = 0.05  # of a well's intensities, which gives the starting backgrounds
_START_WIDTH = 0.15  # below the prior mean, because wide peaks fit at any position
_LARGE_PEAK_RATIO = 1 / 4  # to the largest peak
_SINGLE_PEAK_FRACTION = 0.9  # of the cells; the rest are too few to locate the next peak
_MAX_AGGREGATE_RATIO = 0.15  # of the events above a peak to those in it, if it is the first
_BACKGROUND_SD = 0.3  # between wells, relative to the background's noise
_PSEUDOCOUNT, _DIP_SD = 10, 0.2  # added to peak sizes; of a random dip in their logs


@dataclass(frozen=True)
class PeakFit:
    """The fitted `model` of one staining, with the events in each of its peaks."""

    model: PeakModel
    sizes: Floats  # [well, peak], with the outliers last
    standard_errors: Floats  # [well, parameter]
    common_parameters: Floats
    log_posterior: float

    @property
    def leading_fractions(self) -> Floats:
        """[well]: the fraction of cells in the first peak."""
        sizes = self.sizes[:, :PEAK_COUNT]
        return (sizes * self.model.is_leading).sum(axis=1) / sizes.sum(axis=1)

    @property
    def has_single_peak(self) -> Bools:
        """[well]: whether the first peak has no neighbour against which to measure its width."""
        return self.leading_fractions > _SINGLE_PEAK_FRACTION

    @property
    def min_separations(self) -> Floats:
        """[well]: a lower limit on the separation of bright peaks, given the width's error."""
        first_width = self.model.parameters[:, FIRST_WIDTH]
        widening = np.where(self.has_single_peak, first_width, self.standard_errors[:, WIDTH])
        return self.model.separations[:, AGGREGATE_PEAK_COUNT + 1] * np.exp(-widening)

    @property
    def levels(self) -> Floats:
        """[well]: `LEVEL` plus `FIRST_OFFSET`, weighted by the cells to which that applies."""
        parameters = self.model.parameters
        return parameters[:, LEVEL] + parameters[:, FIRST_OFFSET] * self.leading_fractions


def fit_unnumbered(histograms: Histograms) -> PeakFit:
    """Fit peaks that span the whole axis, before it is known which is generation 0."""
    counts, edges = histograms.counts, histograms.edges
    subset = counts[_select_trial_wells(counts)]
    trials = [_fit_from_start(subset, edges, start, 4) for start in _build_starts(counts, edges)]
    # A well may have converged on the wrong peaks while the background was still inaccurate.
    retained = sorted(trials, key=_score_fit, reverse=True)[:_RETAINED_START_COUNT]
    trials = [_fit_from_start(subset, edges, fit.common_parameters, 5) for fit in retained]
    return _fit_from_start(counts, edges, max(trials, key=_score_fit).common_parameters, 10)


def fit_numbered(
    histograms: Histograms, unnumbered: PeakFit, levels: Floats, level_sd: float
) -> PeakFit:
    """Refit with generation 0 at `levels` ± `level_sd`, below the peaks of its aggregates."""
    parameters, common = unnumbered.model.parameters.copy(), unnumbered.common_parameters
    step = common[STEP]
    indices = (parameters[:, LEVEL] - levels) / step
    offset = step * (indices - indices.round())
    is_renumbered = indices.round() != unnumbered.model.first_peak
    parameters[np.ix_(is_renumbered, [FIRST_OFFSET, FIRST_WIDTH])] = 0
    weight = level_sd**2 / (level_sd**2 + unnumbered.standard_errors[:, LEVEL] ** 2)
    top_levels = levels + AGGREGATE_PEAK_COUNT * step
    parameters[:, LEVEL] = top_levels + weight * offset
    model = PeakModel(parameters, histograms.edges, np.full(len(levels), AGGREGATE_PEAK_COUNT))
    fit = _refine_fit(histograms.counts, model, common, top_levels, level_sd, iterations=8)
    return replace(fit, sizes=estimate_peak_sizes(histograms.counts, fit.model.shapes, 60))


def _score_fit(fit: PeakFit) -> float:
    """Return the log posterior less a penalty on dips, since cells pass through every generation.

    Too high a background crowds the peaks, which then fit anything by leaving some empty.
    """
    logs = np.log(fit.sizes[:, :PEAK_COUNT] + _PSEUDOCOUNT)
    dips = (np.minimum(logs[:, :-2], logs[:, 2:]) - logs[:, 1:-1]).clip(0)
    return fit.log_posterior - float(((dips / _DIP_SD) ** 2).sum()) / 2


def _select_trial_wells(counts: Floats) -> Ints:
    """Return the indices of a few large wells, evenly spread from dimmest to brightest."""
    totals = counts.sum(axis=1)
    large = np.flatnonzero(totals >= min(_SUFFICIENT_EVENTS, np.median(totals)))
    by_brightness = large[np.argsort((counts @ np.arange(counts.shape[1]) / totals)[large])]
    return by_brightness[np.unique(np.linspace(0, len(large) - 1, _TRIAL_WELL_COUNT).astype(int))]


def _build_starts(counts: Floats, edges: Floats) -> list[Floats]:
    """Return starts that put the dimmest events far above the background, near it, or in it."""
    cdf = np.cumsum(counts, axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True)
    low = max(abs(edges[np.argmax(cdf.max(axis=0) >= _BACKGROUND_QUANTILE)]), 1e-3)
    pairs = [(0, min(low / 4, 0.01)), (0, 3 * low), (low / 2, low), (low, 2 * low)]
    starts = np.tile(_PRIOR_MEAN, (len(pairs), 1))
    starts[:, WIDTH] = log(_START_WIDTH)
    starts[:, [BACKGROUND, KNEE]] = [(background, log(knee)) for background, knee in pairs]
    return list(np.clip(starts, _LOWER, _UPPER))


def _fit_from_start(counts: Floats, edges: Floats, common: Floats, iterations: int) -> PeakFit:
    """Select each well's best phase of the `common` parameters, and refine the fit from there."""
    phases = np.tile(common, (_PHASE_COUNT, 1))
    phases[:, LEVEL] = _START_LEVEL - common[STEP] * np.arange(_PHASE_COUNT) / _PHASE_COUNT
    shapes = PeakModel(phases, edges, np.zeros(_PHASE_COUNT, int)).shapes
    sizes = np.array([estimate_peak_sizes(counts, shape, iterations=6) for shape in shapes])
    scores = [compute_log_likelihood(counts, *pair) for pair in zip(sizes, shapes, strict=True)]
    best = np.argmax(scores, axis=0)
    model = PeakModel(phases[best], edges, _find_first_peaks(sizes[best, np.arange(len(counts))]))
    return _refine_fit(counts, model, common, phases[best, LEVEL], common[STEP], iterations)


def _find_first_peaks(sizes: Floats) -> Ints:
    """Return the index of each well's first peak, or −1 if it is too small to affect the fit."""
    first = (sizes[:, :PEAK_COUNT] >= _LARGE_PEAK_RATIO * sizes.max(1, keepdims=True)).argmax(1)
    above = (sizes * (np.arange(PEAK_COUNT + 1) < first[:, None])).sum(axis=1)
    return np.where(above < _MAX_AGGREGATE_RATIO * sizes[np.arange(len(sizes)), first], first, -1)


def _refine_fit(
    counts: Floats, model: PeakModel, common: Floats, levels: Floats, sd: float, iterations: int
) -> PeakFit:
    """Run Fisher scoring on all parameters, with the prior `levels` ± `sd` on each `LEVEL`."""
    offsets = np.outer(levels, np.arange(len(common)) == LEVEL)
    well_sd, max_update = _WELL_SD.copy(), _MAX_UPDATE.copy()
    well_sd[LEVEL] = sd
    sizes = estimate_peak_sizes(counts, model.shapes, iterations=15)
    for _ in range(iterations):
        noise = np.exp(common[KNEE] + common[WIDTH]) + abs(common[BACKGROUND]) / 2
        well_sd[BACKGROUND], max_update[BACKGROUND] = _BACKGROUND_SD * noise, noise
        current = model.parameters
        information, gradient = _compute_information(counts, model, sizes)
        pooled, by_well, errors = _pool_wells(current - offsets, information, gradient, well_sd)
        update = by_well + offsets - current
        # The quadratic approximation is local. One damping factor keeps the wells aligned.
        damping = 1 / max(1, np.abs((pooled - common) / max_update)[STEP:].max())
        common = np.clip(common + damping * (pooled - common), _LOWER, _UPPER)
        updated = current + np.clip(damping * update, -max_update, max_update)
        model = replace(model, parameters=np.clip(updated, _LOWER, _UPPER))
        sizes = estimate_peak_sizes(counts, model.shapes, iterations=6, start=sizes)
        if np.abs((model.parameters - current) / max_update).mean(axis=0).max() < _TOLERANCE:
            break
    deviations = (model.parameters - offsets - common) / np.where(well_sd > 0, well_sd, np.inf)
    penalty = (deviations**2).sum() + (((common - _PRIOR_MEAN) / _STAINING_SD)[STEP:] ** 2).sum()
    log_posterior = compute_log_likelihood(counts, sizes, model.shapes).sum() - penalty / 2
    return PeakFit(model, sizes, errors, common, log_posterior)


def _compute_information(counts: Floats, model: PeakModel, sizes: Floats) -> tuple[Floats, Floats]:
    """Return each well's Fisher information and gradient, with `sizes` profiled out."""
    count, sizes = model.parameters.shape[1], sizes.astype(model.shapes.dtype)
    mean = compute_expected_counts(sizes, model.shapes)[:, None] + 1e-3
    rows = [counts[:, None] - mean, model.compute_jacobian(sizes), sizes[..., None] * model.shapes]
    stacked = np.concatenate(rows, axis=1, dtype=mean.dtype)
    products = ((stacked[:, 1:] / mean) @ stacked.mT).astype(float)
    main_rows, size_rows = products[:, :count], products[:, count:]
    damped = size_rows[..., 1 + count :] + np.eye(PEAK_COUNT + 1)
    absorbed = main_rows[..., 1 + count :] @ np.linalg.solve(damped, size_rows[..., : 1 + count])
    reduced = main_rows[..., : 1 + count] - absorbed
    information, gradient = reduced[..., 1:], reduced[..., 0]
    # Scoring omits the curvature of the logistic scale of `TAILS`, and would overshoot at its ends.
    information[:, TAILS, TAILS] += np.abs(gradient[:, TAILS])
    return information, gradient


def _pool_wells(
    current: Floats, information: Floats, gradient: Floats, well_sd: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the posterior of a two-level normal model: common mean, well means and well SDs."""
    variance, identity = well_sd**2, np.eye(len(well_sd))
    shrinkage = np.linalg.inv(identity + information * variance)
    weight = shrinkage @ information
    evidence = (weight @ current[..., None] + shrinkage @ gradient[..., None])[..., 0]
    covariance = np.linalg.inv(weight.sum(axis=0) + np.diag(_STAINING_SD**-2))
    common = covariance @ (evidence.sum(axis=0) + _PRIOR_MEAN / _STAINING_SD**2)
    by_well = common + variance * (evidence - weight @ common)
    well_covariance = variance[:, None] * shrinkage + shrinkage.mT @ covariance @ shrinkage
    return common, by_well, np.sqrt(np.abs(np.diagonal(well_covariance, axis1=1, axis2=2)))
