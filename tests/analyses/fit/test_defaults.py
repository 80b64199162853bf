"""A fit's defaults: invariance to the unit of counts, shared precursors, and statuses."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lymphofit as lf
from tests.assertions import raises_input_error
from tests.experiments import get_parameter_row, simulate_condition, simulate_pair


def copy_initial_wells(source, counts):
    """Return `counts` with the time-0 wells of `source`."""
    start = source[source["time"] == 0].assign(condition=counts["condition"].iloc[0])
    return pd.concat([start, counts[counts["time"] > 0]])


def simulate_titration():
    """Simulate a and b with the same time-0 wells, c and d likewise, and e with its own."""
    a, b, c, d, e = (simulate_condition(seed, condition=name) for seed, name in enumerate("abcde"))
    return pd.concat([a, c, copy_initial_wells(a, b), copy_initial_wells(c, d), e])


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.floats(-6, 3), st.sampled_from(["3f", "ssr", "lognormal"]), st.sampled_from([1, 3]))
def test_timers_do_not_depend_on_count_unit(power, noise, replicates):
    cells = simulate_condition().query("replicate <= @replicates")
    scaled = cells.assign(count=cells["count"] * 10**power)
    expected, actual = (lf.fit(counts, noise=noise).parameters for counts in (cells, scaled))
    numbers = ["estimate", "lower", "upper"]
    expected.loc[expected["parameter"] == "n0", numbers] *= 10**power
    np.testing.assert_allclose(actual[numbers], expected[numbers], rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("share", [[], ["div_time"]])
def test_identical_time_0_wells_share_n0(share):
    result = lf.fit(simulate_titration(), "cyton2", share=share, control="a")
    n0 = {name: result.values(name)["n0"] for name in result.conditions}
    assert list(n0) == list("acbde")
    assert n0["a"] == n0["b"] and n0["c"] == n0["d"] and len(set(n0.values())) == 3
    assert set(result.ratios.query("parameter == 'n0'")["condition"]) == set("cde")
    assert result.verdict.select("fit.precursors_shared")[0].values == {"parameters": ["n0"]}
    assert all(get_parameter_row(result, "n0", name)["status"] == "ok" for name in n0)


@pytest.mark.parametrize(
    "options", [{"share_n0": False}, {"per_condition": {"b": {"bounds": {"n0": (1e3, 1e5)}}}}]
)
def test_options_disable_sharing_of_n0(options):
    result = lf.fit(
        simulate_titration(), "cyton2", condition=["a", "b"], intervals="none", **options
    )
    assert result.values("a")["n0"] != result.values("b")["n0"]


def test_likelihood_names_each_shared_n0_once():
    likelihood, result = (
        lf.LogLikelihood(simulate_titration(), "cyton2"),
        lf.fit(simulate_titration(), "cyton2"),
    )
    assert [name for name in likelihood.names if "n0" in name] == ["n0[a]", "n0[c]", "n0[e]"]
    keys = (name.rstrip("]").split("[") for name in likelihood.names)
    best = [result.values(condition)[name] for name, condition in keys]
    assert likelihood(best) == pytest.approx(result.scores.log_likelihood)


def test_very_wide_closed_interval_is_unidentified():
    @lf.response_model(lf.Parameter("level", (1e-3, 1e9)))
    def predict_log_level(times, level):
        return {"total": 1000 + 10 * np.log(level) + 0 * times}

    wells = np.random.default_rng(0).normal(1070, 40, 12)
    table = pd.DataFrame({"time": np.repeat([1, 2, 3, 4], 3), "total": wells})
    row = lf.fit(table, predict_log_level).parameters.iloc[0]
    assert row["open"] == "" and row["upper"] > 10 * row["lower"]
    assert row["status"] == "unidentified"


@pytest.mark.parametrize(("sd", "status"), [(2, "unidentified"), (200, "ok")])
def test_interval_closed_by_prior_is_unidentified(sd, status):
    @lf.response_model(lf.Parameter("level", (0, 5000), prior=lf.Prior(1000, sd)))
    def predict_level(times, level):
        return {"total": level + 0 * times}

    wells = np.random.default_rng(0).normal(1000, 40, 12)
    table = pd.DataFrame({"time": np.repeat([1, 2, 3, 4], 3), "total": wells})
    assert lf.fit(table, predict_level).parameters["status"].tolist() == [status]


def list_user_bounds(result):
    messages = result.verdict.select("fit.unidentified")
    cases = [case for message in messages for case in message.values["cases"]]
    return [bound for case in cases for bound in case["user_bounds"]]


def test_user_bound_that_ends_an_interval_is_reported():
    options = {"bounds": {"die_median": (20, 500)}}
    result = lf.fit(simulate_condition(die_median=1e5), "cyton2", **options)
    assert get_parameter_row(result, "die_median")["status"] != "ok"
    assert list_user_bounds(result) == [500]
    assert not list_user_bounds(lf.fit(simulate_condition(), **options))


def test_donors_are_not_compared_as_replicate_wells():
    counts = pd.concat(simulate_pair(seed).assign(donor=f"d{seed}") for seed in range(2))
    with raises_input_error("fit.control_spans_units", "lf.study", "unit='donor'"):
        lf.fit(counts, control="a")
    (warning,) = lf.fit(counts, "cyton2", control="a / d0").verdict.select("fit.pseudoreplication")
    assert warning.values == {"unit": "donor"}
