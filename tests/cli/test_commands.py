import io
import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import lymphofit as lf
from tests.experiments import TRUTH, simulate_condition, simulate_pair

SET_ARGUMENTS = [
    argument for name, value in TRUTH.items() for argument in ("--set", f"{name}={value}")
]


@pytest.fixture
def counts_file(tmp_path):
    simulate_pair(destiny_median=80).to_csv(tmp_path / "counts.csv", index=False)
    return tmp_path / "counts.csv"


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_demo_is_labelled_simulated_and_detects_its_effects(run, tmp_path):
    outcome = run("demo", "--out", tmp_path)
    assert "Cells die later in Longer life" in outcome.out
    assert "simulated" in outcome.out
    changed = pd.read_csv(tmp_path / "ratios.csv").query("p_adjusted < 0.05")
    assert changed["parameter"].tolist() == ["destiny_median", "die_median"]


def test_fit_outputs_equal_the_library_result(run, counts_file, tmp_path):
    out = tmp_path / "out"
    assert (
        run(
            "fit",
            counts_file,
            "--out",
            out,
            "--share",
            "n0",
            "--lock",
            "div_time=10",
            "--bounds",
            "die_median=20:500",
        ).code
        == 0
    )
    result = lf.fit(
        counts_file, share=["n0"], lock={"div_time": 10}, bounds={"die_median": (20, 500)}
    )
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "predictions.csv"), result.predictions, check_dtype=False
    )
    assert pd.read_csv(out / "parameters.csv")["estimate"].tolist() == pytest.approx(
        result.parameters["estimate"].tolist()
    )
    saved = json.loads((out / "result.json").read_bytes())
    assert (saved["n"], saved["k"]) == (2 * 9 * 8 * 3, 23 + 3)
    assert saved["aicc"] == pytest.approx(
        -2 * saved["log_likelihood"] + 52 + 2 * 26 * 27 / (432 - 27)
    )
    assert str(tmp_path) not in json.dumps(saved)
    totals = pd.read_excel(out / "results.xlsx", "Prism wells", index_col=0, engine="openpyxl")
    wells = (
        pd.read_csv(counts_file)
        .query("condition == 'b' and time == 64")
        .groupby("replicate")["count"]
        .sum()
    )
    assert totals.loc[64].iloc[3:].tolist() == pytest.approx(wells.tolist())


def test_figures_export(run, counts_file, tmp_path):
    formats = {"svg": b"<svg", "pdf": b"%PDF", "png": b"\x89PNG"}
    arguments = [argument for name in formats for argument in ("--figures", name)]
    run(
        "fit",
        counts_file,
        "--out",
        tmp_path,
        "--control",
        "a",
        "--intervals",
        "profile",
        *arguments,
    )
    for name, signature in formats.items():
        files = list((tmp_path / "report-figures").glob(f"*.{name}"))
        assert len(files) == 5 + 2 * 5
        assert all(file.read_bytes().startswith(signature) for file in files)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Earlier results"),
        (["--overwrite", "--lock", "n0"], "gives no value"),
        (["--overwrite", "--lock", "n0=7,500"], "not a number"),
        (["--overwrite", "--bounds", "n0=5"], "die_median=20:500"),
        (["--overwrite", "--lock", "speed=1"], "counts.csv: There is no Cyton2+ parameter"),
        (["--overwrite", "--condition", "c"], "no condition"),
        (["--overwrite", "--config", "absent.toml"], "no such file"),
    ],
)
def test_bad_input_leaves_earlier_results_unchanged(run, counts_file, tmp_path, arguments, message):
    out = tmp_path / "out"
    run("fit", counts_file, "--out", out)
    before = read_directory(out)
    outcome = run("fit", counts_file, "--out", out, *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert read_directory(out) == before


def test_overwriting_leaves_no_stale_table(run, counts_file, tmp_path):
    run("fit", counts_file, "--out", tmp_path, "--control", "a")
    run("fit", counts_file, "--out", tmp_path, "--overwrite")
    assert counts_file.exists() and not (tmp_path / "ratios.csv").exists()


def test_fit_rejects_fewer_samples_than_parameters(run, tmp_path):
    simulate_condition(times=[48]).to_csv(tmp_path / "one.csv", index=False)
    outcome = run("fit", tmp_path / "one.csv")
    assert outcome.code == 2 and "8 samples for 8 free parameters" in outcome.err


def test_condition_names_are_escaped_in_every_output(run, tmp_path):
    names = ["=1+1", "</script><script>alert(1)</script>", "../x"]
    pd.concat(simulate_condition(seed, condition=name) for seed, name in enumerate(names)).to_csv(
        tmp_path / "c.csv", index=False
    )
    out = tmp_path / "out"
    assert (
        run("fit", tmp_path / "c.csv", "--out", out, "--control", "=1+1", "--figures", "svg").code
        == 0
    )
    assert "<script>alert" not in (out / "report.html").read_text(encoding="utf-8")
    assert "\n=1+1" not in (out / "parameters.csv").read_text()
    workbook = openpyxl.load_workbook(out / "results.xlsx")
    assert all(cell.data_type != "f" for sheet in workbook for row in sheet for cell in row)
    assert {path.name for path in tmp_path.iterdir()} == {"c.csv", "out"}
    assert lf.load(out).conditions == names


def test_predict_and_simulate(run, counts_file, tmp_path):
    table = pd.read_csv(
        io.StringIO(
            run(
                "predict",
                "--model",
                "cyton2",
                *SET_ARGUMENTS,
                "--times",
                "48,0",
                "--last-generation",
                2,
            ).out
        )
    )
    assert list(table) == ["time", "group", "live", "quiescent", "dead"]
    assert table["live"].tolist()[3:] == [8000, 0, 0]

    run("fit", counts_file, "--out", tmp_path)
    saved = pd.read_csv(io.StringIO(run("predict", tmp_path / "result.json").out))
    assert saved["live"].tolist() == pytest.approx(
        pd.read_csv(tmp_path / "predictions.csv")["predicted"].tolist(), abs=1e-6
    )
    first, again, other = (run("simulate", tmp_path, "--seed", seed).out for seed in (1, 1, 2))
    assert first == again != other
    assert lf.read_counts(pd.read_csv(io.StringIO(first))).shape == (432, 5)


def test_compare_writes_its_ranking(run, counts_file, tmp_path):
    assert (
        run("compare", counts_file, "--model", "cyton2", "--out", tmp_path, "--figures", "svg").code
        == 0
    )
    table = pd.read_csv(tmp_path / "comparison.csv", index_col="noise")
    assert table.index[0] == "3f" and table.loc["lognormal", "scored_as"] == "ssr"
    assert lf.load(tmp_path / "best-fit.json").scores.aicc == pytest.approx(table["aicc"].min())


def test_help_loads_no_numerical_library():
    code = "import sys, lymphofit.cli.application as cli; cli._build_application(''); "
    code += "print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
