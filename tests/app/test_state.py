"""Rules, grids, file detection and drafts, without a browser."""

import numpy as np
import pytest

from lymphofit.app.state import selection
from lymphofit.app.state.file_detection import read_uploads
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.rules import GLOBAL_SCOPE, ModelRules, Rule
from lymphofit.app.state.sample_sheets import match_file_names
from lymphofit.project.file_store import FileStore
from lymphofit.response import MODELS
from tests.app.editing import import_files, run_draft
from tests.assertions import raises_input_error

CYTON2 = MODELS["cyton2"]


def test_fit_rule_frees_a_default_lock_through_bounds():
    assert ModelRules().resolve_rule(CYTON2, "A", "activated") == Rule("lock", 1)
    freed = ModelRules().set_rule(GLOBAL_SCOPE, "activated", Rule("fit"))
    assert freed.to_options(CYTON2, ["A"])["bounds"] == {"activated": (0.01, 1)}


def test_global_bound_skips_conditions_where_its_parameter_is_inactive():
    rules = ModelRules().set_rule(GLOBAL_SCOPE, "die0_median", Rule("bound", bounds=(5, 50)))
    rules = rules.set_rule("B", "activated", Rule("lock", 0.5))
    limits = {"bounds": {"die0_median": (5, 50)}, "lock": {"activated": 0.5}}
    assert rules.to_options(CYTON2, ["A", "B"]) == {"per_condition": {"B": limits}, "share": []}


def test_rule_does_not_transfer_to_a_parameter_with_another_label():
    locks = {"n0": Rule("lock", 5), "die_median": Rule("lock", 90)}
    rules = ModelRules({GLOBAL_SCOPE: locks}, ("div0_median", "div_time"))
    transferred = rules.transfer_to(ModelRules(), CYTON2, MODELS["cyton"])
    assert transferred.parameters == {"n0", "div0_median"}


def test_file_names_match_on_a_unique_path_suffix():
    uploads = ["run/day 1/A1.fcs", "run/day 2/A1.fcs", "run/B1.fcs"]
    names = ["b1.FCS", "C:\\data\\run\\day 2\\A1.fcs", "A1.fcs", "other/B1.fcs"]
    assert match_file_names(names, uploads) == [uploads[2], uploads[1], "A1.fcs", "other/B1.fcs"]


def test_block_that_exceeds_the_grid_is_rejected():
    grid = CellGrid(("a", "b"), (("", ""), ("", "")))
    assert grid.paste_block(1, 0, [["1", " 2"]]).rows == (("", ""), ("1", "2"))
    with raises_input_error("app.block_too_large"):
        grid.paste_block(1, 0, [["heading"], ["1"]])


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("time,gen 0,gen 1\n0,100,0\n24,80,10\n48,40,60\n", "counts"),
        ("Time;0;1;2\n0;100;0;0\n24;80;10;0\n48;40;60;5\n", "counts"),
        ("FSC-A,CTV,Time\n" + "51000,812.5,3\n49000,400.1,4\n" * 50, "events"),
        ("Cell Trace Violet-A,Event Count\n" + "51000,0\n49000,1\n" * 50, "events"),
        ("FSC,CTV,Generation\n" + "51000,812.5,0\n" * 50, "events"),
        ("31000.5,0,1200\n" * 50, "events"),
        ("File name;Time;total_cells\na.fcs;0;8.000,5\n", "sheet"),
        ("file,condition\na.fcs,WT\n", "sheet"),
        ("file,condition,donor\na.xlsx,WT,1\n", "design"),
        ("Condition\tDose\nWT\t0\n", "design"),
    ],
)
def test_table_kind_is_detected_from_content(tmp_path, text, kind):
    (upload,) = read_uploads({"table.csv": text.encode()}, FileStore(tmp_path))
    assert upload.kind == kind


def test_tables_in_an_output_directory_are_ignored(tmp_path):
    files = {"out/result.json": b"{}", "out/report.html": b"", "out/wells.csv": b"file,time\na,0\n"}
    assert {upload.kind for upload in read_uploads(files, FileStore(tmp_path))} == {"output"}


def test_sample_sheet_numbers_are_converted_from_their_locale(tmp_path):
    text = "file;time;condition;total_cells\na.fcs;1,5;01;8.000\nb.fcs;24;1;12.000,5\n"
    (upload,) = read_uploads({"sheet.csv": text.encode()}, FileStore(tmp_path))
    assert upload.content.rows == (("a.fcs", "1.5", "01", "8000"), ("b.fcs", "24", "1", "12000.5"))


def test_files_with_doses_are_analysed_as_a_series(editor):
    rng, doses, tubes = np.random.default_rng(0), [0, 1, 3, 10, 30, 100], {}
    for dose in doses:
        responds = rng.random(1500) < 0.1 + 0.8 * dose / (dose + 5)
        marker = rng.lognormal(5, 0.4, 1500) * np.where(responds, 20, 1)
        tubes[f"run/{len(tubes)}.csv"] = "\n".join(["pSTAT5", *map(str, marker)]).encode()
    import_files(editor, tubes)
    editor.state = editor.state.set_choice("peaks", "doses", dict(zip(tubes, doses, strict=True)))
    result = run_draft(editor, selection.draft_modes)
    assert result.value.ec50s["ec50"].iloc[0] == pytest.approx(5, rel=0.3)
    assert "--design run-peaks-design.csv --dose dose" in result.command
