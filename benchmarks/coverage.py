"""The coverage of the 95% intervals, in simulations and on real data.

    python -m benchmarks.coverage [EXPERIMENTS] [STUDY ...]

The studies are `parameters`, `methods`, `contrasts`, `common` and `halves`; by default all run.
"""

from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import lymphofit as lf
from benchmarks.default_model import WORKBOOKS, read_workbook, run_studies
from benchmarks.timing import SHARED
from tests.experiments import TRUTH, simulate_with_common_errors

COUNTS = SHARED / "data/counts"
SOURCES = {"sh1119.xlsx": "CpG", "ex127.xlsx": "aCD28"}
MEDIANS, SPREADS = ["div0_median", "die_median", "div_time"], ["die_sigma", "destiny_sigma"]
LIMITS = ["estimate", "lower", "upper"]


def fit_true_values(model):
    return [lf.fit(COUNTS / file, model, condition=name) for file, name in SOURCES.items()]


def simulate_experiment(truth, seed, harvests=9, values=None, **noise):
    """Simulate triplicates with the times and noise law of `truth`, and 5% pipetting error."""
    times = truth.predictions["time"].unique()
    times = times[np.linspace(0, times.size - 1, harvests).round().astype(int)]
    return lf.simulate(truth, values, times, replicates=3, pipetting=0.05, seed=seed, **noise)


def _run_trial(truth, seed, options, design):
    result = lf.fit(simulate_experiment(truth, seed, **design), truth.model, jobs=1, **options)
    table = result.parameters.query("status != 'locked'")
    true = table["parameter"].map(truth.values())
    covered = true.between(table["lower"] * (1 - 1e-9), table["upper"] * (1 + 1e-9))
    return table.assign(covered=covered, fold=table["upper"] / table["lower"])


def measure_coverage(sources, count, options=None, **design):
    """Return a summary line for `count` experiments, split evenly between the two `sources`."""
    trials = (
        delayed(_run_trial)(sources[seed % 2], seed, options or {}, design) for seed in range(count)
    )
    table = pd.concat(Parallel(-1)(trials))
    closed = table[table["open"] == ""]
    rates = table.groupby("parameter")["covered"].mean()
    return (
        f"covers {table['covered'].mean():.1%}, worst {rates.min():.1%} ({rates.idxmin()}); "
        f"open {1 - len(closed) / len(table):.0%}; closed ones cover "
        f"{closed['covered'].mean():.1%} "
        f"with median upper/lower {closed['fold'].median():.2f}"
    )


def run_parameters(count):
    for model in ("cyton2", "cyton"):
        sources = fit_true_values(model)
        for harvests, (kappa, correlation) in product((9, 5), ((0, 0), (5, 0), (5, 0.5))):
            design = {"harvests": harvests, "kappa": kappa, "correlation": correlation}
            label = f"{model}, {harvests} harvests, κ {kappa}, correlation {correlation}"
            print(f"{label}: {measure_coverage(sources, count, **design)}", flush=True)


def run_methods(count):
    sources = fit_true_values("cyton2")
    choices = [("3f", "default"), ("3f", "wald"), ("3f", "bootstrap")]
    choices += [("ssr", "default"), ("ssr", "wells")]
    for (noise, method), (harvests, kappa) in product(choices, ((9, 0), (9, 5), (5, 5))):
        options = {"noise": noise, "intervals": method, "resamples": 300}
        summary = measure_coverage(sources, count, options, harvests=harvests, kappa=kappa)
        print(f"{noise}, {method}, {harvests} harvests, κ {kappa}: {summary}", flush=True)
    summary = measure_coverage(fit_true_values("cyton"), count, {"intervals": "wald"}, kappa=5)
    print(f"Cyton, 3f, wald, 9 harvests, κ 5: {summary}", flush=True)


def _find_significant(truth, seed, factor):
    changed = {"destiny_median": factor * truth.values()["destiny_median"]}
    control = simulate_experiment(truth, 2 * seed, kappa=5)
    treated = simulate_experiment(truth, 2 * seed + 1, values=changed, kappa=5)
    counts = pd.concat([control.assign(condition="control"), treated.assign(condition="treated")])
    ratios = lf.fit(counts, control="control", jobs=1).ratios
    return set(ratios.loc[ratios["p_adjusted"] < 0.05, "parameter"])


def run_contrasts(count):
    sources = fit_true_values("cyton2-plus")
    unchanged, changed = (
        Parallel(-1)(
            delayed(_find_significant)(sources[seed % 2], seed, factor)
            for seed in range(multiple * count)
        )
        for factor, multiple in ((1.0, 3), (1.15, 1))
    )
    false_rate = np.mean([bool(names) for names in unchanged])
    power = np.mean(["destiny_median" in names for names in changed])
    print(f"No true difference: one is claimed in {false_rate:.1%} of {len(unchanged)}")
    print(f"Destiny 15% later: found in {power:.1%} of {len(changed)}")


def _run_common_trial(seed, common, persistence):
    counts = simulate_with_common_errors(seed, "abcdef", common, persistence)
    alone, joint = lf.fit(counts, control="a", jobs=1), lf.fit(counts, share=MEDIANS, jobs=1)
    separate, shared = (fit.parameters.query("parameter in @MEDIANS") for fit in (alone, joint))
    ratios = alone.ratios.query("parameter in @MEDIANS")
    return (
        *(
            table["parameter"].map(TRUTH).between(table["lower"], table["upper"]).mean()
            for table in (separate, shared)
        ),
        ((ratios["lower"] < 1) & (ratios["upper"] > 1)).mean(),
        (ratios["upper"] / ratios["lower"]).median(),
        (alone.ratios["p_adjusted"] < 0.05).any(),
    )


def run_common(count):
    """Simulate six identical conditions whose offsets are partly common, and may persist."""
    for fraction, persistence in ((0, 0), (0.6, 0), (0.5, 0.6)):
        trials = (delayed(_run_common_trial)(seed, fraction, persistence) for seed in range(count))
        separate, shared, ratios, width, false_rate = np.mean(Parallel(-1)(trials), axis=0)
        print(
            f"{fraction:.0%} in common, persistence {persistence}: own values {separate:.1%}, "
            f"shared {shared:.1%}, ratios {ratios:.1%} with upper/lower {width:.2f}; "
            f"false claims {false_rate:.1%}",
            flush=True,
        )


def _compare_halves(counts, share=()):
    """Return where the odd and the even harvests give different values. Both keep time 0."""
    rank = counts[counts["time"] > 0].groupby("condition")["time"].rank(method="dense")
    parity = (rank % 2).reindex(counts.index)
    odd, even = (
        lf.fit(counts[parity != left_out], share=share, jobs=1)
        .parameters.query("status != 'locked'")
        .set_index(["condition", "parameter"])
        for left_out in (0, 1)
    )
    odd, even = odd.align(even, join="inner")
    # On the log scale, except for div_sigma, which can be 0.
    linear = odd.index.get_level_values("parameter") == "div_sigma"
    odd, even = (
        half[LIMITS].where(np.c_[linear, linear, linear], np.log(half[LIMITS].clip(lower=1e-9)))
        for half in (odd, even)
    )
    margin = np.hypot(odd["upper"] - odd["lower"], even["upper"] - even["lower"]) / 2
    differ = ((odd["estimate"] - even["estimate"]).abs() > margin).rename("differ").reset_index()
    return differ.query("parameter in @share").drop_duplicates("parameter") if share else differ


def run_halves(_):
    workbooks = [read_workbook(name) for name in WORKBOOKS]
    long = [
        counts
        for counts in workbooks
        if counts.groupby("condition")["time"].nunique().median() >= 6
    ]
    for title, subset in (("All workbooks", workbooks), ("With six or more harvests", long)):
        table = pd.concat(Parallel(-1)(map(delayed(_compare_halves), subset)))
        rates = table.groupby("parameter")["differ"].mean()
        print(
            f"{title}, {len(table) // len(rates)} conditions: div0_median differs in "
            f"{rates['div0_median']:.1%}, the worst in {rates.max():.1%} ({rates.idxmax()})"
        )
    several = [counts for counts in long if counts["condition"].nunique() > 1]
    choices = product(several, (["div0_median", "div0_sigma"], ["div_time"], SPREADS))
    table = pd.concat(Parallel(-1)(delayed(_compare_halves)(*choice) for choice in choices))
    print(f"Shared parameters differ in {table['differ'].mean():.1%} of {len(table)}")


if __name__ == "__main__":
    run_studies([run_parameters, run_methods, run_contrasts, run_common, run_halves])
