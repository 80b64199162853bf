"""Criteria for bimodality of two log-normal components: exact, and those of Erez et al. (2018)."""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.mixtures.mixture import Mixture, Scale, find_turning_points


class Curves(NamedTuple):
    """Equation 3 of the paper. P is stationary where A = B3, and Q where A = B1."""

    a: Floats
    b1: Floats
    b3: Floats


def curves(mixture: Mixture, y: ArrayLike) -> Curves:
    """Evaluate the curves of the paper's graphical test (equation 3).

    Parameters
    ----------
    mixture
        A mixture of two components.
    y
        Natural logarithms of intensity.

    Returns
    -------
    Curves
        `a`, `b1` and `b3` at each `y`. The density has an extremum on the log axis where `a`
        equals `b3`, and on the linear scale where `a` equals `b1`.
    """
    _validate_two_components(mixture)
    y = np.asarray(y, float)
    first, second = mixture.compute_log_terms(y)
    left, right = (y - mixture.means[:, None]) / mixture.widths[:, None] ** 2
    with np.errstate(over="ignore", divide="ignore"):
        return Curves(np.exp(second - first), (left + 1) / (-right - 1), left / -right)


def margin(mixture: Mixture, scale: Scale) -> float:
    """Test exactly whether two components have two modes.

    Parameters
    ----------
    mixture
        A mixture of two components.
    scale
        "log" or "linear".

    Returns
    -------
    float
        Positive exactly when there are two modes. Its magnitude is the change in the log ratio of
        the weights that would reverse the answer; it is -inf if no weights would give two modes.
    """
    _validate_two_components(mixture)
    peaks, widths = mixture.get_component_peaks(scale), mixture.widths
    if not len(y := find_turning_points(peaks, widths)):
        return -inf
    # ln |slope| of each weighted component: the density is stationary where the two are equal.
    log_factors = np.log(np.abs(y - peaks[:, None]) / widths[:, None] ** 2)
    lower, upper = (mixture.compute_log_terms(y) + log_factors)[np.argsort(peaks)]
    return float(min(lower[0] - upper[0], upper[1] - lower[1]))


def equal_width_criterion(mixture: Mixture, scale: Scale) -> bool:
    """Apply the paper's test for two components of equal width (equations 4 and 5).

    Parameters
    ----------
    mixture
        A mixture of two components with equal widths, and peaks y1 and y2.
    scale
        "log" or "linear".

    Returns
    -------
    bool
        Whether there are two modes: (y - y1)(y2 - y) exceeds the variance at an extremum y.
    """
    _validate_two_components(mixture)
    first, second = mixture.get_component_peaks(scale)
    if not np.isclose(*mixture.widths):
        raise InputError("The two widths differ.", "Use `margin`, which holds for any widths.")
    y = mixture.find_stationary_points(scale)
    return bool(((y - first) * (second - y) > mixture.widths[0] ** 2).any())


def _validate_two_components(mixture: Mixture) -> None:
    if len(mixture) != 2:
        cause = f"This test is for two components, not {len(mixture)}."
        raise InputError(cause, "Count the mixture's `modes` instead.")
