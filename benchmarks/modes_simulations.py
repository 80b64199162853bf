"""Simulated channels whose true modes are known from their density, not from any fit."""

from dataclasses import dataclass

import numpy as np
from scipy import signal, stats

MODALITIES = {(1, 1): "unimodal", (2, 2): "bimodal", (2, 1): "log-only", (1, 2): "linear-only"}
_SKEWED_DISTRIBUTIONS = [  # with the range of each parameter
    (stats.lognorm, (0.15, 1.5)),
    (stats.lognorm, (0.5, 1.2), (0.1, 1)),  # on top of a constant background
    (stats.gamma, (1, 10)),
    (stats.weibull_min, (1, 4)),
    (stats.fisk, (2, 6)),
    (stats.invgamma, (2, 8)),
    (stats.exponnorm, (1, 5), (4, 8)),
    (stats.gengamma, (1, 4), (0.5, 1)),
]


@dataclass(frozen=True)
class Case:
    family: str
    values: np.ndarray
    truth: str
    description: str


def _draw_pair(rng):
    fraction, widths = rng.uniform(0.1, 0.9), rng.uniform(0.2, 1.2, 2)
    return [1 - fraction, fraction], _build_lognormals([0, rng.uniform(0.3, 4.5)], widths)


def _draw_broad_upper(rng):
    """Draw a mixture that often has a valley on the log axis alone."""
    fraction, widths = rng.uniform(0.25, 0.7), rng.uniform([0.3, 0.8], [1.0, 1.4])
    return [1 - fraction, fraction], _build_lognormals(
        [0, rng.uniform(1.1, 1.8) * widths.sum()], widths
    )


def _draw_small_lower(rng):
    """Draw a mixture that often has a valley on the linear scale alone."""
    fraction, widths = rng.uniform(0.04, 0.15), rng.uniform([0.3, 0.8], [0.7, 1.2])
    return [fraction, 1 - fraction], _build_lognormals([0, rng.uniform(1.8, 3)], widths)


def _draw_rare(rng):
    fraction, widths = rng.uniform(0.01, 0.04), rng.uniform(0.2, 0.6, 2)
    weights = rng.permutation([fraction, 1 - fraction])
    return weights, _build_lognormals([0, rng.uniform(3, 5) * widths.sum()], widths)


def _draw_triple(rng):
    means = np.cumsum([0, *rng.uniform(1.2, 3, 2)])
    return rng.dirichlet([5, 5, 5]), _build_lognormals(means, rng.uniform(0.2, 0.6, 3))


def _draw_gamma_pair(rng):
    fraction, shapes = rng.uniform(0.15, 0.85), rng.uniform(2, 12, 2)
    means = [1, np.exp(rng.uniform(1, 4))]
    parts = [stats.gamma(k, scale=mean / k) for k, mean in zip(shapes, means, strict=True)]
    return [1 - fraction, fraction], parts


def _draw_single(rng):
    distribution, *ranges = _SKEWED_DISTRIBUTIONS[rng.integers(len(_SKEWED_DISTRIBUTIONS))]
    return [1.0], [distribution(*(rng.uniform(*bounds) for bounds in ranges))]


def _build_lognormals(means, widths):
    return [stats.lognorm(s, scale=np.exp(m)) for m, s in zip(means, widths, strict=True)]


FAMILIES = {
    "two log-normals": _draw_pair,
    "broad upper population": _draw_broad_upper,
    "small lower population": _draw_small_lower,
    "rare population": _draw_rare,
    "three log-normals": _draw_triple,
    "two gammas": _draw_gamma_pair,
    "one skewed population": _draw_single,
}
_FAMILY_CYCLE = [*FAMILIES, "two log-normals", "one skewed population", "one skewed population"]


def simulate_case(seed):
    """Return an unambiguous case with a random gain. Half are rounded, and half have noise."""
    rng = np.random.default_rng(seed)
    family = _FAMILY_CYCLE[seed % len(_FAMILY_CYCLE)]
    noisy, rounded = rng.random(2) < 0.5
    truth = None
    while truth is None:
        weights, parts = FAMILIES[family](rng)
        min_median = min(part.median() for part in parts)
        noise = noisy * rng.uniform(0.05, 0.6) * min_median
        truth = _find_true_modality(np.array(weights), parts, noise)
    event_count = int(np.exp(rng.uniform(np.log(2_000), np.log(200_000))))
    sizes = rng.multinomial(event_count, weights)
    values = np.concatenate([part.rvs(n, rng) for part, n in zip(parts, sizes, strict=True)])
    gain = 10 ** rng.uniform(0.7 if rounded else -3, 4) / min_median
    values = gain * (values + rng.normal(0, noise, event_count))
    terms = [
        f"{w:.2f} {part.dist.name}{np.round(part.args, 2)} at {part.median() * gain:.3g}"
        for w, part in zip(weights, parts, strict=True)
    ]
    description = (
        f"{event_count} events, {' + '.join(terms)}, noise {noise * gain:.3g}, {rounded=!s}"
    )
    return Case(family, values.round() if rounded else values, truth, description)


def _find_true_modality(weights, parts, noise):
    """Return the modality, if all valleys are 20% deep and it survives 1.5-fold weight changes."""
    low, high = min(part.ppf(1e-4) for part in parts), max(part.isf(1e-4) for part in parts)
    x = np.geomspace(min(low, noise / 100) if noise else low, high + 3 * noise, 300)
    densities = np.array([_convolve_with_noise(part, x, noise) for part in parts])
    factors = [1 + (factor - 1) * row for row in np.eye(len(parts)) for factor in (1.5, 1 / 1.5)]

    def compute_depths(weights):
        return [_compute_valley_depths(weights @ densities * jacobian) for jacobian in (x, 1)]

    def count_modes(weights):
        return tuple(len(valleys) + 1 for valleys in compute_depths(weights))

    depths, counts = compute_depths(weights), count_modes(weights)
    is_stable = all(count_modes(weights * factor) == counts for factor in factors)
    is_deep = all(depth >= 0.2 for valleys in depths for depth in valleys)
    return MODALITIES.get(counts, "multimodal") if is_stable and is_deep else None


def _convolve_with_noise(part, x, noise):
    if not noise:
        return part.pdf(x)
    edges = np.linspace(-5, 5, 42)
    masses = -np.diff(part.cdf(x[:, None] - noise * edges), axis=1)
    return masses @ stats.norm.pdf((edges[:-1] + edges[1:]) / 2) / noise


def _compute_valley_depths(density):
    """Return each valley's depth below the lower of the peaks on its two sides."""
    heights = np.log(density + 1e-300)
    _, properties = signal.find_peaks(-heights, prominence=1e-3)
    return 1 - np.exp(-properties["prominences"])
