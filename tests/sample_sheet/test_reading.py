"""Reading sample sheets."""

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lymphofit import InputError
from lymphofit.sample_sheet.reading import read_sample_sheet
from tests.assertions import raises_input_error


@pytest.fixture
def read_samples(tmp_path):
    (tmp_path / "day 2").mkdir()
    for name in ("a.fcs", "b.fcs", "day 2/c.fcs"):
        (tmp_path / name).touch()

    def read_text(text):
        (tmp_path / "samples.csv").write_text(text, encoding="utf-8")
        return read_sample_sheet(tmp_path / "samples.csv").samples

    return read_text


def test_european_excel_csv_is_read(read_samples, tmp_path):
    first, second = read_samples(
        "﻿Experiment 12;;;\n;;;\nFile name;Condition;Time (days);Total cells\n"
        "A.FCS;10 µM;1,5;1234,5\n;;;\nday 2\\c.fcs;10 µM;1,5;\n"
    )
    assert (first.condition, first.time, first.total_cells) == ("10 µM", 36, 1234.5)
    assert first.path.samefile(tmp_path / "a.fcs")
    assert (second.path, second.total_cells) == (tmp_path / "day 2/c.fcs", None)
    assert (first.replicate, second.replicate) == (1, 2)


def test_workbook_is_read_like_csv(read_samples, tmp_path):
    expected = read_samples("file,condition,time,replicate\na.fcs,10,48,2\n")
    pd.read_csv(tmp_path / "samples.csv").to_excel(tmp_path / "samples.xlsx", index=False)
    assert read_sample_sheet(tmp_path / "samples.xlsx").samples == expected


def test_unstimulated_role_marks_a_control(read_samples):
    samples = read_samples("file,time,role\na.fcs,72,Unstimulated\nb.fcs,72,stim\n")
    assert [sample.is_control for sample in samples] == [True, False]


def test_scale_in_a_heading_multiplies_the_amounts(read_samples):
    (sample,) = read_samples("file,Total cells (×10³),beads added x10^4\na.fcs,12.5,2\n")
    assert (sample.total_cells, sample.beads_added) == (12_500, 20_000)


def test_replicate_is_a_number_or_a_name(read_samples):
    samples = read_samples("file,time,replicate\na.fcs,24,1.0\nb.fcs,24,mouse 2\n")
    assert [sample.replicate for sample in samples] == [1, "mouse 2"]


def test_control_of_a_stimulated_condition_is_renamed(read_samples):
    control, well = read_samples("file,condition,time,role\na.fcs,WT,,Undivided\nb.fcs,WT,72,\n")
    assert (control.condition, control.time, well.condition) == ("WT (undivided)", 72, "WT")


def test_conditions_may_share_a_time0_file(read_samples):
    assert len(read_samples("file,condition,time\na.fcs,x,0\na.fcs,y,0\n")) == 2


@pytest.mark.parametrize(
    ("text", "code", "fragments"),
    [
        ("file,time\nz.fcs,0\n", "sheet.missing_file", ["row 2, column 1:", "'z.fcs'"]),
        ("file,time\n,0\n", "sheet.blank_file", ["row 2:"]),
        ("file,time\n", "sheet.file_count", ["0 files"]),
        ("file,exclude\na.fcs,x\n", "sheet.file_count", ["0 files that are not excluded"]),
        ("name,time\na.fcs,0\n", "table.no_header", ["'file'"]),
        ("file,time\na.fcs,0\nb.fcs,\n", "sheet.invalid_time", ["row 3, column 2:"]),
        ("file,time\na.fcs,-1\n", "sheet.invalid_time", ["row 2"]),
        ("file,time\na.fcs,1e300\n", "sheet.invalid_time", ["row 2"]),
        (
            "file,time\na.fcs,24\n./a.fcs,48\n",
            "sheet.duplicate_row",
            ["row 3:", "./a.fcs", "row 2"],
        ),
        (
            "file,time,replicate\na.fcs,24,1\nb.fcs,24,1\n",
            "sheet.duplicate_row",
            ["row 3:", "24 h"],
        ),
        (
            "file,time,condition\na.fcs,0,x\nb.fcs,1,x\nb.fcs,2,\n",
            "table.missing_value",
            ["row 4", "'condition'"],
        ),
        ("file,time,role\na.fcs,24,isotype\n", "sheet.unknown_role", ["'isotype'"]),
        ("file,time,total_cells\na.fcs,24,-5\n", "sheet.invalid_amount", ["total_cells", "-5"]),
        ("file,time,beads_added,beads_counted\na.fcs,24,5,0\n", "sheet.invalid_amount", ["a.fcs"]),
    ],
)
def test_invalid_sheet_is_rejected_with_its_location(read_samples, text, code, fragments):
    with raises_input_error(code, *fragments):
        read_samples(text)


CELLS = ["a.fcs", "b.fcs", "", "0", "24 h", "-1", "1e999", "undivided", "..", "\0", "x" * 300, "²"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=3))
def test_any_sheet_is_read_or_rejected(read_samples, rows):
    try:
        samples = read_samples(
            "\n".join(["file,time,replicate,role,beads_added", *map(",".join, rows)])
        )
    except InputError as error:
        assert "samples.csv" in str(error)
    else:
        assert all(sample.path.is_file() and sample.time >= 0 for sample in samples)


def test_factors_name_the_condition(read_samples):
    samples = read_samples("file,genotype,treatment,time\na.fcs,WT,IL-2,72\nb.fcs,KO,IL-2,72\n")
    assert [sample.condition for sample in samples] == ["WT / IL-2", "KO / IL-2"]


def test_every_distinguishing_column_is_kept(read_samples):
    samples = read_samples("file,condition,dose,time\na.fcs,WT,1,72\nb.fcs,WT,10,72\n")
    assert [sample.condition for sample in samples] == ["WT / dose 1", "WT / dose 10"]


def test_spaces_in_a_file_name_are_significant(read_samples, tmp_path):
    for name in ("x y.fcs", "x  y.fcs", "p  q.fcs"):
        (tmp_path / name).touch()
    samples = read_samples("file,time\nx  y.fcs,0\nx y.fcs,0\nP Q.fcs,0\n")
    assert [sample.path.name.lower() for sample in samples] == ["x  y.fcs", "x y.fcs", "p  q.fcs"]
