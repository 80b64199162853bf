"""The design line of `fit` and `compare`, and the choice of the reference."""

import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.multifit.simulation import FAST_OPTIONS, simulate_cultures


def fit_conditions(names, covariates=None, **options):
    rows = ((name, {}, (covariates or {}).get(name, {})) for name in names)
    return lf.fit(simulate_cultures(rows), intervals="wald", **FAST_OPTIONS, **options)


def get_design(result):
    (design,) = (message for message in result.verdict.findings if message.level == "design")
    return design.values


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["untreated", "Dex", "0.1% DMSO"], {}, ("0.1% DMSO", "vehicle")),
        (["unstimulated", "aCD3", "aCD28"], {}, ("aCD3", "first")),
        (["unstimulated", "aCD3"], {}, (None, None)),
        (["unstimulated", "aCD3"], {"control": "unstimulated"}, ("unstimulated", "named")),
        (["x", "y", "z"], {"covariates": {"x": {"role": "unstimulated"}}}, ("y", "first")),
        (["ctrl", "Dex"], {"covariates": {"Dex": {"solvent": "DMSO"}}}, ("ctrl", "control")),
        (["unstim", "aCD3 10", "aCD3 1"], {}, ("aCD3 1", "lowest_dose")),
        (["aCD3", "aCD3 + Dex", "aCD3 + DMSO"], {}, ("aCD3 + DMSO", "vehicle")),
        (["x", "y", "z"], {"covariates": {"x": {"stimulus": "none"}}}, ("y", "first")),
        (["Dex 10", "Dex 0"], {}, ("Dex 0", "lowest_dose")),
        (["KO", "WT"], {}, ("WT", "control")),
    ],
)
def test_reference_is_the_vehicle_and_unstimulated_only_if_named(names, options, expected):
    result = fit_conditions(names, **options)
    assert (result.reference, get_design(result)["reason"]) == expected


def test_design_states_what_was_pooled_and_left_out(tmp_path):
    counts = simulate_cultures((name, {}, {}) for name in ("WT", "KO"))
    counts["operator"] = counts["replicate"].map({1: "Ann", 2: "Bo", 3: "Cy"})
    counts["exclude"] = pd.Series("yes", counts.index[:8])
    options = {"ignore": "Operator", "condition": "WT", **FAST_OPTIONS}
    result = lf.fit(counts, **options)
    design = get_design(result)
    assert (design["well_range"], design["pooled_columns"]) == ([2, 3], ["operator"])
    assert (design["left_out"], design["omitted"]) == (["KO"], {"excluded": 8})
    assert get_design(lf.compare(counts, noise="3f", **options)) == design

    result.save(tmp_path / "fit.json")
    assert get_design(lf.load(tmp_path / "fit.json")) == design
    (config := tmp_path / "fit.toml").write_text(result.settings.toml(), encoding="utf-8")
    assert get_design(lf.fit(counts, config=config)) == design
