"""A design table inferred from condition names, for the user to check."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.grouping import group_by
from lymphofit.metadata.doses import (
    UNSTIMULATED,
    UNTREATED,
    VEHICLE,
    classify_dose_control,
    parse_doses,
)
from lymphofit.metadata.terms import (
    Occurrences,
    Term,
    TermIndex,
    get_numbers,
    is_consecutive,
    is_dose_series,
    is_round,
    parse_terms,
)
from lymphofit.metadata.tokens import tokenise_name
from lymphofit.metadata.unit_labels import extract_unit_columns
from lymphofit.metadata.vocabulary import (
    FALSE_VALUES,
)

type _Column = dict[int, str]  # levels, by the index of the name

_REPEAT_SUFFIX = re.compile(r"( ?#\d+)?( \[\d+\])?$")
_BASELINE = re.compile(r"(?<![a-z])(?:only|alone)\b", re.IGNORECASE)
_ZERO = re.compile(r"0(?::.*)?|.*:0")


def infer_design(conditions: Iterable[str]) -> pd.DataFrame:
    """Return the design table that the names in `conditions` imply, as `draft_design` describes."""
    stems = {name: _REPEAT_SUFFIX.sub("", name) for name in map(str, conditions)}
    terms = dict(zip(stems, parse_terms([*stems.values()]), strict=True))
    controls = {name: _classify_terms(terms[name]) for name in stems}
    has_control = not {VEHICLE, UNTREATED}.isdisjoint(controls.values())
    names = [name for name in stems if not (has_control and controls[name] == UNSTIMULATED)]
    design, notes, doubts = _tabulate_terms({name: terms[name] for name in names}, has_control)
    scales = design.attrs

    # An untreated culture would be pooled with the vehicle, which is the better control.
    omitted = [name for name in stems if has_control and controls[name] == UNSTIMULATED]
    for group in _group_equal_rows(design):
        if VEHICLE in map(controls.get, group):
            omitted += [name for name in group if controls[name] == UNTREATED]
    design = design[~design["condition"].isin(omitted)].reset_index(drop=True)
    notes += [f"{name!r} was left out, as it is not the treatments' control." for name in omitted]
    for group in _group_equal_rows(design):
        if len(pooled := dict.fromkeys(stems[name] for name in group)) > 1:
            doubts.append(f"No column tells {format_truncated_list(map(repr, pooled))} apart.")
    if listed := format_truncated_list(repr(n) for n in names if controls[n] == UNSTIMULATED):
        doubts.append(f"The only control is unstimulated: {listed}.")
    if any(token.kind == "replicate" for name in names for token in tokenise_name(name)):
        doubts.append("The replicates in the names may be wells or independent cultures.")
    design.attrs = {"notes": tuple(notes), **scales, "doubts": tuple(dict.fromkeys(doubts))}
    return design


def _tabulate_terms(
    terms: dict[str, list[Term]], has_control: bool
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return a row for each name in `terms`, with `attrs` units and ratios; notes; and doubts."""
    names = list(terms)
    notes: list[str] = []
    doubts: list[str] = []
    term_index: TermIndex = defaultdict(dict)
    for row, name in enumerate(names):
        for term in terms[name]:
            if not term.is_absent and term_index[term.key].setdefault(row, term) != term:
                doubts.append(f"{name!r} has several amounts of {term.word or 'one treatment'}.")
    has_vehicle = VEHICLE in map(_classify_word, term_index)
    columns = extract_unit_columns(term_index, names, has_vehicle, doubts)
    dosed = [term_index.pop(key) for key, rows in [*term_index.items()] if _is_dosed(key, rows)]
    words = _merge_phrases(
        occurrences
        for key, occurrences in term_index.items()
        if len(occurrences) < len(names) and not _classify_word(key)
    )
    for column in _extract_factors(words, len(names)):
        columns[f"group {len(columns) + 1}" if "group" in columns else "group"] = column
    dosed = [_extend_treatment_name(occurrences, words) for occurrences in dosed]
    if not has_control and (baseline := _extract_baseline(words, dosed, len(names))) is not None:
        is_certain = not dosed or _BASELINE.search(names[baseline])
        (notes if is_certain else doubts).append(f"{names[baseline]!r} was taken as the control.")
    design = pd.DataFrame({"condition": names})
    design = design.assign(**{name: pd.Series(column) for name, column in columns.items()})
    units, ratios = {}, {}
    for occurrences in [*dosed, *words]:
        name = next(iter(occurrences.values())).word or "dose"
        heading = f"{name} dose" if name in design else name
        design[heading], units[name] = _build_dose_column(occurrences, len(names))
        doubts += _check_doses(design[heading], occurrences, len(dosed))
        labels = {row: term.number for row, term in occurrences.items() if ":" in term.number}
        if len(labels) == len(occurrences) and design[heading].dtype.kind == "f":
            ratios[heading] = {float(design[heading][row]): label for row, label in labels.items()}
    design.attrs["ratios"] = ratios
    design.attrs["units"] = {name: unit for name, unit in units.items() if unit}
    return design, notes, doubts


def _classify_word(key: str) -> str:
    """Return "vehicle", "untreated" or "unstimulated" if the word `key` names that control."""
    return classify_dose_control(key) if key.isalnum() and key not in FALSE_VALUES else ""


def _classify_terms(terms: list[Term]) -> str:
    """Return the kind of control that a name's `terms` denote, or "". A dose of 0 is a vehicle."""
    kinds = {_classify_word(term.key) for term in terms if not term.number or term.unit}
    amounts = [term.number for term in terms if term.is_explicit_dose or term.number == "0"]
    if UNSTIMULATED in kinds:
        return UNSTIMULATED
    if VEHICLE in kinds or (amounts and all(map(_ZERO.fullmatch, amounts))):
        return VEHICLE
    return UNTREATED if UNTREATED in kinds or any(term.is_absent for term in terms) else ""


def _is_dosed(key: str, occurrences: Occurrences) -> bool:
    """Return whether a term has amounts. The one amount of a solvent, `0.1% DMSO`, is no dose."""
    numbers = get_numbers(occurrences) - {""}
    return len(numbers) > (_classify_word(key) == VEHICLE)


def _check_doses(column: pd.Series, occurrences: Occurrences, treatment_count: int) -> list[str]:
    """Return a doubt if the amounts in `column` may not be the doses of one treatment."""
    terms, numbers = [*occurrences.values()], get_numbers(occurrences)
    if not any(numbers):
        return []
    if column.dtype.kind != "f" or column.isna().any():
        return [f"The doses of {column.name!r} are not all given in comparable units."]
    if not terms[0].word and treatment_count > 1:
        return ["Some amounts belong to no named treatment."]
    is_round_pair = not is_consecutive(numbers) and 2 * sum(map(is_round, numbers)) >= len(numbers)
    if any(t.is_explicit_dose for t in terms) or is_round_pair or is_dose_series(numbers):
        return []
    return [f"The numbers under {column.name!r} may be labels, and not doses."]


def _group_equal_rows(design: pd.DataFrame) -> list[list[str]]:
    """Partition the conditions of `design` by their values in all other columns."""
    rows = design.astype(str).fillna("").to_numpy().tolist()
    return [[row[0] for row in group] for group in group_by(rows, lambda r: tuple(r[1:])).values()]


def _merge_phrases(words: Iterable[Occurrences]) -> list[Occurrences]:
    """Merge `words` that occur in exactly the same names, as in `Bax Bak KO`."""
    phrases: dict[frozenset[int], list[str]] = defaultdict(list)
    for occurrences in words:
        phrases[frozenset(occurrences)].append(next(iter(occurrences.values())).word)
    return [dict.fromkeys(sorted(rows), Term(" ".join(phrase))) for rows, phrase in phrases.items()]


def _extract_factors(words: list[Occurrences], name_count: int) -> list[_Column]:
    """Remove from `words` each set of which every name has exactly one; return it as a column."""
    factors = []
    for first in [word for word in words if 0 in word]:
        levels, covered_rows = [first], set(first)
        for word in sorted(words, key=len, reverse=True):
            if covered_rows.isdisjoint(word):
                levels.append(word)
                covered_rows.update(word)
        if len(covered_rows) == name_count and not _has_uncombined_level(levels, words):
            factors.append({row: term.word for level in levels for row, term in level.items()})
            words[:] = [word for word in words if word not in levels]
    return factors


def _has_uncombined_level(levels: list[Occurrences], words: list[Occurrences]) -> bool:
    """Return whether one of `levels`, like a bare control, occurs with no other of `words`."""
    other_rows = {row for word in words if word not in levels for row in word}
    return bool(other_rows) and any(other_rows.isdisjoint(level) for level in levels)


def _extend_treatment_name(treatment: Occurrences, words: list[Occurrences]) -> Occurrences:
    """Move into `treatment` the one of `words` that occurs with it alone: `retinoic acid 1 nM`."""
    if not (word := next((word for word in words if word.keys() == treatment.keys()), None)):
        return treatment
    words.remove(word)
    return {
        row: replace(t, word=f"{word[row].word} {t.word}".strip()) for row, t in treatment.items()
    }


def _extract_baseline(
    words: list[Occurrences], dosed: list[Occurrences], name_count: int
) -> int | None:
    """Remove the one word that is in no combination, and return the index of its name.

    This applies only if other treatments are combined or `dosed`, and every name has at least one.
    """
    counts = Counter(row for treatment in [*words, *dosed] for row in treatment)
    uncombined = [word for word in words if len(word) == 1 and counts[min(word)] == 1]
    is_plain_list = not dosed and counts.total() == name_count
    if len(uncombined) != 1 or len(counts) < name_count or is_plain_list:
        return None
    words.remove(uncombined[0])
    return min(uncombined[0])


def _build_dose_column(occurrences: Occurrences, name_count: int) -> tuple[pd.Series, str]:
    """Return a treatment's dose in each name and their unit; the doses are text if units differ."""
    default_unit = next((term.unit for term in occurrences.values() if term.unit), "")
    # A word without a number has an unknown dose if others have one, and is otherwise just present.
    default_dose = None if any(get_numbers(occurrences)) else "1"
    doses = pd.Series("0", index=range(name_count), dtype=object)
    for row, term in occurrences.items():
        unit = "" if ":" in term.number else term.unit or default_unit
        doses[row] = f"{term.number} {unit}" if term.number else default_dose
    try:
        parsed = parse_doses(doses)
    except InputError:
        return doses, ""
    return parsed.amounts, parsed.unit
