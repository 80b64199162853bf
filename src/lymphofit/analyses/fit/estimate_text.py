"""Headings and display text for parameters and their estimates."""

from collections.abc import Iterable
from math import inf, isnan

import pandas as pd

from lymphofit.formatting import capitalise, format_interval, format_quantity
from lymphofit.inference.estimate import AT_BOUND, LOCKED, OK, UNIDENTIFIED, Interval
from lymphofit.response import Parameter, ResponseModel

ESTIMATE_COLUMNS = ("Parameter", "Estimate (95% interval)", "Name in options")
ESTIMATE_FIELDS = ["estimate", "lower", "upper", "status", "open"]  # what `format_estimate` takes


def format_heading(parameter: Parameter) -> str:
    """Return the heading of a column or a panel, as in "Time to death (h)"."""
    has_unit = parameter.unit and parameter.unit not in parameter.label.split()
    label = capitalise(parameter.label, parameter.name)
    return f"{label} ({parameter.unit})" if has_unit else label


def format_headings(parameters: Iterable[Parameter]) -> dict[str, str]:
    return {parameter.name: format_heading(parameter) for parameter in parameters}


def describe_parameter(parameter: Parameter) -> dict[str, str]:
    """Return a finding's values for `parameter`. A `subject` is "the median time to death"."""
    article = "the median" if parameter.meaning.startswith("Median") else "the"
    has_label = parameter.label != parameter.name
    subject = f"{article} {parameter.label}" if has_label else parameter.name
    return {"parameter": parameter.name, "subject": subject, "unit": parameter.unit}


def get_free_parameters(parameters: pd.DataFrame) -> set[str]:
    """Return the names of the `parameters` that are not locked in every condition."""
    return set(parameters.loc[parameters["status"] != LOCKED, "parameter"])


def select_headline_parameters(model: ResponseModel, parameters: pd.DataFrame) -> list[Parameter]:
    """Return the main parameters among those that are free in the table `parameters`."""
    return select_main_parameters(model, get_free_parameters(parameters))


def select_main_parameters(model: ResponseModel, names: set[str]) -> list[Parameter]:
    """Return the group centres among `names`, less refinements; if there are none, all `names`."""
    centres = [model.get_parameter(group.centre) for group in model.parameter_groups]
    main = [centre for centre in centres if centre.name in names and not centre.refinement]
    return main or [parameter for parameter in model.parameters if parameter.name in names]


def format_estimate(
    estimate: float,
    lower: float,
    upper: float,
    status: str,
    open: str,
    unit: str = "",
    label: str = "",
) -> str:
    """Format a row of `FitResult.parameters`, omitting any number that the data do not support.

    `label` precedes the limits of a two-sided interval.
    """
    if status == LOCKED:
        return f"{format_quantity(estimate, unit)}, locked"
    if open == "both":
        return "not determined"
    if open and status in (UNIDENTIFIED, AT_BOUND):
        prefix, limit = ("at least", lower) if open == "above" else ("at most", upper)
        return f"{prefix} {format_quantity(limit, unit)}"
    if status == AT_BOUND and isnan(lower):
        return f"{format_quantity(estimate, unit)}, on a bound"
    lower, upper = -inf if open == "below" else lower, inf if open == "above" else upper
    return format_interval(estimate, lower, upper, unit, label)


def format_derived(estimate: float, lower: float, upper: float) -> str:
    """Format a ratio or a quantity, whose open limits are infinite, as `format_estimate` does."""
    sides = Interval(lower, upper, lower == -inf, upper == inf).open_sides
    return format_estimate(estimate, lower, upper, UNIDENTIFIED if sides else OK, sides)


def add_display_columns(model: ResponseModel, parameters: pd.DataFrame) -> pd.DataFrame:
    """Add `text` to `FitResult.parameters`, and `has_value`, which is False for a mere limit.

    For a fraction, 1 is a value: neither an open limit nor a bound.
    """
    fractions = [parameter.name for parameter in model.parameters if parameter.fraction]
    is_fraction, status = parameters["parameter"].isin(fractions), parameters["status"]
    ends_at_one = is_fraction & (parameters["open"] == "above") & (parameters["upper"] == 1)
    sides = parameters["open"].mask(ends_at_one, "")
    is_one = is_fraction & (status == AT_BOUND) & (parameters["estimate"].round(3) == 1)
    status = status.mask(is_one & (sides == ""), OK)
    is_one_sided = (sides != "") & status.isin([UNIDENTIFIED, AT_BOUND])
    has_value = ~is_one_sided & ~((status == AT_BOUND) & parameters["lower"].isna())
    rows = parameters.assign(open=sides, status=status, has_value=has_value)
    columns = (rows[name] for name in ESTIMATE_FIELDS)
    return rows.assign(text=list(map(format_estimate, *columns, strict=True)))


def build_overview_table(model: ResponseModel, parameters: pd.DataFrame) -> pd.DataFrame:
    """Return a row per condition, or a row per free parameter if there is only one condition."""
    headings = format_headings(model.parameters)
    if parameters["condition"].nunique() == 1:
        free = add_display_columns(model, parameters[parameters["status"] != LOCKED]).itertuples()
        lines = [(headings[row.parameter], row.text, row.parameter) for row in free]
        return pd.DataFrame(lines, columns=ESTIMATE_COLUMNS)
    names = [parameter.name for parameter in select_headline_parameters(model, parameters)]
    rows = add_display_columns(model, parameters[parameters["parameter"].isin(names)])
    wide = rows.pivot(index="condition", columns="parameter", values="text")
    wide = wide.reindex(index=parameters["condition"].unique(), columns=names)
    return wide.rename(columns=headings).rename_axis(index="Condition", columns=None).reset_index()
