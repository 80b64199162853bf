import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from lymphofit.stats.dose_curve import fit_dose_curve

DOSES = np.array([0, 0.1, 0.3, 1, 3, 10, 30, 100])


def evaluate_hill(doses, baseline, change, ec50, steepness):
    return baseline + change * doses**steepness / (doses**steepness + ec50**steepness)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0.5, 10), st.floats(0.8, 3), st.sampled_from([-40, 25]), st.floats(1e-9, 1e6))
def test_curve_is_recovered_in_any_dose_unit(ec50, steepness, change, unit):
    values = evaluate_hill(DOSES, 90, change, ec50, steepness)
    curve = fit_dose_curve(DOSES * unit, values, np.full(8, 0.3**2))
    assert curve.ec50 == pytest.approx(ec50 * unit, rel=0.04)
    assert curve.lower < ec50 * unit < curve.upper
    assert curve(DOSES * unit) == pytest.approx(values, abs=0.6)


def test_limits_without_covariance_match_least_squares():
    doses = DOSES.repeat(3)
    values = evaluate_hill(doses, 10, 70, 2, 1) + np.random.default_rng(0).normal(0, 2, doses.size)
    optimum, covariance = curve_fit(evaluate_hill, doses, values, [10, 70, 2, 1])
    margin = 2.086 * np.sqrt(covariance[2, 2]) / optimum[2]
    curve = fit_dose_curve(doses, values)
    expected = optimum[2] * np.exp([-margin, margin])
    assert [curve.lower, curve.upper] == pytest.approx(expected, rel=0.03)


def test_ec50_without_a_plateau_has_only_a_lower_limit():
    curve = fit_dose_curve(DOSES, evaluate_hill(DOSES, 90, -60, 400, 1), np.ones(8))
    assert np.isnan(curve.ec50)
    assert 10 < curve.lower < 400
    assert curve.upper == np.inf


@pytest.mark.parametrize("values", [[50.0] * 8, [10, 12, 30, 60, 62, 35, 14, 10]])
def test_flat_and_bell_shaped_responses_have_no_ec50(values):
    curve = fit_dose_curve(DOSES, values, np.ones(8))
    assert (curve.lower, curve.upper) == (0, np.inf)


def test_three_doses_give_no_curve():
    assert fit_dose_curve([0, 1, 10, 10], [1, 2, 3, 3], np.ones(4)) is None
