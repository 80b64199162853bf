from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from benchmarks.modes_simulations import simulate_case
from lymphofit import InputError, check_modes
from lymphofit.mixtures.dip import MIN_DIP_P, run_dip_test
from tests.assertions import raises_input_error


def draw_events(*populations, seed=0):
    """Return events of log-normal `populations`, each given as (count, median, width)."""
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.lognormal(np.log(median), sd, n) for n, median, sd in populations])


LOG_ONLY_EVENTS = draw_events((10_000, 100, 0.8), (10_000, 1000, 0.8))


@pytest.mark.parametrize(
    ("populations", "verdict"),
    [
        ([(5_000, 100, 0.4), (5_000, 1000, 0.4)], "bimodal"),
        ([(5_000, 100, 0.8), (5_000, 1000, 0.8)], "log-only"),
        ([(5_000, 100, 1.2), (5_000, 600, 1.2)], "unimodal"),
        ([(10_000, 100, 0.4), (190_000, 1000, 1.0)], "linear-only"),
        ([(3_000, 10, 0.3), (3_000, 100, 0.3), (3_000, 1000, 0.3)], "multimodal"),
        ([(20_000, 100, 0.4), (200, 3000, 0.4)], "bimodal"),
        ([(200, 30, 0.4), (20_000, 1000, 0.4)], "bimodal"),
        ([(8, 1, 0.5), (20_000, 1000, 0.5)], "unimodal"),
        ([(1_000, 100, 0.4), (1_000, 1000, 0.8)], "borderline"),
    ],
)
def test_verdict_matches_the_populations(populations, verdict):
    check = check_modes(draw_events(*populations))
    assert check.verdict == verdict
    assert repr(check).startswith(verdict)


def test_simulated_cases_are_correct_or_borderline():
    cases = [simulate_case(seed) for seed in range(60)]
    verdicts = [(check_modes(case.values).verdict, case.truth) for case in cases]
    assert all(verdict in (truth, "borderline") for verdict, truth in verdicts)
    assert sum(verdict == "borderline" for verdict, _ in verdicts) <= 6


def test_fit_maximises_the_unbinned_likelihood():
    y = np.log(LOG_ONLY_EVENTS)

    def compute_loss(theta):
        weights = np.array([[theta[0]], [1 - theta[0]]])
        densities = weights * stats.norm.pdf(y, theta[1:3, None], theta[3:, None])
        return -np.log(densities.sum(0)).mean()

    expected = optimize.minimize(compute_loss, [0.5, 4.6, 6.9, 0.8, 0.8], tol=1e-8).x
    fit = check_modes(LOG_ONLY_EVENTS).two_components
    assert [fit.weights[0], *fit.means, *fit.widths] == pytest.approx(expected, abs=1e-4)


@settings(max_examples=10)
@given(st.floats(-20, 20))
def test_result_is_invariant_to_gain_and_order(decades):
    original, scaled = (
        check_modes(LOG_ONLY_EVENTS),
        check_modes(LOG_ONLY_EVENTS[::-1] * 10**decades),
    )
    assert scaled.verdict == original.verdict
    expected = original.to_row()["log_antimode"] * 10**decades
    assert scaled.to_row()["log_antimode"] == pytest.approx(expected, rel=1e-3)


def test_excluded_events_are_counted_by_cause():
    values = np.concatenate([LOG_ONLY_EVENTS.clip(20, 5000), [0, -3, -5, np.nan]])
    check = check_modes(values)
    expected = (3, (LOG_ONLY_EVENTS < 20).sum(), (LOG_ONLY_EVENTS > 5000).sum(), 1)
    assert tuple(vars(check.set_aside).values()) == expected
    assert check.events_used == len(values) - sum(expected)


def test_off_scale_population_makes_the_verdict_borderline():
    check = check_modes(np.concatenate([np.zeros(3_000), draw_events((7_000, 500, 0.4))]))
    assert check.verdict == "borderline"
    assert check.summary.select("modes.event_counts")[0].values["concern"] == "hidden_population"


def test_negative_population_around_zero_is_one_mode():
    negative = np.random.default_rng(0).normal(0, 50, 5_000)
    assert check_modes(negative).verdict == "unimodal"
    assert (
        check_modes(np.concatenate([negative, draw_events((3_000, 3000, 0.5))])).verdict
        == "bimodal"
    )


def test_minor_modes_are_listed():
    check = check_modes(draw_events((100_000, 100, 0.3), (200, 10_000, 0.2)))
    (minor,) = check.fit.shapes["log"].minor
    assert check.verdict == "unimodal"
    assert (minor.intensity, minor.share) == pytest.approx((10_000, 0.002), rel=0.1)
    assert check.summary.select("modes.minor_modes")[0].values == {
        "scale": "log",
        "modes": (minor,),
    }


def test_rounding_adds_no_modes():
    check = check_modes(draw_events((100_000, 6, 0.5)).round())
    assert check.verdict == "unimodal"
    assert min(dip.p for dip in check.dips.values()) > 0.5


def test_dip_test_is_calibrated_beyond_its_table():
    rng = np.random.default_rng(0)
    # Cumulative sums of exponentials are proportional to uniform order statistics.
    p = [run_dip_test(rng.exponential(size=300_000).cumsum()).p for _ in range(60)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_dip_p_value_has_a_lower_bound():
    dip = check_modes(draw_events((5_000, 10, 0.2), (5_000, 1000, 0.2))).dips["log"]
    assert dip.p == MIN_DIP_P == 1e-4


def test_component_count_can_be_fixed():
    assert len(check_modes(LOG_ONLY_EVENTS, components=4).fit.mixture) == 4


@pytest.mark.parametrize(
    ("values", "options", "code", "fragment"),
    [
        (-LOG_ONLY_EVENTS, {}, "modes.too_few_events", "0 of 20,000"),
        ([], {}, "modes.too_few_events", "0 of 0"),
        (np.ones(500), {}, "modes.constant_values", ""),
        (["a"], {}, "modes.not_numbers", ""),
        (np.ones((100, 2)), {}, "modes.not_one_channel", "(100, 2)"),
        (LOG_ONLY_EVENTS, {"method": "em"}, "unknown_name", "'em'"),
        (LOG_ONLY_EVENTS, {"components": 99}, "modes.invalid_components", "99"),
        (LOG_ONLY_EVENTS, {"resamples": 0}, "modes.invalid_resamples", "0"),
        (LOG_ONLY_EVENTS, {"centres": [3, 2, 1]}, "modes.invalid_centres", ""),
        (
            LOG_ONLY_EVENTS,
            {"method": "histogram", "centres": np.arange(1, 10) * 1e9},
            "modes.empty_bins",
            "",
        ),
    ],
)
def test_invalid_input_is_rejected(values, options, code, fragment):
    with raises_input_error(code, fragment):
        check_modes(values, **options)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.floats(), st.integers(1, 300)), min_size=5, max_size=40))
def test_any_numbers_give_a_verdict_or_input_error(runs):
    values = np.repeat(*zip(*runs, strict=True))
    with suppress(InputError):
        check = check_modes(values, resamples=3)
        assert check.events_used + check.set_aside.total == len(values)
        assert check.verdict in str(check)
