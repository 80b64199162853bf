"""A fitted condition, arranged by harvest and group."""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.measurement.samples import Samples

CORRELATED_FRACTION = 0.4  # of a typical error's variance: correlated between generations
GENERATION_CORRELATION = 0.7  # of that part, per generation of distance
_DETECTION_LEVEL = 1.0  # on the scale h; a sample below it in data and model says nothing of κ


class HarvestGrid(NamedTuple):
    """One condition at the optimum, as `[time, group, …]` with 0 for missing samples."""

    samples: Samples
    level: Floats  # h(expected)
    misfit: Floats
    informative: Floats  # 1 or 0, and a fraction for copies
    gradient: Floats  # of h(expected), by each term
    influence: Floats  # of each sample's error on the cost's gradient, summed over copies
    distance: Floats  # [group, group]: in generations, and infinite between named groups


def compute_misfits(samples: Samples, expected: Floats, scale: ThreeFactor) -> tuple[Floats, Bools]:
    """Return h(mean) - h(expected) by sample, and whether either is above the detection level."""
    level = scale.standardise_counts(samples, expected)[0]
    observed = scale.standardise_counts(samples, samples.mean)[0]
    return observed - level, np.maximum(level, observed) > _DETECTION_LEVEL


def build_harvest_grid(
    samples: Samples, expected: Floats, jacobian: Floats, slope: Floats, scale: ThreeFactor
) -> HarvestGrid:
    """Build the grid; `slope` is the derivative of the residuals by the `expected` counts."""
    level, level_slope = scale.standardise_counts(samples, expected)
    misfit, is_detected = compute_misfits(samples, expected, scale)
    copy_factor = np.sqrt(1 / samples.weight)  # the errors of copies are identical
    generation = np.array([np.nan if isinstance(g, str) else g for g in samples.groups])
    distance = np.nan_to_num(np.abs(generation[:, None] - generation), nan=np.inf)
    np.fill_diagonal(distance, 0)
    gradient = jacobian * level_slope[:, None]
    influence = jacobian * (slope**2 / level_slope * copy_factor)[:, None]
    arrays = level, misfit, is_detected * samples.weight, gradient, influence
    level, misfit, informative, gradient, influence = map(samples.to_grid, arrays)
    return HarvestGrid(samples, level, misfit, informative, gradient, influence, distance)


def compute_outer(vectors: Floats) -> Floats:
    """Return the outer product of each row of `vectors` with itself."""
    return vectors[:, :, None] * vectors[:, None, :]


def compute_gram(left: Floats, right: Floats) -> Floats:
    """Return the sum over all samples of left ⊗ right, for two arrays `[…, term]`."""
    axes = range(left.ndim - 1)
    return np.tensordot(left, right, (axes, axes))
