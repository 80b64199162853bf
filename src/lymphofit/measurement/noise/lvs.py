"""Linear variance scaling: a well's variance is the expected count, but at least ε."""

from collections.abc import Sequence

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.measurement.noise.model import FittedSamples, NoiseModel, Residuals
from lymphofit.measurement.noise.ssr import compute_normal_log_likelihood
from lymphofit.measurement.samples import Samples


class LinearVariance(NoiseModel):
    name = "lvs"
    title = "linear variance scaling (LVS)"
    by_sample = True

    def residuals(self, samples: Samples, dispersion: float) -> Residuals:
        """Return deviance residuals: the signed root of -2 ln L less its minimum."""
        n, mean = samples.n, samples.mean
        mean_square = mean**2 + samples.scatter / n
        # The likelihood has one candidate maximum on each side of ε.
        below = np.minimum(mean, self.epsilon)
        above = np.maximum(np.sqrt(mean_square + dispersion**2 / 4) - dispersion / 2, self.epsilon)
        maxima = [self.log_likelihood(samples, point, dispersion) for point in (below, above)]
        argmax, maximum = np.where(maxima[0] >= maxima[1], below, above), np.maximum(*maxima)
        weight = np.sqrt(samples.weight)

        def compute_residuals(expected: Floats) -> tuple[Floats, Floats]:
            deviance = 2 * (maximum - self.log_likelihood(samples, expected, dispersion))
            residual = np.copysign(np.sqrt(np.maximum(deviance, 1e-8)), expected - argmax)
            floored = np.maximum(expected, self.epsilon)
            gradient = np.where(
                expected > self.epsilon,
                n / floored + n * (1 - mean_square / floored**2) / dispersion,
                2 * n * (expected - mean) / (dispersion * floored),
            )
            slope_at_argmax = np.sqrt(n / (dispersion * floored))
            slope = np.where(deviance > 1e-8, gradient / (2 * residual), slope_at_argmax)
            return weight * residual, weight * slope

        return compute_residuals

    def log_likelihood(self, samples: Samples, expected: Floats, dispersion: float) -> Floats:
        variance = dispersion * np.maximum(expected, self.epsilon)
        return compute_normal_log_likelihood(samples, expected, variance)


class ScaledLinearVariance(LinearVariance):
    name = "lvs-scaled"
    title = "LVS with a fitted scale"
    by_sample = True
    dispersion_name = "scale"
    dispersion_per_fit = True

    def estimate_dispersion(self, fitted: FittedSamples) -> float:
        total = sum(
            samples.weight @ (samples.sum_squares_about(mean) / np.maximum(mean, self.epsilon))
            for samples, mean in fitted
        )
        return max(float(total) / sum(samples.measurement_count for samples, _ in fitted), 1e-12)

    def needs_reweighting(self, conditions: Sequence[Samples]) -> bool:
        return True
