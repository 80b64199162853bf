"""Cyton Solver input: a title row, then blocks separated by an empty row.

Cohort Explorer writes it as one worksheet among many. The others look like counts but are derived.
"""

import numpy as np

from lymphofit.counts.layouts.blocks import Block, build_measurements, find_time_rows, read_blocks
from lymphofit.counts.measurements import Measurements
from lymphofit.files.tables import Workbook, Worksheet, normalise_heading

_WORKSHEET_NAME = "Input for CytonSolver"


def read(workbook: Workbook) -> Measurements | None:
    # If it is hidden, another layout would read the derived worksheets.
    if normalise_heading(_WORKSHEET_NAME) in map(normalise_heading, workbook.hidden_names):
        cause, remedy = "The counts are on a hidden sheet.", f"Unhide {_WORKSHEET_NAME!r}."
        raise workbook.build_error(cause, remedy, "counts.hidden_worksheet")
    worksheet = workbook.find_worksheet(_WORKSHEET_NAME)
    return _read_worksheet(worksheet) if worksheet else None


def read_unmarked(workbook: Workbook) -> Measurements | None:
    """Read the same blocks from a renamed worksheet or a text file."""
    for worksheet in workbook:
        if "cytonsolver" in normalise_heading(worksheet.get_text(0, 0)):
            return _read_worksheet(worksheet)
    first = next((worksheet for worksheet in workbook if worksheet.filled.any()), None)
    return _read_worksheet(first) if first and _has_block_shape(first) else None


def _read_worksheet(worksheet: Worksheet) -> Measurements:
    notes: list[str] = []
    if not (blocks := read_blocks(worksheet, notes)):
        remedy = "Put each label in column A, its times beside it, and the generations below."
        raise worksheet.build_error("There is no block of counts.", remedy, code="blocks.none")
    _validate_labels(worksheet, [block for block in blocks if block.counts.size])
    return build_measurements(blocks, notes)


def _validate_labels(worksheet: Worksheet, blocks: list[Block]) -> None:
    """Reject a remark in column A, which would split a block and turn counts into times."""
    plausible = {(b.time_row, b.groups) for b in blocks if (np.diff(b.times) >= 0).all()}
    for block in blocks:
        end = block.time_row + 1 + len(block.counts)
        has_adjacent = worksheet.get_text(end, 0) and worksheet.numeric[end, block.columns].any()
        if has_adjacent and (end, block.groups) not in plausible:
            cause = "This label stands among the counts of a block."
            remedy = "Move a remark out of column A, or put an empty row above a condition."
            raise worksheet.build_error(cause, remedy, end, 0, "blocks.label_among_counts")


def _has_block_shape(worksheet: Worksheet) -> bool:
    """Return whether each label has ascending times and no label below, with no header above."""
    rows = find_time_rows(worksheet)
    if not len(rows) or (np.diff([*rows, len(worksheet.cells)]) < 3).any():
        return False
    if worksheet.filled[1 : rows[0], 1:].any() or (rows[0] and worksheet.filled[0].all()):
        return False
    times = (worksheet.parse_numbers(r, 1 + np.flatnonzero(worksheet.numeric[r, 1:])) for r in rows)
    return all((np.diff(block_times) >= 0).all() for block_times in times)
