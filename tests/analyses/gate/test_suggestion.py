import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.assertions import raises_input_error
from tests.events.fcs_writing import encode_fcs
from tests.gating.cultures import SimulatedCulture, compute_cells_per_bead, score_real_file


def assert_cells_per_bead_match(result, labels_by_file):
    actual = [file.counts["live"] / file.counts["beads"] for file in result.files]
    assert actual == pytest.approx([*map(compute_cells_per_bead, labels_by_file)], rel=0.05)


@pytest.mark.parametrize("dye", [None, "Zombie"])
def test_cells_per_bead_are_accurate_over_time_course(tmp_path, dye):
    labels_by_path = SimulatedCulture(2).write_time_course(tmp_path)
    result = lf.suggest_gates(tmp_path, dye)
    assert_cells_per_bead_match(result, labels_by_path.values())
    assert result.gates.find_default_gate() == "live"


def test_suggestion_result_is_accepted_as_gates(tmp_path):
    SimulatedCulture(2).write_well(tmp_path / "a.fcs", 3)
    suggestion = lf.suggest_gates(tmp_path)
    assert lf.apply_gates(tmp_path, suggestion).files[0].counts == suggestion.files[0].counts


def test_overlapping_dead_cells_are_excluded_by_dye_or_flagged(tmp_path):
    culture = SimulatedCulture(3)
    culture.death_factors = np.array([0.7, 1.4])
    labels = culture.write_well(tmp_path / "a.fcs", 3)
    assert_cells_per_bead_match(lf.suggest_gates(tmp_path, "Zombie"), [labels])
    assert lf.suggest_gates(tmp_path).doubts[0].finding.code == "gate.cells_overlap"


@pytest.mark.parametrize("dye", [None, "Zombie"])
def test_dead_well_is_flagged_and_has_few_live_cells(tmp_path, dye):
    culture = SimulatedCulture(1)
    culture.write_well(tmp_path / "alive.fcs", 4)
    culture.write_well(tmp_path / "dead.fcs", 4, live_fraction=0)
    result = lf.suggest_gates(tmp_path, dye)
    assert result.files[1].counts["live"] < 0.02 * result.files[1].event_count
    assert {flag.file for flag in result.doubts} == {"dead.fcs"}


def test_files_with_different_voltages_are_gated_separately(tmp_path):
    culture = SimulatedCulture(4)
    high = culture.write_well(tmp_path / "a.fcs", 3, P1V=300)
    low = culture.write_well(tmp_path / "b.fcs", 3, gain=0.3, P1V=250)
    assert_cells_per_bead_match(lf.suggest_gates(tmp_path, "Zombie"), [high, low])


@pytest.mark.parametrize("name", ["114h FW.fcs", "114h FN.fcs"])
@pytest.mark.parametrize(("live_fraction", "min_f1"), [(1, 0.92), (0.2, 0.88)])
def test_real_live_singlets_match_workspace(shared, tmp_path, name, live_fraction, min_f1):
    pytest.importorskip("flowkit")
    path = shared / "data/workspaces/b-cells" / name
    assert score_real_file(path, path.with_name("gating.wsp"), live_fraction, 0, tmp_path) >= min_f1


@pytest.mark.parametrize("rows", [[[5e4] * 3] * 3, [[5e4] * 3] * 300, [[-1, 0, np.nan]] * 300])
def test_file_without_clusters_is_rejected_or_skipped(tmp_path, rows):
    (tmp_path / "odd.fcs").write_bytes(encode_fcs(rows, ["FSC-A", "SSC-A", "Zombie-A"], P1V=1))
    with raises_input_error("gating.no_cells", "`lymphofit app`"):
        lf.suggest_gates(tmp_path, "Zombie")
    SimulatedCulture(1).write_well(tmp_path / "good.fcs", 2)
    result = lf.suggest_gates(tmp_path, "Zombie")
    assert result.verdict.select("gate.files_skipped")[0].values["files"] == ["odd.fcs"]
    assert "singlets" in result.gates


def test_command_saves_gates_that_reproduce_its_counts(run, tmp_path):
    (raw := tmp_path / "raw").mkdir()
    culture = SimulatedCulture(6, event_count=4_000)
    for harvest in (0, 2):
        culture.write_well(raw / f"day{harvest}.fcs", harvest)
    (raw / "empty.fcs").write_bytes(b"")
    options = "--viability", "Zombie", "--out", tmp_path / "out"
    result = run("gate", raw, *options, "--figures", "svg")
    assert (result.code, "empty.fcs" in result.out) == (0, True)
    gates = lf.read_gates(tmp_path / "out/gates.toml")
    table = pd.read_csv(tmp_path / "out/populations.csv")
    assert list(table)[:3] == ["file", "gate", "events"]
    assert len(table) == 10
    for row in table.itertuples():
        assert gates.mask(lf.read_events(raw / row.file), row.gate).sum() == row.events
    figures = (tmp_path / "out/report-figures").iterdir()
    assert [path.read_text("utf-8").count("<image") for path in figures] == [4, 4]


def test_compact_debris_is_not_flagged(tmp_path):
    culture, centres = SimulatedCulture(0), np.array([[9e4, 3e4], [9e3, 6e3]])
    events = np.concatenate([culture.draw_cluster(centre, 0.15, 2_000) for centre in centres])
    (tmp_path / "a.fcs").write_bytes(encode_fcs(events, ["FSC-A", "SSC-A"]))
    result = lf.suggest_gates(tmp_path)
    assert (result.doubts, result.files[0].counts["live"]) == ([], pytest.approx(2_000, rel=0.03))
