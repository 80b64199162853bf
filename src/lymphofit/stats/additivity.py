"""The joint effect of independent treatments, predicted from the effect of each alone.

Increases of a parameter add in its own unit, and decreases add as rates: two delays of 10 h make
one of 20 h, and two halvings leave a third. `estimates` are logs, as `[condition, parameter]`, with
the control first.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats

# A treatment changes most parameters little and a few a lot, so changes have a Student prior. It
# removes a poorly determined change, and leaves a well determined one intact.
_PRIOR_DEGREES_OF_FREEDOM = 3.0
_ITERATION_COUNT = 20
# Decreases that add linearly can reach 0, so that alternative keeps this fraction of `values`.
_MIN_LINEAR_FRACTION = 0.5


class SummedChanges(NamedTuple):
    values: Floats
    derivatives: Floats  # [condition, parameter]: of `values` by the estimates
    alternatives: Floats  # [rule, parameter]: the values if changes multiplied, or added linearly

    @property
    def jacobian(self) -> Floats:
        """The `derivatives` as `[parameter, condition × parameter]`."""
        return np.hstack([np.diag(row) for row in self.derivatives])


class AdditivePrediction(NamedTuple):
    values: Floats
    covariance: Floats  # including the uncertainty of the rule itself
    jacobian: Floats  # [parameter, condition × parameter]: of `values` by the estimates
    alternatives: Floats


def sum_changes(estimates: Floats) -> SummedChanges:
    """Apply to the control the changes of all the other rows of `estimates`."""
    changes = estimates[1:] - estimates[0]
    increases, decreases = np.exp(changes.clip(0)), np.exp((-changes).clip(0))
    increase, decrease = 1 + (increases - 1).sum(axis=0), 1 + (decreases - 1).sum(axis=0)
    derivatives = np.where(changes > 0, increases / increase, decreases / decrease)
    linear = (1 + np.expm1(changes).sum(axis=0)).clip(_MIN_LINEAR_FRACTION * increase / decrease)
    return SummedChanges(
        values=estimates[0] + np.log(increase / decrease),
        derivatives=np.vstack([1 - derivatives.sum(axis=0), derivatives]),
        alternatives=estimates[0] + np.array([changes.sum(axis=0), np.log(linear)]),
    )


def predict_combination(
    estimates: Floats, covariance: Floats, prior_scales: Floats
) -> AdditivePrediction:
    """Sum the changes, each shrunk by a prior with its parameter's entry of `prior_scales`.

    `covariance` is that of the flattened `estimates`.
    """
    shrinkage = _compute_shrinkage(estimates, covariance, prior_scales)
    summed = sum_changes((shrinkage @ estimates.ravel()).reshape(estimates.shape))
    jacobian = summed.jacobian @ shrinkage
    rule_covariance = np.diag((summed.alternatives[0] - summed.values) ** 2)
    covariance = jacobian @ covariance @ summed.jacobian.T + rule_covariance
    return AdditivePrediction(summed.values, covariance, jacobian, summed.alternatives)


def _compute_shrinkage(estimates: Floats, covariance: Floats, prior_scales: Floats) -> Floats:
    """Return the matrix that maps the flattened `estimates` to their posterior means."""
    treatment_count, parameter_count = estimates[1:].shape
    differences = np.c_[-np.ones(treatment_count), np.eye(treatment_count)]
    contrasts = np.kron(differences, np.eye(parameter_count))
    changes = contrasts @ estimates.ravel()
    change_covariance = contrasts @ covariance @ contrasts.T
    squares, scales = changes**2, np.tile(prior_scales, treatment_count)
    for _ in range(_ITERATION_COUNT):  # the Student prior as a normal one with estimated variance
        prior = (_PRIOR_DEGREES_OF_FREEDOM * scales**2 + squares) / (_PRIOR_DEGREES_OF_FREEDOM + 1)
        inverse = np.linalg.inv(change_covariance + np.diag(prior))
        squares = (prior * (inverse @ changes)) ** 2 + prior - prior**2 * np.diag(inverse)
    return np.eye(estimates.size) - covariance @ contrasts.T @ inverse @ contrasts
