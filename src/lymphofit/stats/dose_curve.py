"""A dose-response curve and its EC50, with limits that are open where the doses set none.

The curve is Hill's: baseline + change × doseʰ / (doseʰ + EC50ʰ). It is linear in the baseline and
the change, so a grid over EC50 and h gives the best curve and the profile of EC50 with no search.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit, stdtrit

from lymphofit.arrays import Floats

MIN_DOSE_COUNT = 4  # any three points lie on a Hill curve
_MAX_EXTRAPOLATION = 4.0  # a limit this factor outside the doses depends on the curve's shape alone
_MIDPOINT_COUNT = 321
# A few doses cannot determine the steepness h, so it has a log-normal prior: 95% within 0.3 to 3.2.
_STEEPNESS_SD = 0.6
_STEEPNESS_GRID = np.geomspace(0.3, 8, 41)
# A curve is inadequate if its lack of fit is significant and it also explains too little variance.
_MIN_FIT_P_VALUE, _MIN_EXPLAINED_FRACTION = 0.001, 0.9


@dataclass(frozen=True)
class DoseCurve:
    """A fitted curve. The limits of its `midpoint` are 0 and infinity where they are open."""

    baseline: float
    change: float
    midpoint: float
    steepness: float
    lower: float = 0.0
    upper: float = np.inf
    is_adequate: bool = True  # False if no Hill curve fits the values, as for a bell shape

    @property
    def ec50(self) -> float:
        """The `midpoint`, or NaN if either of its limits is open."""
        return self.midpoint if self.lower > 0 and self.upper < np.inf else np.nan

    def __call__(self, doses: ArrayLike) -> Floats:
        fraction = _evaluate_hill(np.asarray(doses, float), self.midpoint, self.steepness)
        return self.baseline + self.change * fraction


def fit_dose_curve(
    doses: ArrayLike,
    values: ArrayLike,
    covariance: Floats | None = None,
    degrees_of_freedom: float = np.inf,
) -> DoseCurve | None:
    """Return the best curve with 95% profile limits on its EC50, or None for too few `doses`.

    `doses` may be 0 and may repeat. `covariance` is that of `values`, or their variances, estimated
    with `degrees_of_freedom`. Without it, the error is estimated from the residuals.
    """
    doses, values = np.asarray(doses, float), np.asarray(values, float)
    residual_degrees = doses.size - 4
    if np.unique(doses).size < MIN_DOSE_COUNT or (covariance is None and residual_degrees < 1):
        return None
    midpoints = np.geomspace(*compute_search_range(doses), _MIDPOINT_COUNT)
    shapes = _evaluate_hill(doses, midpoints[:, None, None], _STEEPNESS_GRID[:, None])
    squares, baselines, changes = _fit_shapes(shapes, values, covariance)

    if covariance is None:
        variance = max(squares.min() / residual_degrees, 1e-300)
        degrees_of_freedom, is_adequate = residual_degrees, True
    else:
        # Scatter beyond `covariance` widens the limits. With its prior, h is not counted as free.
        variance = max(squares.min() / (residual_degrees + 1), 1.0)
        total_squares = _fit_shapes(np.zeros(doses.size), values, covariance)[0]
        explained = 1 - squares.min() / max(float(total_squares), 1e-300)
        fit_p_value = chdtrc(residual_degrees + 1, squares.min())
        is_adequate = bool(fit_p_value > _MIN_FIT_P_VALUE or explained > _MIN_EXPLAINED_FRACTION)
    cost = squares / variance + (np.log(_STEEPNESS_GRID) / _STEEPNESS_SD) ** 2
    best = np.unravel_index(cost.argmin(), cost.shape)
    excess = np.sqrt(cost.min(axis=1) - cost.min()) - stdtrit(degrees_of_freedom, 0.975)
    lower, upper = _find_limits(np.log(midpoints), excess) if is_adequate else (0.0, np.inf)
    baseline, change = float(baselines[best]), float(changes[best])
    midpoint, steepness = float(midpoints[best[0]]), float(_STEEPNESS_GRID[best[1]])
    return DoseCurve(baseline, change, midpoint, steepness, lower, upper, is_adequate)


def compute_search_range(doses: Floats) -> tuple[float, float]:
    """Return the range within which `doses` can determine an EC50 or its limits."""
    lowest, highest = float(doses[doses > 0].min()), float(doses.max())
    return lowest / _MAX_EXTRAPOLATION, highest * _MAX_EXTRAPOLATION


def _evaluate_hill(doses: Floats, midpoint: Floats | float, steepness: Floats | float) -> Floats:
    with np.errstate(divide="ignore"):
        return expit(steepness * (np.log(doses) - np.log(midpoint)))


def _fit_shapes(
    shapes: Floats, values: Floats, covariance: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """Return, for each of `shapes`, the least weighted sum of squares, its baseline and change."""
    if covariance is None or covariance.ndim == 1:
        covariance = np.diag(np.ones(values.size) if covariance is None else covariance)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    weights = whitening.sum(axis=1) @ whitening / (whitening.sum(axis=1) ** 2).sum()
    x = (shapes - (shapes @ weights)[..., None]) @ whitening.T
    y = whitening @ (values - values @ weights)
    changes = x @ y / np.maximum((x**2).sum(axis=-1), 1e-300)
    squares = np.maximum(y @ y - changes * (x @ y), 0)
    return squares, values @ weights - changes * (shapes @ weights), changes


def _find_limits(log_midpoints: Floats, excess: Floats) -> tuple[float, float]:
    """Return the outermost midpoints at which `excess`, the profile less its threshold, is 0."""
    first, last = np.flatnonzero(excess <= 0)[[0, -1]]

    def interpolate(indices: list[int]) -> float:
        return float(np.exp(np.interp(0, excess[indices], log_midpoints[indices])))

    lower = interpolate([first, first - 1]) if first > 0 else 0.0
    return lower, interpolate([last, last + 1]) if last < excess.size - 1 else np.inf
