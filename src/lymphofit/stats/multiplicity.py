"""The significance level, and the adjustment of p values for multiple comparisons."""

import numpy as np

from lymphofit.arrays import Floats

SIGNIFICANCE_LEVEL = 0.05


def adjust_p_values(p_values: Floats, weights: Floats | None = None) -> Floats:
    """Apply Holm's correction, dividing the significance level in proportion to `weights`.

    statsmodels offers only equal weights.
    """
    weights = np.ones_like(p_values) if weights is None else weights
    weighted = p_values / weights
    order, adjusted = np.argsort(weighted), np.empty_like(p_values)
    remaining_weight = np.cumsum(weights[order][::-1])[::-1]
    adjusted[order] = np.maximum.accumulate(weighted[order] * remaining_weight).clip(max=1)
    return adjusted
