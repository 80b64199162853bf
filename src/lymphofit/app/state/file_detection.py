"""Detection of each upload's kind, from its content more than from its name."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import lymphofit as lf
from lymphofit.analyses.count.settings import read_count_settings
from lymphofit.analyses.fit.settings import Settings, read_config
from lymphofit.app.state import archive, assays
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.model import EventFile
from lymphofit.arrays import select_generations
from lymphofit.counts import read_design
from lymphofit.errors import InputError, attach_error_path
from lymphofit.events import find_event_files
from lymphofit.events.data_sets import is_fcs
from lymphofit.files.tables import normalise_heading, read_table
from lymphofit.files.text import read_toml
from lymphofit.metadata.column_roles import has_non_channel_key, has_time_key
from lymphofit.metadata.vocabulary import CONDITION, EVENT_FILE
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.project.file_store import FileStore, sanitise_path
from lymphofit.sample_sheet.discovery import is_export

type _Detection = tuple[FileKind, Any]

# In the order of import, in which each kind follows those that it applies to.
FileKind = Literal[
    "archive",
    "counts",
    "harvest",
    "result",
    "events",
    "gates",
    "sheet",
    "design",
    "fit settings",
    "count settings",
    "output",
]
_EVENT_SUFFIXES = ".fcs", ".lmd"
_LARGE_TABLE_BYTES = 50_000  # a larger table without those headings is probably of events
_REUSABLE_OUTPUTS = "result.json", "counts.csv", "gates.toml"


@dataclass(frozen=True)
class UploadedFile:
    kind: FileKind
    name: str
    digest: str = ""
    content: Any = None  # as the reader for `kind` returns it
    was_stored: bool = False  # the store held this content before the upload


def read_uploads(
    files: Mapping[str, Path | bytes], store: FileStore, progress: Progress = ignore_progress
) -> list[UploadedFile | InputError]:
    """Store and read `files`. Errors are returned, so that one file does not block the others."""
    outcomes: list[UploadedFile | InputError] = []
    stored_digests, output_directories = store.list_digests(), _find_output_directories(files)
    for index, (raw_name, file) in enumerate(files.items()):
        progress("Reading", index, len(files))
        name, is_output = sanitise_path(raw_name), raw_name.startswith(output_directories)
        outcome: UploadedFile | InputError = UploadedFile("output", name)
        try:
            if not is_output or name.endswith(_REUSABLE_OUTPUTS):
                with attach_error_path(name):
                    digest = (
                        store.add_file(file) if isinstance(file, Path) else store.add_bytes(file)
                    )
                    kind, content = _read_file(name, digest, store)
                outcome = UploadedFile(kind, name, digest, content, digest in stored_digests)
        except InputError as error:
            error.file = name
            outcome = outcome if is_output else error
        outcomes.append(outcome)
    return outcomes


def _find_output_directories(names: Collection[str]) -> tuple[str, ...]:
    """Return the directories that `--out` wrote, whose tables resemble sheets and designs."""
    events = (name for name in names if name.lower().endswith(_EVENT_SUFFIXES))
    results = (name for name in names if name.endswith("/result.json"))
    directories = {*map(posixpath.dirname, results)} - {*map(posixpath.dirname, events)}
    return tuple(f"{path}/" for path in directories if f"{path}/report.html" in names)


def _read_file(name: str, digest: str, store: FileStore) -> _Detection:
    def read_events() -> _Detection:
        prefix = name.removesuffix(path.name)
        return "events", {
            prefix + sample.name: EventFile(name, digest, _read_channels(sample))
            for sample in find_event_files([path])
        }

    def read_counts() -> _Detection:
        experiment = store.read_experiment((name, digest))
        # A sample sheet with `total_cells` also parses as counts, but has no generations.
        if not select_generations(experiment.counts["group"].unique().tolist()):
            with suppress(InputError):
                return _read_sheet(path) or ("counts", experiment)
        return "counts", experiment

    def read_untimed_table() -> _Detection | None:
        return ("harvest", None) if assays.is_untimed_table(path) else None

    path = store.link_file(name, digest)
    suffix = path.suffix.lower()
    if suffix in _EVENT_SUFFIXES or is_fcs(path):
        return read_events()
    if suffix == archive.SUFFIX:
        return "archive", archive.read_archive(path, store)
    if suffix == ".json":
        return "result", lf.load(path)
    if suffix in (".wsp", ".xml", ".gml", ".jo", ".wspt", ".acs"):
        return "gates", lf.read_gates(path)
    if suffix == ".toml":
        return _read_toml(path)
    metadata_readers = read_untimed_table, partial(_read_sheet, path), partial(_read_design, path)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _try_readers(read_counts, *metadata_readers)
    if suffix in (".csv", ".tsv", ".txt"):
        # Counts without condition names are rows of numbers, as exports of events are.
        headings = _read_headings(path)
        has_time = has_time_key(headings)
        if not has_time and headings & {"file", *CONDITION}:
            return _try_readers(*metadata_readers, read_counts)
        if has_time and has_non_channel_key(headings):
            return _try_readers(read_counts, *metadata_readers)
        if path.stat().st_size > _LARGE_TABLE_BYTES or is_export(path):
            return _try_readers(read_events, read_counts, *metadata_readers)
        return _try_readers(read_counts, *metadata_readers, read_events)
    remedy = "It takes event files, workspaces, gates, workbooks, tables, settings and saved work."
    raise InputError("lymphofit has no use for this kind of file.", remedy)


def _read_headings(path: Path) -> set[str]:
    """Split the first line approximately; the result only orders the readers."""
    with path.open("rb") as file:
        cells = re.split(rb"[,;\t]", file.readline(_LARGE_TABLE_BYTES))
    return {normalise_heading(cell.decode("ascii", "ignore").replace("\0", "")) for cell in cells}


def _try_readers(*readers: Callable[[], _Detection | None]) -> _Detection:
    """Return the first detection, or raise the error of the first and likeliest reader."""
    errors = []
    for read in readers:
        try:
            if detection := read():
                return detection
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _read_toml(path: Path) -> _Detection:
    keys = read_toml(path, dict[str, Any]).keys() - {"format_version"}
    if "dye" in keys:
        return "count settings", (read_count_settings(path), keys)
    if not keys or keys & set(Settings.__struct_fields__):
        return "fit settings", read_config(path)
    return "gates", lf.read_gates(path)


def _read_sheet(path: Path) -> _Detection | None:
    """Return None for a design table, which may list files of counts but has no times."""
    table = read_table(path, *EVENT_FILE, *CONDITION)
    if (index := table.find_column(*EVENT_FILE)) is None:
        return None
    has_events = any(
        Path(name).suffix.lower() in _EVENT_SUFFIXES for name in table.get_texts(index)
    )
    if not has_events and table.find_column("time") is None and table.find_column("role") is None:
        return None
    return "sheet", CellGrid.from_table(table).rename_column(index, "file")


def _read_design(path: Path) -> _Detection | None:
    table = read_table(path, *CONDITION, *EVENT_FILE)
    if table.find_column("time") is not None or len(table.headings) < 2:
        return None
    return "design", CellGrid.from_frame(read_design(path))


def _read_channels(path: Path) -> dict[str, str]:
    channels = lf.read_events(path, compensate=False).channels
    ordered = sorted(channels, key=lambda channel: not channel.is_fluorescence)
    return {channel.detector: channel.marker for channel in ordered if channel.is_signal}
