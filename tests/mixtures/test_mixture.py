import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import signal, stats

from lymphofit.mixtures.criteria import curves, equal_width_criterion, margin
from lymphofit.mixtures.mixture import Mixture

fractions, widths = st.floats(0.02, 0.98), st.floats(0.15, 1.5)
scales, distances = st.sampled_from(["log", "linear"]), st.floats(0.01, 5)


def build_pair(fraction, distance, first_width, second_width):
    return Mixture.of([1 - fraction, fraction], [1, np.exp(distance)], [first_width, second_width])


def find_grid_peaks(mixture, scale):
    x = np.geomspace(1e-3, 1e6, 100_001)
    components = zip(mixture.weights, mixture.means, mixture.widths, strict=True)
    density = sum(
        weight * stats.lognorm.pdf(x, width, scale=np.exp(mean))
        for weight, mean, width in components
    )
    return x[signal.find_peaks(density * x if scale == "log" else density, height=1e-100)[0]]


@given(fractions, distances, widths, widths, scales)
def test_margin_and_modes_agree_with_a_fine_grid(
    fraction, distance, first_width, second_width, scale
):
    mixture = build_pair(fraction, distance, first_width, second_width)
    assume(abs(margin(mixture, scale)) > 1e-3)
    expected = find_grid_peaks(mixture, scale)
    assert mixture.modes(scale) == pytest.approx(expected, rel=1e-3)
    assert (margin(mixture, scale) > 0) == (len(expected) == 2)


@given(st.lists(st.tuples(fractions, st.floats(1, 1000), widths), min_size=3, max_size=5), scales)
def test_modes_of_more_components_agree_with_a_fine_grid(components, scale):
    mixture = Mixture.of(*zip(*components, strict=True))
    assert mixture.modes(scale) == pytest.approx(find_grid_peaks(mixture, scale), rel=1e-3)


@given(fractions, distances, widths, scales)
def test_equal_width_criterion_agrees_with_a_fine_grid(fraction, distance, width, scale):
    mixture = build_pair(fraction, distance, width, width)
    assume(abs(margin(mixture, scale)) > 1e-3)
    assert equal_width_criterion(mixture, scale) == (len(find_grid_peaks(mixture, scale)) == 2)


def test_curves_cross_at_the_extrema():
    mixture = Mixture.of([1, 1], [100, 1000], [0.8, 0.8])
    on_log = curves(mixture, np.log([104.26283, 316.22777, 959.11461]))
    on_linear = curves(mixture, np.log([52.924794]))
    assert on_log.b3 == pytest.approx(on_log.a, rel=1e-4)
    assert on_linear.b1 == pytest.approx(on_linear.a, rel=1e-4)
