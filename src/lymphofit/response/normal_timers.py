"""Truncated normal timers that are parameterised by their true mean and SD.

A time cannot be negative, so the normal distribution is truncated at 0. Where that removes much
mass, the mean and SD are far from the untruncated centre and width, which the kernel takes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from lymphofit.arrays import Floats, Ints
from lymphofit.response.parameter_groups import (
    NormalTimer,
    compute_normal_cdf,
    compute_normal_density,
)

# The range of centre / width. Below it, almost no mass is positive; above it, all of the mass is.
_MIN_STANDARD_CENTRE, _MAX_STANDARD_CENTRE = -2.0, 8.0


@dataclass(frozen=True)
class MomentTimer(NormalTimer):
    def _get_shape(self, values: Mapping[str, float]) -> tuple[float, float]:
        centre, width = _invert_moments(*map(np.asarray, super()._get_shape(values)))[0]
        return centre, width


def limit_sds(values: Floats, mean_columns: Ints) -> Floats:
    """Cap each SD at its maximum, 0.9 of the mean. An SD is in the column after its mean."""
    limited = values.copy()
    max_sds = values[..., mean_columns] / _build_moment_table()[0][0]
    limited[..., mean_columns + 1] = np.minimum(values[..., mean_columns + 1], max_sds)
    return limited


def to_untruncated(values: Floats, mean_columns: Ints) -> tuple[Floats, Floats]:
    """Return `values` with centres and widths, and the Jacobian that converts derivatives back."""
    shapes, by_mean, by_sd = _invert_moments(values[:, mean_columns], values[:, mean_columns + 1])
    untruncated = values.copy()
    chain = np.tile(np.eye(1 + values.shape[1]), (len(values), 1, 1))
    for k in range(2):
        untruncated[:, mean_columns + k] = shapes[k]
        chain[:, 1 + mean_columns + k, 1 + mean_columns] = by_mean[k]
        chain[:, 1 + mean_columns + k, 2 + mean_columns] = by_sd[k]
    return untruncated, chain


def _invert_moments(mean: Floats, sd: Floats) -> tuple[Floats, Floats, Floats]:
    """Return `[centre, width]`, and its derivatives by `mean` and by `sd`."""
    ratios, shapes, slopes = _build_moment_table()
    is_too_wide = mean < ratios[0] * sd
    ratio = np.maximum(mean / sd, ratios[0])
    shape = np.array([np.interp(ratio, ratios, row) for row in shapes])
    slope = np.array([np.interp(ratio, ratios, row) for row in slopes])
    shape[0] += (ratio - ratios[-1]).clip(0)
    by_mean = np.where(is_too_wide, shape / ratio, slope)
    return shape * mean / ratio, by_mean, shape - ratio * by_mean


@cache
def _build_moment_table() -> tuple[Floats, Floats, Floats]:
    """Return a grid of mean / SD, `[centre, width]` in SDs on it, and their derivatives."""
    centres = np.linspace(_MIN_STANDARD_CENTRE, _MAX_STANDARD_CENTRE, 4001)
    inverse_mills = compute_normal_density(centres) / compute_normal_cdf(centres)
    means, sds = centres + inverse_mills, np.sqrt(1 - inverse_mills * (centres + inverse_mills))
    shapes = np.array([centres / sds, 1 / sds])
    return means / sds, shapes, np.gradient(shapes, means / sds, axis=1)
