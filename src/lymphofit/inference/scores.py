"""The likelihood of a whole run, and the information criteria that rank models by it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lymphofit.measurement.noise import NoiseModel
from lymphofit.measurement.noise.model import FittedSamples


@dataclass(frozen=True)
class Scores:
    """The log-likelihood of a run under the measurement model named in `scored_as`."""

    n: int  # the number of single measurements
    k: int  # the number of estimated parameters, of both models
    log_likelihood: float
    scored_as: str

    @property
    def aicc(self) -> float:
        """Akaike's information criterion, corrected for small samples."""
        residual_count = self.n - self.k - 1
        correction = 2 * self.k * (self.k + 1) / residual_count if residual_count > 0 else np.inf
        return -2 * self.log_likelihood + 2 * self.k + correction

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return -2 * self.log_likelihood + self.k * float(np.log(self.n))


def score_fits(
    noise: NoiseModel,
    fits: Sequence[FittedSamples],
    coefficient_count: int,
    law_parameter_count: int,
    locked_dispersion: float | None = None,
) -> Scores:
    """Score `fits` at the maximum-likelihood dispersions, or else at `locked_dispersion`.

    `law_parameter_count` is how many of α and β were estimated from the data.
    """
    scorer = noise.scorer
    locked = locked_dispersion if scorer is noise else None
    pools = fits if scorer.dispersion_per_fit else [[pair for fit in fits for pair in fit]]
    total = 0.0
    for pool in pools:
        dispersion = scorer.estimate_dispersion(pool) if locked is None else locked
        for samples, expected in pool:
            total += float(samples.weight @ scorer.log_likelihood(samples, expected, dispersion))
    dispersion_count = len(pools) if scorer.dispersion_name and locked is None else 0
    k = coefficient_count + min(scorer.law_parameter_count, law_parameter_count) + dispersion_count
    n = round(sum(samples.measurement_count for fit in fits for samples, _ in fit))
    return Scores(n, k, total, scorer.name)
