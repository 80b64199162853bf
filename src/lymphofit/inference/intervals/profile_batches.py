"""The likelihood profiles of a fit: one per coefficient, in the smallest problem that holds it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.inference.optimum import Optimum
from lymphofit.inference.uncertainty.sandwich import Sandwich
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.optimise import Objective, Region

_WEAK_HALF_WIDTH = 0.4  # on the optimiser's scale: a factor of 1.5


class ProfileBatch(NamedTuple):
    """The profiles of one objective. Each row varies one coefficient."""

    objective: Objective
    point: Floats
    profiled: Bools  # [row, condition, term]
    slopes: Floats  # the direction of the profile, if the cost is quadratic
    half_width: Floats  # the distance to the limit, if the cost is quadratic
    threshold: Floats  # the increase in cost at the limit
    is_weak: Bools  # [condition, term]: weakly determined
    first_condition: int  # the index of its first condition in the whole fit


@dataclass(frozen=True)
class _ConditionObjective:
    """One condition of a joint fit, plus the others' cost as a quadratic in the shared terms."""

    objective: Objective
    centre: Floats
    gradient: Floats
    curvature: Floats

    @property
    def region(self) -> Region:
        return self.objective.region

    def compute_grams(self, points: Floats, rows: Ints) -> Floats:
        grams, shift = self.objective.compute_grams(points, rows), points - self.centre
        shifted_gradient = self.gradient + shift @ self.curvature
        grams[..., 0, 0] += ((self.gradient + shifted_gradient) * shift).sum(axis=-1) + self._offset
        grams[..., 0, 1:] += shifted_gradient
        grams[..., 1:, 1:] += self.curvature
        return grams

    def select_block(self, block: int) -> _ConditionObjective:
        return self

    @cached_property
    def _offset(self) -> float:
        """A constant that keeps the cost positive."""
        return float(self.gradient @ np.linalg.pinv(self.curvature) @ self.gradient)


def build_profile_batches(
    optimum: Optimum, grams: Floats, sandwich: Sandwich
) -> list[ProfileBatch]:
    problem, point, inverse = optimum.problem, optimum.point, sandwich.inverse
    region, t = problem.region, compute_critical_t(sandwich.degrees_of_freedom)
    # A locked coefficient gets 1, which avoids a division by 0.
    naive_variance = np.einsum("cii->ci", inverse.diagonal_blocks) + ~region.is_free
    variance = np.einsum("cii->ci", sandwich.covariance).clip(1e-30)
    half_width, threshold = t * np.sqrt(variance), t**2 * variance / naive_variance
    shared = region.shared & (len(point) > 1)
    is_weak = region.is_free & (half_width > _WEAK_HALF_WIDTH)
    term_masks = np.eye(shared.size, dtype=bool)[:, None]
    gradients = grams[:, 0, 1:] * region.is_free
    total_gradient = gradients.sum(axis=0)

    def build_local_batch(index: int) -> ProfileBatch:
        objective: Objective = problem.select_block(index) if len(point) > 1 else problem
        if shared.any():
            gradient = shared * (total_gradient - gradients[index])
            curvature = _compute_other_curvature(sandwich, shared, index)
            objective = _ConditionObjective(objective, point[index], gradient, curvature)
        terms, block = region.is_free[index] & ~shared, slice(index, index + 1)
        slopes = (inverse.diagonal_blocks[index] / naive_variance[index]).T[terms, None]
        rows = term_masks[terms], slopes, half_width[index, terms], threshold[index, terms]
        return ProfileBatch(objective, point[block], *rows, is_weak[block], index)

    def build_shared_batch() -> ProfileBatch:
        index = region.is_free[:, shared].argmax(axis=0)  # of any condition in which each is free
        slopes = (inverse.sensitivity @ inverse.shared / np.diag(inverse.shared)).transpose(2, 0, 1)
        profiled = term_masks[shared] & region.is_free
        rows = profiled, slopes, half_width[index, shared], threshold[index, shared]
        return ProfileBatch(problem, point, *rows, is_weak, 0)

    batches = [build_shared_batch()] if shared.any() else []  # the slowest, so it starts first
    batches += map(build_local_batch, range(len(point)))
    return [batch for batch in batches if len(batch.profiled)]


def _compute_other_curvature(sandwich: Sandwich, shared: Bools, condition: int) -> Floats:
    """Return the curvature in the `shared` coefficients from all conditions but `condition`."""
    sensitivity = sandwich.inverse.sensitivity[condition]
    condition_part = sensitivity.T @ sandwich.curvature[condition] @ sensitivity
    curvature = np.zeros((shared.size, shared.size))
    curvature[np.ix_(shared, shared)] = np.linalg.inv(sandwich.inverse.shared) - condition_part
    return curvature
