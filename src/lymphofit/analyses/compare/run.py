"""`compare`: fit each candidate model or choice of shared parameters, and rank the fits."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import structs

from lymphofit.analyses.compare.candidates import (
    build_model_plans,
    convert_to_list,
    list_sharing_choices,
)
from lymphofit.analyses.compare.result import Comparison
from lymphofit.analyses.compare.sharing import drop_equivalent_fits
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.run import Counts, Noise, build_plan, solve_plan
from lymphofit.analyses.fit.settings import read_settings
from lymphofit.errors import InputError, attach_error_path
from lymphofit.findings import Finding
from lymphofit.measurement.noise import find_noise
from lymphofit.parallel import Progress, ignore_progress, run_tasks
from lymphofit.response import DEFAULT_COMPARISON_MODELS, ResponseModel, find_model

_DEFAULT_NOISES = ("3f", "ssr", "lvs", "lognormal")
_EPSILON_FACTORS = (0.25, 0.5, 1, 2, 4)  # ε is assumed, so its effect is shown over a wide range


def compare(
    counts: Counts,
    models: Sequence[str | ResponseModel] | None = None,
    noises: Sequence[Noise] | None = None,
    *,
    sharing: Sequence[Sequence[str]] | str | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Comparison:
    """Fit every response model under every measurement model, and rank the fits by BIC.

    Parameters
    ----------
    counts
        A table from `read_counts`, or anything that it reads.
    models, noises
        The response models and the measurement models. By default the main built-in ones are
        compared; with `sharing`, only the default model under 3F.
    sharing
        Choices of shared parameters to rank too, such as `[[], ["die_median", "die_sigma"]]`.
        "auto" tries every combination of timers.
    progress, **options
        As for `fit`. Locks and bounds apply to the models that have the parameter.

    Returns
    -------
    Comparison
        The fits, the lowest BIC first, with their scores and the verdict.
    """
    default_count = 1 if sharing else None
    models = convert_to_list(
        options.pop("model", models), DEFAULT_COMPARISON_MODELS[:default_count]
    )
    noises = convert_to_list(options.pop("noise", noises), _DEFAULT_NOISES[:default_count])
    responses, noise_types = [*map(find_model, models)], [*map(find_noise, noises)]
    settings = structs.replace(read_settings(**options), intervals="none", control=None)
    base = build_plan(counts, responses[0], config=settings)
    with attach_error_path(base.source):
        if sharing and len(base.observations.conditions) < 2:
            raise InputError("Sharing needs at least two conditions.", "Compare without it.")
        plans = [
            plan.replace_settings(share=choice, jobs=1)
            for plan in build_model_plans(base, responses, noise_types)
            for choice in list_sharing_choices(plan, sharing)
        ]
    # If any fit is joint, all are: copied wells then count alike, and each fit has one κ.
    joint, jobs = bool(sharing or base.settings.share), base.settings.jobs
    task = partial(_try_solve_plan, joint=joint)
    outcomes = run_tasks(task, plans, jobs, progress, "Fitting models", portable=True)
    fits, exclusions = _rank_fits(plans, outcomes)
    if sharing and len(distinct := drop_equivalent_fits(fits)) < len(fits):
        fits, exclusions = distinct, (*exclusions, Finding("compare.untestable", "warning"))
    plans = [] if sharing else _build_epsilon_plans(fits)
    epsilon_fits = run_tasks(partial(solve_plan, joint=joint), plans, jobs, progress, "Varying ε")
    return Comparison(fits, bool(sharing), exclusions, tuple(epsilon_fits))


def _rank_fits(
    plans: Sequence[FitPlan], outcomes: Sequence[FitResult | InputError]
) -> tuple[tuple[FitResult, ...], tuple[Finding, ...]]:
    """Return the fits that cover the most conditions, the best first; and warnings on the rest."""
    fits = [outcome for outcome in outcomes if isinstance(outcome, FitResult)]
    if not fits:
        raise next(outcome for outcome in outcomes if isinstance(outcome, InputError))
    conditions = max((fit.conditions for fit in fits), key=len)
    exclusions = {
        plan.model.title: Finding("compare.model_excluded", "warning", model=plan.model.title)
        for plan, outcome in zip(plans, outcomes, strict=True)
        if isinstance(outcome, InputError) or outcome.conditions != conditions
    }
    fits = [fit for fit in fits if fit.conditions == conditions]
    # By BIC: the likelihood assumes independent errors, so AICc favours too many parameters.
    return tuple(sorted(fits, key=lambda fit: fit.scores.bic)), tuple(exclusions.values())


def _build_epsilon_plans(fits: Sequence[FitResult]) -> list[FitPlan]:
    """Return the plan of the best 3F fit, if there is one, under each multiple of its ε."""
    plans = [fit.plan for fit in fits if fit.noise.name == "3f"][:1]
    return [
        plan.replace_settings(epsilon=plan.noise.epsilon * factor)
        for plan in plans
        for factor in _EPSILON_FACTORS
    ]


def _try_solve_plan(plan: FitPlan, joint: bool) -> FitResult | InputError:
    try:
        return solve_plan(plan, joint=joint)
    except InputError as error:
        return error
