"""The estimates of one variable on its scale, and weighted contrasts between them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.stats.table import Scale

LOWER, UPPER = 0, 1  # indices of the two sides of an interval
_MIN_ERROR = 1e-6
_MAX_CORRELATION = 0.99  # a correlation nearer to 1 would leave a difference with no error


class Effect(NamedTuple):
    """A difference on a variable's scale, with 95% limits that are infinite where they are open."""

    estimate: float
    lower: float
    upper: float
    p: float

    def invert(self, scale: Scale) -> Effect:
        """Return the effect as a ratio, an odds ratio or a difference, according to `scale`."""
        with np.errstate(over="ignore"):
            return Effect(*scale.invert_effect(self[:3]).tolist(), p=self.p)  # type: ignore[misc]


@dataclass(frozen=True)
class ScaledEstimates:
    """One variable's transformed `values` in several conditions, with asymmetric `errors`."""

    scale: Scale
    values: Floats
    errors: Floats  # [side, condition]: the standard error that each limit implies, open or not
    is_open: Bools  # [side, condition]
    degrees_of_freedom: Floats
    independent_fractions: Floats  # of each variance: the part not common to the whole run

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, scale: Scale) -> Self:
        """Transform `rows`, whose columns are the fields of `IntervalEstimate`, to `scale`."""
        columns = ["estimate", "degrees_of_freedom", "independent_variance_fraction"]
        estimates, degrees, fractions = rows[columns].to_numpy(float).T
        limits = scale.clip_limits(rows[["lower", "upper"]].to_numpy(float).T, estimates)
        values = scale.transform(estimates)
        errors = np.abs(scale.transform(limits) - values) / stdtrit(degrees, 0.975)
        if not np.isfinite(errors).all():
            raise ValueError(f"Estimates and limits must be finite on their scale:\n{rows}")
        is_open = rows[["lower_open", "upper_open"]].to_numpy(bool).T
        return cls(scale, values, errors.clip(_MIN_ERROR), is_open, degrees, fractions)

    def __getitem__(self, index: Bools | Ints) -> ScaledEstimates:
        scale, *arrays = vars(self).values()
        return ScaledEstimates(scale, *(array[..., index] for array in arrays))

    @property
    def limits(self) -> Floats:
        critical_t = stdtrit(self.degrees_of_freedom, 0.975)
        return self.values + np.array([[-1], [1]]) * self.errors * critical_t

    @property
    def inner_sides(self) -> Ints:
        """For each condition, the side of its interval that faces the median of `values`.

        With the error of that side, a death time of "150 h or more" has full weight against others
        near 90 h, and little among others near 200 h. No label enters, so no group is favoured.
        """
        return np.where(self.values > np.median(self.values), LOWER, UPPER)

    @property
    def variances(self) -> Floats:
        """`[side, condition]`, without the part that cancels between conditions."""
        # An estimate on its bound has an error of 0 on that side, although the limit may be open.
        errors = np.where(self.is_open, self.errors.max(axis=0), self.errors)
        return self.independent_fractions * errors**2

    def compute_contrast(self, weights: Floats, covariance: Floats) -> Effect:
        """Return Σ `weights` × `values`, with its limits and p value."""
        errors = self.compute_contrast_errors(weights, covariance)
        return compute_conservative_effect(np.array([weights @ self.values]), *errors)

    def compute_contrast_errors(self, weights: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Return the errors of Σ `weights` × `values` by side, and their degrees of freedom.

        The intervals are combined by Zou and Donner's MOVER, and the degrees of freedom by Welch's
        formula. Only the correlation that `covariance` implies is used.
        """
        correlation = compute_correlation(covariance)
        errors, degrees = np.empty(2), np.empty(2)
        for side in (LOWER, UPPER):
            index = np.where(weights > 0, side, 1 - side), np.arange(weights.size)
            terms = weights * self.errors[index]
            is_open = self.is_open[index][weights != 0].any()
            errors[side] = np.inf if is_open else np.sqrt(terms @ correlation @ terms)
            degrees[side] = (terms**2).sum() ** 2 / (terms**4 / self.degrees_of_freedom).sum()
        return errors, degrees


def compute_conservative_effect(differences: Floats, errors: Floats, degrees: Floats) -> Effect:
    """Return the first of `differences`, with limits and a p value that are valid for any of them.

    `errors` and their `degrees` of freedom are those of the lower and the upper side.
    """
    smallest, largest = differences.min(), differences.max()
    lower_margin, upper_margin = errors * stdtrit(degrees, 0.975)
    nearest_to_zero = np.clip(0, smallest, largest)
    side = LOWER if nearest_to_zero > 0 else UPPER
    p = float(2 * stdtr(degrees[side], -abs(nearest_to_zero) / errors[side]))
    return Effect(float(differences[0]), smallest - lower_margin, largest + upper_margin, p)


def compute_correlation(covariance: Floats) -> Floats:
    """Return the correlation matrix of `covariance`, shrunk slightly so that it is regular."""
    sd = np.sqrt(np.diag(covariance)).clip(1e-150)
    correlation = (covariance / np.outer(sd, sd)).clip(-1, 1)
    return np.where(np.eye(sd.size), 1, _MAX_CORRELATION * correlation)
