"""The power law with its uncertainty: the t intervals of a straight line on log axes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lymphofit.arrays import Floats
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.measurement.power_law import PowerLaw, SampleMoments, fit_power_law

_MIN_MEAN_RATIO = 1.01  # largest over smallest: equal means determine no slope


@dataclass(frozen=True)
class LawFit:
    """A regression of ln variance on `log_means`, with its `residuals`."""

    law: PowerLaw
    log_means: Floats
    residuals: Floats

    @property
    def beta_error(self) -> float:
        return float(self._residual_sd / np.sqrt(self.log_means.size * self.log_means.var()))

    @property
    def beta_interval(self) -> tuple[float, float]:
        half_width = self._critical_t * self.beta_error
        return self.law.beta - half_width, self.law.beta + half_width

    @property
    def alpha_interval(self) -> tuple[float, float]:
        """The interval of `alpha_ols`, which is the fitted variance at a mean of 1."""
        _, lower, upper = self.compute_band(1.0)
        return float(lower), float(upper)

    def excludes_exponent(self, exponent: float) -> bool:
        lower, upper = self.beta_interval
        return not lower <= exponent <= upper

    def compute_band(self, means: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Return the fitted variance at `means`, and its lower and upper 95% limits."""
        x = np.log(means)
        line = np.log(self.law.alpha_ols) + self.law.beta * x
        centre_error = self._residual_sd / np.sqrt(self.log_means.size)
        slope_error = (x - self.log_means.mean()) * self.beta_error
        half_width = self._critical_t * np.hypot(centre_error, slope_error)
        with np.errstate(over="ignore"):
            return np.exp(line), np.exp(line - half_width), np.exp(line + half_width)

    @property
    def _residual_sd(self) -> float:
        return float(np.sqrt(self.residuals @ self.residuals / (self.residuals.size - 2)))

    @property
    def _critical_t(self) -> float:
        return compute_critical_t(self.residuals.size - 2)


def regress_variance(points: pd.DataFrame) -> LawFit | None:
    """Fit `points`, distinct samples with positive mean and variance; None if they are too few."""
    time, mean, variance, n = (points[name].to_numpy() for name in SampleMoments._fields[:4])
    if len(points) == 0 or mean.max() < _MIN_MEAN_RATIO * mean.min():
        return None
    with np.errstate(over="ignore"):
        law = fit_power_law(SampleMoments(time, mean, variance, n, np.ones(len(points))))
    if not law.samples_used or not 0 < law.alpha_corrected < np.inf:
        return None
    x = np.log(mean)
    return LawFit(law, x, np.log(variance / law.alpha_ols) - law.beta * x)
