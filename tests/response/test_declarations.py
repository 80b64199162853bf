import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lymphofit as lf
from lymphofit.response import MODELS, Prior
from tests.assertions import raises_input_error

HOURS = np.array([0, 3.0, 20, 41.5, 300])
TRUNCATED = stats.truncnorm(-1.5, np.inf, 30, 20)


@lf.response_model(
    lf.Parameter("n0", (10, 1e5)),
    lf.Parameter("loss_median", (5, 500), "h"),
    lf.Parameter("loss_sigma", (0.1, 2)),
)
def predict_decay(times, n0, loss_median, loss_sigma):
    return {"total": n0 * stats.lognorm.sf(times, loss_sigma, scale=loss_median)}


@pytest.mark.parametrize("model", [*MODELS.values(), predict_decay], ids=str)
def test_parameter_groups_partition_all_but_precursor_number(model):
    grouped = [name for group in model.parameter_groups for name in group.parameters]
    assert sorted(grouped) == sorted(p.name for p in model.parameters if not p.founders)


def test_timers_are_groups_with_a_distribution_in_time():
    timers = {timer.name: timer for timer in MODELS["cyton2"].timers}
    assert list(timers) == ["div0", "destiny", "die", "die0"]
    assert [name for name in timers if timers[name].is_death] == ["die", "die0"]
    assert timers["die"].describe_change(0.7) == "cells die earlier"
    assert "destiny" not in [timer.name for timer in MODELS["cyton"].timers]  # it counts divisions
    assert [timer.parameters for timer in predict_decay.timers] == [("loss_median", "loss_sigma")]


@pytest.mark.parametrize(
    ("model", "values", "law"),
    [
        ("cyton2", {"div0_median": 30, "div0_sigma": 0.4}, stats.lognorm(0.4, scale=30)),
        ("cyton2-normal-uncut", {"div0_mean": 30, "div0_sd": 20}, TRUNCATED),
        ("cyton2-normal", {"div0_mean": TRUNCATED.mean(), "div0_sd": TRUNCATED.std()}, TRUNCATED),
    ],
)
def test_timer_distribution_matches_scipy(model, values, law):
    timer = MODELS[model].timers[0]
    assert timer.compute_density(values, HOURS) == pytest.approx(law.pdf(HOURS), rel=1e-4)
    assert timer.compute_cdf(values, HOURS) == pytest.approx(law.cdf(HOURS), rel=1e-4)


def test_die0_is_inactive_if_all_cells_respond():
    find_inactive = MODELS["cyton2"].find_inactive_parameters
    assert find_inactive({"activated": 1}) == ["die0_median", "die0_sigma"]
    assert find_inactive({"activated": 0.9}) == find_inactive({}) == []


@pytest.mark.parametrize("prior", [Prior(5, 0), Prior(50, 1)])
def test_invalid_prior_raises_input_error(prior):
    with raises_input_error("response.bad_prior", "rate"):
        lf.Parameter("rate", (1, 10), prior=prior)


def test_fit_of_decorated_model_survives_pickling():
    times = np.arange(0, 100, 12).repeat(2)
    counts = 5000 * stats.lognorm.sf(times, 0.6, scale=40) * np.resize([0.97, 1.03], times.size)
    table = pd.DataFrame({"time": times, "group": "total", "count": counts})
    result = lf.fit(table, model=predict_decay, starts=4, intervals="wald")
    copy = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(copy.predict([30]), result.predict([30]))


def test_kernels_compile_without_writable_cache():
    """A function without a source file has no cache directory, as on a read-only installation."""
    script = (
        "from lymphofit.arrays import compile_kernel; print(compile_kernel(lambda x: 2 * x)(21))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert process.stdout.strip() == b"42"
