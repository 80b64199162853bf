"""Least squares: every well is normal about the expected count, with one variance."""

from collections.abc import Sequence

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.measurement.noise.model import FittedSamples, NoiseModel, Residuals
from lymphofit.measurement.samples import Samples

TYPICAL_RELATIVE_ERROR = 0.3  # of a good fit to real counts


class SumOfSquares(NoiseModel):
    name = "ssr"
    title = "least squares (SSR)"
    by_sample = True
    dispersion_name = "variance"

    def residuals(self, samples: Samples, dispersion: float) -> Residuals:
        weight = np.sqrt(samples.n * samples.weight)

        def compute_residuals(expected: Floats) -> tuple[Floats, Floats]:
            return weight * (expected - samples.mean), weight[None].repeat(len(expected), axis=0)

        return compute_residuals

    def log_likelihood(self, samples: Samples, expected: Floats, dispersion: float) -> Floats:
        return compute_normal_log_likelihood(samples, expected, dispersion)

    def get_initial_dispersion(self, conditions: Sequence[Samples]) -> float:
        means = np.concatenate([samples.mean for samples in conditions])
        return float(np.mean((TYPICAL_RELATIVE_ERROR * means) ** 2))

    def get_cost_unit(self, dispersion: float) -> float:
        return dispersion

    def estimate_dispersion(self, fitted: FittedSamples) -> float:
        total = sum(samples.weight @ samples.sum_squares_about(mean) for samples, mean in fitted)
        well_count = sum(samples.measurement_count for samples, _ in fitted)
        return max(float(total) / well_count, 1e-12 * self.cell**2)


def compute_normal_log_likelihood(
    samples: Samples, mean: Floats, variance: Floats | float
) -> Floats:
    squares = samples.sum_squares_about(mean)
    return -(samples.n * np.log(2 * np.pi * variance) + squares / variance) / 2
