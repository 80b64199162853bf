"""The accuracy of the default model on real cultures, and where the truth is another model.

    python -m benchmarks.default_model [EXPERIMENTS] [STUDY ...]

The studies are `harvests`, `responders`, `widths`, `claims`, `partial_data`, `other_truths`,
`contradictions`, `search` and `speed`; by default all run.
"""

import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import lymphofit as lf
from benchmarks.timing import SHARED
from lymphofit import optimise
from lymphofit.analyses.fit.observation_flags import infer_observation_flags
from lymphofit.analyses.fit.run import build_plan
from lymphofit.response import MODELS

MODEL, PLAIN = "cyton2-plus", "cyton2"
# The model's form and priors were chosen on the tuning workbooks alone.
TUNING_WORKBOOKS = (
    "counts/sh1119", "counts/mr55-bcl2i", "counts/destiny-sample", "counts/drug-dv23003-csa",
    "studies/drug-dv23007-dex-rapa", "counts/ced-cd4-block-il2",
)  # fmt: skip
HELD_OUT_WORKBOOKS = (
    "counts/ex127", "counts/mr70", "counts/drug-dv24003-rapa-mpa", "studies/drug-dv23004-dex-csa",
    "studies/drug-sh1171-dex", "studies/ced-cd4-block", "studies/ced-cd4-tcm",
)  # fmt: skip
WORKBOOKS = TUNING_WORKBOOKS + HELD_OUT_WORKBOOKS

TIMES = [0, 24, 40, 52, 64, 76, 96, 120, 144]
TRUTH = {
    "n0": 8000, "div0_median": 38, "div0_sigma": 0.22, "destiny_median": 62, "destiny_sigma": 0.18,
    "die_median": 95, "die_sigma": 0.35, "div_time": 10,
}  # fmt: skip
DEATHS = {
    "early": {"die0_median": 30, "die0_sigma": 0.5},
    "late": {"die0_median": 110, "die0_sigma": 0.5},
}
MEDIANS = ["div0_median", "destiny_median", "die_median"]


def read_workbook(name):
    return lf.read_counts(SHARED / f"data/{name}.xlsx")


def cross_validate(counts, model, scale):
    """Return each sample's squared error with its harvest held out, and if its band covers it."""
    means = counts.groupby(["condition", "time", "group"])["count"].mean().rename("mean")
    parts = []
    for hour in counts["time"].unique():
        rest = counts[counts["time"] != hour]
        intervals = "wald" if model == MODEL else "none"
        parts.append(lf.fit(rest, model, intervals=intervals, jobs=1).predict([hour]))
    table = pd.concat(parts).join(means, on=list(means.index.names), how="inner")
    predicted, observed = scale.stabilise_counts(table[["predicted", "mean"]].to_numpy().T)[0]
    is_covered = table["mean"].between(table["new_lower"], table["new_upper"])
    is_covered = is_covered.where(table["mean"] > 0)
    return table.assign(error=(predicted - observed) ** 2, covered=is_covered.astype(float))


def run_harvests(_, names=WORKBOOKS):
    ratios, by_condition, covered = {}, [], []
    for name in names:
        counts = read_workbook(name)
        scale = lf.fit(counts, PLAIN, condition=counts["condition"][0], intervals="none").scale
        new, old = (cross_validate(counts, model, scale) for model in (MODEL, PLAIN))
        ratios[name] = new["error"].sum() / old["error"].sum()
        errors = [table.groupby("condition")["error"].sum() for table in (new, old)]
        by_condition.append(errors[0] / errors[1])
        covered.append(new["covered"])
        print(
            f"{name}: {ratios[name]:.2f} of Cyton2's error, {by_condition[-1].median():.2f} in its "
            f"median condition; bands hold {new['covered'].mean():.1%}",
            flush=True,
        )
    subsets = {"Tuned on": TUNING_WORKBOOKS, "The others": HELD_OUT_WORKBOOKS, "All": names}
    for title, subset in subsets.items():
        selected = pd.Series(ratios).filter(subset)
        print(f"{title}: median {selected.median():.2f}, worst {selected.max():.2f}")
    print(
        f"Median condition: {pd.concat(by_condition).median():.2f}. "
        f"Bands hold {pd.concat(covered).mean():.1%} of left-out means"
    )


def simulate_experiment(values, seed, model=PLAIN, **options):
    """Simulate triplicates at nine times with typical noise; an even `seed` has κ = 0."""
    noise = {"kappa": 5 * (seed % 2), "pipetting": 0.05, "seed": seed}
    return lf.simulate(model, values, TIMES, 7, **noise | options)


def score_intervals(counts, truth, model=MODEL):
    """Fit `counts`; return the coverage, width and error of each estimate named in `truth`."""
    result = lf.fit(counts, model, jobs=1)
    table = result.parameters.set_index("parameter")
    if "mean_divisions" in truth:
        table = pd.concat([table, result.quantities.set_index("quantity")])
    table = table.join(pd.Series(truth, name="true"), how="inner")
    covered = table["true"].between(table["lower"] - 1e-9, table["upper"] + 1e-9)
    width = np.log(table["upper"] / table["lower"].clip(1e-9))
    return table.assign(covered=covered, width=width, error=table["estimate"] / table["true"] - 1)


def format_coverage(tables):
    rates = pd.concat(tables).groupby(level=0)["covered"].mean()
    return f"covers {rates.mean():.1%}, worst {rates.min():.1%} ({rates.idxmin()})"


def run_responders(count):
    all_tables = []
    cases = [*product((0.2, 0.5, 0.7, 0.9), DEATHS), (1.0, None)]
    for number, (fraction, death) in enumerate(cases):
        truth = TRUTH | {"activated": fraction} | DEATHS.get(death, {})
        seeds = range(number * count, (number + 1) * count)
        tables = [score_intervals(simulate_experiment(truth, seed), truth) for seed in seeds]
        all_tables += tables
        rest = f", the rest dying {death}" if death else ""
        print(f"{fraction:.0%} respond{rest}: {format_coverage(tables)}", flush=True)
    print(f"All: {format_coverage(all_tables)}")


def run_widths(count):
    experiments = [simulate_experiment(TRUTH, seed) for seed in range(count)]
    new, old = (
        pd.concat(score_intervals(counts, TRUTH, model) for counts in experiments)["width"]
        for model in (MODEL, PLAIN)
    )
    ratios = (new / old).groupby(level=0).median()[[*MEDIANS, "div_time"]]
    print("Width over Cyton2's, where that is true:", ratios.round(2).to_dict())


def run_claims(count):
    """Compare a knock-out in which half of the cells respond with a wild type in which all do."""
    significant, expected = [], {"activated", "die0"}
    for seed in range(count):
        half = TRUTH | {"activated": 0.5} | list(DEATHS.values())[seed // 2 % 2]
        pair = (
            simulate_experiment(TRUTH, seed, condition="WT"),
            simulate_experiment(half, seed + 2 * count, condition="KO"),
        )
        ratios = lf.fit(pd.concat(pair), control="WT", jobs=1).ratios
        significant.append(set(ratios.loc[ratios["p_adjusted"] < 0.05, "question"]))
    power = np.mean(["activated" in groups for groups in significant])
    errors = np.mean([bool(groups - expected) for groups in significant])
    print(f"Half respond: found in {power:.1%}; another change is claimed in {errors:.1%}")


def to_percentages(counts, seed):
    """Convert each well to percentages, of which gaps between the gates remove up to 15."""
    wells = counts.groupby(["time", "replicate"])["count"]
    kept = np.random.default_rng(seed).uniform(85, 100, wells.ngroups)[wells.ngroup()]
    return counts.assign(count=(kept * counts["count"] / wells.transform("sum")).round(1))


def run_partial_data(count):
    """Measure coverage for percentages, unpooled last generations, totals and no division."""
    half = TRUTH | {"activated": 0.5} | DEATHS["late"]
    resting = {"n0": 8000, "activated": 0} | DEATHS["early"]
    division = ["div0_median", "div0_sigma", "destiny_median", "destiny_sigma", "div_time"]
    cases = {
        "Percentages": (TRUTH, division, to_percentages),
        "Percentages, half responding": (half, [*division, "activated"], to_percentages),
        "Generations after 5 left out": (TRUTH, TRUTH, lambda table, _: table.query("group <= 5")),
        "Generations after 3 left out": (TRUTH, TRUTH, lambda table, _: table.query("group <= 3")),
        "Totals alone": (TRUTH, TRUTH, lambda counts, _: to_totals(counts)),
        "No division": (resting, ["n0", *DEATHS["early"]], lambda counts, _: counts),
    }
    for name, (truth, names, observe) in cases.items():
        expected = {name: truth[name] for name in names}
        experiments = (observe(simulate_experiment(truth, seed), seed) for seed in range(count))
        tables = [score_intervals(counts, expected) for counts in experiments]
        print(f"{name}: {format_coverage(tables)}", flush=True)


def to_totals(counts):
    wells = counts.groupby(["time", "replicate"], as_index=False)
    return wells["count"].sum().assign(group="total")


def simulate_cell_by_cell(hours, precursor_count=60_000):
    """Return cells as `[time, generation]` under gamma timers, and the matching true values.

    Each family shares its first division, destiny and death; each later division is drawn anew.
    """
    rng, means = np.random.default_rng(0), {"div0": 39, "destiny": 63, "die": 101, "div": 10}
    spreads = {"div0": 0.22, "destiny": 0.18, "die": 0.35, "div": 0.2}
    laws = {k: stats.gamma(spreads[k] ** -2, scale=means[k] * spreads[k] ** 2) for k in means}
    division, stop, death = (laws[k].rvs(precursor_count, rng) for k in ("div0", "destiny", "die"))
    born, cells = np.zeros(precursor_count), np.zeros((len(hours), 31))
    for g in range(cells.shape[1]):
        divides = division < np.minimum(stop, death)
        gone = np.sort(np.where(divides, division, death))
        cells[:, g] = np.searchsorted(np.sort(born), hours, "right") - np.searchsorted(gone, hours)
        born, stop, death = (times[divides].repeat(2) for times in (division, stop, death))
        division = born + laws["div"].rvs(born.size, rng)
    true = {f"{k}_median": laws[k].median() for k in ("div0", "destiny", "die")}
    return 8000 * cells / precursor_count, true | {"div_time": laws["div"].median()}


def predict_cyton(hours):
    values = {"n0": 8000, "activated": 0.9, "div0_median": 38, "div0_sigma": 0.22}
    values |= {"die0_median": 90, "die0_sigma": 0.4, "div_median": 10, "div_sigma": 0.2}
    values |= {"die_median": 45, "die_sigma": 0.6, "destiny_mean": 4, "destiny_sd": 1.3}
    cells = lf.predict("cyton", values, hours, 30)["live"].to_numpy().reshape(len(hours), -1)
    return cells, {"div0_median": 38, "div_time": 10, "activated": 0.9}


def run_other_truths(count):
    """Measure the coverage of the estimates that the default model shares with another truth."""
    hours = np.arange(0, TIMES[-1] + 0.1, 0.25)
    for label, generate in (("cell_by_cell", simulate_cell_by_cell), ("cyton", predict_cyton)):
        cells, truth = generate(hours)
        total, generations = cells.sum(axis=1), np.arange(cells.shape[1])
        truth |= {"n0": 8000, "peak_cells": total.max(), "peak_time": hours[total.argmax()]}
        truth["mean_divisions"] = np.average(generations, weights=cells[-1] / 2.0**generations)

        @lf.response_model(lf.Parameter("size", (0, 2)))
        def interpolate_cells(times, size, cells=cells):
            return dict(enumerate(size * cells[np.searchsorted(hours, times)].T))

        for kappa in (0, 5):
            options = {"model": interpolate_cells, "kappa": kappa}
            runs = (simulate_experiment({"size": 1}, seed, **options) for seed in range(count))
            groups = pd.concat(score_intervals(counts, truth) for counts in runs).groupby(level=0)
            summary = groups.agg(covers=("covered", "mean"), bias=("error", "median"))
            print(f"{label}, κ {kappa}:\n{(100 * summary.T).round().to_string()}", flush=True)


def run_contradictions(count):
    """Measure how often the verdict of Cyton2 says that the data contradict it."""
    cases = {
        "It is true": (TRUTH, {}),
        "It is true, with correlated errors": (TRUTH, {"kappa": 5, "correlation": 0.5}),
        "Half respond": (TRUTH | {"activated": 0.5} | DEATHS["late"], {}),
        "Half respond, the rest dying early": (TRUTH | {"activated": 0.5} | DEATHS["early"], {}),
    }
    for name, (truth, noise) in cases.items():
        experiments = (simulate_experiment(truth, seed, **noise) for seed in range(count))
        verdicts = (lf.fit(counts, PLAIN, jobs=1).verdict for counts in experiments)
        rate = np.mean(["fit.model_contradicted" in verdict.codes for verdict in verdicts])
        print(f"{name}: {rate:.0%}")


def run_search(count):
    """Compare the default search with 500 starts, in up to `count` conditions per workbook."""
    for model in MODELS:
        excess = []
        for name in WORKBOOKS:
            plan = infer_observation_flags(build_plan(read_workbook(name), model, share_n0=False))
            problems = plan.build_problems()[0]
            for problem in problems[:: -(-len(problems) // count)]:
                default_cost, best_cost = (
                    optimise.search_optimum(problem, starts, seed).best.costs[0]
                    for starts, seed in ((problem.model.start_count, 0), (500, 1))
                )
                excess.append(default_cost / best_cost - 1)
        near = np.mean(np.array(excess) < 0.005)
        summary = f"within 0.5% in {near:.1%} of {len(excess)}; worst {max(excess):.1%}"
        print(f"{model}: {summary}", flush=True)


def run_speed(_):
    for name in ("counts/sh1119", "counts/ex127", "studies/ced-cd4-tcm"):
        counts, seconds = read_workbook(name), {MODEL: [], PLAIN: []}
        for _, model in product(range(3), seconds):
            start = time.process_time()
            lf.fit(counts, model, jobs=1)
            seconds[model].append(time.process_time() - start)
        new, old = map(min, seconds.values())
        print(f"{name}: {new:.3g} s with intervals, {new / old:.1f} times Cyton2's")


def run_studies(functions):
    """Run those of `functions` that the command line names, without `run_`; by default all."""
    studies = {function.__name__.removeprefix("run_"): function for function in functions}
    for name in sys.argv[2:] or studies:
        studies[name](int(sys.argv[1]) if sys.argv[1:] else 200)


if __name__ == "__main__":
    simulations = [run_responders, run_widths, run_claims, run_partial_data, run_other_truths]
    run_studies([run_harvests, *simulations, run_contradictions, run_search, run_speed])
