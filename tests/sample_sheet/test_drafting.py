"""Drafting sample sheets from typical directory layouts."""

import os
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.metadata.file_names import infer_wells
from lymphofit.sample_sheet.drafting import draft_sheet
from lymphofit.sample_sheet.reading import read_sample_sheet
from tests.assertions import raises_input_error


def write_exports(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("CTV\n1.5\n2.5\n3.5\n")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("WT_048h_r2.fcs", ("WT", 48, 2, "")),
        ("Specimen_001_aCD3 IL-2 day 3 rep1.FCS", ("aCD3 IL-2", 72, 1, "")),
        ("d4/unstim.fcs", ("unstim", 96, None, "undivided")),
        ("CD4_25.5hr.fcs", ("CD4", 25.5, None, "")),
        ("plate1_D3.fcs", ("plate1 D3", None, None, "")),
    ],
)
def test_draft_infers_columns_from_the_name(tmp_path, name, expected):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    file, *inferred = draft_sheet(tmp_path).iloc[0, :5]
    assert (file, *(None if pd.isna(value) else value for value in inferred)) == (name, *expected)


def test_draft_of_real_exports_equals_their_sheet(shared):
    directory = shared / "data/dye/mr70"
    expected = pd.read_csv(directory / "samples.csv").iloc[:, :4]
    assert draft_sheet(directory).iloc[:, :4].to_numpy().tolist() == expected.to_numpy().tolist()


def test_draft_reads_back_and_is_not_overwritten(run, tmp_path):
    (tmp_path / "fcs").mkdir()
    (tmp_path / "fcs/=WT_24h.fcs").touch()
    assert run("sheet", tmp_path / "fcs", "--out", tmp_path / "plate.csv").code == 0
    assert run("sheet", tmp_path / "fcs").code == 0
    for sheet in ("plate.csv", "fcs/samples.csv"):
        (sample,) = read_sample_sheet(tmp_path / sheet).samples
        assert (sample.condition, sample.time) == ("=WT", 24)
    assert "--overwrite" in run("sheet", tmp_path / "fcs").err


@pytest.mark.parametrize(
    "wells",
    [
        {"WT/48h wash/72h/A1": ("WT / 48h wash", 72), "WT/24h wash/72h/A1": ("WT / 24h wash", 72)},
        {"48h/aCD3 2h pulse": ("aCD3 2h pulse", 48), "72h/aCD3 2h pulse": ("aCD3 2h pulse", 72)},
        {
            "day 2/WT_48h_A1": ("WT", 48),
            "day 2/WT_48h_A2": ("WT", 48),
            "day 3/WT_72h_B07": ("WT", 72),
        },
        {"N4_48h": ("N4", 48), "G4_48h": ("G4", 48), "B6 N4_72h": ("B6 N4", 72)},
        {
            "48h WT/Well_001": ("WT", 48),
            "48h KO/Well_002": ("KO", 48),
            "48h KO/Well_003": ("KO", 48),
        },
        {"export_WT 24h_live": ("WT", 24), "export_KO 24h_live": ("KO", 24)},
        {"export_WT 24h_CD4": ("WT CD4", 24), "export_WT 24h_CD8": ("WT CD8", 24)},
        {"export_WT_24h": ("WT", 24), "export_KO_24h": ("KO", 24)},
        {"export_24h_WT": ("WT", 24), "export_48h_WT": ("WT", 48)},
        {"d1_PHA_24h": ("d1 PHA", 24), "d2_PHA_24h": ("d2 PHA", 24)},
        {"IL2_010_24h": ("IL2 010", 24), "IL2_050_24h": ("IL2 050", 24)},
        {"Specimen_001_A1_A01": ("A1 A01", None), "Specimen_001_A2_A02": ("A2 A02", None)},
        {"PBMC_unstim_001": ("PBMC unstim", None), "PBMC_PHA_002": ("PBMC PHA", None)},
    ],
    ids=lambda wells: next(iter(wells)),
)
def test_names_are_interpreted_together(wells):
    inferred = infer_wells(list(wells))
    assert [(well.condition, well.time) for well in inferred] == list(wells.values())


@given(st.lists(st.text("Ad012h_ /-.", max_size=14), min_size=1, max_size=4))
def test_any_names_give_one_well_each(names):
    assert len(infer_wells(names)) == len(names)


def test_real_directory_names_give_conditions_and_times(shared, tmp_path):
    expected = pd.read_csv(shared / "data/numbering/folder-names.csv")
    for experiment, wells in expected.groupby("experiment"):
        inferred = infer_wells([file.removesuffix(".csv") for file in wells["file"]])
        actual = [[well.condition, well.time] for well in inferred]
        assert actual == wells[["condition", "time"]].to_numpy().tolist(), experiment


def test_draft_on_another_drive_has_absolute_paths(tmp_path, monkeypatch):
    def raise_drive_error(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    write_exports(tmp_path, ["a_24h.fcs"])
    monkeypatch.setattr(os.path, "relpath", raise_drive_error)
    assert draft_sheet(tmp_path, "elsewhere")["file"][0] == (tmp_path / "a_24h.fcs").as_posix()


@pytest.mark.parametrize(
    "table",
    [
        "File,Total cells\nKO_24h_A03,300\nWT_24h_A01.fcs,100\nWT_24h_A02.fcs,200\n",
        "Well,Cell count\nA1,100\nA2,200\nA3,300\nA10,5\n",
        "condition,time,replicate,0,1\nwt,24,1,60,40\nwt,24,2,200,0\nko,24,1,300,0\n",
    ],
    ids=["by file", "by well", "by condition"],
)
def test_cell_counts_are_joined(run, tmp_path, table):
    write_exports(
        tmp_path, ["WT_24h_A01.fcs", "WT_24h_A02.fcs", "KO_24h_A03.fcs", "KO_48h_A04.fcs"]
    )
    (tmp_path / "cells.csv").write_text(table)
    outcome = run("sheet", tmp_path, "--cells", tmp_path / "cells.csv")
    assert outcome.code == 0 and "KO_48h_A04.fcs" in outcome.out
    samples = read_sample_sheet(tmp_path / "samples.csv").samples
    assert [sample.total_cells for sample in samples] == [300, None, 100, 200]


def join_table(directory, files, table):
    write_exports(directory, files)
    (directory / "cells.csv").write_text(table.replace("|", "\n"))
    draft = draft_sheet(directory, cells=directory / "cells.csv").set_index("file")
    return draft["total_cells"][files].fillna(-1).tolist()


@pytest.mark.parametrize(
    ("directories", "conditions"),
    [
        (["WT/stimulated", "WT/unstimulated"], ["stimulated / WT", "unstimulated / WT"]),
        (["BaxBak KO/stim", "WT/stim"], ["stim / Bax/Bak KO", "stim / wt"]),
        (["Dex 1/Rapa 10", "Dex 10/Rapa 1"], ["Rapa 10 + Dex 1", "Rapa 1 + Dex 10"]),
        (["-IL2/WT", "IL2/WT"], ["WT no IL-2", "WT IL-2"]),
        (["KO", "WT"], ["B cells KO", "B cells WT"]),
    ],
)
def test_cell_counts_are_joined_by_factors_in_any_order(tmp_path, directories, conditions):
    files = [f"{directory}/24h/A1.fcs" for directory in directories]
    table = f"condition,time,0,1|{conditions[1]},24,150,50|{conditions[0]},24,60,40"
    assert join_table(tmp_path, files, table) == [100, 200]


def test_condition_is_not_joined_to_one_with_more_factors(tmp_path):
    table = "condition,time,0,1|aCD3 + IL2,24,150,50|PHA,24,60,40"
    assert join_table(tmp_path, ["aCD3_24h.fcs", "PHA_24h.fcs"], table) == [-1, 100]


@pytest.mark.parametrize(
    "table",
    [
        "file,total cells,live cells|-IL2,1000,500|IL2,1000,900",
        "file,total cells,viability (%)|-IL2,1000,50|IL2,1000,90",
        "file,Live cells (x10^3)|-IL2,0.5|IL2,0.9",
        "file,% live,cell count|-IL2,50,1000|IL2,90,1000",
    ],
)
def test_live_cells_are_preferred_to_total_cells(tmp_path, table):
    assert join_table(tmp_path, ["-IL2.fcs", "IL2.fcs"], table) == [500, 900]


@pytest.mark.parametrize(
    ("table", "code", "fragment"),
    [
        ("file,cells/mL|WT_24h.fcs,1e6", "sheet.no_cell_column", "'cells/mL'"),
        ("file,cells|mouse 1,100", "sheet.unmatched_cells", "mouse 1"),
        ("file,cells|WT_24h,100|WT_24h,200", "sheet.repeated_names", "several rows"),
        ("condition,time,0,1|a,24,60,40|b,24,9,9", "sheet.unmatched_cells", "conditions"),
        ("condition,time,0,1|WT,72,60,40|KO,72,9,9", "sheet.unmatched_cells", "times"),
    ],
)
def test_unusable_table_of_cells_names_the_cause(tmp_path, table, code, fragment):
    with raises_input_error(code, fragment):
        join_table(tmp_path, ["WT_24h.fcs", "KO_24h.fcs"], table)


def test_ambiguous_days_are_a_question_for_count_and_a_note_for_sheet(tmp_path):
    write_exports(tmp_path, ["d1_aCD3.csv", "d2_aCD3.csv"])
    with raises_input_error("sheet.ambiguous_days", "d1, d2"):
        lf.count(tmp_path, "CTV")
    draft = draft_sheet(tmp_path)
    assert draft["time"].isna().all() and "d1, d2" in draft.attrs["notes"][0]


def test_treg_ratios_stay_apart_in_typed_and_drafted_sheets(shared, tmp_path):
    directory = shared / "faults/assays/suppression"
    draft_sheet(directory, tmp_path).to_csv(tmp_path / "samples.csv", index=False)
    for path in (directory, tmp_path):
        samples = read_sample_sheet(path / "samples.csv").samples
        assert len({sample.condition for sample in samples if not sample.is_control}) == 4 * 5


def test_plate_file_gives_a_row_per_well(shared, tmp_path):
    shutil.copy(shared / "data/plates/guava-muse.fcs", tmp_path / "plate 0h.fcs")
    draft_sheet(tmp_path).to_csv(tmp_path / "samples.csv", index=False)
    wells = lf.count(tmp_path / "samples.csv", "RED-HLin").wells
    assert list(wells["file"]) == [f"plate 0h.fcs#A0{well}" for well in "1234"]
    assert list(lf.draft_sheet(tmp_path / "plate 0h.fcs")["file"]) == list(wells["file"])
    assert list(wells["events"]) == [108, 50_081, 111_496, 50_037]


def test_workspace_selects_files_and_adds_keywords(shared, tmp_path):
    pytest.importorskip("flowkit")
    directory = shutil.copytree(shared / "data/workspaces/b-cells", tmp_path / "b")
    write_exports(directory, ["notes.txt"])
    shutil.copy(shared / "data/dye/quah-cfse.fcs", directory)
    text = (directory / "gating.wsp").read_text(encoding="utf-8")
    added = '<Keywords><Keyword name="Donor" value="m7"/><Keyword name="Day" value="5"/>'
    (directory / "mine.wsp").write_text(text.replace("<Keywords>", added), encoding="utf-8")
    draft = draft_sheet(directory / "mine.wsp")
    rows = draft[["file", "condition", "time", "Donor"]].to_numpy().tolist()
    assert rows == [["114h FN.fcs", "FN", 120, "m7"], ["114h FW.fcs", "FW", 120, "m7"]]
    assert all(name in str(draft.attrs["notes"]) for name in ("136h FA.fcs", "quah-cfse.fcs"))
