"""The event files that a sample sheet names, however their paths were typed."""

from pathlib import Path
from unicodedata import normalize

from lymphofit.errors import format_truncated_list
from lymphofit.events import get_container_file
from lymphofit.files.spreadsheets import unescape_formula
from lymphofit.files.tables import HeadedTable
from lymphofit.metadata.vocabulary import EVENT_FILE


def read_file_paths(table: HeadedTable, directory: Path) -> tuple[list[str], list[Path]]:
    """Return each row's file as typed, and its path. Relative paths start at `directory`."""
    column = table.require_column(*EVENT_FILE)
    # Unlike other names, a file name keeps its inner spaces.
    files = [
        unescape_formula(cell).strip() if text and isinstance(cell, str) else text
        for cell, text in zip(table.columns[column], table.get_texts(column), strict=True)
    ]
    if "" in files:
        cause, remedy = "This row names no file.", "Fill it in or delete it."
        raise table.build_error(cause, remedy, files.index(""), code="sheet.blank_file")
    paths = [_locate_file(directory, file) for file in files]
    if missing := [file for file, path in zip(files, paths, strict=True) if path is None]:
        cause = f"There is no file {format_truncated_list(map(repr, missing))}."
        remedy = f"Give each name in full, with its path from the folder {directory.absolute()}."
        raise table.build_error(cause, remedy, paths.index(None), column, code="sheet.missing_file")
    return files, [path for path in paths if path]


def _locate_file(directory: Path, file: str) -> Path | None:
    """Find `file`, ignoring differences of case, spacing, Unicode form and path separator."""

    def get_key(name: str) -> list[str]:
        return normalize("NFC", name).casefold().split()

    path = directory
    try:
        for part in Path(file.replace("\\", "/")).parts:
            if not get_container_file(path / part).exists():
                key = get_key(part)
                (part,) = (entry.name for entry in path.iterdir() if get_key(entry.name) == key)
            path /= part
        return path if get_container_file(path).is_file() else None
    except OSError, ValueError:
        return None
