"""Workbook features that cell values do not reveal: formulas, and hidden or merged cells."""

import zipfile

import pytest
import xlsxwriter

from lymphofit.counts import read_counts
from tests.assertions import raises_input_error

HEADED = [["Condition", "Time", "Gen 0", "Gen 1"], ["WT", 24, 900, 5], ["WT", 48, 300, 700]]
BLOCKS = [["Input for CytonSolver"], ["WT", 24, 48], [None, 900, 300], [None, 5, 700]]
COUNTS = [900, 5, 300, 700]


@pytest.fixture
def write_xlsx(tmp_path):
    """Return a function that writes rows to a worksheet, which its callback may then edit."""

    def write_rows(rows, edit=lambda worksheet, _: None):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
            worksheet = workbook.add_worksheet("Data")
            for index, row in enumerate(rows):
                worksheet.write_row(index, 0, row)
            edit(worksheet, workbook)
        return tmp_path / "book.xlsx"

    return write_rows


@pytest.mark.parametrize("rows", [HEADED, BLOCKS])
def test_formula_is_read_only_if_calculated(write_xlsx, write_workbook, rows):
    with raises_input_error("table.formula_error", "cell C3"):
        read_counts(write_xlsx(rows, lambda sheet, _: sheet.write_formula("C3", "=3*100")))
    uncalculated = [[f"={cell}+0" if cell == 700 else cell for cell in row] for row in rows]
    with raises_input_error("table.formula_error"):
        read_counts(write_workbook({"Data": uncalculated}))
    calculated = write_xlsx(rows, lambda sheet, _: sheet.write_formula("C3", "=3*100", value=300))
    assert read_counts(calculated)["count"].tolist() == COUNTS


def test_uncalculated_formula_outside_the_table_is_ignored(write_xlsx):
    path = write_xlsx(HEADED, lambda sheet, _: sheet.write_formula("G2", "=SUM(C2:D2)"))
    assert read_counts(path)["count"].tolist() == COUNTS


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!"])
@pytest.mark.parametrize(
    ("rows", "cell"),
    [
        *((HEADED, cell) for cell in ["A3", "B3", "C3", "D1"]),
        *((BLOCKS, cell) for cell in ["A2", "C2", "C4"]),
    ],
)
def test_formula_error_is_rejected_in_any_cell(write_xlsx, rows, cell, error):
    with raises_input_error("table.formula_error", f"cell {cell}", error):
        read_counts(
            write_xlsx(rows, lambda sheet, _: sheet.write_formula(cell, "=X1", value=error))
        )


@pytest.mark.parametrize("name", ["counts", "old", "live"])
def test_hidden_worksheets_are_not_read(write_xlsx, name):
    def add_hidden_worksheet(_, workbook):
        hidden = workbook.add_worksheet(name)
        hidden.write_row(0, 0, HEADED[0])
        hidden.write_row(1, 0, ["WT", 24, 1, 1])
        hidden.hide()

    counts = read_counts(write_xlsx(HEADED, add_hidden_worksheet))
    assert counts["count"].tolist() == COUNTS
    assert any(repr(name) in note for note in counts.attrs["notes"])
    with raises_input_error("counts.unknown_layout", repr(name)):
        read_counts(write_xlsx([["About"]], add_hidden_worksheet))


@pytest.mark.parametrize("rows", [HEADED, BLOCKS])
def test_hidden_rows_and_columns_are_read_with_a_note(write_xlsx, rows):
    def hide_cells(sheet, _):
        sheet.set_row(2, options={"hidden": True})
        sheet.set_column("C:C", options={"hidden": True})

    counts = read_counts(write_xlsx(rows, hide_cells))
    assert counts["count"].tolist() == COUNTS
    row_note, column_note = counts.attrs["notes"]
    assert row_note.endswith(" 3.") and column_note.endswith(" C.")


def test_merged_cells_apply_to_their_whole_range(write_xlsx):
    def merge_cells(sheet, _):
        sheet.merge_range("A1:A2", "Condition")
        sheet.merge_range("B1:B2", "Day")
        sheet.merge_range("C1:D1", "Number of divisions")
        sheet.merge_range("A3:A4", "WT")

    rows = [[], [None, None, 0, "1+"], [None, 1, 900, 5], [None, 2, 300, 700], ["WT", 3, 1, 2]]
    counts = read_counts(write_xlsx(rows, merge_cells))
    assert counts["count"].tolist() == [*COUNTS, 1, 2]
    assert set(counts["condition"]) == {"WT"} and counts["time"].max() == 72


def test_columns_beyond_the_excel_limit_are_rejected(write_xlsx, tmp_path):
    with (
        zipfile.ZipFile(write_xlsx(BLOCKS)) as old,
        zipfile.ZipFile(tmp_path / "wide.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' r="C', b' r="XFE'))
    with raises_input_error("workbook.too_wide", "16,385"):
        read_counts(tmp_path / "wide.xlsx")
