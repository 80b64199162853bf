"""The kinds of control in a design. Cultures of different kinds are never averaged together."""

import re
from collections.abc import Collection
from typing import Literal

import pandas as pd

from lymphofit.files.tables import is_number, normalise_heading, split_heading
from lymphofit.metadata import vocabulary
from lymphofit.metadata.design_columns import normalise_labels
from lymphofit.metadata.doses import UNTREATED, VEHICLE, classify_dose_control

# "generic" is a label such as `control`, which may stand for any of the others.
type ControlLabel = Literal["vehicle", "zero", "generic", "untreated", "reference", "unstimulated"]

ABSENT_TREATMENT: tuple[ControlLabel, ...] = ("vehicle", "zero", "generic", "untreated")
_GENERIC_NAMES = {"control", "controls", "ctrl", "ctl"}
_HEALTHY_WORDS = {"healthy", "hc", "hd", "normal"}
_ZERO = re.compile(r"0(\.0+)?( ?[^\d.,].*)?|[-−]|no|false", re.IGNORECASE)
_GROUP_WORDS = {"diagnosis", "disease", "group", "cohort", "phenotype"}


def classify_control_label(label: str) -> ControlLabel | None:
    """Return the kind of control that `label` denotes, or None if it denotes none."""
    words, kind = set(split_heading(label)), vocabulary.classify_control(label)
    if classify_dose_control(label) == VEHICLE:
        return "vehicle"
    if vocabulary.normalise_word(label) in _GENERIC_NAMES:
        return "generic"
    if words & _HEALTHY_WORDS and all(len(word) > 1 and word.isalpha() for word in words):  # no ID
        return "reference"
    if kind == "unstimulated":  # `US` may be a country, and `resting` a type of cell
        return kind if vocabulary.has_unstimulated_label(label) else None
    if not kind and _ZERO.fullmatch(label):
        return "zero"
    return kind or ("untreated" if classify_dose_control(label) == UNTREATED else None)


def is_untreated_label(label: str) -> bool:
    """Return whether `label` is empty or denotes the absence of a treatment."""
    return not label or classify_control_label(label) in ABSENT_TREATMENT


def list_background_candidates(conditions: Collection[str]) -> list[set[str]]:
    """Return sets of `conditions` that may lack the stimulus, the most likely first.

    Names cannot tell: `medium` and `DMSO` are a recall assay's background, and a drug's control.
    """
    words = {name: split_heading(name) for name in conditions}
    candidates = [
        {name for name in words if vocabulary.has_unstimulated_label(name)},
        {name for name in words if vocabulary.AMBIGUOUS_CONTROLS.intersection(words[name])},
        {name for name in words if "untreated" in map(vocabulary.classify_control, words[name])},
    ]
    return [
        names
        for index, names in enumerate(candidates)
        if 0 < len(names) < len(words) and names not in candidates[:index]
    ]


def is_group_heading(heading: str) -> bool:
    """Return whether `heading` may divide the donors or mice into groups."""
    return not _GROUP_WORDS.isdisjoint(split_heading(heading))


def find_role_column(covariates: pd.DataFrame) -> str | None:
    """Return the heading `role`, if its column marks unstimulated or unlabelled cultures."""
    for name in covariates:
        labels = normalise_labels(covariates[name]) if normalise_heading(name) == "role" else ()
        if any(map(is_background_role, labels)):
            return name
    return None


def is_background_role(role: str) -> bool:
    return bool(vocabulary.parse_sheet_role(normalise_heading(role)))


def is_level_synonym(
    labels: pd.Series, levels: pd.Series, is_control: pd.Series, may_be_unit: bool = False
) -> bool:
    """Return whether `labels`, none of which has both control and other rows, restate `levels`.

    `diagnosis` restates healthy and patient, and `drug` restates doses 0 and above. A site or a
    stimulus that is aliased with the levels does not. Nor does `patient 1`, if it `may_be_unit`.
    """
    control, treated = labels[is_control], labels[~is_control]
    heading, level_kind = str(labels.name), classify_control_label(levels[is_control].iloc[0])
    kinds = set(control.map(classify_control_label))
    if kinds <= {"generic", "reference"} and level_kind in ("generic", "reference"):
        return True
    if level_kind != "untreated" and is_group_heading(heading):
        return control.nunique() == 1
    if treated.groupby(levels).nunique().max() > 1:
        return False
    lacks_treatment = kinds == {"unstimulated"} or control.map(is_untreated_label).all()
    if lacks_treatment and level_kind in ("vehicle", "zero", "untreated", "unstimulated"):
        # One amount at every dose is a second treatment, such as IL-2 that the control lacked.
        is_constant_amount = treated.nunique() == 1 and treated.iloc[0][:1].isdigit()
        return not is_constant_amount or levels.nunique() == 2
    if labels.nunique() == levels.nunique() > 2 and not any(map(is_number, labels)):
        return True  # a name for each dose, such as `low` or `d10`
    pairs = set(zip(treated.str.casefold(), levels[~is_control].str.casefold(), strict=True))
    return all(
        (_contains_name(label, level) and not may_be_unit)
        or _contains_name(level, label)
        or _contains_name(level, heading)
        for label, level in pairs
    )


def _contains_name(text: str, name: str) -> bool:
    """Return whether `text` has the words of `name` and more, or equals a `name` with letters."""
    words, name_words = set(split_heading(text)), set(split_heading(name))
    return bool(name_words) and name_words <= words and not (is_number(name) and is_number(text))
