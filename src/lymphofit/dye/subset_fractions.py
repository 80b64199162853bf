"""The fraction of each generation that lies in a subset's gate, corrected for overlapping peaks.

An event is positive with probability Σ P(generation | dye) × fraction[generation]. The fractions
are fitted to that by maximum likelihood. Weighting events by P(generation | dye) instead would
move each generation towards its neighbours.
"""

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import ndtri

from lymphofit.arrays import Floats
from lymphofit.dye.quality.peaks import Peaks
from lymphofit.dye.subset_events import SubsetEvents

_QUANTILES = 0.025, 0.975
_Z = ndtri(_QUANTILES[1])
_MIN_VARIANCE = 1e-4  # of one event; it bounds the weight of a bin that has no positive events
_UNIFORM_PRECISION = 12  # 1 / variance of a fraction that is only known to lie between 0 and 1
_SCORING_STEP_COUNT, _BISECTION_COUNT = 6, 20


def estimate_subset_fractions(peaks: Peaks, subset: SubsetEvents, last: int) -> Floats:
    """Return the events, fraction and 95% limits of generations 0 to `last`, one row for each."""
    bins = np.searchsorted(peaks.edges, subset.intensities, "right")
    _, first_indices, inverse = np.unique(bins, return_index=True, return_inverse=True)
    counts = np.bincount(inverse, subset.event_counts)
    positives = np.bincount(inverse, subset.positive_counts)
    # Generation `last` is fitted apart from the later ones, as it alone overlaps the previous one.
    last_component = min(last + 1, len(peaks.curves) - 1)
    labelled = peaks.compute_probabilities(subset.intensities[first_indices], last_component)
    weights = np.column_stack([labelled, (1 - labelled.sum(axis=1)).clip(0)])  # and unlabelled
    generations = np.append(np.arange(last_component + 1).clip(max=last), -1)
    members = np.arange(last + 1)[:, None] == generations  # [generation, component]
    sizes = members * (counts @ weights + 1e-9)
    averages = sizes / sizes.sum(axis=1, keepdims=True)
    fractions = _fit_fractions(weights, counts, positives)
    limits = _compute_score_limits(weights, counts, fractions, members, averages)
    if peaks.unlabelled_draws is not None:
        unlabelled_counts = np.quantile(peaks.unlabelled_draws, _QUANTILES)
        excess = unlabelled_counts - peaks.unlabelled_curves.sum()
        # If there are unlabelled events, the dimmest ones are the purest sample of them.
        dimmest = slice(np.searchsorted(counts.cumsum(), unlabelled_counts[1] / 4) + 1)
        dim_fraction = positives[dimmest].sum() / counts[dimmest].sum()
        limits[:, last] = _widen_limits(limits[:, last], sizes[last].sum(), excess, dim_fraction)
    return np.column_stack([sizes.sum(axis=1), averages @ fractions, *limits])


def _widen_limits(
    limits: Floats, event_count: float, excess: Floats, unlabelled_fraction: float
) -> Floats:
    """Return the `limits` of the last generation if each of `excess` more events were unlabelled.

    `unlabelled_fraction` is the positive fraction of the unlabelled events.
    """
    ratios = event_count / np.maximum(event_count - np.append(excess, 0), 1)
    shifted = unlabelled_fraction + np.outer(limits - unlabelled_fraction, ratios)
    return np.clip([shifted.min(), shifted.max()], 0, 1)


def _compute_bin_precisions(weights: Floats, counts: Floats, fractions: Floats) -> Floats:
    """Return 1 / variance of each bin's positive fraction, given the components' `fractions`."""
    expected = fractions @ weights.T
    return counts / np.maximum(expected * (1 - expected), _MIN_VARIANCE)


def _fit_fractions(weights: Floats, counts: Floats, positives: Floats) -> Floats:
    """Return each component's positive fraction, by Fisher scoring within the bounds 0 and 1."""
    fractions = (positives @ weights + 0.5) / (counts @ weights + 1)
    for _ in range(_SCORING_STEP_COUNT):
        scale = np.sqrt(_compute_bin_precisions(weights, counts, fractions))
        system = scale[:, None] * weights, scale * positives / counts
        fractions = lsq_linear(*system, bounds=(0, 1), method="bvls").x.clip(0, 1)
    return fractions


def _compute_score_limits(
    weights: Floats, counts: Floats, fractions: Floats, members: np.ndarray, averages: Floats
) -> Floats:
    """Return [lower or upper, generation]: the values at `_Z` of their own standard errors.

    For a peak that overlaps no other, this is Wilson's interval.
    """
    estimates = averages @ fractions
    # A uniform prior on all but the generation's own level keeps empty components determined.
    own_level = members[:, :, None] * members[:, None] / members.sum(axis=1)[:, None, None]
    prior = _UNIFORM_PRECISION * ((1 + 1e-9) * np.eye(len(fractions)) - own_level)
    inside, outside = np.array([estimates, estimates]), np.array([[0.0], [1.0]])
    for _ in range(_BISECTION_COUNT):
        trials = (inside + outside) / 2
        trial_fractions = np.where(members, trials[..., None], fractions)
        precisions = _compute_bin_precisions(weights, counts, trial_fractions)
        information = (weights.T * precisions[..., None, :]) @ weights + prior
        variances = averages[:, None] @ np.linalg.solve(information, averages[..., None])
        is_inside = (trials - estimates) ** 2 < _Z**2 * variances[..., 0, 0]
        inside, outside = np.where(is_inside, trials, inside), np.where(is_inside, outside, trials)
    return outside
