"""The trend and the EC50 of a variable over doses, in one experiment or over several units."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from lymphofit.arrays import Floats, Ints
from lymphofit.stats.dose_curve import DoseCurve, compute_search_range, fit_dose_curve
from lymphofit.stats.estimates import LOWER, UPPER, Effect, ScaledEstimates, compute_correlation
from lymphofit.stats.grouped import GroupedEstimates

_MAX_FOLD_COUNT = 20  # more units are left out in groups, so that the cost stays linear


def compare_with_lowest(grouped: GroupedEstimates, covariance: Floats, level: int) -> Effect:
    """Compare `level` with the lowest level, within one experiment."""
    is_treated, is_lowest = grouped.level == level, grouped.level == grouped.level.min()
    weights = is_treated / is_treated.sum() - is_lowest / is_lowest.sum()
    return grouped.estimates.compute_contrast(weights, covariance)


def estimate_trend(estimates: ScaledEstimates, level: Ints, covariance: Floats) -> Effect:
    """Estimate the change from each dose to the next, within one experiment.

    `level` is the rank of the dose, which suits any spacing and a dose of 0. An estimate that is
    open on the side that would support the trend is dropped.
    """
    is_used = np.ones(level.size, bool)
    while np.unique(level[is_used]).size > 1:
        subset = estimates[is_used]
        precision = 1 / subset.variances[subset.inner_sides, np.arange(is_used.sum())]
        centred = level[is_used] - np.average(level[is_used], weights=precision)
        weights = precision * centred / (precision @ centred**2)
        effect = subset.compute_contrast(weights, covariance[np.ix_(is_used, is_used)])
        is_open = np.where(
            weights * effect.estimate > 0, subset.is_open[LOWER], subset.is_open[UPPER]
        )
        if not is_open.any():
            return effect
        is_used[is_used] = ~is_open
    return Effect(np.nan, -np.inf, np.inf, 1.0)


def fit_single_experiment_curve(
    estimates: ScaledEstimates, doses: Floats, covariance: Floats
) -> DoseCurve | None:
    """Fit the curve in the variable's own unit, in which the EC50 gives half of the change.

    `covariance` is that of the scaled values, and does not reflect open limits.
    """
    values, errors = estimates.scale.invert(estimates.values), np.sqrt(np.diag(covariance))
    widest = np.maximum(errors, estimates.errors.max(axis=0))
    derivatives = estimates.scale.differentiate(values)
    errors = derivatives * np.where(estimates.is_open.any(axis=0), widest, errors)
    covariance = compute_correlation(covariance) * np.outer(errors, errors)
    return fit_dose_curve(doses, values, covariance, estimates.degrees_of_freedom.sum())


def fit_curve_over_units(grouped: GroupedEstimates, doses: Floats) -> DoseCurve | None:
    """Fit the curve through the means of `doses`, with jackknife limits over the units.

    Units also differ in their EC50, which the scatter about one curve would understate. The limits
    are never narrower than that curve's profile limits, since three units may agree by chance.
    """
    curve = _fit_curve_to_means(grouped, doses)
    if curve is None or not curve.is_adequate:
        return curve
    fold = np.unique(grouped.unit, return_inverse=True)[1] % _MAX_FOLD_COUNT
    fold_count = fold.max() + 1
    refits = [_fit_curve_to_means(grouped[fold != index], doses) for index in range(fold_count)]
    midpoints = np.log([refit.midpoint if refit else np.nan for refit in refits])
    margin = stdtrit(fold_count - 1, 0.975) * np.sqrt((fold_count - 1) * midpoints.var())
    min_ec50, max_ec50 = compute_search_range(doses)
    lower, upper = curve.midpoint * np.exp([-margin, margin])
    lower, upper = np.minimum(lower, curve.lower), np.maximum(upper, curve.upper)
    lower, upper = lower if lower > min_ec50 else 0.0, upper if upper < max_ec50 else np.inf
    return replace(curve, lower=lower, upper=upper)


def _fit_curve_to_means(grouped: GroupedEstimates, doses: Floats) -> DoseCurve | None:
    levels, rank = np.unique(grouped.level, return_inverse=True)
    means, variances = _estimate_dose_means(grouped, rank)
    scale = grouped.estimates.scale
    values = scale.invert(means)
    return fit_dose_curve(doses[levels], values, variances * scale.differentiate(values) ** 2)


def _estimate_dose_means(grouped: GroupedEstimates, rank: Ints) -> tuple[Floats, Floats]:
    """Return each dose's scaled mean and its variance, unbiased by units that lack the dose."""
    unit = np.unique(grouped.unit, return_inverse=True)[1]
    values, weights = grouped.estimates.values, 1 / grouped.variances
    columns = np.column_stack([np.eye(rank.max() + 1)[rank], values])
    sums = np.zeros((unit.max() + 1, columns.shape[1]))
    np.add.at(sums, unit, columns * weights[:, None])
    # Subtract 99% of each unit's mean. The remainder links units that have no dose in common.
    centred = columns - 0.99 * (sums / np.bincount(unit, weights)[:, None])[unit]
    root = np.sqrt(weights)
    means = np.linalg.lstsq(centred[:, :-1] * root[:, None], centred[:, -1] * root)[0]
    residuals = (centred[:, -1] - centred[:, :-1] @ means) * root
    residual_degrees = values.size - means.size - unit.max()
    dispersion = residuals @ residuals / residual_degrees if residual_degrees > 2 else 1.0
    return means, max(dispersion, 1e-6) / np.bincount(rank, weights)
