"""The declaration of `fit` for the registry."""

from lymphofit.analyses.base import Analysis, SavedForm
from lymphofit.analyses.fit.report import fit_report
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.run import fit
from lymphofit.storage.schema import SavedFit

ANALYSIS = Analysis(
    compute_result=fit,
    build_report=fit_report,
    output_files=("parameters.csv", "predictions.csv", "quantities.csv", "results.xlsx"),
    saved_form=SavedForm("fit", SavedFit, FitResult.from_saved),
)
