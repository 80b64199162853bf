"""Conversion of a table's values to cells in the culture, by its totals, dilutions and beads."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats, Ints
from lymphofit.counts import scaling
from lymphofit.counts.layouts.beads import needs_bead_correction
from lymphofit.counts.layouts.entries import Entries
from lymphofit.counts.layouts.roles import ColumnRoles, read_column_scale
from lymphofit.counts.measurements import Measurements, build_tidy_table
from lymphofit.errors import format_truncated_list
from lymphofit.files.tables import HeadedTable, split_heading
from lymphofit.metadata.count_headings import TOTAL, parse_count_heading
from lymphofit.metadata.count_units import (
    EVENTS,
    RELATIVE_UNIT_TOTALS,
    has_division_without_growth,
    infer_count_units,
)

_SUM_TOLERANCE = 0.05  # a total this close to the sum of the generations is redundant
_MAX_UNGATED_FRACTION = 0.2  # so is one that exceeds it by cells in no generation's gate
_MAX_MISMATCH_FRACTION = 0.75  # of wells whose sum may lack later generations


def find_scaling_columns(table: HeadedTable, roles: ColumnRoles) -> set[int]:
    has_events = _has_event_heading(table, *roles.counts, roles.total)
    bead_columns = scaling.find_bead_columns(table) if has_events else ()
    columns = (roles.total, *scaling.find_dilution_columns(table), *bead_columns)
    return {column for column in columns if column is not None}


def convert_to_cells(
    data: Measurements, table: HeadedTable, roles: ColumnRoles, entries: Entries, ignored: list[int]
) -> Measurements:
    """Scale `data` to cells as far as `table` allows, and note which columns remain `ignored`."""
    bead_columns = scaling.find_bead_columns(table)
    use_beads = bead_columns[1] is not None and (
        _has_event_heading(table, *roles.counts, roles.total)
        or EVENTS in data.units.values()
        or needs_bead_correction(table, data, entries.rows, ignored)
    )
    if names := [repr(table.headings[c]) for c in ignored if not (use_beads and c in bead_columns)]:
        table.notes.append(f"These columns were ignored: {format_truncated_list(names)}.")
    if use_beads or find_scaling_columns(table, roles):
        data = _scale_counts(data, table, roles, entries, use_beads)
    # Fractions times their parent gate's events are events too; events times a total are not.
    scale_columns = roles.counts if roles.total is None else [roles.total]
    if not (use_beads or data.units) and _has_event_heading(table, *scale_columns):
        data = _classify_uncorrected_events(data)
    return data if roles.group is None else _drop_redundant_totals(data)


def _has_event_heading(table: HeadedTable, *columns: int | None) -> bool:
    return any(parse_count_heading(table.headings[c]).is_events for c in columns if c is not None)


def _classify_uncorrected_events(data: Measurements) -> Measurements:
    """Treat events without beads as relative counts if they do not grow, or else as whole wells."""
    if not has_division_without_growth(build_tidy_table(data)[0]):
        data.notes.append(
            "These events have no beads, and were taken as all the cells of each well. If they are "
            "not, add a column count_unit that says 'events'."
        )
        return data
    data.notes.append(
        "These events have no beads, and do not grow as the cells divide, so they were read as "
        "shares. If they are all the cells of each well, add a column count_unit that says 'cells'."
    )
    return replace(data, units=dict.fromkeys(data.condition.labels, EVENTS))


def _scale_counts(
    data: Measurements, table: HeadedTable, roles: ColumnRoles, entries: Entries, use_beads: bool
) -> Measurements:
    """Multiply cells by their dilution and bead factors, and fractions by their well's total."""
    units = infer_count_units(build_tidy_table(data)[0], data.units)
    _validate_splits(table, data, entries.rows)
    factors = scaling.read_dilution_factors(table)
    if use_beads:
        factors *= _require_bead_factors(table, entries.rows[~np.isnan(data.count)])
        units = {name: unit for name, unit in units.items() if unit != EVENTS}
    unit = np.array([units.get(name, "") for name in data.condition.labels])[data.condition.codes]
    is_relative = np.isin(unit, list(RELATIVE_UNIT_TOTALS))
    count = data.count * np.where(is_relative, 1, factors[entries.rows])
    stated_units = {name: data.units[name] for name in data.units if name in units}
    scaled = replace(data, count=count, units=stated_units)
    if roles.total is None:
        return scaled

    heading = table.headings[roles.total]
    scale, sums = read_column_scale(table, roles.total), np.zeros(len(table))
    totals = scale * table.parse_numbers(roles.total, expect_integers=scale == 1)
    sums[entries.rows] = data.compute_well_sums()
    is_sum = _is_sum(totals, sums, rounding_error=len(entries.group.labels))
    is_measured = not (_is_constant(totals) or _has_event_heading(table, roles.total))
    is_events = (unit == EVENTS) | (_has_event_heading(table, *roles.counts) and not use_beads)
    divisor = np.where(is_events, sums[entries.rows], pd.Series(unit).map(RELATIVE_UNIT_TOTALS))
    divisor[is_events & (not is_measured)] = np.nan
    if not (is_sum or np.isnan(divisor).all()):
        table.notes.append(f"Shares were multiplied by each well's {heading!r}.")
        cells = data.count / np.where(divisor > 0, divisor, 1) * (totals * factors)[entries.rows]
        return replace(data, count=np.where(np.isnan(divisor), count, cells), units={})
    if is_measured and not is_sum:
        _validate_totals(table, roles.total, totals, sums)
        if roles.group is None and parse_count_heading(heading).group == TOTAL:
            first_entries = np.unique(entries.rows, return_index=True)[1]
            return scaled.append_group(TOTAL, totals * factors, first_entries)
    table.notes.append(f"The column {heading!r} adds nothing to the generations: ignored.")
    return scaled


def _drop_redundant_totals(data: Measurements) -> Measurements:
    """Drop a tidy table's rows of totals if they are only the sums of the generations."""
    is_total = np.array([group == TOTAL for group in data.group.labels])[data.group.codes]
    if not (is_total.any() and (data.generation >= 0).any()):
        return data
    terms = {"total": data.count * is_total, "sum": data.count * (data.generation >= 0)}
    harvests = pd.DataFrame(terms).groupby([data.condition.codes, data.time]).sum()
    if not np.allclose(harvests["total"], harvests["sum"], rtol=_SUM_TOLERANCE / 10):
        return data
    data.notes.append("The totals add nothing to the generations: ignored.")
    return data.take(np.flatnonzero(~is_total))


def _is_constant(totals: Floats) -> bool:
    """Return whether all `totals` are equal, as the numbers of cells seeded are."""
    present = totals[~np.isnan(totals)]
    return len(present) > 1 and not np.ptp(present)


def _is_sum(totals: Floats, sums: Floats, rounding_error: int) -> bool:
    lower = sums * (1 - _SUM_TOLERANCE) - rounding_error
    upper = sums * (1 + _MAX_UNGATED_FRACTION) + rounding_error
    return not ((totals < lower) | (totals > upper)).any()


def _validate_totals(table: HeadedTable, column: int, totals: Floats, sums: Floats) -> None:
    is_positive = (totals > 0) & (sums > 0)
    ratios = sums[is_positive] / totals[is_positive]
    is_mismatch = np.abs(np.log(ratios)) > np.log1p(_MAX_UNGATED_FRACTION)
    if is_positive.any() and is_mismatch.mean() > _MAX_MISMATCH_FRACTION:
        cause = (
            f"The generations add up to about {np.median(ratios):.0%} of "
            f"{table.headings[column]!r}, so only one of the two can be the well's live cells."
        )
        remedy = "If that column is, head them as events, as in 'Gen 0 events'. If not, delete it."
        raise table.build_error(cause, remedy, column=column, code="counts.inconsistent_total")


def _require_bead_factors(table: HeadedTable, used_rows: Ints) -> Floats:
    added, counted = scaling.find_bead_columns(table)
    assert counted is not None
    factors = scaling.compute_bead_factors(table, added, counted)
    for row in used_rows[np.isnan(factors[used_rows])]:
        cause = "This well has counts but no beads."
        remedy = "Give its beads, or clear the counts of a lost well."
        raise table.build_error(cause, remedy, row, code="counts.missing_beads")
    table.notes.append(f"Events were corrected by the beads in {table.headings[counted]!r}.")
    return factors


def _validate_splits(table: HeadedTable, data: Measurements, entry_rows: Ints) -> None:
    """Reject an empty split after an earlier harvest's split, which must still apply."""
    for column in scaling.find_dilution_columns(table):
        if "split" not in split_heading(table.headings[column]):
            continue
        codes, texts = table.encode_column(column)
        is_blank = np.array([not text for text in texts])[codes[entry_rows]]
        times = pd.Series(data.time).where(scaling.read_dilution_factors(table)[entry_rows] > 1)
        first_split = times.groupby(data.condition.codes).transform("min").to_numpy()
        for row in entry_rows[is_blank & (data.time > first_split) & ~np.isnan(data.count)]:
            cause = "No split is given here, though an earlier harvest has one."
            remedy = "Give each well all the splits that it has had: 1 for none, 4 for two of 1:2."
            raise table.build_error(cause, remedy, row, column, "counts.missing_split")
