"""The best fit of a problem, with its dispersion estimated."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.inference.problem import Problem
from lymphofit.measurement.noise.model import FittedSamples
from lymphofit.optimise.search import SearchResult, refine_optimum, search_optimum
from lymphofit.parallel import Progress, ignore_progress

_MAX_ROUNDS = 6  # of fitting and estimating the dispersion in turn
_DISPERSION_TOLERANCE = 1e-4  # a smaller relative change ends them


@dataclass(frozen=True)
class Optimum:
    problem: Problem
    search_result: SearchResult

    @property
    def point(self) -> Floats:
        return self.search_result.best.points[0]

    @cached_property
    def linearisation(self) -> list[tuple[Floats, Floats]]:
        """Each condition's expected counts and their Jacobian."""
        return self.problem.linearise_counts(self.point)

    @property
    def fitted(self) -> FittedSamples:
        expected = [counts for counts, _ in self.linearisation]
        return list(zip(self.problem.conditions, expected, strict=True))


def find_optimum(
    problem: Problem,
    start_count: int,
    seed: int,
    fixed_dispersion: bool = False,
    jobs: int | None = 1,
    progress: Progress = ignore_progress,
) -> Optimum:
    result = search_optimum(problem, start_count, seed, jobs, progress)
    best = result.best
    if not np.isfinite(best.costs[0]):
        cause = "The model gave no finite counts from any start."
        remedy = "Check the bounds, and that times are in hours."
        raise InputError(cause, remedy, code="inference.no_finite_cost")

    # The dispersion also sets the weight of the data against the priors.
    has_priors = problem.prior_curvature.any()
    is_iterated = problem.noise.needs_reweighting(problem.conditions) or has_priors
    for _ in range(0 if fixed_dispersion else _MAX_ROUNDS):
        previous = problem.dispersion
        estimate = problem.noise.estimate_dispersion(problem.predict_samples(best.points[0]))
        problem = replace(problem, dispersion=estimate)
        if not is_iterated or abs(estimate - previous) <= _DISPERSION_TOLERANCE * previous:
            break
        best = refine_optimum(problem, best.points)
    return Optimum(problem, result._replace(best=best))
