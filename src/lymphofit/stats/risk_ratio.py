"""The ratio of two fractions that were compared on the logit scale."""

import numpy as np
from scipy.special import log_expit, stdtrit

from lymphofit.arrays import Floats

_ANGLES = np.linspace(0, 2 * np.pi, 721)


def convert_odds_ratio(
    odds_ratios: Floats, control_logit: float, control_margin: float, treated_margin: float
) -> Floats:
    """Convert an odds ratio and its 95% limits to the ratio of the fractions and its limits.

    The limits are the extreme ratios on the joint confidence ellipse of the two logits, so they
    allow for the error of `control_logit`, and exclude 1 exactly if those of `odds_ratios` do.
    The margins are the half-widths of the intervals of each level's own mean logit.
    """
    with np.errstate(divide="ignore"):
        difference, *limits = np.log(odds_ratios)

    def compute_log_ratio(control: Floats | float, change: Floats | float) -> Floats:
        return log_expit(control + change) - log_expit(control)

    log_ratios: list[Floats | float] = [compute_log_ratio(control_logit, difference)]
    for limit, select in zip(limits, (np.min, np.max), strict=True):
        if not np.isfinite(margin := abs(limit - difference)):
            log_ratios.append(limit)
            continue
        covariance = (treated_margin**2 - control_margin**2 - margin**2) / 2
        shared = np.clip(covariance / max(margin, 1e-12), -control_margin, control_margin)
        independent = np.sqrt(control_margin**2 - shared**2)
        controls = control_logit + shared * np.cos(_ANGLES) + independent * np.sin(_ANGLES)
        log_ratios.append(
            select(compute_log_ratio(controls, difference + margin * np.cos(_ANGLES)))
        )
    with np.errstate(over="ignore"):
        return np.exp(np.array(log_ratios))


def compute_mean_margin(values: Floats) -> float:
    """Return the half-width of Student's 95% interval of the mean of `values`; NaN for one."""
    if len(values) < 2:
        return np.nan
    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
