"""Findings on the parameters that the data determine poorly."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.scope import build_scope
from lymphofit.findings import Finding
from lymphofit.inference.estimate import AT_BOUND, UNIDENTIFIED, Estimate
from lymphofit.response import Parameter

_SIDES = ("lower", "upper")
_TOLERANCE = 1e-3  # within which an estimate is a fraction of 1, or its neutral value


def check_identifiability(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    """Yield a warning per poorly determined parameter, centres first; a note for refinements."""
    model = plan.model
    centre_indices = {
        model.names.index(name): model.names.index(group.centre)
        for group in model.parameter_groups
        for name in group.parameters[1:]
    }
    refinements, previous_advice = [], set()
    for index in sorted(range(len(model.names)), key=centre_indices.__contains__):
        parameter, centre = model.parameters[index], centre_indices.get(index)
        subsets = defaultdict(list)
        for estimate in estimates:
            # A timer whose centre is undetermined has no known spread either: that is implied.
            is_implied = centre is not None and _is_undetermined(plan, estimate, centre)
            if _is_undetermined(plan, estimate, index) and not is_implied:
                subsets[_classify_estimate(plan, estimate, index)].append(estimate)
        if subsets and parameter.refinement:
            refinements.append(parameter.label)
        elif subsets:
            cases = [
                {"state": state, "user_bounds": bounds, **build_scope(subset, estimates)}
                for (state, bounds), subset in subsets.items()
            ]
            advice = "" if parameter.advice in previous_advice else parameter.advice
            previous_advice.add(advice)
            names = {"parameter": parameter.name, "label": parameter.label}
            yield Finding("fit.unidentified", "warning", **names, cases=cases, advice=advice)
    if refinements:
        yield Finding("fit.unidentified_refinements", "note", labels=refinements)


def is_on_user_bound(plan: FitPlan, estimate: Estimate, index: int) -> bool:
    """Return whether a bound that the user gave, and not the data, sets parameter `index`."""
    if estimate.status[index] != AT_BOUND or _is_on_natural_bound(plan, estimate, index):
        return False
    bound = estimate.bounds[_find_nearest_side(estimate, index), index]
    return bound in get_user_bounds(plan, estimate, plan.model.parameters[index])


def get_user_bounds(plan: FitPlan, estimate: Estimate, parameter: Parameter) -> set[float]:
    """Return the bounds that the user gave to `parameter` in the condition of `estimate`."""
    return {
        bound
        for limits in plan.get_limits(estimate.condition)
        for name, bounds in limits.bounds.items()
        if plan.model.get_parameter(name) is parameter
        for bound in bounds
    }


def _is_undetermined(plan: FitPlan, estimate: Estimate, index: int) -> bool:
    excluded = (*plan.unobservable, plan.model.response_parameter) if plan.unobservable else ()
    if plan.model.names[index] in excluded or plan.has_totals_only(estimate.condition):
        return False  # `describe_scope` reports what such data cannot show
    is_flagged = estimate.status[index] in (AT_BOUND, UNIDENTIFIED)
    return is_flagged and not _is_on_natural_bound(plan, estimate, index)


def _is_on_natural_bound(plan: FitPlan, estimate: Estimate, index: int) -> bool:
    """Return whether the bound is a result in itself, such as that every cell responds."""
    parameter, value = plan.model.parameters[index], estimate.values[index]
    bounds = [parameter.neutral, 1.0 if parameter.fraction else None]
    distances = (abs(value - bound) for bound in bounds if bound is not None)
    return estimate.status[index] == AT_BOUND and min(distances, default=1) < _TOLERANCE


def _find_nearest_side(estimate: Estimate, index: int) -> int:
    return int(np.abs(estimate.bounds[:, index] - estimate.values[index]).argmin())


def _classify_estimate(plan: FitPlan, estimate: Estimate, index: int) -> tuple[str, tuple]:
    """Return how parameter `index` is undetermined, and the user's bounds that take effect."""
    parameter, uncertainty = plan.model.parameters[index], estimate.uncertainty
    bounds = estimate.bounds[:, index].tolist()
    user_bounds = get_user_bounds(plan, estimate, parameter)
    if uncertainty is None or estimate.status[index] == AT_BOUND:
        side = _find_nearest_side(estimate, index)
        if bounds[side] in user_bounds:
            return "user_bound", (bounds[side],)
        return f"{_SIDES[side]}_bound", ()
    interval = uncertainty.intervals[index]
    sides = np.flatnonzero([interval.lower_open, interval.upper_open]).tolist()
    if parameter.fraction and interval.ends_at_one:
        sides = []
    active_bounds = tuple(bounds[side] for side in sides if bounds[side] in user_bounds)
    if len(sides) == 2:
        return "no_limits", active_bounds
    if uncertainty.has_rival[index]:
        return "second_optimum", ()
    return f"no_{_SIDES[sides[0]]}_limit" if sides else "wide_interval", active_bounds
