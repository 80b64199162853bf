"""`fit` recovers known values, and honours its options."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import lymphofit as lf
from lymphofit.measurement.noise import NOISES
from lymphofit.response import MODELS
from tests.assertions import raises_input_error
from tests.experiments import TIMES, TRUTH, get_parameter_row, simulate_condition, simulate_pair


def predict_counts(**changes):
    cells = lf.predict("cyton2", TRUTH | changes, TIMES, 7)
    return cells[["time", "group", "live"]].rename(columns={"live": "count"})


@pytest.mark.parametrize("noise", ["3f", "ssr", "lognormal"])
def test_exact_counts_recover_true_values(noise):
    result = lf.fit(predict_counts(), "cyton2", noise)
    assert result.values() == pytest.approx(TRUTH | {"activated": 1}, rel=1e-3)
    assert "fit.noise_law_assumed" in result.verdict.codes


@settings(max_examples=15)
@given(
    div0=st.floats(25, 60),
    destiny_factor=st.floats(1.3, 2),
    div_time=st.floats(7, 20),
    seed=st.integers(0, 99),
)
def test_search_needs_no_starting_values(div0, destiny_factor, div_time, seed):
    changes = {"div0_median": div0, "destiny_median": div0 * destiny_factor, "div_time": div_time}
    estimates = lf.fit(predict_counts(**changes), seed=seed, intervals="none").values()
    assert {name: estimates[name] for name in changes} == pytest.approx(changes, rel=0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("noise", NOISES)
def test_every_response_model_fits_under_every_noise_model(model, noise):
    result = lf.fit(simulate_condition(), model, noise, starts=4)
    table = result.parameters.query("status != 'locked'")
    assert np.isfinite(result.scores.aicc)
    assert table["estimate"].between(table["lower"], table["upper"]).all()
    assert (table["lower"] < table["upper"]).all()


@pytest.mark.parametrize(
    "options",
    [
        {"starts": 60, "condition": "a"},
        {},
        {"share": "div_time"},
        {"intervals": "bootstrap", "resamples": 250, "condition": "a"},
    ],
)
def test_estimates_do_not_depend_on_jobs(options):
    serial, parallel = (lf.fit(simulate_pair(), seed=3, jobs=jobs, **options) for jobs in (1, 2))
    pd.testing.assert_frame_equal(serial.parameters, parallel.parameters, check_exact=True)


def test_joint_optimum_matches_slsqp():
    counts, options = simulate_pair(die_median=130), {"share": ["div_time", "n0"], "noise": "ssr"}
    options["model"] = "cyton2"
    result, likelihood = lf.fit(counts, **options), lf.LogLikelihood(counts, **options)
    start = np.log([TRUTH[name.split("[")[0]] for name in likelihood.names])
    best = optimize.minimize(
        lambda x: -likelihood(np.exp(x)),
        start,
        method="SLSQP",
        bounds=np.log(likelihood.bounds * [1.01, 0.99]),
    )
    assert result.scores.log_likelihood == pytest.approx(-best.fun, abs=0.01)
    assert result.values("a")["div_time"] == result.values("b")["div_time"]
    assert result.scores.k == 14 + 1


def test_locks_and_bounds_are_applied():
    result = lf.fit(simulate_condition(), lock={"n0": 7500}, bounds={"div_time": (12, 20)})
    assert get_parameter_row(result, "n0")[["estimate", "status"]].tolist() == [7500, "locked"]
    assert get_parameter_row(result, "div_time")[["estimate", "status"]].tolist() == [
        12,
        "at-bound",
    ]
    warnings = [message.values for message in result.verdict.select("fit.unidentified")]
    (case,) = next(values["cases"] for values in warnings if values["parameter"] == "div_time")
    assert (case["state"], case["user_bounds"]) == ("user_bound", (12,))


def test_bounds_free_the_activated_fraction():
    counts = simulate_condition(activated=0.6, die0_median=150, die0_sigma=0.3)
    result = lf.fit(counts, "cyton2", bounds={"activated": (0, 1)})
    assert result.values()["activated"] == pytest.approx(0.6, abs=0.08)
    assert "die0_median" in result.values()
    assert "die0_median" not in lf.fit(counts, "cyton2").values()


def test_fully_locked_fit_scores_the_locked_values():
    result = lf.fit(simulate_condition(), "cyton2", lock=TRUTH | {"kappa": 2})
    assert set(result.parameters["status"]) == {"locked"}
    assert result.scores.k == 2
    assert result.predictions["predicted"].to_numpy() == pytest.approx(
        predict_counts()["count"].to_numpy(), abs=1e-6
    )


def test_settings_file_sets_condition_locks_and_exclusions(tmp_path):
    counts = simulate_pair()
    is_outlier = counts.eval("condition == 'b' and time == 64 and replicate == 2")
    (tmp_path / "fit.toml").write_text(
        'format_version = 2\nnoise = "ssr"\n[lock]\nn0 = 7000\n[per_condition.b.lock]\nn0 = 9000\n'
        '[[exclude]]\ncondition = "b"\ntime = 64\nreplicate = 2\n'
    )
    result = lf.fit(
        counts.assign(count=counts["count"].mask(is_outlier, 1e7)), config=tmp_path / "fit.toml"
    )
    expected = lf.fit(counts[~is_outlier], noise="ssr", condition="b", lock={"n0": 9000})
    assert result.values("a")["n0"] == 7000
    assert result.values("b") == expected.values()
    assert lf.fit(counts, config=tmp_path / "fit.toml", lock={"n0": 5}).values("b")["n0"] == 5


def test_copied_wells_add_no_precision_to_joint_fit():
    counts = simulate_pair()
    once = counts.query("not (condition == 'b' and time == 0)")
    copied = pd.concat([once, once.query("time == 0").assign(condition="b")])
    single, double = (lf.fit(table, share="n0") for table in (once, copied))
    assert double.scores.n == pytest.approx(single.scores.n, abs=24)  # zeros are not copies
    limits = ["estimate", "lower", "upper"]
    assert get_parameter_row(double, "n0")[limits].tolist() == pytest.approx(
        get_parameter_row(single, "n0")[limits].tolist(), rel=0.005
    )
    assert "variance.shared_wells" in double.verdict.codes


def test_named_groups_are_fitted():
    cells = lf.predict("cyton2", TRUTH, TIMES, 0).rename(columns={"live": "total"})
    counts = cells.melt("time", ["total", "quiescent", "dead"], "group", "count")
    result = lf.fit(counts, "cyton2", lock={"div_time": 10, "div0_sigma": 0.25}, starts=6)
    assert result.values() == pytest.approx(TRUTH | {"activated": 1}, rel=0.02)


def test_failed_condition_does_not_stop_the_others():
    short = simulate_condition(times=[0], condition="short")
    empty = simulate_condition(condition="empty").assign(count=0.0)
    result = lf.fit(pd.concat([simulate_condition(), short, empty]))
    assert result.conditions == ["a"]
    messages = result.verdict.select("fit.condition_failed")
    assert [message.values["conditions"] for message in messages] == [["empty"], ["short"]]
    with raises_input_error("fit.too_few_samples", result.failures["short"]):
        lf.fit(short)


@pytest.mark.parametrize(
    ("options", "code", "fragment"),
    [
        ({"lock": {"n1": 5}}, "unknown_name", "'n1'"),
        ({"share": ["div_tme"]}, "unknown_name", "'div_time'"),
        ({"condition": "c"}, "unknown_name", "condition 'c'"),
        ({"control": "c"}, "unknown_name", "condition 'c'"),
        ({"bounds": {"n0": (9, 1)}}, "parameterisation.reversed_bounds", "n0"),
        ({"bounds": {"n0": (1, 9)}, "lock": {"n0": 3}}, "parameterisation.lock_and_bounds", "n0"),
        ({"lock": {"kappa": -1}}, "measurement.bad_dispersion", "kappa"),
        ({"exclude": [{"time": 25}]}, "counts.no_such_well", "25"),
        ({"bounds": {"die0_median": (9, 99)}}, "parameterisation.inactive", "die0_median"),
        ({"share": "activated"}, "parameterisation.shared_lock", "activated"),
        ({"control": "a", "condition": "a"}, "fit.only_control", ""),
        ({"lock": ["n0"]}, "fit.not_a_dictionary", "lock"),
        ({"starts": 0}, "fit.invalid_setting", "starts"),
        ({"sed": 1}, "unknown_name", "'seed'"),
        ({"model": "cyton3"}, "unknown_name", "'cyton3'"),
        ({"intervals": "exact"}, "unknown_name", "'exact'"),
    ],
)
def test_invalid_options_raise_coded_errors(options, code, fragment):
    with raises_input_error(code, fragment):
        lf.fit(simulate_pair(), **{"model": "cyton2"} | options)


def test_keywords_match_fields_of_settings():
    parameters = signature(lf.fit).parameters
    others = {"counts", "config", "ranges", "progress", "unknown"}
    assert parameters.keys() - others == set(lf.Settings.__struct_fields__)
    assert all(parameters[name].default is None for name in lf.Settings.__struct_fields__)


@pytest.mark.parametrize("analyse", [lf.fit, lf.cohort])
def test_times_in_days_without_unit_are_rejected(analyse):
    counts = simulate_condition().eval("time = time / 24")
    with raises_input_error("counts.times_in_days"):
        analyse(counts)
    named = counts.rename(columns={"time": "time (days)"})
    assert analyse(named).verdict.headline == analyse(simulate_condition()).verdict.headline


def test_numeric_condition_names_are_accepted():
    counts = simulate_pair().replace({"condition": {"a": "0", "b": "0.5"}})
    result = lf.fit(counts, control=np.int64(0), per_condition={0.5: {"lock": {"N0": 9000}}})
    assert result.values(0.5)["n0"] == 9000
    assert "condition" not in lf.predict(result, condition=0)


def test_cluster_gives_identical_estimates():
    distributed = pytest.importorskip("distributed")
    from lymphofit.parallel import use_cluster

    cases = [{}, {"condition": "a", "starts": 60, "intervals": "bootstrap", "resamples": 200}]
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as cluster:
        with use_cluster(cluster.scheduler_address):
            remote = [lf.fit(simulate_pair(), **options) for options in cases]
        assert cluster.scheduler.n_tasks >= 2
    for result, options in zip(remote, cases, strict=True):
        local = lf.fit(simulate_pair(), jobs=1, **options)
        pd.testing.assert_frame_equal(result.parameters, local.parameters, check_exact=True)
