"""CSV and .xlsx output for Excel and Prism, in which a user's text never becomes a formula."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from io import BytesIO
from math import isfinite
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

# Text that a spreadsheet would evaluate as a formula. Plain signed numbers are harmless.
_FORMULA = re.compile(r"'*(?![+-][\d.]+$)[=+\-@\t\r]")
EXCEL_ROW_COUNT, EXCEL_COLUMN_COUNT = 1_048_576, 16_384  # the limits of one worksheet


def escape_formula(cell: object) -> object:
    """Prefix formula-like text with an apostrophe, since CSV has no other way to mark text."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`, so that a table written here reads back with the same names."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with formula-like cells and headings escaped."""
    escaped = table.copy()
    for name, column in table.select_dtypes(exclude="number").items():
        escaped[name] = column.map(escape_formula)
    escaped = escaped.rename(columns=escape_formula)
    return escaped.to_csv(index=False, lineterminator="\n", float_format="%.10g")


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as UTF-8 CSV. Only non-ASCII text gets the byte order mark for Excel."""
    text = format_csv(table)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def encode_workbook(
    tables: Mapping[str, pd.DataFrame], group_sizes: Mapping[str, int] | None = None
) -> bytes:
    """Return an .xlsx file with a worksheet for each of `tables`, under a frozen header.

    Missing values are empty cells. A table that exceeds Excel's limits continues in further
    worksheets, each of which repeats its first column. The other columns are split only between
    groups of `group_sizes[name]`.
    """
    from xlsxwriter.exceptions import FileCreateError

    write_workbook = partial(_write_workbook, tables, group_sizes or {})
    with (
        suppress(OSError, FileCreateError),  # the temporary directory's disk is full
        TemporaryDirectory(ignore_cleanup_errors=True) as directory,
    ):
        return write_workbook(constant_memory=True, tmpdir=directory)
    return write_workbook(in_memory=True)  # takes 250 bytes more per cell


def _write_workbook(
    tables: Mapping[str, pd.DataFrame], group_sizes: Mapping[str, int], **options: object
) -> bytes:
    import xlsxwriter

    content = BytesIO()
    workbook = xlsxwriter.Workbook(content, options)
    try:
        bold = workbook.add_format({"bold": True})
        for name, table in tables.items():
            for number, part in enumerate(_split_table(table, group_sizes.get(name, 1)), start=1):
                worksheet = workbook.add_worksheet(name if number == 1 else f"{name} {number}")
                _write_cells(worksheet, part, bold)
        workbook.close()
    except BaseException:
        # XlsxWriter leaves its temporary files open, and their finalizers would print tracebacks.
        for worksheet in workbook.worksheets():
            for stream in filter(None, (worksheet.fh, worksheet.row_data_fh)):
                with suppress(OSError):
                    stream.close()
        raise
    return content.getvalue()


def _split_table(table: pd.DataFrame, group_size: int) -> Iterator[pd.DataFrame]:
    row_count, column_count = table.shape
    height, width = EXCEL_ROW_COUNT - 1, (EXCEL_COLUMN_COUNT - 1) // group_size * group_size
    for top in range(0, max(row_count, 1), height):
        for left in range(1, max(column_count, 2), width):
            yield table.iloc[top : top + height, [0, *range(left, min(left + width, column_count))]]


def _write_cells(worksheet: Any, table: pd.DataFrame, heading_style: Any) -> None:
    """Write cells by type: XlsxWriter's own type inference is slower, and creates formulas."""
    worksheet.freeze_panes(1, 0)
    worksheet.set_column(0, table.shape[1] - 1, 16)
    for column, heading in enumerate(table.columns):
        worksheet.write_string(0, column, str(heading), heading_style)
    for row, cells in enumerate(table.to_numpy(object).tolist(), start=1):
        for column, cell in enumerate(cells):
            if isinstance(cell, float | int) and isfinite(cell):
                worksheet.write_number(row, column, cell)
            elif not pd.isna(cell) and cell != "":
                worksheet.write_string(row, column, str(cell))
