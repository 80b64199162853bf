"""Flags inferred from the counts before a fit: non-dividing conditions, missing generations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lymphofit.analyses.fit import data_checks
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.errors import InputError
from lymphofit.inference.optimum import find_optimum
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.optimise import refine_optimum
from lymphofit.response import DEFAULT_MODEL, MODELS

# The pooling test fits this many conditions, those with the most cells in the last generation.
_TEST_CONDITION_COUNT, _START_COUNT = 4, 8


class _Thresholds(NamedTuple):
    """Thresholds of the gain, which is the log of the pooled cost over the unpooled cost."""

    min_fraction: float  # they apply from this fraction of a harvest in the last generation
    unpooled: float  # a larger gain shows that later generations are missing
    pooled: float  # a smaller gain shows that they are pooled


# From public workbooks, pooled or truncated at each generation. Model error alone can gain 0.2
# where few cells lie beyond the last generation; where many do, pooling is unmistakable.
_THRESHOLDS = _Thresholds(0, 0.3, 0), _Thresholds(0.3, 0.1, -0.15), _Thresholds(0.65, 0.02, -0.55)


def infer_observation_flags(plan: FitPlan) -> FitPlan:
    """Return `plan` with `inferred_pooled` and `non_dividing` set in its observations."""
    observations = plan.observations
    if not plan.model.is_lymphocyte_model:
        return plan
    is_unknown = observations.last_pooled is None
    pooled = _infer_pooling(plan) if is_unknown else observations.inferred_pooled
    names = frozenset(name for name in observations.conditions if _is_division_absent(plan, name))
    if (pooled, names) == (observations.inferred_pooled, observations.non_dividing):
        return plan  # which keeps its cached properties
    observations = replace(observations, inferred_pooled=pooled, non_dividing=names)
    return replace(plan, observations=observations)


def _is_division_absent(plan: FitPlan, condition: str) -> bool:
    """Return whether no cell divides; False if the user set the responding fraction's range."""
    response_name = (plan.model.response_parameter or "").lower()
    for limits in plan.get_limits(condition):
        nonzero_locks = [name for name, value in limits.lock.items() if value]
        if response_name in map(str.lower, [*limits.bounds, *nonzero_locks]):
            return False
    return not data_checks.is_division_possible(plan.observations.conditions[condition])


def _infer_pooling(plan: FitPlan) -> bool | None:
    """Return whether a large last generation fits better as pooled; None if that is undecided.

    The default model decides, whichever is to be fitted: a poorer one would mistake its own
    error for a property of the data.
    """
    observations, total = plan.observations, plan.observations.relative_total
    fractions = {
        name: fraction
        for name, samples in observations.conditions.items()
        if (fraction := data_checks.compute_last_generation_fraction(samples))
        and name not in observations.experiment.pooled
    }
    if not fractions:
        return None
    unscaled = (observations.unscaled_samples[name] for name in fractions)
    if total and any(data_checks.has_missing_generations(samples, total) for samples in unscaled):
        return False
    names = tuple(sorted(fractions, key=fractions.__getitem__)[-_TEST_CONDITION_COUNT:])
    unconstrained = plan.replace_settings(
        condition=names, lock={}, bounds={}, per_condition={}, share=(), share_n0=False
    )
    test_plan = FitPlan(unconstrained.observations, MODELS[DEFAULT_MODEL], ThreeFactor)
    gains = []
    for problem in test_plan.build_problems()[0]:
        try:
            pooled = find_optimum(problem, _START_COUNT, plan.settings.seed)
        except InputError:
            continue
        (samples,) = problem.conditions
        truncated = replace(pooled.problem, conditions=(replace(samples, pooled=False),))
        unpooled_cost = refine_optimum(truncated, pooled.point[None]).costs[0]
        gains.append(np.log(pooled.search_result.best.costs[0] / unpooled_cost))
    if not gains:
        return None
    thresholds = max(row for row in _THRESHOLDS if row.min_fraction <= fractions[names[-1]])
    if (gain := np.mean(gains)) > thresholds.unpooled:
        return False
    return True if gain < thresholds.pooled else None
