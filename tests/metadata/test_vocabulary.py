"""Every reader of names agrees on which names are controls."""

import pandas as pd
import pytest

from lymphofit.metadata.count_headings import is_condition_list
from lymphofit.metadata.design_draft import infer_design
from lymphofit.metadata.doses import parse_doses
from lymphofit.metadata.factors import infer_control_condition
from lymphofit.metadata.file_names import infer_wells
from lymphofit.metadata.vocabulary import classify_control


@pytest.mark.parametrize("name", ["vehicle", "Veh", "DMSO", "mock", "ctl", "No drug", "medium"])
def test_untreated_name_is_dose_zero_and_the_control(name):
    assert classify_control(name) == "untreated"
    assert parse_doses(pd.Series([name, "1 nM"])).amounts.tolist() == [0, 1]
    assert infer_design(["Dex 1", name]).to_dict("list")["Dex"] == [1, 0]
    assert infer_control_condition(["Dex", name], []) == name
    assert is_condition_list(["Dex", name])


@pytest.mark.parametrize("name", ["WT", "wild-type", "Wildtype", "Controls"])
def test_reference_name_is_a_level_and_the_control(name):
    assert classify_control(name) == "reference"
    assert infer_design(["KO", name])["group"].tolist() == ["KO", name]
    assert infer_control_condition(["KO", name], []) == name


@pytest.mark.parametrize("name", ["unstim", "Unstimulated", "non-stim", "not_stimulated"])
def test_unstimulated_name_is_undivided_but_not_the_control(name):
    assert classify_control(name) == "unstimulated"
    assert [well.control for well in infer_wells([f"{name}_48h", "Dex_48h"])] == [True, False]
    assert infer_control_condition(["Dex", name], []) == "Dex"


@pytest.mark.parametrize("name", ["KO", "WT + Dex", "+DMSO", "mouse", ""])
def test_other_names_are_not_controls(name):
    assert classify_control(name) is None


def test_unambiguous_control_is_preferred():
    assert infer_control_condition(["Dex", "medium", "DMSO"], []) == "DMSO"
