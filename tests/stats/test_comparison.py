"""`compare_estimates` on each scale, with no fit, against SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit, logit
from statsmodels.stats.multitest import multipletests

from lymphofit.stats.comparison import compare_estimates
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.planning import plan_contrasts
from lymphofit.stats.table import EstimateTable

# From each scale to the variable's own unit, for a value and for an effect.
INVERSES = {
    "log": (np.exp, np.exp),
    "logit": (expit, np.exp),
    "identity": (np.positive, np.positive),
}
DOSES = np.array([0, 0.3, 1, 3, 10, 30, 100])
ERROR = 0.05
on_each_scale = pytest.mark.parametrize("scale", INVERSES)


def build_rows(scaled_values, scale, variable="y"):
    """Return estimates with the standard error `ERROR` on `scale`, for the conditions c0, c1…"""
    margins = ERROR * stats.t.ppf(0.975, 20) * np.array([0, -1, 1])
    intervals = INVERSES[scale][0](np.array(scaled_values)[:, None] + margins)
    rows = pd.DataFrame(intervals, columns=["estimate", "lower", "upper"])
    rows = rows.assign(condition=rows.index.map("c{}".format), variable=variable)
    rows = rows.assign(lower_open=False, upper_open=False, degrees_of_freedom=20)
    return rows.assign(independent_variance_fraction=1.0)


def build_plan(columns, **roles):
    covariates = pd.DataFrame(columns).rename(index="c{}".format)
    return plan_contrasts(covariates, ContrastSettings(**roles))


def plan_groups(size, paired):
    donors = [f"d{index % size if paired else index}" for index in range(2 * size)]
    return build_plan(
        {"treatment": np.repeat(["a", "b"], size), "donor": donors}, by="treatment", control="a"
    )


def compute_result(rows, scale, plan, **options):
    return compare_estimates(EstimateTable(rows, {"y": scale}, **options), plan)[0].iloc[0]


@on_each_scale
@pytest.mark.parametrize("paired", [False, True])
def test_groups_match_the_t_test(scale, paired):
    values, (invert, invert_effect) = np.random.default_rng(0).normal(0, 0.5, 10), INVERSES[scale]
    rows = build_rows(values, scale)
    results, points = compare_estimates(EstimateTable(rows, {"y": scale}), plan_groups(5, paired))
    (row,) = results.itertuples()
    test = (stats.ttest_rel if paired else stats.ttest_ind)(values[5:], values[:5])
    expected = invert_effect([values[5:].mean() - values[:5].mean(), *test.confidence_interval()])
    assert [row.effect, row.lower, row.upper] == pytest.approx(expected)
    assert row.p == pytest.approx(test.pvalue)
    assert [row.control_value, row.value] == pytest.approx(
        invert(values.reshape(2, 5).mean(axis=1))
    )
    columns = ["estimate", "lower", "upper"]
    assert points[columns].to_numpy() == pytest.approx(rows[columns].to_numpy())


@on_each_scale
def test_trend_over_units_matches_the_t_test_of_their_slopes(scale):
    design = pd.DataFrame({"dose": np.tile(DOSES[:4], 5), "donor": np.repeat(list("abcde"), 4)})
    data = design.assign(rank=np.tile(range(4), 5), y=np.random.default_rng(0).normal(0, 0.3, 20))
    slopes = smf.ols("y ~ 0 + donor + donor:rank", data).fit().params.filter(like="rank")
    row = compute_result(build_rows(data["y"], scale), scale, build_plan(design, dose="dose"))
    assert row["trend"] == pytest.approx(INVERSES[scale][1](slopes.mean()))
    assert row["p"] == pytest.approx(stats.ttest_1samp(slopes, 0).pvalue)


@on_each_scale
def test_two_doses_in_one_experiment_match_the_test_of_welch(scale):
    plan, rows = build_plan({"dose": [0.0, 1.0]}, dose="dose"), build_rows([-0.1, 0.1], scale)
    sd = ERROR * np.sqrt(21)
    test = stats.ttest_ind_from_stats(0.1, sd, 21, -0.1, sd, 21, equal_var=False)
    row = compute_result(rows, scale, plan)
    assert [row["effect"], row["p"]] == pytest.approx([INVERSES[scale][1](0.2), test.pvalue])
    correlated = compute_result(rows, scale, plan, compute_covariance=lambda *_: 1 + np.eye(2))
    assert correlated["p"] < row["p"] / 10


@on_each_scale
@pytest.mark.parametrize("unit_count", [1, 3])
def test_ec50_is_the_midpoint_in_the_unit_of_the_variable(scale, unit_count):
    doses = np.tile(DOSES, unit_count)
    values = 0.95 - 0.6 * doses / (doses + 3)
    scaled = {"log": np.log, "logit": logit, "identity": np.array}[scale](values)
    scaled += np.random.default_rng(0).normal(0, 0.003, doses.size)
    plan = build_plan({"dose": doses, "donor": np.repeat([*"abc"[:unit_count]], 7)}, dose="dose")
    row = compute_result(build_rows(scaled, scale), scale, plan)
    assert row["ec50_lower"] < 3 < row["ec50_upper"]
    assert list(row[["ec50", "baseline", "change"]]) == pytest.approx([3, 0.95, -0.6], rel=0.05)


def test_p_values_are_adjusted_over_all_variables_by_holm():
    rng, shift = np.random.default_rng(0), np.repeat([0, 0.5], 4)
    rows = pd.concat(build_rows(rng.normal(shift, 0.3), scale, scale) for scale in INVERSES)
    table = EstimateTable(rows, {scale: scale for scale in INVERSES})
    results, _ = compare_estimates(table, plan_groups(4, paired=False))
    assert list(results["variable"]) == list(INVERSES)
    assert list(results["p_adjusted"]) == pytest.approx(
        multipletests(results["p"], method="holm")[1]
    )


def test_fractions_at_one_give_a_one_sided_odds_ratio():
    rows = build_rows([0, 0.1, -0.1, 4, 4.1, 3.9], "logit")
    rows.loc[3:, ["upper", "upper_open"]] = 1.0, True
    results, points = compare_estimates(EstimateTable(rows, {"y": "logit"}), plan_groups(3, False))
    (row,) = results.itertuples()
    assert (row.value_is, row.upper, row.undetermined) == ("at least", np.inf, 3)
    assert 20 < row.lower < np.exp(4)
    assert list(points["upper"][3:]) == [1, 1, 1]


def test_estimate_that_is_infinite_on_its_scale_is_rejected():
    rows = build_rows([0, 0.1, 0.2, np.inf], "logit")
    with pytest.raises(ValueError, match="finite"), np.errstate(invalid="ignore"):
        compute_result(rows, "logit", plan_groups(2, paired=False))


def test_variable_without_enough_estimates_has_no_row():
    table = EstimateTable(build_rows([0, 1, 2], "log"), {"y": "log", "absent": "log"})
    results, points = compare_estimates(table, plan_groups(2, paired=False))
    assert results.empty and points.empty


@on_each_scale
def test_intervals_cover_the_true_effect(scale):
    """Each variable is one trial, with partly paired donors and unequal variances."""
    rng, donors = np.random.default_rng(0), np.array([0, 1, 2, 3, 2, 3, 4, 5, 6])
    is_treated, trials = np.arange(9) > 3, [f"trial {index}" for index in range(300)]
    columns = {"treatment": np.where(is_treated, "b", "a"), "donor": donors.astype(str)}
    values = rng.normal(0, 0.3, (300, 7))[:, donors] + 0.4 * is_treated
    values += rng.normal(0, np.where(is_treated, 0.2, 0.1), (300, 9))
    rows = build_rows(values.ravel(), scale, np.repeat(trials, 9))
    rows["condition"] = (rows.index % 9).map("c{}".format)
    table = EstimateTable(rows, dict.fromkeys(trials, scale))
    results, _ = compare_estimates(table, build_plan(columns, by="treatment", control="a"))
    true_effect = INVERSES[scale][1](0.4)
    assert (
        0.92 < ((results["lower"] < true_effect) & (true_effect < results["upper"])).mean() < 0.985
    )
