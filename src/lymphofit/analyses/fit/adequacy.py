"""A likelihood-ratio test of a model against the extended model in which it is nested."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.scope import build_scope
from lymphofit.arrays import Floats
from lymphofit.findings import Finding
from lymphofit.inference.estimate import Estimate
from lymphofit.inference.problem import Problem
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.optimise import minimise_batch
from lymphofit.response import MODELS, ResponseModel

# The critical value of twice the log likelihood ratio. It would be 11 with independent errors, but
# those of neighbouring generations are correlated.
_THRESHOLD = 18.0
_THRESHOLD_SLOPE = 3.0  # its increase with the log of the number of conditions
_MAX_STEPS, _TOLERANCE = 30, 1e-3


def check_model_adequacy(plan: FitPlan, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    """Yield a warning if the extended model fits any condition decisively better."""
    if plan.model.extended_model is None:
        return
    by_name = {estimate.condition: estimate for estimate in estimates}
    observations = plan.replace_settings(condition=tuple(by_name)).observations
    costs, extended = (
        _compute_costs(FitPlan(observations, model, ThreeFactor), plan.model, by_name)
        for model in (plan.model, MODELS[plan.model.extended_model])
    )
    threshold = _THRESHOLD + _THRESHOLD_SLOPE * np.log(len(estimates))
    gains = {name: np.log(costs[name] / extended[name]) for name in costs if name in extended}
    sizes = {name: plan.observations.conditions[name].nonzero_sample_count for name in gains}
    if names := [name for name in gains if sizes[name] * gains[name] > threshold]:
        yield Finding(
            "fit.model_contradicted",
            "warning",
            model=plan.model.title,
            extended_model=plan.model.extended_model,
            reduction=float(1 - np.exp(-np.median([gains[name] for name in names]))),
            **build_scope([by_name[name] for name in names], estimates),
        )


def _compute_costs(
    plan: FitPlan, fitted_model: ResponseModel, estimates: Mapping[str, Estimate]
) -> dict[str, float]:
    """Return each condition's minimum cost under 3F, starting from `estimates`."""
    costs: dict[str, float] = {}
    for problem in plan.build_problems()[0]:
        names = [samples.condition for samples in problem.conditions]
        starts = _build_starts(problem, fitted_model, [estimates[name] for name in names])
        best = minimise_batch(problem, starts, _MAX_STEPS, _TOLERANCE).select_best(1)
        # A cost below the scatter of the wells is no evidence, however much it can be reduced.
        kappa = problem.dispersion
        floors = [np.sum(1 / (1 + samples.n * kappa)) / 2 for samples in problem.conditions]
        costs |= zip(names, np.maximum(best.grams[0, :, 0, 0], floors).tolist(), strict=True)
    return costs


def _build_starts(problem: Problem, model: ResponseModel, estimates: Sequence[Estimate]) -> Floats:
    """Return the `estimates` of `model`, with other parameters at each end of their start range."""
    mapping = problem.parameter_map
    values, is_estimated = mapping.high.copy(), np.zeros(mapping.high.shape, bool)
    columns = [problem.model.names.index(name) for name in model.names]
    values[:, columns] = [estimate.values for estimate in estimates]
    is_estimated[:, columns] = [estimate.bounds[0] < estimate.bounds[1] for estimate in estimates]
    scaled = mapping.scale.scale_values(values[:, mapping.free])
    point = scaled[:, mapping.free_index] * mapping.weight
    return np.where(is_estimated[:, mapping.parameter_index], point, mapping.region.start)
