"""The design table, which has a row of covariates for each condition."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from lymphofit.counts.experiment import Experiment
from lymphofit.errors import InputError, format_name, format_truncated_list, normalise_name
from lymphofit.files.tables import Omission, read_table
from lymphofit.metadata.blank_labels import find_label_rows
from lymphofit.metadata.covariates import (
    BASE_CONDITION,
    FILE,
    is_padded_decimal,
    parse_covariate_name,
    read_covariate_values,
)
from lymphofit.metadata.design_columns import is_remark_heading
from lymphofit.metadata.design_draft import infer_design
from lymphofit.metadata.exclusions import find_excluded_rows
from lymphofit.metadata.overrides import ColumnNames, ColumnOverrides
from lymphofit.metadata.unit_columns import merge_unit_columns
from lymphofit.metadata.vocabulary import CONDITION, SOURCE_FILE

type DesignSource = str | PathLike[str] | pd.DataFrame
type _NameKey = tuple[bool, str]  # whether the name is normalised, and the name

_EXTENSIONS = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".json", ".fcs", ".lmd"}


def draft_design(conditions: Experiment | Iterable[str]) -> pd.DataFrame:
    """Infer a design table from the names of conditions, for the user to check.

    Parameters
    ----------
    conditions
        Names such as `Rapa 158pgmL + MPA 50ngmL`, `KO 2` or `COE1599 #1`, or an experiment. If the
        experiment has covariates other than the file, they replace the inferred columns.

    Returns
    -------
    pandas.DataFrame
        A row for each condition. Each treatment is a column of doses, or of 1 and 0. Mutually
        exclusive words, such as WT and KO, form a text column. `attrs["notes"]` says what was
        assumed, `attrs["units"]` has the units of the doses, and `attrs["ratios"]` the cell ratios
        as typed. `attrs["doubts"]` lists what the names leave ambiguous, and is empty if the draft
        can be used as it is.
    """
    if not isinstance(conditions, Experiment):
        return infer_design(conditions)
    base_names = conditions.covariate("condition")
    draft = infer_design(base_names)
    covariates = conditions.covariates.drop(columns=[BASE_CONDITION, FILE], errors="ignore")
    names = pd.Series({name: origin[1] for name, origin in conditions.origins.items()})
    parts = [conditions.covariates.filter([FILE]), names.rename("condition"), covariates]
    design = pd.concat(parts, axis=1)[base_names.isin(draft["condition"])]
    if covariates.columns.difference(["role"]).empty:
        inferred = draft.set_index("condition").loc[base_names[design.index]]
        design = design.join(inferred.set_axis(design.index))
    design = design.reset_index(drop=True)
    design.attrs = draft.attrs
    return design


def read_design(source: DesignSource, *, factor: ColumnNames = ()) -> pd.DataFrame:
    """Read a design table, which needs a column `condition`, a column `file`, or both.

    Those two are text. Any other column is numeric if all its values are numbers. Comments are
    dropped, unless `factor` names them. `attrs["excluded"]` holds the rows that `exclude` marks.
    """
    table = merge_unit_columns(read_table(source, *CONDITION, *SOURCE_FILE))
    overrides = ColumnOverrides.from_names(factor=factor)
    keys = {table.find_column(*CONDITION): "condition", table.find_column(*SOURCE_FILE): FILE}
    if not keys.keys() - {None}:
        table.require_column("condition")
    if not len(table):
        cause = "The design table has no rows."
        raise table.build_error(cause, "Give each condition a row.", code="design.empty")
    columns: dict[str, object] = {}
    for column, heading in enumerate(table.headings):
        name = keys.get(column) or parse_covariate_name(heading)
        if name.casefold() in map(str.casefold, columns):
            cause = f"Two columns are headed {name!r}."
            raise table.build_error(cause, "Rename one.", None, column, "design.duplicate_column")
        if column in keys:
            labels = table.read_labels(column)
            columns[name] = [labels[row] if labels else "" for row in range(len(table))]
        elif name and (overrides.is_factor(heading) or not _is_comment_heading(heading)):
            table.validate_formulas(column, table.encode_column(column)[1])
            rows = find_label_rows(table, column, np.ones(len(table), bool))
            table.record_filled_rows(column, rows)
            columns[name] = read_covariate_values(table, column)[rows]
    frame, is_excluded = pd.DataFrame(columns), find_excluded_rows(table)
    if is_excluded.all():
        raise table.build_error(
            "Every row is excluded.", "Exclude fewer.", code="table.all_excluded"
        )
    design = frame[~is_excluded].drop_duplicates(ignore_index=True)
    design.attrs = {"source": table.file, "notes": tuple(table.notes)}
    design.attrs["excluded"] = frame[is_excluded].to_dict("records")
    return design


def apply_design(experiment: Experiment, design: pd.DataFrame) -> Experiment:
    """Keep the conditions that have a row in `design`, and add its columns to their covariates."""
    rows, file_rows, excluded = _match_kept_conditions(experiment, design)
    values = design.drop(columns=["condition", FILE], errors="ignore")
    overridden = {name.casefold() for name in values}
    kept = [name for name in experiment.covariates if name.casefold() not in overridden]
    covariates = values.loc[[*rows.values()]].set_axis([*rows]).join(experiment.covariates[kept])

    unmatched_rows = sorted(file_rows - set(rows.values())) if "condition" in design else []
    names = design["condition"][unmatched_rows] if unmatched_rows else []
    unmeasured = values.loc[unmatched_rows].set_axis(pd.Index(names, name="condition"))
    matched = {*rows, *excluded}
    missing = tuple(name for name in experiment.conditions if name not in matched)
    omissions = []
    if missing:
        listed = format_truncated_list(map(repr, missing), 20)
        note = f"The design table has no row for {listed}: left out."
        omissions.append(Omission("not_in_design", len(missing), note, missing))
    if excluded:
        note = (
            f"The design table excludes {format_truncated_list(map(repr, excluded), 20)}: left out."
        )
        omissions.append(Omission("excluded_in_design", len(excluded), note, excluded))
    notes = (*design.attrs.get("notes", ()), *(omission.note for omission in omissions))
    return replace(
        experiment.only(rows),
        covariates=covariates,
        unmeasured=unmeasured,
        notes=(*experiment.notes, *notes),
        omissions=(*experiment.omissions, *omissions),
    )


def is_same_file(first: str, second: str) -> bool:
    """Return whether two names can denote one file, ignoring omitted directories and suffix."""
    return all(a == b for a, b in zip(_split_path(first), _split_path(second), strict=False))


@lru_cache(maxsize=8192)
def _split_path(file: str) -> tuple[str, ...]:
    """Return the normalised components of `file`, the last one first."""
    path = PurePosixPath(normalise_name(file).replace("\\", "/"))
    return (path.with_suffix("") if path.suffix in _EXTENSIONS else path).parts[::-1]


def _is_comment_heading(heading: str) -> bool:
    return is_remark_heading(heading) or heading.startswith("Unnamed: ")


def _match_kept_conditions(
    experiment: Experiment, design: pd.DataFrame
) -> tuple[dict[str, int], set[int], tuple[str, ...]]:
    """Return `_match_conditions`, and the conditions whose best match is an excluded row."""
    all_rows = pd.DataFrame([*design.to_dict("records"), *design.attrs.get("excluded", ())])
    all_rows.attrs["source"] = design.attrs["source"]
    matches, file_rows = _match_conditions(experiment, all_rows)
    rows = {name: row for name, row in matches.items() if row < len(design)}
    if not rows:
        cause, source = "The design table excludes every condition.", design.attrs["source"]
        raise InputError(cause, "Exclude fewer.", code="counts.all_excluded", file=source)
    return rows, file_rows & set(design.index), tuple(name for name in matches if name not in rows)


def _match_conditions(
    experiment: Experiment, design: pd.DataFrame
) -> tuple[dict[str, int], set[int]]:
    """Return the row of `design` for each condition, and all rows of the experiment's files."""
    files = experiment.covariates.get(FILE, pd.Series(experiment.source, experiment.conditions))
    rows_by_file = {file: _find_file_rows(design, file) for file in files.unique()}
    rows_by_key: dict[_NameKey, list[int]] = defaultdict(list)
    for row, name in design.get("condition", {}).items():
        for key in _build_name_keys([name]):
            rows_by_key[key].append(row)
    base_names = experiment.covariate("condition")
    typed_names, matches = set(base_names), {}
    for name, file in files.items():
        keys = _build_name_keys([name, experiment.origins[name][1], base_names[name]])
        if is_padded_decimal(label := str(base_names[name])) and label.rstrip("0") in typed_names:
            keys = [(is_normalised, text) for is_normalised, text in keys if not is_normalised]
        rows = rows_by_file[file]
        if "condition" in design:
            rows = next(filter(None, (rows.intersection(rows_by_key[key]) for key in keys)), set())
        if rows:
            matches[name] = _select_row(design.loc[sorted(rows)], experiment.covariates.loc[name])
    file_rows = set().union(*rows_by_file.values())
    if matches:
        return matches, file_rows
    column, expected = ("condition", files.index) if file_rows else (FILE, files.unique())
    listed = [format_truncated_list(map(repr, n)) for n in (design[column].unique(), expected)]
    cause = f"The design table names the {column}s {listed[0]}, but the counts are of {listed[1]}."
    code, source = f"design.no_{column}_matches", design.attrs["source"]
    raise InputError(cause, "Spell them alike in both.", code=code, file=source)


def _find_file_rows(design: pd.DataFrame, file: object) -> set[int]:
    if FILE not in design or not isinstance(file, str):
        return set(design.index)
    compatible = {name for name in design[FILE].unique() if is_same_file(name, file)}
    exact = {name for name in compatible if normalise_name(name) == normalise_name(file)}
    return set(design.index[design[FILE].isin(exact or compatible)])


def _build_name_keys(names: Sequence[str]) -> list[_NameKey]:
    """Return the lookup keys of `names`, so that exact matches precede normalised ones."""
    return [(False, name) for name in names] + [(True, _normalise_label(name)) for name in names]


def _normalise_label(name: str) -> str:
    """Remove what a spreadsheet or a typist may change in `name`: `1.0` becomes `1`."""
    try:
        return format_name(float(name.replace(",", ".")))
    except ValueError:
        return normalise_name(name)


def _select_row(rows: pd.DataFrame, covariates: pd.Series) -> int:
    """Return the index of the one of a condition's `rows` that agrees with its `covariates`."""
    if len(rows) == 1:
        return rows.index[0]
    values = {
        key.casefold(): value for key, value in covariates.drop(FILE, errors="ignore").items()
    }
    matches = rows
    for column in rows:
        if column.casefold() in values.keys() - {BASE_CONDITION}:
            matches = matches[matches[column] == values[column.casefold()]]
    if len(matches) == 1:
        return matches.index[0]
    columns = format_truncated_list(map(repr, rows.columns[rows.nunique(dropna=False) > 1]))
    cause = f"The condition {covariates.name!r} has {len(rows)} rows, which differ in {columns}."
    remedy = "Keep one, or say which file each is of in a column 'file'."
    raise InputError(cause, remedy, code="design.ambiguous_rows", file=rows.attrs["source"])
