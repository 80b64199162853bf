"""What each column of a design is, as far as its heading and its values can tell."""

import re
from typing import Literal

import pandas as pd

from lymphofit.files.tables import is_number, split_heading
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.controls import classify_control_label
from lymphofit.metadata.covariates import BASE_CONDITION, FILE, get_covariate

# - "label": a replicate, a comment or a measurement, across which cultures may be pooled.
# - "batch": a day, a plate or a second column of units. It may shift all of its cultures.
# - "trait": a property of a donor, such as sex, which cannot be the donor itself.
# - "factor": something that the experimenter set.
# - "unknown": any of those, or the donor.
type ColumnKind = Literal["label", "batch", "trait", "factor", "unknown"]

CONDITION = "condition"
_TRAIT_WORDS = {"sex", "gender", "age", "weight", "bmi"}
_SEXES = {"m", "f", "male", "female", ""}
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}( .*)?")
_UNIT = r"(?:[pnuµμm]?(?:g|i?u)/?(?:ml|kg)|[pnuµμm]m|%)"
_AMOUNT = re.compile(rf"\d[\d.,]* ?{_UNIT}|\d+ ?: ?\d+", re.IGNORECASE)
_DOSE_IN_NAME = re.compile(rf"(?<![^\s_(/+])\d[\d.,:]* ?{_UNIT}?(?![^\W_])", re.IGNORECASE)
_NUMBERING = re.compile(r"\W*(?:[a-z]|mouse|donor)?[ _#.-]*\d*", re.IGNORECASE)
_REPLICATE_IN_NAME = re.compile(r"(?<![a-z])rep(licate)?[ _#]*\d+|#\d+|\[\d+\]", re.IGNORECASE)


def classify_column(labels: pd.Series, units: pd.Series | None) -> ColumnKind:
    """Return the kind of the column `labels`, given each row's donor or mouse if known."""
    heading = str(labels.name)
    names = [name for name in labels.unique() if name]
    if heading != CONDITION and columns.is_replicate_heading(heading):
        return "label"
    if columns.is_remark_heading(heading):
        return "label"
    if columns.is_replication_heading(heading) and heading != CONDITION:
        return "batch"
    if all(map(_DATE.fullmatch, names)):
        return "batch"
    is_trait = bool(_TRAIT_WORDS.intersection(split_heading(heading)))
    if _is_measurement(labels, units, is_trait or infer_column_role(heading) == "measure"):
        return "label"
    if is_trait or {name.casefold() for name in names} <= _SEXES:
        return "trait"
    if heading == CONDITION or columns.is_factor_heading(heading):
        return "factor"
    is_set = any(classify_control_label(name) or _AMOUNT.fullmatch(name) for name in names)
    return "factor" if is_set else "unknown"


def _is_measurement(labels: pd.Series, units: pd.Series | None, has_known_heading: bool) -> bool:
    """Return whether `labels` are numbers, most of which belong to one unit."""
    present = labels[labels != ""]
    if not all(map(is_number, present.unique())) or (units is None and not has_known_heading):
        return False
    owners = present.index.to_series() if units is None else units[present.index]
    numbers = pd.to_numeric(pd.Series(present.unique()), errors="coerce")
    is_serial = numbers.max() - numbers.min() == len(numbers) - 1  # as days and donors are
    is_individual = (owners.groupby(present).nunique() == 1).mean() > 0.5
    return is_individual and (has_known_heading or not is_serial)


def has_key_names(covariates: pd.DataFrame) -> bool:
    """Return whether the conditions' names identify cultures, and do not recur as `aCD3` may."""
    names = get_covariate(covariates, CONDITION)
    files = covariates.get(FILE, pd.Series("", names.index))
    recurs_in_file = pd.concat([names, files], axis=1).duplicated().any()
    return not recurs_in_file and (names.is_unique or not files.is_unique)


def extract_condition_labels(
    covariates: pd.DataFrame, has_units: bool, is_dose: bool
) -> pd.Series | None:
    """Return what the conditions' names say beyond the columns of `covariates`, if anything.

    Names that are keys matter only where no column tells a unit's cultures apart.
    """
    names = columns.normalise_labels(get_covariate(covariates, CONDITION))
    others = covariates.drop(columns=BASE_CONDITION, errors="ignore")
    is_key = has_key_names(covariates)
    if is_key and not ((has_units or is_dose) and others.duplicated().any()):
        return None
    label_columns = [columns.normalise_labels(column) for _, column in others.items()]
    rows = zip(names, *label_columns, strict=True)
    rests = [_remove_labels(name, labels, is_dose) for name, *labels in rows]
    if is_key:
        rests = [rest if _is_descriptive(rest) else "" for rest in rests]
        if 3 * sum(map(bool, rests)) < len(rests):  # a few annotated names
            return None
    return columns.normalise_labels(pd.Series(rests, names.index, name=CONDITION))


def find_repeated_names(names: pd.Series, cells: pd.Series) -> list[str]:
    """Return `names` such as `P1 rep1` and `P1 rep2`, if `P2` has the same value of `cells`."""
    stems = names.str.replace(_REPLICATE_IN_NAME, "", regex=True).str.strip(" _/-")
    is_repeated = stems.groupby([cells, stems]).transform("size") > 1
    is_repeated &= (stems != names) & (stems.groupby(cells).transform("nunique") > 1)
    return names[is_repeated].tolist()


def _remove_labels(name: str, labels: list[str], is_dose: bool) -> str:
    name = _DOSE_IN_NAME.sub(" ", name) if is_dose else name
    for label in sorted(filter(None, labels), key=len, reverse=True):
        if label.casefold() in name.casefold() and (label == name or not is_number(label)):
            pattern = rf"\+?(?<![^\W_]){re.escape(label)}(?![^\W_])"
            name = re.sub(pattern, " ", name, count=1, flags=re.IGNORECASE)
    return " ".join(_REPLICATE_IN_NAME.sub(" ", name).split()).strip(" /_,")


def _is_descriptive(rest: str) -> bool:
    return any(map(str.isalpha, rest)) and not _NUMBERING.fullmatch(rest)
