"""Hartigan's dip test of unimodality, for any number of events."""

from math import isqrt, sqrt
from typing import NamedTuple

from lymphofit.arrays import Floats

MIN_DIP_P = 1e-4  # the table of p values is simulated, and does not resolve smaller ones
_MAX_TABULATED_COUNT = 72_000  # beyond this, the null distribution of dip × √n hardly changes


class DipTest(NamedTuple):
    statistic: float
    p: float  # an upper bound if it equals MIN_DIP_P


def run_dip_test(sorted_values: Floats) -> DipTest:
    """Test `sorted_values`. Ties inflate the statistic, so apply `spread_ties` first."""
    from diptest import dipstat
    from diptest.consts import Consts

    count = len(sorted_values)
    # Evenly spaced order statistics trace the distribution function to within 0.004 / √n.
    dip = dipstat(sorted_values[:: max(1, isqrt(count) // 250)], sort_x=False)
    tabulated_count = min(count, _MAX_TABULATED_COUNT)
    p = Consts.compute_pval_interpolation(tabulated_count, dip * sqrt(count / tabulated_count))
    return DipTest(dip, max(p, MIN_DIP_P))
