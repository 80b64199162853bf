"""Detect a table within a worksheet: its header, of one or two rows, and its data rows."""

import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from lymphofit.arrays import Ints
from lymphofit.files.tables.cells import format_cell, is_formula_error, is_number
from lymphofit.files.tables.headings import is_unit, normalise_heading
from lymphofit.files.tables.table import HeadedTable
from lymphofit.files.tables.workbook import read_workbook
from lymphofit.files.tables.worksheet import Worksheet

_HEADER_SEARCH_ROWS = 100  # non-empty ones
_SUMMARY_LABELS = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_COMMENT_PREFIX = re.compile(r"#|```")


def read_table(source: str | PathLike[str] | pd.DataFrame, *headings: str) -> HeadedTable:
    """Return the first table of `source` whose header has any of `headings`."""
    if isinstance(source, pd.DataFrame):
        return HeadedTable.from_frame(source)
    required = set(map(normalise_heading, headings))
    workbook = read_workbook(source)
    for worksheet in workbook:
        if (table := find_table(worksheet, lambda keys: not required.isdisjoint(keys))) is not None:
            table.validate_unheaded_columns()
            return table
    cause = f"No row has the heading {headings[0]!r}."
    raise workbook.build_error(cause, "Put a row of headings above the data.", "table.no_header")


def find_table(worksheet: Worksheet, is_header: Callable[[set[str]], bool]) -> HeadedTable | None:
    """Return the table under the row whose normalised headings satisfy `is_header`.

    Titles, empty rows, comments, repeated headers and a final summary row are dropped. A column
    without a heading is kept, under the heading "", if it adjoins the others.
    """
    cells, used_rows = worksheet.cells, np.flatnonzero(worksheet.filled.any(axis=1))
    keys = {
        row: {normalise_heading(format_cell(cell)) for cell in cells[row] if cell != ""}
        for row in used_rows[:_HEADER_SEARCH_ROWS]
    }
    if not (candidates := [row for row in keys if is_header(keys[row])]):
        return None
    header = max(candidates, key=lambda row: len(keys[row]))  # a title can match too: "Time, 48 h"
    if header - 1 in candidates and _has_second_row(worksheet, header - 1):
        header -= 1
    header_end = header + _has_second_row(worksheet, header)
    headings, spanning_headings = _read_headings(worksheet, header, header_end)
    worksheet.validate_formulas(np.arange(header, header_end + 1))

    rows = used_rows[used_rows > header_end]
    columns = _select_columns(worksheet, headings, rows)
    body = cells[np.ix_(rows, columns)]
    is_repeat = (body == cells[header, columns]).all(axis=1)
    header_rows = np.append(header, rows[is_repeat])
    is_repeat |= (body == cells[header_end, columns]).all(axis=1)
    titles = _find_section_titles(worksheet, used_rows, header_rows)
    cell_counts = worksheet.filled[np.ix_(rows, columns)].sum(axis=1)
    is_comment = cell_counts < len(columns)
    is_comment[is_comment] = [_is_comment(cells[row]) for row in rows[is_comment]]
    rows = rows[(cell_counts > 0) & ~is_repeat & ~is_comment & ~np.isin(rows, list(titles))]

    notes = worksheet.describe_hidden_cells(rows, columns)
    if _has_summary_row(worksheet, rows, columns):
        notes.append(f"The summary in {worksheet.format_location(rows[-1])} was ignored.")
        rows = rows[:-1]
    table = replace(
        HeadedTable.from_worksheet(worksheet.unmerge_cells(), header_end, rows, columns),
        headings=[headings[column] for column in columns],
        spanning_headings=[spanning_headings[column] for column in columns],
        notes=notes,
    )
    if not titles:
        return table
    sections = np.array([*titles.values()], object)
    return table.append_column("", sections[header_rows.searchsorted(rows) - 1])


def _has_second_row(worksheet: Worksheet, header: int) -> bool:
    """Return whether the row below `header` gives units, or subdivides a spanning heading."""
    cells, filled = worksheet.cells, worksheet.filled
    if header + 2 >= len(cells) or not (filled_below := filled[header + 1]).any():
        return False
    if all(map(is_unit, cells[header + 1, filled_below])):
        return True
    upper, has_heading = cells[header], filled[header]
    first = int(has_heading.argmax())
    is_spanned = ~has_heading[first + 1 :] | (upper[first + 1 :] == upper[first:-1])
    has_gap = not filled_below[first] and filled[header + 2 : header + 4, first].any()
    return bool(has_gap and (is_spanned & filled_below[first + 1 :]).any())


def _read_headings(worksheet: Worksheet, start: int, end: int) -> tuple[list[str], list[str]]:
    """Return each column's heading and spanning heading, from the rows `start` to `end`."""
    headings, spanning_headings, spanning = [], [], ""
    for column in range(worksheet.cells.shape[1]):
        heading = worksheet.get_text(end, column)
        upper = worksheet.get_text(end - 1, column) if end else ""
        if end == start and column == 0:
            upper = ""  # a title
        spanning = upper or spanning
        if end > start and (not heading or is_unit(heading)):
            unit = heading.strip("()[]–-")
            heading = f"{spanning} ({unit})" if unit and f"({unit})" not in upper else upper
        headings.append(heading)
        spanning_headings.append("" if heading.startswith(spanning) else spanning)
    return headings, spanning_headings


def _select_columns(worksheet: Worksheet, headings: list[str], rows: Ints) -> Ints:
    """Return the columns with a heading, and the non-empty ones contiguous with them."""
    has_heading = np.array([bool(heading) for heading in headings])
    is_used = has_heading | worksheet.filled[rows].any(axis=0)
    block_ids = np.cumsum(~is_used)
    return np.flatnonzero(is_used & np.isin(block_ids, block_ids[has_heading]))


def _find_section_titles(worksheet: Worksheet, used_rows: Ints, headers: Ints) -> dict[int, str]:
    """Return the titles, such as `KO`, of vertically stacked tables, by row.

    The first table may have no title, and then gets "".
    """
    rows, filled = used_rows[used_rows.searchsorted(headers) - 1], worksheet.filled
    is_title = filled[rows].sum(axis=1) == 1
    if len(headers) < 2 or not is_title[1:].all():
        return {}
    titles = [(row, worksheet.get_text(row, filled[row].argmax()).lstrip("# ")) for row in rows]
    if headers[0] == used_rows[0] or not is_title[0]:
        titles[0] = (headers[0], "")
    return dict(titles)


def _has_summary_row(worksheet: Worksheet, rows: Ints, columns: Ints) -> bool:
    """Return whether the last of `rows` is labelled as a sum or mean, and holds a column's."""
    if len(rows) < 3:
        return False
    label, labels = worksheet.get_text(rows[-1], columns[0]), worksheet.cells[rows, columns[0]]
    if normalise_heading(label) not in _SUMMARY_LABELS or (labels == labels[-1]).sum() > 1:
        return False
    for column in columns[worksheet.numeric[rows[-1], columns]]:
        *values, last = worksheet.parse_numbers(rows[worksheet.numeric[rows, column]], column)
        if values and last and np.isclose([np.sum(values), np.mean(values)], last, rtol=1e-3).any():
            return True
    return False


def _is_comment(row: np.ndarray) -> bool:
    has_prefix = _COMMENT_PREFIX.match(str(row[0])) and not is_formula_error(row[0])
    return bool(has_prefix) and not any(map(is_number, row))
