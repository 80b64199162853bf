"""Data that show only part of the response: relative counts, totals, no division."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import lymphofit as lf
from lymphofit.inference.intervals.resampling import simulate_errors
from lymphofit.inference.model_adapter import adapt_model_to_samples
from lymphofit.measurement.samples import Samples
from lymphofit.response import MODELS
from tests.assertions import raises_input_error
from tests.experiments import TIMES, TRUTH, get_parameter_row, simulate_condition, simulate_pair

DIVISION = ("div0_median", "destiny_median", "div_time")


def is_covered(result, name, truth, condition="a"):
    row = get_parameter_row(result, name, condition)
    return row["status"] == "ok" and row["lower"] < truth < row["upper"]


def has_finding_and_no_warning(result, code):
    return code in result.verdict.codes and result.verdict.level != "warning"


def get_unpooled_generations(result):
    messages = result.verdict.select("fit.last_generation_unpooled")
    return [message.values["generation"] for message in messages]


def to_relative(counts, total=100):
    sums = counts.groupby(["condition", "time", "replicate"])["count"].transform("sum")
    return counts.assign(count=total * counts["count"] / sums)


def simulate_non_dividing(condition="a"):
    """Simulate undivided cells with a median life of 40 h, of which the next gate catches 2%."""
    rng, hours = np.random.default_rng(0), np.repeat([0, 12, 24, 40, 52, 76, 96], 3)
    alive = 9000 * stats.lognorm.sf(hours, 0.5, scale=40) * rng.normal(1, 0.05, hours.size)
    wells = {"Gen 0": alive, "Gen 1": 0.02 * alive, "Gen 2": rng.poisson(3, hours.size), "Gen 3": 0}
    return lf.read_counts(pd.DataFrame({"condition": condition, "time": hours, **wells}))


def sum_generations(counts):
    wells = counts.groupby(["condition", "time", "replicate"], as_index=False)["count"]
    return wells.sum().assign(group="total")


@settings(max_examples=20)
@given(total=st.sampled_from([None, 1, 100]), pooled=st.booleans(), last=st.integers(1, 7))
def test_adapted_model_matches_pooling_and_normalisation(total, pooled, last):
    model, times, groups = MODELS["cyton2"], np.array(TIMES, float), tuple(range(last + 1))
    values = TRUTH | {"activated": 0.7, "die0_median": 60, "die0_sigma": 0.5}
    unpooled = lf.predict(model, values, times, 30)["live"].to_numpy().reshape(times.size, -1)
    expected = unpooled[:, : last + 1].copy()
    expected[:, last] += pooled * unpooled[:, last + 1 :].sum(axis=1)
    expected *= 1 if total is None else total / expected.sum(axis=1, keepdims=True)

    samples = Samples("a", times, groups, expected[..., None], None, total, pooled)
    adapted = adapt_model_to_samples(model, samples)
    vector, free = model.build_vector(values), np.arange(len(model.names))
    cells = adapted.predict_batch(vector[None], times, groups, free)[0]
    assert cells[..., 0] == pytest.approx(expected, rel=1e-6, abs=1e-9)
    steps = 1e-5 * np.diag(vector)
    up, down = (
        adapted.predict_batch(vector + step, times, groups, free)[..., 0]
        for step in (steps, -steps)
    )
    log_slopes = np.moveaxis(up - down, 0, -1) / 2e-5
    assert cells[..., 1:] * vector == pytest.approx(log_slopes, abs=2e-3 * expected.max())


@pytest.mark.parametrize("total", [1, 100, 88])
def test_relative_counts_identify_division_but_not_survival(total):
    result = lf.fit(to_relative(simulate_condition(kappa=1), total))
    assert all(is_covered(result, name, TRUTH[name]) for name in DIVISION)
    for name in ("n0", "die_median", "die_sigma", "die0_median"):
        assert get_parameter_row(result, name)["status"] == "unidentified"
        assert np.isnan(get_parameter_row(result, name)["estimate"]) and name not in result.values()
    assert has_finding_and_no_warning(result, "fit.relative_counts")
    assert result.quantities["quantity"].tolist() == ["mean_divisions"]
    assert result.predict([30, 80]).groupby("time")["predicted"].sum().tolist() == pytest.approx(
        [1 if total == 1 else 100] * 2
    )
    with raises_input_error("response.missing_values", "die_median"):
        lf.predict(result, {"n0": 8000})


def test_relative_counts_detect_destiny_change_and_omit_death():
    result = lf.fit(
        to_relative(simulate_pair(kappa=1, destiny_median=80, die_median=60)), control="a"
    )
    assert result.ratios.query("p_adjusted < 0.05")["parameter"].tolist() == ["destiny_median"]
    assert not result.ratios["parameter"].str.contains("die|n0").any()


def test_mixed_count_units_are_rejected():
    counts = pd.concat([simulate_condition(), to_relative(simulate_condition(1, condition="b"))])
    with raises_input_error("fit.mixed_units", " in b,"):
        lf.fit(counts)
    assert lf.fit(counts, condition="a").values() == lf.fit(simulate_condition()).values()


def test_gaps_between_gates_leave_death_unidentified(shared):
    result = lf.fit(shared / "faults/fits/pct_gaps.csv")
    assert is_covered(result, "div0_median", 38, "WT") and is_covered(
        result, "destiny_median", 62, "WT"
    )
    assert get_parameter_row(result, "die_median", "WT")["status"] == "unidentified"


@pytest.mark.parametrize("model", ["cyton2-plus", "cyton2", "cyton", "admbp"])
def test_non_dividing_cells_get_a_survival_curve(model):
    result = lf.fit(simulate_non_dividing(), model)
    assert is_covered(result, "die0_median", 40) and "div0_median" not in result.values()
    assert result.verdict.codes[0] == "fit.survival" and result.verdict.level != "warning"
    assert lf.predict(result, times=[40])["live"].sum() == pytest.approx(4500, rel=0.1)


def test_non_dividing_control_leaves_other_conditions_unchanged():
    counts = pd.concat([simulate_condition(kappa=1), simulate_non_dividing("none")])
    result = lf.fit(counts, share="div_time", bounds={"div0_median": (10, 90)}, control="none")
    assert is_covered(result, "div0_median", TRUTH["div0_median"])
    assert has_finding_and_no_warning(result, "fit.survival")
    assert result.verdict.select("fit.survival")[0].values["conditions"] == ["none"]


def test_rare_response_is_fitted():
    counts = simulate_condition(kappa=1, activated=0.05, die0_median=60, die0_sigma=0.5)
    assert lf.fit(counts).values()["activated"] == pytest.approx(0.05, rel=0.3)


@pytest.mark.parametrize("times", [TIMES, [0, 40, 76, 120, 144]])
def test_totals_identify_curve_and_peak(times):
    result = lf.fit(sum_generations(simulate_condition(times=times, kappa=0)))
    peak = lf.predict("cyton2", TRUTH, np.arange(145), 0)["live"].max()
    row = result.quantities.set_index("quantity").loc["peak_cells"]
    assert row["lower"] < peak < row["upper"]
    assert get_parameter_row(result, "div_time")["status"] != "ok"
    assert has_finding_and_no_warning(result, "fit.totals_only")


def test_falling_totals_get_a_survival_curve():
    result = lf.fit(sum_generations(simulate_non_dividing()))
    assert is_covered(result, "die0_median", 40)
    assert result.verdict.select("fit.survival")[0].values["has_totals_only"]


@pytest.mark.parametrize("model", ["cyton2-plus", "cyton2"])
def test_missing_generations_are_detected(model):
    counts = simulate_condition(kappa=1).query("group <= 4")
    result = lf.fit(counts, model)
    assert all(is_covered(result, name, TRUTH[name]) for name in (*DIVISION, "die_median"))
    assert get_unpooled_generations(result) == [4]
    assert not get_unpooled_generations(lf.fit(counts, model, last_pooled=True))


def test_large_pooled_last_generation_stays_pooled():
    result = lf.fit(lf.simulate("cyton2", TRUTH, TIMES, 4, kappa=1))
    assert is_covered(result, "destiny_median", TRUTH["destiny_median"], "simulated")
    assert "fit.last_generation_ambiguous" not in result.verdict.codes
    assert result.verdict.level != "warning"


def test_model_error_does_not_unpool_real_data(shared):
    assert not get_unpooled_generations(lf.fit(shared / "data/counts/tidy/bimko.csv"))


def test_report_labels_relative_counts():
    counts = to_relative(
        pd.concat(
            [simulate_pair(kappa=1).query("group <= 4"), simulate_non_dividing("unstimulated")]
        )
    )
    page = lf.fit_report(lf.fit(counts)).html()
    assert "Share of the well" in page


@pytest.mark.parametrize(
    "counts",
    [
        to_relative(simulate_condition()),
        simulate_non_dividing(),
        simulate_condition(kappa=1).query("group <= 4"),
    ],
)
def test_saved_fit_keeps_observation_flags(counts, tmp_path):
    result = lf.fit(counts)
    result.save(tmp_path / "fit.json")
    assert result.settings == lf.Settings()  # inferred flags must not carry over to other data
    loaded = lf.load(tmp_path / "fit.json")
    assert str(loaded.verdict) == str(result.verdict)
    pd.testing.assert_frame_equal(loaded.parameters, result.parameters)
    pd.testing.assert_frame_equal(loaded.predict([60]), result.predict([60]))


def test_cyton2_reports_contradicting_data():
    half = simulate_condition(activated=0.5, die0_median=110, die0_sigma=0.5)
    (caveat,) = lf.fit(half, "cyton2").verdict.select("fit.unreliable")
    assert caveat.values["reasons"]["fit.model_contradicted"]["model"] == "Cyton2"
    assert "fit.model_contradicted" not in lf.fit(simulate_condition(), "cyton2").verdict.codes


def test_wide_normal_timer_reports_truncated_mean_and_sd():
    distribution = stats.truncnorm(-0.1, np.inf, 6, 60)
    values = {"div0_mean": 40, "div0_sd": 9, "destiny_mean": 66, "destiny_sd": 10, "div_time": 10}
    values |= {"n0": 8000, "die_mean": 6, "die_sd": 60}
    cells = lf.predict("cyton2-normal-uncut", values, TIMES, 7)
    counts = cells[["time", "group", "live"]].rename(columns={"live": "count"})
    estimates = lf.fit(counts, "cyton2-normal").values()
    assert (estimates["die_mean"], estimates["die_sd"]) == pytest.approx(
        (distribution.mean(), distribution.std()), rel=1e-3
    )


def test_format_1_settings_keep_untruncated_means(tmp_path):
    config = tmp_path / "old.toml"
    config.write_text('format_version = 1\nmodel = "cyton2-normal"\n[lock]\ndie_mean = 3\n')
    assert lf.fit(simulate_condition(), config=config).model.name == "cyton2-normal-uncut"


def test_bootstrap_of_relative_counts_keeps_well_totals(monkeypatch):
    drawn_totals = []

    def record_totals(*arguments):
        (wells,) = drawn = simulate_errors(*arguments)
        drawn_totals.append(np.median(wells.sum(axis=2), axis=(0, 2)))
        return drawn

    monkeypatch.setattr("lymphofit.inference.intervals.simulate_errors", record_totals)
    result = lf.fit(
        to_relative(simulate_condition()), "cyton2", intervals="bootstrap", resamples=100, jobs=1
    )
    assert drawn_totals[0] == pytest.approx(100, rel=0.05)
    assert is_covered(result, "div_time", TRUTH["div_time"])


def test_incomplete_percentages_show_missing_generations():
    percent = to_relative(simulate_condition())
    result = lf.fit(percent[percent["group"] <= 4], intervals="none")
    assert get_unpooled_generations(result) == [4]
