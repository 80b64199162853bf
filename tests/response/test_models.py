import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import lymphofit as lf
from lymphofit.arrays import compile_kernel
from lymphofit.labels import format_cli_label
from lymphofit.response import MODELS
from lymphofit.response.kernels import functions
from tests.assertions import raises_input_error
from tests.response.oracles import (
    integrate_by_quantiles,
    integrate_on_grid,
    simulate_cells,
    to_true_moments,
)

TIMES = np.array([0, 11.3, 24, 47.25, 71.9, 96, 130.5])
RENEWAL = {
    **{"n0": 1000, "div0_median": 35, "div0_sigma": 0.25, "die0_median": 70, "die0_sigma": 0.6},
    **{"div_median": 12, "div_sigma": 0.2, "die_median": 40, "die_sigma": 0.7},
}
FAMILY = {"n0": 1000, "div_time": 11, "activated": 0.8}
VALUES = {
    "cyton": RENEWAL | {"activated": 0.85, "destiny_mean": 4.2, "destiny_sd": 1.3},
    "admbp": RENEWAL | {"p_div0": 0.8, "p_div": 0.55},
    "cyton2": FAMILY
    | {"div0_median": 35, "div0_sigma": 0.25, "destiny_median": 65, "destiny_sigma": 0.2}
    | {"die_median": 90, "die_sigma": 0.5, "die0_median": 40, "die0_sigma": 0.7},
    "cyton2-normal-uncut": FAMILY
    | {"div0_mean": 35, "div0_sd": 20, "destiny_mean": 55, "destiny_sd": 22}
    | {"die_mean": 90, "die_sd": 60, "die0_mean": 30, "die0_sd": 25},
}
VALUES["cyton2-plus"] = VALUES["cyton2"] | {"div_sigma": 0.13, "div_slowing": 1.08}
# One of these untruncated normals has its centre before time 0.
UNTRUNCATED = VALUES["cyton2-normal-uncut"] | {"die0_mean": -20, "die0_sd": 40}
VALUES["cyton2-normal"] = to_true_moments(UNTRUNCATED)
SIGMAS = [
    (model, name)
    for model in ("cyton2", "cyton2-plus", "cyton", "admbp")
    for name in VALUES[model]
    if "sigma" in name
]


def predict_live(model, values, times=TIMES, last=6):
    return lf.predict(model, values, times, last)["live"].to_numpy().reshape(len(times), -1)


def compute_max_error(actual, expected):
    """Return the largest error relative to each time's total, which is floored at 0.01 cells."""
    return (np.abs(actual - expected).max(axis=1) / expected.sum(axis=1).clip(0.01)).max()


def compute_oracle_error(model, values, times, step=0.02):
    if model == "cyton2-plus":
        expected = integrate_by_quantiles(values, times, 6)
    else:
        expected = integrate_on_grid(model, values, times, 6, step)
    return compute_max_error(predict_live(model, values, times), expected)


@st.composite
def draw_values(draw, model):
    values = {}
    for p in MODELS[model].parameters:
        floats = st.floats(*np.log(p.bounds)).map(np.exp) if p.bounds[0] else st.floats(*p.bounds)
        values[p.name] = np.clip(draw(floats), *p.bounds)
    return values | {"n0": 1000.0} | ({"activated": 1.0} if model == "cyton2" else {})


@pytest.mark.parametrize("model", ["cyton", "cyton2"])
def test_predictions_match_reference_files(shared, model):
    for _, case in pd.read_csv(shared / f"reference/{model}_predictions.csv").groupby("case"):
        times = case["time"].unique()
        values = case.iloc[0][MODELS[model].names].to_dict()
        actual = predict_live(model, values, times, case["group"].max())
        assert compute_max_error(actual, case["live"].to_numpy().reshape(actual.shape)) < 1e-3


@pytest.mark.parametrize(("model", "sigma"), SIGMAS)
def test_narrow_timer_matches_oracle(model, sigma):
    values = VALUES[model] | {sigma: 0.02} | ({"activated": 1} if model == "cyton2" else {})
    times = np.array([24, 35.3, 40.2, 47.25, 70.4, 75.5])  # on the timers' edges
    assert compute_oracle_error(model, values, times) < 1e-3


@pytest.mark.parametrize("model", ["cyton2", "cyton2-plus", "cyton", "admbp"])
@settings(max_examples=25)
@given(data=st.data())
def test_any_values_within_bounds_match_oracle(model, data):
    values, times = data.draw(draw_values(model)), np.array([7.1, 24, 47.25, 80])
    step = 0.002 if model == "cyton2" else 0.025
    assert compute_oracle_error(model, values, times, step) < 0.01


def test_cyton2_plus_equals_cyton2_at_neutral_values():
    expected = predict_live("cyton2", VALUES["cyton2"])
    assert predict_live("cyton2-plus", VALUES["cyton2"]) == pytest.approx(expected)


def test_narrow_first_division_long_before_destiny_matches_oracle():
    changes = {"activated": 1, "div0_median": 5.5, "div0_sigma": 0.05, "div_time": 31}
    assert compute_oracle_error("cyton2", VALUES["cyton2"] | changes, TIMES, 0.002) < 1e-3


@pytest.mark.parametrize("model", VALUES)
def test_every_state_matches_single_cell_simulation(model):
    rng, values = (
        np.random.default_rng(1),
        UNTRUNCATED if model == "cyton2-normal" else VALUES[model],
    )
    runs = 1000 * np.array([simulate_cells(model, values, TIMES, 4, 4000, rng) for _ in range(25)])
    table = lf.predict(model, VALUES[model], TIMES, 4)
    actual = table[["live", "quiescent", "dead"]].to_numpy().T.reshape(runs.shape[1:])
    tolerance = 5 * runs.std(axis=0, ddof=1) / np.sqrt(len(runs)) + 0.5
    assert np.all(np.abs(actual - runs.mean(axis=0)) < tolerance)


@pytest.mark.parametrize(
    ("model", "change"), [*((m, {}) for m in VALUES), *((m, {s: 0.02}) for m, s in SIGMAS)]
)
def test_jacobian_matches_finite_differences(model, change):
    response = MODELS[model]
    vector, free = response.build_vector(VALUES[model] | change), np.arange(len(response.names))
    groups = [0, 1, 2, 3, 4, "total", "quiescent", "dead"]
    exact = response.predict_batch(vector[None], TIMES, groups, free)[0]
    steps = 1e-5 * np.diag(vector)
    up, down = (
        response.predict_batch(vector + n, TIMES, groups, free)[..., 0] for n in (steps, -steps)
    )
    by_log = np.moveaxis(up - down, 0, -1) / 2e-5
    scale = np.abs(exact[..., 0]).max(axis=1)[:, None, None] + np.abs(by_log)
    assert np.all(np.abs(exact[..., 1:] * vector - by_log) < 2e-3 * scale)


@pytest.mark.parametrize("model", VALUES)
@given(last=st.integers(0, 12))
def test_pooling_preserves_total(model, last):
    pooled, unpooled = (predict_live(model, VALUES[model], last=g).sum(axis=1) for g in (last, 40))
    assert pooled == pytest.approx(unpooled, rel=1e-4)


def test_normal_sd_above_nine_tenths_of_mean_raises_input_error():
    with raises_input_error("response.inconsistent_values", "die_sd", "95", "90"):
        predict_live("cyton2-normal", VALUES["cyton2-normal"] | {"die_mean": 100, "die_sd": 95})


def test_cohort_total_is_conserved_without_death():
    values = VALUES["cyton"] | {"die0_median": 1e6, "die_median": 1e6, "destiny_mean": 12}
    cohorts = predict_live("cyton", values, last=40) @ 0.5 ** np.arange(41)
    assert cohorts == pytest.approx(1000, rel=1e-3)


@pytest.mark.parametrize("model", VALUES)
@given(data=st.data())
def test_extreme_values_give_finite_counts_or_input_error(model, data):
    names, extremes = st.sampled_from(list(VALUES[model])), st.sampled_from([0, 1e-12, 1e-6, 1e15])
    values = VALUES[model] | data.draw(st.dictionaries(names, extremes, max_size=3))
    try:
        cells = predict_live(model, values)
    except lf.InputError as error:
        assert error.remedy
    else:
        assert np.all(np.isfinite(cells) & (cells >= 0))


@compile_kernel
def _evaluate_special_functions(x, shape):
    tail = functions.compute_normal_tail(x, functions.compute_normal_pdf(x))
    gamma_tail = functions.compute_gamma_tail(shape, abs(x) + 0.01)[0]
    return functions.exp(x), functions.log(shape), tail, gamma_tail


@given(st.floats(-30, 30), st.floats(1e-3, 300))
def test_special_functions_match_scipy(x, shape):
    expected = np.exp(x), np.log(shape), special.ndtr(-x), special.gammaincc(shape, abs(x) + 0.01)
    tolerance = 0 if shape != 1 else 1e-12
    assert _evaluate_special_functions(x, shape) == pytest.approx(expected, rel=1e-8, abs=tolerance)


@pytest.mark.parametrize(
    ("change", "code", "fragment"),
    [
        ({"div_tim": 9}, "unknown_name", "'div_time'?"),
        ({"die_sigma": -1}, "response.bad_value", "1e-06"),
        ({"activated": 2}, "response.bad_value", "0 to 1"),
        ({"div_time": 0.001, "destiny_median": 500}, "simulate.overflow", ""),
    ],
)
def test_invalid_values_raise_input_error(change, code, fragment):
    with raises_input_error(code, fragment):
        lf.predict("cyton2", VALUES["cyton2"] | change, TIMES, 4)


def test_missing_value_error_names_the_setting():
    with raises_input_error("response.missing_values") as raised:
        lf.predict("cyton2", {"n0": 1000}, TIMES, 4)
    assert "--set div0_median=VALUE" in raised.value.render(format_cli_label)
