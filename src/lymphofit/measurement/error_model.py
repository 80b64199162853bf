"""The error of sample means about the true curve, and the 95% bands that it implies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from lymphofit.arrays import Floats
from lymphofit.measurement.noise import ThreeFactor

BANDS = ("lower", "upper", "new_lower", "new_upper")


def compute_critical_t(degrees_of_freedom: float) -> float:
    """Return the multiple of a standard error that gives 95% limits."""
    return float(stdtrit(degrees_of_freedom, 0.975))


@dataclass(frozen=True)
class ErrorModel:
    """Variances on 3F's scale h, whichever measurement model was fitted."""

    scale: ThreeFactor
    kappa: float  # the variance of the response model's offsets, in non-empty samples
    well_variance: float  # 1 if the power law holds exactly
    replicates: float  # wells in a new sample
    degrees_of_freedom: float  # of these variances
    absorbed_fraction: float = 0.0  # of `kappa`: absorbed by the curve from adjacent harvests

    def compute_bands(self, expected: Floats, sd: Floats) -> dict[str, Floats]:
        """Return `BANDS`: 95% limits of a curve with standard error `sd`, and of a new mean."""
        level, slope = self.scale.stabilise_counts(expected)
        curve_sd = sd * slope
        offset_variance = self.kappa * (1 - self.absorbed_fraction)
        new_mean_sd = np.sqrt(curve_sd**2 + offset_variance + self.well_variance / self.replicates)
        t, bands = compute_critical_t(self.degrees_of_freedom), []
        for error in (curve_sd, new_mean_sd):
            bands.append(np.minimum(self.scale.to_counts(level - t * error), expected))
            bands.append(np.maximum(self.scale.to_counts(level + t * error), expected))
        return dict(zip(BANDS, bands, strict=True))
