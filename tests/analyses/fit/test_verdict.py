"""A fit's verdict states the main result, and claims no more than the numbers support."""

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.fit.changes import ControlComparison
from lymphofit.analyses.simulate.examples import simulate_example
from lymphofit.response import MODELS
from tests.experiments import simulate_condition, simulate_pair

OPTIONS = {"model": "cyton2", "jobs": 1}


def list_changes(verdict, *keys):
    return [tuple(map(message.values.get, keys)) for message in verdict.select("fit.change")]


def test_twenty_doses_in_names_form_a_series():
    wells = lf.example_counts().query("condition == 'Control'")
    counts = pd.concat([wells.assign(condition=f"IL-2 {dose} nM") for dose in reversed(range(20))])
    result = lf.fit(counts, starts=1, intervals="wald", **OPTIONS)
    assert result.reference == "IL-2 0 nM"
    assert result.factors[0].ordered_levels[:3] == ["0", "1 nM", "2 nM"]
    assert "IL-2 0 nM" in result.verdict.headline


def test_dose_series_is_reported_at_top_dose():
    verdict = lf.fit(simulate_example("doses"), **OPTIONS).verdict
    changes = list_changes(verdict, "parameter", "increases", "treatment")
    assert verdict.codes[0] == "fit.change" and changes[0] == ("die_median", False, "drug")
    change = verdict.conclusions[0].values
    assert change["treated"]["condition"] == "100 nM"
    values = change["treated"]["value"], change["control"]["value"]
    assert values == pytest.approx((95 * 0.6 ** (100 / 108), 95), rel=0.05)
    assert change["lower"] < 0.62 < change["upper"]
    assert change["lower"] < change["ratio"] < change["upper"]


def test_each_drug_of_a_grid_has_its_own_finding():
    verdict = lf.fit(simulate_example("drugs"), **OPTIONS).verdict
    changes = list_changes(verdict, "parameter", "increases", "treatment")
    assert set(changes[:2]) == {("die_median", False, "A"), ("div_time", True, "B")}


def test_genotype_effect_is_reported_beside_equal_drug_effect():
    cultures = [("WT", 0, 95), ("WT", 10, 55), ("KO", 0, 60), ("KO", 10, 40)]
    counts = pd.concat(
        simulate_condition(seed, condition=f"{line} {dose}", die_median=hours).assign(
            genotype=line, dex=dose
        )
        for seed, (line, dose, hours) in enumerate(cultures)
    )
    verdict = lf.fit(counts, control="WT 0", **OPTIONS).verdict
    changes = list_changes(verdict, "parameter", "increases", "treatment", "conditions")
    assert ("die_median", False, "dex", ["WT 10"]) in changes
    assert ("die_median", False, "", ["KO 0"]) in changes


def test_single_condition_headline_has_estimates_and_no_parameter_names():
    result = lf.fit(simulate_condition(), **OPTIONS)
    entries = result.verdict.conclusions[0].values["parameters"]
    estimates = {entry["parameter"]: entry["row"]["estimate"] for entry in entries}
    expected = {"div0_median": 40, "destiny_median": 66, "die_median": 90}
    assert estimates == pytest.approx(expected, rel=0.1)
    assert "_" not in result.verdict.headline and "div0_median" in repr(result)
    assert "activated" not in repr(result) and "..." not in repr(result)  # it is locked


def test_no_change_states_the_undetectable_effect():
    (headline,) = lf.fit(simulate_pair(1), control="a", **OPTIONS).verdict.conclusions
    assert headline.code == "fit.no_change" and 0 < headline.values["undetectable"] < 1
    assert (headline.values["control"], headline.values["conditions"]) == ("a", ["b"])


def test_poor_fit_adds_a_caveat_to_the_headline():
    result = lf.fit(simulate_pair(destiny_median=80), lock={"div0_median": 100}, **OPTIONS)
    _, caveat = result.verdict.conclusions
    assert caveat.code == "fit.unreliable" and "fit.poor_fit" in caveat.values["reasons"]


def collect_findings(p, p_adjusted, cells_p):
    """Return the findings on one ratio of 0.8."""
    parameters = pd.DataFrame(
        {"condition": ["a", "b"], "parameter": "die_median", "estimate": [100.0, 80.0]}
    ).assign(lower=70.0, upper=110.0, status="ok", open="")
    ratio = {"condition": ["b"], "ratio": 0.8, "lower": 0.65, "upper": 0.99}
    tests = {"p": p, "p_adjusted": p_adjusted, "question": "die", "p_question": p_adjusted}
    ratios = pd.DataFrame(ratio | tests | {"parameter": "die_median"})
    cells = pd.DataFrame(ratio | {"time": 89.0, "p": cells_p / 10, "p_adjusted": cells_p})
    return ControlComparison(
        MODELS["cyton2"], parameters, ratios, cells, "a", []
    ).collect_findings()


@pytest.mark.parametrize(
    ("p_adjusted", "cells_p", "code"),
    [(0.04, 0.001, "fit.change"), (0.3, 0.5, "fit.possible_change")],
)
def test_change_is_only_possible_if_it_fails_the_adjustment(p_adjusted, cells_p, code):
    (finding,) = collect_findings(0.04, p_adjusted, cells_p)
    change = finding.values
    assert (finding.code, change["parameter"], change["increases"]) == (code, "die_median", False)
    assert (change["treated"]["value"], change["control"]["value"]) == (80, 100)
    assert (change["ratio"], change["lower"], change["upper"]) == (0.8, 0.65, 0.99)


def test_cell_number_change_is_reported_without_a_timer_change():
    (finding,) = collect_findings(0.3, 1.0, 0.001)
    assert finding.code == "fit.cell_number_change" and finding.values["conditions"] == ["b"]
    assert (finding.values["largest"]["ratio"], finding.values["largest"]["time"]) == (0.8, 89)


def test_threefold_difference_in_totals_is_reported():
    wells = lf.example_counts().groupby(["condition", "time", "replicate"], sort=False)
    totals = wells["count"].sum().rename("total").reset_index()
    code = lf.fit(totals, jobs=1).verdict.codes[0]
    assert code in ("fit.cell_number_change", "fit.possible_cell_number_change")


def test_fit_without_intervals_claims_no_change():
    result = lf.fit(simulate_pair(destiny_median=80), intervals="none", **OPTIONS)
    assert result.verdict.codes[0] == "fit.estimate_ranges" and result.ratios is None
    assert np.isin(["a", "b"], result.build_summary_table()["Condition"]).all()
