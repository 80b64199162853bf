"""The declaration of an analysis, through which the command line, the app and `load` use it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lymphofit.labels import Labels
from lymphofit.report.result import Result

if TYPE_CHECKING:
    from lymphofit.report.page import Report
    from lymphofit.response import ResponseModel
    from lymphofit.storage import Document


@dataclass(frozen=True)
class SavedForm[R: Result]:
    """How `load` opens a `result.json` whose `kind` is this one.

    `restore_result` takes an instance of `schema`, and the user's own response model if any.
    """

    kind: str
    schema: type[Document]
    restore_result: Callable[[Any, ResponseModel | None], R]


@dataclass(frozen=True, kw_only=True)
class Analysis[R: Result]:
    """Each package in `analyses` declares one, as `ANALYSIS` in its module `analysis`.

    Attributes
    ----------
    compute_result
        Takes the input files, then the settings as keywords, named as in the Python API.
    build_report
        Takes the result, and the labels with which the report names settings.
    output_files
        The files that every report writes besides `report.html` and `result.json`.
    reports_progress
        Whether `compute_result` takes a `progress` callback.
    saved_form
        None if `load` cannot open the result.
    """

    compute_result: Callable[..., R]
    build_report: Callable[[R, Labels], Report]
    output_files: tuple[str, ...] = ()
    reports_progress: bool = True
    saved_form: SavedForm[R] | None = None
