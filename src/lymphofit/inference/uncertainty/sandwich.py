"""The covariance H⁻¹ M H⁻¹ of the estimates, where M is that of the cost's gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from lymphofit.arrays import Floats
from lymphofit.inference.optimum import Optimum
from lymphofit.inference.uncertainty.common import CommonError
from lymphofit.inference.uncertainty.curvature import InverseCurvature
from lymphofit.inference.uncertainty.harvests import HarvestGrid, build_harvest_grid, compute_gram
from lymphofit.inference.uncertainty.offsets import measure_offsets
from lymphofit.inference.uncertainty.patterns import Pattern, build_patterns
from lymphofit.inference.uncertainty.wells import estimate_well_covariances
from lymphofit.measurement.error_model import ErrorModel
from lymphofit.measurement.noise import ThreeFactor

_DF_PER_RESIDUAL = 0.8  # below 1, because the correlations are estimated too
_MAX_COMMON_FRACTION = 0.85  # of a condition's offsets: some part is always independent
_BIAS_FACTOR = 1.5  # the fit has already moved away from a limit, which hides a third of the bias
# Relative counts hide each harvest's cell number, and so which harvests are noisy. Without this
# factor, simulated intervals cover 92%.
_RELATIVE_COUNT_FACTOR = 1.15


class SampleErrors(NamedTuple):
    """All error components of one condition's sample means."""

    grid: HarvestGrid
    well_covariance: Floats  # [time, group, group]
    patterns: list[Pattern]
    sds: Floats  # of the offsets, by pattern
    common_fraction: float  # of the offsets' variance

    def compute_loadings(self, influence: Floats) -> Floats:
        """Return each source's effect on the gradient, as `[time + 2, group, pattern, term]`."""
        loadings = [pattern.compute_loadings(influence) for pattern in self.patterns]
        return np.stack(loadings, axis=2) * self.sds[:, None]


@dataclass(frozen=True)
class Sandwich:
    """The error model and the covariance of a fit. Lists and arrays are indexed by condition."""

    error_models: list[ErrorModel]
    sample_errors: list[SampleErrors]
    common: CommonError
    degrees_of_freedom: float  # of Student's t
    curvature: Floats  # H, with the priors
    inverse: InverseCurvature
    meat: Floats  # M, of the errors that are independent between conditions
    loadings: Floats  # [condition, term, source]: how common errors move the coefficients

    @cached_property
    def covariance(self) -> Floats:
        return self.inverse.compute_covariance(self.meat) + self.loadings @ self.loadings.mT


def estimate_sandwich(
    optimum: Optimum, grams: Floats, scale: ThreeFactor, common: CommonError
) -> Sandwich:
    """Estimate the error model at `optimum`, and propagate it to the coefficients."""
    problem, region = optimum.problem, optimum.problem.region
    grids = []
    for index, (expected, jacobian) in enumerate(optimum.linearisation):
        samples = problem.conditions[index]
        _, slope = problem.noise.residuals(samples, problem.dispersion)(expected[None])
        grids.append(build_harvest_grid(samples, expected, jacobian, slope[0], scale))
    identity = np.eye(region.shared.size)
    curvature = grams[:, 1:, 1:] * region.is_free[:, :, None] * region.is_free[:, None, :]
    ridge = (1e-9 * np.trace(curvature, axis1=1, axis2=2) + 1e-30)[:, None, None] * identity
    inverse = InverseCurvature.from_curvature(curvature + ridge, region)
    wells, well_variance = estimate_well_covariances(grids, scale)
    pattern_sets = [build_patterns(grid.distance) for grid in grids]
    kappas, fractions, residual_count = measure_offsets(grids, pattern_sets, wells, inverse)
    df = max(_DF_PER_RESIDUAL * residual_count, 2.0)

    models, errors = [], []
    for grid, covariance, patterns, kappa in zip(grids, wells, pattern_sets, kappas, strict=True):
        absorbed = float(fractions @ [pattern.between_harvests for pattern in patterns])
        replicates = grid.samples.replicates
        models.append(ErrorModel(scale, float(kappa), well_variance, replicates, df, absorbed))
        common_variance = common.correlation * (kappa + well_variance / replicates)
        common_fraction = min(common_variance / (kappa + 1e-12), _MAX_COMMON_FRACTION)
        sds = np.sqrt(kappa * fractions)
        errors.append(SampleErrors(grid, covariance, patterns, sds, common_fraction))
    parts = zip(*(_compute_meat(error, common) for error in errors), strict=True)
    total_meat, meat, gradients = map(np.array, parts)

    # The priors are evidence too. The cost includes the declared ones. The vague prior is added
    # here, weighted as the data are: by the gradient's variance per unit of curvature.
    weight = max(np.einsum("cii->", total_meat), 1e-30) / max(np.einsum("cii->", curvature), 1e-30)
    vague = weight * problem.parameter_map.range_precision[:, None] * identity
    cost_unit = problem.noise.get_cost_unit(problem.dispersion)
    declared = problem.prior_curvature[:, None] * identity * cost_unit
    curvature, meat = curvature + vague, meat + weight * vague + declared
    inverse = InverseCurvature.from_curvature(curvature, region)
    # A bias from bounds is part of each condition's own error, but it does not average out.
    bias = _estimate_bound_bias(optimum, inverse, meat)[..., None]
    loadings = inverse.solve_shifts(np.concatenate([gradients, bias], axis=2))
    return Sandwich(models, errors, common, df, curvature, inverse, meat - bias @ bias.mT, loadings)


def _compute_meat(errors: SampleErrors, common: CommonError) -> tuple[Floats, Floats, Floats]:
    """Return the gradient's total covariance, its independent part, and its common loadings."""
    samples, influence = errors.grid.samples, errors.grid.influence
    loadings = errors.compute_loadings(influence)
    total = compute_gram(influence, errors.well_covariance @ influence)
    total += compute_gram(loadings, loadings)

    local, common_index = common.match_sources(samples)
    gradients = np.zeros((*common.shape, *loadings.shape[2:]))
    per_copy = influence * samples.to_grid(np.sqrt(samples.weight))[..., None]
    common_sd = np.sqrt(errors.common_fraction)
    gradients[common_index] = errors.compute_loadings(per_copy)[local] * common_sd
    independent = total - errors.common_fraction * compute_gram(loadings[local], loadings[local])
    gradients = gradients.reshape(np.prod(gradients.shape[:3]), len(total)).T
    # The errors of empty samples can only be positive. That bias is common to all conditions.
    mean_errors = _compute_censoring_bias(errors.grid.level, np.linalg.norm(errors.sds))
    bias = np.tensordot(mean_errors, influence, 2)
    total, gradients = total + np.outer(bias, bias), np.column_stack([gradients, bias])
    factor = _RELATIVE_COUNT_FACTOR if samples.whole else 1.0
    return factor**2 * total, factor**2 * independent, factor * gradients


def _estimate_bound_bias(optimum: Optimum, inverse: InverseCurvature, meat: Floats) -> Floats:
    """Return each gradient's bias from coefficients near a bound, whose errors are one-sided."""
    region, point = optimum.problem.region, optimum.point
    sd = np.sqrt(np.einsum("cii->ci", inverse.local @ meat @ inverse.local).clip(0))
    shift = _compute_censoring_bias(point - region.lower, sd)
    shift -= _compute_censoring_bias(region.upper - point, sd)
    bias = np.where(sd > 0, shift / np.einsum("cii->ci", inverse.local).clip(1e-300), 0)
    fraction = np.einsum("ci,cij,cj->c", bias, np.linalg.pinv(meat, hermitian=True), bias)
    shrinkage = np.sqrt(_MAX_COMMON_FRACTION / np.maximum(fraction, _MAX_COMMON_FRACTION))
    return bias * shrinkage[:, None]


def _compute_censoring_bias(distance: Floats, sd: Floats | np.floating) -> Floats:
    """Return the shift in the mean of a normal error that is censored at `distance` below 0."""
    z = distance / (sd + 1e-9)
    return _BIAS_FACTOR * sd * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))
