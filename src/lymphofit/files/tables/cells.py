"""Parse cells as names, or as numbers with either decimal mark."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import nan
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.errors import InputError, format_name
from lymphofit.files.spreadsheets import unescape_formula

type Source = Path | str | None
# Takes a cell's index, and returns its location for an error message.
type Locator = Callable[[int], str]
# Takes ambiguous texts such as `1,234`, and returns their decimal mark if the context decides it.
type MarkResolver = Callable[[list[str]], str | None]

UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its result
_MISSING_TEXTS = {"", "na", "n/a", "n.a.", "nan", "nd", "n.d.", "null", "none", "-", "–", "—"}
# Spreadsheets translate these, as in `#DIV/0!`, `#NV` and `#¡REF!`.
_FORMULA_ERROR = re.compile(r"#(?:[A-Z¡¿][A-Z0-9/_ ]+[!?]|N/[AD]|NV|##+)|Err:\d{3}")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # East Asian keyboards' ASCII
_NUMBER_MAP = _FULL_WIDTH | str.maketrans(dict.fromkeys("\u00a0\u202f\u2009'’", " ") | {"−": "-"})
_NAME_MAP = _FULL_WIDTH | str.maketrans("", "", "\u200b\ufeff")  # invisible, and left by pasting
_DIGITS_AND_POINTS = re.compile(r"[0-9.]*")
_OTHER_MARK = {".": ",", ",": "."}


def _compile_number_pattern(decimal_mark: str) -> re.Pattern[str]:
    mark, thousands = re.escape(decimal_mark), re.escape(_OTHER_MARK[decimal_mark])
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[ {thousands}]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{integer}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_POINT_NUMBER, _COMMA_NUMBER = map(_compile_number_pattern, ".,")


def format_cell(cell: object) -> str:
    """Return `cell` as a name, with normalised spaces. The number 10.0 is "10"."""
    if isinstance(cell, str):
        return " ".join(normalize("NFC", unescape_formula(cell)).translate(_NAME_MAP).split())
    return format_name(cell)


def is_missing(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in _MISSING_TEXTS


def is_formula_error(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA_ERROR.fullmatch(cell))


def is_number(cell: object) -> bool:
    """Return whether `cell` is numeric, or text that is a number under either decimal mark."""
    return bool(_find_valid_marks(cell)) if isinstance(cell, str) else _has_numeric_type(cell)


def build_formula_error(cell: object, file: Source, location: str) -> InputError:
    """Return the error for a `cell` that satisfies `is_formula_error`."""
    cause = f"{cell!r} is not a number or a name, but a formula's error."
    remedy = "Mend the formula, or empty the cell if the value is missing."
    if cell == UNCALCULATED:
        cause = "This formula has never been calculated."
        remedy = "Open the file in Excel and save it."
    return InputError(cause, remedy, code="table.formula_error", file=file, location=location)


def detect_decimal_mark(cells: Iterable[object]) -> str | None:
    """Return the decimal mark that `cells` prove: `0,5` and `1.234,5` do, `1,234` does not."""
    valid_marks = (_find_valid_marks(cell) for cell in cells if isinstance(cell, str))
    proven = {marks for marks in valid_marks if len(marks) == 1}
    return proven.pop() if len(proven) == 1 else None


def assume_decimal_point(ambiguous: list[str]) -> str | None:
    """Resolve the mark for sources that use a decimal point, such as Python."""
    return None if any("," in text for text in ambiguous) else "."


def assume_integers(ambiguous: list[str]) -> str:
    """Resolve the mark for integers, among which `10,000` can only be ten thousand."""
    return "." if "," in ambiguous[0] else ","


def parse_cells(cells: np.ndarray, file: Source, locate: Locator, resolve: MarkResolver) -> Floats:
    """Return the 1-D array `cells` as finite numbers, with NaN for missing values."""
    if cells.dtype.kind in "fiu":
        numbers = cells.astype(float)
    elif (plain := _parse_plain_decimals(values := cells.tolist())) is not None:
        numbers = plain
    else:
        parsed = _parse_texts(values, file, locate, resolve)
        numbers = np.array([parsed.get(cell, cell) for cell in values], float)
    if (is_infinite := np.isinf(numbers)).any():
        cause, location = "This number is too large.", locate(int(is_infinite.argmax()))
        raise InputError(cause, "Correct it.", code="table.overflow", file=file, location=location)
    return numbers


def _parse_plain_decimals(cells: list[Any]) -> Floats | None:
    """Take the fast path if `cells` hold only digits, and points that are proven decimal."""
    with suppress(TypeError, ValueError):
        if _DIGITS_AND_POINTS.fullmatch("".join(cells)) and detect_decimal_mark(cells[:100]) == ".":
            return np.array([float(cell or nan) for cell in cells])
    return None


def _parse_texts(
    cells: list[Any], file: Source, locate: Locator, resolve: MarkResolver
) -> dict[str, float]:
    """Return the value of each distinct text in `cells`, under one decimal mark for all."""

    def build_error(cell: object, problem: str, remedy: str, code: str) -> InputError:
        location = locate(next(index for index, other in enumerate(cells) if other is cell))
        if is_formula_error(cell):
            return build_formula_error(cell, file, location)
        cause = f"{str(cell)[:40]!r} {problem}"
        return InputError(cause, remedy, code=code, file=file, location=location)

    marks_by_text: dict[str, str] = {}
    missing: dict[str, float] = {}
    for cell in cells:
        if isinstance(cell, str):
            if cell in marks_by_text or cell in missing:
                continue
            if marks := _find_valid_marks(cell):
                marks_by_text[cell] = marks
                continue
            if is_missing(cell):
                missing[cell] = nan
                continue
        elif _has_numeric_type(cell):
            continue
        remedy = "Type a plain number, or leave the cell empty if the value is missing."
        raise build_error(cell, "is not a number.", remedy, "table.not_a_number")

    examples = {marks: text for text, marks in reversed(marks_by_text.items()) if len(marks) == 1}
    if len(examples) > 1:
        problem = f"has a decimal comma, but {examples['.']!r} has a decimal point."
        remedy = "Write all numbers in the same way."
        raise build_error(examples[","], problem, remedy, "table.mixed_marks")
    mark = next(iter(examples), None)
    if not mark and (ambiguous := [text for text in marks_by_text if "." in text or "," in text]):
        mark = resolve(ambiguous) or _infer_mark_from_padding(marks_by_text, ambiguous)
        if not mark:
            problem = "could have a decimal mark or a thousands mark."
            remedy = "Save the numbers without thousands marks."
            raise build_error(ambiguous[0], problem, remedy, "table.ambiguous_mark")
    return missing | {text: _parse_number(text, mark or ".") for text in marks_by_text}


def _infer_mark_from_padding(texts: Iterable[str], ambiguous: list[str]) -> str | None:
    """Read `1,230` beside `45` as thousands: no format pads one decimal and not the other."""
    marks = {mark for mark in _OTHER_MARK if any(mark in text for text in ambiguous)}
    is_padded = any(text.endswith("0") for text in ambiguous)
    has_integer = any(text.isdigit() and text != "0" for text in texts)
    return _OTHER_MARK[marks.pop()] if len(marks) == 1 and is_padded and has_integer else None


def _find_valid_marks(text: str) -> str:
    """Return the decimal marks under which `text` is a number: "", ".", "," or ".,"."""
    text = _normalise_number(text)
    point, comma = _POINT_NUMBER.fullmatch(text), _COMMA_NUMBER.fullmatch(text)
    return ("." if point else "") + ("," if comma else "")


def _parse_number(text: str, decimal_mark: str) -> float:
    digits = _normalise_number(text).replace(" ", "").replace(_OTHER_MARK[decimal_mark], "")
    return float(digits.replace(",", "."))


def _normalise_number(text: str) -> str:
    return text.strip().translate(_NUMBER_MAP).lstrip()


def _has_numeric_type(cell: object) -> bool:
    return isinstance(cell, float | int | np.number) and not isinstance(cell, bool)
