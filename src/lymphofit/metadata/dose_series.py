"""Infer which column of a design table holds the doses, and which rows form a dose series."""

import pandas as pd

from lymphofit.errors import format_name
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.covariates import join_factors


def infer_dose_column(design: pd.DataFrame) -> str | None:
    """Return the only numeric column of `design` whose heading has no other role, if any."""
    numeric = design.select_dtypes("number")
    candidates = [heading for heading in numeric if infer_column_role(heading) in ("factor", None)]
    return candidates[0] if len(candidates) == 1 else None


def infer_series_labels(covariates: pd.DataFrame, doses: pd.Series) -> list[str]:
    """Label each row with its levels of the `covariates`, such as a donor, that separate series.

    Replicates, and columns that have one dose per level, do not separate series.
    """
    factors = []
    for heading, column in covariates.items():
        levels = column.map(lambda value: "" if pd.isna(value) else format_name(value))
        is_titrated = doses.groupby(levels).nunique().max() > 1
        may_be_factor = infer_column_role(heading) != "counts" or heading == "condition"
        if levels.nunique() > 1 and is_titrated and may_be_factor:
            factors.append(levels if column.dtype.kind != "f" else f"{heading} " + levels)
    return [join_factors(levels[row] for levels in factors) for row in doses.index]
