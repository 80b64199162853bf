"""Count the claims that a change of the design adds to simulated studies with no true effect.

Run `python -m benchmarks.design_robustness`.
"""

import numpy as np
import pandas as pd

from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL
from tests.stats import null_studies

TRIAL_COUNT, SEED = 40, 3000


def main() -> None:
    rng, rows = np.random.default_rng(SEED), []
    dependent = null_studies.HEADING_DEPENDENT_DESIGNS
    for name, (design, settings) in (null_studies.DESIGNS | dependent).items():
        variants = [("clean", design), *null_studies.iterate_variants(design, settings, rng)]
        plans = [null_studies.plan_design(variant, settings) for _, variant in variants]
        for _ in range(TRIAL_COUNT):
            estimates = null_studies.simulate_estimates(design, settings, rng)
            p_values = [
                null_studies.compute_p_values(estimates, plan, variant)
                for plan, (_, variant) in zip(plans, variants, strict=True)
            ]
            claims = [min(values, default=1) < SIGNIFICANCE_LEVEL for values in p_values]
            rows += [
                (name in dependent, change, 1, not values, claim, claim and not claims[0])
                for (change, _), values, claim in zip(variants, p_values, claims, strict=True)
            ]
    keys = ["heading_dependent", "change"]
    table = pd.DataFrame(rows, columns=[*keys, "studies", "stopped", "claims", "new_claims"])
    print(table.groupby(keys).sum())


if __name__ == "__main__":
    main()
