import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from lymphofit.measurement.noise import NOISES, ThreeFactor
from lymphofit.measurement.power_law import PowerLaw
from lymphofit.measurement.samples import Samples

ALPHA, BETA, EPSILON = 3.0, 1.4, 50.0
LAW = PowerLaw(ALPHA, ALPHA, BETA, 10)
WELLS = np.array(
    [
        [[900, 1010, 1100], [0, 0, 0], [30, 55, np.nan]],
        [[4e4, 5e4, 4.4e4], [3, 0, 9], [70, np.nan, np.nan]],
    ]
)
SAMPLES = Samples("a", np.array([24.0, 48.0]), (0, 1, 2), WELLS)
EXPECTED = np.array([1200, 4, 20, 41_000, 0.2, 160.0])
EXPECTED_COUNTS = st.lists(st.floats(0.01, 1e5), min_size=6, max_size=6).map(np.array)


def sum_log_likelihood(name, expected, dispersion):
    return NOISES[name](LAW, EPSILON).log_likelihood(SAMPLES, expected, dispersion).sum()


def test_ssr_lvs_and_lognormal_are_normal_densities():
    wells, mean = WELLS.reshape(6, 3), EXPECTED[:, None]
    cases = [
        ("ssr", 9e4, stats.norm.logpdf(wells, mean, 300)),
        ("lvs", 1, stats.norm.logpdf(wells, mean, np.sqrt(mean.clip(50)))),
        ("lognormal", 0.25, stats.norm.logpdf(np.log(wells.clip(1)), np.log(mean.clip(1)), 0.5)),
    ]
    for name, dispersion, densities in cases:
        assert sum_log_likelihood(name, EXPECTED, dispersion) == pytest.approx(np.nansum(densities))


def test_3f_likelihood_matches_its_definition():
    kappa, c, negative_total = 4.0, (EPSILON / ALPHA) ** (1 / BETA), 0.0
    for wells, mu in zip(WELLS.reshape(6, 3), EXPECTED, strict=True):
        z = wells[~np.isnan(wells)]
        n, v = z.size, ALPHA * z.mean() ** BETA + 1 / 12
        h = (np.array([z.mean(), mu]) + c) ** (1 - BETA / 2) / (np.sqrt(ALPHA) * (1 - BETA / 2))
        negative_total -= stats.norm.logpdf(h[0], h[1], np.sqrt(kappa + 1 / n))
        negative_total += np.log(ALPHA * (z.mean() + c) ** BETA * n) / 2
        negative_total += (n - 1) / 2 * np.log(2 * np.pi * v) + n * z.var() / (2 * v)
    assert sum_log_likelihood("3f", EXPECTED, kappa) == pytest.approx(-negative_total)


@pytest.mark.parametrize("name", NOISES)
@given(EXPECTED_COUNTS)
def test_squared_residuals_track_log_likelihood(name, expected):
    residuals = NOISES[name](LAW, EPSILON).residuals(SAMPLES, 1.0)
    residual, slope = residuals(np.array([expected, EXPECTED]))
    increase = (residual[0] ** 2).sum() - (residual[1] ** 2).sum()
    change = sum_log_likelihood(name, EXPECTED, 1.0) - sum_log_likelihood(name, expected, 1.0)
    assert increase == pytest.approx(2 * change, rel=1e-6, abs=1e-4)
    numeric = (residuals(EXPECTED[None] * (1 + 1e-7))[0][0] - residual[1]) / (1e-7 * EXPECTED)
    assert slope[1] == pytest.approx(numeric, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("name", ["3f", "ssr", "lognormal", "lvs-scaled"])
def test_estimated_dispersion_maximises_likelihood(name):
    best = optimize.minimize_scalar(
        lambda log: -sum_log_likelihood(name, EXPECTED, np.exp(log)), bounds=(-9, 25)
    )
    estimate = NOISES[name](LAW, EPSILON).estimate_dispersion([(SAMPLES, EXPECTED)])
    assert estimate == pytest.approx(np.exp(best.x), rel=1e-3)


@given(st.floats(0, 1e7), st.sampled_from([0.5, 1.0, 1.33, 2.0, 2.4]))
def test_to_counts_inverts_stabilise_counts(count, beta):
    scale = ThreeFactor(PowerLaw(ALPHA, ALPHA, beta, 10), EPSILON)
    level, _ = scale.stabilise_counts(np.array(count))
    assert scale.to_counts(level) == pytest.approx(count, rel=1e-6, abs=1e-6)
