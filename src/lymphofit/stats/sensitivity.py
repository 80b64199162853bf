"""The check that no claim rests on the handling of a column whose kind is unknown."""

import pandas as pd

from lymphofit.errors import InputError
from lymphofit.labels import Setting
from lymphofit.stats.comparison import compare_estimates
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL
from lymphofit.stats.planning import ContrastPlan, plan_contrasts
from lymphofit.stats.table import EstimateTable

# Trying a second handling explains a marginal p value, but hardly one below this.
_DECISIVE_P = 0.001


def validate_claims(
    results: pd.DataFrame, table: EstimateTable, plan: ContrastPlan, covariates: pd.DataFrame
) -> None:
    """Raise if a significant row of `results` is lost under one of `plan.alternatives`.

    `results` are those of `table` under `plan`, which was made from `covariates`.
    """
    claims = _find_significant_variables(results)
    if not claims or results["p_adjusted"].min() < _DECISIVE_P:
        return
    major_claims = {variable for variable in claims if table.weights.get(variable, 1) == 1}
    for name, settings in plan.alternatives.items():
        try:
            alternative = plan_contrasts(covariates, settings)
        except InputError:
            continue
        if set(alternative.conditions) != set(plan.conditions):
            continue  # the design supports only the handling in `plan`
        other_claims = _find_significant_variables(compare_estimates(table, alternative)[0])
        if not (other_claims and major_claims <= other_claims):
            cause = f"The conclusion depends on what the column {name!r} is."
            remedy = (
                t"Give {Setting('factor', name)} if each of its values needs its own comparison, "
                t"as a stimulus does; or {Setting('adjust', name)} to combine them, as for days "
                t"or sexes."
            )
            raise InputError(cause, remedy, code="stats.conclusion_depends")


def _find_significant_variables(results: pd.DataFrame) -> set[str]:
    if results.empty:
        return set()
    return set(results.loc[results["p_adjusted"] < SIGNIFICANCE_LEVEL, "variable"])
