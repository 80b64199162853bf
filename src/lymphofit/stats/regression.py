"""A regression slope across donors or mice, whose error is valid for as few as three of them.

The weights come from a working model with three variances: that of each estimate, one between
conditions, and one between units, the last two by REML. The error does not depend on that model.
It comes from the scatter between units (the CR2 sandwich of Bell and McCaffrey, with
Satterthwaite's degrees of freedom), so it holds where the estimates' errors are overstated or one
group varies more. With equal weights this is the paired t test, or Student's for two groups of
equal size.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats, Ints

_TOLERANCE = 1e-8  # a unit that alone determines a coefficient leaves no residual in that direction
_SD_GRID, _REFINEMENT_COUNT = np.linspace(-1, 1, 7), 4  # resolves 1% of the values' own SD


class Regression(NamedTuple):
    estimate: float
    error: float  # infinite if there is no residual scatter from which to estimate it
    degrees_of_freedom: float
    spread: float  # the SD between units, beyond the errors of the estimates
    baseline: float  # the mean value at the lower of two `x`, weighted as in `estimate`


@dataclass(frozen=True)
class _WorkingModel:
    """A mixed model of observations that are sorted by `unit`. Units are independent."""

    columns: Floats  # [observation, regressors then the values]
    variances: Floats
    unit: Ints

    def whiten_columns(self, components: Floats) -> tuple[Floats, Floats]:
        """Return `columns` with independent errors of variance 1, and the log determinant.

        Both are by row of `components`, which holds the variances between conditions and units.
        """
        starts = np.flatnonzero(np.diff(self.unit, prepend=-1))
        variances = self.variances + components[:, :1]
        precision = np.add.reduceat(1 / variances, starts, axis=1)
        sums = np.add.reduceat(self.columns / variances[..., None], starts, axis=1)
        inflation = 1 + components[:, 1:] * precision
        offsets = sums * ((1 - inflation**-0.5) / precision)[..., None]
        whitened = (self.columns - offsets[:, self.unit]) / np.sqrt(variances)[..., None]
        return whitened, np.log(variances).sum(axis=1) + np.log(inflation).sum(axis=1)

    def compute_deviance(self, components: Floats) -> Floats:
        """Return minus twice the restricted log-likelihood of each row of `components`."""
        whitened, log_determinant = self.whiten_columns(components)
        pivots = np.abs(np.linalg.diagonal(np.linalg.qr(whitened, mode="r")))
        return log_determinant + 2 * np.log(pivots[:, :-1]).sum(axis=1) + pivots[:, -1] ** 2

    def estimate_components(self) -> Floats:
        """Minimise the deviance on a shrinking grid of SDs: five times as fast as a minimiser."""
        # With one observation per unit, only the sum of the two variances is identified, or needed.
        within_units = _SD_GRID if self.unit.size > self.unit[-1] + 1 else [0.0]
        steps = np.array(list(product(within_units, _SD_GRID)))
        radius = self.columns[:, -1].std()
        best = radius * steps.max(axis=0)
        for _ in range(_REFINEMENT_COUNT):
            candidates = (best + radius * steps).clip(0)
            best, radius = candidates[self.compute_deviance(candidates**2).argmin()], radius / 3
        return best**2


def estimate_slope(
    values: Floats, variances: Floats, x: Floats, unit: Ints, nuisance: Floats | None = None
) -> Regression:
    """Regress `values` on `x`, a constant and any `nuisance` columns, clustered by `unit`."""
    covariates = np.column_stack([np.ones(x.size), *([] if nuisance is None else [nuisance])])
    basis, singular_values, _ = np.linalg.svd(covariates, full_matrices=False)
    basis = basis[:, singular_values > _TOLERANCE * singular_values[0]]
    is_identified = np.linalg.norm(x - basis @ (basis.T @ x)) > _TOLERANCE * np.linalg.norm(x)
    if not is_identified or x.size <= basis.shape[1] + 1:
        return Regression(np.nan, np.inf, 1.0, np.nan, np.nan)

    order = np.argsort(unit, kind="stable")
    unit = np.unique(unit[order], return_inverse=True)[1]
    model = _WorkingModel(np.column_stack([basis, x, values])[order], variances[order], unit)
    components = model.estimate_components()
    whitened = model.whiten_columns(components[None])[0][0]
    # With orthonormal regressors, the slope is the last coefficient over the last pivot.
    regressors, pivots = np.linalg.qr(whitened[:, :-1])
    coefficients = regressors.T @ whitened[:, -1]
    residuals = whitened[:, -1] - regressors @ coefficients
    error, degrees = _estimate_sandwich(_pad_units(regressors, unit), _pad_units(residuals, unit))
    pivot, spread = pivots[-1, -1], components.sum() ** 0.5
    # The slope is a weighted sum of the values, whose weights at the lowest `x` sum to -1.
    lowest = replace(model, columns=np.where(x == x.min(), values, 0)[order, None])
    baseline = -regressors[:, -1] @ lowest.whiten_columns(components[None])[0][0, :, 0] / pivot
    return Regression(coefficients[-1] / pivot, error / abs(pivot), degrees, spread, baseline)


def _estimate_sandwich(regressors: Floats, residuals: Floats) -> tuple[float, float]:
    """Return the CR2 error of the last coefficient, and its degrees of freedom.

    Both arguments are `[unit, observation, …]`.
    """
    eigenvalues, axes = np.linalg.eigh(np.eye(regressors.shape[1]) - regressors @ regressors.mT)
    adjustment = np.where(eigenvalues > _TOLERANCE, 1 / np.sqrt(eigenvalues.clip(_TOLERANCE)), 0)
    influence = ((axes * adjustment[:, None]) @ axes.mT @ regressors[..., -1:])[..., 0]
    total = (influence**2).sum(axis=1)
    projection = np.einsum("uc,ucr->ur", influence, regressors)
    absorbed = (projection**2).sum(axis=1)
    expected = (total - absorbed).sum()  # 1, unless a unit's part of the error leaves no residual
    if expected < 1 - 1e-4:
        return np.inf, 1.0
    squares = (total**2 - 2 * total * absorbed).sum() + ((projection.T @ projection) ** 2).sum()
    return float(np.linalg.norm((influence * residuals).sum(axis=1))), expected**2 / squares


def _pad_units(rows: Floats, unit: Ints) -> Floats:
    """Reshape `rows`, which are sorted by `unit`, to `[unit, observation, …]`, padded with 0."""
    index = np.arange(unit.size) - np.searchsorted(unit, unit)
    stacked = np.zeros((unit.max() + 1, index.max() + 1, *rows.shape[1:]))
    stacked[unit, index] = rows
    return stacked
