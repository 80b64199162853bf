"""The map from coefficients to parameter values, with its derivatives and priors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphofit.arrays import Bools, Floats, Ints, compile_kernel
from lymphofit.optimise import Region

STEPS_PER_RANGE = 4  # so that a step of 1 is comparable to a factor of e on a log scale


@dataclass(frozen=True)
class Scale:
    """The optimiser's scale: the logarithm for a positive parameter, else multiples of `unit`."""

    is_log: Bools
    unit: Floats

    @classmethod
    def from_bounds(cls, low: Floats, high: Floats) -> Scale:
        """Choose the scale for the bounds `low` and `high`, given as `[condition, parameter]`."""
        lowest, highest = low.min(axis=0), high.max(axis=0)
        return cls(lowest > 0, (highest - lowest) / STEPS_PER_RANGE)

    def scale_values(self, values: Floats) -> Floats:
        return np.where(self.is_log, np.log(np.where(self.is_log, values, 1)), values / self.unit)


@dataclass(frozen=True)
class ParameterMap:
    """In each condition, a free parameter's scaled value is a weighted sum of terms.

    A term has either one coefficient per condition, or one that the conditions share. A *point*
    holds the coefficients as `[condition, term]`, repeating the shared ones, which keeps run time
    linear in the number of conditions. A lock is a term whose coefficient has equal bounds.
    """

    low: Floats  # [condition, parameter]
    high: Floats
    free: Ints  # the indices of the parameters that have terms
    scale: Scale  # of the free parameters
    free_index: Ints  # by term: the index of its parameter in `free`
    weight: Floats  # [condition, term]
    region: Region
    prior_centre: Floats  # [condition, term]
    prior_precision: Floats  # a shared coefficient's is divided among its conditions

    @cached_property
    def parameter_index(self) -> Ints:
        """The index of each term's parameter."""
        return self.free[self.free_index]

    @cached_property
    def coefficient_indices(self) -> Ints:
        """For each coefficient, the `(condition, term)` of its first occurrence in a point."""
        is_free = self.region.is_free
        return np.argwhere(is_free & ~(self.region.shared & (is_free.cumsum(axis=0) > 1)))

    @property
    def coefficient_count(self) -> int:
        return len(self.coefficient_indices)

    def build_point(self, vector: Floats) -> Floats:
        """Expand `vector`, which has one entry per coefficient, to a point."""
        region, point = self.region, self.region.lower.copy()
        point[*self.coefficient_indices.T] = vector
        first = point[region.is_free.argmax(axis=0), np.arange(region.shared.size)]
        return np.where(region.is_free & region.shared, first, point)

    def sum_terms(self, points: Floats) -> Floats:
        """Return the scaled values of the free parameters."""
        return (points * self.weight) @ self._term_membership

    def compute_values_and_slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """Return all values for a batch of `points`, and their derivatives by the scaled values."""
        return self._unscale_sums(points, self.weight, self.free_index)

    def compute_values(self, points: Floats) -> Floats:
        """Return the values as `[…, condition, parameter]`, the locked ones included."""
        return self.unscale_values(self.sum_terms(points))

    def unscale_values(self, scaled: Floats) -> Floats:
        """Invert the scale; a `scaled` value on a bound gives that bound without rounding error."""
        batch = scaled if scaled.ndim > 2 else scaled[None]
        identity_terms = np.ones(scaled.shape[-2:]), np.arange(self.free.size)
        values = self._unscale_sums(batch, *identity_terms)[0].reshape(*scaled.shape[:-1], -1)
        for bound in (self.low[:, self.free], self.high[:, self.free]):
            on_bound = scaled == self.scale.scale_values(bound)
            values[..., self.free] = np.where(on_bound, bound, values[..., self.free])
        return values

    def compute_jacobian(self, point: Floats) -> Floats:
        """Return the derivatives of the values as `[condition, parameter, term]`."""
        membership = np.arange(self.low.shape[1])[:, None] == self.parameter_index
        slopes = self.compute_values_and_slopes(point[None])[1][0, ..., None]
        return slopes * membership * self.weight[:, None]

    def sum_by_parameter(self, by_term: Floats | Bools) -> Floats:
        """Sum `[…, condition, term]` over each parameter's free terms."""
        membership = self.parameter_index[:, None] == np.arange(self.low.shape[1])
        return np.where(self.region.is_free, by_term, 0.0) @ membership

    @cached_property
    def range_precision(self) -> Floats:
        """The precision of a vague prior that spans each coefficient's bounds.

        Covariances include it, so that a direction which the data do not constrain has the width of
        its range instead of a singular one. It does not affect the estimates.
        """
        region = self.region
        span = np.where(region.is_free, region.upper - region.lower, STEPS_PER_RANGE)
        condition_count = np.where(region.shared, len(span), 1)
        return (STEPS_PER_RANGE / span) ** 2 / condition_count

    def select_condition(self, condition: int) -> ParameterMap:
        rows = slice(condition, condition + 1)
        return replace(
            self,
            low=self.low[rows],
            high=self.high[rows],
            weight=self.weight[rows],
            region=self.region.select_block(condition),
            prior_centre=self.prior_centre[rows],
            prior_precision=self.prior_precision[rows],
        )

    @cached_property
    def _term_membership(self) -> Floats:
        return np.eye(self.free.size)[self.free_index]

    def _unscale_sums(self, points: Floats, weight: Floats, index: Ints) -> tuple[Floats, Floats]:
        is_log, unit = self.scale.is_log, self.scale.unit
        return _compute_values(points, weight, index, self.low, self.free, is_log, unit)


@compile_kernel
def _compute_values(
    points: Floats,
    weight: Floats,
    index: Ints,
    locked: Floats,
    free: Ints,
    is_log: Bools,
    unit: Floats,
) -> tuple[Floats, Floats]:
    """Sum the terms whose `index` is each free parameter's, and invert the scale."""
    shape = len(points), len(locked), locked.shape[1]
    values, slopes = np.empty(shape), np.empty(shape)
    for row in range(len(points)):
        for c in range(len(locked)):
            for k in range(locked.shape[1]):
                values[row, c, k], slopes[row, c, k] = locked[c, k], 0.0
            for k in range(free.size):
                scaled = 0.0
                for term in range(index.size):
                    scaled += points[row, c, term] * weight[c, term] if index[term] == k else 0.0
                value = math.exp(scaled) if is_log[k] else scaled * unit[k]
                values[row, c, free[k]] = value
                slopes[row, c, free[k]] = value if is_log[k] else unit[k]
    return values, slopes
