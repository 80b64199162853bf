"""A grid of cells, whose errors name their location in the file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.files.tables.cells import (
    assume_decimal_point,
    build_formula_error,
    detect_decimal_mark,
    format_cell,
    is_formula_error,
    is_number,
    parse_cells,
)
from lymphofit.labels import Text

type CellIndex = tuple[int, int]  # row and column
MAX_ROW_COUNT, MAX_CELL_COUNT = 4_000_000, 20_000_000


@dataclass(frozen=True, eq=False)
class Worksheet:
    """Rows and columns are 0-based. A cell is a number or stripped text, and "" if empty."""

    cells: np.ndarray
    file: Path
    name: str = ""  # empty for a text file
    separator: str = ""  # empty for a workbook
    merged_ranges: Sequence[tuple[CellIndex, CellIndex]] = ()  # first and last cells
    hidden_rows: Sequence[int] = ()
    hidden_columns: Sequence[int] = ()

    @cached_property
    def filled(self) -> Bools:
        return self.cells != ""

    @cached_property
    def numeric(self) -> Bools:
        return np.asarray(np.frompyfunc(is_number, 1, 1)(self.cells), bool)

    def get_text(self, row: int, column: int) -> str:
        """Return the cell as a name, or "" if it is outside the grid."""
        height, width = self.cells.shape
        return format_cell(self.cells[row, column]) if row < height and column < width else ""

    def parse_numbers(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """Return `cells[rows, columns]`, broadcast, as numbers with NaN for missing values."""
        rows, columns = np.broadcast_arrays(np.asarray(rows, int), np.asarray(columns, int))
        flat_rows, flat_columns = rows.ravel(), columns.ravel()

        def locate_cell(index: int) -> str:
            return self.format_location(flat_rows[index], flat_columns[index])

        cells = self.cells[flat_rows, flat_columns]
        numbers = parse_cells(cells, self.file, locate_cell, self.resolve_decimal_mark)
        return numbers.reshape(rows.shape)

    def unmerge_cells(self) -> Worksheet:
        """Return the worksheet with each vertically merged value repeated in all of its rows."""
        cells = self.cells.copy() if self.merged_ranges else self.cells
        for (top, left), (bottom, _) in self.merged_ranges:
            cells[top + 1 : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
        return replace(self, cells=cells) if self.merged_ranges else self

    def describe_hidden_cells(self, rows: ArrayLike, columns: ArrayLike) -> list[str]:
        """Return notes on the hidden ones of `rows` and `columns`, which may seem excluded."""
        if not (self.hidden_rows or self.hidden_columns):
            return []
        row_numbers = np.intersect1d(rows, self.hidden_rows).astype(int) + 1
        column_names = map(_format_column, np.intersect1d(columns, self.hidden_columns).astype(int))
        return [
            f"Hidden {axis} of {self.format_location()} were read like the others: {listed}."
            for axis, names in (("rows", row_numbers), ("columns", column_names))
            if (listed := format_truncated_list(names, 12))
        ]

    def validate_formulas(self, rows: Ints, columns: Ints | None = None) -> None:
        """Raise `InputError` if a cell in `rows` and `columns` holds a formula's error."""
        columns = np.arange(self.cells.shape[1]) if columns is None else columns
        cells = self.cells[rows][:, columns]
        for cell in filter(is_formula_error, dict.fromkeys(cells.ravel().tolist())):
            row, column = np.argwhere(cells == cell)[0]
            location = self.format_location(rows[row], columns[column])
            raise build_formula_error(cell, self.file, location)

    def resolve_decimal_mark(self, ambiguous: list[str]) -> str | None:
        """Return the mark of texts such as `1.234`, from the other cells or else the separator."""
        default = assume_decimal_point(ambiguous) if self.separator == "," else None
        return self._detected_mark or default

    @cached_property
    def _detected_mark(self) -> str | None:
        return detect_decimal_mark(set(self.cells.ravel().tolist()))

    def format_location(self, row: int | None = None, column: int | None = None) -> str:
        parts = [f"sheet {self.name!r}"] if self.name else []
        if row is not None and column is not None and self.name:
            parts.append(f"cell {_format_column(column)}{row + 1}")
        elif row is not None:
            parts.append(f"row {row + 1}" + ("" if column is None else f", column {column + 1}"))
        return ", ".join(parts)

    def build_error(
        self,
        cause: Text,
        remedy: Text = "",
        row: int | None = None,
        column: int | None = None,
        code: str = "input",
    ) -> InputError:
        location = self.format_location(row, column)
        return InputError(cause, remedy, code=code, file=self.file, location=location)


def validate_extent(row_count: int, column_count: int, file: Path) -> None:
    if row_count > MAX_ROW_COUNT or row_count * column_count > MAX_CELL_COUNT:
        extent = f"The table spans {row_count:,} rows and {column_count:,} columns"
        limits = f"the limits are {MAX_ROW_COUNT:,} rows and {MAX_CELL_COUNT:,} cells"
        remedy = "Delete stray cells far from the data, or split the file."
        raise InputError(f"{extent}; {limits}.", remedy, code="table.too_large", file=file)


def _format_column(index: int) -> str:
    """Return a column's name in a spreadsheet: `A` for 0, `AA` for 26."""
    return (_format_column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
