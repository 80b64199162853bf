"""Rates of wrong and borderline verdicts: `python -m benchmarks.modes_accuracy [FIRST_SEED]`.

The thresholds were tuned on seeds from 1,000, so the default seeds, 0 to 499, are held out.
"""

import sys
import time

import pandas as pd

from benchmarks.modes_simulations import simulate_case
from benchmarks.timing import Row
from lymphofit import check_modes


def classify_cases(seeds):
    rows = []
    for seed in seeds:
        case = simulate_case(seed)
        verdict = check_modes(case.values).verdict
        outcome = {case.truth: "right", "borderline": "borderline"}.get(verdict, "wrong")
        rows.append((seed, case.family, case.truth, verdict, outcome, case.description))
    return pd.DataFrame(rows, columns=["seed", "family", "truth", "verdict", "outcome", "case"])


def run():
    start_time = time.perf_counter()
    counts = classify_cases(range(500)).outcome.value_counts()
    remark = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    yield Row("500 simulated channels", time.perf_counter() - start_time, remark=remark)


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if sys.argv[1:] else 0
    table = classify_cases(range(first_seed, first_seed + 500))
    for column in ("family", "truth"):
        print(pd.crosstab(table[column], table.outcome, margins=True), end="\n\n")
    print(table[table.outcome == "wrong"].to_string(index=False))
