"""`combine` reads treatments from values, and ignores no column that tells cultures apart."""

import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.combine.grid import build_treatment_grid
from lymphofit.analyses.combine.treatments import read_treatment_design
from tests.analyses.combine.test_combine import DESIGN, simulate_grid
from tests.analyses.multifit.simulation import FAST_OPTIONS, simulate_cultures
from tests.assertions import raises_input_error

COMPONENTS = ["none", "A", "B"]


def build_grid(design, control=None, factors=()):
    covariates = design.set_index("condition")
    parsed = read_treatment_design(covariates, covariates[:0], control, factors)
    return build_treatment_grid(parsed, frozenset(), factors)


def add_controls(*names, **columns):
    controls = pd.DataFrame({"condition": names, "a": 0, "b": 0, **columns})
    return pd.concat([controls, DESIGN[1:]], ignore_index=True)


@pytest.mark.parametrize("heading", ["IL2", "day", "xq", "cells", "volume", "Week"])
@pytest.mark.parametrize(
    "values", [[10, 10, 10, 100], list("xyyy"), [None, None, None, "x"], list("xxyx")]
)
def test_column_that_could_mimic_an_interaction_is_a_question(heading, values):
    with raises_input_error("combine.confounded", repr(heading), "ignore="):
        build_grid(DESIGN.assign(**{heading: values}))


def test_column_that_follows_one_treatment_is_part_of_it():
    grid = build_grid(DESIGN.assign(lot=list("xyxy")))
    assert [finding.code for finding in grid.findings] == ["combine.aliased_column"]
    assert grid.components == COMPONENTS


@pytest.mark.parametrize("heading", ["well", "viability", "sample"])
def test_description_of_each_culture_is_no_factor_unless_named(heading):
    design = DESIGN.assign(**{heading: [81.0, 85, 90, 83]})
    assert build_grid(design).findings == []
    with raises_input_error("combine.confounded", heading):
        build_grid(design, factors=[heading])


@pytest.mark.parametrize("heading", ["plate-bound aCD3", "IL-2 on day 2", "D", "patient serum"])
def test_treatment_is_recognised_from_its_values(heading):
    grid = build_grid(DESIGN.rename(columns={"b": heading}))
    assert list(grid.combinations[0].amounts.index) == ["a", heading]


def test_columns_of_names_with_an_absent_level_are_treatments():
    design = DESIGN.assign(a=["DMSO", "Dex"] * 2, b=["none", "none", "IL2", "IL2"])
    (combination,) = build_grid(design).combinations
    assert (list(combination.amounts.index), combination.components) == (["Dex", "IL2"], COMPONENTS)


@pytest.mark.parametrize(("heading", "factors"), [("donor", []), ("day", []), ("xq", ["xq"])])
def test_sets_numbered_from_0_are_no_treatment(heading, factors):
    design = pd.concat(
        DESIGN.assign(condition=DESIGN["condition"] + str(number), **{heading: float(number)})
        for number in (0, 1)
    )
    components = [row.components for row in build_grid(design, factors=factors).combinations]
    assert components == [["none0", "A0", "B0"], ["none1", "A1", "B1"]]


@pytest.mark.parametrize(
    ("design", "control", "expected"),
    [
        (add_controls("unstimulated", "untreated", "DMSO"), None, "DMSO"),
        (add_controls("unstimulated", "untreated", "DMSO"), "Untreated", "untreated"),
        (add_controls("US", "no drug"), None, "no drug"),
        (add_controls("x", "y", role=["unstimulated", None]), None, "y"),
        (add_controls("x", "y", a=["none", "0.1% DMSO"]), None, "y"),
        (add_controls("unstimulated"), "unstimulated", "unstimulated"),
    ],
)
def test_control_is_the_vehicle_unless_another_is_named(design, control, expected):
    assert build_grid(design, control).components == [expected, "A", "B"]


@pytest.mark.parametrize(
    ("names", "code"),
    [(["unstimulated"], "combine.control_missing"), (["x", "y"], "combine.duplicate_row")],
)
def test_doubtful_control_is_a_question(names, code):
    with raises_input_error(code, "control="):
        build_grid(add_controls(*names))


def test_names_give_the_design_and_a_copied_file_adds_nothing():
    counts = simulate_grid().replace({"condition": {"none": "DMSO", "A+B": "A + B"}})
    unstimulated = simulate_cultures([("unstim", {"n0": 0.5}, {})])
    result = lf.combine([pd.concat([counts, unstimulated]), counts], **FAST_OPTIONS)
    (design,) = result.verdict.select("combine.design")
    assert (design.values["treatments"], design.values["controls"]) == (["A", "B"], ["DMSO"])
    assert (design.values["grid_count"], len(design.values["left_out"])) == (1, 5)
    assert {"multifit.draft_design", "copies.left_out"} <= set(result.verdict.codes)
    assert list(result.interactions["verdict"]) == ["as expected"]


def test_shared_fault_tables(shared):
    directory = shared / "faults/designs"
    with raises_input_error("combine.confounded", "'IL2'", "100 in 'Both'"):
        lf.combine(directory / "combine_medium.csv")
    for name, treatment in (("combine_plate_bound", "plate-bound aCD3"), ("known_drug_D", "D")):
        result = lf.combine(directory / f"{name}.csv", **FAST_OPTIONS)
        assert treatment in set(result.amounts["treatment"])


def test_binary_attribute_of_donors_is_no_treatment():
    donors = pd.DataFrame({"donor": ["P1", "P2"], "smoker": [0, 1]})
    design = DESIGN.merge(donors, how="cross")
    covariates = design.set_index(design.pop("condition") + design["donor"])
    parsed = read_treatment_design(covariates, covariates[:0])
    assert list(parsed.amounts) == ["a", "b"]
    assert parsed.rows["within"].nunique() == 2
