from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm

from lymphofit.analyses.modes.report import modes_report
from lymphofit.analyses.modes.run import scan_modes
from tests.assertions import raises_input_error

DOSES = [0, 0.3, 1, 3, 10, 30, 100]


def write_tubes(directory, fraction=lambda dose: 0, shift=lambda dose: 1, name="IL2", doses=DOSES):
    """Write tubes with a `fraction` of cells 30 times as bright, and all scaled by `shift`."""
    rng, n = np.random.default_rng(0), 3_000
    for dose in doses:
        size = rng.lognormal(5, 0.4, n)
        state = np.where(rng.random(n) < fraction(dose), 30, 1) * shift(dose)
        events = {"pSTAT5": size * state * rng.lognormal(0, 0.3, n), "STAT5": size}
        pd.DataFrame(events).to_csv(directory / f"{name} {dose:g}nM.csv", index=False)
    return [directory / f"{name} {dose:g}nM.csv" for dose in doses]


def build_hill_curve(ec50):
    return lambda dose: 0.8 * dose / (dose + ec50)


def test_command_recovers_the_ec50(run, tmp_path):
    files = write_tubes(tmp_path, build_hill_curve(5))
    design = pd.DataFrame({"file": [path.stem for path in files], "IL-2": DOSES}).iloc[1:]
    design.to_csv(tmp_path / "design.txt", index=False)
    options = "--channel", "pSTAT5", "--ratio-to", "STAT5", "--design", tmp_path / "design.txt"
    outcome = run("modes", *files, *options, "--dose", "il-2", "--out", tmp_path / "out")
    assert "EC50" in outcome.out.splitlines()[0]
    scan = scan_modes(files, "pSTAT5", design=design, resamples=5)
    assert scan.verdict.select("modes.missing_doses")[0].values == {"files": ("IL2 0nM.csv",)}

    table = pd.read_csv(tmp_path / "out/tubes.csv")
    assert table["percent_positive"].tolist() == approx(
        100 * build_hill_curve(5)(table["dose"]), abs=2.5
    )
    assert (table["information"] < 0.01).all()  # the state does not depend on the reference
    ec50s = pd.read_csv(tmp_path / "out/ec50.csv").query("measure == 'percent_positive'")
    assert ec50s["gate"].tolist() == ["vertical", "diagonal"]
    assert ((ec50s["ec50_lower"] < 5) & (ec50s["ec50_upper"] > 5)).all()
    assert ec50s["ec50"].tolist() == approx([5, 5], rel=0.2)


def test_file_names_give_doses_and_a_curve_per_genotype(tmp_path):
    files = write_tubes(tmp_path, build_hill_curve(2), name="WT IL2") + write_tubes(
        tmp_path, build_hill_curve(15), name="KO IL2"
    )
    scan = scan_modes(files, "pSTAT5", dose="IL2", resamples=5)
    ec50s = scan.ec50s.set_index("series")["ec50"].to_dict()
    assert ec50s == approx({"WT": 2, "KO": 15}, rel=0.25)
    assert scan.verdict.conclusions[0].values["unit"] == "nM" and "EC50" in scan._repr_html_()
    assert "modes.doses_from_names" in scan.verdict.codes
    for figure in modes_report(scan).sections[0].blocks[:2]:
        assert figure.render("svg").count(b"<path") > 10


def test_graded_shift_is_gated_on_the_dimmest_dose(tmp_path):
    def compute_gain(dose):
        return 1 + 3 / (1 + dose)

    scan = scan_modes(write_tubes(tmp_path, shift=compute_gain), "pSTAT5", dose="IL2", resamples=5)
    z_shifts = np.log(compute_gain(np.array(DOSES)) / compute_gain(100)) / np.hypot(0.4, 0.3)
    expected = 100 * norm.sf(norm.ppf(0.99) - z_shifts)
    assert scan.doses["percent_positive"].tolist() == approx(expected, abs=5)
    assert scan.verdict.select("modes.common_threshold")[0].values["source"] == "background"


@pytest.mark.parametrize(
    ("fraction", "doses", "code", "expected"),
    [
        (lambda dose: 0, DOSES, "flat_response", {"dose_name": "IL2"}),
        (
            lambda dose: 0.6 * (1 <= dose <= 10),
            DOSES,
            "dose_response",
            {"extremum": (ANY, approx(60, abs=3))},
        ),
        (build_hill_curve(5), [0, 5, 50], "dose_response", {"is_fitted": False}),
        (lambda dose: dose / 200, DOSES, "dose_response", {"is_fitted": True, "ec50": None}),
    ],
)
def test_undetermined_ec50_is_not_reported(tmp_path, fraction, doses, code, expected):
    scan = scan_modes(
        write_tubes(tmp_path, fraction, doses=doses), "pSTAT5", dose="IL2", resamples=5
    )
    assert scan.ec50s["ec50"].isna().all()
    (conclusion,) = scan.verdict.conclusions
    assert conclusion.code == f"modes.{code}"
    assert {key: conclusion.values[key] for key in expected} == expected
    assert modes_report(scan).sections


@pytest.mark.parametrize(
    ("design", "dose", "code", "fragment"),
    [
        ({"file": ["x.fcs"], "dose": [1]}, None, "modes.no_matching_tube", "'x.fcs'"),
        ({"file": ["IL2 0nM", "IL2 1nM"], "dose": [1, 1]}, None, "modes.one_dose", "'dose'"),
        ({"file": ["IL2 0nM"] * 2, "dose": [0, 1]}, None, "modes.duplicate_tube", "IL2 0nM"),
        ({"file": ["IL2 0nM"], "a": [1], "b": [2]}, None, "modes.no_dose_column", "a, b"),
        ({"file": ["IL2 0nM"], "dose": [1]}, "dos", "unknown_name", "'dose'?"),
    ],
)
def test_invalid_designs_are_rejected(tmp_path, design, dose, code, fragment):
    with raises_input_error(code, fragment):
        scan_modes(write_tubes(tmp_path, doses=[0, 1]), design=pd.DataFrame(design), dose=dose)
