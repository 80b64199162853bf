"""Statistical tests of what the measurement models assume about replicate wells."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc, ndtr

from lymphofit.arrays import Floats, Ints
from lymphofit.measurement.variance.regression import LawFit, regress_variance

ASSUMED_EXPONENTS = {"ssr": 0, "lvs": 1, "lognormal": 2}  # β, by measurement model
MIN_NORMALITY_REPLICATES = 6  # with fewer, the test has almost no power
TEST_LEVEL = 0.05  # of the tests that are reported as passed or failed
_MIN_PAIR_COUNT = 20  # for a usable correlation


class Correlation(NamedTuple):
    r: float
    p: float


class SignTest(NamedTuple):
    """`p` is Kan 2016's test, of the hypothesis that half of the residuals are positive.

    The log of a variance from few wells is skewed, so a true law has more positive residuals: 57%
    for triplicates. `p_skewed` tests against that `expected_fraction`.
    """

    positive_count: int
    sample_count: int
    p: float
    expected_fraction: float
    p_skewed: float


def compute_pearson(x: Floats, y: Floats) -> Correlation:
    from scipy.stats import pearsonr  # slow to import, and a fit does not need it

    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return Correlation(np.nan, np.nan)
    return Correlation(*map(float, pearsonr(x, y)))


def run_sign_test(fit: LawFit, n: Ints) -> SignTest:
    """Test the signs of the residuals of `fit`, whose samples have `n` wells each."""
    positive, total = int((fit.residuals > 0).sum()), len(n)
    bias_factor = fit.law.alpha_ols / fit.law.alpha_corrected  # fitted over true variance
    expected = float(chdtrc(n - 1, (n - 1) * bias_factor).mean())

    def compute_p_value(fraction: float) -> float:
        tail = min(bdtr(positive, total, fraction), bdtr(total - positive, total, 1 - fraction))
        return min(1.0, 2 * float(tail))

    return SignTest(positive, total, compute_p_value(0.5), expected, compute_p_value(expected))


def fit_exponents_by_time(points: pd.DataFrame) -> pd.DataFrame:
    """Return β at each time that has at least four samples, as in Kan 2016's S6 Fig."""
    rows = [
        (time, fit.law.samples_used, fit.law.beta, *fit.beta_interval)
        for time, harvest in points.groupby("time")
        if (fit := regress_variance(harvest))
    ]
    return pd.DataFrame(rows, columns=["time", "samples", "beta", "lower", "upper"])


def run_lilliefors_test(values: Floats) -> Floats:
    """Return the p value of Lilliefors' normality test for each row of `values`.

    This is vectorised: a library call for each row would take minutes on a large experiment.
    """
    null = _simulate_null_distances(values.shape[1])
    tail_count = len(null) - np.searchsorted(null, _compute_ks_distance(values))
    return (tail_count + 1) / (len(null) + 1)


def _compute_ks_distance(values: Floats) -> Floats:
    """Return each row's Kolmogorov–Smirnov distance from the normal distribution fitted to it."""
    n = values.shape[1]
    centred = np.sort(values) - values.mean(axis=1, keepdims=True)
    cdf = ndtr(centred / values.std(axis=1, ddof=1, keepdims=True))
    return np.abs(cdf - (np.arange(n) + 0.5) / n).max(axis=1) + 0.5 / n


@cache
def _simulate_null_distances(n: int) -> Floats:
    draw_count = min(max(200_000 // n, 1000), 20_000_000 // n + 20)
    return np.sort(_compute_ks_distance(np.random.default_rng(0).normal(size=(draw_count, n))))


def correlate_generations(deviations: list[tuple[Ints, Floats]]) -> pd.DataFrame:
    """Return the correlation between two generations of one well, by how far `apart` they are.

    `deviations` holds each condition's generations, and its standardised deviations from the sample
    means as `[time, generation, replicate]`, with NaN for a missing count.
    """
    span = 1 + max((int(generations.max(initial=0)) for generations, _ in deviations), default=0)
    sums = np.zeros((4, span, span))  # Σxy, Σx², Σy² and the pair count, by pair of generations
    for generations, grid in deviations:
        wells = np.moveaxis(grid, 1, 0).reshape(len(generations), grid.shape[0] * grid.shape[2])
        present, value = (~np.isnan(wells)).astype(float), np.nan_to_num(wells)
        squares = value**2 @ present.T
        indices = np.ix_(np.arange(4), generations, generations)
        sums[indices] += [value @ value.T, squares, squares.T, present @ present.T]
    by_distance = ((distance, *np.trace(sums, distance, 1, 2)) for distance in range(1, span))
    rows = [
        (distance, round(pair_count), xy / np.sqrt(xx * yy))
        for distance, xy, xx, yy, pair_count in by_distance
        if pair_count >= _MIN_PAIR_COUNT and xx * yy > 0
    ]
    return pd.DataFrame(rows, columns=["apart", "pairs", "correlation"])
