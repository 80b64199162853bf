"""Simulated cultures with known parameter values."""

import numpy as np
import pandas as pd

import lymphofit as lf

TRUE_VALUES = {
    "n0": 7000,
    "div0_median": 40,
    "div0_sigma": 0.2,
    "destiny_median": 62,
    "destiny_sigma": 0.16,
    "die_median": 90,
    "die_sigma": 0.3,
    "div_time": 10,
}
TIMES = [0, 24, 42, 54, 66, 90, 114]
FAST_OPTIONS = {"model": "cyton2", "starts": 4, "jobs": 1}


def simulate_cultures(rows, times=TIMES):
    """Simulate each of `rows`: a condition, its factors on `TRUE_VALUES`, and its covariates."""
    wells = [
        lf.simulate(
            "cyton2",
            {name: value * factors.get(name, 1) for name, value in TRUE_VALUES.items()},
            times,
            7,
            condition=condition,
            kappa=1,
            seed=seed,
        ).assign(**covariates)
        for seed, (condition, factors, covariates) in enumerate(rows)
    ]
    return pd.concat(wells, ignore_index=True)


def remove_division(counts, condition):
    """Return `counts` with all cells of `condition` in generation 0."""
    rows = counts["condition"] == condition
    alive = (
        7000 * 0.5 ** (counts["time"] / 50) * np.random.default_rng(0).normal(1, 0.01, len(rows))
    )
    return counts.assign(count=counts["count"].mask(rows, alive * (counts["group"] == 0)))


def convert_to_percentages(counts):
    wells = counts.groupby(["condition", "time", "replicate"])["count"]
    return counts.assign(count=100 * counts["count"] / wells.transform("sum"))
