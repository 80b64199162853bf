"""The messages that `study` and `combine` have in common, and their formats for ratios."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.fit import messages as fit
from lymphofit.analyses.multifit.measures import Measure
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import (
    count_extra_digits,
    format_list,
    format_number,
    format_p_value,
    format_table_value,
)
from lymphofit.labels import Setting, Text, join_text

_MIN_DISTINCT_RATIO = 1.08  # two values that are closer get another digit


def format_value_pair(
    measure: Measure, *values: float, qualifiers: Sequence[str] = ("", "")
) -> str:
    """Format two `values` of `measure`, as in "57 h against at least 91 h"."""
    unit = f" {measure.unit}"
    if measure.is_fraction:
        values, unit = tuple(100 * value for value in values), "%"
    are_close = max(values) < _MIN_DISTINCT_RATIO * min(values) and max(values) < 100
    extra_digits = max(int(are_close), count_extra_digits(*values))
    return " against ".join(
        f"{qualifier} {format_number(value, extra_digits)}{unit}".strip()
        for qualifier, value in zip(qualifiers, values, strict=True)
    )


def format_ratio(ratio: float, lower: float, upper: float) -> str:
    """Return text such as "ratio 0.66, 95% limits 0.58 to 0.75"."""
    margin = max(lower - 1, 1 - upper)  # a limit that excludes 1 must not be rounded to 1
    decimals = max(2, int(np.ceil(-np.log10(2 * margin)))) if margin > 0 else 2
    ratio_text, lower_text, upper_text = (
        f"{value:.{decimals}f}" if 0.1 <= value < 10 else format_number(value)
        for value in (ratio, lower, upper)
    )
    if lower > 0 and upper < np.inf:
        return f"ratio {ratio_text}, 95% limits {lower_text} to {upper_text}"
    if lower > 0 or upper < np.inf:
        return f"ratio at least {lower_text}" if lower > 0 else f"ratio at most {upper_text}"
    return f"ratio {ratio_text}, without limits"


def format_limits(lower: pd.Series, upper: pd.Series) -> pd.Series:
    """Format each pair of limits as one table cell."""
    cells = [" to ".join(map(format_table_value, pair)) for pair in zip(lower, upper, strict=True)]
    return pd.Series(cells, lower.index, str).where((lower > 0) | (upper < np.inf), "none")


def format_unadjusted_p(p: float, p_adjusted: float, test_count: int) -> str:
    adjusted = f"{format_p_value(p_adjusted)} as one of {test_count} tests"
    return f"{format_p_value(p)} alone, but {adjusted}"


def capitalise_name(name: str) -> str:
    """Capitalise `name`, unless its first word has capitals of its own, as aCD28 has."""
    return name[:1].upper() + name[1:] if name.partition(" ")[0].islower() else name


def _format_copies(conditions: Sequence[str], originals: Sequence[str], **_: Any) -> str:
    pairs = (f"{a!r} repeats {b!r}" for a, b in zip(conditions, originals, strict=True))
    return f"Copied cultures count once, so the copies are left out: {format_list(pairs, 4)}."


def _format_shared_wells(pairs: Sequence[Sequence[str]]) -> str:
    listed = format_list((f"{first!r} with {second!r}" for first, second in pairs), 4)
    return (
        f"Some wells after the first harvest are equal in two cultures that are analysed as "
        f"independent: {listed}. Check for a pasting slip."
    )


def _format_draft(levels: Mapping[str, Sequence[str]], notes: Sequence[str], **_: Any) -> Text:
    columns = "; ".join(f"{name}: {format_truncated_list(texts)}" for name, texts in levels.items())
    opening = t"Read from the conditions' names ({columns}); {Setting('design')} gives another."
    return join_text([opening, *notes])


MESSAGES: Messages = {
    **fit.MESSAGES,
    "copies.left_out": _format_copies,
    "copies.shared_wells": _format_shared_wells,
    "multifit.draft_design": _format_draft,
    "legacy.text": lambda text, **_: text,  # a finding of a result that was saved before format 3
    "multifit.relative_counts": lambda: (
        "Percentages say nothing of survival or of cell numbers, so neither is compared."
    ),
    "multifit.fitted": lambda count, model: f"{count} cultures were fitted with {model}.",
}
