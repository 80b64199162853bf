"""How often `compare` selects the true model and sharing: python -m benchmarks.selection"""

from collections import Counter

import pandas as pd

import lymphofit as lf
from benchmarks.timing import SHARED
from lymphofit.response import DEFAULT_COMPARISON_MODELS

EX127 = SHARED / "data/counts/ex127.xlsx"


def count_winners(comparisons):
    return {
        criterion: Counter(run.labels[run.table[criterion].argmin()] for run in comparisons)
        for criterion in ("bic", "aicc")
    }


def run_model_selection(trial_count=20):
    for model in DEFAULT_COMPARISON_MODELS:
        truth = lf.fit(EX127, model, condition="aCD28", jobs=1)
        simulated = (lf.simulate(truth, seed=seed) for seed in range(trial_count))
        comparisons = [lf.compare(counts, noises="3f", jobs=1) for counts in simulated]
        print(model, count_winners(comparisons))


def run_sharing_selection(trial_count=20):
    truth = lf.fit(EX127, condition="aCD28", jobs=1)
    later = {"destiny_median": 1.15 * truth.values()["destiny_median"]}
    comparisons = []
    for seed in range(trial_count):
        control = lf.simulate(truth, seed=2 * seed, pipetting=0.05, correlation=0.5)
        treated = lf.simulate(truth, later, seed=2 * seed + 1, pipetting=0.05, correlation=0.5)
        counts = pd.concat([control, treated.assign(condition="treated")])
        comparisons.append(lf.compare(counts, sharing="auto", jobs=1))
    print("Destiny 15% later", count_winners(comparisons))


if __name__ == "__main__":
    run_model_selection()
    run_sharing_selection()
