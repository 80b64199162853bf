"""The columns of a table that define its conditions, and those that only describe them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import format_truncated_list
from lymphofit.files.tables import EncodedLabels, HeadedTable, is_number, normalise_heading
from lymphofit.metadata import vocabulary
from lymphofit.metadata.covariates import (
    BASE_CONDITION,
    Covariates,
    join_factors,
    parse_covariate_name,
    split_factors,
    unify_spellings,
)
from lymphofit.metadata.factor_detection import FactorDetector, infer_extra_role
from lymphofit.metadata.overrides import ColumnNames, ColumnOverrides

type _Labels = EncodedLabels[str]

_ROLE_PRIORITY = {"unit": 0, "factor": 1, None: 2, "name": 3}
_POOLED_ROLES = ("counts", "measure", "remark", "name")  # unless their values form a design
_MAX_TYPO_RATIO = 0.5  # a spelling this frequent, relative to another, may be a separate condition
_BOOLEAN_LEVELS = {"+", "-", "y", "n", *vocabulary.TRUE_VALUES, *vocabulary.FALSE_VALUES}


@dataclass(frozen=True)
class ConditionAssignment:
    """The condition of each row in `names`, and the covariates of each condition.

    `well_columns` identify single wells, as a column of mice does if each gave one harvest.
    `ignored_columns` reach neither names nor covariates. `pooled_columns` are those that
    differ among the wells of a condition, and the columns that the user said to ignore.
    """

    names: _Labels
    covariate_values: Covariates
    well_columns: list[int]
    ignored_columns: list[int]
    pooled_columns: list[int]

    @property
    def covariates(self) -> pd.DataFrame:
        return pd.DataFrame(self.covariate_values, pd.Index(self.names.labels, name="condition"))


def infer_conditions(
    table: HeadedTable,
    hours: Floats,
    assigned_columns: Collection[int | None] = (),
    used_rows: Bools | None = None,
    rows_per_well: int = 1,
    *,
    ignore: ColumnNames = (),
    factor: ColumnNames = (),
) -> ConditionAssignment:
    """Infer each row's condition from the columns of `table` other than `assigned_columns`.

    Rows outside the mask `used_rows` do not affect the inference, and their name may be "".
    Wells are pooled across the columns in `ignore`, and never across those in `factor`.
    """
    used_rows = np.ones(len(table), bool) if used_rows is None else used_rows
    harvest_codes = np.unique(hours, return_inverse=True)[1]
    detector = FactorDetector(table, harvest_codes, hours == 0, used_rows, rows_per_well)
    headings, overrides = table.headings, ColumnOverrides.from_names(ignore, factor)
    ignored = [column for column, heading in enumerate(headings) if overrides.is_ignored(heading)]
    forced = [column for column, heading in enumerate(headings) if overrides.is_factor(heading)]
    skipped = {*assigned_columns, *ignored}.difference(forced)
    columns = [column for column in range(len(headings)) if column not in skipped]

    name_columns = _find_name_columns(detector, columns)
    name_labels = {column: table.read_labels(column, used_rows) for column in name_columns}
    factors = {
        column: unify_spellings(table, labels, _MAX_TYPO_RATIO)
        for column, labels in name_labels.items()
        if labels
    }
    for column in ignored:
        if levels := detector.read_levels(column):
            levels = _qualify_levels(headings[column], levels)
            factors = {key: _remove_levels(labels, levels) for key, labels in factors.items()}
    base_names = _join_levels(factors, len(table))
    candidates = [column for column in columns if column not in name_columns]
    well_columns = _add_factors(detector, factors, candidates, forced)
    names = _join_levels(factors, len(table))
    for column, key in enumerate(map(normalise_heading, headings)):
        is_eligible = key in (*vocabulary.REPLICATE, *vocabulary.WELL) and column not in (
            *factors,
            *ignored,
        )
        if is_eligible and (stems := detector.extract_well_prefixes(column, names)):
            factors[column] = stems
            names = _join_levels(factors, len(table))
    if added := [headings[column] for column in factors if column not in name_columns]:
        texts = (repr(heading) if heading else "the column without a heading" for heading in added)
        note = f"Wells that differ in {format_truncated_list(texts)} are separate conditions."
        table.notes.append(note)

    columns = [column for column in columns if column not in well_columns]
    covariates, unused = _collect_covariates(detector, names, columns, {*factors, *forced})
    if added and any(base_names.labels):
        base_codes = base_names.codes[np.unique(names.codes, return_index=True)[1]]
        covariates = {BASE_CONDITION: np.array(base_names.labels, object)[base_codes]} | covariates
    covariate_values = {
        name: dict(zip(names.labels, values.tolist(), strict=True))
        for name, values in covariates.items()
    }
    remarks = [column for column in columns if infer_extra_role(headings[column]) == "remark"]
    mixed = [
        c
        for c in (*unused, *remarks)
        if (levels := detector.read_levels(c)) and detector.is_contrasted(names, levels)
    ]
    pooled = sorted({*well_columns, *mixed, *ignored})
    return ConditionAssignment(names, covariate_values, well_columns, unused, pooled)


def _find_name_columns(detector: FactorDetector, columns: list[int]) -> list[int]:
    """Return the condition column, or else those of `columns` that together name conditions."""
    table = detector.table

    def find_columns(keys: Collection[str]) -> list[int]:
        return [c for c in map(table.find_column, keys) if c is not None and c in columns]

    if name_columns := find_columns(vocabulary.CONDITION)[:1] or find_columns(vocabulary.FACTORS):
        return sorted(name_columns)
    for column in find_columns(("group", *vocabulary.SAMPLE)):
        levels = detector.read_levels(column)
        if levels and not detector.is_well_identifier(column, _join_levels({}, len(table)), levels):
            return [column]
    return []


def _add_factors(
    detector: FactorDetector, factors: dict[int, _Labels], columns: list[int], forced: list[int]
) -> list[int]:
    """Add to `factors` the `columns` that split conditions, and return those that name wells."""
    table, well_columns = detector.table, []
    names = _join_levels(factors, len(table))
    for column in sorted(columns, key=lambda column: _rank_heading(table.headings[column])):
        role, is_forced = infer_extra_role(table.headings[column]), column in forced
        if not (levels := detector.read_levels(column)):
            continue
        if role in _POOLED_ROLES and not is_forced:
            is_forced = detector.is_crossed(column, names, levels)
        if role == "counts" and not is_forced:
            continue
        if role == "name" and not is_forced:
            levels = detector.extract_stems(names, levels)
        if role == "unit" and not is_forced and detector.is_well_identifier(column, names, levels):
            well_columns.append(column)
        elif detector.is_mixed(names, levels) and (
            is_forced or detector.is_factor(column, names, levels)
        ):
            table.validate_formulas(column, levels.labels)
            factors[column] = _qualify_levels(table.headings[column], levels)
            names = _join_levels(factors, len(table))
    return well_columns


def _collect_covariates(
    detector: FactorDetector, names: _Labels, columns: list[int], factors: Collection[int]
) -> tuple[dict[str, np.ndarray], list[int]]:
    """Return the values of `columns` that are constant by condition, and the unused columns."""
    covariates, unused_columns = {}, []
    for column in columns:
        heading, is_factor = detector.table.headings[column], column in factors
        role, name = infer_extra_role(heading), parse_covariate_name(heading) or "name"
        if (role == "remark" and not is_factor) or normalise_heading(
            heading
        ) in vocabulary.CONDITION:
            continue
        values = pd.Series(detector.read_values(column))
        by_condition = values.groupby(names.codes)
        has_replicates = by_condition.count().max() > detector.rows_per_well
        is_shared = role != "name" or has_replicates or (is_factor and values.dtype.kind == "f")
        is_constant = by_condition.nunique().max() == 1 and is_shared
        # A value that the wells of each condition share was set, as the cells seeded are.
        is_setting = role == "measure" and has_replicates and values.nunique() > 1
        if (
            is_constant
            and (role in _ROLE_PRIORITY or is_factor or is_setting)
            and name not in covariates
        ):
            covariates[name] = by_condition.first().to_numpy()
        elif role != "name" and not is_factor and values.notna().any():
            unused_columns.append(column)
    return covariates, unused_columns


def _rank_heading(heading: str) -> tuple[int, str]:
    """Return the key by which columns are tested and joined, whatever their order in the file."""
    priority = _ROLE_PRIORITY.get(infer_extra_role(heading), len(_ROLE_PRIORITY))
    return priority, normalise_heading(heading)


def _join_levels(factors: dict[int, _Labels], row_count: int) -> _Labels:
    codes = np.zeros(row_count, np.int64)
    for levels in factors.values():
        codes = pd.factorize(codes * len(levels.labels) + levels.codes)[0]
    first_rows = np.unique(codes, return_index=True)[1]
    names = (join_factors(levels[row] for levels in factors.values()) for row in first_rows)
    return EncodedLabels.from_values(names).take(codes)


def _remove_levels(names: _Labels, levels: _Labels) -> _Labels:
    """Remove `levels` from `names` such as `WT / mouse 3`, which `convert` and `count` write."""
    codes, pairs = pd.factorize(names.codes * len(levels.labels) + levels.codes)
    labels = []
    for name_code, level_code in (divmod(pair, len(levels.labels)) for pair in pairs):
        parts = split_factors(name := names.labels[name_code])
        labels.append(join_factors(p for p in parts if p != levels.labels[level_code]) or name)
    return EncodedLabels.from_values(labels).take(codes)


def _qualify_levels(heading: str, levels: _Labels) -> _Labels:
    """Prefix numeric and boolean `levels` with `heading`, to give `WT / mouse 3`, not `WT / 3`."""
    name = parse_covariate_name(heading)
    labels = [
        f"{name} {level}" if is_number(level) or level.lower() in _BOOLEAN_LEVELS else level
        for level in levels.labels
    ]
    return EncodedLabels(levels.codes, [label.strip() for label in labels])
