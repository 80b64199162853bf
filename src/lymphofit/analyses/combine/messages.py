"""The text of the findings of `combine`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lymphofit.analyses.fit.messages import format_wells
from lymphofit.analyses.multifit import messages as multifit
from lymphofit.analyses.multifit.measures import Measure
from lymphofit.errors import format_name, format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_p_value,
)
from lymphofit.labels import Setting, Text
from lymphofit.metadata.design_columns import pluralise_heading
from lymphofit.stats.messages import format_conditions
from lymphofit.stats.rejections import Rejections, build_rejection_messages

CELL_COUNT = Measure(
    "cells", "number of cells", "cells", "there are more cells", "there are fewer cells", 1.0
)
_MIN_LOG_EFFECT = 0.1  # a smaller expected change in the cell count has no meaningful direction
_ADD_CONDITION = "Give its counts, and its row in the design."


class Departure(NamedTuple):
    """The values of one departure in a finding: a row of `Combination.departures`."""

    measure: Measure
    condition: str
    parameter: str
    control: float
    expected: float
    measured: float
    ratio: float
    lower: float
    upper: float
    p: float
    p_adjusted: float

    def format_claim(self, test: str) -> str:
        change = f"{self.measure.describe_change(self.ratio > 1)} than expected"
        ratio = multifit.format_ratio(self.ratio, self.lower, self.upper)
        return f"{', '.join(filter(None, [change, self._format_detail()]))} ({ratio}; {test})"

    def _format_detail(self) -> str:
        if self.measure.is_fraction and self.lower == 0 and self.upper < 1:
            values = self.upper * self.expected, self.expected
            return multifit.format_value_pair(self.measure, *values, qualifiers=("at most", ""))
        if self.measure != CELL_COUNT:
            if self.lower == 0 or self.upper == np.inf:  # either value may be a bound of the fit
                return ""
            return multifit.format_value_pair(self.measure, self.measured, self.expected)
        if abs(np.log(self.expected / self.control)) < _MIN_LOG_EFFECT:
            return ""
        is_synergy = (self.ratio > 1) == (self.expected > self.control)
        kind = "synergy, a stronger" if is_synergy else "antagonism, a weaker"
        return f"which is {kind} effect than their sum"


def format_departures(condition: str, departures: Sequence[Mapping[str, Any]]) -> str:
    rows = (Departure(**values) for values in departures)
    texts = (row.format_claim(f"adjusted {format_p_value(row.p_adjusted)}") for row in rows)
    return f"In {condition}, {', and '.join(texts)}."


def format_possible_departure(test_count: int, **values: Any) -> str:
    row = Departure(**values)
    test = multifit.format_unadjusted_p(row.p, row.p_adjusted, test_count)
    return f"Possibly, in {row.condition}, {row.format_claim(test)}."


def format_accuracy(error: float, fit_error: float, interacts: bool) -> str:
    return (
        f"Generation by generation, the predictions are off by {error:.0%}, and a fit to the "
        f"combinations' own counts by {fit_error:.0%}."
    ) + (" An interaction widens that gap." if interacts else "")


def _format_treatments(treatments: Sequence[str]) -> str:
    return format_list(map(multifit.capitalise_name, treatments))


def _format_ratios(count: int, ratios: Sequence[float], lower: float, upper: float) -> str:
    if not ratios:
        return f" in {format_count(count, 'combination')}"
    span = " to ".join(dict.fromkeys(f"{ratio:.2f}" for ratio in (min(ratios), max(ratios))))
    return (
        f": {span} times the predicted cells over the harvests, in "
        f"{format_count(len(ratios), 'combination')} "
        f"(95% limits {format_number(lower)} to {format_number(upper)})"
    )


def _format_confounding(column: str) -> str:
    return (
        f"A combination, its control and its single treatments are not all of one {column}, so an "
        f"interaction cannot be told from a difference between {pluralise_heading(column)}."
    )


def _describe_confounding_column(column: str, labels: Mapping[str, str]) -> tuple[str, Text]:
    values = format_list(f"{label or 'blank'} in {name!r}" for name, label in labels.items())
    return (
        f"It differs from its control and its single treatments in {column!r} too ({values}), so "
        "an interaction cannot be told from an effect of that.",
        t"Compare cultures with the same {column}. If that column is only a label, give "
        t"{Setting('ignore', column)}.",
    )


def _format_design(
    treatments: Sequence[str],
    measured_count: int,
    combination_count: int,
    grid_columns: Sequence[str],
    grid_count: int,
    controls: Sequence[str],
    **wells: Any,
) -> Text:
    measured = "" if measured_count == combination_count else f", {measured_count} of them measured"
    scope = "one experiment"
    if grid_count > 1:
        columns = format_list(map(repr, grid_columns))
        scope = f"{grid_count} sets that differ in {columns}, each analysed as one experiment"
    return (
        t"{format_count(combination_count, 'combination')} of {format_list(treatments)}{measured}, "
        t"in {scope}. The control is {format_list(controls, 3)}. {format_wells(**wells)}"
    )


# The reasons for which a combination cannot be predicted.
REJECTIONS: Rejections = {
    "combine.control_missing": lambda: (
        "There is no fitted control: a condition with 0 of every treatment.",
        t"{_ADD_CONDITION} An unstimulated one is used only if {Setting('control')} names it.",
    ),
    "combine.component_missing": lambda treatment, amount: (
        f"There is no fitted condition with {treatment} {format_name(amount)} alone.",
        t"{_ADD_CONDITION} If that column is no treatment, give {Setting('ignore', treatment)}.",
    ),
    "combine.mixed_count_units": lambda conditions: (
        f"There are only percentages of {format_conditions(conditions)}, but cells of others.",
        "Give cells for all of them, or percentages for all.",
    ),
    "combine.different_units": lambda column: (
        _format_confounding(column),
        t"If the {column} cannot matter, give {Setting('ignore', column)}.",
    ),
    "combine.confounded": _describe_confounding_column,
}

MESSAGES: Messages = {
    **multifit.MESSAGES,
    **build_rejection_messages("Not predicted", REJECTIONS),
    "combine.amounts_missing": lambda conditions, **_: (
        f"Left out, with no amounts: {format_truncated_list(conditions)}."
    ),
    "combine.design": _format_design,
    "combine.aliased_column": lambda column: (
        f"The column {column!r} changes together with one treatment, and is part of its effect."
    ),
    "combine.different_batches": _format_confounding,
    "combine.fit_failed": lambda conditions, **_: (
        f"These could not be fitted: {format_conditions(conditions, 20)}."
    ),
    "combine.interaction": lambda treatments, count, total: (
        f"{_format_treatments(treatments)} interact in {count} of "
        f"{format_count(total, 'combination')}."
    ),
    "combine.none_measured": lambda count: (
        f"{format_count(count, 'combination')} predicted from the single treatments; none is "
        "measured."
    ),
    "combine.as_expected": lambda treatments, **values: (
        f"{_format_treatments(treatments)} act together as expected from each alone"
        f"{_format_ratios(**values)}."
    ),
    "combine.no_interaction": lambda treatments, **values: (
        f"No interaction of {_format_treatments(treatments)} is established"
        f"{_format_ratios(**values)}."
    ),
    "combine.departures": format_departures,
    "combine.possible_departure": format_possible_departure,
    "combine.predicted_total": lambda condition, time, predicted, lower, upper: (
        f"{condition} should have {format_interval(predicted, lower, upper, 'cells')} at "
        f"{time:g} h."
    ),
    "combine.more_in_report": lambda count: f"The report has {count} more like these.",
    "combine.accuracy": format_accuracy,
    "combine.single_experiment": lambda: (
        "Each test is within one experiment, and leaves out how donors differ."
    ),
}
