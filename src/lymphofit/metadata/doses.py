"""Typed doses as numbers in one unit: "vehicle", "100 pM" and "1 nM" are 0, 100 and 1000."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from lymphofit.errors import InputError, format_name
from lymphofit.metadata.vocabulary import FALSE_VALUES, TRUE_VALUES, classify_control

VEHICLE, UNTREATED, UNSTIMULATED = "vehicle", "untreated", "unstimulated"

_PREFIX_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "": 0}
_PREFIXED_UNIT = re.compile(
    r"(?P<prefix>[fpnuμm]?)(?:(?P<molar>m|mol/l)|(?P<base>g|i?u|units?)"
    r"(?:(?:/|per|_)?(?:(?P<volume>[mμu]?)l|(?P<body>kg)))?)"
)
_WORD_BOUNDARY = re.compile(r"(?:[\s_,]+in)?[\s_,(\[]+")
_MAX_UNIT_LENGTH = 20  # with its separator
_NUMBER = r"(?<!\d)(?:\d++(?:[.,]\d++)?|[.,]\d++)(?:[eE][-+]?\d+)?"
_AMOUNT = re.compile(rf"({_NUMBER})\s*([^\d.,:/\s-]\D*|)")
# Excel parses a typed 1:8 as a time of day, and stores it as 01:08:00.
_RATIO = re.compile(rf"({_NUMBER})\s*(?::|/|in)\s*({_NUMBER})(?::00)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_RATIO_UNIT = ":"
_UNDILUTED = {"1", "neat", "undiluted"}
_ABSENT = re.compile(r"[-−–—]|(?:(?:no|without|w/o)\s|[-−–]\s?(?=[^\W\d])).*|\D*\b(?:only|alone)")
_SOLVENT_AMOUNT = re.compile(
    rf"{_NUMBER}\s*%|v/v|1\s*:\s*[\d,]+|^0(?:[.,]0+)?\b(?![.,])(?: ?\w*[ml]\b)?"
)
_SOLVENTS = {"vehicle", "veh", "dmso", "etoh", "ethanol", "meoh", "methanol", "solvent", "carrier"}
_SOLVENTS |= {"diluent", "water", "h2o", "saline", "pbs", "mock"}
_RESPONDERS = re.compile(r"t?resp|t?conv?\b|teff|pbmc|t[ -]?cell|cd[48]", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Doses:
    """A column of doses. Each series has the index of that column.

    Attributes
    ----------
    amounts
        In `unit`, or NaN for an empty cell. A vehicle and an untreated control are 0. An
        unstimulated control is NaN, since it is no part of a treatment's series.
    name, unit
        The heading without its unit, and the smallest unit as typed. A ratio has no unit.
    labels
        Each level for display, such as "100 nM", "1:8" or "DMSO", or "" for an empty cell.
    controls
        "vehicle", "untreated" or "unstimulated" where the cell names that control, else "".
    """

    amounts: pd.Series
    name: str
    unit: str
    labels: pd.Series
    controls: pd.Series


class _Dose(NamedTuple):
    number: float
    label: str
    control: str = ""
    unit: str = ""  # as typed
    base_unit: str = ""  # normalised, and without the SI prefix
    exponent: int = 0  # of the SI prefix


def parse_doses(column: pd.Series) -> Doses:
    """Parse `column`, whose heading may give the unit of its bare numbers."""
    heading, location = str(column.name or ""), f"column {column.name!r}"
    name, default_unit = split_dose_heading(heading)
    texts = {cell: _normalise_text(cell) for cell in column.dropna().unique()}
    doses = {text: _parse_control(text) for text in texts.values() if text}
    if _is_solvent_titration(doses):
        doses |= {text: None for text in doses if _AMOUNT.fullmatch(text)}
    doses |= _parse_ratios([text for text, dose in doses.items() if not dose], heading)
    parsed = {t: dose or _parse_amount(t, default_unit, location) for t, dose in doses.items()}
    smallest = _find_smallest_unit(list(parsed.values()), location)
    unit = "" if smallest.base_unit == _RATIO_UNIT else smallest.unit or default_unit

    amounts, labels, controls = {}, {}, {}
    labels_by_level: dict[float, str] = {}
    for cell, text in texts.items():
        if dose := parsed.get(text):
            amount = float(f"{dose.number * 10.0 ** (dose.exponent - smallest.exponent):.12g}")
            label = f"0 {unit}".replace(" %", "%").strip() if dose.label == "0" else dose.label
            amounts[cell], controls[cell] = amount, dose.control
            labels[cell] = labels_by_level.setdefault(amount, label) if amount > 0 else label
    return Doses(
        column.map(amounts).astype(float),
        name,
        unit,
        *(column.map(values).astype(object).fillna("") for values in (labels, controls)),
    )


def split_dose_heading(heading: str) -> tuple[str, str]:
    """Split `Dex (nM)` or `Dex_nM` into a name and a unit, or return `(heading, "")`."""
    for boundary in _WORD_BOUNDARY.finditer(heading, max(len(heading) - _MAX_UNIT_LENGTH, 1)):
        unit = heading[boundary.end() :].rstrip(")]")
        is_label = len(unit) == 1 and unit.isalpha() and heading[-1] == unit  # as in `Drug M`
        if is_dose_unit(unit) and not is_label:
            return heading[: boundary.start()], unit.replace("_", "/")
    return heading, ""


def is_dose_unit(text: str) -> bool:
    key = _normalise_unit(text)
    return key in ("%", "gy", "moi") or bool(_PREFIXED_UNIT.fullmatch(key))


def classify_dose_control(text: str) -> str:
    """Return "vehicle", "untreated" or "unstimulated" if `text` names that control, else ""."""
    return dose.control if (dose := _parse_control(_normalise_text(text))) else ""


def _normalise_text(cell: object) -> str:
    """NFKC maps the micro sign to the Greek letter."""
    return " ".join(normalize("NFKC", format_name(cell)).replace("∶", ":").split())


def _normalise_unit(unit: str) -> str:
    return _normalise_text(unit).lower().replace(" ", "").replace("mcg", "ug")


def _parse_control(text: str) -> _Dose | None:
    """Return the control that `text` names, as `none`, `no Treg` and `0.1% DMSO` do."""
    key = text.lower()
    name = " ".join(re.findall(r"[^\W_]+", _SOLVENT_AMOUNT.sub(" ", key)))
    words = [word for word in name.split() if word not in ("only", "alone")]
    kinds = {VEHICLE if word in _SOLVENTS else classify_control(word) for word in words}
    if None in kinds:
        kinds = {classify_control(name)}
    if UNSTIMULATED in kinds:
        return _Dose(np.nan, text, UNSTIMULATED)
    if VEHICLE in kinds or "isotype" in words:  # whichever its subclass and amount
        return _Dose(0.0, text, VEHICLE)
    is_untreated = kinds == {UNTREATED} or key in FALSE_VALUES or _ABSENT.fullmatch(key)
    return _Dose(0.0, text, UNTREATED) if is_untreated else None


def _is_solvent_titration(doses: Mapping[str, _Dose | None]) -> bool:
    """Return whether the only amounts are several of a solvent, which is then the treatment."""
    amounts = [text for text in doses if _AMOUNT.fullmatch(text) and text != "0"]
    return len(amounts) > 1 and all(doses[text] for text in amounts)


def _parse_ratios(texts: list[str], heading: str) -> dict[str, _Dose]:
    """Return the ratios among `texts`, as the titrated side per unit of the other side."""
    sides = {
        text: [_parse_ratio_side(side) for side in match.groups()]
        for text in texts
        if (match := _RATIO.fullmatch(text))
    }
    if not sides:
        return {}
    is_inverted = _is_second_side_titrated(list(sides.values()), heading)
    doses = {
        text: _Dose(1.0, text, "", "ratios", _RATIO_UNIT)
        for text in texts
        if text.lower() in _UNDILUTED
    }
    for text, (first, second) in sides.items():
        titrated, fixed = (second, first) if is_inverted else (first, second)
        label = f"{format_name(first)}:{format_name(second)}" if ":" in text else text
        number = titrated / fixed if fixed else np.nan  # such as suppressors without responders
        doses[text] = _Dose(number, label, "" if titrated else UNTREATED, "ratios", _RATIO_UNIT)
    return doses


def _parse_ratio_side(text: str) -> float:
    return float(text.replace(",", "" if _THOUSANDS.fullmatch(text) else "."))


def _is_second_side_titrated(ratios: list[list[float]], heading: str) -> bool:
    """Decide from a `heading` such as `Tresp:Treg`, or else from the side that can be 0."""
    names = re.split(r"[:/]|[\s_]to[\s_]", heading, maxsplit=1)
    is_responder = [bool(_RESPONDERS.search(name)) and "reg" not in name.lower() for name in names]
    if len(set(is_responder)) == 2:
        return is_responder[0]
    has_zero = [0 in side for side in zip(*ratios, strict=True)]
    if all(has_zero):  # the titrated cells are the fewer
        return sum(first - second for first, second in ratios if first and second) > 0
    return has_zero[1]


def _parse_amount(text: str, default_unit: str, location: str) -> _Dose:
    if text.lower() in {"+", *TRUE_VALUES}:
        return _Dose(1.0, text)
    cause = f"{text!r} is not a dose."
    if not (match := _AMOUNT.fullmatch(text)):
        remedy = "Give a number that is not negative, with or without a unit; 0 means none."
        raise InputError(cause, remedy, code="doses.invalid", location=location)
    digits, unit = match[1], match[2] or default_unit
    if _THOUSANDS.fullmatch(digits):
        cause = f"The comma in {text!r} could mark thousands or decimals."
        remedy = "Write the number without it, or with a point."
        raise InputError(cause, remedy, code="doses.ambiguous_comma", location=location)
    if not np.isfinite(number := float(digits.replace(",", "."))):
        raise InputError(cause, "Give a finite number.", code="doses.invalid", location=location)
    label = f"{format_name(number)} {unit}".replace(" %", "%").strip() if number else "0"
    return _Dose(number, label, "", unit, *_parse_unit(unit))


def _parse_unit(unit: str) -> tuple[str, int]:
    """Return the base of `unit` and its power of ten. IU and U are the same base."""
    if not (match := _PREFIXED_UNIT.fullmatch(key := _normalise_unit(unit))):
        return key, 0
    base = "molar" if match["molar"] else "g" if match["base"] == "g" else "u"
    denominator = match["body"] or ("" if match["volume"] is None else "l")
    exponent = _PREFIX_EXPONENTS[match["prefix"]] - _PREFIX_EXPONENTS[match["volume"] or ""]
    return f"{base}/{denominator}", exponent


def _find_smallest_unit(doses: list[_Dose], location: str) -> _Dose:
    """Return the positive dose with the smallest unit. Raise if the units are not convertible."""
    positive = [dose for dose in doses if dose.number > 0]
    smallest = min(positive, key=lambda dose: dose.exponent, default=_Dose(0, ""))
    for dose in positive:
        if dose.base_unit != smallest.base_unit:
            first_unit, second_unit = smallest.unit or "no unit", dose.unit or "no unit"
            cause = f"Doses in {first_unit} and in {second_unit} cannot be compared."
            remedy = "Write them all in one unit."
            raise InputError(cause, remedy, code="doses.mixed_units", location=location)
    return smallest
