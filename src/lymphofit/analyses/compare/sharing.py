"""Which parameters differ between conditions, from fits that share different sets of them."""

from collections.abc import Iterator, Sequence
from itertools import product

import pandas as pd

from lymphofit.analyses.compare.constraints import get_free_conditions, is_decided_by_bounds
from lymphofit.analyses.fit.estimate_text import describe_parameter
from lymphofit.analyses.fit.result import FitResult
from lymphofit.findings import Finding
from lymphofit.formatting import count_extra_digits, format_list, format_number
from lymphofit.grouping import group_by
from lymphofit.inference.estimate import AT_BOUND
from lymphofit.metadata.factors import infer_control_condition
from lymphofit.response import ParameterGroup


def format_model_pair(fit: FitResult) -> str:
    return f"{fit.model.title} under {fit.noise.title}"


def drop_equivalent_fits(fits: Sequence[FitResult]) -> tuple[FitResult, ...]:
    """Keep the first of any `fits` whose choices differ only in parameters that cannot vary."""
    groups = group_by(fits, lambda fit: (format_model_pair(fit), _find_unshared(fit)))
    return tuple(first for first, *_ in groups.values())


def tabulate_differences(fits: Sequence[FitResult]) -> pd.DataFrame:
    """Return whether each fit (row) lets each tested group (column) differ between conditions."""
    unshared, tested = [*map(_find_unshared, fits)], _group_tested_parameters(fits).items()
    return pd.DataFrame({label: [names[0] in free for free in unshared] for label, names in tested})


def format_change_labels(differences: pd.DataFrame) -> list[str]:
    """Return a label for each row of a table from `tabulate_differences`."""
    return [
        f"a change in {format_list(differences.columns[row], max_count=None)}"
        if row.any()
        else f"no change in {format_list(differences.columns, max_count=None)}"
        for row in differences.to_numpy()
    ]


def describe_sharing(fits: Sequence[FitResult], differences: pd.DataFrame) -> Iterator[Finding]:
    """Yield which groups differ, between which conditions and in which direction.

    A difference is claimed only if the best choice beat one that lacks it and adds nothing, and
    equality only if it beat one that adds that difference and lacks nothing. Neither is claimed
    where an active user bound could be the cause.
    """
    best, tested = fits[0], _group_tested_parameters(fits)
    bounded = []
    for label, names in tested.items():
        differs = differences[label].tolist()
        pairs = product((best, fits[differs.index(not differs[0])]), names)  # and its best opposite
        if any(is_decided_by_bounds(fit, name, differs[0]) for fit, name in pairs):
            bounded.append(label)
    chosen, *rivals = (set(differences.columns[row]) for row in differences.to_numpy())
    required = sorted((chosen - rival for rival in rivals if rival < chosen), key=len)
    required = [labels for labels in required if labels.isdisjoint(bounded)]
    different = [label for label in tested if {label} in required]
    joint = next((labels for labels in required if labels.isdisjoint(different)), set())
    rejected = set().union(*(rival - chosen for rival in rivals if rival > chosen))
    equal = [label for label in tested if label in rejected and label not in bounded]
    # A condition in which a parameter is locked takes no part in the test of that parameter.
    names = [name for label in equal for name in tested[label] if name in best.model.names]
    free = set(best.conditions).intersection(*(get_free_conditions(best, name) for name in names))
    equal_conditions = [name for name in best.conditions if name in free]
    equal = equal if len(free) > 1 else []

    values = {"conditions": best.conditions, "model": best.model.title}
    if different or joint:
        any_of = [label for label in tested if label in joint]
        yield Finding("compare.differences", "answer", labels=different, any_of=any_of, **values)
    elif bounded:
        yield Finding("compare.not_comparable", "answer", labels=bounded, **values)
    elif equal:
        values["conditions"] = equal_conditions
        yield Finding("compare.no_difference", "answer", labels=equal, **values)
    else:
        label = format_change_labels(differences)[0]
        yield Finding("compare.best_sharing", "answer", label=label, **values)

    control, unshared = infer_control_condition(best.conditions, best.factors), _find_unshared(best)
    groups = {
        group.label: group for group in best.model.parameter_groups if group.centre in unshared
    }
    for label in filter(groups.__contains__, different):
        yield from _describe_direction(best, groups[label], control)
    if (different or joint or bounded) and equal:
        scope = {"conditions": equal_conditions, "condition_count": len(best.conditions)}
        yield Finding("compare.shared", "answer", labels=equal, **scope)
    if (different or joint) and bounded:
        yield Finding("compare.bounds_prevent_test", "answer", labels=bounded)
    if untested := [label for label in groups if label not in (*different, *joint, *bounded)]:
        yield Finding("compare.untested", "answer", labels=untested)


def _find_unshared(fit: FitResult) -> frozenset[str]:
    """Return the parameters that `fit` estimates separately in at least two conditions."""
    free = {name for name in fit.model.names if len(get_free_conditions(fit, name)) > 1}
    first, *others = fit.estimates
    shared_by_pair = (fit.plan.find_shared_parameters(first, other) for other in others)
    return frozenset().union(*map(free.difference, shared_by_pair))


def _group_tested_parameters(fits: Sequence[FitResult]) -> dict[str, list[str]]:
    """Return, by label, the parameters that only some of `fits` share.

    The parameters of a `ParameterGroup` stay together as long as every fit treats them alike.
    """
    unshared, tested = [*map(_find_unshared, fits)], {}
    for model in {fit.model.name: fit.model for fit in fits}.values():
        for group in model.parameter_groups:
            patterns = group_by(group.parameters, lambda p: tuple(p in free for free in unshared))
            for pattern, names in patterns.items():
                if len(set(pattern)) > 1:
                    is_centre = names[0] == group.centre
                    tested[(group if is_centre else model.get_parameter(names[0])).label] = names
    return tested


def _describe_direction(
    fit: FitResult, group: ParameterGroup, control: str | None
) -> Iterator[Finding]:
    """Yield the largest difference from `control`, unless bounds leave its direction unknown."""
    names = get_free_conditions(fit, group.centre)
    values = {name: _select_value(fit, name, group.centre) for name in names}
    base = values.pop(control if control in names else min(names, key=lambda n: values[n]["value"]))
    treated = max(values.values(), key=lambda entry: abs(entry["value"] - base["value"]))
    increases = treated["value"] > base["value"]
    larger, smaller = (treated, base) if increases else (base, treated)
    digits = count_extra_digits(treated["value"], base["value"])
    distinct = {(format_number(side["value"], digits), side["limit"]) for side in (treated, base)}
    if larger["limit"] != "upper" and smaller["limit"] != "lower" and len(distinct) > 1:
        yield Finding(
            "compare.direction",
            "answer",
            **describe_parameter(fit.model.get_parameter(group.centre)),
            increases=increases,
            phrase=group.increase_text if increases else group.decrease_text,
            treated=treated,
            control=base,
            is_largest=len(values) > 1,
        )


def _select_value(fit: FitResult, condition: str, name: str) -> dict:
    """Return the estimate of `name`. On a bound it is only a `limit`, unless a fraction of 1."""
    estimate, index, limit = fit.get_estimate(condition), fit.model.names.index(name), ""
    value, (lower, upper) = float(estimate.values[index]), estimate.bounds[:, index]
    is_one = fit.model.parameters[index].fraction and round(value, 3) == 1
    if estimate.status[index] == AT_BOUND and not is_one:
        limit = "lower" if upper - value < value - lower else "upper"
    return {"condition": condition, "value": value, "limit": limit}
