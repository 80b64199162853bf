"""The covariance between the groups of one well, estimated from the replicates."""

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.inference.uncertainty.harvests import (
    CORRELATED_FRACTION,
    GENERATION_CORRELATION,
    HarvestGrid,
    compute_outer,
)
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.measurement.samples import Samples

_TYPICAL_MIX = np.array([1 - CORRELATED_FRACTION, 0.0, CORRELATED_FRACTION, 0.0])
_MIN_DEVIATION_COUNT = 6  # up to this, the typical mix is more accurate than an estimate


def estimate_well_covariances(
    grids: list[HarvestGrid], scale: ThreeFactor
) -> tuple[list[Floats], float]:
    """Return each condition's covariance of sample means, as `[time, group, group]`.

    Also return the wells' variance relative to the power law.
    """
    pairs = [(grid, _build_components(grid, scale)) for grid in grids]
    gram, moments = np.zeros((4, 4)), np.zeros(4)
    for grid, components in pairs:
        weight = compute_outer(np.sqrt(grid.samples.to_grid(grid.samples.n - 1) * grid.informative))
        deviations = _compute_deviations(grid.samples, scale)
        gram += np.einsum("atij,btij->ab", components * weight, components)
        moments += np.einsum("atij,tij->a", components, (deviations @ deviations.mT) * (weight > 0))
    is_measurable = scale.law.samples_used and gram[0, 0] > _MIN_DEVIATION_COUNT
    mix = _solve_non_negative(gram, moments) if is_measurable else _TYPICAL_MIX

    variances, covariances = np.zeros(mix.size), []
    for grid, components in pairs:
        variances += np.einsum("atii,ti->a", components, grid.informative)
        mean_factor = compute_outer(np.sqrt(grid.samples.to_grid(1 / grid.samples.n)))
        covariances.append(np.tensordot(mix, components, 1) * mean_factor)
    return covariances, float(mix @ variances / variances[0]) if variances[0] else 1.0


def _build_components(grid: HarvestGrid, scale: ThreeFactor) -> Floats:
    """Return four covariances of a single well, of which the true one is assumed to be a mix.

    Two are independent between generations: the power law, and counting noise. Two are correlated:
    the power law between adjacent generations, as from a gate, and pipetting error.
    """
    mean, slope = grid.samples.mean, scale.stabilise_counts(grid.samples.mean)[1]
    law, counting, pipetting = (
        compute_outer(grid.samples.to_grid(sd * slope))
        for sd in (np.sqrt(scale.compute_well_variance(mean)), np.sqrt(mean * scale.cell), mean)
    )
    identity, correlation = grid.distance == 0, GENERATION_CORRELATION**grid.distance
    return np.array([law * identity, counting * identity, law * correlation, pipetting])


def _compute_deviations(samples: Samples, scale: ThreeFactor) -> Floats:
    """Return each well's deviation from its mean on the scale h, as `[time, group, replicate]`."""
    factor = scale.standardise_counts(samples, samples.mean)[1] * np.sqrt(samples.weight)
    return samples.to_grid(np.nan_to_num(samples.values - samples.mean[:, None]) * factor[:, None])


def _solve_non_negative(gram: Floats, moments: Floats) -> Floats:
    """Solve the normal equations, dropping the components that come out negative.

    SciPy's `nnls` would do, but importing it takes longer than fitting twenty conditions.
    """
    is_kept, solution = np.ones(moments.size, bool), np.zeros(moments.size)
    for _ in range(moments.size):
        system = gram * np.outer(is_kept, is_kept) + np.diag(1e-9 * np.diag(gram) + 1e-30)
        solution = np.linalg.solve(system, moments * is_kept)
        if solution.min() >= 0:
            break
        is_kept[np.argmin(solution * np.sqrt(np.diag(gram)))] = False
    return solution.clip(0)
