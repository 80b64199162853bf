"""Columns under headings, from a worksheet or a DataFrame."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.files.tables.cells import (
    MarkResolver,
    Source,
    assume_decimal_point,
    assume_integers,
    build_formula_error,
    format_cell,
    is_formula_error,
    is_number,
    parse_cells,
)
from lymphofit.files.tables.headings import (
    HOURS_PER_UNIT,
    normalise_heading,
    parse_time_unit,
    rank_time_heading,
    split_time_unit,
)
from lymphofit.files.tables.omissions import Omission
from lymphofit.files.tables.worksheet import Worksheet
from lymphofit.labels import Text


@dataclass(frozen=True)
class EncodedLabels[Label]:
    """A long column of few distinct labels, each stored once: row `i` is `labels[codes[i]]`."""

    codes: Ints
    labels: Sequence[Label]

    @classmethod
    def from_values(cls, values: Iterable[Label]) -> EncodedLabels[Label]:
        """Number the distinct `values` in order of first appearance."""
        codes_by_label: dict[Label, int] = {}
        codes = [codes_by_label.setdefault(label, len(codes_by_label)) for label in values]
        return cls(np.array(codes, np.int64), list(codes_by_label))

    def __getitem__(self, row: int) -> Label:
        return self.labels[self.codes[row]]

    def take(self, rows: Ints) -> EncodedLabels[Label]:
        return EncodedLabels(self.codes[rows], self.labels)


@dataclass(frozen=True, eq=False)
class HeadedTable:
    """Columns of cells under headings. Rows and columns are 0-based.

    Attributes
    ----------
    format_location
        Takes a row and a column, either of which may be None, and names them as the source does.
    notes, omissions
        Remarks for the user, and the rows left out, appended as columns are read.
    spanning_headings
        For each column of the source, a heading above it and its neighbours, or "".
    """

    headings: Sequence[str]
    columns: Sequence[np.ndarray]
    file: Source
    format_location: Callable[[int | None, int | None], str]
    resolve_decimal_mark: MarkResolver = assume_decimal_point
    notes: list[str] = field(default_factory=list)
    spanning_headings: Sequence[str] = ()
    omissions: list[Omission] = field(default_factory=list)

    @classmethod
    def from_worksheet(cls, worksheet: Worksheet, header: int, rows: Ints, columns: Ints) -> Self:
        def format_location(row: int | None, column: int | None) -> str:
            source_column = None if column is None or column >= len(columns) else columns[column]
            return worksheet.format_location(header if row is None else rows[row], source_column)

        headings = [format_cell(cell) for cell in worksheet.cells[header, columns]]
        cells = [worksheet.cells[rows, column] for column in columns]
        return cls(headings, cells, worksheet.file, format_location, worksheet.resolve_decimal_mark)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        if any(name is not None for name in frame.index.names):
            is_redundant = set(frame.index.names) <= set(frame)
            frame = frame.reset_index(drop=is_redundant, allow_duplicates=True)
        names = (name if isinstance(name, tuple) else (name,) for name in frame.columns.tolist())
        levels = [[text for text in map(format_cell, name) if text] or [""] for name in names]
        headings = [texts[-1] for texts in levels]
        spanning = [" ".join(texts[:-1]) for texts in levels]
        row_labels, file = frame.index, frame.attrs.get("source")

        def format_location(row: int | None, column: int | None) -> str:
            parts = [] if row is None else [f"row {row_labels[row]}"]
            return ", ".join(parts + ([] if column is None else [f"column {headings[column]!r}"]))

        # The constructor drops `attrs`, which pandas would otherwise copy for every column.
        columns = [_convert_series(column) for _, column in pd.DataFrame(frame).items()]
        return cls(headings, columns, file, format_location, spanning_headings=spanning)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def upper_headings(self) -> list[str]:
        """`spanning_headings`, padded with "" for appended columns."""
        return [*self.spanning_headings, *[""] * (len(self.headings) - len(self.spanning_headings))]

    def take_rows(self, rows: Ints) -> HeadedTable:
        def format_location(row: int | None, column: int | None) -> str:
            return self.format_location(None if row is None else rows[row], column)

        columns = [column[rows] for column in self.columns]
        return replace(self, columns=columns, format_location=format_location)

    def append_column(self, heading: str, cells: np.ndarray) -> HeadedTable:
        return replace(self, headings=[*self.headings, heading], columns=[*self.columns, cells])

    def record_omission(self, omission: Omission) -> None:
        self.omissions.append(omission)
        self.notes.append(omission.note)

    def find_column(self, *names: str) -> int | None:
        """Return the column of the first of `names` that matches a heading, once normalised."""
        for key in filter(self._keys.__contains__, map(normalise_heading, names)):
            matches = [column for column, other in enumerate(self._keys) if other == key]
            if len(matches) > 1 and key == "time":  # as with "Day" beside "Time (h)"
                ranks = {column: rank_time_heading(self.headings[column]) for column in matches}
                matches = [column for column in matches if ranks[column] == min(ranks.values())]
            if len(matches) > 1:
                headings = format_truncated_list(repr(self.headings[column]) for column in matches)
                cause = f"The columns {headings} both give the {names[0]}."
                raise self.build_error(cause, "Keep one.", code="table.duplicate_column")
            return matches[0]
        return None

    def require_column(self, *names: str) -> int:
        if (column := self.find_column(*names)) is None:
            cause = f"There is no column {names[0]!r}."
            remedy = f"Add one. The headings are: {format_truncated_list(self.headings, 12)}."
            raise self.build_error(cause, remedy, code="table.missing_column")
        return column

    def encode_column(self, column: int) -> tuple[Ints, list[str]]:
        """Return each row's code, and the distinct names of `column` in order of appearance."""
        if column not in self._encodings:
            codes, cells = pd.factorize(self.columns[column], use_na_sentinel=False)
            # NaN, which differs from itself, is an empty cell.
            texts = (format_cell(cell) if cell == cell else "" for cell in cells.tolist())
            names = EncodedLabels.from_values(texts)
            self._encodings[column] = names.codes[codes], list(names.labels)
        return self._encodings[column]

    def get_texts(self, column: int) -> list[str]:
        codes, names = self.encode_column(column)
        self.validate_formulas(column, names)
        return [names[code] for code in codes]

    def read_labels(self, column: int, used: Bools | None = None) -> EncodedLabels[str] | None:
        """Return a name for every row of the mask `used`, or None if `column` is empty."""
        codes, names = self.encode_column(column)
        self.validate_formulas(column, names)
        if "" in names and any(names):
            codes = codes[self.require_source_rows(column, used)]
        return EncodedLabels(codes, names) if any(names) else None

    def find_blank_cells(self, column: int) -> Bools:
        cells = self.columns[column]
        return (cells == "") | (cells != cells) if cells.dtype.kind == "O" else np.isnan(cells)

    def find_source_rows(self, column: int, used: Bools) -> Ints:
        """Return the row that supplies each row's value, forward-filling values typed once.

        A column that otherwise repeats its values is not filled: there, an empty cell is an
        omission or means "none", and the value above need not be the intended one.
        """
        rows, is_blank = np.arange(len(self)), self.find_blank_cells(column)
        if not (is_gap := is_blank & used).any():
            return rows
        cells = self.columns[column]
        source_rows = np.maximum.accumulate(np.where(is_blank, 0, rows))
        is_repeat = (cells[1:] == cells[:-1]) & ~is_blank[1:]
        is_typed_once = not is_repeat.any() and is_gap.sum() >= (~is_blank).sum() / 2
        return source_rows if is_typed_once and not is_blank[source_rows[is_gap]].any() else rows

    def require_source_rows(self, column: int, used: Bools | None = None) -> Ints:
        """Return `find_source_rows`, or raise `InputError` if a row of `used` stays empty."""
        used = np.ones(len(self), bool) if used is None else used
        rows = self.find_source_rows(column, used)
        if (is_gap := self.find_blank_cells(column)[rows] & used).any():
            raise self.build_missing_error(int(is_gap.argmax()), column)
        self.record_filled_rows(column, rows)
        return rows

    def record_filled_rows(self, column: int, source_rows: Ints) -> None:
        if (source_rows != np.arange(len(self))).any():
            heading = self.headings[column]
            self.notes.append(f"Empty cells under {heading!r} took the value above them.")

    def parse_numbers(self, column: int, expect_integers: bool = False) -> Floats:
        """Return finite numbers or NaN. With `expect_integers`, `1,234` defaults to thousands."""

        def resolve_mark(ambiguous: list[str]) -> str | None:
            default = assume_integers(ambiguous) if expect_integers else None
            return self.resolve_decimal_mark(ambiguous) or default

        return self._parse_cells(self.columns[column], [column], resolve_mark)

    def parse_block(self, columns: Sequence[int]) -> Floats:
        """Return `columns` as a matrix, parsed together so that they share one decimal mark."""
        cells = np.column_stack([self.columns[column] for column in columns])
        return self._parse_cells(cells, [*columns], self.resolve_decimal_mark)

    def parse_hours(self, column: int) -> Floats:
        """Return times in hours, or NaN, from the unit in the heading or in the cells."""
        heading, cells = self.headings[column], self.columns[column]
        if (unit := parse_time_unit(heading)) is None:
            cause = f"The unit of the column {heading!r} is not understood."
            remedy = "Head it 'Time (h)' or 'Time (days)'."
            raise self.build_error(cause, remedy, code="table.unknown_time_unit")
        if cells.dtype.kind == "O":
            pairs = {cell: split_time_unit(cell) for cell in dict.fromkeys(cells.tolist())}
            if any(cell_unit for _, cell_unit in pairs.values()):
                return self._convert_times(column, [pairs[cell] for cell in cells], unit)
        self._record_conversions(column, {unit})
        numbers = self.parse_numbers(column)
        return np.round(numbers * HOURS_PER_UNIT[unit], 9) if unit else numbers

    def validate_formulas(self, column: int, names: Iterable[object]) -> None:
        """Raise `InputError` if any of the `names` read from `column` is a formula's error."""
        for cell in filter(is_formula_error, names):
            row = self.columns[column].tolist().index(cell)
            raise build_formula_error(cell, self.file, self.format_location(row, column))

    def validate_unheaded_columns(self) -> None:
        """Reject numbers without a heading as misaligned, except before the first heading."""
        first = next((column for column, heading in enumerate(self.headings) if heading), 0)
        for column in range(first, len(self.headings)):
            cells = () if self.headings[column] else self.columns[column].tolist()
            for row in (row for row, cell in enumerate(cells) if is_number(cell)):
                cause = "This number has no heading above it."
                remedy = "Give its column a heading, or quote a number or name that holds a comma."
                raise self.build_error(cause, remedy, row, column, "table.unheaded_number")

    def build_missing_error(self, row: int, column: int) -> InputError:
        cause = f"The {self.headings[column]!r} of this row is missing."
        remedy = "Fill it in, or delete the row."
        return self.build_error(cause, remedy, row, column, "table.missing_value")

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

    @cached_property
    def _keys(self) -> list[str]:
        return [normalise_heading(heading) for heading in self.headings]

    @cached_property
    def _encodings(self) -> dict[int, tuple[Ints, list[str]]]:
        """The cache of `encode_column`. It is no field, so that `replace` does not copy it."""
        return {}

    def _parse_cells(self, cells: np.ndarray, columns: list[int], resolve: MarkResolver) -> Floats:
        def locate_cell(index: int) -> str:
            return self.format_location(index // len(columns), columns[index % len(columns)])

        return parse_cells(cells.ravel(), self.file, locate_cell, resolve).reshape(cells.shape)

    def _convert_times(self, column: int, pairs: list[tuple[object, str]], unit: str) -> Floats:
        """Convert `(number, unit)` pairs to hours. `unit`, from the heading, is the default."""
        cells = np.array([number for number, _ in pairs], object)
        numbers = self._parse_cells(cells, [column], self.resolve_decimal_mark)
        units = {cell_unit for _, cell_unit in pairs if cell_unit}
        unit = unit or ("hours" if units == {"hours"} else "")
        factors = np.array([HOURS_PER_UNIT.get(named or unit, np.nan) for _, named in pairs])
        factors[numbers == 0] = 1
        if (lacks_unit := np.isnan(factors) & ~np.isnan(numbers)).any():
            row, remedy = int(lacks_unit.argmax()), "Give every time its unit."
            cause = f"This time has no unit, but others are in {', '.join(sorted(units))}."
            raise self.build_error(cause, remedy, row, column, "table.missing_time_unit")
        self._record_conversions(column, {unit, *units})
        return np.round(numbers * factors, 9)

    def _record_conversions(self, column: int, units: set[str]) -> None:
        heading = self.headings[column]
        for unit in sorted(units - {"", "hours"}):
            self.notes.append(f"Times in {unit} (column {heading!r}) were converted to hours.")


def _convert_series(column: pd.Series) -> np.ndarray:
    """Return `column` as a numeric array, or else as cells like those of a worksheet."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column.to_numpy()
    if column.dtype.kind == "m":
        column = (column / np.timedelta64(1, "h")).map("{:f} h".format, na_action="ignore")
    cells = np.asarray(column.array, dtype=object)
    if getattr(column.dtype, "na_value", None) is np.nan:  # text whose missing values are NaN
        return cells
    is_missing = pd.isna(cells)
    return np.where(is_missing, "", cells) if is_missing.any() else cells
