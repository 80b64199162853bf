"""What partial data can show: relative counts, totals, non-dividing cells, missing generations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lymphofit.analyses.fit.data_checks import compute_last_generation_fraction
from lymphofit.analyses.fit.estimate_text import ESTIMATE_FIELDS
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.findings import Finding, Level
from lymphofit.inference.estimate import AT_BOUND, LOCKED, OK, UNIDENTIFIED, Estimate, Interval
from lymphofit.response import ResponseModel

_MAX_SURVIVAL_FINDINGS = 3  # more non-dividing conditions than this get one finding together
# With a smaller fraction of cells in the last generation, pooling moves timers by a few per cent.
_WARNING_FRACTION = 0.3


def build_scope(subset: Sequence[Estimate], estimates: Sequence[Estimate]) -> dict[str, Any]:
    """Return the values of a finding that applies to `subset`, out of all `estimates`."""
    conditions = [estimate.condition for estimate in subset]
    return {"conditions": conditions, "condition_count": len(estimates)}


def restrict_estimate(plan: FitPlan, estimate: Estimate) -> Estimate:
    """Flag the parameters of `estimate` that are unobservable, or that the model constrained."""
    values, uncertainty = plan.model.constrain_values(estimate.values), estimate.uncertainty
    status = list(estimate.status)
    intervals = list(uncertainty.intervals) if uncertainty else []
    for index, name in enumerate(plan.model.names):
        if name in plan.unobservable:
            low, high = estimate.bounds[:, index].tolist()
            status[index] = UNIDENTIFIED
            if intervals:
                intervals[index] = Interval(low, high, True, True)
        elif values[index] != estimate.values[index] and status[index] != LOCKED:
            status[index] = AT_BOUND
            if intervals and intervals[index].lower > values[index]:
                intervals[index] = intervals[index]._replace(lower=float(values[index]))
    if uncertainty:
        uncertainty = replace(uncertainty, intervals=tuple(intervals))
    return replace(estimate, values=values, status=tuple(status), uncertainty=uncertainty)


def is_non_dividing(model: ResponseModel, estimate: Estimate) -> bool:
    name = model.response_parameter
    return name is not None and estimate.values[model.names.index(name)] == 0


def describe_scope(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    """Yield the answers for non-dividing conditions, totals and relative counts."""
    model, is_relative = plan.model, plan.observations.relative_total
    non_dividing = [estimate for estimate in estimates if is_non_dividing(model, estimate)]
    if len(non_dividing) > _MAX_SURVIVAL_FINDINGS or (non_dividing and is_relative):
        yield Finding("fit.non_dividing", "answer", **build_scope(non_dividing, estimates))
    else:
        yield from (_describe_survival(plan, estimate, estimates) for estimate in non_dividing)
    dividing = [estimate for estimate in estimates if not is_non_dividing(model, estimate)]
    if totals := [estimate for estimate in dividing if plan.has_totals_only(estimate.condition)]:
        statuses = dict(zip(model.names, np.transpose([fit.status for fit in totals]), strict=True))
        labels = [
            group.label
            for group in model.parameter_groups
            if not model.get_parameter(group.centre).refinement
            and not {OK, LOCKED}.issuperset(statuses[group.centre])
        ]
        scope = build_scope(totals, estimates)
        yield Finding("fit.totals_only", "answer", undetermined=labels, **scope)
    if is_relative:
        yield Finding("fit.relative_counts", "answer")


def _describe_survival(plan: FitPlan, estimate: Estimate, estimates: Sequence[Estimate]) -> Finding:
    model, uncertainty = plan.model, estimate.uncertainty
    values = dict(zip(model.names, estimate.values.tolist(), strict=True))
    inactive = model.find_inactive_parameters(values)
    name = next(timer.centre for timer in model.timers if timer.centre not in inactive)
    index = model.names.index(name)
    interval = uncertainty.intervals[index] if uncertainty else Interval(np.nan, np.nan)
    row = values[name], *map(float, interval[:2]), estimate.status[index], interval.open_sides
    return Finding(
        "fit.survival",
        "answer",
        has_totals_only=plan.has_totals_only(estimate.condition),
        average=model.parameters[index].meaning.split()[0].lower(),
        row=dict(zip(ESTIMATE_FIELDS, row, strict=True)),
        **build_scope([estimate], estimates),
    )


def check_last_generation(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    """Report whether the last generation was taken as pooled, unless it clearly is."""
    observations = plan.observations
    fitted = [observations.conditions[estimate.condition] for estimate in estimates]
    if unpooled := next((samples for samples in fitted if not samples.pooled), None):
        yield Finding("fit.last_generation_unpooled", "answer", generation=unpooled.generations[-1])
    elif observations.last_pooled is None and plan.model.is_lymphocyte_model:
        marked = observations.experiment.pooled
        unmarked = [samples for samples in fitted if samples.condition not in marked]
        largest = max(unmarked, key=compute_last_generation_fraction, default=None)
        if largest and (fraction := compute_last_generation_fraction(largest)):
            level: Level = "warning" if fraction > _WARNING_FRACTION else "note"
            values = {"generation": largest.generations[-1], "fraction": fraction}
            yield Finding("fit.last_generation_ambiguous", level, **values)
