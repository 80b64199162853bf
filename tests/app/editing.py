"""Operations on a `ProjectEditor` for the tests that need no browser."""

from lymphofit.app.labels import format_app_label
from lymphofit.app.state.file_detection import read_uploads
from lymphofit.app.state.file_import import import_uploads
from lymphofit.project.result import run_step


def import_files(editor, files):
    """Import `files`, the content of each by name, and return the `FileImport`."""
    return import_uploads(editor, read_uploads(files, editor.store))


def run_draft(editor, build_draft):
    step = build_draft(editor.state, editor.store).to_step()
    return run_step(step, editor.store, format_app_label)
