"""Stacked conditions give the same Gram matrices as separately evaluated ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lymphofit.analyses.fit.run import build_plan
from lymphofit.measurement.noise import NOISES
from lymphofit.measurement.noise.ssr import SumOfSquares
from tests.experiments import TIMES, simulate_condition

LAYOUTS = {
    "complete": lambda wells: wells,
    "short": lambda wells: wells[wells["time"] < TIMES[-1]],
    "gap": lambda wells: wells[(wells["time"] != TIMES[3]) | (wells["group"] != 2)],
    "duplicates": lambda wells: wells[wells["replicate"] != wells["replicate"].max()],
}


class RelativeToPeak(SumOfSquares):
    """A user's model, in which every residual depends on the whole condition."""

    def residuals(self, samples, dispersion):
        weight = 1000 / samples.mean.max()
        return lambda expected: (weight * (expected - samples.mean), weight + 0 * expected)


def assert_grams_match_unstacked(counts, noise):
    (problem,), _ = build_plan(counts, noise=noise, share="div_time").build_problems()
    low, high = problem.region.start
    points, rows = np.random.default_rng(0).uniform(low, high, (3, *low.shape)), np.arange(3)
    stacked = problem.compute_grams(points, rows)
    for index in range(len(low)):
        single = problem.select_block(index).compute_grams(points[:, [index]].copy(), rows)[:, 0]
        np.testing.assert_allclose(stacked[:, index], single, rtol=1e-9, atol=1e-12 * single.max())
    return problem


def simulate_layouts(layouts):
    return pd.concat(
        LAYOUTS[name](simulate_condition(index, condition=f"c{index}", n0=4000 * (1 + index)))
        for index, name in enumerate(layouts)
    )


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(list(LAYOUTS)), min_size=2, max_size=5),
    st.sampled_from([*NOISES, RelativeToPeak]),
)
def test_grams_match_for_any_mix_of_layouts(layouts, noise):
    assert_grams_match_unstacked(simulate_layouts(layouts), noise)


@pytest.mark.parametrize(("noise", "stack_count"), [("3f", 2), (RelativeToPeak, 20)])
def test_many_conditions_split_into_stacks(noise, stack_count):
    problem = assert_grams_match_unstacked(simulate_layouts(["complete"] * 20), noise)
    assert len(problem.stacks) == stack_count


def test_grams_match_for_relative_counts():
    counts = simulate_layouts(["complete"] * 3)
    totals = counts.groupby(["condition", "time", "replicate"])["count"].transform("sum")
    assert_grams_match_unstacked(counts.assign(count=100 * counts["count"] / totals), "3f")
