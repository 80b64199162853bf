"""Read any table file as worksheets. The content decides the format, and not the extension."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import accumulate
from os import PathLike
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.files.spreadsheets import EXCEL_COLUMN_COUNT
from lymphofit.files.tables.cells import UNCALCULATED
from lymphofit.files.tables.delimited import parse_delimited_text
from lymphofit.files.tables.headings import normalise_heading
from lymphofit.files.tables.markup import Markup, read_markup
from lymphofit.files.tables.worksheet import Worksheet, validate_extent
from lymphofit.files.text import MEGABYTE, read_text, validate_file_size
from lymphofit.labels import Text

MAX_FILE_BYTES, MAX_UNPACKED_BYTES = 100 * MEGABYTE, 400 * MEGABYTE
MAX_WORKBOOK_CELLS = 5_000_000  # non-empty, in all worksheets; each takes about 100 bytes to read
_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Workbook:
    """Worksheets, read on first use. A text file has one, named "".

    `names` omits hidden worksheets, which are usually old or working copies.
    """

    file: Path
    names: Sequence[str]
    read_worksheet: Callable[[str], Worksheet]
    hidden_names: Sequence[str] = ()

    def __iter__(self) -> Iterator[Worksheet]:
        return map(self.read_worksheet, self.names)

    def find_worksheet(self, name: str) -> Worksheet | None:
        """Return the first worksheet called `name`, in any letter case and spacing."""
        key = normalise_heading(name)
        matches = [other for other in self.names if normalise_heading(other) == key]
        return self.read_worksheet(matches[0]) if matches else None

    @property
    def notes(self) -> list[str]:
        hidden = format_truncated_list(map(repr, self.hidden_names))
        return [f"Hidden sheets were not read: {hidden}."] if hidden else []

    def build_error(self, cause: str, remedy: Text, code: str = "input") -> InputError:
        """Return an error about the whole file, which also names its hidden worksheets."""
        return InputError(" ".join([cause, *self.notes]), remedy, code=code, file=self.file)


def read_workbook(path: str | PathLike[str]) -> Workbook:
    """Open `path` as a spreadsheet file, or else as delimited text."""
    file = Path(path)
    validate_file_size(file, MAX_FILE_BYTES)
    content = file.read_bytes()
    if not content.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE)):
        worksheet = parse_delimited_text(read_text(file, MAX_FILE_BYTES), file)
        return Workbook(file, [""], lambda _: worksheet)

    with _convert_parser_errors(file):
        archive = _open_archive(content, file) if content.startswith(_ZIP_SIGNATURE) else None
        parser = CalamineWorkbook.from_filelike(BytesIO(content))

    @cache
    def read_worksheet(name: str) -> Worksheet:
        with _convert_parser_errors(file):
            return _parse_worksheet(parser, name, read_markup(archive, name), file)

    entries = [entry for entry in parser.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    visible = [entry.name for entry in entries if entry.visible == SheetVisibleEnum.Visible]
    hidden = [entry.name for entry in entries if entry.name not in visible]
    return Workbook(file, visible, read_worksheet, hidden)


def _parse_worksheet(parser: CalamineWorkbook, name: str, markup: Markup, file: Path) -> Worksheet:
    height, width = markup.measure_extent()
    validate_extent(height, width, file)  # calamine allocates the grid, and aborts if it cannot
    if width > EXCEL_COLUMN_COUNT:
        limit = f"a workbook holds {EXCEL_COLUMN_COUNT:,}"
        cause = f"The sheet {name!r} has {width:,} columns, and {limit}."
        raise InputError(cause, "Give one well to a row.", code="workbook.too_wide", file=file)
    source = parser.get_sheet_by_name(name, load_merged_cells=False)
    uncalculated = markup.find_uncalculated_cells()
    height, width = np.max([source.end or (-1, -1), *uncalculated], axis=0) + 1
    validate_extent(height, width, file)
    rows = source.to_python(skip_empty_area=False, preserve_errors=True)
    values = [cell if type(cell) is float else _convert_cell(cell) for row in rows for cell in row]
    cells = np.full((height, width), "", object)
    if values:
        cells[: len(rows), : len(rows[0])] = np.array(values, object).reshape(len(rows), -1)
    for index in uncalculated:
        cells[index] = UNCALCULATED
    merged_ranges, hidden_rows = markup.find_merged_ranges(), markup.find_hidden_rows()
    hidden_columns = [column for span in markup.find_hidden_columns() for column in span[:width]]
    return Worksheet(cells, file, name, "", merged_ranges, hidden_rows, hidden_columns)


def _convert_cell(cell: object) -> float | str:
    """Convert dates, booleans and errors to text, so that none is mistaken for a number."""
    if type(cell) is int:
        return float(cell)
    return cell.value if isinstance(cell, CellError) else str(cell).strip()


def _open_archive(content: bytes, file: Path) -> ZipFile:
    archive = ZipFile(BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        cause = f"The workbook unpacks to more than {MAX_UNPACKED_BYTES // MEGABYTE} MB."
        remedy = "Copy the table to a new workbook."
        raise InputError(cause, remedy, code="workbook.too_large", file=file)
    if any(total > MAX_WORKBOOK_CELLS for total in accumulate(_count_cells(archive))):
        cause = f"The workbook exceeds the limit of {MAX_WORKBOOK_CELLS:,} non-empty cells."
        remedy = "Copy the table to a new workbook, or save it as CSV."
        raise InputError(cause, remedy, code="workbook.too_many_cells", file=file)
    return archive


def _count_cells(archive: ZipFile) -> Iterator[int]:
    """Yield the number of cell end tags in each block of worksheet XML, without parsing it."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as stream:
                while block := stream.read(MEGABYTE):
                    yield block.count(b"</c>") or block.count(b":c>")  # with a namespace prefix


@contextmanager
def _convert_parser_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError, KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in calamine's Rust code is not an Exception
        cause = "This file cannot be read as a workbook: it is damaged, locked or of another kind."
        remedy = "Open it in Excel and save it as .xlsx, without a password."
        raise InputError(cause, remedy, code="workbook.unreadable", file=file) from error
