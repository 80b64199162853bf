"""The condition and covariates of each row of a sample sheet, its controls included."""

from collections.abc import Collection
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.files.tables import HeadedTable
from lymphofit.metadata.conditions import infer_conditions
from lymphofit.metadata.covariates import join_factors, parse_covariate_name, read_covariate_values
from lymphofit.metadata.factor_detection import infer_extra_role
from lymphofit.metadata.file_names import strip_well_labels
from lymphofit.metadata.overrides import ColumnOverrides
from lymphofit.metadata.tokens import split_numbered_word
from lymphofit.metadata.vocabulary import WELL


class RowConditions(NamedTuple):
    """`names`, `covariates` and `well_labels` have an entry for each row of a sheet.

    `well_labels` tell pooled wells apart, by their mouse or by an ignored column.
    """

    names: list[str]
    covariates: pd.DataFrame
    well_labels: list[str]
    pooled_columns: tuple[str, ...]


def read_conditions(
    table: HeadedTable,
    hours: Floats,
    reserved: Collection[int | None],
    used_rows: Bools,
    overrides: ColumnOverrides,
) -> RowConditions:
    """Infer conditions from the columns other than `reserved`. Controls are outside `used_rows`."""
    arguments, (ignore, factor) = (table, hours, reserved, used_rows), overrides
    note_count = len(table.notes)
    inferred = infer_conditions(*arguments, ignore=ignore, factor=factor)
    # With no time course to fit, a mouse is an experimental unit, as a donor is.
    columns = inferred.well_columns if len(np.unique(hours[used_rows])) == 1 else []
    columns = [*columns, *_find_descriptive_wells(table, inferred.names.codes, hours, used_rows)]
    if forced := [*filterfalse(overrides.is_ignored, (table.headings[c] for c in columns))]:
        del table.notes[note_count:]
        inferred = infer_conditions(*arguments, ignore=ignore, factor=[*factor, *forced])
    names = pd.Series([inferred.names[row] for row in range(len(table))])
    covariates = inferred.covariates.reindex(names).reset_index(drop=True)

    # Controls take no part in that inference, so add the labels in which only they differ.
    for column in inferred.ignored_columns:
        heading = table.headings[column]
        is_label = heading and infer_extra_role(heading) in ("unit", "factor", None)
        if is_label and column not in inferred.pooled_columns:
            values = pd.Series(read_covariate_values(table, column))
            names = _split_controls(names, table.get_texts(column), hours, ~used_rows)
            cultured = values.where(used_rows).groupby(names).transform("first")
            covariates[parse_covariate_name(heading)] = values.where(~used_rows, cultured)

    ignored = [c for c in inferred.pooled_columns if overrides.is_ignored(table.headings[c])]
    labels = [table.get_texts(c) for c in (*inferred.well_columns, *ignored) if c not in reserved]
    well_labels = [join_factors(texts[row] for texts in labels) for row in range(len(table))]
    pooled = tuple(table.headings[column] for column in inferred.pooled_columns)
    return RowConditions(names.tolist(), covariates, well_labels, pooled)


def _find_descriptive_wells(
    table: HeadedTable, condition_codes: Ints, hours: Floats, used_rows: Bools
) -> list[int]:
    """Return the column of wells or tubes, if it says what replicates hold: `PHA`, `IL2`."""
    if (column := table.find_column(*WELL)) is None:
        return []
    stems = (strip_well_labels(text) for text in table.get_texts(column))
    words = pd.Series([split_numbered_word(stem)[0] or stem for stem in stems]).str.casefold()
    words = words.where(used_rows & words.str.contains("[a-z]{2}"))
    return [column] if words.groupby([condition_codes, hours]).nunique().max() > 1 else []


def _split_controls(
    names: pd.Series, labels: list[str], hours: Floats, is_control: Bools
) -> pd.Series:
    """Append its label to the name of each control, if controls of that name and time differ."""
    levels = pd.Series(labels)
    counts = levels.where(is_control & (hours > 0)).groupby([names, hours]).transform("nunique")
    is_mixed = (counts > 1).groupby(names).transform("any") & is_control & (hours > 0)
    return names.mask(is_mixed, pd.Series(map(join_factors, zip(names, levels, strict=True))))
