"""Least squares on the logarithm of counts, which are floored at one cell."""

from collections.abc import Sequence

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.measurement.noise.model import FittedSamples, Residuals
from lymphofit.measurement.noise.ssr import TYPICAL_RELATIVE_ERROR, SumOfSquares
from lymphofit.measurement.samples import Samples


class LogNormal(SumOfSquares):
    name = "lognormal"
    title = "log-normal"
    by_sample = True
    smooth = False  # bootstrap intervals of its fits were measured to cover about 80%

    @property
    def scorer(self) -> SumOfSquares:
        return SumOfSquares(self.law, self.epsilon, self.cell)

    def get_initial_dispersion(self, conditions: Sequence[Samples]) -> float:
        return TYPICAL_RELATIVE_ERROR**2

    def residuals(self, samples: Samples, dispersion: float) -> Residuals:
        compute_on_log_scale = super().residuals(self._log_samples(samples), dispersion)

        def compute_residuals(expected: Floats) -> tuple[Floats, Floats]:
            residual, slope = compute_on_log_scale(self._log_counts(expected))
            return residual, slope * (expected > self.cell) / np.maximum(expected, self.cell)

        return compute_residuals

    def log_likelihood(self, samples: Samples, expected: Floats, dispersion: float) -> Floats:
        log_expected = self._log_counts(expected)
        return super().log_likelihood(self._log_samples(samples), log_expected, dispersion)

    def estimate_dispersion(self, fitted: FittedSamples) -> float:
        logs = [(self._log_samples(samples), self._log_counts(mean)) for samples, mean in fitted]
        return super().estimate_dispersion(logs)

    def _log_counts(self, counts: Floats) -> Floats:
        return np.log(np.maximum(counts / self.cell, 1))

    def _log_samples(self, samples: Samples) -> Samples:
        return samples.replace_wells(self._log_counts(samples.wells))
