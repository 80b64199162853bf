"""Ratios of fractions from comparisons on the logit scale."""

import numpy as np
import pytest
from scipy.special import expit

from lymphofit.stats.risk_ratio import compute_mean_margin, convert_odds_ratio


def test_rare_fractions_have_the_odds_ratio():
    ratios = convert_odds_ratio(np.array([4, 2, 8]), -12, 0.5, 0.5)
    assert ratios == pytest.approx([4, 2, 8], rel=1e-3)


def test_a_limit_of_one_and_an_open_limit_are_kept():
    assert convert_odds_ratio(np.array([3, 1, np.inf]), 1, 0.8, 1)[1:] == pytest.approx([1, np.inf])


def test_limits_cover_when_the_control_varies_more_than_the_effect():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        control = rng.normal(1, 1, 6)
        changes = rng.normal(-2, 0.2, 6)
        odds_ratios = np.exp(changes.mean() + np.array([0, -1, 1]) * compute_mean_margin(changes))
        margins = map(compute_mean_margin, (control, control + changes))
        _, lower, upper = convert_odds_ratio(odds_ratios, control.mean(), *margins)
        covered.append(lower < expit(-1) / expit(1) < upper)
    assert 0.93 < np.mean(covered) < 0.98
