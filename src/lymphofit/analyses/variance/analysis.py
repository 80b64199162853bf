"""The declaration of `variance` for the registry."""

from lymphofit.analyses.base import Analysis
from lymphofit.analyses.variance.report import variance_report
from lymphofit.analyses.variance.run import variance

ANALYSIS = Analysis(
    compute_result=variance,
    build_report=variance_report,
    output_files=("laws.csv", "variances.csv", "exponents.csv", "suspects.csv"),
    reports_progress=False,
)
