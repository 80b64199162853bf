import numpy as np
import pandas as pd
import pytest

from lymphofit.metadata.doses import parse_doses
from tests.assertions import raises_input_error


@pytest.mark.parametrize(
    ("cells", "amounts", "unit"),
    [
        ([0, 1e-9, 3.16], [0, 1e-9, 3.16], ""),
        (["vehicle", "100 pM", "1nM", "0.1 µM"], [0, 100, 1000, 100_000], "pM"),
        (["0", "3,16 ng/mL", "10ngmL", "1 ug/ml"], [0, 3.16, 10, 1000], "ng/mL"),
        (["None", "10 U/mL", "31.6 u/ml", None], [0, 10, 31.6, np.nan], "U/mL"),
        (["-", "+", "yes"], [0, 1, 1], ""),
        (["0%", "0.5%", "2 %"], [0, 0.5, 2], "%"),
        (["0", "1 U/ml", "3 IU/ml", "5 units/mL"], [0, 1, 3, 5], "U/ml"),
        (["1 ng/mL", "2 ug/L", "1 mg/L"], [1, 2, 1000], "ng/mL"),
        (
            ["0", "1:32", "1/100", "1 in 4", "1:1,000", "neat"],
            [0, 1 / 32, 0.01, 0.25, 0.001, 1],
            "",
        ),
        (["0:1", "01:08:00", "1:1"], [0, 0.125, 1], ""),
        (["1:0", "8:1", "1:1", "1:2"], [0, 0.125, 1, 2], ""),
        (["1:0", "0:1", "4:1", "1:1"], [0, np.nan, 0.25, 1], ""),
        (["0.1% DMSO", "1 nM"], [0, 1], "nM"),
        (["none", "0.1% DMSO", "1% DMSO"], [0, 0.1, 1], "% DMSO"),
    ],
)
def test_doses_are_converted_to_the_smallest_unit(cells, amounts, unit):
    doses = parse_doses(pd.Series(cells, name="drug"))
    np.testing.assert_array_equal(doses.amounts, amounts)
    assert doses.unit == unit


@pytest.mark.parametrize(
    ("cells", "code", "fragment"),
    [
        (["1 nM", "1 ng/mL"], "doses.mixed_units", "ng/mL"),
        (["1 nM", "10"], "doses.mixed_units", "nM"),
        (["low", "high"], "doses.invalid", "'low'"),
        (["WT", "1 nM"], "doses.invalid", "'WT'"),
        ([-9.0, -8.0], "doses.invalid", "-9"),
        (["1:10", "100"], "doses.mixed_units", "ratios"),
        (["1,000 nM"], "doses.ambiguous_comma", "1,000"),
    ],
)
def test_invalid_doses_are_rejected(cells, code, fragment):
    with raises_input_error(code, "'drug'", fragment):
        parse_doses(pd.Series(cells, name="drug"))


@pytest.mark.parametrize(
    ("cell", "control", "amount"),
    [
        *((cell, "vehicle", 0) for cell in ["veh", "DMSO (0.1%)", "0 nM (DMSO)", "EtOH control"]),
        *((cell, "untreated", 0) for cell in ["none", "-", "No drug", "no Treg", "Tresp alone"]),
        *((cell, "unstimulated", np.nan) for cell in ["unstim", "No stim", "unstimulated DMSO"]),
        *((cell, "vehicle", 0) for cell in ["isotype", "IgG1 isotype", "Isotype (10 ug/ml)"]),
        ("0", "", 0),
        ("0.5 nM", "", 0.5),
    ],
)
def test_kinds_of_zero_are_distinguished(cell, control, amount):
    doses = parse_doses(pd.Series([cell, "1 nM"]))
    assert doses.controls.tolist() == [control, ""]
    np.testing.assert_array_equal(doses.amounts, [amount, 1])


@pytest.mark.parametrize(
    ("heading", "cells", "name", "labels", "amounts"),
    [
        ("Dex (nM)", [0.0, 10.0], "Dex", ["0 nM", "10 nM"], [0, 10]),
        ("IL2_ng_ml", ["veh", "1", "1 ug/ml"], "IL2", ["veh", "1 ng/ml", "1 ug/ml"], [0, 1, 1000]),
        ("Dex_dose_in_nM", [1.0, 2.0], "Dex_dose", ["1 nM", "2 nM"], [1, 2]),
        ("Dex", ["1 uM", "1000 nM"], "Dex", ["1 uM", "1 uM"], [1000, 1000]),
        ("Drug M", [1.0, 2.0], "Drug M", ["1", "2"], [1, 2]),
        ("Tresp:Treg", ["8:1", "02:01:00"], "Tresp:Treg", ["8:1", "2:1"], [0.125, 0.5]),
        ("Treg:Tresp", ["1:8", "2:1"], "Treg:Tresp", ["1:8", "2:1"], [0.125, 2]),
    ],
)
def test_heading_gives_unit_and_orientation(heading, cells, name, labels, amounts):
    doses = parse_doses(pd.Series(cells, name=heading))
    assert (doses.name, doses.labels.tolist(), doses.amounts.tolist()) == (name, labels, amounts)
