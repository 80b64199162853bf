"""The donors, mice or experiments of a design: their column, and which labels denote one unit."""

import re

import pandas as pd

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.files.tables import normalise_heading, split_heading
from lymphofit.labels import Setting
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.controls import classify_control_label, is_untreated_label
from lymphofit.metadata.vocabulary import ANIMAL_WORDS, CONDITION, EXPERIMENT_WORDS, PERSON_WORDS

# Such as `1`, `WT2`, `1.10` or `B`, which each group or experiment may reuse, unlike an ear tag.
_SERIAL_LABEL = re.compile(r"\D*\d{1,2}([.-]\d{1,2})?|[A-Za-z]")
_GENETIC_WORDS = {"genotype", "strain"}
_TRAIT_WORDS = _GENETIC_WORDS | {"sex", "gender", "age", "diagnosis", "disease"}
_GENETIC_LABELS = {"wt", "wildtype", "ko", "cko", "het"}


def find_unit_column(covariates: pd.DataFrame) -> str:
    """Return the finest column that is headed as donors or mice, or else an empty string."""
    names = [
        name
        for name in sorted(covariates)
        if columns.is_unit_heading(name) and not columns.is_batch_heading(name)
    ]
    return max(names, key=lambda name: covariates[name].nunique(), default="")


def find_replicating_batch(batches: pd.DataFrame, levels: pd.Series, cells: pd.Series) -> str:
    """Return the coarsest of `batches` whose values each repeat the experiment, or else "".

    Most such values hold several `levels`, and none of the design's `cells` twice.
    """

    def is_replication(name: str) -> bool:
        by_batch = cells.groupby(batches[name])
        has_levels = levels.groupby(batches[name]).nunique() > 1
        is_repeated = (batches[name].groupby(levels).nunique() > 1).sum() > 1
        return is_repeated and ((by_batch.size() == by_batch.nunique()) & has_levels).mean() > 0.5

    names = filter(is_replication, sorted(batches))
    return min(names, key=lambda name: batches[name].nunique(), default="")


def infer_pairing(units: pd.Series, levels: pd.Series, control: str) -> bool:
    """Return whether a label of `units` that occurs at several `levels` denotes one unit.

    A donor can have two treatments, but no mouse has two genotypes. Raise if either may hold.
    """
    recurring = units[levels.groupby(units).transform("nunique") > 1].unique()
    words = set(split_heading(str(units.name)))
    if not recurring.size or units.nunique() == 1 or columns.is_batch_heading(str(units.name)):
        return True
    is_serial = all(map(_SERIAL_LABEL.fullmatch, recurring))
    if _is_trait(levels):
        if is_serial and _is_pairing_impossible(units, levels):
            return False
    elif not is_serial or _is_treatment(levels, control, bool(words & ANIMAL_WORDS)):
        return True
    cause = (
        f"In the column {units.name!r}, {format_truncated_list(map(repr, recurring), 3)} occurs "
        f"with more than one {levels.name}. The number of units, and the test, depend on whether "
        f"that is the same {units.name}."
    )
    remedy = (
        t"If its cells were split between them, give {Setting('paired', True)}. If each "
        t"{levels.name} has its own numbering, give {Setting('paired', False)}."
    )
    raise InputError(cause, remedy, code="stats.pairing_unknown")


def find_numbering_scopes(units: pd.Series, others: pd.DataFrame) -> list[str]:
    """Return the columns of `others` in each of whose values the numbering of `units` restarts."""
    is_animal = bool(ANIMAL_WORDS.intersection(split_heading(str(units.name))))

    def is_scope(column: pd.Series) -> bool:
        labels = column[column != ""]
        recurring = units[labels.index][labels.groupby(units).transform("nunique") > 1]
        if recurring.empty or not all(map(_SERIAL_LABEL.fullmatch, recurring.unique())):
            return False
        if (EXPERIMENT_WORDS | {"date"}).intersection(split_heading(str(column.name))):
            return is_animal  # a donor can give blood twice
        return _is_trait(labels) and _is_pairing_impossible(units, labels)

    if columns.is_batch_heading(str(units.name)):
        return []
    return [name for name, column in others.items() if is_scope(column)]


def find_ambiguous_scopes(units: pd.Series, levels: pd.Series, batches: pd.DataFrame) -> list[str]:
    """Return the `batches` that either repeat numbered `units` or restart their numbering."""

    def is_ambiguous(name: str) -> bool:
        repeated = units[batches[name].groupby([units, levels]).transform("nunique") > 1].unique()
        is_serial = repeated.size > 0 and all(map(_SERIAL_LABEL.fullmatch, repeated))
        return is_serial and "plate" not in split_heading(name)

    return list(filter(is_ambiguous, batches))


def _is_treatment(levels: pd.Series, control: str, has_animals: bool) -> bool:
    """Return whether `levels` were applied to each unit's cells, and are no groups of units."""
    heading = str(levels.name)
    if columns.is_treatment_heading(heading):
        return True
    if normalise_heading(heading) in CONDITION:
        return is_untreated_label(control) or not has_animals
    kind = classify_control_label(control)  # a "generic" control may be the healthy donors
    return kind == "unstimulated" or (is_untreated_label(control) and kind != "generic")


def _is_trait(labels: pd.Series) -> bool:
    """Return whether `labels` are a property of a donor or a mouse, and not a treatment."""
    if _TRAIT_WORDS.intersection(split_heading(str(labels.name))):
        return True
    names = labels.unique()
    has_reference = any(classify_control_label(name) == "reference" for name in names)
    return (has_reference or _is_genetic(labels)) and not any(
        " / " in name
        for name in names  # such as `WT / none` and `WT / CsA`
    )


def _is_genetic(labels: pd.Series) -> bool:
    words = (split_heading(str(labels.name)), *({label.casefold()} for label in labels.unique()))
    return any((_GENETIC_WORDS | _GENETIC_LABELS).intersection(part) for part in words)


def _is_pairing_impossible(units: pd.Series, traits: pd.Series) -> bool:
    """Return whether no unit can have two of `traits`. A donor's cells may be edited in vitro."""
    words = split_heading(str(units.name))
    is_person = bool(PERSON_WORDS.intersection(words))
    return bool(ANIMAL_WORDS.intersection(words)) or (is_person and not _is_genetic(traits))
