"""Simulated experiments whose truth is known."""

import numpy as np
import pandas as pd

import lymphofit as lf

TRUTH = {
    **{"n0": 8000, "div0_median": 40, "div0_sigma": 0.25, "destiny_median": 66},
    **{"destiny_sigma": 0.16, "die_median": 90, "die_sigma": 0.4, "div_time": 10},
}
TIMES = [0, 24, 40, 52, 64, 76, 96, 120, 144]


def simulate_condition(seed=0, times=TIMES, kappa=2.0, condition="a", **changes):
    """Simulate Cyton2 triplicates, with `changes` to the values in `TRUTH`."""
    noise = {"kappa": kappa, "pipetting": 0.05, "seed": seed}
    return lf.simulate("cyton2", TRUTH | changes, times, 7, condition=condition, **noise)


def simulate_pair(seed=0, kappa=2.0, **changes):
    """Simulate a control `a`, and a treatment `b` with `changes`."""
    treated = simulate_condition(2 * seed + 1, kappa=kappa, condition="b", **changes)
    return pd.concat([simulate_condition(2 * seed, kappa=kappa), treated])


def get_parameter_row(result, parameter, condition="a"):
    return result.parameters.set_index(["condition", "parameter"]).loc[condition, parameter]


def simulate_with_offsets(offsets, seed=0, condition="a", **changes):
    """Simulate triplicates about Cyton2 plus `offsets[time, generation]`, in SDs of one well."""
    alpha, beta, shift = 2.5, 1.33, 10.0
    power = 1 - beta / 2
    cells = lf.predict("cyton2", TRUTH | changes, TIMES, 7)
    stabilised = (cells["live"] + shift) ** power + power * np.sqrt(alpha) * offsets.ravel()
    live = (stabilised.clip(0) ** (1 / power) - shift).clip(0)
    means = cells.assign(count=live, condition=condition)
    wells = means.loc[means.index.repeat(3), ["condition", "time", "group", "count"]]
    sd = np.sqrt(alpha * wells["count"] ** beta)
    counts = np.random.default_rng(seed).normal(wells["count"], sd)
    return wells.assign(count=counts.clip(0)).reset_index(drop=True)


def draw_correlated_offsets(rng, kappa=5.0, persistence=0.6):
    """Draw offsets that follow an AR(1) process over the harvests."""
    lag = np.abs(np.subtract.outer(*2 * [np.arange(len(TIMES))]))
    return np.linalg.cholesky(kappa * persistence**lag) @ rng.standard_normal((len(TIMES), 8))


def simulate_with_common_errors(seed, conditions, common=0.6, persistence=0.0):
    """Simulate equal `conditions` whose offsets share the fraction `common` of their variance."""
    rng = np.random.default_rng(seed)
    shared = draw_correlated_offsets(rng, persistence=persistence)
    draws = [draw_correlated_offsets(rng, persistence=persistence) for _ in conditions]
    return pd.concat(
        simulate_with_offsets(np.sqrt(common) * shared + np.sqrt(1 - common) * offsets, rng, name)
        for name, offsets in zip(conditions, draws, strict=True)
    )
