"""The fit of Erez et al. (2018): two Gaussians on a histogram of y = ln I, by least squares."""

from collections.abc import Iterable

import numpy as np

from lymphofit.arrays import Floats, Ints
from lymphofit.errors import InputError
from lymphofit.mixtures.intensities import get_trimmed_range
from lymphofit.mixtures.mixture import Mixture


def compute_bin_centres(sorted_y: Floats) -> Floats:
    low, high = get_trimmed_range(sorted_y)
    return np.linspace(low - (high - low) / 20, high + (high - low) / 20, 56)


def count_by_bin(sorted_y: Floats, centres: Floats) -> Ints:
    """Count with edges halfway between `centres`. The end bins are unbounded."""
    ends = np.searchsorted(sorted_y, (centres[:-1] + centres[1:]) / 2, side="right")
    return np.diff(ends, prepend=0, append=len(sorted_y))


def fit_histogram(centres: Floats, counts: Ints, starts: Iterable[Mixture]) -> Mixture:
    """Return the best fit from `starts`. The upper Gaussian's area is taken as its weight."""
    from scipy.optimize import least_squares

    if np.count_nonzero(counts) < 6:
        cause = "Too few bins hold events for the six parameters of the histogram fit."
        raise InputError(cause, "Give bin centres that span the events.", code="modes.empty_bins")
    heights = counts / np.trapezoid(counts, centres)

    def compute_residuals(theta: Floats) -> Floats:
        return np.exp(_decode_mixture(theta).compute_log_density(centres)) - heights

    step, span = np.diff(centres).min(), np.ptp(centres)
    lower = np.repeat([-15, centres[0] - span, np.log(step / 4)], 2)
    upper = np.repeat([1, centres[-1] + span, np.log(span)], 2)
    thetas = (np.clip(_encode_mixture(start), lower, upper) for start in starts)
    fits = (least_squares(compute_residuals, theta, bounds=(lower, upper)) for theta in thetas)
    best = _decode_mixture(min(fits, key=lambda fit: fit.cost).x).sort_components()
    weight = min(best.weights[1], 1 - 1e-6)
    return Mixture(np.array([1 - weight, weight]), best.means, best.widths)


def _encode_mixture(mixture: Mixture) -> Floats:
    return np.concatenate([np.log(mixture.weights), mixture.means, np.log(mixture.widths)])


def _decode_mixture(theta: Floats) -> Mixture:
    return Mixture(np.exp(theta[:2]), theta[2:4], np.exp(theta[4:]))
