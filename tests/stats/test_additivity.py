import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lymphofit.stats.additivity import predict_combination, sum_changes


def test_increases_add_linearly_and_decreases_as_rates():
    total = sum_changes(np.log([[40, 90, 10], [50, 45, 20], [50, 45, 5]]))
    assert np.exp(total.values) == pytest.approx([60, 30, 10])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3))
def test_sum_is_invariant_to_order_and_to_an_inactive_treatment(logs):
    logs = np.array(logs)[:, None]
    assert sum_changes(logs[[0, 2, 1]]).values == pytest.approx(sum_changes(logs).values)
    assert sum_changes(logs[[0, 1, 0]]).values == pytest.approx(logs[1])


def test_only_poorly_determined_changes_are_shrunk():
    estimates = np.array([[0, 0], [2, 0.5], [0, 0]])
    variances = np.array([[1e-4, 1e-4], [4, 1e-4], [1e-4, 1e-4]])
    prediction = predict_combination(estimates, np.diag(variances.ravel()), np.full(2, 0.1))
    assert prediction.values == pytest.approx([0, 0.5], abs=0.02)
