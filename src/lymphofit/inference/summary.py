"""Conversion of an optimum and its intervals, in coefficients, to each condition's `Estimate`."""

from dataclasses import replace

import numpy as np

from lymphofit.arrays import Bools, Floats
from lymphofit.inference.curves import propagate_sd
from lymphofit.inference.estimate import (
    AT_BOUND,
    LOCKED,
    OK,
    UNIDENTIFIED,
    CovarianceFactors,
    Estimate,
    Interval,
    Uncertainty,
)
from lymphofit.inference.intervals import TermIntervals
from lymphofit.inference.optimum import Optimum
from lymphofit.inference.uncertainty.common import compress_loadings
from lymphofit.measurement.error_model import compute_critical_t
from lymphofit.parameterisation import ParameterMap
from lymphofit.response import Parameter

_BOUND_TOLERANCE = 1e-4  # relative
_MAX_PRIOR_FRACTION = 0.5  # of a coefficient's precision
_MAX_LIMIT_RATIO = 10  # upper over lower; beyond it, not even the order of magnitude is known
_MAX_RANGE_FRACTION = 0.8  # the same test, for a parameter whose bounds include 0


def build_estimates(
    optimum: Optimum, intervals: TermIntervals | None, fit_index: int = 0
) -> list[Estimate]:
    """Return one estimate per condition. `fit_index` distinguishes the problems of one run."""
    problem, search = optimum.problem, optimum.search_result
    parameter_map, parameters = problem.parameter_map, problem.model.parameters
    values = parameter_map.compute_values(optimum.point)
    uncertainties = _build_uncertainties(optimum, intervals, fit_index) if intervals else None
    by_prior = _find_prior_led(optimum, intervals) if intervals else np.zeros(values.shape, bool)

    def build_estimate(index: int) -> Estimate:
        uncertainty = uncertainties[index] if uncertainties else None
        bounds = np.array([parameter_map.low[index], parameter_map.high[index]])
        status = tuple(
            _classify_status(p, values[index, k], bounds[:, k], uncertainty, k, by_prior[index, k])
            for k, p in enumerate(parameters)
        )
        return Estimate(
            condition=problem.conditions[index].condition,
            values=values[index],
            bounds=bounds,
            status=status,
            expected=optimum.linearisation[index][0],
            dispersion=float(problem.dispersion),
            start_count=search.start_count,
            agreed_count=search.agreed_count,
            converged=bool(search.best.converged[0]),
            uncertainty=uncertainty,
        )

    return [build_estimate(index) for index in range(len(values))]


def compress_common_loadings(estimates: list[Estimate]) -> list[Estimate]:
    """Return the `estimates` of a whole run, with few enough common loadings to store."""
    uncertainties = [estimate.uncertainty for estimate in estimates if estimate.uncertainty]
    if not uncertainties:
        return estimates
    loadings = np.array([uncertainty.factors.common_loadings for uncertainty in uncertainties])
    covariances = np.array([uncertainty.covariance for uncertainty in uncertainties])
    compressed = compress_loadings(loadings, covariances)
    results = []
    for estimate, uncertainty, common in zip(estimates, uncertainties, compressed, strict=True):
        factors = uncertainty.factors._replace(common_loadings=common)
        results.append(replace(estimate, uncertainty=replace(uncertainty, factors=factors)))
    return results


def _classify_status(
    parameter: Parameter,
    value: float,
    bounds: Floats,
    uncertainty: Uncertainty | None,
    index: int,
    by_prior: bool,
) -> str:
    low, high = bounds.tolist()
    if low == high:
        return LOCKED
    on_bound = any(abs(value - bound) <= _BOUND_TOLERANCE * abs(bound) for bound in (low, high))
    if uncertainty is None:
        return AT_BOUND if on_bound else OK
    interval = uncertainty.intervals[index]
    if uncertainty.has_rival[index] or (interval.lower_open and interval.upper_open):
        return UNIDENTIFIED
    if on_bound:
        return AT_BOUND
    # A limit at the end of the valid range, such as 1 for a fraction, counts as closed.
    lowest, highest = (0, 1) if parameter.fraction else parameter.possible or (None, None)
    is_open = (interval.lower_open and low != lowest) or (interval.upper_open and high != highest)
    return UNIDENTIFIED if is_open or by_prior or _is_too_wide(interval, low, high) else OK


def _is_too_wide(interval: Interval, low: float, high: float) -> bool:
    """Return whether `interval` is too wide to be informative, even if it is closed."""
    if low > 0:
        return interval.upper > _MAX_LIMIT_RATIO * interval.lower
    return interval.upper - interval.lower > _MAX_RANGE_FRACTION * (high - low)


def _find_prior_led(optimum: Optimum, intervals: TermIntervals) -> Bools:
    """Return, as `[condition, parameter]`, where the prior gives more precision than the data."""
    problem = optimum.problem
    prior = problem.prior_curvature
    prior = np.where(problem.region.shared, prior.sum(axis=0), prior)
    fraction = prior * np.einsum("cii->ci", intervals.sandwich.inverse.diagonal_blocks)
    return problem.parameter_map.sum_by_parameter(fraction > _MAX_PRIOR_FRACTION) > 0


def _build_uncertainties(
    optimum: Optimum, intervals: TermIntervals, fit_index: int
) -> list[Uncertainty]:
    parameter_map, sandwich = optimum.problem.parameter_map, intervals.sandwich
    chain = parameter_map.compute_jacobian(optimum.point)
    covariance = chain @ intervals.covariance @ chain.mT
    sensitivity, cross_term, common = (chain @ part for part in intervals.factors)
    limits, is_open = _convert_limits(parameter_map, optimum.point, intervals)
    has_rival = parameter_map.sum_by_parameter(intervals.has_rival) > 0
    profiles = _convert_profiles(parameter_map, intervals.profiles)
    return [
        Uncertainty(
            intervals=tuple(
                map(Interval, *limits[:, c].tolist(), *is_open[:, c].tolist(), strict=True)
            ),
            has_rival=has_rival[c],
            covariance=covariance[c],
            factors=CovarianceFactors(fit_index, sensitivity[c], cross_term[c], common[c]),
            error_model=sandwich.error_models[c],
            expected_sd=propagate_sd(jacobian, intervals.covariance[c]),
            profiles=None if profiles is None else profiles[c],
        )
        for c, (_, jacobian) in enumerate(optimum.linearisation)
    ]


def _convert_limits(
    parameter_map: ParameterMap, point: Floats, intervals: TermIntervals
) -> tuple[Floats, Bools]:
    """Return the limits as `[side, condition, parameter]`, and which of them are open."""
    region, free = parameter_map.region, parameter_map.free
    limits = parameter_map.sum_terms(intervals.limits.clip(region.lower, region.upper))
    # The limits of several terms do not add up, so their parameter's come from the covariance.
    if (is_sum := parameter_map.sum_by_parameter(region.is_free)[:, free] > 1).any():
        sums = parameter_map.weight[:, None] * (free[:, None] == parameter_map.parameter_index)
        t = compute_critical_t(intervals.sandwich.degrees_of_freedom)
        margin = t * propagate_sd(sums, intervals.covariance)
        wald_limits = parameter_map.sum_terms(point) + np.array([-margin, margin])
        limits = np.where(is_sum, wald_limits, limits)
    is_open = parameter_map.sum_by_parameter(np.isinf(intervals.limits)) > 0
    return parameter_map.unscale_values(limits), is_open


def _convert_profiles(parameter_map: ParameterMap, by_term: Floats | None) -> Floats | None:
    """Return the profiles as `[condition, parameter, (value, cost increase), step]`."""
    if by_term is None:
        return None
    positions, increases = by_term.transpose(2, 3, 0, 1)
    profiles = [parameter_map.compute_values(positions), parameter_map.sum_by_parameter(increases)]
    return np.array(profiles).transpose(2, 3, 0, 1)
