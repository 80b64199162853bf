"""Accuracy of `assay` on simulated studies of 3, 6 and 12 donors, whose clones are Poisson.

Run as `python benchmarks/assay_accuracy.py [STUDY_COUNT] [SEED] [SCENARIO...]`. For speed the
design is planned once for each scenario, and only the primary statistic is tested.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import binom, ttest_rel

import lymphofit as lf
from lymphofit.analyses.assay.comparison import compare_statistics
from lymphofit.analyses.assay.responses import estimate_responses
from lymphofit.analyses.assay.sampling import compute_statistics
from lymphofit.analyses.assay.settings import ResponderRule

GENERATIONS = np.arange(9)
CLONE_GENERATIONS = np.append(0, binom.pmf(np.arange(8), 7, 0.55))  # a mean of 4.9 divisions
DONOR_SD, EFFECT_SD, WELL_SD = 0.5, 0.3, 0.1  # of the log odds of a precursor dividing


@dataclass(frozen=True)
class Scenario:
    precursor_count: int  # in a well
    frequency: float  # of dividing precursors in the control
    effect: float  # the odds ratio of that frequency
    replicate_count: int = 1
    acquired_fraction: float = 1.0
    is_recall: bool = True  # whether the control is the background


SCENARIOS = {
    "rare, 1 clone": Scenario(10_000, 1e-4, 8),
    "rare, 2 clones": Scenario(20_000, 1e-4, 4),
    "rare, triplicates": Scenario(20_000, 1e-4, 3, replicate_count=3),
    "rare, 5% acquired": Scenario(200_000, 1e-4, 2, acquired_fraction=0.05),
    "suppression": Scenario(2_000, 0.6, 0.6, is_recall=False),
}


def compute_expected_cells(frequencies):
    cells = frequencies[..., None] * CLONE_GENERATIONS * 2.0**GENERATIONS
    cells[..., 0] = 1 - frequencies
    return cells


def simulate_study(scenario, donor_count, has_effect, rng):
    """Return events as [well, generation], and each donor's precursor frequency at both levels."""
    effects = rng.normal(np.log(scenario.effect), EFFECT_SD, donor_count) * has_effect
    odds = scenario.frequency / (1 - scenario.frequency) * rng.lognormal(0, DONOR_SD, donor_count)
    odds = np.column_stack([odds, odds * np.exp(effects)])
    well_odds = odds.ravel().repeat(scenario.replicate_count)
    well_odds *= rng.lognormal(0, WELL_SD, well_odds.size)
    precursors = compute_expected_cells(well_odds / (1 + well_odds)) / 2.0**GENERATIONS
    cells = rng.poisson(scenario.precursor_count * precursors) * 2**GENERATIONS
    return rng.binomial(cells, scenario.acquired_fraction), odds / (1 + odds)


def compute_true_ratio(scenario, statistic):
    """Return the ratio of the levels' geometric means in a very large study without noise."""
    _, frequencies = simulate_study(scenario, 100_000, True, np.random.default_rng(0))
    logs = np.log(compute_statistics(compute_expected_cells(frequencies))[statistic]).mean(axis=0)
    return np.exp(logs[1] - logs[0])


def plan_study(scenario, donor_count):
    events, _ = simulate_study(scenario, donor_count, True, np.random.default_rng(0))
    levels = [range(donor_count), ["control", "treated"], range(1, scenario.replicate_count + 1)]
    table = pd.MultiIndex.from_product(levels, names=["donor", "treatment", "replicate"])
    table = table.to_frame(index=False).assign(donor=lambda rows: "P" + rows["donor"].astype(str))
    table["role"] = np.where(
        (table["treatment"] == "control") & scenario.is_recall, "unstimulated", ""
    )
    table[[f"generation {index}" for index in GENERATIONS]] = events
    result = lf.assay(table, by="treatment", control="control")
    return result.harvests[0], result.statistic


def measure_study(scenario, harvest, statistic, events, frequencies):
    totals, values = events.sum(axis=1), compute_statistics(events.astype(float))
    blank = np.full((len(events), 2), np.nan)
    wells = replace(
        harvest.wells,
        table=harvest.wells.table.assign(events=totals),
        fractions=events / totals[:, None],
        intervals={name: np.column_stack([value, blank]) for name, value in values.items()},
    )
    test = compare_statistics(wells, harvest.design, [statistic]).iloc[0]
    means = values[statistic].reshape(-1, 2, scenario.replicate_count).mean(axis=2)
    row = {"lower": test["lower"], "upper": test["upper"], "is_claimed": test["p"] < 0.05}
    row["is_t_significant"] = ttest_rel(*means.T).pvalue < 0.05
    if len(frequencies) == 3:  # each donor's own results do not depend on the number of donors
        responses = estimate_responses(wells, harvest.design, statistic, ResponderRule())[0]
        responses = responses[responses["level"] == "treated"]
        true = compute_statistics(compute_expected_cells(frequencies))[statistic]
        name, expected = "stimulation_index", true[:, 1] / true[:, 0]
        if not scenario.is_recall:
            name, expected = "percent_suppression", 100 * (1 - expected)
        is_covered = (responses[f"{name}_lower"] <= expected) & (
            expected <= responses[f"{name}_upper"]
        )
        row |= {"called": responses["responder"].astype(float).mean(), "covered": is_covered.mean()}
    return row


def measure_scenario(scenario, donor_count, study_count, rng):
    harvest, statistic = plan_study(scenario, donor_count)
    null, effect = (
        pd.DataFrame(
            measure_study(
                scenario,
                harvest,
                statistic,
                *simulate_study(scenario, donor_count, has_effect, rng),
            )
            for _ in range(study_count)
        ).reindex(columns=["lower", "upper", "is_claimed", "is_t_significant", "called", "covered"])
        for has_effect in (False, True)
    )
    ratio = compute_true_ratio(scenario, statistic)
    return {
        "coverage": ((effect["lower"] <= ratio) & (ratio <= effect["upper"])).mean(),
        "false claims": null["is_claimed"].mean(),
        "power": effect["is_claimed"].mean(),
        "paired t": effect["is_t_significant"].mean(),
        "non-responders called": null["called"].mean(),
        "responders called": effect["called"].mean(),
        "donor's CI covers": effect["covered"].mean(),
    }


if __name__ == "__main__":
    study_count, seed = map(int, [*sys.argv[1:3], *["1000", "1"][len(sys.argv[1:3]) :]])
    for name in sys.argv[3:] or SCENARIOS:
        for donor_count in (3, 6, 12):
            rng = np.random.default_rng([seed, donor_count])
            rates = measure_scenario(SCENARIOS[name], donor_count, study_count, rng)
            listed = ", ".join(f"{key} {rate:.1%}" for key, rate in rates.items() if rate == rate)
            print(f"{name}, {donor_count} donors: {listed}", flush=True)
