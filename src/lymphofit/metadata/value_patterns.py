"""What the values of a column are, whatever its heading: set by the experimenter, or measured."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats, Ints
from lymphofit.errors import InputError
from lymphofit.grouping import group_by
from lymphofit.metadata.doses import parse_doses

_NUMBER = re.compile(r"([-+]?\d*[.,]?\d+(?:e[-+]?\d+)?) ?%?", re.IGNORECASE)
_PLATE_POSITION = re.compile(r"([A-P])(0?[1-9]|1\d|2[0-4])")
_CLOCK_TIME = re.compile(r"\d:\d\d:\d\d")
_HOUR_AND_MINUTE = re.compile(r"(?:0?[7-9]|1\d|2[0-3]):[0-5]\d")  # unlike the ratio 1:16
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_MIN_PLATE_ROW_COUNT = 3  # fewer letters may be groups of donors, such as H1 and P1
_MAX_TITRATION_LEVEL_COUNT = 12
_MIN_DILUTION_STEP = 1.4
_STEP_TOLERANCE = 0.15  # relative, since half-log steps are typed as 1, 3, 10
_MIN_IDENTIFIER = 100  # smaller integers may be ages or percentages
_MIN_MEASURED_LEVEL_COUNT = 5  # fewer round numbers may be any doses
_MAX_ROUND_DIGIT_COUNT = 2


def parse_numeric_labels(labels: Collection[str]) -> Floats | None:
    """Return the sorted distinct numbers in `labels`, or None if any label is other text."""
    matches = [_NUMBER.fullmatch(label) for label in labels if label]
    numbers = [float(match[1].replace(",", ".")) for match in matches if match]
    return np.unique(numbers) if len(numbers) == len(matches) else None


def is_titration(numbers: Floats) -> bool:
    """Return whether sorted `numbers` are a serial dilution, or wide or even steps from 0."""
    positive = numbers[numbers > 0]
    if not len(positive) or len(numbers) > _MAX_TITRATION_LEVEL_COUNT or numbers[0] < 0:
        return False
    steps = positive[1:] / positive[:-1]
    is_wide = bool((steps >= _MIN_DILUTION_STEP).all())
    if numbers[0] == 0:
        return is_wide or (positive[0] != 1 and np.allclose(positive / positive[0] % 1, 0))
    return is_wide and len(steps) > 1 and np.allclose(steps, steps.mean(), rtol=_STEP_TOLERANCE)


def is_measurement(numbers: Floats) -> bool:
    """Return whether sorted `numbers` are too many or too precise to have been set."""
    is_few = len(numbers) < _MIN_MEASURED_LEVEL_COUNT
    has_halves = bool((numbers % 1).any() and not (numbers % 0.5).any())  # such as 37 and 39.5 °C
    has_tenths = 1 <= numbers[0] <= numbers[-1] < 10 and (numbers % 1).any()  # such as a pH
    is_round = (is_few and has_halves) or (_are_round(numbers) and (is_few or has_tenths))
    is_spaced = (numbers[1:] >= _MIN_DILUTION_STEP * numbers[:-1]).all() and numbers[0] >= 0
    is_even = _are_round(numbers) and len(np.unique(np.diff(numbers).round(9))) == 1
    return not (is_round or is_spaced or is_even or is_titration(numbers))


def are_numeric_identifiers(numbers: Floats) -> bool:
    """Return whether sorted `numbers` are integers of one width, as 1047 and 2231 are."""
    if (numbers % 1).any() or numbers[0] < _MIN_IDENTIFIER:
        return False
    return len(f"{numbers[0]:.0f}") == len(f"{numbers[-1]:.0f}")


def is_setting(numbers: Floats) -> bool:
    """Return whether sorted `numbers` were set, although their heading names a measurement."""
    is_doubling = numbers[0] > 0 and (numbers[1:] >= 2 * numbers[:-1]).all()
    return is_titration(numbers) or bool(is_doubling and _are_round(numbers))


def is_crossed(levels: Ints, samples: Ints) -> bool:
    """Return whether most `samples` hold every one of several `levels`, as only a design does."""
    level_counts = pd.Series(levels).groupby(samples).nunique()
    level_count = len(np.unique(levels))
    is_complete = level_counts == level_count
    return bool(level_count > 1 and is_complete.sum() > 1 and is_complete.mean() > 0.5)


def are_replicate_labels(labels: Collection[str]) -> bool:
    """Return whether `labels` may just enumerate wells, as `A`, `B` and `rep 1`, `rep 2` do."""
    stems = {_DIGITS.sub("", label).casefold() for label in labels}
    if len(stems) > 1:
        return all(len(stem) <= 1 for stem in stems)
    return not any(find_set_numbers(labels).values())


def are_well_labels(labels: Collection[str]) -> bool:
    """Return whether `labels` are positions in a plate, or the times of acquisition."""
    matches = [match for label in labels if (match := _PLATE_POSITION.fullmatch(label))]
    is_padded = any(match[2].startswith("0") for match in matches)
    has_rows = len({match[1] for match in matches}) >= (2 if is_padded else _MIN_PLATE_ROW_COUNT)
    # Excel stores the ratio 1:8 as 01:08:00.
    has_seconds = not all(label.endswith(":00") for label in labels)
    are_times = has_seconds and all(map(_CLOCK_TIME.search, labels))
    are_times |= all(map(_HOUR_AND_MINUTE.fullmatch, labels))
    return are_times or (len(matches) == len(labels) and has_rows)


def find_set_numbers(names: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Return each name's numbers that vary other than serially, as in `Dex 10` and `Dex 100`."""
    set_numbers: dict[str, tuple[str, ...]] = {}
    for similar in group_by(names, lambda name: len(_DIGITS.findall(name))).values():
        fields = zip(*map(_DIGITS.findall, similar), strict=True)
        kept = [field for field in fields if not _is_serial(field)]
        set_numbers |= {name: tuple(f[index] for f in kept) for index, name in enumerate(similar)}
    return set_numbers


def are_doses(labels: Collection[str]) -> bool:
    """Return whether all `labels` are doses or controls."""
    try:
        parse_doses(pd.Series(list(labels), dtype=object))
    except InputError:
        return False
    return True


def _are_round(numbers: Floats) -> bool:
    return all(float(f"{number:.{_MAX_ROUND_DIGIT_COUNT}g}") == number for number in numbers)


def _is_serial(digits: Collection[str]) -> bool:
    """Return whether `digits` are constant, or count wells, of which some may be lost."""
    numbers = np.unique([float(text) for text in digits])
    if len(numbers) == 1 or any(re.match(r"0\d", text) for text in digits):
        return True
    steps = np.diff(numbers)
    return steps.min() == 1 and (steps.max() == 1 or not is_titration(numbers))
