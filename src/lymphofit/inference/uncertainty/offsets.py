"""The variance of the response model's offsets in each pattern, by the method of moments.

Three moments of the residuals are matched: their squares, and their products between adjacent
generations and between consecutive harvests. Each is corrected for the part that the fit absorbs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.inference.uncertainty.curvature import InverseCurvature
from lymphofit.inference.uncertainty.harvests import (
    CORRELATED_FRACTION,
    HarvestGrid,
    compute_gram,
    compute_outer,
)
from lymphofit.inference.uncertainty.patterns import Pattern
from lymphofit.measurement.noise.three_factor import TYPICAL_KAPPA

_PRIOR_FRACTIONS = np.array([1 - CORRELATED_FRACTION, CORRELATED_FRACTION, 0.0])  # by pattern
_PRIOR_WEIGHT = 12.0  # of `_PRIOR_FRACTIONS`, in samples
_POOLED_WEIGHT = 2.0  # of a joint fit's pooled κ, in samples
_CONSECUTIVE = 2  # the index of the moment between consecutive harvests
_PERSISTENCE_MARGIN = 0.8  # standard errors; with 0, simulated intervals are an eighth too wide
_MIN_RESIDUAL_COUNT = 3  # with fewer, nothing can be estimated


class Offsets(NamedTuple):
    kappa: Floats  # by condition, the variance of a sample's offset
    fractions: Floats  # of κ, by pattern
    residual_count: float  # the residual degrees of freedom behind each κ


class _ErrorComponent(NamedTuple):
    """One component of a condition's errors, with covariance Σ."""

    moments: Floats  # before the fit absorbs any part
    weighted_influence: Floats  # Σ times the influence


def measure_offsets(
    grids: list[HarvestGrid],
    patterns: list[list[Pattern]],
    well_covariances: list[Floats],
    inverse: InverseCurvature,
) -> Offsets:
    def predict_moments(build: Callable[..., _ErrorComponent], covariances: Sequence) -> Floats:
        errors = list(map(build, grids, covariances, strict=True))
        return _predict_residual_moments(grids, errors, inverse)

    misfits = [grid.misfit[..., None] for grid in grids]
    observed = np.array(list(map(_compute_moments, grids, misfits, misfits, strict=True)))
    excess = observed - predict_moments(_build_well_component, well_covariances)
    by_pattern = zip(*patterns, strict=True)
    per_unit = np.stack([predict_moments(_build_pattern_component, p) for p in by_pattern], axis=-1)
    informative_count = sum(grid.informative.sum() for grid in grids)
    residual_count = float(np.clip(per_unit[:, 0, 0].sum(), 0, informative_count))
    total = observed[:, 0].sum()
    fractions = _estimate_fractions(per_unit.sum(axis=0), excess.sum(axis=0), total, residual_count)

    per_kappa = (per_unit[:, 0] @ fractions).clip(0)
    shortfall = max(_MIN_RESIDUAL_COUNT - residual_count, 0)  # is made up with a typical κ
    pooled = max(excess[:, 0].sum() + shortfall * TYPICAL_KAPPA, 0) / (per_kappa.sum() + shortfall)
    if len(grids) == 1:
        return Offsets(np.array([pooled]), fractions, residual_count)
    # The model may suit one condition of a joint fit far better than another.
    kappa = (excess[:, 0] + _POOLED_WEIGHT * pooled).clip(0) / (per_kappa + _POOLED_WEIGHT)
    residual_count = min(residual_count, residual_count / len(grids) + _POOLED_WEIGHT)
    return Offsets(kappa, fractions, residual_count)


def _estimate_fractions(
    per_unit: Floats, excess: Floats, total: float, residual_count: float
) -> Floats:
    """Return the fractions of κ that explain the `excess` moments, shrunk towards the prior."""
    if residual_count < _MIN_RESIDUAL_COUNT or excess[0] <= 0:
        return _PRIOR_FRACTIONS
    # A pattern that the data cannot show, with one group or one harvest, keeps its prior fraction.
    prior_sizes = _PRIOR_FRACTIONS * excess[0] / (per_unit[0] @ _PRIOR_FRACTIONS)
    unexplained = excess - per_unit @ prior_sizes
    # Persistent misfit widens intervals a lot, so only its excess over sampling error counts.
    error = 2 * total / np.sqrt(residual_count)
    unexplained[_CONSECUTIVE] = max(unexplained[_CONSECUTIVE] - _PERSISTENCE_MARGIN * error, 0)
    sizes = prior_sizes + np.linalg.lstsq(per_unit, unexplained, rcond=1e-3)[0]
    if sizes.sum() <= 0:
        return _PRIOR_FRACTIONS
    weight = residual_count * (excess[0] / total) ** 2  # small if the wells explain most misfit
    shrunk = (weight * sizes / sizes.sum() + _PRIOR_WEIGHT * _PRIOR_FRACTIONS).clip(0)
    return shrunk / shrunk.sum()


def _compute_moments(grid: HarvestGrid, left: Floats, right: Floats) -> Floats:
    """Return the three moments of the symmetric part of left · rightᵀ, over informative samples."""
    weight = np.sqrt(grid.informative)[..., None]
    left, right = left * weight, right * weight
    consecutive = np.vdot(left[1:], right[:-1]) + np.vdot(left[:-1], right[1:])
    adjacent = np.vdot((grid.distance == 1) @ left, right)
    return np.array([np.vdot(left, right), adjacent, consecutive])


def _build_well_component(grid: HarvestGrid, blocks: Floats) -> _ErrorComponent:
    return _ErrorComponent(_compute_raw_moments(grid, blocks, 0.0), blocks @ grid.influence)


def _build_pattern_component(grid: HarvestGrid, pattern: Pattern) -> _ErrorComponent:
    moments = _compute_raw_moments(grid, pattern.between_groups, pattern.between_harvests)
    loadings = pattern.compute_loadings(grid.influence)
    return _ErrorComponent(moments, pattern.compute_offsets(loadings))


def _compute_raw_moments(
    grid: HarvestGrid, within_harvest: Floats, between_harvests: float
) -> Floats:
    weight = np.sqrt(grid.informative)
    weighted = (within_harvest * compute_outer(weight)).sum(axis=0)
    consecutive = 2 * between_harvests * np.vdot(weight[1:], weight[:-1])
    return np.array([np.trace(weighted), weighted[grid.distance == 1].sum(), consecutive])


def _predict_residual_moments(
    grids: list[HarvestGrid], errors: list[_ErrorComponent], inverse: InverseCurvature
) -> Floats:
    """Return, by condition, the moments that `errors` would leave in the residuals of a fit."""
    pairs = list(zip(grids, errors, strict=True))
    meat = [compute_gram(grid.influence, error.weighted_influence) for grid, error in pairs]
    blocks, covariances = inverse.diagonal_blocks, inverse.compute_covariance(np.array(meat))
    moments = []
    for (grid, error), block, covariance in zip(pairs, blocks, covariances, strict=True):
        absorbed = 2 * error.weighted_influence @ block - grid.gradient @ covariance
        moments.append(error.moments - _compute_moments(grid, grid.gradient, absorbed))
    return np.array(moments)
