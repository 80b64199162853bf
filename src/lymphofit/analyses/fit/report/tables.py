"""A fit's tables, formatted for its report. The CSV files hold the numbers in full."""

from collections import defaultdict

import pandas as pd

from lymphofit.analyses.fit.estimate_text import (
    ESTIMATE_COLUMNS,
    add_display_columns,
    format_derived,
    format_headings,
)
from lymphofit.analyses.fit.report.forest import EVIDENCE_CAPTION, classify_evidence
from lymphofit.analyses.fit.result import FitResult
from lymphofit.formatting import capitalise
from lymphofit.report.blocks import Table
from lymphofit.response import ResponseModel

ESTIMATES_CAPTION = (
    "With 95% intervals. Where the data set only one limit, that limit is given. Each condition's "
    "other parameters stand beside its figures."
)
QUANTITIES_CAPTION = "The last rows follow from the fit, up to the last harvest."
_QUANTITY_HEADINGS = {
    "mean_divisions": "Mean division number at the end",
    "peak_cells": "Peak number of cells",
    "peak_time": "Time of the peak (h)",
}


def build_condition_tables(result: FitResult) -> dict[str, pd.DataFrame]:
    """Return each condition's parameters, followed by the quantities derived from them."""
    headings, rows = format_headings(result.model.parameters), defaultdict(list)
    for row in add_display_columns(result.model, result.parameters).itertuples():
        rows[row.condition].append((headings[row.parameter], row.text, row.parameter))
    for row in result.quantities.itertuples():
        text = format_derived(row.estimate, row.lower, row.upper)
        rows[row.condition].append((_QUANTITY_HEADINGS.get(row.quantity, row.quantity), text, ""))
    return {name: pd.DataFrame(rows[name], columns=ESTIMATE_COLUMNS, dtype=object) for name in rows}


def build_ratio_table(model: ResponseModel, ratios: pd.DataFrame, control: str) -> Table:
    """Format `ratios`, the smallest adjusted p first."""
    labels = {p.name: capitalise(p.label, p.name) for p in model.parameters}
    rows = ratios.sort_values(["p_adjusted", "p"], kind="stable")
    limits = rows["ratio"], rows["lower"].replace(0, -float("inf")), rows["upper"]
    columns = {
        "Condition": rows["condition"],
        "Parameter": rows["parameter"].map(labels),
        f"Ratio to {control} (95% interval)": list(map(format_derived, *limits, strict=True)),
        "p": rows["p"],
        "Adjusted p": rows["p_adjusted"],
        "Evidence": classify_evidence(rows),
    }
    return Table(pd.DataFrame(columns), EVIDENCE_CAPTION)
