"""Fit mixtures by maximum likelihood, on bins so that the cost does not grow with the events."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log, pi

import numpy as np

from lymphofit.arrays import Floats, Ints
from lymphofit.mixtures.intensities import compute_resolution, get_trimmed_range
from lymphofit.mixtures.mixture import Mixture
from lymphofit.mixtures.newton import maximise_likelihood

MAX_COMPONENTS = 10
_SEARCH_BIN_COUNT, _FINAL_BIN_COUNT = 320, 16_000  # each tail gets a sixteenth more


@dataclass(frozen=True)
class Bins:
    """The mean `y` and the fraction of events (`mass`) of each non-empty bin."""

    y: Floats
    mass: Floats
    event_count: int
    span: float  # the length of the trimmed range
    min_width: float  # of a component

    @classmethod
    def from_sorted(cls, y: Floats, bin_count: int = _SEARCH_BIN_COUNT) -> Bins:
        low, high = get_trimmed_range(y)
        tail_count = bin_count // 16
        knots = [0, tail_count, tail_count + bin_count, 2 * tail_count + bin_count]
        edges = np.interp(np.arange(knots[-1]), knots, [y[0], low, high, y[-1]])
        starts = np.unique(np.searchsorted(y, edges))
        counts = np.diff(starts, append=len(y))
        means = np.add.reduceat(y, starts) / counts
        return cls(means, counts / len(y), len(y), high - low, compute_resolution(y))


@dataclass(frozen=True)
class MixtureFit:
    mixture: Mixture
    log_likelihood: float  # of y
    bic: float


def fit_mixtures(bins: Bins, min_count: int = 3) -> list[MixtureFit]:
    """Fit 1, 2, … `min_count` components, and then more while each improves the BIC."""
    mean = bins.mass @ bins.y
    width = np.sqrt(bins.mass @ (bins.y - mean) ** 2)
    fits = [_fit_from_start(bins, Mixture(np.ones(1), np.array([mean]), np.array([width])))]
    while len(fits) < min_count or (len(fits) < MAX_COMPONENTS and fits[-1].bic < fits[-2].bic):
        optima = (_fit_from_start(bins, start) for start in generate_starts(bins, fits[-1].mixture))
        fits.append(max(optima, key=lambda fit: fit.log_likelihood))
    return fits


def refine_mixture(sorted_y: Floats, mixture: Mixture) -> MixtureFit:
    """Converge fully from `mixture`, on bins so fine that they change no reported digit."""
    bins = Bins.from_sorted(sorted_y, _FINAL_BIN_COUNT)
    return _fit_from_start(bins, mixture, damping=1e-6, min_gain=1e-7)


def fit_resample(bins: Bins, mixture: Mixture, rng: np.random.Generator) -> Mixture:
    """Refit `mixture` to one bootstrap resample of `bins`."""
    mass = rng.multinomial(bins.event_count, bins.mass) / bins.event_count
    return _fit_from_start(replace(bins, mass=mass), mixture, damping=1e-4, min_gain=0.1).mixture


def _fit_from_start(
    bins: Bins, start: Mixture, damping: float = 1.0, min_gain: float = 0.05
) -> MixtureFit:
    """Iterate until a step would add less than `min_gain` to the log-likelihood."""
    widths, tolerance = np.maximum(start.widths, bins.min_width), min_gain / bins.event_count
    theta = np.array([np.log(start.weights), start.means, np.log(widths)]).T.flatten()
    objective = maximise_likelihood(bins.y, bins.mass, theta, bins.min_width, damping, tolerance)
    weights = np.exp(theta[::3])
    total = weights.sum()
    log_likelihood = bins.event_count * (objective + total - log(total) - log(2 * pi) / 2)
    bic = (len(theta) - 1) * log(bins.event_count) - 2 * log_likelihood
    mixture = Mixture(weights / total, theta[1::3], np.exp(theta[2::3]))
    return MixtureFit(mixture.sort_components(), log_likelihood, bic)


def generate_starts(bins: Bins, base: Mixture) -> Iterator[Mixture]:
    """Yield starts with one component more than `base`.

    They cut the events at quantiles, split one of the two heaviest components, or add a component
    where the events most exceed `base`.
    """
    size, cdf = len(base) + 1, np.cumsum(bins.mass) - bins.mass / 2
    cuts = [[0.03], [0.2], [0.5], [0.8], [0.97]] if size == 2 else [np.arange(1, size) / size]
    for quantiles in cuts:
        yield _estimate_from_groups(bins, np.searchsorted(quantiles, cdf), size)
    for index in np.argsort(-base.weights)[:2]:
        weight, mean, width = base.weights[index], base.means[index], base.widths[index]
        is_split = np.arange(size - 1) == index
        weights, means = base.weights / np.where(is_split, 2, 1), base.means - is_split * width / 2
        remainder = Mixture(weights, means, base.widths)
        yield _add_component(remainder, weight / 2, mean + width / 2, width / 2)
    for fraction in (0.02, 0.1):
        yield _add_excess_component(bins, base, fraction * bins.span)


def _add_component(mixture: Mixture, weight: float, mean: float, width: float) -> Mixture:
    weights, means = np.append(mixture.weights, weight), np.append(mixture.means, mean)
    return Mixture(weights, means, np.append(mixture.widths, width))


def _estimate_from_groups(bins: Bins, groups: Ints, size: int) -> Mixture:
    weights = np.bincount(groups, bins.mass, size).astype(float) + 1e-9
    means = np.bincount(groups, bins.mass * bins.y, size) / weights
    variances = np.bincount(groups, bins.mass * (bins.y - means[groups]) ** 2, size) / weights
    return Mixture(weights, means, np.sqrt(variances))


def _add_excess_component(bins: Bins, mixture: Mixture, radius: float) -> Mixture:
    """Add a component for the window of `radius` in which the events most exceed `mixture`."""
    centres = bins.y[::4]
    edges = np.concatenate([centres - radius, centres + radius])
    empirical_cdf = np.append(0, np.cumsum(bins.mass))[np.searchsorted(bins.y, edges)]
    cdfs = empirical_cdf, mixture.compute_cdf(edges)
    observed, expected = (np.diff(cdf.reshape(2, -1), axis=0)[0] for cdf in cdfs)
    index = np.argmax(np.sqrt(observed) - np.sqrt(np.abs(expected)))
    weight = max(observed[index] - expected[index], 1 / bins.event_count)
    return _add_component(mixture, weight, centres[index], radius / 2)
