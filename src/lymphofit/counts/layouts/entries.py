"""The counts of a headed table, each with its group and its cell."""

import re
from dataclasses import dataclass, replace

import numpy as np

from lymphofit.arrays import Bools, Floats, Group, Ints
from lymphofit.counts.layouts.roles import ColumnRoles, read_column_scale
from lymphofit.errors import format_truncated_list
from lymphofit.files.tables import EncodedLabels, HeadedTable
from lymphofit.metadata.count_headings import (
    CountHeading,
    is_later_generations,
    parse_count_heading,
    parse_group,
)

_SAMPLED_CELL_COUNT = 100  # from the top of a column, to detect its format
_SCALED_DECIMAL_COUNT = 6  # so that 1.001 thousand is 1001, not 1000.9999999999999
_NUMBER_OR_DATE = re.compile(r"[-−+]?[\d.,e+-]*\d|\d{4}-\d\d-\d\d.*", re.IGNORECASE)


@dataclass(frozen=True)
class Entries:
    """One entry per count. `are_fractions` is set by a heading, or by percent signs in cells."""

    values: Floats
    group: EncodedLabels[Group]
    pooled: Bools
    rows: Ints
    columns: Ints
    are_fractions: bool
    is_scaled: bool  # multiplied by a power of ten in a heading


def read_entries(table: HeadedTable, roles: ColumnRoles) -> Entries:
    columns, headings = list(roles.counts), list(roles.counts.values())
    numeric_table, has_percent_signs = _strip_percent_signs(table, columns)
    values = numeric_table.parse_block(columns).ravel()
    rows, codes = np.indices((len(table), len(columns))).reshape(2, -1)
    entry_columns = np.array(columns)[codes]
    are_fractions = has_percent_signs or any(heading.is_fraction for heading in headings)
    scales = np.array([read_column_scale(table, column) for column in columns])[codes]
    if roles.group is not None:
        codes, headings = _parse_group_column(table, roles.group, ~np.isnan(values))
        are_fractions |= any(heading.is_fraction for heading in headings)
        scales = np.maximum(scales, np.array([heading.scale for heading in headings])[codes])
    if is_scaled := not are_fractions and bool((scales > 1).any()):
        factors = format_truncated_list(f"{scale:,.0f}" for scale in np.unique(scales[scales > 1]))
        table.notes.append(f"Counts were multiplied by {factors}, as their headings say.")
        values = np.round(values * scales, _SCALED_DECIMAL_COUNT)
    group = EncodedLabels(codes, [heading.group for heading in headings])
    pooled = np.array([heading.pooled for heading in headings], bool)[codes]
    return Entries(values, group, pooled, rows, entry_columns, are_fractions, is_scaled)


def _parse_group_column(
    table: HeadedTable, column: int, used_rows: Bools
) -> tuple[Ints, list[CountHeading]]:
    """Encode the groups of a tidy table. Gate paths are dropped if the generations share one."""
    codes, texts = table.encode_column(column)
    table.validate_formulas(column, texts)
    labels = [parse_count_heading(text) for text in texts]
    if len({label.parent for label in labels if isinstance(label.group, int)}) > 1:
        labels = [CountHeading(*parse_group(text)) for text in texts]
    last = max((label.group for label in labels if isinstance(label.group, int)), default=-1)
    for code, (group, *_) in enumerate(labels):
        if last >= 0 and is_later_generations(texts[code], last):
            labels[code] = CountHeading(last + 1, pooled=True)
        is_invalid = isinstance(group, str) and (not group or _NUMBER_OR_DATE.fullmatch(group))
        if is_invalid and len(rows := np.flatnonzero((codes == code) & used_rows)):
            cause = f"{group!r} is not a generation." if group else "The group is missing."
            remedy = "Give a whole number from 0, or a name such as 'total'."
            raise table.build_error(cause, remedy, rows[0], column, "counts.invalid_group")
    return codes, labels


def _strip_percent_signs(table: HeadedTable, columns: list[int]) -> tuple[HeadedTable, bool]:
    """Return `table` without the `%` that spreadsheets write in `columns`, and if there was any."""
    stripped, has_signs = list(table.columns), False
    for column in columns:
        cells = stripped[column]
        if cells.dtype.kind == "O" and any(map(_is_percentage, cells[:_SAMPLED_CELL_COUNT])):
            stripped[column] = np.array([c[:-1] if _is_percentage(c) else c for c in cells], object)
            has_signs = True
    return replace(table, columns=stripped), has_signs


def _is_percentage(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) > 1 and cell.endswith("%")
