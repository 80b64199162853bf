"""The text of each finding of `fit`."""

from collections.abc import Mapping, Sequence
from math import inf, isfinite, isnan
from typing import Any

from lymphofit.analyses.fit.estimate_text import format_estimate
from lymphofit.analyses.variance import messages as variance
from lymphofit.counts.summary import format_omissions
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import (
    capitalise,
    count_extra_digits,
    format_count,
    format_list,
    format_number,
    format_quantity,
)
from lymphofit.inference.intervals import METHODS
from lymphofit.labels import Command, Setting, Text, join_text

type Values = Mapping[str, Any]

LARGE_RATIO = 2  # from this ratio on, a change is stated as a factor and not in per cent
_MAX_CLAUSE_COUNT = 3  # changes in one sentence
_LIMIT_PREFIXES = {"": "", "lower": "at least ", "upper": "at most "}
_CAVEATS = {
    "fit.not_converged": "the fit did not converge{conditions}",
    "fit.poor_fit": "the model follows the data poorly{conditions}",
    "fit.model_contradicted": "the data contradict {model}{conditions}",
    "fit.narrow_intervals": "the intervals are too narrow",
}
_REFERENCE_REASONS = {
    "vehicle": "the vehicle",
    "control": "by its name",
    "lowest_dose": "the lowest dose",
    "first": "the first stimulated condition",
}
_IDENTIFIABILITY_STATES = {
    "user_bound": "is held at {bounds} by your own bound, not by the data",
    "lower_bound": "sits on its lower bound",
    "upper_bound": "sits on its upper bound",
    "no_limits": "is not determined by the data{remark}",
    "no_lower_limit": "has no lower limit{remark}",
    "no_upper_limit": "has no upper limit{remark}",
    "second_optimum": "has a second value that fits as well",
    "wide_interval": "is hardly determined",
}


def format_scope(conditions: Sequence[str], condition_count: int) -> str:
    """Return the suffix of a claim on `conditions`, out of `condition_count` fitted ones."""
    if condition_count == 1:
        return ""
    if len(conditions) == condition_count:
        return " in every condition"
    return f" in {format_list(conditions, 3)}"


def format_in_conditions(*names: str, max_count: int = 3) -> str:
    """Return `names` with a preposition: "in WT", but "at 10 nM"."""
    return f"{'at' if names[0][:1].isdigit() else 'in'} {format_list(names, max_count)}"


def format_value_pair(treated: Values, control: Values, unit: str, suffix: str = "") -> list[str]:
    """Format the `value` of both, with enough digits to differ. `suffix` follows a `limit`."""
    digits = count_extra_digits(treated["value"], control["value"])
    return [
        f"{_LIMIT_PREFIXES[side['limit']]}{format_quantity(side['value'], unit, digits)}"
        f"{side['limit'] and suffix}"
        for side in (treated, control)
    ]


def format_study_advice(unit: str) -> Text:
    return (
        t"To compare groups with each {unit} as one unit of evidence, use {Command('study')} with "
        t"{Setting('by')}, {Setting('control')} and {Setting('unit', unit)}."
    )


def _format_direction(change: Values) -> str:
    direction = "higher" if change["increases"] else "lower"
    claim = change["phrase"] or f"{change['subject']} is {direction}"
    if treatment := change["treatment"]:
        return f"{claim} with {'the treatment' if treatment == 'dose' else treatment}"
    return f"{claim} {format_in_conditions(*change['conditions'])}"


def _format_directions(changes: Sequence[Values]) -> str:
    text = "; ".join(map(_format_direction, changes[:_MAX_CLAUSE_COUNT]))
    omitted_count = len(changes) - _MAX_CLAUSE_COUNT
    return f"{text}; and {omitted_count} more" if omitted_count > 0 else text


def _format_percent_change(ratio: float) -> str:
    """Use decimals where a whole number would read as 0% or as a loss of 100%."""
    change = abs(ratio - 1)
    return f"{change:.{2 if change <= 0.005 or ratio <= 0.005 else 0}%}"


def _format_effect_size(ratio: float, lower: float, upper: float, increases: bool) -> str:
    """Format `ratio` with its interval, which can be narrower than those of the two values."""
    if isnan(ratio):
        return ""
    numbers = (ratio, lower, upper) if increases else (ratio, upper, lower)
    is_closed = 0 < lower <= upper < inf
    is_large = numbers[1] >= LARGE_RATIO or (is_closed and ratio >= LARGE_RATIO)
    size, nearer, farther = map(format_number if is_large else _format_percent_change, numbers)
    comparison = "times that" if is_large else "more" if increases else "less"
    if is_closed:
        return f" ({size} {comparison}; 95% interval {nearer} to {farther})"
    return f" (at least {nearer} {comparison}, with 95% confidence)"


def _format_change(change: Values) -> str:
    treated, control = change["treated"], change["control"]
    value, control_value = format_value_pair(treated, control, change["unit"])
    if change["phrase"]:
        value = f"{change['subject']} is {value}"
    if change["treatment"] or len(change["conditions"]) > 1:
        value += f" {format_in_conditions(treated['condition'])}"
    size = _format_effect_size(*(change[key] for key in ("ratio", "lower", "upper", "increases")))
    return (
        f"{_format_direction(change)}: {value}, against {control_value} "
        f"{format_in_conditions(control['condition'])}{size}"
    )


def _format_clear_change(misses_top_dose: bool, lower_doses: Sequence[str], **change: Any) -> str:
    text = capitalise(f"{_format_change(change)}.", change["parameter"])
    if misses_top_dose:
        return f"{text} It is not clear at the top dose, so it may be no trend."
    if lower_doses:
        return f"{text} This is clear {format_in_conditions(*lower_doses, max_count=6)} too."
    return text


def _format_cell_ratio(conditions: Sequence[str], control: str, largest: Values) -> str:
    location = f" {format_in_conditions(largest['condition'])}" if len(conditions) > 1 else ""
    ratio, lower, upper = (format_number(largest[key]) for key in ("ratio", "lower", "upper"))
    return (
        f"numbers {format_in_conditions(*conditions)} differ from {control}: {ratio} times as many "
        f"at {largest['time']:g} h{location} (95% interval {lower} to {upper})"
    )


def _format_no_change(conditions: Sequence[str], control: str, undetectable: float) -> str:
    text = f"No clear difference from {control} was found in {format_list(conditions, 3)}."
    caveat = f" Changes of up to about {undetectable:.0%} could have gone unseen."
    return text + caveat if isfinite(undetectable) else text


def _format_estimates(parameters: Sequence[Values]) -> str:
    clauses, label = [], "95% interval "  # only the first two-sided interval is labelled
    for parameter in parameters:
        row = parameter["row"]
        value = format_estimate(**row, unit=parameter["unit"], label=label)
        clauses.append(f"{parameter['subject']} is {value}")
        label = label if row["open"] or isnan(row["lower"]) else ""
    return capitalise(f"{format_list(clauses)}.", parameters[0]["parameter"])


def _format_ranges(parameters: Sequence[Values], condition_count: int) -> str:
    clauses = []
    for parameter in parameters:
        span, count = dict.fromkeys(map(format_number, parameter["range"])), parameter["count"]
        clause = f"{parameter['subject']} is {' to '.join(span)} {parameter['unit']}".strip()
        clauses.append(f"{clause} (in {count} of them)" if count < condition_count else clause)
    return f"Across {condition_count} conditions, {format_list(clauses)}."


def _format_outliers(parameter: str, subject: str, unit: str, rows: Mapping[str, Values]) -> str:
    cases = [
        f"{format_in_conditions(condition)} ({format_estimate(**row, unit=unit)})"
        for condition, row in rows.items()
    ]
    return capitalise(f"{subject} is outside that range {format_list(cases, 4)}.", parameter)


def _format_survival(has_totals_only: bool, average: str, row: Values, **scope: Any) -> str:
    claim = "Total cells never rise, so they are taken not to divide"
    claim = claim if has_totals_only else "Cells do not divide"
    hours = format_estimate(**row, unit="h")
    return f"{claim}{format_scope(**scope)}: their {average} time to death is {hours}."


def _format_totals_only(undetermined: Sequence[str], **scope: Any) -> str:
    text = f"Total cells alone give the growth curve and its peak{format_scope(**scope)}"
    if undetermined:
        return f"{text}, but not the {format_list(undetermined)}. Counts by generation would."
    return f"{text}; the timers rest on the model's shape, and generations would test it."


def _format_caveat(reasons: Mapping[str, Values]) -> str:
    clauses = [
        _CAVEATS[code].format(
            model=values.get("model"),
            conditions=values and format_scope(values["conditions"], values["condition_count"]),
        )
        for code, values in reasons.items()
    ]
    return f"Do not rely on this yet: {format_list(clauses)}."


def _format_convergence(
    model: str,
    noise: str,
    converged: bool,
    unconfirmed: Sequence[str],
    error_range: Sequence[float],
    worst: Values,
    condition_count: int,
) -> Text:
    remark = (
        t", but only one search reached it{format_scope(unconfirmed, condition_count)}; more "
        t"{Setting('starts')} would tell whether a better one exists"
    )
    errors = " to ".join(dict.fromkeys(f"{error:.0%}" for error in error_range))
    group = f"generation {worst['group']}" if worst["is_generation"] else worst["group"]
    return (  # the usual range is that of public workbooks
        t"The fit of {model} under {noise} {'converged' if converged else 'was cut short'}"
        t"{remark if unconfirmed else ''}. It misplaces {errors} of the cells (5% to 20% is "
        t"usual). Its largest miss, {format_number(worst['misfit'])} times the scatter of wells, "
        t"is {group} at {worst['time']:g} h{format_scope([worst['condition']], condition_count)}."
    )


def _format_state(state: str, user_bounds: Sequence[float], **scope: Any) -> str:
    bounds = " and ".join(map(format_number, user_bounds))
    remark = bounds and f" (your own bound ends its interval at {bounds})"
    text = _IDENTIFIABILITY_STATES[state].format(bounds=bounds, remark=remark)
    return text + format_scope(**scope)


def _format_unidentified(parameter: str, label: str, cases: Sequence[Values], advice: str) -> str:
    subject = parameter if label == parameter else f"The {label} ({parameter})"
    states = "; ".join(_format_state(**case) for case in cases)
    return f"{subject} {states}.{advice and f' What would help: {advice}.'}"


def format_wells(
    well_range: Sequence[int],
    pooled_columns: Sequence[str],
    left_out: Sequence[str],
    omitted: Mapping[str, int],
    exclusions: Sequence[str],
) -> Text:
    """Return the sentences of a design line on what was pooled and what was left out."""
    pooling: Text = "Pooled: nothing, with one well per harvest."
    if well_range[1] > 1:
        sizes = " to ".join(map(str, dict.fromkeys(well_range)))
        columns = format_list(map(repr, pooled_columns))
        across = t", across {columns} ({Setting('factor')} keeps a column's values apart)"
        pooling = t"Pooled: the {sizes} wells of each harvest{across if columns else ''}."
    parts = [format_truncated_list(map(repr, left_out)), format_omissions(omitted)]
    parts += [format_truncated_list((f"the wells of ({wells})" for wells in exclusions), 3)]
    return t"{pooling} Left out: {'; '.join(filter(None, parts)) or 'nothing'}."


def _format_design(
    conditions: Sequence[str],
    unit: str | None,
    unit_count: int,
    reference: str | None,
    reason: str | None,
    **wells: Any,
) -> Text:
    subject = (
        f"{format_count(len(conditions), 'condition')} ({format_truncated_list(conditions, 4)})"
    )
    scope = "fitted as one experiment: the intervals leave out how donors or repeats differ"
    if unit:
        scope = f"with {unit_count} values of {unit!r}, each fitted as a culture of its own"
    comparison: Text = ""
    if reason == "named":
        comparison = f"The control is {reference}."
    elif reason:
        choice = t"{_REFERENCE_REASONS[reason]}; {Setting('control')} names another"
        comparison = t"The control is {reference}, {choice}."
    return join_text([f"{subject}, {scope}.", comparison, format_wells(**wells)])


MESSAGES: Messages = {
    **variance.MESSAGES,
    "fit.design": _format_design,
    # Differences from a control.
    "fit.change": _format_clear_change,
    "fit.further_changes": lambda changes: f"Also: {_format_directions(changes)}.",
    "fit.possible_change": lambda test_count, **change: (
        f"No change is certain, but possibly {_format_change(change)}. Among {test_count} "
        "comparisons, that may be chance."
    ),
    "fit.further_possible_changes": lambda changes, test_count: (
        f"Possible, but among {test_count} comparisons it may be chance: "
        f"{_format_directions(changes)}."
    ),
    "fit.cell_number_change": lambda **values: (
        f"Cell {_format_cell_ratio(**values)}. The change cannot be pinned on one timer: it could "
        "lie in division or in death."
    ),
    "fit.possible_cell_number_change": lambda **values: (
        f"No change is certain, but possibly cell {_format_cell_ratio(**values)}."
    ),
    "fit.timer_change": lambda label, conditions, control: (
        f"The {label} differs from {control} in {format_list(conditions, 3)}, though it is unclear "
        "whether in its centre or its spread."
    ),
    "fit.no_change": _format_no_change,
    "fit.interaction_untested": lambda: (
        t"Whether the treatments interact is not tested here: {Command('combine')} tells."
    ),
    # Estimates, where there is no control.
    "fit.estimates": _format_estimates,
    "fit.estimate_ranges": _format_ranges,
    "fit.outside_range": _format_outliers,
    "fit.undetermined": lambda: "These data leave the model's main parameters undetermined.",
    # Data that show only part of the response.
    "fit.non_dividing": lambda **scope: (
        f"Cells do not divide{format_scope(**scope)}, so no time of division is fitted."
    ),
    "fit.survival": _format_survival,
    "fit.totals_only": _format_totals_only,
    "fit.relative_counts": lambda: (
        "Survival cannot be known from these data: they are shares of each well, and death shows "
        "only in numbers of cells. The responding fraction, which depends on it, is rough. "
        "Counting beads, or each well's total, would give both."
    ),
    "fit.last_generation_unpooled": lambda generation: (
        t"The last generation is read as generation {generation} alone, with later ones left out "
        t'of the counts. If it does hold them, head it "{generation}+" or give '
        t"{Setting('last_pooled', True)}."
    ),
    "fit.last_generation_ambiguous": lambda generation, fraction: (
        t"Generation {generation} holds up to {fraction:.0%} of the cells, and is read as "
        t"{generation} or more, though the data leave that open. If later ones were left out, give "
        t'{Setting("last_pooled", False)}; if not, head it "{generation}+".'
    ),
    # Reasons not to rely on the headline.
    "fit.unreliable": _format_caveat,
    "fit.not_converged": lambda **scope: (
        f"The fit did not converge{format_scope(**scope)}. Lock or share the parameters that have "
        "no limits."
    ),
    "fit.poor_fit": lambda **scope: (
        t"The model follows the data poorly{format_scope(**scope)}. Look at the figures, and try "
        t"{Command('compare')}."
    ),
    "fit.model_contradicted": lambda model, extended_model, reduction, **scope: (
        t"The data contradict {model}{format_scope(**scope)}, so its timers may be biased. With "
        t"cells that never respond and division times that vary, the misfit is {reduction:.0%} "
        t"smaller: use {Setting('model', extended_model)}."
    ),
    "fit.narrow_intervals": lambda: (
        f"The intervals come from {METHODS['wells']}. That ignores the model's own error and makes "
        "them far too narrow: use them only to compare with that work."
    ),
    # Other diagnostics.
    "fit.condition_failed": lambda conditions, cause: (
        f"{format_list(conditions)} {'was' if len(conditions) == 1 else 'were'} not fitted. {cause}"
    ),
    "fit.pseudoreplication": lambda unit: (
        t"These ratios compare single cultures, and cannot tell a treatment's effect from the "
        t"differences between one {unit} and the next. {format_study_advice(unit)}"
    ),
    "fit.convergence": _format_convergence,
    "fit.unidentified": _format_unidentified,
    "fit.unidentified_refinements": lambda labels: (
        f"As usual, the data say little of {format_list(f'the {label}' for label in labels)}; the "
        "other intervals allow for that."
    ),
    "fit.noise_law_assumed": lambda alpha, beta: (
        t"There are too few replicates to measure the noise law, so variance = {alpha:.3g} × "
        t"mean^{beta:.3g} is assumed. {Setting('beta')} sets the exponent."
    ),
    "fit.precursors_shared": lambda parameters: (
        t"Conditions with the very same time-0 wells start from the same number of cells: they "
        t"share {format_truncated_list(parameters)}, and those wells count once. "
        t"{Setting('share_n0', False)} gives each its own."
    ),
    "fit.precursors_not_shared": lambda parameters: (
        "Time-0 wells that stand under several conditions count once, but each condition has its "
        f"own {format_truncated_list(parameters)}: there are too many sets of such conditions to "
        "share it in one joint fit."
    ),
    "fit.format_1_defaults": lambda: (
        "This fit has the defaults of lymphofit 0.1, which come from format_version = 1 in a "
        "settings file or from a fit that 0.1 saved. For the current defaults, remove that line."
    ),
}
