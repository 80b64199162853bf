"""3F (Kan 2016): the response, the response model's own error, and the power law's scatter.

Each sample's offset from the model has a normal prior of variance κ on the scale h, where one
well's variance is 1. The offsets are integrated out, which leaves weighted least squares on h.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.measurement.noise.model import FittedSamples, NoiseModel, Residuals
from lymphofit.measurement.noise.ssr import compute_normal_log_likelihood
from lymphofit.measurement.samples import Samples

PUBLISHED_EPSILON = 50.0  # Kan 2016's variance at zero cells
TYPICAL_KAPPA = 5.0  # the median of real conditions
_ROUNDING_VARIANCE = 1 / 12  # of a count that is rounded to an integer


class ThreeFactor(NoiseModel):
    name = "3f"
    title = "3F"
    by_sample = True
    dispersion_name = "kappa"
    dispersion_per_fit = True
    law_parameter_count = 2

    @cached_property
    def _shift(self) -> float:
        return (self.epsilon / self.law.alpha_corrected) ** (1 / self.law.beta)

    @cached_property
    def _power(self) -> float:
        power = 1 - self.law.beta / 2
        return power if abs(power) > 1e-6 else 1e-6  # the logarithmic limit, to six digits

    @cached_property
    def _factor(self) -> float:
        return self.law.alpha_corrected**-0.5

    def stabilise_counts(self, counts: Floats) -> tuple[Floats, Floats]:
        """Return h(counts) - h(0), and its derivative."""
        shifted = np.maximum(counts, 0.0) + self._shift
        powered = shifted**self._power
        level = (powered - self._shift**self._power) * (self._factor / self._power)
        return level, powered / shifted * self._factor

    def standardise_counts(self, samples: Samples, counts: Floats) -> tuple[Floats, Floats]:
        """Return `stabilise_counts` of per-sample `counts`, divided by `samples.relative_sd`."""
        level, slope = self.stabilise_counts(counts)
        if samples.whole is None:
            return level, slope
        return level / samples.relative_sd, slope / samples.relative_sd

    def to_counts(self, stabilised: Floats) -> Floats:
        """Invert `stabilise_counts`; a negative level gives zero cells."""
        increment = np.maximum(stabilised, 0) * self._power / self._factor
        powered = np.maximum(self._shift**self._power + increment, 1e-300)
        return np.where(stabilised > 0, powered ** (1 / self._power) - self._shift, 0).clip(0)

    def compute_well_variance(self, mean: Floats) -> Floats:
        return self.law.alpha_corrected * mean**self.law.beta

    def compute_misfit(self, samples: Samples, expected: Floats) -> Floats:
        """Return h(sample mean) - h(expected)."""
        observed = self.standardise_counts(samples, samples.mean)[0]
        return observed - self.standardise_counts(samples, expected)[0]

    def estimate_offsets(self, samples: Samples, expected: Floats, kappa: float) -> Floats:
        """Return the posterior mode of each sample's offset, in cells."""
        shrunk = self.compute_misfit(samples, expected) * kappa / (kappa + 1 / samples.n)
        level = self.stabilise_counts(expected)[0]
        return self.to_counts(level + shrunk * samples.relative_sd) - expected

    def residuals(self, samples: Samples, dispersion: float) -> Residuals:
        observed = self.standardise_counts(samples, samples.mean)[0]
        weight = np.sqrt(samples.weight / (dispersion + 1 / samples.n))

        def compute_residuals(expected: Floats) -> tuple[Floats, Floats]:
            stabilised, slope = self.standardise_counts(samples, expected)
            return weight * (stabilised - observed), weight * slope

        return compute_residuals

    def log_likelihood(self, samples: Samples, expected: Floats, dispersion: float) -> Floats:
        misfit, variance = self.compute_misfit(samples, expected), dispersion + 1 / samples.n
        mean_term = -(np.log(2 * np.pi * variance) + misfit**2 / variance) / 2
        well_variance = self.compute_well_variance(samples.mean) + _ROUNDING_VARIANCE * self.cell**2
        # `mean_term` replaces the factor of the n wells' normal density that belongs to their mean.
        scatter_term = compute_normal_log_likelihood(samples, samples.mean, well_variance)
        scatter_term += np.log(2 * np.pi * well_variance / samples.n) / 2
        return mean_term + np.log(self.standardise_counts(samples, samples.mean)[1]) + scatter_term

    def estimate_dispersion(self, fitted: FittedSamples) -> float:
        squares = np.concatenate([self.compute_misfit(*pair) ** 2 for pair in fitted])
        mean_variance = 1 / np.concatenate([samples.n for samples, _ in fitted])
        weight = np.concatenate([samples.weight for samples, _ in fitted])
        kappa = float(squares.mean())
        for _ in range(30):  # Fisher scoring; one step is exact for equal replicates
            information, previous = weight / (kappa + mean_variance) ** 2, kappa
            kappa = max(float(information @ (squares - mean_variance) / information.sum()), 0.0)
            if abs(kappa - previous) <= 1e-9 * kappa:
                break
        return kappa

    def validate_dispersion(self, value: float) -> float:
        return value if value == 0 else super().validate_dispersion(value)

    def get_initial_dispersion(self, conditions: Sequence[Samples]) -> float:
        return TYPICAL_KAPPA

    def needs_reweighting(self, conditions: Sequence[Samples]) -> bool:
        return bool(np.ptp(np.concatenate([samples.n for samples in conditions])))
