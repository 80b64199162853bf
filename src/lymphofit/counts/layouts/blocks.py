"""Conditions as stacked blocks: a label and a row of times, then one row per generation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lymphofit.arrays import Floats, Group, Ints
from lymphofit.counts.measurements import EntryField, Measurements
from lymphofit.files.tables import EncodedLabels, Omission, Worksheet


@dataclass(frozen=True)
class Block:
    """The block below `time_row`. `counts` has one row per group and one column per well."""

    worksheet: Worksheet
    time_row: int
    columns: Ints
    label: str
    times: Floats
    groups: Sequence[Group]
    counts: Floats


def find_time_rows(worksheet: Worksheet) -> Ints:
    """Return the rows with a label and times. A title in row 1 may hold a number too: a date."""
    has_numbers = worksheet.numeric[:, 1:].any(axis=1)
    rows = np.flatnonzero(has_numbers & worksheet.filled[:, :1].any(axis=1))
    has_title = len(rows) > 1 and rows[0] == 0 and not has_numbers[1 : rows[1]].any()
    return rows[1:] if has_title else rows


def read_blocks(worksheet: Worksheet, notes: list[str], height: int | None = None) -> list[Block]:
    """Read each block down to a row without counts or, if `height` is given, that many rows.

    Blocks without counts are kept, for `build_measurements` to report, unless all are so.
    """
    time_rows, (row_count, column_count) = find_time_rows(worksheet).tolist(), worksheet.cells.shape
    worksheet.validate_formulas(np.arange(row_count), np.arange(min(2, column_count)))
    if time_rows:
        _validate_no_numbers(worksheet, 1, time_rows[0], np.arange(1, column_count))
    blocks: dict[str, Block] = {}
    repeat_counts: Counter[str] = Counter()
    for time_row, end in zip(time_rows, [*time_rows[1:], row_count], strict=False):
        label = original = worksheet.get_text(time_row, 0)
        while label in blocks:
            repeat_counts[original] += 1
            label = f"{original} [{repeat_counts[original] + 1}]"
        if label != original:
            location = worksheet.format_location(time_row, 0)
            notes.append(f"The label in {location} is a repeat; it became {label!r}.")
        blocks[label] = _read_block(worksheet, time_row, end, label, height, notes)
    return list(blocks.values()) if any(block.counts.size for block in blocks.values()) else []


def build_measurements(blocks: Sequence[Block], notes: list[str]) -> Measurements:
    empty = [block.label for block in blocks if not block.counts.size]
    blocks = [block for block in blocks if block.counts.size]
    sizes = [block.counts.size for block in blocks]
    offsets = np.cumsum([0, *sizes])
    conditions = EncodedLabels.from_values(block.label for block in blocks)
    groups = EncodedLabels.from_values(group for block in blocks for group in block.groups)
    row_widths = [len(block.times) for block in blocks for _ in block.groups]

    def locate(entry: int, name: EntryField) -> str:
        index = int(np.searchsorted(offsets, entry, side="right")) - 1
        block = blocks[index]
        group_index, well = divmod(entry - offsets[index], len(block.times))
        row = block.time_row + (group_index + 1 if name == "count" else 0)
        return block.worksheet.format_location(row, block.columns[well])

    return Measurements(
        condition=EncodedLabels(np.repeat(conditions.codes, sizes), conditions.labels),
        time=np.concatenate([np.tile(block.times, len(block.groups)) for block in blocks]),
        replicate=None,
        group=EncodedLabels(np.repeat(groups.codes, row_widths), groups.labels),
        count=np.concatenate([block.counts.ravel() for block in blocks]),
        file=blocks[0].worksheet.file,
        locate=locate,
        notes=notes,
        omissions=[
            Omission(
                "empty", 1, f"The condition {name!r} has no counts, and was left out.", (name,)
            )
            for name in empty
        ],
    )


def _read_block(
    worksheet: Worksheet, time_row: int, end: int, label: str, height: int | None, notes: list[str]
) -> Block:
    """Read the block whose counts lie between `time_row` and the row `end`."""
    worksheet.validate_formulas(np.array([time_row]))
    columns = 1 + np.flatnonzero(worksheet.numeric[time_row, 1:])
    body = np.s_[time_row + 1 : end, columns]
    is_used = worksheet.numeric[body].any(axis=1) | worksheet.filled[body].all(axis=1)
    if height:
        generation_count = int(np.flatnonzero(is_used[: height - 1]).max(initial=-1)) + 1
    else:
        generation_count = int(np.append(is_used, False).argmin())
    _validate_no_numbers(worksheet, time_row + 1 + generation_count, end, columns)
    if time_row + 1 == end < len(worksheet.cells):
        cause = "This label comes where generation 0 should be."
        remedy = "Put a label only beside a row of times, and leave column A empty below it."
        raise worksheet.build_error(cause, remedy, end, 0, "blocks.misplaced_label")

    rows = np.arange(time_row, time_row + 1 + generation_count)  # the times, then the counts
    is_untimed = worksheet.numeric[rows[1:], 1:].any(axis=0) & ~worksheet.numeric[time_row, 1:]
    for column in (1 + np.flatnonzero(is_untimed)).tolist():
        text = worksheet.get_text(time_row, column)
        if "#" in text or any(map(str.isdigit, text)):
            cause, remedy = (
                f"The time {text!r} is not a number.",
                "Type the hours as a plain number.",
            )
            raise worksheet.build_error(cause, remedy, time_row, column, "blocks.invalid_time")
        location = worksheet.format_location(time_row, column)
        notes.append(f"The numbers under {location} have no time: ignored.")

    worksheet.validate_formulas(np.arange(time_row, end), columns)
    notes += worksheet.describe_hidden_cells(rows, columns)
    numbers = worksheet.parse_numbers(rows[:, None], columns)
    times, counts = numbers[0], numbers[1:]
    if np.ptp(times) > 0 and len(repeats := rows[1:][(counts == times).all(axis=1)]):
        cause, remedy = "This row of times has no label.", "Type the condition's label in column A."
        raise worksheet.build_error(cause, remedy, repeats[0], 0, "blocks.missing_label")
    if _has_sum_row(counts):
        notes.append(f"The sums in {worksheet.format_location(rows[-1])} were ignored.")
        counts = counts[:-1]
    return Block(worksheet, time_row, columns, label, times, range(len(counts)), counts)


def _has_sum_row(counts: Floats) -> bool:
    if len(counts) < 3 or np.count_nonzero(np.nan_to_num(counts[-1])) < 3:
        return False
    return np.allclose(np.nansum(counts[:-1], axis=0), np.nan_to_num(counts[-1]), rtol=1e-4)


def _validate_no_numbers(worksheet: Worksheet, start: int, end: int, columns: Ints) -> None:
    for row in start + np.flatnonzero(worksheet.numeric[start:end, columns].any(axis=1)):
        cause = "These numbers belong to no block."
        remedy = "Label the block in column A, delete the empty row above, or delete the numbers."
        raise worksheet.build_error(cause, remedy, int(row), code="blocks.stray_numbers")
