from itertools import product

import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.multifit.simulation import (
    FAST_OPTIONS,
    TIMES,
    TRUE_VALUES,
    convert_to_percentages,
    remove_division,
    simulate_cultures,
)
from tests.assertions import raises_input_error

SINGLE_FACTORS = {"none": {}, "A": {"die_median": 0.7}, "B": {"div_time": 1.3}}
COMBINED_FACTORS = SINGLE_FACTORS["A"] | SINGLE_FACTORS["B"]
DESIGN = pd.DataFrame({"condition": [*SINGLE_FACTORS, "A+B"], "a": [0, 1, 0, 1], "b": [0, 0, 5, 5]})


def simulate_grid(combined_factors=COMBINED_FACTORS):
    return simulate_cultures(
        (name, factors, {})
        for name, factors in (SINGLE_FACTORS | {"A+B": combined_factors}).items()
    )


def get_headline_departures(result):
    assert result.verdict.codes[:2] == ["combine.interaction", "combine.departures"]
    return result.verdict.conclusions[1].values["departures"]


@pytest.fixture(scope="module")
def independent():
    return lf.combine(simulate_grid(), DESIGN, **FAST_OPTIONS)


def test_independent_treatments_are_predicted(independent):
    table = independent.predictions
    bands = ["lower", "upper", "new_lower", "new_upper"]
    assert list(table) == ["condition", "time", "group", "predicted", *bands]
    values = {name: value * COMBINED_FACTORS.get(name, 1) for name, value in TRUE_VALUES.items()}
    expected_counts = lf.predict("cyton2", values, TIMES, 7)["live"]
    assert (table["predicted"] - expected_counts).abs().sum() < 0.08 * expected_counts.sum()
    assert expected_counts.between(table["new_lower"], table["new_upper"] + 1e-6).all()
    assert list(independent.interactions["verdict"]) == ["as expected"]
    assert independent.verdict.codes[0] == "combine.as_expected"


def test_prediction_ignores_the_counts_of_the_combination(independent):
    counts = simulate_grid()
    others = [
        lf.combine(simulate_grid({"die_median": 0.4}), DESIGN, **FAST_OPTIONS),
        lf.combine(lf.fit(simulate_grid({"destiny_median": 1.3}), **FAST_OPTIONS), DESIGN),
        unmeasured := lf.combine(counts[counts["condition"] != "A+B"], DESIGN, **FAST_OPTIONS),
    ]
    for other in others:
        pd.testing.assert_frame_equal(other.predictions, independent.predictions)
    assert unmeasured.interactions.empty
    assert unmeasured.verdict.select("combine.predicted_total")[0].values["condition"] == "A+B"
    assert lf.combination_report(unmeasured).figures[0].render("svg")


def test_antagonism_is_detected_with_its_timer():
    result = lf.combine(simulate_grid(SINGLE_FACTORS["B"]), DESIGN, **FAST_OPTIONS)
    (row,) = result.interactions.itertuples()
    assert (row.verdict, row.departing) == ("more than expected", "die_median")
    cells, timer = get_headline_departures(result)
    assert cells["expected"] < min(cells["control"], cells["measured"])
    assert (timer["parameter"], timer["ratio"] > 1) == ("die_median", True)


def test_each_donor_has_a_separate_prediction():
    rows = [
        (f"{donor} {name}", SINGLE_FACTORS[name] | {"n0": size}, {})
        for (donor, size), name in product({"x": 1, "y": 3}.items(), SINGLE_FACTORS)
    ]
    design = pd.concat(
        DESIGN.assign(condition=f"{donor} " + DESIGN["condition"], donor=donor) for donor in "xy"
    )
    result = lf.combine(simulate_cultures(rows), design, **FAST_OPTIONS)
    start = result.predictions.query("time == 0 & group == 0")
    assert list(start["predicted"]) == pytest.approx([7000, 21000], rel=0.08)


def test_percentages_are_predicted_as_percentages():
    result = lf.combine(convert_to_percentages(simulate_grid()), DESIGN, **FAST_OPTIONS)
    assert result.predictions.groupby("time")["predicted"].sum().to_numpy() == pytest.approx(100)
    assert result.interactions["error"].item() < 0.1
    assert lf.combination_report(result).figures


def test_non_dividing_component_gives_a_non_dividing_prediction():
    result = lf.combine(
        remove_division(remove_division(simulate_grid(), "B"), "A+B"), DESIGN, starts=4, jobs=1
    )
    assert result.predictions.query("group > 0")["predicted"].max() == 0
    with raises_input_error("combine.non_dividing_control", "'none'"):
        lf.combine(remove_division(simulate_grid(), "none"), DESIGN, starts=4, jobs=1)


@pytest.mark.parametrize(
    ("design", "code", "fragment"),
    [
        (DESIGN[1:], "combine.control_missing", "'A+B'"),
        (DESIGN.drop(index=1), "combine.component_missing", "a 1"),
        (DESIGN[:3], "combine.no_rows", ""),
        (DESIGN.drop(columns="b"), "combine.too_few_treatments", ", a."),
        (DESIGN.assign(b=[0, 0, 0, 5]), "combine.duplicate_row", "'none' and 'B'"),
        (DESIGN.assign(b=["0", "0", "5 nM", "lots"]), "doses.invalid", "'lots'"),
        (DESIGN.assign(condition=list("wxyz")), "design.no_condition_matches", "'w'"),
    ],
)
def test_infeasible_design_raises_a_coded_error(design, code, fragment):
    with raises_input_error(code, fragment):
        lf.combine(simulate_grid(), design, **FAST_OPTIONS)


def test_unpredictable_combination_is_excluded_and_the_others_remain():
    design = pd.concat([DESIGN, pd.DataFrame([{"condition": "2A+B", "a": 2, "b": 5}])])
    result = lf.combine(simulate_grid(), design, **FAST_OPTIONS)
    assert result.verdict.select("combine.component_missing")[0].values["amount"] == 2
    assert "'2A+B'" in lf.combination_report(result).provenance.facts["Left out"]
    assert result.to_json()


def test_saved_combination_is_restored(independent, tmp_path):
    lf.combination_report(independent).save(tmp_path, figures="svg")
    restored = lf.load(tmp_path)
    assert restored.verdict == independent.verdict
    pd.testing.assert_frame_equal(restored.predictions, independent.predictions)
    pd.testing.assert_frame_equal(restored.interactions, independent.interactions)


@pytest.mark.parametrize("convert", [lambda counts: counts, convert_to_percentages])
def test_non_dividing_combination_is_an_interaction(convert):
    result = lf.combine(convert(remove_division(simulate_grid(), "A+B")), DESIGN, starts=4, jobs=1)
    (row,) = result.interactions.itertuples()
    assert (row.interacts, row.departing) == (True, "activated")
    assert result.departures["p"].notna().all()
    fraction = get_headline_departures(result)[-1]
    assert (fraction["parameter"], fraction["lower"], fraction["upper"] < 1) == (
        "activated",
        0,
        True,
    )
    assert lf.combination_report(result).figures


@pytest.mark.parametrize("conditions", [["A"], [*SINGLE_FACTORS]])
def test_percentages_do_not_predict_cell_counts(conditions):
    counts = simulate_grid()
    is_relative = counts["condition"].isin(conditions)
    with raises_input_error("combine.mixed_count_units", "'A'"):
        lf.combine(
            [convert_to_percentages(counts[is_relative]), counts[~is_relative]],
            DESIGN,
            **FAST_OPTIONS,
        )


def test_components_must_be_of_one_donor_and_date_unless_that_is_ignored():
    with raises_input_error("combine.different_units", "donor"):
        lf.combine(simulate_grid(), DESIGN.assign(donor=list("xxxy")), **FAST_OPTIONS)
    design = DESIGN.assign(date=list("xxxy"))
    with raises_input_error("combine.confounded", "ignore='date'"):
        lf.combine(simulate_grid(), design, **FAST_OPTIONS)
    result = lf.combine(simulate_grid(), design, ignore="date", **FAST_OPTIONS)
    assert result.verdict.select("combine.design")[0].values["pooled_columns"] == ["date"]
