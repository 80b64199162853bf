"""The declaration of `count` for the registry."""

from lymphofit.analyses.base import Analysis
from lymphofit.analyses.count.report.page import count_report
from lymphofit.analyses.count.run import count

ANALYSIS = Analysis(
    compute_result=count,
    build_report=count_report,
    output_files=("fractions.csv", "wells.csv", "settings.toml"),
)
