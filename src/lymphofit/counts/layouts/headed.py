"""Tables with a header: tidy, with one count per row, or wide, with one well per row."""

import re
from dataclasses import replace

import numpy as np

from lymphofit.arrays import Bools
from lymphofit.counts.layouts.entries import Entries, read_entries
from lymphofit.counts.layouts.roles import ColumnRoles, assign_roles
from lymphofit.counts.layouts.stacking import stack_wells
from lymphofit.counts.layouts.summaries import drop_summary_rows
from lymphofit.counts.layouts.totals import convert_to_cells, find_scaling_columns
from lymphofit.counts.measurements import EntryField, Measurements
from lymphofit.counts.scaling import validate_dilutions_are_not_doses
from lymphofit.errors import attach_error_path, find_name, format_truncated_list
from lymphofit.files.tables import EncodedLabels, HeadedTable, Workbook, Worksheet, find_table
from lymphofit.metadata.conditions import infer_conditions
from lymphofit.metadata.count_headings import has_cell_unit, is_count_header, parse_count_heading
from lymphofit.metadata.count_units import CELLS, PERCENT, RELATIVE_UNIT_TOTALS
from lymphofit.metadata.covariates import join_factors
from lymphofit.metadata.exclusions import drop_excluded_rows
from lymphofit.metadata.overrides import NO_OVERRIDES, ColumnOverrides
from lymphofit.metadata.unit_columns import merge_unit_columns
from lymphofit.metadata.vocabulary import COUNT_UNIT, GROUP

UNNAMED_CONDITION = "experiment"
_INTEGER = re.compile(r"([0-9]{1,9})(?:[.,]0+)?")


def read(workbook: Workbook, overrides: ColumnOverrides = NO_OVERRIDES) -> Measurements | None:
    selected = workbook.find_worksheet("counts")
    worksheets = [selected] if selected else workbook
    tables = {w.name: table for w in worksheets if (table := find_count_table(w)) is not None}
    if len(tables) > 1:  # prefer tables of counts to a plate plan or a summary
        tables = {
            name: table for name, table in tables.items() if _has_generations(table)
        } or tables
    if len(tables) > 1:
        cause = f"The sheets {format_truncated_list(map(repr, tables))} all hold tables."
        remedy = "Rename the one to read 'counts', or join them with a column 'condition'."
        raise workbook.build_error(cause, remedy, "counts.several_tables")
    return read_count_table(next(iter(tables.values())), overrides) if tables else None


def find_count_table(worksheet: Worksheet) -> HeadedTable | None:
    return find_table(worksheet, is_count_header)


def read_count_table(table: HeadedTable, overrides: ColumnOverrides = NO_OVERRIDES) -> Measurements:
    labelled = merge_unit_columns(stack_wells(table))
    table = _mask_overridden_headings(labelled, overrides)
    roles = assign_roles(table)
    table.validate_unheaded_columns()
    amount_columns = {*roles.counts, *find_scaling_columns(table, roles)}
    table = drop_summary_rows(drop_excluded_rows(table, amount_columns), roles)
    entries = read_entries(table, roles)
    used_rows = np.zeros(len(table), bool)
    used_rows[entries.rows[~np.isnan(entries.values)]] = True

    hours = table.parse_hours(roles.time)
    if np.isnan(hours).any():
        hours = hours[table.require_source_rows(roles.time, used_rows)]
    assigned_columns = roles.assigned_columns | find_scaling_columns(table, roles)
    rows_per_well = 1 if roles.group is None else len(entries.group.labels)
    labelled = replace(table, headings=labelled.headings) if any(overrides) else table
    assignment = infer_conditions(
        labelled, hours, assigned_columns, used_rows, rows_per_well, **overrides._asdict()
    )
    validate_dilutions_are_not_doses(table, assignment.names.codes, hours)
    names = [name or UNNAMED_CONDITION for name in assignment.names.labels]
    condition = EncodedLabels(assignment.names.codes, names).take(entries.rows)
    # Replicates may be numbered anew within each value of an ignored column.
    ignored = [c for c in assignment.pooled_columns if overrides.is_ignored(labelled.headings[c])]
    prefixes = [
        c for c in ignored if roles.replicate is not None and not table.find_blank_cells(c).any()
    ]
    replicate = _read_replicates(
        table, [*assignment.well_columns, *prefixes, roles.replicate], used_rows
    )

    def locate(entry: int, name: EntryField) -> str:
        column = roles.time if name == "time" else entries.columns[entry]
        return table.format_location(entries.rows[entry], column)

    data = Measurements(
        condition=condition,
        time=hours[entries.rows],
        replicate=replicate and replicate.take(entries.rows),
        group=entries.group,
        count=entries.values,
        file=table.file,
        locate=locate,
        notes=table.notes,
        omissions=table.omissions,
        can_state_unit=True,
        pooled_columns=tuple(labelled.headings[column] for column in assignment.pooled_columns),
        covariates={
            covariate: dict(zip(names, values.values(), strict=True))
            for covariate, values in assignment.covariate_values.items()
        },
        units=_read_stated_units(table, roles, entries, condition),
        pooled=frozenset(names[code] for code in np.unique(condition.codes[entries.pooled])),
    )
    if (is_pooled := entries.pooled & ~np.isnan(data.count)).any():
        is_early = is_pooled & (data.generation < data.find_last_generations()[condition.codes])
        cause = "This count pools later generations, but the condition also gives those singly."
        remedy = "Pool from the same generation throughout a condition."
        data.reject_entries(is_early, "count", cause, remedy, "counts.inconsistent_pooling")
    return convert_to_cells(data, table, roles, entries, assignment.ignored_columns)


def _mask_overridden_headings(table: HeadedTable, overrides: ColumnOverrides) -> HeadedTable:
    """Head the overridden columns as comments, so that none is read as a count, time or scale."""
    if not any(overrides):
        return table
    masked = [h for h in table.headings if overrides.is_ignored(h) or overrides.is_factor(h)]
    return replace(table, headings=["comment" if h in masked else h for h in table.headings])


def _has_generations(table: HeadedTable) -> bool:
    headings = map(parse_count_heading, [*table.headings, *table.spanning_headings])
    return table.find_column(*GROUP) is not None or any(heading.group == 0 for heading in headings)


def _read_replicates(
    table: HeadedTable, columns: list[int | None], used_rows: Bools
) -> EncodedLabels[int | str] | None:
    """Join the labels of `columns` into replicate names, which are integers if all can be."""
    labels = (table.read_labels(column, used_rows) for column in columns if column is not None)
    if not (parts := list(filter(None, labels))):
        return None
    rows = (join_factors(part[row] for part in parts) for row in range(len(table)))
    names = parts[0] if len(parts) == 1 else EncodedLabels.from_values(rows)
    matches = [_INTEGER.fullmatch(label or "0") for label in names.labels]
    numbers = [int(match[1]) for match in matches if match]
    return EncodedLabels(names.codes, numbers if all(matches) else names.labels)


def _read_stated_units(
    table: HeadedTable, roles: ColumnRoles, entries: Entries, condition: EncodedLabels[str]
) -> dict[str, str]:
    """Return the stated unit by condition. Its values later tell percentages from fractions."""
    units = dict.fromkeys(condition.labels if entries.are_fractions else (), PERCENT)
    if entries.is_scaled or any(has_cell_unit(table.headings[column]) for column in roles.counts):
        units = dict.fromkeys(condition.labels, CELLS)
    if roles.unit is not None:
        texts = np.array(table.get_texts(roles.unit), object)[entries.rows]
        valid_units = [*RELATIVE_UNIT_TOTALS, CELLS]
        with attach_error_path(table.file):
            for code, text in set(zip(condition.codes, texts, strict=True)):
                if text:
                    units[condition.labels[code]] = find_name(COUNT_UNIT, text, valid_units)
    return units
