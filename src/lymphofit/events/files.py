"""Expansion of paths into samples, and the errors of several files."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events.data_sets import build_address, is_fcs, read_data_sets
from lymphofit.files.paths import shorten_paths
from lymphofit.grouping import group_by
from lymphofit.labels import join_text

type EventFiles = str | PathLike[str] | Iterable[str | PathLike[str]]

_EVENT_SUFFIXES = {".fcs", ".lmd", ".csv", ".tsv", ".txt"}
_SAMPLE_SHEET_PREFIX = re.compile(rb'(\xef\xbb\xbf)?"?file"?[,;\t]', re.IGNORECASE)
_MAX_LISTED_FILES = 24


def find_event_files(paths: EventFiles) -> list[Path]:
    """Return the distinct samples of `paths`, expanding directories and plate files."""
    samples = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        files = filter(_is_event_file, sorted(path.glob("[!.]*"))) if path.is_dir() else [path]
        samples += [sample for file in files for sample in _list_samples(file)]
    return list(dict.fromkeys(samples))


def name_event_files(files: EventFiles) -> dict[str, Path]:
    """Return the samples of `files` by their shortest unique names; raise if there are none."""
    if not (paths := find_event_files(files)):
        remedy = "Name FCS files or exports, or their folder."
        raise InputError("No event file was found.", remedy, code="events.no_files")
    return dict(zip(shorten_paths(paths), paths, strict=True))


def merge_file_errors(errors: Sequence[InputError]) -> InputError:
    """Return one error that names each file of `errors`, for when no file could be used."""
    if len({error.file for error in errors}) == 1 or not any(error.file for error in errors):
        return errors[0]
    lines = []
    for error, files in group_files_by_error(errors).items():
        names = format_truncated_list(dict.fromkeys(files), _MAX_LISTED_FILES)
        lines.append(t"{names}: {error.cause} {error.remedy}")
    cause = join_text(["No file can be used.", *lines], "\n  ")
    return InputError(cause, code="events.no_usable_file")


def group_files_by_error(errors: Iterable[InputError]) -> dict[InputError, list[str]]:
    """Map the first of `errors` with each cause and remedy to the files of all such errors."""
    groups = group_by(errors, lambda error: error.args).values()
    return {group[0]: [str(error.file) for error in group] for group in groups}


def _is_event_file(path: Path) -> bool:
    """Decide by suffix, excluding sample sheets. Older BD software uses numbers: Data.003."""
    with suppress(OSError):
        if path.suffix[1:].isdigit():
            return is_fcs(path)
        with path.open("rb") as stream:
            if _SAMPLE_SHEET_PREFIX.match(stream.read(16)):
                return False
    return path.suffix.lower() in _EVENT_SUFFIXES


def _list_samples(file: Path) -> list[Path]:
    with suppress(InputError, OSError):  # raised again, and reported, when the file is read
        if is_fcs(file):
            return [build_address(file, data_set) for data_set in read_data_sets(file)]
    return [file]
