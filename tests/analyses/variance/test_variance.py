import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import lymphofit as lf
from lymphofit.analyses.variance.report import variance_report
from lymphofit.analyses.variance.run import variance
from lymphofit.counts import read_counts
from lymphofit.errors import InputError
from lymphofit.measurement.variance.checks import run_lilliefors_test
from lymphofit.measurement.variance.suspects import find_suspect_wells
from tests.assertions import raises_input_error
from tests.experiments import TRUTH


def simulate_counts(beta=1.4, alpha=0.5, times=40, replicates=3, well_noise_fraction=0.0, seed=0):
    """Simulate eight generations; `well_noise_fraction` of the variance is common to a well."""
    rng = np.random.default_rng(seed)
    shape = (times, replicates, 8)
    mean = np.exp(rng.uniform(6, 11, (times, 1, 8)))
    noise = np.sqrt(1 - well_noise_fraction) * rng.normal(size=shape)
    noise += np.sqrt(well_noise_fraction) * rng.normal(size=(times, replicates, 1))
    time, replicate, group = np.indices(shape).reshape(3, -1)
    count = (mean + noise * np.sqrt(alpha * mean**beta)).ravel()
    columns = {"time": time, "replicate": replicate + 1, "group": group, "count": count}
    return read_counts(pd.DataFrame(columns).assign(condition="WT"))


def test_power_law_matches_reference_on_public_data(shared):
    for expected in pd.read_csv(shared / "reference/counts.csv").itertuples():
        law = variance(shared / f"data/counts/tidy/{expected.name}.csv").laws.iloc[0]
        for name in ("samples_used", "alpha_ols", "alpha_corrected", "beta"):
            assert law[name] == pytest.approx(getattr(expected, name), rel=2e-5), expected.name


def test_statistics_match_scipy():
    tables = [simulate_counts(), simulate_counts(1.1, seed=1)]
    result, residuals = variance(tables), []
    for counts, law in zip(tables, result.laws.itertuples(), strict=True):
        samples = counts.assign(log=np.log(counts["count"])).groupby(["time", "group"])
        mean, sample_variance = samples["count"].mean(), samples["count"].var()
        line = stats.linregress(np.log(mean), np.log(sample_variance))
        t = stats.t.ppf(0.975, len(mean) - 2)
        residuals.append(np.log(sample_variance) - line.intercept - line.slope * np.log(mean))
        signs = stats.binomtest(int((residuals[-1] > 0).sum()), len(mean))
        log_correlation = stats.pearsonr(samples["log"].mean(), samples["log"].var())
        assert law.beta_upper == pytest.approx(line.slope + t * line.stderr)
        assert np.log(law.alpha_ols_lower) == pytest.approx(
            line.intercept - t * line.intercept_stderr
        )
        assert law.sign_p == pytest.approx(signs.pvalue)
        assert (law.pearson_r, law.pearson_p) == pytest.approx(
            stats.pearsonr(mean, sample_variance), abs=0, rel=1e-6
        )
        assert (law.pearson_log_r, law.pearson_log_p) == pytest.approx(
            log_correlation, abs=0, rel=1e-6
        )
    assert result.kruskal_p == pytest.approx(stats.kruskal(*residuals).pvalue)


def test_lilliefors_matches_statsmodels():
    from statsmodels.stats.diagnostic import lilliefors as reference

    values = np.random.default_rng(1).exponential(size=(30, 9))
    assert run_lilliefors_test(values) == pytest.approx(
        [reference(row)[1] for row in values], abs=0.02
    )


@pytest.mark.parametrize(
    ("alpha", "beta", "allowed"),
    [(900, 0, ["ssr"]), (2, 1, ["lvs"]), (0.002, 2, ["lognormal"]), (0.5, 1.4, [])],
)
def test_every_model_but_the_true_one_is_ruled_out(alpha, beta, allowed):
    law = variance(simulate_counts(beta, alpha)).laws.iloc[0]
    assert [name for name in ("ssr", "lvs", "lognormal") if not law[f"rules_out_{name}"]] == allowed


def test_sign_test_corrects_for_skew_of_small_samples():
    result = variance(simulate_counts(times=400))
    assert result.datasets[0].sign_test.expected_fraction == pytest.approx(
        np.exp(-np.exp(-np.euler_gamma))
    )
    assert result.laws["sign_p"][0] < 1e-6 < 0.01 < result.laws["sign_p_skewed"][0]


def test_normality_test_needs_six_replicates():
    assert variance(simulate_counts(replicates=5)).laws["normality_tested"][0] == 0
    law = variance(simulate_counts(replicates=6)).laws.iloc[0]
    assert law["normality_tested"] == 320 and 5 < law["normality_failed"] < 30


@pytest.mark.parametrize("fraction", [0, 0.6])
def test_generation_correlation_recovers_well_noise_fraction(fraction):
    table = variance(simulate_counts(times=200, well_noise_fraction=fraction)).correlations
    assert table["correlation"][:4].tolist() == pytest.approx([fraction] * 4, abs=0.07)


def test_exponent_is_fitted_at_each_time():
    early, late = (
        simulate_counts(1, times=1, replicates=60),
        simulate_counts(1.6, 0.1, 1, 60).assign(time=48),
    )
    table = variance(pd.concat([early, late])).exponents
    assert table["time"].tolist() == [0, 48]
    assert table["beta"].tolist() == pytest.approx([1, 1.6], abs=0.1)


def test_suspect_wells_are_flagged_and_kept():
    counts = simulate_counts()
    assert find_suspect_wells(counts) == []

    def select_well(time, replicate):
        return (counts["time"] == time) & (counts["replicate"] == replicate)

    counts.loc[select_well(1, 2), "count"] *= 4
    counts.loc[select_well(2, 1), "count"] = 0
    counts.loc[select_well(3, 3), "count"] = counts.loc[select_well(3, 1), "count"].to_numpy()
    result = variance(pd.concat([counts, counts[counts["time"] == 0].assign(condition="KO")]))
    assert result.suspects[["condition", "time", "replicate", "kind"]].to_numpy().tolist() == [
        ["WT", 1, 2, "outlying"],
        ["WT", 2, 1, "all zero"],
        ["WT", 3, 3, "copied"],
        *(["KO", 0, replicate, "shared"] for replicate in (1, 2, 3)),
    ]
    assert set(result.samples["n"]) == {3}
    assert result.beta == pytest.approx(variance(counts).beta)
    assert result.verdict.level == "warning" and "WT at 1 h, replicate 2" in str(result)
    assert result.verdict.select("variance.outlying_wells")[0].values["wells"] == (("WT", 1, 2),)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e3])
@pytest.mark.parametrize(
    ("time", "factor", "expected"), [(2, 7, [2]), (2, 1 / 7, [2]), (0, 7, [1, 2])]
)
def test_outlier_of_duplicates_is_flagged(time, factor, expected, unit):
    counts = simulate_counts(times=4, replicates=2)
    counts["count"] *= unit
    assert variance(counts).suspects.empty
    counts.loc[(counts["time"] == time) & (counts["replicate"] == 2), "count"] *= factor
    suspects = variance(counts).suspects
    assert suspects[["time", "replicate"]].to_numpy().tolist() == [
        [time, replicate] for replicate in expected
    ]


@pytest.mark.parametrize(("replicates", "expected"), [(2, {1, 2}), (3, {2}), (9, {2})])
def test_unstimulated_well_at_every_harvest_is_flagged(replicates, expected):
    counts = lf.simulate("cyton2", TRUTH, [0, 72, 96, 120, 144], 7, replicates=replicates)
    assert not find_suspect_wells(counts)
    is_unstimulated = counts["replicate"] == 2
    totals = counts.groupby(["time", "replicate"])["count"].transform("sum")
    counts.loc[is_unstimulated, "count"] = totals.where(counts["group"] == 0, 0)
    suspects = {(suspect.time, suspect.replicate) for suspect in find_suspect_wells(counts)}
    assert suspects == {(time, replicate) for time in (72, 96, 120, 144) for replicate in expected}


def test_equal_small_counts_are_not_copies():
    counts = pd.DataFrame({"time": 24, "gen0": [3, 3, 4], "gen1": [1, 1, 0]})
    assert find_suspect_wells(read_counts(counts)) == []


def test_report_supports_named_groups_at_one_time():
    counts = simulate_counts(times=6).query("group < 2")
    counts = counts.assign(
        condition=counts["time"], time=72, group=counts["group"].map(["GFP+", "total"].__getitem__)
    )
    result = variance(counts)
    assert result.laws["samples_used"][0] == 12
    assert len(variance_report(result).figures) == 2


def test_counts_without_replicates_raise_input_error():
    with raises_input_error("variance.too_few_samples"):
        variance(simulate_counts(replicates=1))


def test_command_writes_escaped_report(run, tmp_path):
    counts = simulate_counts().assign(condition="<script>alert(1)</script>")
    counts.loc[:7, "count"] = 0
    counts.to_csv(data := tmp_path / "=1+1.csv", index=False)
    outcome = run("variance", data, data, "--out", out := tmp_path / "out", "--figures", "svg")
    assert outcome.code == 0 and outcome.out.startswith(variance(data, data).verdict.headline[:40])
    saved = json.loads((out / "result.json").read_text(encoding="utf-8"))
    findings = saved["verdict"]["findings"]
    empty = [entry["values"] for entry in findings if entry["code"] == "variance.empty_wells"]
    assert [values["dataset"] for values in empty] == ["=1+1.csv", "=1+1.csv [2]"]
    assert saved["beta"] == pytest.approx(1.4, abs=0.1)
    assert saved["alpha_corrected"] / saved["alpha_ols"] == pytest.approx(np.exp(np.euler_gamma))
    assert pd.read_csv(out / "laws.csv")["dataset"].tolist() == ["'=1+1.csv", "'=1+1.csv [2]"]
    assert "<script>alert" not in (out / "report.html").read_text(encoding="utf-8")
    assert len(list(out.glob("*/*.svg"))) == 6
    assert run("variance", data, "--out", out).code == 2


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([np.nan, 0, 0, 1e-200, 0.5, 1, 7, 100.25, 1e15]), min_size=36, max_size=36
    ),
    st.sampled_from([2, 3, 6]),
)
@pytest.mark.filterwarnings("error")
def test_any_counts_give_a_report_or_an_input_error(values, replicates):
    frame = pd.DataFrame(np.reshape(values, (12, 3))).assign(time=np.arange(12) // replicates)
    try:
        result = variance(frame)
    except InputError as error:
        assert error.code == "variance.too_few_samples" or not np.nansum(values)
    else:
        assert json.loads(variance_report(result).files["result.json"])["beta"] == result.beta
