"""An immutable table of text cells: a sample sheet or a design table that the user edits."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate

import pandas as pd

from lymphofit.errors import InputError, format_name
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.files.tables import HeadedTable, normalise_heading
from lymphofit.project.records import Record


class CellGrid(Record, frozen=True):
    """Each editing method returns a new grid."""

    headings: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> CellGrid:
        cells = frame.astype(object).where(frame.notna(), "").to_numpy()
        return cls(tuple(map(str, frame)), tuple(tuple(map(format_name, row)) for row in cells))

    @classmethod
    def from_table(cls, table: HeadedTable) -> CellGrid:
        columns = [_read_cells(table, index) for index in range(len(table.headings))]
        return cls(tuple(table.headings), tuple(zip(*columns, strict=True)))

    def to_csv(self) -> bytes:
        return encode_csv(pd.DataFrame(list(self.rows), columns=list(self.headings), dtype=object))

    def get_column(self, heading: str) -> list[str]:
        """Return the cells under `heading`, or empty cells if there is no such column."""
        index = self._find_column(heading)
        return ["" if index is None else row[index] for row in self.rows]

    def set_column(self, heading: str, cells: Iterable[str]) -> CellGrid:
        if (index := self._find_column(heading)) is None:
            return self.add_column(heading).set_column(heading, cells)
        return self.paste_block(0, index, [[cell] for cell in cells])

    def add_column(self, heading: str) -> CellGrid:
        self._validate_new_heading(heading)
        return CellGrid((*self.headings, heading.strip()), tuple((*row, "") for row in self.rows))

    def rename_column(self, index: int, heading: str) -> CellGrid:
        self.remove_column(index)._validate_new_heading(heading)
        headings = (*self.headings[:index], heading.strip(), *self.headings[index + 1 :])
        return self.replace(headings=headings)

    def remove_column(self, index: int) -> CellGrid:
        headings, *rows = (row[:index] + row[index + 1 :] for row in (self.headings, *self.rows))
        return CellGrid(headings, tuple(rows))

    def fill_down(self, index: int) -> CellGrid:
        """Fill each empty cell of column `index` from the cell above it."""
        column = [row[index] for row in self.rows]
        cells: Iterable[str] = accumulate(column, lambda above, cell: cell or above)
        return self.paste_block(0, index, [[cell] for cell in cells])

    def fill_where(self, heading: str, substring: str, target: str, value: str) -> CellGrid:
        """Set column `target` to `value` in each row whose `heading` cell contains `substring`."""
        matches = [substring.casefold() in cell.casefold() for cell in self.get_column(heading)]
        if not any(matches):
            raise InputError(f"No row has {substring!r} under {heading}.")
        cells = zip(self.get_column(target), matches, strict=True)
        return self.set_column(target, (value if is_match else cell for cell, is_match in cells))

    def append_rows(self, other: CellGrid) -> CellGrid:
        """Append the rows of `other`, restricted to this grid's columns."""
        rows = zip(*map(other.get_column, self.headings), strict=True)
        return self.replace(rows=(*self.rows, *rows))

    def filter_rows(self, predicate: Callable[[int], bool]) -> CellGrid:
        """Keep the rows whose index satisfies `predicate`."""
        rows = (row for index, row in enumerate(self.rows) if predicate(index))
        return self.replace(rows=tuple(rows))

    def paste_block(self, top: int, left: int, block: Sequence[Sequence[str]]) -> CellGrid:
        """Overwrite cells with `block` from row `top` and column `left`. It must fit entirely."""
        height, width = len(block), max(map(len, block), default=0)
        if top + height > len(self.rows) or left + width > len(self.headings):
            cause = f"There is no room here for {height} rows of {width} cells."
            remedy = "Copy the cells without their headings, and paste in the first."
            raise InputError(cause, remedy, code="app.block_too_large")
        rows = [list(row) for row in self.rows]
        for row, cells in zip(rows[top:], block, strict=False):
            row[left : left + len(cells)] = [cell.strip() for cell in cells]
        return self.replace(rows=tuple(map(tuple, rows)))

    def _find_column(self, heading: str) -> int | None:
        key, keys = normalise_heading(heading), list(map(normalise_heading, self.headings))
        return keys.index(key) if key in keys else None

    def _validate_new_heading(self, heading: str) -> None:
        if not heading.strip() or self._find_column(heading) is not None:
            raise InputError("Each column needs a name of its own.", "Choose another.")


def _read_cells(table: HeadedTable, index: int) -> list[str]:
    """Return a column's texts, reformatting locale-dependent numbers such as `8.000` and `1,5`."""
    texts = table.get_texts(index)
    with suppress(InputError):
        return list(map(_normalise_number, texts, table.parse_numbers(index), strict=True))
    return texts


def _normalise_number(text: str, number: float) -> str:
    with suppress(ValueError):
        if float(text) == number:
            return text
    return text if pd.isna(number) else format_name(float(number))
