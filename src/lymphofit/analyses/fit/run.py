"""`fit`: build a plan from counts and options, find every optimum, then compute the intervals."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Never

import pandas as pd
from msgspec.structs import replace

from lymphofit.analyses.fit.observation_flags import infer_observation_flags
from lymphofit.analyses.fit.observations import Observations
from lymphofit.analyses.fit.plan import FitPlan
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.scope import restrict_estimate
from lymphofit.analyses.fit.settings import Config, Settings, apply_ranges, read_settings
from lymphofit.counts import Experiment, Wells, read_experiment, validate_times_are_hours
from lymphofit.counts.experiment import Name
from lymphofit.errors import InputError, attach_error_path, find_name
from lymphofit.inference.intervals import METHODS, Method
from lymphofit.inference.problem import Problem
from lymphofit.inference.stages import estimate_conditions, find_optima
from lymphofit.inference.summary import compress_common_loadings
from lymphofit.labels import Setting
from lymphofit.measurement.noise import NoiseModel, find_noise
from lymphofit.metadata.overrides import ColumnNames
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.parameterisation import Limits
from lymphofit.response import ResponseModel, find_model

_RANGES_MODEL = "cyton"  # the only model of the 2014 fitter

type Counts = pd.DataFrame | Experiment | str | PathLike[str]
type Noise = str | type[NoiseModel]


def fit(
    counts: Counts,
    model: str | ResponseModel | None = None,
    noise: Noise | None = None,
    *,
    condition: Name | Sequence[Name] | None = None,
    control: Name | None = None,
    tests: str | None = None,
    share: str | Sequence[str] | None = None,
    share_n0: bool | None = None,
    lock: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    per_condition: Mapping[Name, Limits | Mapping[str, Any]] | None = None,
    exclude: Sequence[Wells | Mapping[str, Name]] | None = None,
    ignore: ColumnNames = None,
    factor: ColumnNames = None,
    last_pooled: bool | None = None,
    intervals: str | None = None,
    resamples: int | None = None,
    epsilon: float | None = None,
    beta: float | None = None,
    starts: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    config: Config = None,
    ranges: str | PathLike[str] | None = None,
    progress: Progress = ignore_progress,
    **unknown: Never,  # so that a misspelt keyword raises an `InputError` with the closest match
) -> FitResult:
    """Fit a response model to counts under a measurement model.

    `model` to `jobs` are the fields of `Settings`, which `compare`, `study` and `combine` take too.
    One that is None takes its value from `config`, or else its default.

    Parameters
    ----------
    counts
        A table from `read_counts`, or anything that it reads.
    model
        The name of a built-in response model, or your own `response_model`.
    noise
        "3f" (the default), "ssr", "lvs", "lognormal", "lvs-scaled", or your own `NoiseModel`.
    condition
        Fit only these conditions.
    control
        Compare every other condition with this one.
    tests
        "timers" (the default) tests each timer as a whole; "parameters" tests each parameter.
    share
        Parameters that have one value in all conditions, as in `["div_time"]`.
    share_n0
        Whether conditions with identical time-0 wells have one `n0`. They do by default.
    lock, bounds
        As in `lock={"n0": 7500}` and `bounds={"die_median": (20, 500)}`.
    per_condition
        Each condition's own `lock` and `bounds`, by its name.
    exclude
        Wells to leave out, each matched by any of `condition`, `time` and `replicate`.
    ignore, factor
        The columns across which to pool wells, and those whose values must be kept apart.
    last_pooled
        Whether the last generation holds all later ones. It does unless the data show otherwise.
    intervals, resamples
        "default", "profile", "wald", "bootstrap", "wells" or "none"; and a bootstrap's refits.
    epsilon, beta
        The variance at zero cells, and the noise law's exponent. By default the data set both.
    starts, seed, jobs
        Random starts, their seed, and the cores to use. The numbers never depend on `jobs`.
    config
        A TOML file or a `Settings` that holds any of these options.
    ranges
        A parameter-range workbook of the 2014 Cyton fitter.
    progress
        Called with a stage's name, the steps done and the total number of steps.

    Returns
    -------
    FitResult
        The verdict, the estimates with their intervals, and the predictions.
    """
    arguments = locals()
    options = {name: arguments[name] for name in Settings.__struct_fields__} | unknown
    return solve_plan(build_plan(counts, config=config, ranges=ranges, **options), progress)


def build_plan(
    counts: Counts,
    model: str | ResponseModel | None = None,
    noise: Noise | None = None,
    *,
    config: Config = None,
    ranges: str | PathLike[str] | None = None,
    **options: Any,
) -> FitPlan:
    """Validate the arguments of `fit`, and return the plan that it would solve."""
    model = model or (_RANGES_MODEL if ranges else None)
    names = {"model": model and find_model(model).name, "noise": noise and find_noise(noise).name}
    settings = read_settings(config, **names, **options)
    experiment = read_experiment(counts, ignore=settings.ignore, factor=settings.factor)
    response, noise_type = find_model(model or settings.model), find_noise(noise or settings.noise)
    if response.is_lymphocyte_model:
        validate_times_are_hours(experiment.counts)
    intervals = find_name("interval method", settings.intervals, METHODS)
    if settings.control is not None and intervals == "none":
        cause = "A comparison with a control needs intervals."
        raise InputError(cause, "Do not turn them off.", code="fit.control_needs_intervals")
    if ranges:
        if response.name != _RANGES_MODEL:
            cause = f"This file holds ranges for Cyton, not for {response.title}."
            remedy = t"Use {Setting('model', _RANGES_MODEL)}."
            raise InputError(cause, remedy, code="fit.ranges_need_cyton", file=ranges)
        settings = apply_ranges(settings, ranges, experiment.conditions)
    observations = Observations(experiment, replace(settings, intervals=intervals))
    return FitPlan(observations, response, noise_type)


def solve_plan(
    plan: FitPlan, progress: Progress = ignore_progress, joint: bool = False
) -> FitResult:
    """Fit `plan`. With `joint`, all conditions have one dispersion even if they share nothing."""
    settings, scale = plan.settings, plan.observations.scale
    start_count, jobs = settings.starts or plan.model.start_count, settings.jobs
    method = Method(settings.intervals, settings.resamples, settings.seed)
    with attach_error_path(plan.source):
        plan = infer_observation_flags(plan)
        problems, failures = plan.build_problems(joint)
        is_locked = plan.locked_dispersion is not None
        outcomes = find_optima(problems, start_count, settings.seed, is_locked, jobs, progress)
        optima = _select_successes(problems, outcomes, failures, plan.control)
        summaries = estimate_conditions(optima, scale, method, jobs, progress)
        problems = [optimum.problem for optimum in optima]
        groups = _select_successes(problems, summaries, failures, plan.control)

    by_name = {estimate.condition: estimate for group in groups for estimate in group}
    names = [name for name in plan.observations.conditions if name in by_name]
    estimates = compress_common_loadings([restrict_estimate(plan, by_name[name]) for name in names])
    optima = [optimum for optimum in optima if optimum.problem.conditions[0].condition in by_name]
    coefficient_count = sum(optimum.problem.parameter_map.coefficient_count for optimum in optima)
    scores = plan.compute_scores([optimum.fitted for optimum in optima], coefficient_count)
    causes = {name: str(error) for name, error in failures.items()}
    return FitResult(plan, tuple(estimates), scores, causes)


def locate_error(error: InputError, condition: str) -> InputError:
    """Return a copy of `error` that names `condition` as its location."""
    location = f"condition {condition!r}"
    return InputError(error.cause, error.remedy, code=error.code, location=location)


def _select_successes[Outcome](
    problems: Sequence[Problem],
    outcomes: Sequence[Outcome | InputError],
    failures: dict[str, InputError],
    control: str | None,
) -> list[Outcome]:
    """Move errors from `outcomes` to `failures`. Raise if nothing is left or `control` failed."""
    for problem, outcome in zip(problems, outcomes, strict=True):
        if isinstance(outcome, InputError):
            failures |= {samples.condition: outcome for samples in problem.conditions}
    successes = [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
    if not successes or control in failures:
        name = control if control in failures else next(iter(failures))
        raise locate_error(failures[name], name)
    return successes
