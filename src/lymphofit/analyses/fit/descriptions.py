"""Findings that state the main estimates of a fit without a control."""

from collections.abc import Iterator

import pandas as pd

from lymphofit.analyses.fit.estimate_text import (
    ESTIMATE_FIELDS,
    describe_parameter,
    select_headline_parameters,
)
from lymphofit.findings import Finding
from lymphofit.inference.estimate import LOCKED
from lymphofit.response import ResponseModel

_MAX_PARAMETER_COUNT = 3  # in one sentence


def describe_estimates(model: ResponseModel, parameters: pd.DataFrame) -> Iterator[Finding]:
    """Yield one condition's main estimates, or their ranges over all conditions.

    `parameters` is a table from `add_display_columns`.
    """
    count = parameters["condition"].nunique()
    is_usable = (parameters["status"] != LOCKED) & (parameters["open"] != "both")
    is_usable &= parameters["has_value"] | (count == 1)
    entries: list[dict] = []
    outliers = []
    for parameter in select_headline_parameters(model, parameters):
        is_selected = parameters["parameter"] == parameter.name
        rows, entry = parameters[is_selected & is_usable], describe_parameter(parameter)
        if len(rows) <= count / 2 or len(entries) == _MAX_PARAMETER_COUNT:
            continue  # the range of a minority would mislead
        if count == 1:
            entries.append(entry | {"row": rows[ESTIMATE_FIELDS].to_dict("records")[0]})
            continue
        low, high = rows["estimate"].agg(["min", "max"]).tolist()
        entries.append(entry | {"range": (low, high), "count": len(rows)})
        # An omitted condition is named if its limit, lock or bound is outside the range.
        omitted = parameters[is_selected & ~is_usable].set_index("condition")[ESTIMATE_FIELDS]
        lower, upper = (omitted[side].fillna(omitted["estimate"]) for side in ("lower", "upper"))
        if outside := omitted[(lower > high) | (upper < low)].to_dict("index"):
            outliers.append(Finding("fit.outside_range", "answer", **entry, rows=outside))
    if not entries:
        yield Finding("fit.undetermined", "answer")
    elif count == 1:
        yield Finding("fit.estimates", "answer", parameters=entries)
    else:
        yield Finding("fit.estimate_ranges", "answer", parameters=entries, condition_count=count)
    yield from outliers
