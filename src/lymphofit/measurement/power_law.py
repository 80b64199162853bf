"""Kan 2016's noise law: the variance between wells is α · mean^β."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.measurement.samples import Samples, count_copies

# Medians of public B and T cell workbooks, for data without replicates.
TYPICAL_ALPHA, TYPICAL_BETA = 2.5, 1.33
MIN_SAMPLE_COUNT = 4
PLAUSIBLE_BETA_RANGE = (0.5, 3.0)  # a slope outside it is an artefact of too few samples


class SampleMoments(NamedTuple):
    """The points of the regression. A sample copied under m conditions has weight 1/m in each."""

    time: Floats
    mean: Floats
    variance: Floats
    n: Ints
    weight: Floats


@dataclass(frozen=True)
class PowerLaw:
    alpha_ols: float
    alpha_corrected: float  # without the downward bias of the log of a variance from few wells
    beta: float
    samples_used: int  # 0 where the law is assumed rather than measured


def is_informative(mean: Floats, variance: Floats) -> Bools:
    """Return which samples have a positive `mean` and a `variance` above rounding error."""
    return (mean > 0) & (variance > 1e-12 * mean**2)


def collect_moments(conditions: list[Samples]) -> SampleMoments:
    """Return the moments of the informative samples of all `conditions`."""
    time, mean, scatter, n = (
        np.concatenate([getattr(samples, name) for samples in conditions])
        for name in ("time", "mean", "scatter", "n")
    )
    variance = scatter / np.maximum(n - 1, 1)
    weight = 1 / np.concatenate(count_copies(conditions))
    mask = is_informative(mean, variance)
    return SampleMoments(time[mask], mean[mask], variance[mask], n[mask], weight[mask])


def fit_power_law(points: SampleMoments, beta: float | None = None, cell: float = 1.0) -> PowerLaw:
    """Regress ln variance on ln mean; with `beta` given, estimate only α.

    With too few `points`, return the typical law, for a unit in which one cell counts `cell`.
    """
    total_weight = points.weight.sum()
    x, y = np.log(points.mean), np.log(points.variance)
    if total_weight < MIN_SAMPLE_COUNT - 1e-9 or np.ptp(x) == 0:
        beta = TYPICAL_BETA if beta is None else beta
        alpha = TYPICAL_ALPHA * cell ** (2 - beta)
        return PowerLaw(alpha, alpha, beta, 0)
    weight = points.weight / total_weight
    if beta is None:
        centred = x - weight @ x
        beta = float((weight * centred) @ y / ((weight * centred) @ centred))
    alpha = float(np.exp(weight @ (y - beta * x)))
    half_df = (points.n - 1) / 2
    bias = weight @ (digamma(half_df) - np.log(half_df))
    return PowerLaw(alpha, alpha * float(np.exp(-bias)), beta, round(total_weight))
