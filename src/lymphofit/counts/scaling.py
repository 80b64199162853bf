"""Columns of dilutions and beads, which give the cells in the culture per cell counted."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats, Ints
from lymphofit.files.tables import HeadedTable, normalise_heading
from lymphofit.labels import Setting
from lymphofit.metadata.column_roles import is_bead_gate_heading, is_dilution_heading
from lymphofit.metadata.vocabulary import BEADS_ADDED, BEADS_COUNTED

_MIN_SERIES_LENGTH = 3  # replicates may well have two dilutions
# Excel parses a typed 1:2 as a time of day, and stores it as 01:02:00.
_RATIO = re.compile(
    r"0?1:(\d\d):00|0?1\s*(?::|/|in)\s*(.+)|[x×]\s*(.+)|([\d.,]+)[\s-]*(?:[x×]|fold)", re.I
)


def find_dilution_columns(table: HeadedTable) -> list[int]:
    return [column for column, text in enumerate(table.headings) if is_dilution_heading(text)]


def read_dilution_factors(table: HeadedTable) -> Floats:
    """Return the product of each row's dilutions, such as `2`, `2x`, `1:2` or `1/2`. Empty is 1."""
    product = np.ones(len(table))
    for column in find_dilution_columns(table):
        cells = np.array([*map(_extract_factor, table.columns[column].tolist())], object)
        numeric_table = replace(table, columns=[*table.columns[:column], cells])
        factors = np.nan_to_num(numeric_table.parse_numbers(column, expect_integers=True), nan=1.0)
        for row in np.flatnonzero(factors < 1).tolist():
            cause = f"A dilution of {factors[row]:g} could mean either of two things."
            remedy = "Give the number to multiply the counts by: 2 or 1:2 for a split in half."
            raise table.build_error(cause, remedy, row, column, "counts.ambiguous_dilution")
        table.notes.append(f"Counts were multiplied by the column {table.headings[column]!r}.")
        product *= factors
    return product


def validate_dilutions_are_not_doses(table: HeadedTable, conditions: Ints, hours: Floats) -> None:
    """Raise if a column headed only `dilution` is a serial dilution among one harvest's wells."""
    for column in find_dilution_columns(table):
        name, (codes, labels) = table.headings[column], table.encode_column(column)
        if not normalise_heading(name).startswith("dil") or "factor" in name.lower():
            continue
        level_counts = pd.Series(codes).groupby([conditions, hours]).nunique()
        if level_counts.max() >= max(_MIN_SERIES_LENGTH, len(labels) - 1):
            cause = (
                f"Wells of one harvest differ in {name!r}, which may be a dose, or the dilution of "
                "the cells, by which the counts are multiplied."
            )
            remedy = (
                t"For a dose, give {Setting('factor', name)}. Or else head it 'dilution factor'."
            )
            raise table.build_error(cause, remedy, column=column, code="counts.dilution_or_dose")


def find_bead_columns(table: HeadedTable) -> tuple[int | None, int | None]:
    """Return the columns of beads added and of beads counted, which may be a FlowJo gate."""
    gates = [column for column, text in enumerate(table.headings) if is_bead_gate_heading(text)]
    innermost = max(gates, key=lambda column: table.headings[column].count("/"), default=None)
    added_column = table.find_column(*BEADS_ADDED)
    return added_column, table.find_column(*BEADS_COUNTED) if innermost is None else innermost


def compute_bead_factors(table: HeadedTable, added: int | None, counted: int) -> Floats:
    """Return each row's cells per event, or NaN, from the bead columns `added` and `counted`.

    If `added` is None, the median of the beads counted replaces it, to give wells a common scale.
    """
    beads = table.parse_numbers(counted, expect_integers=True)
    beads = np.where(beads > 0, beads, np.nan)
    if np.isnan(beads).all():
        return beads
    total = (
        np.nanmedian(beads) if added is None else table.parse_numbers(added, expect_integers=True)
    )
    return np.where(total > 0, total / beads, np.nan)


def _extract_factor(cell: object) -> object:
    match = _RATIO.fullmatch(cell) if isinstance(cell, str) else None
    return next(filter(None, match.groups())) if match else cell
