from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.analyses.fit.run import build_plan
from lymphofit.inference.curves import predict_curves
from lymphofit.inference.intervals import Method, compute_intervals
from lymphofit.inference.optimum import find_optimum
from lymphofit.inference.summary import build_estimates
from lymphofit.inference.uncertainty.common import CommonError
from lymphofit.measurement.error_model import ErrorModel
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.measurement.power_law import PowerLaw
from lymphofit.parameterisation import Slope, build_parameter_map, resolve_bounds
from tests.experiments import TRUTH, simulate_condition

DOSES = np.arange(4.0)
DIE_MEDIANS = 100 * np.exp(-0.15 * DOSES)


def build_dose_problem(sharing, slopes=()):
    counts = pd.concat(
        simulate_condition(index, kappa=0, condition=f"dose {index}", die_median=death)
        for index, death in enumerate(DIE_MEDIANS)
    )
    problem = build_plan(counts, "cyton2").build_problems(joint=True)[0][0]
    bounds = resolve_bounds(problem.model, problem.conditions, [[]] * len(DOSES))
    parameter_map = build_parameter_map(problem.model, bounds, sharing, slopes)
    return replace(problem, parameter_map=parameter_map)


def test_slope_term_recovers_dose_dependence():
    problem = build_dose_problem(
        {"die_median": [DOSES >= 0]}, [Slope("die_median", DOSES, (-1, 1))]
    )
    optimum = find_optimum(problem, start_count=8, seed=0)
    assert problem.parameter_map.coefficient_count == 7 * len(DOSES) + 2
    assert optimum.point[:, -1] == pytest.approx(-0.15, abs=0.02)

    index = problem.model.names.index("die_median")
    intervals = compute_intervals(optimum, problem.noise, CommonError(), Method())
    for estimate, truth in zip(build_estimates(optimum, intervals), DIE_MEDIANS, strict=True):
        interval = estimate.uncertainty.intervals[index]
        assert 0.85 * truth < interval.lower < truth < interval.upper < 1.15 * truth


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("ab-"), min_size=4, max_size=4))
def test_values_are_equal_only_where_shared(labels):
    masks = [np.array(labels) == label for label in "ab" if label in labels]
    parameter_map = build_dose_problem({"div_time": masks}).parameter_map
    size = parameter_map.coefficient_count
    assert size == 7 * len(DOSES) + len(masks) + labels.count("-")
    values = parameter_map.compute_values(parameter_map.build_point(np.linspace(1, 2, size)))[:, 7]
    for first, second in zip(*np.triu_indices(len(DOSES), 1), strict=True):
        assert (values[first] == values[second]) == (labels[first] == labels[second] != "-")


@pytest.mark.parametrize("condition_count", [1, 3])
def test_shared_prior_counts_once_as_in_normal_posterior(condition_count):
    @lf.response_model(lf.Parameter("level", (0, 1000), prior=lf.Prior(400, 10)))
    def predict_constant(times, level):
        return {"total": level + 0 * times}

    wells = 500 + np.arange(4.0 * condition_count).reshape(condition_count, 4)
    table = pd.concat(
        pd.DataFrame({"condition": f"c{index}", "time": [1, 2, 3, 4], "total": counts})
        for index, counts in enumerate(wells)
    )
    result = lf.fit(
        table, predict_constant, "ssr", share="level", lock={"variance": 900}, intervals="none"
    )
    posterior = (wells.sum() / 900 + 400 / 100) / (wells.size / 900 + 1 / 100)
    assert result.values("c0")["level"] == pytest.approx(posterior, rel=1e-4)


def test_bands_need_no_observed_samples():
    model = build_plan(simulate_condition(), "cyton2").model
    covariance = np.zeros((len(model.names),) * 2)
    covariance[0, 0] = 10.0**2
    errors = ErrorModel(ThreeFactor(PowerLaw(2.5, 2.5, 1.33, 0), 50), 2.0, 1.0, 3, 1e6)
    values = model.build_vector(TRUTH)
    bands = predict_curves(model, values, np.array([0.0]), ["total"], covariance, errors)
    assert [bands["lower"].item(), bands["upper"].item()] == pytest.approx([7980.4, 8019.6], 1e-5)
    assert bands["new_lower"] < bands["lower"] < bands["upper"] < bands["new_upper"]
