"""Identifiers, measurements and comments in a count table of one harvest."""

import pandas as pd
import pytest

import lymphofit as lf

IDENTIFIERS = [1047, 2231, 1893, 3310, 4172, 5009]


def read_single_harvest(directory, columns):
    path = directory / "counts.csv"
    table = {"group": ["healthy"] * 3 + ["patient"] * 3, **columns, "Time (h)": 72}
    table |= {f"Gen {index}": range(100 + 17 * index, 106 + 17 * index) for index in range(4)}
    pd.DataFrame(table).to_csv(path, index=False)
    return lf.read_experiment(path)


def test_numeric_identifiers_are_separate_conditions(tmp_path):
    experiment = read_single_harvest(tmp_path, {"Spender": IDENTIFIERS})
    assert len(experiment.covariates) == len(IDENTIFIERS)
    assert not experiment.pooled_columns


@pytest.mark.parametrize(
    "columns",
    [
        {"OD": [0.412, 0.377, 0.853, 0.291, 0.664, 0.518]},
        {"FSC": IDENTIFIERS, "replicate": [1, 2, 3] * 2},
        {"notes": ["", "clumpy", "", "thawed late", "", ""]},
        {"cells seeded": [10432, 9871, 11250, 10118, 9640, 10777]},
    ],
)
def test_pooled_columns_are_reported(tmp_path, columns):
    experiment = read_single_harvest(tmp_path, columns)
    assert len(experiment.covariates) == 2
    assert experiment.pooled_columns == (next(iter(columns)),)
