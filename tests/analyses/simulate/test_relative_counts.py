"""`predict` and `simulate` from a fit of percentages or fractions."""

import numpy as np
import pytest

import lymphofit as lf
from tests.assertions import raises_input_error
from tests.experiments import TIMES, TRUTH, simulate_condition

WELL = ["time", "replicate"]


@pytest.fixture(scope="module", params=[("percent", 100), ("fraction", 1)])
def relative_fit(request):
    unit, total = request.param
    counts = simulate_condition(kappa=0)
    counts["count"] *= total / counts.groupby(WELL)["count"].transform("sum")
    return lf.fit(counts, "cyton2", starts=4, jobs=1), unit, total


def test_predict_gives_true_fractions_and_no_dead_cells(relative_fit):
    fit, unit, total = relative_fit
    predicted, cells = lf.predict(fit), lf.predict("cyton2", TRUTH, TIMES, 7)
    totals = cells.groupby("time")["live"].transform("sum")
    for state in ("live", "quiescent"):
        np.testing.assert_allclose(predicted[state] / total, cells[state] / totals, atol=0.06)
    np.testing.assert_allclose(predicted["live"], fit.predictions["predicted"], atol=1e-6)
    assert predicted["dead"].isna().all() and set(predicted["count_unit"]) == {unit}


def test_simulated_relative_counts_are_refitted_as_relative(relative_fit):
    fit, unit, total = relative_fit
    simulated = lf.simulate(fit, {"div_time": 12})
    np.testing.assert_allclose(simulated.groupby(WELL)["count"].sum(), total)
    refit = lf.fit(simulated, "cyton2", starts=4, jobs=1)
    assert refit.experiment.units == {"a": unit}
    assert refit.values()["div_time"] == pytest.approx(12, rel=0.1)


def test_cell_numbers_need_n0_and_death_parameters(relative_fit, run, tmp_path):
    fit = relative_fit[0]
    cells = lf.predict(fit, {"n0": 500, "die_median": 90, "die_sigma": 0.4}, [0])
    assert cells["live"].sum() == pytest.approx(500) and "count_unit" not in cells
    with raises_input_error("response.missing_values", "die_median"):
        lf.predict(fit, {"n0": 500})
    fit.save(tmp_path / "fit.json")
    assert run("predict", tmp_path / "fit.json").code == 0
    outcome = run("simulate", tmp_path / "fit.json", "--raw", tmp_path / "raw")
    assert "needs cell numbers" in outcome.err
