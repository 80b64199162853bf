"""Removal of rows that hold summary statistics of wells, which must not be fitted."""

import numpy as np

from lymphofit.arrays import Ints
from lymphofit.counts.layouts.roles import ColumnRoles
from lymphofit.errors import format_truncated_list
from lymphofit.files.tables import HeadedTable, Omission
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.row_labels import classify_summary_labels


def drop_summary_rows(table: HeadedTable, roles: ColumnRoles) -> HeadedTable:
    """Drop the rows of statistics. A table that has only such rows keeps its means."""
    mean_rows, other_rows = np.zeros((2, len(table)), bool)
    summary_labels: dict[str, None] = {}
    for column, role in enumerate(map(infer_column_role, table.headings)):
        is_text = table.columns[column].dtype.kind == "O"
        if not is_text or role == "remark" or column in (roles.group, roles.total, *roles.counts):
            continue
        codes, labels = table.encode_column(column)
        is_well_column = column in (roles.time, roles.replicate)
        is_well_column |= role == "name" and len(labels) > len(table) / 2
        is_mean, is_other = classify_summary_labels(labels, is_well_column)
        title_codes = codes[_find_title_rows(table, column, roles)]
        mean_rows |= is_mean[codes] | is_mean[title_codes]
        other_rows |= is_other[codes] | is_other[title_codes]
        summary_labels |= dict.fromkeys(np.array(labels, object)[is_mean | is_other])
    is_summary = mean_rows | other_rows
    if not (is_dropped := other_rows if is_summary.all() else is_summary).any():
        return table
    listed, count = format_truncated_list(map(repr, summary_labels), 4), is_dropped.sum()
    note = f"Rows that only summarise wells ({listed}) were left out: {count:,}."
    table.record_omission(Omission("summary", int(count), note))
    return table.take_rows(np.flatnonzero(~is_dropped))


def _find_title_rows(table: HeadedTable, column: int, roles: ColumnRoles) -> Ints:
    """Return the row of each row's title, such as `Means` alone in column 0, or else itself."""
    rows, find_blanks = np.arange(len(table)), table.find_blank_cells
    if column > 0 or not find_blanks(next(iter(roles.counts))).any():
        return rows
    is_title = np.all([*map(find_blanks, range(1, len(table.headings)))], axis=0)
    has_counts = ~np.all([*map(find_blanks, roles.counts)], axis=0)
    title_rows = np.maximum.accumulate(np.where(is_title, rows, -1))
    codes, labels = table.encode_column(column)
    is_summary = np.logical_or(*classify_summary_labels(labels, is_well_column=True))[codes]
    # A statistic that could not be calculated is alone in its row too, but follows another one.
    is_after_well = np.append(False, has_counts[:-1] & ~is_summary[:-1])
    return np.where((title_rows >= 0) & is_after_well[title_rows], title_rows, rows)
