"""The effects of a treatment: ratios of parameters and of counts to the control's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from lymphofit.arrays import Floats
from lymphofit.inference.estimate import Estimate, Uncertainty
from lymphofit.measurement.error_model import compute_critical_t

_MAX_CORRELATION = 0.99  # one nearer to 1 would leave a difference with no error
_CORRELATION_SHRINKAGE = 0.8  # between parameters, since likelihood valleys are seldom straight
_MIN_COUNT_FRACTION = 1e-3  # of the largest count; a smaller one has no meaningful relative error


class Contrast(NamedTuple):
    """The ratio and its limits are NaN for a parameter that may be zero or negative."""

    ratio: float
    lower: float
    upper: float
    p: float


def compute_contrast(
    treated: Estimate, control: Estimate, index: int, fraction: bool = False
) -> Contrast:
    """Combine the two intervals of parameter `index` side by side (Zou and Donner's MOVER).

    A limit that is open towards the other condition gives an open ratio and no evidence. The upper
    limit of a `fraction` is closed at 1.
    """
    first, second = pair = _get_uncertainties(treated, control)
    is_log = all(fit.bounds[0, index] >= 0 and fit.values[index] > 0 for fit in (treated, control))
    treated_value, treated_errors = _infer_errors(treated, first, index, is_log, fraction)
    control_value, control_errors = _infer_errors(control, second, index, is_log, fraction)
    variances = first.covariance[index, index] * second.covariance[index, index]
    covariance = first.compute_cross_covariance(second)[index, index]
    correlation = covariance / (np.sqrt(variances) + 1e-300)
    correlation = np.clip(correlation, -_MAX_CORRELATION, _MAX_CORRELATION)
    dfs = np.array([[uncertainty.error_model.degrees_of_freedom] for uncertainty in pair])

    errors = np.array([treated_errors, control_errors[::-1]]).clip(1e-12, 1e12)  # [condition, side]
    error = np.sqrt((errors**2).sum(axis=0) - 2 * correlation * errors.prod(axis=0))
    df = (errors**2).sum(axis=0) ** 2 / (errors**4 / dfs).sum(axis=0)  # Welch's, by side
    if first.factors.fit_index == second.factors.fit_index:  # a joint fit has one error model
        df = np.full(2, dfs.min())
    critical = np.array([compute_critical_t(side_df) for side_df in df])
    # The point estimate in a one-sided interval is arbitrary, so its margin counts in full: neither
    # a correlation nor addition in quadrature may move the ratio's limit past that value's limit.
    margins = [
        side_errors * compute_critical_t(uncertainty.error_model.degrees_of_freedom)
        for side_errors, uncertainty in zip(errors, pair, strict=True)
        if uncertainty.intervals[index].open_sides
    ]
    error = np.maximum(error, sum(margins) / critical)
    difference = treated_value - control_value
    side = 1 if difference < 0 else 0  # the side of the interval that faces zero
    p = float(2 * stdtr(df[side], -abs(difference) / error[side]))
    if not is_log:
        return Contrast(np.nan, np.nan, np.nan, p)
    below, above = error * critical
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([difference, difference - below, difference + above])
    return Contrast(ratio, lower, upper, p)


def compute_joint_p_value(
    treated: Estimate, control: Estimate, parameter_indices: Sequence[int], p_values: Floats
) -> float:
    """Return the chi-squared p value for a change in any of `parameter_indices`.

    `p_values` holds their individual p values; those of 1 carry no evidence, and are left out. A
    timer's centre and spread can trade off, so that the joint test is stronger than either.
    """
    has_evidence = p_values < 1 - 1e-6
    if has_evidence.sum() < 2:
        return float(p_values.min())
    indices = np.array(parameter_indices)[has_evidence]
    changes = treated.values[indices] - control.values[indices]
    z = np.copysign(ndtri(p_values[has_evidence].clip(1e-300) / 2), changes)
    # The Jacobians of the log values.
    slopes = (np.diag(1 / np.abs(fit.values).clip(1e-12))[indices] for fit in (treated, control))
    covariance = _compute_difference_covariance(treated, control, *slopes)
    sd = np.sqrt(np.diag(covariance).clip(1e-300))
    correlation = _CORRELATION_SHRINKAGE * covariance / np.outer(sd, sd)
    correlation += (1 - _CORRELATION_SHRINKAGE) * np.eye(indices.size)
    return float(chdtrc(indices.size, z @ np.linalg.solve(correlation, z)))


def compute_count_contrasts(
    treated: Estimate, treated_cells: Floats, control: Estimate, control_cells: Floats
) -> list[Contrast]:
    """Return the ratios of expected counts, each given as `[count, 1 + parameter]`."""
    floor = _MIN_COUNT_FRACTION * max(treated_cells[:, 0].max(), control_cells[:, 0].max()) + 1e-300
    numerator, denominator = (cells[:, :1].clip(floor) for cells in (treated_cells, control_cells))
    slopes = treated_cells[:, 1:] / numerator, control_cells[:, 1:] / denominator
    error = np.sqrt(np.diag(_compute_difference_covariance(treated, control, *slopes)).clip(1e-12))
    change = np.log(numerator / denominator)[:, 0]
    first, second = _get_uncertainties(treated, control)
    df = min(first.error_model.degrees_of_freedom, second.error_model.degrees_of_freedom)
    margin, p_values = compute_critical_t(df) * error, 2 * stdtr(df, -np.abs(change) / error)
    with np.errstate(over="ignore"):
        ratios = np.exp([change, change - margin, change + margin])
    return list(map(Contrast, *ratios, p_values, strict=True))


def _get_uncertainties(treated: Estimate, control: Estimate) -> tuple[Uncertainty, Uncertainty]:
    assert treated.uncertainty and control.uncertainty
    return treated.uncertainty, control.uncertainty


def _infer_errors(
    estimate: Estimate, uncertainty: Uncertainty, index: int, is_log: bool, is_fraction: bool
) -> tuple[float, Floats]:
    """Return the value, and the standard errors below and above it that its interval implies."""
    interval = uncertainty.intervals[index]
    values = np.array([estimate.values[index], interval.lower, interval.upper])
    values = np.log(values.clip(1e-300)) if is_log else values
    t = compute_critical_t(uncertainty.error_model.degrees_of_freedom)
    errors = np.abs(values[1:] - values[0]) / t
    upper_open = interval.upper_open and not (is_fraction and interval.ends_at_one)
    return values[0], np.where([interval.lower_open, upper_open], np.inf, errors)


def _compute_difference_covariance(
    treated: Estimate, control: Estimate, treated_slopes: Floats, control_slopes: Floats
) -> Floats:
    """Return the covariance of treated minus control, in quantities with these Jacobians."""
    first, second = _get_uncertainties(treated, control)
    between = treated_slopes @ first.compute_cross_covariance(second) @ control_slopes.T
    within = treated_slopes @ first.covariance @ treated_slopes.T
    within += control_slopes @ second.covariance @ control_slopes.T
    return within - between - between.T
