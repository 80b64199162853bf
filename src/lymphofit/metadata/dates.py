"""Dates that one column spells in several ways, such as 1/3/26 and 01/03/2026."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from itertools import combinations

from lymphofit.errors import InputError

_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"{_FIELD}[\s./_,-]+{_FIELD}[\s./_,-]+(\d{{1,4}})(?:[ t]0?0:00(?::00)?)?")
_COMPACT_DATE = re.compile(r"(20\d\d)(\d\d)(\d\d)")
_SERIAL_DATE, _SERIAL_EPOCH = re.compile(r"[45]\d{4}"), date(1899, 12, 30)


def is_date(label: str) -> bool:
    return not label.isdigit() and bool(_parse_readings(label))


def format_serial_date(label: str) -> str:
    """Return the ISO date of a `label` that is one of Excel's day numbers, or else `label`."""
    return str(_SERIAL_EPOCH + timedelta(int(label))) if _SERIAL_DATE.fullmatch(label) else label


def unify_dates(labels: Collection[str], heading: str) -> dict[str, str]:
    """Map each later spelling of a date among `labels` to the first.

    Raise `InputError` if whether two labels are one date depends on the order of day and month.
    """
    if not any(map(is_date, labels)):
        return {}
    readings = {label: dates for label in labels if (dates := _parse_readings(label))}
    # Labels that allow one order only, such as 13/02/2024, decide it for the others.
    orders = [order for order in _ORDERS if all(order in dates for dates in readings.values())]
    mappings = []
    for order in orders or _ORDERS[:2]:
        first_labels: dict[date, str] = {}
        days = {label: dates.get(order) or min(dates.values()) for label, dates in readings.items()}
        mappings.append({label: first_labels.setdefault(day, label) for label, day in days.items()})
    for first, second in combinations(mappings, 2):
        for label in (label for label in readings if first[label] != second[label]):
            other = first[label] if first[label] != label else second[label]
            cause = (
                f"{other!r} and {label!r} under {heading!r} are one date or two, depending on "
                "whether the day or the month comes first."
            )
            remedy = "Write all dates in one form, such as 2024-02-01."
            raise InputError(cause, remedy, code="columns.ambiguous_date")
    return {label: first for label, first in mappings[0].items() if first != label}


def _parse_readings(label: str) -> dict[str, date]:
    """Return the date that `label` denotes under each order of day, month and year it allows."""
    label = format_serial_date(label)
    if not (match := _DATE.fullmatch(label.lower()) or _COMPACT_DATE.fullmatch(label)):
        return {}
    readings = {}
    for order in _ORDERS:
        day, month, year = (match[order.index(field) + 1] for field in "dmy")
        with suppress(ValueError):
            if len(year) in (2, 4):
                month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
                readings[order] = date(int(f"20{year}"[-4:]), month_number, int(day))
    is_explicit = len(match[1]) == 4 or not (match[1] + match[2]).isdigit()
    if readings and is_explicit:  # an ISO date or a named month, which suits any order
        return dict.fromkeys(_ORDERS, next(iter(readings.values())))
    return readings
