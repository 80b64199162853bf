"""The declaration of `combine` for the registry."""

from lymphofit.analyses.base import Analysis, SavedForm
from lymphofit.analyses.combine.report import combination_report
from lymphofit.analyses.combine.result import Combination
from lymphofit.analyses.combine.run import combine
from lymphofit.storage.studies import SavedCombination

ANALYSIS = Analysis(
    compute_result=combine,
    build_report=combination_report,
    output_files=("predictions.csv", "interactions.csv", "departures.csv", "results.xlsx"),
    saved_form=SavedForm("combination", SavedCombination, Combination.from_saved),
)
