"""The search for an experiment's event files among its sample sheets, notes and controls."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile
from pathlib import Path

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import find_event_files, get_container_file
from lymphofit.events.data_sets import is_fcs
from lymphofit.metadata.tokens import strip_extension
from lymphofit.metadata.vocabulary import has_unstained_label
from lymphofit.sample_sheet.reading import MAX_WELL_COUNT

_MAX_ENTRY_COUNT = 20 * MAX_WELL_COUNT
_FCS_SUFFIXES = ".fcs", ".lmd"
_NUMERIC_ROW = re.compile(rb'(?:"?[-+]?[\d.]+(?:[eE][-+]?\d+)?"?[,;\t ]?)++\s*')


def discover_event_files(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the FCS files under `directory`, or else its exports, and notes on excluded files.

    The files are in natural sort order. A plate in one file gives a path for each of its wells.
    """
    if directory.is_file() and is_fcs(directory):
        return find_event_files([directory]), []
    if not directory.is_dir():
        raise InputError("There is no such folder.", "Check its name.", file=directory)
    entries = list(islice(directory.rglob("[!.]*"), _MAX_ENTRY_COUNT))
    matches = list(filter(_has_fcs_name, entries)) or list(filter(is_export, entries))
    files = [path for path in matches if not has_unstained_label(path.name)]
    if len(entries) == _MAX_ENTRY_COUNT or not 0 < len(files) <= MAX_WELL_COUNT:
        cause = "The folder holds too many files." if files else "No event files were found here."
        remedy = "Give the folder of one experiment's FCS files."
        raise InputError(cause, remedy, code="sheet.file_count", file=directory)
    files.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.as_posix()))
    excluded = sorted(path.name for path in {*matches} - {*files})
    note = f"Left out as unstained or compensation controls: {format_truncated_list(excluded)}."
    return find_event_files(files), [note] if excluded else []


def is_event_source(path: Path) -> bool:
    """Return whether `path` is an event file or a directory, and so not a sample sheet."""
    file = get_container_file(path)
    has_suffix = file.suffix.lower() in _FCS_SUFFIXES
    return has_suffix or file.is_dir() or is_export(file) or (file.is_file() and is_fcs(file))


def is_export(path: Path) -> bool:
    """Return whether `path` has FlowJo's prefix, or purely numeric rows, unlike a sample sheet."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        lines = file.read(100_000).splitlines()
    if len(lines) <= 2:
        return path.name.startswith("export_")
    return bool(_NUMERIC_ROW.fullmatch(lines[-2][:200].rstrip(b'eE+-"')))


def extract_relative_stems(files: Sequence[Path], directory: Path | None = None) -> list[str]:
    """Return `files` without suffixes, relative to `directory` or else to their common parent."""
    paths = [file.absolute().parts for file in files]
    depth = len(directory.absolute().parts) if directory else _count_common_parents(paths)
    return [strip_extension("/".join(parts[depth:])) for parts in paths]


def _count_common_parents(paths: Sequence[tuple[str, ...]]) -> int:
    """Count shared leading directories. `os.path.commonpath` would raise for different drives."""
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _has_fcs_name(path: Path) -> bool:
    """Accept also the numeric suffixes of BD's older software, as in Data.003."""
    suffix = path.suffix.lower()
    return path.is_file() and (suffix in _FCS_SUFFIXES or (suffix[1:].isdigit() and is_fcs(path)))
