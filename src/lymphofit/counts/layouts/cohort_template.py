"""The cohort template HL-SEP-2016: settings in columns A and B, and one well per row from D on."""

from contextlib import suppress
from itertools import takewhile

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats, Ints
from lymphofit.counts.measurements import MAX_GENERATION, EntryField, Measurements
from lymphofit.errors import format_truncated_list, normalise_name
from lymphofit.files.tables import EncodedLabels, HeadedTable, Workbook, Worksheet, format_cell
from lymphofit.metadata.count_headings import parse_group

# Rows of the settings, and of the list of conditions.
_TIME_COUNT, _LAST_GENERATION, _REPLICATE_COUNT, _BEADS_ADDED, _BEADS_GATED = 2, 3, 5, 6, 7
_CAPTION, _FIRST_CONDITION = 9, 11
# Columns of the wells.
_TIME, _NAME, _BEADS, _GENERATION_0 = 3, 4, 5, 7


def read(workbook: Workbook) -> Measurements | None:
    worksheet = next((w for w in workbook if w.get_text(0, 1).upper() == "HL-SEP-2016"), None)
    if worksheet is None:
        return None
    height, width = worksheet.cells.shape
    if height <= _FIRST_CONDITION or width <= _GENERATION_0:
        cause, remedy = "The template is incomplete.", "List the conditions from A12 down."
        raise worksheet.build_error(cause, remedy, code="template.incomplete")
    table = HeadedTable.from_worksheet(worksheet, 0, np.arange(1, height), np.arange(width))
    hours = pd.Series(table.parse_hours(_TIME)).ffill().to_numpy()
    setting_rows = _find_setting_rows(worksheet)
    columns = _find_generation_columns(worksheet, setting_rows[_LAST_GENERATION])
    worksheet.validate_formulas(np.arange(1, height), np.array([0, _NAME]))
    conditions, rows = _match_wells(worksheet, setting_rows[_FIRST_CONDITION:], table.notes)
    table.notes.extend(worksheet.describe_hidden_cells(rows, columns))
    _validate_times(worksheet, setting_rows, hours[rows - 1], conditions.codes)
    events = worksheet.parse_numbers(rows[:, None], columns)
    factors = _compute_bead_factors(worksheet, setting_rows, rows, events)
    wells, generations = np.indices(events.shape).reshape(2, -1)

    def locate(entry: int, name: EntryField) -> str:
        row = rows[wells[entry]]
        if name == "time":
            time_row = np.flatnonzero(worksheet.filled[: row + 1, _TIME]).max(initial=1)
            return worksheet.format_location(int(time_row), _TIME)
        return worksheet.format_location(row, columns[generations[entry]])

    return Measurements(
        condition=conditions.take(wells),
        time=hours[rows - 1][wells],
        replicate=None,
        group=EncodedLabels(generations, range(len(columns))),
        count=(events * factors[:, None]).ravel(),
        file=worksheet.file,
        locate=locate,
        notes=table.notes,
    )


def _find_setting_rows(worksheet: Worksheet) -> Ints:
    """Map the template's rows to the worksheet's, skipping any inserted between harvests."""
    rows = np.flatnonzero(worksheet.filled.any(axis=1))
    caption = worksheet.get_text(rows[_CAPTION], 0) if rows.size > _FIRST_CONDITION else ""
    return rows if caption.lower().startswith("list condition") else np.arange(len(worksheet.cells))


def _find_generation_columns(worksheet: Worksheet, setting_row: int) -> Ints:
    last, width = float(worksheet.parse_numbers(setting_row, 1)), worksheet.cells.shape[1]
    if last not in range(min(MAX_GENERATION + 1, width - _GENERATION_0)):
        cause = "This is not the number of a generation in the table."
        remedy = "Give the last generation, counting from 0."
        raise worksheet.build_error(cause, remedy, setting_row, 1, "template.invalid_generation")
    end = _GENERATION_0 + int(last) + 1
    has_next = parse_group(worksheet.get_text(0, end))[0] == last + 1
    if (
        has_next
        and worksheet.parse_numbers(1 + np.flatnonzero(worksheet.numeric[1:, end]), end).any()
    ):
        cause = f"The last generation is given as {last:g}, but later ones hold cells."
        remedy = "Correct it, or add those cells to the last."
        raise worksheet.build_error(cause, remedy, setting_row, 1, "template.later_generations")
    return np.arange(_GENERATION_0, end)


def _match_wells(
    worksheet: Worksheet, list_rows: Ints, notes: list[str]
) -> tuple[EncodedLabels[str], Ints]:
    """Return the condition and row of each well. As in the lab's software, it must be listed."""
    listed = takewhile(bool, (worksheet.get_text(row, 0) for row in list_rows))
    exact = {name: code for code, name in enumerate(dict.fromkeys(map(_normalise_dose, listed)))}
    inexact = {normalise_name(name): code for name, code in exact.items()}
    names = [_normalise_dose(format_cell(cell)) for cell in worksheet.cells[1:, _NAME]]
    codes = np.array([exact.get(name, inexact.get(normalise_name(name), -1)) for name in names])
    if (codes < 0).all():
        cause = "No name in column E is in the list from A12 down."
        remedy = "Spell them alike in both places."
        raise worksheet.build_error(cause, remedy, code="template.no_listed_names")
    if len(skipped := np.flatnonzero((codes < 0) & worksheet.numeric[1:, _GENERATION_0])):
        unlisted = format_truncated_list(dict.fromkeys(repr(names[row]) for row in skipped))
        row_numbers = format_truncated_list(skipped + 2)
        notes.append(f"Rows {row_numbers} were ignored: column A lacks {unlisted}.")
    return EncodedLabels(codes[codes >= 0], list(exact)), 1 + np.flatnonzero(codes >= 0)


def _normalise_dose(name: str) -> str:
    """Return `1` for `1.0`, since a dose is text in the list but a number in the table."""
    if "_" not in name and not name.isalpha():
        with suppress(ValueError):
            return format_cell(float(name))
    return name


def _validate_times(worksheet: Worksheet, setting_rows: Ints, hours: Floats, codes: Ints) -> None:
    """Reject an omitted time, which would make its wells replicates of the previous harvest."""
    rows = setting_rows[[_TIME_COUNT, _REPLICATE_COUNT]]
    if worksheet.numeric[rows, 1].all() and not np.isnan(hours).any():
        expected_times, expected_wells = worksheet.parse_numbers(rows, 1)
        well_counts = np.unique([hours, codes], axis=1, return_counts=True)[1]
        if (time_count := len(set(hours))) < expected_times and well_counts.max() > expected_wells:
            cause = f"Column D has {time_count} times, not the {expected_times:g} given here."
            remedy = "Type each time beside its first well."
            raise worksheet.build_error(cause, remedy, rows[0], 1, "template.time_count")


def _compute_bead_factors(
    worksheet: Worksheet, setting_rows: Ints, rows: Ints, events: Floats
) -> Floats:
    added_row, gated_row = bead_rows = setting_rows[[_BEADS_ADDED, _BEADS_GATED]]
    added, gated = worksheet.parse_numbers(bead_rows, 1)
    if not added > 0:
        cause = "The number of beads must be above 0."
        remedy = "Give the beads added to each well, or 1 if the counts are final."
        raise worksheet.build_error(cause, remedy, added_row, 1, "template.beads_added")
    if not 0 < gated <= 1:
        cause = "The proportion of beads gated must be above 0 and at most 1."
        remedy = "Write 95% as 0.95."
        raise worksheet.build_error(cause, remedy, gated_row, 1, "template.beads_gated")
    recovered = worksheet.parse_numbers(rows, _BEADS)
    for row in rows[~(recovered > 0) & ~np.isnan(events).all(axis=1)]:
        cause = "This well has counts but no beads."
        remedy = "Give the beads recovered, or clear the counts of a lost well."
        raise worksheet.build_error(cause, remedy, row, _BEADS, "counts.missing_beads")
    return added * gated / np.where(recovered > 0, recovered, np.nan)
