"""The two stages of a fit, optimisation and intervals, each for many problems at once.

Worker processes import this module; to keep them small, it must not import pandas.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lymphofit.errors import InputError
from lymphofit.inference.estimate import Estimate
from lymphofit.inference.intervals import Method, compute_intervals
from lymphofit.inference.optimum import Optimum, find_optimum
from lymphofit.inference.problem import Problem
from lymphofit.inference.summary import build_estimates
from lymphofit.inference.uncertainty.common import CommonError, measure_common_error
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.parallel import Progress, ignore_progress, run_tasks


def find_optima(
    problems: Sequence[Problem],
    start_count: int,
    seed: int,
    fixed_dispersion: bool,
    jobs: int | None,
    progress: Progress,
) -> list[Optimum | InputError]:
    search = partial(
        find_optimum, start_count=start_count, seed=seed, fixed_dispersion=fixed_dispersion
    )
    return _map_tasks(search, problems, "Fitting conditions", jobs, progress)


def estimate_conditions(
    optima: Sequence[Optimum],
    scale: ThreeFactor,
    method: Method,
    jobs: int | None,
    progress: Progress,
) -> list[list[Estimate] | InputError]:
    """Return each optimum's estimates. `optima` must be the whole run, for its common error."""
    if method.name == "none":
        return [build_estimates(optimum, None) for optimum in optima]
    common = measure_common_error([pair for optimum in optima for pair in optimum.fitted], scale)
    estimate = partial(_estimate_problem, scale, common, method)
    return _map_tasks(estimate, list(enumerate(optima)), "Finding intervals", jobs, progress)


def _map_tasks[Outcome](
    work: Callable[..., Outcome],
    tasks: Sequence[Any],
    stage: str,
    jobs: int | None,
    progress: Progress,
) -> list[Outcome | InputError]:
    """Run `work` in parallel across `tasks` or, if there is only one, within it."""
    if len(tasks) == 1:
        return [_catch_input_error(work, tasks[0], jobs, progress)]
    return run_tasks(partial(_catch_input_error, work), tasks, jobs, progress, stage, portable=True)


def _catch_input_error[Outcome](
    work: Callable[..., Outcome],
    task: Any,
    jobs: int | None = 1,
    progress: Progress = ignore_progress,
) -> Outcome | InputError:
    """Return an `InputError` instead of raising it, so that the other tasks still finish."""
    try:
        return work(task, jobs=jobs, progress=progress)
    except InputError as error:
        return error


def _estimate_problem(
    scale: ThreeFactor,
    common: CommonError,
    method: Method,
    task: tuple[int, Optimum],
    jobs: int | None,
    progress: Progress,
) -> list[Estimate]:
    fit_index, optimum = task
    intervals = compute_intervals(optimum, scale, common, method, jobs, progress)
    return build_estimates(optimum, intervals, fit_index)
