"""The declaration of `assay` for the registry."""

from lymphofit.analyses.assay.report import assay_report
from lymphofit.analyses.assay.run import assay
from lymphofit.analyses.base import Analysis

ANALYSIS = Analysis(
    compute_result=assay,
    build_report=assay_report,
    output_files=("indices.csv", "responses.csv", "estimates.csv", "means.csv", "results.xlsx"),
)
