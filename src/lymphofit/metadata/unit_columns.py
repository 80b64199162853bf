"""Columns that hold the unit of another column, as `unit` does beside `dose`."""

from dataclasses import replace

import numpy as np

from lymphofit.files.tables import (
    HeadedTable,
    is_missing,
    is_number,
    parse_time_unit,
    split_heading,
)
from lymphofit.metadata.doses import is_dose_unit

_UNIT_WORDS = {"unit", "units", "uom"}


def merge_unit_columns(table: HeadedTable) -> HeadedTable:
    """Append each unit to its number. Its own column is emptied, so that indices stay valid."""
    for column in range(len(table.headings)):
        if _is_unit_column(table, column) and (target := _find_amount_column(table, column)) >= 0:
            codes, labels = table.encode_column(column)
            is_numeric = np.array([*map(is_number, table.encode_column(target)[1])], bool)
            rows = table.find_source_rows(column, is_numeric[table.encode_column(target)[0]])
            units = ["" if is_missing(labels[code]) else labels[code] for code in codes[rows]]
            pairs = zip(table.get_texts(target), units, strict=True)
            texts = [f"{text} {unit}".strip() if is_number(text) else text for text, unit in pairs]
            headings, columns = list(table.headings), list(table.columns)
            headings[column], columns[column] = "", np.full(len(table), "", object)
            columns[target] = np.array(texts, object)
            table = replace(table, headings=headings, columns=columns)
    return table


def _is_unit_column(table: HeadedTable, column: int) -> bool:
    """Single letters, such as M or D, are units only under a heading that says so."""
    if table.columns[column].dtype.kind != "O" or is_number(next(iter(table.columns[column]), 0)):
        return False
    labels = [label for label in table.encode_column(column)[1] if not is_missing(label)]
    if _UNIT_WORDS.isdisjoint(split_heading(table.headings[column])):
        return bool(labels) and all(len(label) > 1 and _is_dose_unit(label) for label in labels)
    return bool(labels) and all(is_dose_unit(label) or parse_time_unit(label) for label in labels)


def _is_dose_unit(label: str) -> bool:
    """Initials such as MM or PG are not units."""
    return is_dose_unit(label) and not (label.isalpha() and label.isupper())


def _find_amount_column(table: HeadedTable, unit_column: int) -> int:
    """Return the column that the heading `Dex unit` names, or else a numeric neighbour, or -1."""
    words = set(split_heading(table.headings[unit_column])) - _UNIT_WORDS
    others = [column for column in range(len(table.headings)) if column != unit_column]
    named = [c for c in others if words and words <= set(split_heading(table.headings[c]))]
    candidates = [*named, *(column for column in others if abs(column - unit_column) == 1)]
    is_time = all(
        parse_time_unit(label) is not None for label in table.encode_column(unit_column)[1]
    )
    time_column = table.find_column("time") if candidates else None
    for column in candidates:
        if (column == time_column) == is_time and any(
            map(is_number, table.encode_column(column)[1])
        ):
            return column
    return -1
