"""The 2014 MATLAB fitter: blocks of equal height on `live`, and optionally `drop` and `dead`."""

from dataclasses import replace

import numpy as np

from lymphofit.counts.layouts.blocks import Block, build_measurements, find_time_rows, read_blocks
from lymphofit.counts.layouts.headed import find_count_table
from lymphofit.counts.measurements import Measurements
from lymphofit.files.tables import Workbook, Worksheet
from lymphofit.metadata.count_headings import DEAD, QUIESCENT

_GROUPS_BY_WORKSHEET = {"drop": QUIESCENT, "dead": DEAD}


def read(workbook: Workbook) -> Measurements | None:
    worksheet = workbook.find_worksheet("live")
    if not worksheet or find_count_table(worksheet) is not None:
        return None
    notes: list[str] = []
    if not (live_blocks := _read_equal_blocks(worksheet, notes)):
        return None
    blocks, live_blocks = live_blocks, [block for block in live_blocks if block.counts.size]
    for name, group in _GROUPS_BY_WORKSHEET.items():
        if not (worksheet := workbook.find_worksheet(name)):
            continue
        group_blocks = [
            block for block in _read_equal_blocks(worksheet, notes) if block.counts.size
        ]
        subject = f"The sheet {worksheet.name!r}"
        if not any(np.nan_to_num(block.counts).any() for block in group_blocks):
            notes.append(f"{subject} holds no counts, and was ignored.")
        elif all(any(_is_copy(block, live) for live in live_blocks) for block in group_blocks):
            notes.append(f"{subject} repeats the live counts, and was ignored.")
        else:
            notes.append(f"{subject}, summed over generations, is group {group!r}.")
            conditions = {block.label for block in live_blocks}
            blocks += [_sum_generations(block, group, conditions) for block in group_blocks]
    return build_measurements(blocks, notes)


def _read_equal_blocks(worksheet: Worksheet, notes: list[str]) -> list[Block]:
    time_rows = find_time_rows(worksheet)
    heights = np.diff(time_rows)
    for index in np.flatnonzero(heights != heights[:1]):
        cause = f"The block above this label has {heights[index]} rows, the first {heights[0]}."
        remedy = "Give every condition a label and the same number of generations."
        raise worksheet.build_error(cause, remedy, time_rows[index + 1], 0, "blocks.uneven")
    return read_blocks(worksheet, notes, int(heights[0]) if len(heights) else None)


def _is_copy(block: Block, live: Block) -> bool:
    """Compare counts, except in a last generation that pools more in one block than the other."""
    height = min(len(block.counts), len(live.counts))
    height = max(height - (len(block.counts) != len(live.counts)), 1)
    return np.array_equal(block.counts[:height], live.counts[:height], equal_nan=True)


def _sum_generations(block: Block, group: str, conditions: set[str]) -> Block:
    build_error = block.worksheet.build_error
    if block.label not in conditions:
        cause = f"The sheet 'live' has no condition {block.label!r}."
        remedy = "Use the same labels on every sheet."
        raise build_error(cause, remedy, block.time_row, 0, "blocks.unknown_condition")
    for row, well in np.argwhere(block.counts < 0):  # the sum would hide a negative count
        cell, code = (block.time_row + 1 + row, block.columns[well]), "counts.negative_count"
        raise build_error("This count is negative.", "Use 0 for no cells.", *cell, code)
    return replace(block, groups=[group], counts=block.counts.sum(axis=0, keepdims=True))
