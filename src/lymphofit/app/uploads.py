"""The job that imports uploaded files, and the navigation to the page that displays them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lymphofit.app.jobs import format_error
from lymphofit.app.session import Session
from lymphofit.app.state.file_detection import FileKind, UploadedFile, read_uploads
from lymphofit.app.state.file_import import FileImport, import_uploads
from lymphofit.errors import InputError, format_truncated_list

UPLOAD_JOB_ID = "upload"
_EVENT_PAGES = "Gates", "Generations", "Assay", "Peaks"
_STUDY_PAGES = "Groups", "Doses", "Combinations"
# The pages that can display each kind of file. From any other page, the first one opens.
_PAGES_BY_FILE_KIND: dict[FileKind, Sequence[str]] = {
    "events": _EVENT_PAGES,
    "gates": _EVENT_PAGES,
    "sheet": ("Generations", "Assay", "Gates"),
    "count settings": ("Generations", "Assay"),
    "harvest": ("Assay",),
    "design": (*_STUDY_PAGES, "Assay"),
    "fit settings": ("Fit", "Counts", "Compare"),
    "counts": ("Counts", *_STUDY_PAGES),
}
# In order of priority.
_PAGES_BY_RESULT_KIND = {
    "groups": "Groups",
    "doses": "Doses",
    "combine": "Combinations",
    "fit": "Fit",
    "compare": "Compare",
    "assay": "Assay",
    "count": "Generations",
    "modes": "Peaks",
    "gate": "Gates",
}
_MAX_ERROR_COUNT = 3


def start_import(
    session: Session,
    get_files: Callable[[], Mapping[str, Path | bytes]],
    simulated: bool = False,
    on_done: Callable[[], object] = lambda: None,
) -> None:
    def finish_import(outcomes: Sequence[UploadedFile | InputError]) -> None:
        previous, batch = session.state, import_uploads(session.editor, outcomes, simulated)
        for error in batch.errors[:_MAX_ERROR_COUNT]:
            session.show_error(format_error(error))
        if names := [error.file for error in batch.errors[_MAX_ERROR_COUNT:]]:
            session.show_error(f"These were not taken either: {format_truncated_list(names, 12)}.")
        if batch.messages:
            session.show_notice(" ".join(batch.messages), undoable=session.state != previous)
        _open_relevant_page(session, batch)
        on_done()

    id, store = "example" if simulated else UPLOAD_JOB_ID, session.store
    session.start_job(
        id, "Reading", lambda progress: read_uploads(get_files(), store, progress), finish_import
    )


def _open_relevant_page(session: Session, batch: FileImport) -> None:
    result_kinds = {result.fingerprint.kind for result in batch.results}
    if pages := [page for kind, page in _PAGES_BY_RESULT_KIND.items() if kind in result_kinds]:
        session.view |= dict.fromkeys(pages, "result")
        session.open_page(pages[0])
    elif "archive" in batch.kinds:
        state = session.state
        session.open_page("Counts" if state.active_name else "Assay" if state.tables else "Gates")
    elif kind := next((kind for kind in _PAGES_BY_FILE_KIND if kind in batch.kinds), None):
        suitable = _PAGES_BY_FILE_KIND[kind]
        if kind == "counts" and session.state.active_name in session.state.tables:
            suitable = "Assay", *suitable  # it has a single harvest
        session.open_page(session.page if session.page in suitable else suitable[0])
