"""The `[[files]]` entries of a gates file, and their matching to files on any computer."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import field

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import Keywords
from lymphofit.gating.axes import GatesTable


class FileEntry(GatesTable, frozen=True, kw_only=True):
    """One file's identity, and the gates that override the shared ones for it."""

    name: str  # with enough parent directories to be unique
    original_name: str | None = None  # $FIL
    acquired: str | None = None
    events: int | None = None  # $TOT
    matrix: str | None = None  # set only for the samples of a workspace
    problem: str | None = None  # why its gates could not be imported
    left_out: tuple[str, ...] = ()  # gates with an unsupported shape or scale
    stored_counts: dict[str, int] = field(default_factory=dict)
    gates: dict[str, Any] = field(default_factory=dict)


def build_file_entry(name: str, keywords: Keywords, **fields: Any) -> FileEntry:
    """Return an entry with the identity that `keywords` give, and any further `fields`."""
    return FileEntry(
        name=name,
        original_name=keywords.original_name,
        acquired=str(keywords.acquired) if keywords.acquired else None,
        events=keywords.get_integer("$TOT") or None,
        **fields,
    )


def find_entry_index(
    entries: Sequence[FileEntry], file: Path | None, keywords: Keywords
) -> int | None:
    """Return the index of the one of `entries` that best matches `file`, if any does."""
    if file is None or not entries:
        return None
    parts, identity = _split_path(file.absolute().as_posix()), build_file_entry(file.name, keywords)
    scores = [_score_match(entry, parts, identity) for entry in entries]
    indices = [index for index, score in enumerate(scores) if score == max(scores) and any(score)]
    if any(entries[index].gates != entries[indices[0]].gates for index in indices):
        names = format_truncated_list(entries[index].name for index in indices)
        cause = f"The gates list several files like this: {names}."
        raise InputError(cause, "Put it in a folder of that name, or list it once.", file=file)
    return indices[0] if indices else None


def build_missing_entry_error(
    entries: Sequence[FileEntry], file: Path | None, keywords: Keywords, remedy: str
) -> InputError:
    """Return the error that explains why none of `entries` matches `file`."""
    if file is None:
        cause = "These gates belong to single files, and a table has no file name."
        return InputError(cause, remedy)
    parts, identity = _split_path(file.name), build_file_entry(file.name, keywords)
    for entry in entries:
        if _split_path(entry.name)[-1:] == parts and _has_conflict(entry, identity):
            cause = (
                f"The gates of that name were drawn on another file, acquired on {entry.acquired}."
                f" This one was acquired on {identity.acquired}."
            )
            return InputError(cause, remedy, code="gating.acquisition_mismatch", file=file)
    names = format_truncated_list(entry.name for entry in entries)
    cause = f"This file is not among those that have gates: {names}."
    return InputError(cause, remedy, code="gating.unlisted_file", file=file)


def _score_match(entry: FileEntry, parts: list[str], identity: FileEntry) -> tuple[int, ...]:
    """Score `entry` against a file's path `parts` and `identity`, strongest evidence first."""
    if _has_conflict(entry, identity) or not (entry_parts := _split_path(entry.name)):
        return (0,)
    is_same_time = identity.acquired is not None and entry.acquired == identity.acquired
    is_same_stem = PurePosixPath(entry_parts[-1]).stem == PurePosixPath(parts[-1]).stem
    is_export = parts[-1].endswith((".csv", ".txt", ".tsv")) and len(entry_parts) == 1
    is_imported = entry.matrix is not None  # a workspace lists all files, not only adjusted ones
    is_same_run = (entry.original_name, entry.events) == (identity.original_name, identity.events)
    return (
        len(entry_parts) if parts[-len(entry_parts) :] == entry_parts else 0,
        is_same_time and entry_parts[-1] == parts[-1],
        (is_same_time or is_imported) and is_same_run and identity.original_name is not None,
        entry_parts == _split_path(identity.original_name or ""),
        is_imported and parts[-1:] == _split_path(entry.original_name or ""),
        is_same_stem and is_export,
    )


def _has_conflict(entry: FileEntry, other: FileEntry) -> bool:
    """Return whether the acquisition times differ, which is decisive: instruments reuse names."""
    return None not in (entry.acquired, other.acquired) and entry.acquired != other.acquired


def _split_path(path: str) -> list[str]:
    """Split `path`, removing the differences between Windows and macOS."""
    normalised = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return [part for part in normalised.split("/") if part not in ("", ".")]
