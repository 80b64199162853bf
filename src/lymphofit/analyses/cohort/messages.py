"""The text of each finding of `cohort`."""

from collections.abc import Mapping

from lymphofit.counts import summary
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import format_list

_MAX_CONDITION_COUNT = 3  # of more, only the two extremes are named


def _format_by_condition(values: Mapping[str, float], spec: str, suffix: str) -> str:
    (first, first_value), *others = values.items()
    if not others:
        return f"{first_value:{spec}}{suffix}"
    if len(values) > _MAX_CONDITION_COUNT:
        extremes = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
        low, high = (f"{values[name]:{spec}} ({name})" for name in extremes)
        return f"between {low} and {high}{suffix}"
    rest = (f"{value:{spec}} in {name}" for name, value in others)
    return format_list([f"{first_value:{spec}}{suffix} in {first}", *rest])


def _format_division(divisions: Mapping[str, float], is_time_course: bool) -> str:
    prefix = "up to " if is_time_course and len(divisions) <= _MAX_CONDITION_COUNT else ""
    listed = _format_by_condition(divisions, ".1f", " times on average")
    return f"Precursors divided {prefix}{listed}."


def _format_survival(fractions: Mapping[str, float], start: float, end: float) -> str:
    listed = _format_by_condition(fractions, ".0%", f" of those at {start:g} h were left")
    return f"By {end:g} h, {listed}."


MESSAGES: Messages = {
    **summary.MESSAGES,
    "cohort.no_cells": lambda: "No well holds any cells.",
    "cohort.division": _format_division,
    "cohort.survival": _format_survival,
    "cohort.no_intervals": lambda: "These are means of wells; `fit` gives intervals.",
    "cohort.division_time": lambda hours: (
        f"The mean division number rises by one every {' to '.join(f'{x:g}' for x in hours)} h."
    ),
    "cohort.large_last_generation": lambda fraction, conditions: (
        f"Up to {fraction:.0%} of a well's cells are in the last generation "
        f"({format_truncated_list(conditions)}). If it holds later ones too, division is "
        "underestimated there, and survival overestimated."
    ),
    "cohort.incomplete_wells": lambda count: (
        f"Wells with a missing generation were left out: {count}."
    ),
    "cohort.relative_counts": lambda: (
        "Shares of each well say nothing of survival, which needs numbers of cells."
    ),
}
