"""The rows that a column such as `exclude` or `include` marks to be left out, in any table."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lymphofit.arrays import Bools
from lymphofit.files.tables import HeadedTable, Omission, is_missing
from lymphofit.metadata.column_roles import (
    infer_column_role,
    is_dilution_heading,
    parse_exclusion_heading,
)
from lymphofit.metadata.vocabulary import EXCLUDE, FALSE_VALUES, INCLUDE, TRUE_VALUES

_NO = FALSE_VALUES | {"n", "f", "0", "nein", "non", "nee", "nej", "falsch", "faux", "☐"}
_YES = TRUE_VALUES | {"y", "t", "1", "x", "ja", "oui", "si", "sí", "wahr", "vrai", "✓", "✔", "☑"}
_KEEP = {*INCLUDE, "ok", "pass"}


def drop_excluded_rows(table: HeadedTable, amount_columns: Collection[int] = ()) -> HeadedTable:
    """Drop the marked rows, and empty the columns of marks so that they are not read as factors.

    A label that was typed once on a dropped row moves to the next row. `amount_columns` never do.
    """
    mask, columns = np.zeros(len(table), bool), list(table.columns)
    if not (marks := _find_mark_columns(table)):
        return table
    for column in marks:
        if size := int(((is_marked := _read_marks(table, column)) & ~mask).sum()):
            note = f"Rows marked under {table.headings[column]!r} were left out: {size:,}."
            table.record_omission(Omission("excluded", size, note))
        mask |= is_marked
        columns[column] = np.full(len(table), "", object)
    kept_rows = np.flatnonzero(~mask)
    for column, heading in enumerate(table.headings):
        is_label = infer_column_role(heading) not in ("measure", "remark")
        is_label &= not is_dilution_heading(heading)
        if is_label and column not in (*marks, *amount_columns):
            sources = table.find_source_rows(column, np.ones(len(table), bool))[kept_rows]
            is_first = np.diff(sources, prepend=-1) != 0
            columns[column] = table.columns[column].copy()
            columns[column][kept_rows[is_first]] = table.columns[column][sources[is_first]]
    return replace(table, columns=columns).take_rows(kept_rows)


def find_excluded_rows(table: HeadedTable) -> Bools:
    masks = [_read_marks(table, column) for column in _find_mark_columns(table)]
    return np.any([np.zeros(len(table), bool), *masks], axis=0)


def _find_mark_columns(table: HeadedTable) -> list[int]:
    kinds = map(parse_exclusion_heading, table.headings)
    return [column for column, kind in enumerate(kinds) if kind]


def _read_marks(table: HeadedTable, column: int) -> Bools:
    """Under `exclude`, any text but a no excludes its row, since people type the reason there."""
    heading, (codes, labels) = table.headings[column], table.encode_column(column)
    table.validate_formulas(column, labels)
    keys = ["" if is_missing(label) else label.lower().rstrip(".!") for label in labels]
    if parse_exclusion_heading(heading) == "exclude":
        return np.array([key not in {"", *_NO, *_KEEP} for key in keys], bool)[codes]
    is_no = np.array([key in {*_NO, *EXCLUDE, "fail"} for key in keys], bool)
    # Empty cells are kept beside a no, but beside ticks alone they may be the rows to leave out.
    is_clear = is_no | [
        key in _YES | _KEEP or not (key or (any(keys) and not is_no.any())) for key in keys
    ]
    for row in np.flatnonzero(~is_clear[codes])[:1]:
        cause = f"It is unclear whether {heading!r} keeps this row."
        raise table.build_error(cause, "Write yes or no.", row, column, "table.ambiguous_exclusion")
    return is_no[codes]
