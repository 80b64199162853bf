"""Covariates: the attributes of a condition, such as its donor, group or dose."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.errors import InputError, attach_error_path, find_name, format_name, normalise_name
from lymphofit.files.tables import EncodedLabels, HeadedTable, is_missing, is_number, split_heading
from lymphofit.metadata.column_roles import ColumnRole, infer_column_role
from lymphofit.metadata.dates import format_serial_date, unify_dates
from lymphofit.metadata.doses import split_dose_heading

type Covariates = dict[str, dict[str, Any]]  # values by column, then by condition

NO_COVARIATES = pd.DataFrame(index=pd.Index([], name="condition"))
FILE, ROLE = "file", "role"
BASE_CONDITION = "base_condition"  # the name as typed, before a donor or a file was appended
ALLELES = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)  # AA, Aa and aa differ by letter case
_ESCAPE_PREFIX = "condition_"  # separates a covariate such as `group` from the tidy column
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # such as donor 007, which must stay text
_PADDED_DECIMAL = re.compile(r"[1-9]\d*[.,]\d*[1-9]0+")
_ZERO_DOSES = {"none", "-", "–", "—"}  # which are missing values among other numbers


def join_factors(levels: Iterable[str]) -> str:
    """Return the name of the condition with `levels`, such as `WT / CsA`."""
    return " / ".join(filter(None, levels))


def split_factors(name: str) -> list[str]:
    return name.split(" / ")


def get_covariate(covariates: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name`, in any letter case. "condition" gives the names as typed."""
    base_names = covariates.get(BASE_CONDITION, covariates.index.to_series())
    by_name = {"condition": base_names.rename("condition"), **dict(covariates.items())}
    by_name.pop(BASE_CONDITION, None)
    key = normalise_name(format_name(name))
    matches = [h for h in by_name if normalise_name(split_dose_heading(h)[0]) == key]
    if len(matches) == 1:  # such as `dose (nM)` for "dose"
        return by_name[matches[0]]
    return by_name[find_name("column", name, by_name)]


def add_condition_factor(covariates: pd.DataFrame) -> pd.DataFrame:
    """Return `covariates` with `base_condition` as a factor `condition`, or else without it.

    It is a factor if its names recur, unlike those of cultures, and no other columns spell them.
    """
    others = covariates.drop(columns=BASE_CONDITION, errors="ignore")
    names = covariates.get(BASE_CONDITION)
    if names is None or not 1 < names.nunique() < len(names):
        return others
    for name, (_, *values) in zip(names, others.itertuples(), strict=True):
        if not set(split_heading(format_name(name))) <= set(
            split_heading(" ".join(map(format_name, [*values, *others])))
        ):
            return others.assign(condition=names)
    return others


def read_covariate_values(table: HeadedTable, column: int) -> np.ndarray:
    """Return `column` as numbers if it holds only numbers, else as text. Empty cells are NaN."""
    codes, labels = table.encode_column(column)
    heading = table.headings[column]
    if "date" in split_heading(heading):
        labels = [*map(format_serial_date, labels)]
    elif _is_numeric(labels, infer_column_role(heading)):
        with suppress(InputError):  # numbers in an ambiguous format still serve as names
            return table.parse_numbers(column)
    with attach_error_path(table.file):
        dates = unify_dates(labels, heading)
    table.notes.extend(f"{label!r} was read as {first!r}." for label, first in dates.items())
    labels = [dates.get(label, label) for label in labels]
    unified = unify_spellings(table, EncodedLabels.from_values(labels).take(codes))
    return np.array([label or np.nan for label in unified.labels], object)[unified.codes]


def is_padded_decimal(label: str) -> bool:
    """Return whether `label` ends in a zero that matters in a name: mouse 1.10 is not 1.1."""
    return bool(_PADDED_DECIMAL.fullmatch(label))


def _is_numeric(labels: list[str], role: ColumnRole | None) -> bool:
    """Return whether `labels` lose nothing as numbers, as dose `none` and mouse `1.10` would."""
    may_be_dose = role in ("factor", None)
    present = [
        label
        for label in labels
        if not is_missing(label) or (may_be_dose and label.casefold() in _ZERO_DOSES)
    ]
    if not all(is_number(label) and not _IDENTIFIER.fullmatch(label) for label in present):
        return False
    stems = [label.rstrip("0") for label in present if is_padded_decimal(label)]
    is_label = role in ("unit", "name") or (role != "factor" and not set(stems).isdisjoint(present))
    return bool(present) and not (stems and is_label)


def unify_spellings(
    table: HeadedTable, names: EncodedLabels[str], max_ratio: float = np.inf
) -> EncodedLabels[str]:
    """Replace variants such as `wt` and `WT.` with the commonest spelling, and note it in `table`.

    A variant is kept if it occurs at least `max_ratio` times as often as that spelling.
    """
    frequencies = np.bincount(names.codes, minlength=len(names.labels))
    canonical_codes: dict[str, int] = {}
    labels = list(names.labels)
    for code in np.argsort(-frequencies, kind="stable").tolist():
        canonical = canonical_codes.setdefault(normalise_name(name := labels[code]), code)
        is_variant = canonical != code and frequencies[code] < max_ratio * frequencies[canonical]
        if is_variant and not ALLELES.fullmatch(name):
            table.notes.append(f"{name!r} was read as {labels[canonical]!r}.")
            labels[code] = labels[canonical]
    return EncodedLabels.from_values(labels).take(names.codes)


def join_covariates(counts: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Return the tidy table `counts` with a column for each of `covariates`."""
    escaped = covariates.rename(columns=_escape_heading)
    return counts.join(escaped, on="condition") if len(escaped.columns) else counts


def parse_covariate_name(heading: str) -> str:
    """Return the name of the covariate that `join_covariates` writes under `heading`."""
    name = heading.removeprefix(_ESCAPE_PREFIX)
    return name if _escape_heading(name) == heading else heading


def _escape_heading(name: str) -> str:
    is_reserved = infer_column_role(name) in ("counts", "remark", "measure")
    return _ESCAPE_PREFIX + name if is_reserved or name.casefold() == "group" else name
