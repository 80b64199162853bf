"""Statistics that compare any table of estimates across groups or doses.

`planning.plan_contrasts` derives the contrasts from the covariates of the conditions, before any
estimate exists. `comparison.compare_estimates` then evaluates them on a `table.EstimateTable`.
"""
