"""The declaration of `modes` for the registry."""

from lymphofit.analyses.base import Analysis
from lymphofit.analyses.modes.report import modes_report
from lymphofit.analyses.modes.run import scan_modes

ANALYSIS = Analysis(
    compute_result=scan_modes, build_report=modes_report, output_files=("modes.csv",)
)
