"""Read long numeric text files, such as exports with one row per event.

The layout is detected from `head`, a worksheet of the first rows. pandas then reads the body.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.errors import InputError
from lymphofit.files.tables.cells import is_missing, parse_cells
from lymphofit.files.tables.delimited import parse_delimited_text
from lymphofit.files.tables.headings import is_unit
from lymphofit.files.tables.worksheet import Worksheet
from lymphofit.files.text import read_text

_HEAD_ROW_COUNTS = (300, 3_000, 20_000)  # tried in turn; FlowJo can list all keywords first
_MAX_HEAD_LENGTH = 5_000_000  # characters
_SAMPLE_ROW_COUNT = 50  # numeric rows that suffice to detect the width and the decimal mark
_CHUNK_ROW_COUNT = 20_000
_SIGNAL_UNIT = re.compile(
    r"a\.? ?u\.?|arb\w*\.?( units?)?|rfu|mfi|mesf|[mµμun]?(s|sec|v|m)|seconds?|volts?|ch|channels?"
    r"|lin(ear)?|log|intensity|n/?a|none",
    re.IGNORECASE,
)


def read_numbers(path: Path, max_bytes: int) -> pd.DataFrame:
    """Return the numeric columns of the text file `path`, with NaN for missing values.

    Columns are named by the row above the numbers, or else "1", "2", … Titles and a row of
    units are skipped. A column of text is returned as text, for the caller to validate.
    """
    text = read_text(path, max_bytes)
    head, text_columns = _mask_text_columns(_parse_head(text[:_MAX_HEAD_LENGTH], path))
    first_row, width = _locate_body(head)
    upper_rows = np.flatnonzero(head.filled[:first_row].any(axis=1))
    if len(upper_rows) > 1 and _is_unit_row(head, upper_rows[-1], upper_rows[-2], width):
        upper_rows = upper_rows[:-1]
    has_header = len(upper_rows) > 0 and _is_header(head.filled[upper_rows[-1], :width])
    headings = [has_header and head.get_text(upper_rows[-1], column) for column in range(width)]
    names = [heading or str(number) for number, heading in enumerate(headings, start=1)]

    chunks, text_chunks = zip(*_read_chunks(text, head, first_row, text_columns), strict=True)
    numbers = np.concatenate(chunks)
    if not np.isnan(numbers[:, width:]).all() or (has_header and not headings[-1]):
        raise _build_width_error(head)
    table = pd.DataFrame(numbers[:, :width], columns=names, copy=False)
    for column in text_columns:
        table.isetitem(column, pd.concat(chunk[column] for chunk in text_chunks).to_numpy(object))
    return table


def _parse_head(text: str, path: Path) -> Worksheet:
    for max_rows in _HEAD_ROW_COUNTS:
        head = parse_delimited_text(text, path, max_rows)
        if len(head.cells) < max_rows or len(_find_numeric_rows(head)) >= _SAMPLE_ROW_COUNT:
            break
    return head


def _mask_text_columns(head: Worksheet) -> tuple[Worksheet, list[int]]:
    """Return `head` with "0" in the data cells of its text columns, and those columns."""
    rows = np.flatnonzero(head.numeric.any(axis=1))
    if not len(rows) or len(_find_numeric_rows(head)) > len(rows) / 2:
        return head, []
    sample, is_text = rows[-_SAMPLE_ROW_COUNT:], _find_text_cells(head)
    is_text_column = ~head.numeric[sample].any(axis=0) & is_text[sample].any(axis=0)
    header_rows = np.flatnonzero(is_text[:, ~is_text_column].any(axis=1))
    cells = head.cells.copy()
    cells[rows[rows > header_rows.max(initial=-1), np.newaxis], is_text_column] = "0"
    return replace(head, cells=cells), np.flatnonzero(is_text_column).tolist()


def _find_text_cells(head: Worksheet) -> Bools:
    is_text = head.filled & ~head.numeric
    is_text[is_text] = [not is_missing(cell) for cell in head.cells[is_text]]
    return is_text


def _find_numeric_rows(head: Worksheet) -> Ints:
    return np.flatnonzero(~_find_text_cells(head).any(axis=1) & head.numeric.any(axis=1))


def _is_unit_row(head: Worksheet, row: int, header: int, width: int) -> bool:
    """Return whether `row` holds the units of `header`. Units may repeat, and names do not."""
    names, cells = ([*filter(None, head.cells[index, :width])] for index in (header, row))
    unit_count = sum(is_unit(cell) or bool(_SIGNAL_UNIT.fullmatch(cell)) for cell in cells)
    has_repeats = len(set(cells)) <= len(cells) / 2 and len(set(names)) == width
    return len(names) >= max(width - 1, 1) and (2 * unit_count > len(cells) or has_repeats)


def _locate_body(head: Worksheet) -> tuple[int, int]:
    """Return the first data row, and the column count of the table."""
    if not len(rows := _find_numeric_rows(head)):
        cause = "No row holds only numbers."
        raise head.build_error(cause, "Export one row per event.", code="table.no_numbers")
    width = int(np.flatnonzero(head.filled[rows].any(axis=0))[-1]) + 1
    first = int(rows[0])
    while first and head.filled[first - 1].sum() == width <= 2 * head.numeric[first - 1].sum():
        first -= 1  # a full row that is half numbers is data, with a typing error to report
    return first, width


def _is_header(filled: Bools) -> bool:
    """Tell a header from a title, which fills few cells."""
    return bool(filled[-1] or filled.sum() >= max(2, len(filled) / 2))


def _read_chunks(
    text: str, head: Worksheet, first_row: int, text_columns: list[int]
) -> Iterator[tuple[Floats, pd.DataFrame]]:
    """Yield the numbers and the `text_columns` of each chunk of rows, from `first_row` on."""
    body = Worksheet(head.cells[first_row:], head.file, separator=head.separator)
    height, width = head.cells.shape
    ambiguous = [cell for cell in body.cells.flat if "," in cell]
    if not (mark := body.resolve_decimal_mark(ambiguous) or ("" if ambiguous else ".")):
        # This raises the error that names an ambiguous cell.
        head.parse_numbers(np.arange(first_row, height)[:, None], np.arange(width))
    with TextIOWrapper(BytesIO(text.encode()), "utf-8") as stream:  # a quarter of StringIO's size
        next(islice(csv.reader(stream, delimiter=head.separator), first_row, first_row), None)
        try:
            for chunk in pd.read_csv(
                stream,
                sep=r"\s+" if head.separator == " " else head.separator,
                decimal=mark or ".",
                names=range(width),
                keep_default_na=False,
                na_values="",
                skipinitialspace=True,
                low_memory=False,
                chunksize=_CHUNK_ROW_COUNT,
            ):
                if not isinstance(chunk.index, pd.RangeIndex):  # pandas indexed by surplus cells
                    raise _build_width_error(head)
                texts, chunk[text_columns] = chunk[text_columns], np.nan
                columns = [_parse_column(chunk[column], body, first_row) for column in chunk]
                numbers = np.column_stack(columns)
                has_values = ~np.isnan(numbers).all(axis=1)
                yield numbers[has_values], texts[has_values]
        except pd.errors.ParserError:
            raise _build_width_error(head) from None


def _parse_column(cells: pd.Series, body: Worksheet, first_row: int) -> Floats:
    """Parse `cells`, which pandas leaves as text unless all are plain numbers."""

    def locate_cell(index: int) -> str:
        return body.format_location(first_row + cells.index[index], cells.name)

    values = cells if cells.dtype.kind in "fiu" else cells.astype(object).fillna("").map(str)
    return parse_cells(values.to_numpy(), body.file, locate_cell, body.resolve_decimal_mark)


def _build_width_error(head: Worksheet) -> InputError:
    cause = "Some rows have more cells than the table has columns."
    remedy = "Check the separator and the quote marks, and save numbers without thousands marks."
    return head.build_error(cause, remedy, code="table.surplus_cells")
