"""Coverage, error rates and power of studies: python -m benchmarks.study_accuracy [PART [TRIALS]]

The parts are groups, shuffled, ec50, combinations and interactions. Fits take most of the time, so
`groups` fits a pool of simulated donors once, and draws its studies from that.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import lymphofit as lf
from benchmarks.timing import SHARED
from lymphofit.analyses.multifit.measures import (
    index_condition_fits,
    list_parameter_measures,
    scale_parameter,
)
from lymphofit.stats.grouped import GroupedEstimates, estimate_level_effect
from lymphofit.stats.multiplicity import adjust_p_values

STUDIES = SHARED / "data/studies"
CD4 = [
    STUDIES / "ced-cd4-tcm.xlsx",
    STUDIES / "ced-cd4-block.xlsx",
    SHARED / "data/counts/ced-cd4-block-il2.xlsx",
]
GRIDS = {
    "drug-dv23007-dex-rapa": STUDIES,
    "drug-dv24003-rapa-mpa": SHARED / "data/counts",
    "ex127": SHARED / "data/counts",
    "drug-dv23004-dex-csa": STUDIES,
}
TRUE_VALUES = {
    "n0": 7000,
    "div0_median": 42,
    "div0_sigma": 0.2,
    "destiny_median": 62,
    "destiny_sigma": 0.16,
    "die_median": 105,
    "die_sigma": 0.35,
    "div_time": 10,
    "activated": 0.75,
    "die0_median": 50,
    "die0_sigma": 0.6,
}
HARVESTS = [0, 24, 42, 54, 66, 90, 114, 138]
EARLY_HARVESTS = [0, 24, 42, 54, 66, 78]  # these leave the time to death undetermined
SEVEN_DOSES = [0, 0.3, 1, 3, 10, 30, 100]
SERIES = [(SEVEN_DOSES, 1), ([0, 1, 3, 10], 1), (SEVEN_DOSES, 3)]  # doses, and donors
CHANGED = {"destiny_median": 1.15, "die_median": 1.15}


def simulate_culture(name, factors, rng, times=HARVESTS):
    values = {key: value * factors.get(key, 1) for key, value in TRUE_VALUES.items()}
    values["activated"] = min(values["activated"], 1)
    seed = int(rng.integers(2**31))
    return lf.simulate(
        "cyton2", values, times, 8, condition=name, correlation=0.3, pipetting=0.05, seed=seed
    )


def fit_pool(donors, rng):
    """Fit two control cultures and one changed culture of each donor. Donors differ by 8%."""

    def draw_factors(sd):
        drawn = rng.normal(0, sd, (donors, len(TRUE_VALUES)))
        return np.exp(drawn - drawn.mean(axis=0))

    between, cultures = draw_factors(0.08), []
    for arm, change in enumerate([{}, {}, CHANGED]):
        for donor, factors in enumerate(between * draw_factors(0.04)):
            scaled = {
                name: x * change.get(name, 1) for name, x in zip(TRUE_VALUES, factors, strict=True)
            }
            times = EARLY_HARVESTS if rng.random() < 0.35 else HARVESTS
            cultures.append(simulate_culture(f"{arm} {donor}", scaled, rng, times))
    fit = lf.fit(pd.concat(cultures), jobs=1)
    fits = index_condition_fits([fit]).values()
    names = [measure.name for measure in list_parameter_measures(fit.model) if measure.weight == 1]
    return {name: scale_parameter(fits, name) for name in names}


def estimate_effects(pool, indices, level, unit):
    no_batches = np.empty((level.size, 0), int)
    return {
        name: estimate_level_effect(GroupedEstimates(estimates[indices], level, unit, no_batches))[
            0
        ]
        for name, estimates in pool.items()
    }


def measure_groups(trials=300, pool=None, seed=0):
    rng = np.random.default_rng(seed)
    pool = pool or fit_pool(200, rng)
    donors = pool["die_median"].values.size // 3
    open_fraction = pool["die_median"].is_open.any(axis=0).mean()
    print(f"Time to death open in {open_fraction:.0%} of cultures.")
    print("| Units | Paired | Covered | Worst parameter | False claims | Power | Of t tests |")
    print("|---:|---|---:|---:|---:|---:|---:|")
    for size, paired in product((3, 6, 20), (False, True)):
        covered, false_claims, power, t_power = [], [], [], []
        level = np.repeat([0, 1], size)
        t_test = stats.ttest_rel if paired else stats.ttest_ind
        for _ in range(trials):
            unit = rng.choice(donors, 2 * size, replace=False)
            unit = np.tile(unit[:size], 2) if paired else unit
            # Randomise which control is the reference, so that the pool's sampling error cancels.
            control = np.tile(rng.integers(2, size=size), 2)
            rows = [unit + donors * np.where(level, arm, control) for arm in (1 - control, 2)]
            null, changed = (estimate_effects(pool, indices, level, unit) for indices in rows)
            true_effects = {name: np.log(CHANGED.get(name, 1)) for name in changed}
            covered.append(
                [x.lower <= true_effects[name] <= x.upper for name, x in changed.items()]
            )
            p_values = np.array([effect.p for effect in null.values()])
            false_claims.append(adjust_p_values(p_values).min() < 0.05)
            power.append([changed[name].p < 0.05 for name in CHANGED])
            logs = (pool[name].values[rows[1]] for name in CHANGED)
            t_power.append([t_test(row[:size], row[size:]).pvalue < 0.05 for row in logs])
        powers = (", ".join(map("{:.0%}".format, np.mean(hits, 0))) for hits in (power, t_power))
        print(
            f"| {size} | {'yes' if paired else 'no'} | {np.mean(covered):.1%} "
            f"| {np.mean(covered, axis=0).min():.1%} | {np.mean(false_claims):.1%} "
            f"| {' | '.join(powers)} |",
            flush=True,
        )


def measure_shuffled(trials=40):
    """Run `study` on the real donors with permuted group labels."""
    fits, rng = [lf.fit(path, jobs=1) for path in CD4], np.random.default_rng(0)
    design, tables = pd.read_csv(STUDIES / "ced-cd4-design.csv"), []
    groups = design.groupby("donor")["group"].first()
    for _ in range(trials):
        labels = design["donor"].map(pd.Series(rng.permutation(groups), groups.index))
        roles = {"by": "group", "control": "healthy", "unit": "donor", "within": "medium"}
        tables.append(lf.study(fits, design.assign(group=labels), **roles).effects)
    p = pd.concat(tables)["p"]
    claims = np.mean([(table["p_adjusted"] < 0.05).any() for table in tables])
    print(f"{(p < 0.05).mean():.1%} of {len(p)} p values are below 0.05; claims in {claims:.1%}.")


def measure_ec50(trials=150, seed=0, series=SERIES):
    """Death comes up to 40% earlier. Half the trials have a Hill slope of 1, and half of 2."""
    for doses, units in series:
        rng = np.random.default_rng([seed, units])
        outcomes = []
        for trial in range(trials if units == 1 else 2 * trials // 3):
            true_ec50, slope, cultures = np.exp(rng.uniform(0, 2)), 1 + trial % 2, []
            for unit in range(units):
                ec50_factor, level = np.exp(rng.normal(0, [0.3, 0.08]) * (units > 1))
                for dose in doses:
                    half_saturation = (true_ec50 * ec50_factor) ** slope
                    factor = level * (1 - 0.4 * dose**slope / (dose**slope + half_saturation))
                    wells = simulate_culture(f"{unit} {dose}", {"die_median": factor}, rng)
                    cultures.append(wells.assign(dose=dose, donor=f"d{unit}"))
            table = lf.study(pd.concat(cultures), dose="dose", jobs=1).doses.set_index("parameter")
            row = table.loc["die_median"]
            others = table.loc[["div0_median", "destiny_median", "div_time", "activated"]]
            covers = row["ec50_lower"] <= true_ec50 <= row["ec50_upper"]
            outcomes.append([covers, np.isfinite(row["ec50"]), (others["p_adjusted"] < 0.05).any()])
        covers, is_bounded, false_claims = np.array(outcomes, bool).T
        print(
            f"{len(doses)} doses, {units} units, {len(outcomes)} trials: "
            f"{covers.mean():.1%} cover; "
            f"{(covers & is_bounded).sum()} of the {is_bounded.sum()} with both limits; "
            f"{false_claims.mean():.1%} claim a trend in another timer.",
            flush=True,
        )


def measure_combinations():
    print("| Workbook | Combinations | Error | Means in the bands | Interacting |")
    print("|---|---:|---:|---:|---:|")
    for name, directory in GRIDS.items():
        result = lf.combine(directory / f"{name}.xlsx", STUDIES / f"{name}-design.csv", jobs=1)
        samples, table = result.samples.query("time > 10 and mean > 20"), result.interactions
        is_covered = samples["mean"].between(samples["new_lower"], samples["new_upper"])
        print(
            f"| {name} | {len(table)} | {table['error'].mean():.3f} "
            f"| {is_covered.mean():.0%} of {len(is_covered)} | {table['interacts'].sum()} |"
        )


def measure_interactions(trials=100, seed=0):
    """Two treatments at two doses, which each change death and one other timer."""
    rng = np.random.default_rng(seed)
    rules = {
        "multiply": lambda a, b: a * b,
        "add in hours": lambda a, b: a + b - 1,
        "are cancelled": lambda a, b: a,
    }
    for title, rule in rules.items():
        claims = []
        for _ in range(trials // (4 if "cancelled" in title else 1)):
            sizes = rng.uniform([0.6, 1.0, 0.75, 1.15], [0.9, 1.2, 1.2, 1.4])
            cultures = []
            for a, b in product((0, 0.5, 1), repeat=2):
                one = dict(zip(["die_median", "destiny_median"], sizes[:2] ** a, strict=True))
                other = dict(zip(["die_median", "div_time"], sizes[2:] ** b, strict=True))
                join = rule if a and b else np.multiply
                factors = {name: join(one.get(name, 1), other.get(name, 1)) for name in TRUE_VALUES}
                cultures.append(
                    simulate_culture(f"{a} {b}", factors, rng).assign(drug_a=a, drug_b=b)
                )
            claims.append(lf.combine(pd.concat(cultures), jobs=1).interactions["interacts"].any())
        print(
            f"Where changes {title}: an interaction in {sum(claims)} of {len(claims)}.", flush=True
        )


if __name__ == "__main__":
    for part in sys.argv[1:2] or ("groups", "shuffled", "ec50", "combinations", "interactions"):
        globals()[f"measure_{part}"](*map(int, sys.argv[2:]))
