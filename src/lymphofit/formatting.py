"""Formatting of numbers and lists of names, for sentences and tables."""

from collections.abc import Iterable, Mapping
from math import isfinite, isnan

_MAX_EXTRA_DIGITS = 5


def format_table_value(value: object) -> str:
    """Format a table cell: floats to three significant digits or a whole number, NaN as empty."""
    if not isinstance(value, float):
        text = str(value)
        return "" if value is None or text == "<NA>" else text
    if isnan(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e10 else f"{value:.3g}".replace("inf", "∞")


def format_list(names: Iterable[object], max_count: int | None = 6) -> str:
    """Join `names` as "a, b and c"; beyond `max_count` items, the last is "N others"."""
    texts = [*map(str, names)]
    if max_count and len(texts) > max_count:
        texts[max_count - 1 :] = [f"{len(texts) - max_count + 1} others"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_number(value: float, extra_digits: int = 0) -> str:
    """Round `value` for a sentence, as in 0.22, 1.05, 9.7, 57 or 8,120, plus `extra_digits`."""
    if not isfinite(value) or not value:
        return format_table_value(float(value))
    # Two digits would hide a change of 5% just above 1, and look imprecise from 100 on.
    digits = extra_digits + (3 if abs(value) >= 99.5 or 0.995 <= abs(value) < 2 else 2)
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 10 ** (digits - 1) else f"{rounded:#.{digits}g}"


def count_extra_digits(first: float, second: float) -> int:
    """Return the `extra_digits` that `format_number` needs to tell two values apart, or else 0."""
    for digits in range(_MAX_EXTRA_DIGITS + 1):
        texts = [format_number(value, digits).replace(",", "") for value in (first, second)]
        if float(texts[0]) != float(texts[1]):
            return digits
    return 0


def format_quantity(value: float, unit: str, extra_digits: int = 0) -> str:
    return f"{format_number(value, extra_digits)} {unit}".strip()


def format_interval(
    estimate: float, lower: float, upper: float, unit: str = "", label: str = ""
) -> str:
    """Format as "57 h (52 to 63)", with `label` before "52".

    An infinite limit is open, and a NaN limit means no interval.
    """
    rounds_to_limit = format_number(estimate) in map(format_number, (lower, upper))
    digits = 1 if lower < estimate < upper and rounds_to_limit else 0
    value = format_quantity(estimate, unit, digits)
    low, high = format_number(lower, digits), format_number(upper, digits)
    if isnan(lower) or isnan(upper):
        return value
    if isfinite(lower):
        limits = f"{label}{low} to {high}" if isfinite(upper) else f"at least {low}"
        return f"{value} ({limits})"
    return f"{value} (at most {high})" if isfinite(upper) else f"{value} (no limits)"


def format_facts(facts: Mapping[str, str]) -> str:
    """Format each entry of `facts` as a short sentence, as in `Gate: live.`"""
    return " ".join(f"{heading}: {text}." for heading, text in facts.items())


def format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else "p > 0.99" if p > 0.99 else f"p = {p:.2g}"


def capitalise(text: str, *names: str) -> str:
    """Capitalise the first letter of `text`, unless it starts with one of the user's `names`."""
    return text if text.startswith(names) else text[:1].upper() + text[1:]


def format_count(count: int, noun: str) -> str:
    """Format as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
