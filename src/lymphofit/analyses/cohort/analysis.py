"""The declaration of `cohort` for the registry."""

from lymphofit.analyses.base import Analysis
from lymphofit.analyses.cohort.report import cohort_report
from lymphofit.analyses.cohort.run import cohort

ANALYSIS = Analysis(
    compute_result=cohort,
    build_report=cohort_report,
    output_files=("cohort.csv", "cohort-means.csv", "cohort-trends.csv"),
    reports_progress=False,
)
