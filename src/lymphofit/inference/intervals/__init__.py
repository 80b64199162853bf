"""95% limits of each coefficient, allowing for the response model's correlated errors."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError
from lymphofit.inference.intervals.profile import TRACE_STEP_COUNT, find_limits, trace_profiles
from lymphofit.inference.intervals.profile_batches import ProfileBatch, build_profile_batches
from lymphofit.inference.intervals.resampling import (
    Sampler,
    refit_resamples,
    resample_wells,
    simulate_errors,
)
from lymphofit.inference.optimum import Optimum
from lymphofit.inference.uncertainty.common import CommonError
from lymphofit.inference.uncertainty.sandwich import Sandwich, estimate_sandwich
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.measurement.noise import ThreeFactor
from lymphofit.parallel import Progress, ignore_progress, run_tasks

METHODS = {
    "default": "calibrated profile likelihood",
    "profile": "calibrated profile likelihood",
    "wald": "t intervals from the Jacobian",
    "bootstrap": "a bootstrap of the model's error and the wells' together",
    "wells": "resampling wells, as published work does",
    "none": "",
}

_SIDES = np.array([-1.0, 1.0])[:, None, None]
_OUTSIDE_FACTOR = 1.1  # times the distance to a limit, whose own error is smaller
_MIN_RIVAL_DISTANCE = 0.1  # optima that differ by less, about 10%, count as one


class Method(NamedTuple):
    name: str = "default"
    resamples: int = 1000
    seed: int = 0


class TermFactors(NamedTuple):
    """The arrays of `CovarianceFactors` for the coefficients, as `[condition, term, …]`."""

    sensitivity: Floats
    cross_term: Floats
    common_loadings: Floats


class TermIntervals(NamedTuple):
    """The uncertainty of the coefficients, as `[condition, term]`."""

    sandwich: Sandwich
    limits: Floats  # [side, …]; infinite where the data set no limit
    has_rival: Bools  # a separate optimum fits as well with another value here
    covariance: Floats
    factors: TermFactors
    profiles: Floats | None  # […, (position, cost increase / threshold), step]


def compute_intervals(
    optimum: Optimum,
    scale: ThreeFactor,
    common: CommonError,
    method: Method,
    jobs: int | None = 1,
    progress: Progress = ignore_progress,
) -> TermIntervals:
    """Compute the limits by `method`. A limit that the profile leaves open is always open."""
    problem, point, region = optimum.problem, optimum.point, optimum.problem.region
    points = np.concatenate([point[None], optimum.search_result.end_points])
    grams = problem.compute_grams(points, np.arange(len(points)))
    sandwich = estimate_sandwich(optimum, grams[0], scale, common)

    batches = build_profile_batches(optimum, grams[0], sandwich)
    trace = method.name == "profile"
    distance, threshold, profiles = _run_profiles(point, batches, trace, jobs, progress)
    costs = grams[..., 0, 0].sum(axis=1)
    excess = (costs - costs[0])[:, None, None] / threshold
    distance, has_rival = _include_alternatives(distance, (points - point) * region.is_free, excess)

    covariance = sandwich.covariance
    limits = profile_limits = point + _SIDES * distance
    if method.name == "wald":
        sd = np.sqrt(np.einsum("cii->ci", covariance))
        limits = point + _SIDES * compute_critical_t(sandwich.degrees_of_freedom) * sd
    elif method.name in ("bootstrap", "wells"):
        limits, covariance = _estimate_by_resampling(optimum, sandwich, method, jobs, progress)
    limits = np.where(np.isinf(distance) | has_rival | (limits == point), profile_limits, limits)
    is_closed = (limits > region.lower) & (limits < region.upper)
    limits = np.where(is_closed, limits, _SIDES * np.inf)
    if method.name == "wells":
        factors = _factorise_resampled(sandwich.inverse.sensitivity, covariance, region.shared)
    else:
        factors = TermFactors(*sandwich.inverse.compute_factors(sandwich.meat), sandwich.loadings)
    return TermIntervals(sandwich, limits, has_rival, covariance, factors, profiles)


def _run_profiles(
    point: Floats, batches: list[ProfileBatch], trace: bool, jobs: int | None, progress: Progress
) -> tuple[Floats, Floats, Floats | None]:
    """Return the distances to both limits, the thresholds, and with `trace` the profile curves."""
    results = run_tasks(find_limits, batches, jobs, progress, "Finding intervals", portable=True)
    distance, threshold = np.zeros((2, *point.shape)), np.full(point.shape, np.inf)
    profiles = np.zeros((*point.shape, 2, 2 * TRACE_STEP_COUNT + 1))
    for batch, distances in zip(batches, results, strict=True):
        row, condition, term = batch.profiled.nonzero()
        condition += batch.first_condition
        distance[:, condition, term] = distances[:, row]
        threshold[condition, term] = batch.threshold[row]
        if trace:
            profiles[condition, term] = np.stack(trace_profiles(batch, distances), axis=1)[row]
    profiles[:, :, 0] += point[:, :, None]
    return distance, threshold, profiles if trace else None


def _include_alternatives(distance: Floats, shifts: Floats, excess: Floats) -> tuple[Floats, Bools]:
    """Widen `distance` to include, with a margin, other end points that fit within the threshold.

    `shifts` are their offsets from the optimum; `excess` is their cost increase / threshold.
    Also return the coefficients in which one of them is distant enough to be a rival optimum.
    """
    offsets, narrower = np.array([-shifts, shifts]), distance.min(axis=0)
    is_outside = (excess < 1) & (offsets > _OUTSIDE_FACTOR * distance[:, None])
    margin = np.sqrt(1 - excess.clip(0, 1)) * np.minimum(narrower, 1)
    has_rival = (is_outside & (offsets > np.maximum(2 * narrower, _MIN_RIVAL_DISTANCE))).any(
        axis=(0, 1)
    )
    return np.maximum(distance, np.where(is_outside, offsets + margin, 0).max(axis=1)), has_rival


def _estimate_by_resampling(
    optimum: Optimum, sandwich: Sandwich, method: Method, jobs: int | None, progress: Progress
) -> tuple[Floats, Floats]:
    """Return the limits and the covariance from refits."""
    point, sampler = optimum.point, _build_sampler(method.name, optimum, sandwich)
    problem, count = optimum.problem, method.resamples
    points = refit_resamples(problem, point, sampler, count, method.seed, jobs, progress)
    (lower, upper), covariance = np.quantile(points, [0.025, 0.975], axis=0), sandwich.covariance
    if method.name == "bootstrap":
        # The errors of empty samples can only be positive, which biases the refits. Centre them,
        # and allow for the estimate itself having anything from none to all of that bias.
        bias = np.median(points, axis=0) - point
        lower, upper = lower - bias - bias.clip(min=0), upper - bias - bias.clip(max=0)
    else:
        centred = (points - points.mean(axis=0)).transpose(1, 0, 2)
        covariance = centred.mT @ centred / len(points)
    return np.array([np.minimum(lower, point), np.maximum(upper, point)]), covariance


def _factorise_resampled(sensitivity: Floats, covariance: Floats, shared: Bools) -> TermFactors:
    """Return factors in which conditions covary only through the `shared` coefficients."""
    with_shared = covariance[:, :, shared]
    cross_term = with_shared - sensitivity @ with_shared[:, shared] / 2
    return TermFactors(sensitivity, cross_term, np.zeros((*covariance.shape[:2], 1)))


def _build_sampler(method: str, optimum: Optimum, sandwich: Sandwich) -> Sampler:
    problem = optimum.problem
    if method == "bootstrap":
        if not problem.noise.smooth:
            cause = "Capped counts give many near-equal optima, which a bootstrap does not find."
            remedy = "Use the default intervals with this measurement model."
            raise InputError(cause, remedy, code="inference.bootstrap_unsupported")
        return partial(simulate_errors, sandwich)
    if not any(samples.scatter.any() for samples in problem.conditions):
        cause = "There are no replicate wells to resample."
        raise InputError(cause, "Use the default intervals.", code="inference.no_replicates")
    return partial(resample_wells, problem)
