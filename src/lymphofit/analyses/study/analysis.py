"""The declaration of `study` for the registry."""

from typing import Any

from lymphofit.analyses.base import Analysis, SavedForm
from lymphofit.analyses.study.report import study_report
from lymphofit.analyses.study.result import StudyResult
from lymphofit.analyses.study.run import study
from lymphofit.storage.studies import SavedStudy

ANALYSIS: Analysis[Any] = Analysis(
    compute_result=study,
    build_report=study_report,
    output_files=("estimates.csv", "parameters.csv", "results.xlsx"),
    saved_form=SavedForm("study", SavedStudy, StudyResult.from_saved),
)
