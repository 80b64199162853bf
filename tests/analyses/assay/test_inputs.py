"""Each kind of input of an assay, its files, and `study` of a single harvest."""

import json

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.assay.tables import COLUMNS, build_table, build_well

DRUG = {"DMSO": 0.6, "rapa": 0.3}


def test_flowjo_table_with_only_file_names(tmp_path):
    rng, levels = np.random.default_rng(0), {"unstim": 1e-3, "0to1": 0.6, "1to4": 0.3, "1to1": 0.15}
    rows = {f"D{n}_{k}.fcs": build_well(f, rng) for n in (1, 2, 3) for k, f in levels.items()}
    table = pd.DataFrame(rows).T.rename(columns=lambda name: f"Live/CD4/G{name[-1]} | Count")
    table = table.astype(float)
    table.loc["Mean"], table.loc["SD"] = table.mean(), table.std()
    table.to_csv(tmp_path / "flowjo.csv")
    responses = lf.assay(tmp_path / "flowjo.csv").responses
    assert responses["percent_suppression"].tolist() == pytest.approx([0, 50, 75] * 3, abs=8)
    assert responses["background"].nunique() == 3
    assert responses["level"].tolist() == ["0:1", "1:4", "1:1"] * 3


def test_table_of_numbers_alone_is_not_taken_for_events(tmp_path):
    table = build_table("dose", {0: 0.6, 1: 0.4, 10: 0.2}, 1, 3).drop(columns="donor")
    table.to_csv(tmp_path / "counts.csv", index=False)
    assert lf.assay(tmp_path / "counts.csv").verdict.codes[0] == "assay.trend"


@pytest.mark.parametrize("times", [[], [72], [0, 72]])
def test_study_of_one_harvest_is_an_assay(times, run, tmp_path):
    table = build_table("drug", DRUG)
    expected = lf.assay(table).effects
    if times:
        start = table.assign(time=0, **dict.fromkeys(COLUMNS[1:], 0))
        table = pd.concat([start, table.assign(time=72)]).query("time in @times")
    table.to_csv(path := tmp_path / "counts.csv", index=False)
    outcome = run("study", path, "--by", "drug", "--control", "DMSO", "--out", tmp_path / "out")
    assert outcome.code == 0, outcome.err
    effects = pd.read_csv(tmp_path / "out/effects.csv")
    assert effects["ratio"].tolist() == pytest.approx(expected["ratio"].tolist())
    saved = json.loads((tmp_path / "out/result.json").read_text(encoding="utf-8"))
    assert "assay.from_study" in [finding["code"] for finding in saved["verdict"]["findings"]]
    assert not (tmp_path / "out/parameters.csv").exists()


def compare_with_truth(indices, truth):
    keys = ["file", "population"] if "population" in truth else ["file"]
    expected = truth.melt(keys, ["fraction_dye_low", "fraction_divided"], "statistic", "true")
    rows = indices.merge(expected).dropna(subset="estimate")
    return (rows["estimate"] - rows["true"]).abs().groupby(rows["statistic"]).max()


def test_suppression_plate(shared, run, tmp_path):
    plate = shared / "faults/assays/suppression"
    options = "--dye", "CTV", "--dose", "treg", "--unit", "donor", "--jobs", 1, "--out", tmp_path
    assert run("assay", plate / "samples.csv", *options).code == 0
    truth = pd.read_csv(plate.with_name("suppression-truth.csv"))
    errors = compare_with_truth(pd.read_csv(tmp_path / "indices.csv"), truth)
    assert errors["fraction_dye_low"] < 0.025  # the truth is that of the well, not of its events
    indices = truth[truth["role"].isna()].pivot_table("mean_division", "donor", "treg")
    expected = 100 * (1 - indices.div(indices["0:1"], axis=0))
    responses = pd.read_csv(tmp_path / "responses.csv")
    actual = responses.pivot_table("percent_suppression", "unit", "level")
    assert actual.to_numpy() == pytest.approx(expected.to_numpy(), abs=6)
    written = {path.name for path in tmp_path.iterdir()}
    assert {"doses.csv", "wells.csv", "fractions.csv", "results.xlsx", "settings.toml"} <= written


def test_recall_plate(shared):
    plate = shared / "faults/assays/recall"
    options = {"gates": plate / "gates.toml", "gate": ["cd4", "cd8"], "jobs": 1}
    result = lf.assay(plate / "samples.csv", "CTV", by="stimulus", control="medium", **options)
    truth = pd.read_csv(plate.with_name("recall-truth.csv"))
    assert compare_with_truth(result.indices, truth)["fraction_dye_low"] < 0.02
    responders = result.responses.query("level == 'tetanus' and responder")
    assert responders[["population", "unit"]].to_numpy().tolist() == [["cd4", "P1"], ["cd4", "P2"]]
    pd.testing.assert_frame_equal(lf.assay(result.counts["cd4"]).responses, result.responses[:6])


def test_unresolved_plate(shared):
    plate = shared / "faults/assays/unresolved"
    result = lf.assay(plate / "samples.csv", "CFSE", jobs=1)
    errors = compare_with_truth(
        result.indices, pd.read_csv(plate.with_name("unresolved-truth.csv"))
    )
    assert errors.index.tolist() == ["fraction_dye_low"]
    assert errors.max() < 0.05


def test_switching_plate(shared):
    plate = shared / "faults/assays/switching"
    result = lf.assay(plate / "samples.csv", "CTV", gates=plate / "gates.toml", jobs=1)
    truth = pd.read_csv(plate.with_name("switching-truth.csv"))
    rows = result.subsets.merge(truth, on=["file", "generation"])
    assert rows["estimate"].tolist() == pytest.approx(rows["fraction"].tolist(), abs=0.03)
    assert result.verdict.codes[0] == "assay.subset"


def test_real_dose_series_at_one_harvest(shared):
    table = pd.read_csv(next(shared.glob("data/**/mr55-bcl2i.csv"))).query("time == 72")
    doses = lf.assay(table).doses.set_index("parameter")
    precursors = table.assign(precursors=table["count"] / 2.0 ** table["group"])
    cohorts = precursors.pivot_table("precursors", ["condition", "replicate"], "group")
    divided = (1 - cohorts[0] / cohorts.sum(axis=1)).groupby("condition").mean()
    expected = divided.iloc[-1] / divided.iloc[0]
    assert doses.loc["fraction_divided", "ratio"] == pytest.approx(expected, abs=0.005)
    assert (doses["error_source"] == "wells").all()
