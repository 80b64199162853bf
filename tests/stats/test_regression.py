import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lymphofit.stats.estimates import ScaledEstimates
from lymphofit.stats.grouped import GroupedEstimates, estimate_level_effect
from lymphofit.stats.multiplicity import adjust_p_values
from lymphofit.stats.regression import estimate_slope
from lymphofit.stats.table import SCALES, IntervalEstimate

seeded = settings(max_examples=15, deadline=None, derandomize=True)


def group_estimates(values, level, unit, lower=None, upper=None):
    """The limits default to 10% either side of `values`. An infinite `upper` is open."""
    values = np.array(values, float)
    lower = values / 1.1 if lower is None else lower
    upper = values * 1.1 if upper is None else np.array(upper)
    columns = IntervalEstimate(values, lower, upper.clip(max=2000), False, np.isinf(upper), 20)
    estimates = ScaledEstimates.from_rows(pd.DataFrame(columns._asdict()), SCALES["log"])
    no_batches = np.empty((values.size, 0), int)
    return GroupedEstimates(estimates, np.array(level), np.array(unit), no_batches)


@seeded
@given(st.integers(2, 12), st.booleans(), st.integers(0, 1000))
def test_equal_errors_give_the_t_test(size, paired, seed):
    values = np.random.default_rng(seed).lognormal(4, 0.2, 2 * size)
    unit = np.arange(2 * size) % (size if paired else 2 * size)
    effect, _ = estimate_level_effect(group_estimates(values, np.repeat([0, 1], size), unit))
    test = (stats.ttest_rel if paired else stats.ttest_ind)(*np.log([values[size:], values[:size]]))
    assert effect.p == pytest.approx(test.pvalue)
    assert [effect.lower, effect.upper] == pytest.approx(test.confidence_interval())


def test_unequal_groups_have_the_error_of_welch():
    rng = np.random.default_rng(0)
    few, many = rng.normal(0, 1, 4), rng.normal(0, 0.1, 20)
    slope = estimate_slope(
        np.r_[many, few], np.ones(24), np.repeat([0.0, 1], [20, 4]), np.arange(24)
    )
    assert slope.error == pytest.approx(np.hypot(stats.sem(few), stats.sem(many)))
    assert 3 < slope.degrees_of_freedom < 5


def test_spread_excludes_the_errors_of_the_estimates():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.1, 2000) + rng.normal(0, 0.2, 2000)
    slope = estimate_slope(values, np.full(2000, 0.2**2), np.arange(2000.0) % 2, np.arange(2000))
    assert slope.spread == pytest.approx(0.1, abs=0.02)


@seeded
@given(st.integers(0, 1000))
def test_effect_is_invariant_to_repeats_and_order(seed):
    rng = np.random.default_rng(seed)
    original = group_estimates(
        rng.lognormal(4, 0.2, 7), [0, 0, 0, 0, 1, 1, 1], [0, 1, 2, 3, 2, 3, 4]
    )
    repeated = original[rng.permutation([*range(7), 0, 0, 5])].average_repeats()
    assert estimate_level_effect(repeated)[0] == pytest.approx(estimate_level_effect(original)[0])


def test_undetermined_outlier_is_down_weighted():
    values = [90, 95, 100, 92, 70, 72, 68, 1500]
    lower, upper = np.r_[np.array(values[:7]) / 1.1, 60], np.r_[np.array(values[:7]) * 1.1, np.inf]
    effect, _ = estimate_level_effect(
        group_estimates(values, [0] * 4 + [1] * 4, range(8), lower, upper)
    )
    assert np.exp(effect.estimate) == pytest.approx(70 / 94, rel=0.02)
    assert effect.p < 0.01


def test_level_with_open_upper_limits_gives_a_one_sided_effect():
    lower, upper = [82, 86, 91, 150, 160, 155], [99, 105, 110, np.inf, np.inf, np.inf]
    values, level = [90, 95, 100, 2000, 2000, 2000], [0, 0, 0, 1, 1, 1]
    effect, _ = estimate_level_effect(group_estimates(values, level, range(6), lower, upper))
    assert 1.3 < np.exp(effect.lower) < 155 / 95
    assert effect.upper == np.inf
    assert effect.p < 0.01


def test_two_levels_open_on_one_side_give_no_limits():
    values, level = [200, 210, 205, 900, 910, 905], [0, 0, 0, 1, 1, 1]
    grouped = group_estimates(values, level, range(6), upper=[np.inf] * 6)
    assert estimate_level_effect(grouped)[0][1:] == (-np.inf, np.inf, 1)


def test_batch_shift_is_removed():
    day, x = np.repeat([0, 1], 6), np.array([0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1.0])
    values = 0.5 * day + np.random.default_rng(0).normal(0, 0.01, 12)
    slope = estimate_slope(values, np.full(12, 1e-4), x, np.arange(12), np.eye(2)[day])
    assert abs(slope.estimate) < 0.02


def test_p_values_are_adjusted_by_weight():
    adjusted = adjust_p_values(np.array([0.02, 0.004, 0.5]), np.array([1, 0.25, 0.25]))
    assert adjusted == pytest.approx([0.025, 0.024, 0.5])
