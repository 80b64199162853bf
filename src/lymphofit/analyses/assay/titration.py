"""Model-free summaries of a curve of % suppression over positive doses or cell ratios."""

import numpy as np

from lymphofit.analyses.assay.sampling import Interval, summarise_draws
from lymphofit.arrays import Floats

_HALF = 50.0  # percent


def summarise_titration(
    doses: Floats, estimates: Floats, draws: Floats
) -> tuple[Interval, Interval]:
    """Return the area under the curve and the dose for 50%, given `draws` as `[dose, draw]`."""
    area = summarise_draws(float(compute_area(doses, estimates)), compute_area(doses, draws))
    return area, find_half_dose(doses, estimates, *np.quantile(draws, [0.025, 0.975], axis=1))


def compute_area(doses: Floats, suppressions: Floats) -> Floats:
    """Return the trapezoidal area over log `doses`, divided by their range, so in percent."""
    return np.trapezoid(suppressions, np.log(doses), axis=0) / np.ptp(np.log(doses))


def find_half_dose(doses: Floats, estimates: Floats, lower: Floats, upper: Floats) -> Interval:
    """Return the dose at which the curve reaches 50%, and those at which its limits do.

    The estimate is NaN, and a limit 0 or infinite, where the crossing is outside `doses`.
    """
    estimate = _find_crossing(doses, estimates)
    lowest, highest = _find_crossing(doses, upper), _find_crossing(doses, lower)
    return Interval(
        estimate if 0 < estimate < np.inf else np.nan,
        min(lowest, float(doses[-1])),
        max(highest, float(doses[0])),
    )


def _find_crossing(doses: Floats, values: Floats) -> float:
    """Interpolate the first dose at which `values` reach 50%; 0 or infinity if out of range."""
    if not (reached := np.flatnonzero(values >= _HALF)).size:
        return np.inf
    if (index := reached[0]) == 0:
        return 0.0
    pair = slice(index - 1, index + 1)
    return float(np.exp(np.interp(_HALF, values[pair], np.log(doses[pair]))))
