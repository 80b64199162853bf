"""The text of each finding of `compare`."""

from collections.abc import Sequence
from typing import Any

from lymphofit.analyses.fit import messages as fit
from lymphofit.analyses.fit.messages import (
    Values,
    format_in_conditions,
    format_scope,
    format_value_pair,
)
from lymphofit.findings import Messages
from lymphofit.formatting import capitalise, format_list, format_number


def _format_labels(labels: Sequence[str]) -> str:
    return format_list((f"the {label}" for label in labels), max_count=None)


def _format_claim(claim: str, conditions: Sequence[str], model: str) -> str:
    return f"{format_list(conditions, 4)} {claim}, going by {model}."


def _format_differences(labels: Sequence[str], any_of: Sequence[str], **values: Any) -> str:
    clauses = [_format_labels(labels)] if labels else []
    clauses += [f"at least one of {_format_labels(any_of)}"] if any_of else []
    return _format_claim(f"differ in {', and in '.join(clauses)}", **values)


def _format_direction(treated: Values, control: Values, is_largest: bool, **change: Any) -> str:
    value, control_value = format_value_pair(treated, control, change["unit"], " (a bound)")
    text = (
        f"{change['phrase']} {format_in_conditions(treated['condition'])} than "
        f"{format_in_conditions(control['condition'])}"
        f"{', the largest difference' if is_largest else ''}: {change['subject']} is {value} "
        f"against {control_value}."
    )
    return capitalise(text, change["parameter"])


def _format_constraint(parameter: str, bounds: Sequence[float], **scope: Any) -> str:
    values = " or ".join(dict.fromkeys(map(format_number, bounds)))
    state = f"on your bound of {values}" if bounds else "locked"
    return f"{parameter} is {state}{format_scope(**scope)}"


def _format_constraints(constraints: Sequence[Values]) -> str:
    clauses = dict.fromkeys(_format_constraint(**constraint) for constraint in constraints)
    return (
        "The ranking depends on your own locks and bounds, which are assumptions and not "
        f"findings: {'; '.join(clauses)}."
    )


MESSAGES: Messages = {
    "fit.design": fit.MESSAGES["fit.design"],
    # Headlines.
    "compare.best_model": lambda label: f"{label} describes these counts best.",
    "compare.differences": _format_differences,
    "compare.no_difference": lambda labels, **values: _format_claim(
        f"show no difference in {_format_labels(labels)}", **values
    ),
    "compare.not_comparable": lambda labels, **values: _format_claim(
        f"cannot be compared in {_format_labels(labels)} within your own bounds", **values
    ),
    "compare.best_sharing": lambda label, **values: _format_claim(
        f"fit best with {label}", **values
    ),
    # Further answers on sharing.
    "compare.direction": _format_direction,
    "compare.shared": lambda labels, conditions, condition_count: (
        "One value serves "
        f"{'them all' if len(conditions) == condition_count else format_list(conditions, 4)} for "
        f"{_format_labels(labels)}."
    ),
    "compare.bounds_prevent_test": lambda labels: (
        f"Your own bounds prevent a test of {_format_labels(labels)}."
    ),
    "compare.untested": lambda labels: (
        f"Left free to differ, but not tested: {_format_labels(labels)}."
    ),
    # Warnings.
    "compare.not_converged": lambda labels: (
        f"These did not converge, and may deserve better: {'; '.join(labels[:4])}."
    ),
    "compare.model_excluded": lambda model: (
        f"{model} is not ranked, as it could not be fitted to the same conditions."
    ),
    "compare.untestable": lambda: (
        "A parameter with fewer than two separate estimates is not tested for a difference: it is "
        "locked, the cells do not divide, or the conditions have the same time-0 wells."
    ),
    "compare.condition_failed": lambda condition, cause: f"{condition} was not fitted. {cause}",
    "compare.constrained": _format_constraints,
    # The ranking.
    "compare.clear_lead": lambda runner_up, gap: (
        f"That is a clear lead: the next best, {runner_up}, is {gap:,.1f} behind in BIC."
    ),
    "compare.no_clear_lead": lambda runner_up, gap, weight: (
        f"There is no clear lead: the next best, {runner_up}, is {gap:,.1f} behind in BIC. The "
        f"best has {weight:.0%} of the support."
    ),
    "compare.aicc_disagrees": lambda label: (
        f"AICc, which charges less per parameter, prefers {label}."
    ),
    "compare.scored_as_ssr": lambda: (
        "Log-normal fits are scored under SSR, since their own likelihood is that of capped counts."
    ),
    "compare.epsilon_sensitivity": lambda median_change, max_change, label: (
        "With the noise of near-empty samples (ε) a quarter to four times as large, the timers "
        f"move by {median_change:.1%} typically and {max_change:.1%} at most (the {label})."
    ),
}
