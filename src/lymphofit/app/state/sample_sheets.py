"""The sample sheet, and the matching of its rows to uploaded event files."""

import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress

from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.model import ProjectState
from lymphofit.errors import InputError
from lymphofit.grouping import group_by
from lymphofit.project.file_store import FileStore
from lymphofit.sample_sheet.drafting import draft_sheet


def resolve_sheet(state: ProjectState) -> CellGrid:
    """Return the sample sheet, with each matched file under the name of its upload."""
    sheet = state.sample_sheet
    return sheet.set_column("file", match_file_names(sheet.get_column("file"), state.events))


def find_unlisted_event_files(state: ProjectState) -> list[str]:
    """Return the uploads that have no row."""
    listed = set(resolve_sheet(state).get_column("file"))
    return [name for name in state.events if name not in listed]


def find_missing_event_files(state: ProjectState) -> list[str]:
    """Return the files that have a row but no upload."""
    names = resolve_sheet(state).get_column("file")
    return [name for name in names if name and name not in state.events]


def remove_missing_rows(state: ProjectState) -> CellGrid:
    missing, names = set(find_missing_event_files(state)), state.sample_sheet.get_column("file")
    return state.sample_sheet.filter_rows(lambda index: names[index] not in missing)


def add_unlisted_rows(state: ProjectState) -> CellGrid:
    """Return the sample sheet with a row, drafted where possible, for each unlisted upload."""
    names_only = CellGrid(("file",), tuple((name,) for name in state.events))
    return _merge_rows(_merge_rows(resolve_sheet(state), state.drafted_sheet), names_only)


def redraft_sheet(state: ProjectState, store: FileStore) -> ProjectState:
    """Update `drafted_sheet`. Files of saved work that are not yet uploaded keep their rows."""
    digests = {file.file: file.digest for file in state.events.values() if file.digest in store}
    if not digests:
        return state
    root = store.create_input_directory(digests)
    directory = root / posixpath.commonpath([*map(posixpath.dirname, digests)])
    draft = CellGrid(("file", "condition", "time"))
    with suppress(InputError):
        draft = CellGrid.from_frame(draft_sheet(directory, root))
        if state.workspace and state.workspace in store:
            workspace = store.link_file("workspace.wsp", state.workspace)
            with_keywords = CellGrid.from_frame(draft_sheet(directory, root, workspace=workspace))
            draft = _merge_rows(with_keywords, draft)
    return state.replace(drafted_sheet=_merge_rows(draft, state.drafted_sheet))


def match_file_names(names: Iterable[str], uploads: Collection[str]) -> list[str]:
    """Replace each of `names` by its unique match in `uploads`. Either may omit directories."""
    uploads_by_base_name = group_by(uploads, lambda upload: _split_path(upload)[0])

    def match_name(name: str) -> str:
        parts = _split_path(name)
        matches = [
            upload
            for upload in uploads_by_base_name.get(parts[0], ())
            if all(map(str.__eq__, parts, _split_path(upload), strict=False))
        ]
        return matches[0] if len(matches) == 1 and name not in uploads else name

    return list(map(match_name, names))


def _merge_rows(sheet: CellGrid, other: CellGrid) -> CellGrid:
    """Append the rows of `other` for files that `sheet` does not list."""
    listed, names = set(sheet.get_column("file")), other.get_column("file")
    return sheet.append_rows(other.filter_rows(lambda index: names[index] not in listed))


def _split_path(name: str) -> list[str]:
    """Return the case-folded components of `name`, last first, split at either kind of slash."""
    parts = name.casefold().replace("\\", "/").split("/")[::-1]
    return [part for part in parts if part not in (".", "..")] or [""]
