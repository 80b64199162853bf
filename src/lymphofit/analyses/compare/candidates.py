"""The plans that a comparison fits: pairs of models, and choices of shared parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, product
from typing import Any

from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.settings import remove_limits
from lymphofit.errors import InputError
from lymphofit.measurement.noise import NoiseModel
from lymphofit.response import ResponseModel

_MAX_GROUP_COUNT = 7  # each parameter group doubles the number of fits


def convert_to_list(value: Any, default: Sequence[Any]) -> list[Any]:
    """Return a single name or model as a list of one, and `default` for an empty `value`."""
    return [value] if isinstance(value, str | ResponseModel | type) else list(value or default)


def list_sharing_choices(
    plan: FitPlan, sharing: Sequence[Sequence[str]] | str | None
) -> list[tuple[str, ...]]:
    """Return each distinct set of parameters in `sharing`, plus those that `plan` shares."""
    model, choices = plan.model, []
    for choice in _list_all_choices(plan) if sharing == "auto" else convert_to_list(sharing, [()]):
        shared = {model.get_parameter(name).name for name in convert_to_list(choice, ())}
        choices.append(tuple(name for name in model.names if name in shared or name in plan.shared))
    return list(dict.fromkeys(choices))


def _list_all_choices(plan: FitPlan) -> list[Sequence[str]]:
    """Return every subset of the free parameter groups. Refinements are always shared."""
    model, problems = plan.model, plan.build_problems()[0]
    free = {model.names[index] for problem in problems for index in problem.parameter_map.free}
    refinements: list[str] = []
    groups = []
    for group in model.parameter_groups:
        names = [name for name in group.parameters if name in free and name not in plan.shared]
        if model.get_parameter(group.centre).refinement:
            refinements += names
        elif names:
            groups.append(names)
    if len(groups) > _MAX_GROUP_COUNT:
        cause = f"{model.title} has too many parameters to try every way of sharing them."
        raise InputError(cause, "List the choices to compare, or lock some parameters.")
    subsets = (subset for size in range(len(groups) + 1) for subset in combinations(groups, size))
    return [[*refinements, *chain(*subset)] for subset in subsets]


def build_model_plans(
    base: FitPlan, models: list[ResponseModel], noise_types: list[type[NoiseModel]]
) -> Iterator[FitPlan]:
    """Yield each pair's plan, with the locks, bounds and sharing of the parameters that it has."""
    settings, pairs = base.settings, list(product(models, noise_types))
    names_by_pair = [
        {name.lower() for name in (*model.names, noise.dispersion_name or "")}
        for model, noise in pairs
    ]
    for (model, noise), names in zip(pairs, names_by_pair, strict=True):
        absent = set().union(*names_by_pair) - names
        general = remove_limits(settings, absent)
        plan = replace(base, model=model, noise_type=noise).replace_settings(
            model=model.name,
            noise=noise.name,
            lock=general.lock,
            bounds=general.bounds,
            share=tuple(name for name in settings.share if name.lower() not in absent),
            per_condition={
                name: remove_limits(local, absent) for name, local in settings.per_condition.items()
            },
        )
        plan.build_problems()  # an invalid option must stop the comparison, not drop one model
        yield plan
