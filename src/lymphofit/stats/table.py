"""The input of `compare_estimates`: estimates with intervals, and the scale of each variable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lymphofit.arrays import Floats

_MAX_LIMIT_RATIO = 1e3  # of a limit to its estimate, or of their odds; it keeps 0 and 1 finite


class Scale(NamedTuple):
    """The transformation under which the values of a variable are compared.

    Attributes
    ----------
    transform, invert
        From the variable's own unit to this scale, and back.
    invert_effect
        From a difference on this scale to a ratio, an odds ratio or a difference.
    differentiate
        The derivative of `invert`, as a function of the value in the variable's own unit.
    clip_limits
        Takes limits and their estimates, and returns limits that are finite on this scale.
    """

    transform: Callable[[Floats], Floats]
    invert: Callable[..., Floats]
    invert_effect: Callable[..., Floats]
    differentiate: Callable[[Floats], Floats]
    clip_limits: Callable[[Floats, Floats], Floats]


def _clip_ratios(limits: Floats, estimates: Floats) -> Floats:
    return limits.clip(estimates / _MAX_LIMIT_RATIO, estimates * _MAX_LIMIT_RATIO)


def _clip_odds(limits: Floats, estimates: Floats) -> Floats:
    return limits.clip(*expit(logit(estimates) + np.log(_MAX_LIMIT_RATIO) * np.c_[[-1, 1]]))


SCALES = {
    "log": Scale(np.log, np.exp, np.exp, np.positive, _clip_ratios),
    "logit": Scale(logit, expit, np.exp, lambda fraction: fraction * (1 - fraction), _clip_odds),
    "identity": Scale(np.positive, np.positive, np.positive, np.ones_like, lambda ends, _: ends),
}


class IntervalEstimate(NamedTuple):
    """One variable in one condition, in the variable's own unit.

    Attributes
    ----------
    estimate
        Must be finite on the variable's scale. Give a fraction of 0 or 1 as a nearby value with an
        open limit.
    lower, upper
        The 95% limits. On the identity scale they must be finite.
    lower_open, upper_open
        Whether the data set no limit on that side, so that it is only the end of the range tried.
    degrees_of_freedom
        Those of the t distribution behind the limits.
    independent_variance_fraction
        The fraction of the variance that is not common to all conditions of the run.
    """

    estimate: float
    lower: float
    upper: float
    lower_open: bool
    upper_open: bool
    degrees_of_freedom: float
    independent_variance_fraction: float = 1.0


@dataclass(frozen=True)
class EstimateTable:
    """Estimates of several variables in several conditions.

    Attributes
    ----------
    rows
        The columns `condition`, `variable` and the fields of `IntervalEstimate`. A condition may
        lack a variable.
    scales
        The scale of each variable to compare, in the order of the results. Effects are ratios on
        the log scale, odds ratios on the logit scale and differences on the identity scale.
    weights
        Each variable's weight in the adjustment for multiple comparisons; 1 by default.
    compute_covariance
        Takes a variable and conditions, and returns the covariance of their estimates in the
        variable's own unit, with 0 where it is unknown. Only a dose series within one experiment
        uses it. By default, estimates are independent.
    """

    rows: pd.DataFrame
    scales: Mapping[str, Literal["log", "logit", "identity"]]
    weights: Mapping[str, float] = field(default_factory=dict)
    compute_covariance: Callable[[str, Sequence[str]], Floats | float] = lambda *_: 0.0
