"""The cells, beads and volumes that convert a well's events to cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.counts import find_dilution_columns, read_dilution_factors
from lymphofit.files.tables import HeadedTable
from lymphofit.metadata import vocabulary
from lymphofit.metadata.count_headings import split_scale

AMOUNT_HEADINGS = {  # by the field of `SheetRow` that each fills
    "total_cells": vocabulary.TOTAL_CELLS,
    "beads_added": vocabulary.BEADS_ADDED,
    "beads_counted": vocabulary.BEADS_COUNTED,
    "volume": vocabulary.VOLUME,
}


def find_amount_columns(table: HeadedTable) -> list[int]:
    return [*_find_columns_by_field(table).values(), *find_dilution_columns(table)]


def parse_amounts(table: HeadedTable, column: int, is_count: bool = True) -> Floats:
    """Return the numbers of `column` times the power of ten in its heading, if it has one."""
    scale = split_scale(table.headings[column])[1]
    return scale * table.parse_numbers(column, expect_integers=is_count and scale == 1)


def read_amounts(table: HeadedTable, files: Sequence[str]) -> list[dict[str, float]]:
    """Return each row's amounts by field of `SheetRow`."""
    rows: list[dict[str, float]] = [{} for _ in files]
    for name, column in _find_columns_by_field(table).items():
        amounts = parse_amounts(table, column, is_count=name != "volume")
        for row in np.flatnonzero(~np.isnan(amounts)).tolist():
            amount = rows[row][name] = float(amounts[row])
            if amount < 0 or (amount == 0 and name != "total_cells"):
                detail = f": {files[row]} has no beads" if amount == 0 and "beads" in name else ""
                cause = f"{name} is {amount:g}{detail}."
                remedy = "Correct it, or empty the cell to get this well's fractions only."
                raise table.build_error(cause, remedy, row, column, code="sheet.invalid_amount")
    if find_dilution_columns(table):
        for row, factor in enumerate(read_dilution_factors(table).tolist()):
            rows[row]["dilution"] = factor
    return rows


def _find_columns_by_field(table: HeadedTable) -> dict[str, int]:
    unscaled = replace(table, headings=[split_scale(heading)[0] for heading in table.headings])
    columns = {name: unscaled.find_column(*headings) for name, headings in AMOUNT_HEADINGS.items()}
    return {name: column for name, column in columns.items() if column is not None}
