"""The declaration of `compare` for the registry."""

from lymphofit.analyses.base import Analysis
from lymphofit.analyses.compare.report import comparison_report
from lymphofit.analyses.compare.run import compare

ANALYSIS = Analysis(
    compute_result=compare,
    build_report=comparison_report,
    output_files=("comparison.csv", "best-fit.json"),
)
