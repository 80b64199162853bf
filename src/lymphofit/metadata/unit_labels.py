"""The donors, mice and experiments that condition names label, as in `KO 2`, `D3` or `COE1599`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from lymphofit.metadata.terms import (
    Term,
    TermIndex,
    get_numbers,
    is_consecutive,
    is_dose_series,
    is_identifier,
)
from lymphofit.metadata.vocabulary import GROUP_PREFIXES, UNIT_COLUMNS_BY_PREFIX, classify_control

type _Column = dict[int, str]  # labels, by the index of the name

_DONOR_CODE = re.compile(r"[^\W\d_]+\d{3,}[^\W_]*")
_MIN_DONOR_CODE_COUNT = 4  # fewer may be compounds, such as ABT199


def extract_unit_columns(
    term_index: TermIndex, names: Sequence[str], has_vehicle: bool, doubts: list[str]
) -> dict[str, _Column]:
    """Remove the terms of donors, mice or experiments from `term_index`; return their columns.

    Labels that do not say what they are add to `doubts`. Beside a vehicle, codes are compounds.
    """
    if not has_vehicle and (columns := _extract_donor_codes(term_index, len(names))):
        doubts.append("The codes were taken as donors, and their letters as groups.")
    elif columns := _extract_numbered_units(term_index, len(names), doubts):
        doubts += [
            f"Some names give no {heading}."
            for heading, column in columns.items()
            if len(column) < len(names)
        ]
    elif names and all("#" in name for name in names):
        doubts.append("Each name was taken as a donor.")
        columns = {"donor": dict(enumerate(names))}
    return columns


def _extract_donor_codes(term_index: TermIndex, name_count: int) -> dict[str, _Column]:
    """Extract codes such as `COE1599` as the donor, and their letters as the group."""
    # A code with a dose, such as `ABT199 1 uM`, is a compound.
    codes = [
        key
        for key, rows in term_index.items()
        if _DONOR_CODE.fullmatch(key) and not any(term.is_explicit_dose for term in rows.values())
    ]
    donors = {row: term.word for key in codes for row, term in term_index[key].items()}
    if len(codes) < _MIN_DONOR_CODE_COUNT or len(donors) <= name_count / 2:
        return {}
    keys = [key for key, rows in term_index.items() if key in codes or not donors.keys() & rows]
    for key in keys:
        donors |= {row: term.word + term.number for row, term in term_index.pop(key).items()}
    groups = {row: re.split(r"[\d\W]", donor)[0] for row, donor in donors.items()}
    return {"donor": donors, "group": groups}


def _extract_numbered_units(
    term_index: TermIndex, name_count: int, doubts: list[str]
) -> dict[str, _Column]:
    """Extract `Donor 3` or `KO 2`. The word `KO` stays in `term_index`, as the name of a group."""
    serial_keys = {key for key, rows in term_index.items() if is_consecutive(get_numbers(rows))}
    serial_rows = sorted(row for key in serial_keys for row in term_index[key])
    if len(serial_keys) < 2 or serial_rows != list(range(name_count)):
        serial_keys = set()
    columns: dict[str, _Column] = defaultdict(dict)
    for key, occurrences in list(term_index.items()):
        numbers, terms = get_numbers(occurrences), list(occurrences.values())
        is_group = key in GROUP_PREFIXES or classify_control(key) == "untreated"
        is_known = is_group or key in UNIT_COLUMNS_BY_PREFIX
        is_label = is_known or key in serial_keys or any(map(is_identifier, numbers))
        if not (key and is_label and all(t.number and not t.is_explicit_dose for t in terms)):
            continue
        del term_index[key]
        if key not in UNIT_COLUMNS_BY_PREFIX:  # a new key, since `Control 2` is not untreated
            term_index[f"{key}#"] = {row: Term(term.word) for row, term in occurrences.items()}
        if is_group and "0" in numbers:  # `KO 0` and `KO 10` are doses
            term_index[""] |= {row: Term(number=term.number) for row, term in occurrences.items()}
            continue
        labels = {row: f"{term.word} {term.number}" for row, term in occurrences.items()}
        columns[UNIT_COLUMNS_BY_PREFIX.get(key, "donor")] |= labels
        # `d1` may be a day, and `M1` a macrophage.
        if not is_known or terms[0].word in ("d", "M") or (is_group and is_dose_series(numbers)):
            doubts.append(f"The numbers after {terms[0].word!r} were taken as donors or mice.")
    return columns
