import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import lymphofit as lf
from lymphofit.analyses.fit.run import build_plan
from lymphofit.inference.uncertainty.curvature import InverseCurvature
from lymphofit.response.components import LATE_ADVICE
from tests.experiments import (
    TIMES,
    TRUTH,
    get_parameter_row,
    simulate_condition,
    simulate_pair,
    simulate_with_common_errors,
)

MEDIANS = ["div0_median", "die_median", "div_time"]


def measure_coverage(fits, names=tuple(TRUTH)):
    """Return the fraction of the intervals of the parameters `names` that cover `TRUTH`."""
    table = pd.concat(fit.parameters for fit in fits)
    table = table[table["parameter"].isin(names)]
    return table["parameter"].map(TRUTH).between(table["lower"], table["upper"]).mean()


@pytest.mark.parametrize(
    "options",
    [{}, {"noise": "ssr"}, {"intervals": "wald"}, {"intervals": "bootstrap", "resamples": 100}],
)
@pytest.mark.parametrize("kappa", [0, 5])
def test_intervals_cover_true_values(options, kappa):
    fits = [
        lf.fit(simulate_condition(seed, kappa=kappa), starts=4, jobs=1, **options)
        for seed in range(50)
    ]
    assert 0.9 <= measure_coverage(fits) < 1


def test_joint_intervals_cover_true_values():
    fits = [
        lf.fit(simulate_pair(seed, kappa=5), share=["n0", "die_sigma"], starts=4, jobs=1)
        for seed in range(30)
    ]
    assert 0.9 <= measure_coverage(fits) <= 0.99


@pytest.mark.parametrize("intervals", ["default", "bootstrap"])
def test_common_error_does_not_average_out_in_shared_parameters(intervals):
    options = {"share": MEDIANS, "starts": 4, "intervals": intervals, "resamples": 40, "jobs": 1}
    fits = [
        lf.fit(simulate_with_common_errors(seed, "abcde"), "cyton2", **options)
        for seed in range(20)
    ]
    assert measure_coverage(fits, MEDIANS) >= 0.85  # about 0.7 if conditions were independent


def test_common_error_cancels_in_ratios():
    def fit_ratios(common):
        experiments = (simulate_with_common_errors(seed, "abcd", common) for seed in range(12))
        fits = (lf.fit(counts, "cyton2", control="a", starts=4, jobs=1) for counts in experiments)
        return pd.concat(fit.ratios for fit in fits).query("parameter in @MEDIANS")

    independent, correlated = fit_ratios(0.0), fit_ratios(0.7)
    widths = [
        np.log(table["upper"] / table["lower"]).median() for table in (independent, correlated)
    ]
    assert widths[1] / widths[0] == pytest.approx(np.sqrt(1 - 0.7), abs=0.12)
    assert ((correlated["lower"] < 1) & (correlated["upper"] > 1)).mean() >= 0.9


def test_intervals_allow_for_persistent_offsets():
    experiments = (simulate_with_common_errors(seed, "a", persistence=0.7) for seed in range(100))
    fits = (lf.fit(counts, "cyton2", starts=4) for counts in experiments)
    assert measure_coverage(fits, MEDIANS) >= 0.91


def test_intervals_are_independent_of_other_conditions():
    counts = simulate_with_common_errors(0, "abc")
    alone, together = lf.fit(counts, condition="b"), lf.fit(counts)
    pd.testing.assert_frame_equal(
        alone.parameters, together.parameters.query("condition == 'b'").reset_index(drop=True)
    )


def test_joint_fit_estimates_error_per_condition():
    counts = pd.concat(
        [simulate_condition(0, kappa=0.5), simulate_condition(1, kappa=15, condition="b")]
    )
    joint, alone = lf.fit(counts, "cyton2", share="n0"), lf.fit(counts, "cyton2")
    for name in "ab":
        actual, expected = (get_parameter_row(fit, "div_time", name) for fit in (joint, alone))
        width = expected["upper"] - expected["lower"]
        assert actual["upper"] - actual["lower"] == pytest.approx(width, rel=0.4)


def test_resampled_wells_undercover_with_a_warning():
    options = {"noise": "ssr", "intervals": "wells", "resamples": 100, "jobs": 1}
    fits = [lf.fit(simulate_condition(seed, kappa=5), **options) for seed in range(12)]
    assert measure_coverage(fits) < 0.7
    assert "fit.narrow_intervals" in fits[0].verdict.codes


def test_curves_new_means_and_quantities_are_covered():
    times, hits = [46, 85], []
    true = lf.predict("cyton2", TRUTH, times, 7)["live"]
    hours = np.arange(0, 144, 0.1)
    totals = lf.predict("cyton2", TRUTH, hours, 0)["live"]
    cohorts = lf.predict("cyton2", TRUTH, [144], 30)["live"] / 2.0 ** np.arange(31)
    quantities = pd.Series(
        [np.average(np.arange(31), weights=cohorts), totals.max(), hours[totals.argmax()]]
    )
    for seed in range(50):
        result = lf.fit(simulate_condition(seed, kappa=5), starts=4)
        bands, estimated = result.predict(times), result.quantities
        wells = simulate_condition(seed + 500, times, kappa=5)
        new = wells.groupby(["time", "group"])["count"].mean().reset_index(drop=True)
        hits.append(
            [
                true.between(bands["lower"], bands["upper"])[true > 100].mean(),
                new.between(bands["new_lower"], bands["new_upper"])[true > 100].mean(),
                quantities.between(estimated["lower"], estimated["upper"]).mean(),
            ]
        )
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 3, abs=0.045)


def test_die_median_is_open_without_death():
    result = lf.fit(simulate_condition(die_median=1e5))
    death = get_parameter_row(result, "die_median")
    assert death["status"] in ("unidentified", "at-bound")
    assert death["upper"] == 2000 and death["open"] in ("above", "both")
    advice = [message.values["advice"] for message in result.verdict.select("fit.unidentified")]
    assert LATE_ADVICE in advice


def test_destiny_after_last_harvest_is_open():
    result = lf.fit(simulate_condition(times=[0, 24, 40, 52, 64, 76], destiny_median=300))
    assert get_parameter_row(result, "destiny_median")["open"] in ("above", "both")
    assert get_parameter_row(result, "div_time")["status"] == "ok"
    assert result.quantities.set_index("quantity").loc["peak_time", "upper"] == np.inf


def test_interval_includes_rival_optimum():
    @lf.response_model(lf.Parameter("x", (-3, 3)))
    def predict_symmetric(times, x):
        return {"total": 1000 * x**2 + times}

    counts = lf.simulate("cyton2", TRUTH, TIMES, 0).assign(group="total")
    counts["count"] = np.random.default_rng(0).normal(4000 + counts["time"], 100)
    row = lf.fit(counts, predict_symmetric).parameters.iloc[0]
    assert row["lower"] < -2 < 2 < row["upper"]
    assert row["status"] == "unidentified"


def test_profiles_cross_the_threshold_at_the_limits():
    uncertainty = lf.fit(simulate_condition(), intervals="profile").estimates[0].uncertainty
    for (values, increases), interval in zip(
        uncertainty.profiles[:8], uncertainty.intervals, strict=False
    ):
        assert np.interp(interval[:2], values, increases) == pytest.approx([1, 1], abs=0.1)


def test_block_covariance_equals_dense_covariance():
    counts = pd.concat([simulate_pair(), simulate_condition(7, condition="c")])
    region = build_plan(counts, "cyton2", share=["n0", "div_time"]).build_problems()[0][0].region
    curvature, meat = (
        root @ root.mT for root in np.random.default_rng(0).normal(size=(2, 3, 8, 12))
    )
    columns = np.where(region.shared, np.arange(8), np.arange(24).reshape(3, 8))
    selection = np.eye(24)[columns][:, :, np.unique(columns)]
    inverse = np.linalg.inv((selection.mT @ curvature @ selection).sum(axis=0))
    dense = inverse @ (selection.mT @ meat @ selection).sum(axis=0) @ inverse
    blocks = InverseCurvature.from_curvature(curvature, region)
    assert blocks.compute_covariance(meat) == pytest.approx(selection @ dense @ selection.mT)
    sensitivity, cross_term = blocks.compute_factors(meat)
    with_first = cross_term @ sensitivity[0].T + sensitivity @ cross_term[0].T
    assert with_first[1:] == pytest.approx(selection[1:] @ dense @ selection[0].T)


def test_per_parameter_tests_match_holm_in_statsmodels():
    ratios = lf.fit(simulate_pair(destiny_median=72), control="a", tests="parameters").ratios
    expected = multipletests(ratios["p"], method="holm")[1]
    assert ratios["p_adjusted"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("share", [[], ["n0", "div_time"]])
def test_ratio_tests_have_power_and_few_false_positives(share):
    def find_significant(seed, **changes):
        counts = simulate_pair(seed, kappa=5, **changes)
        result = lf.fit(counts, control="a", share=share, starts=4, jobs=1)
        ratios = result.ratios.dropna(subset="ratio")
        assert ((ratios["p"] < 0.05) == ((ratios["lower"] > 1) | (ratios["upper"] < 1))).all()
        return set(ratios.query("p_adjusted < 0.05")["parameter"])

    assert sum(bool(find_significant(seed)) for seed in range(30)) <= 3
    changed = [find_significant(seed, destiny_median=66 * 1.15) for seed in range(10)]
    assert sum("destiny_median" in names for names in changed) >= 8


@pytest.mark.parametrize("share", [None, "div_time"])
def test_resampled_wells_give_ratios_of_independent_errors(share):
    counts = simulate_with_common_errors(0, "abcd")
    options = {"intervals": "wells", "resamples": 200, "share": share, "share_n0": False}
    result = lf.fit(counts, "cyton2", control="a", **options)
    rows = [get_parameter_row(result, "die_median", name) for name in "ab"]
    widths = [np.log(row["upper"] / row["lower"]) for row in rows]
    ratio = result.ratios.set_index(["condition", "parameter"]).loc["b", "die_median"]
    assert np.log(ratio["upper"] / ratio["lower"]) == pytest.approx(np.hypot(*widths), rel=0.1)
