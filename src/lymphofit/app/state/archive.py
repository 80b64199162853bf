"""Saved work: a ZIP archive of `work.json` and of the files that it names by digest.

Event files can total gigabytes, so only simulated ones, which the user does not have, are included.
"""

import zlib
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec

import lymphofit as lf
from lymphofit.analyses.registry import get_analysis
from lymphofit.app.labels import format_app_label
from lymphofit.app.state.drafts import ANALYSES_BY_KIND
from lymphofit.app.state.model import Digest, ProjectState
from lymphofit.app.state.selection import iterate_drafts
from lymphofit.errors import InputError
from lymphofit.project.file_store import FileStore, sanitise_path
from lymphofit.project.records import InputFingerprint, Record
from lymphofit.project.result import REPORT_FILE, StepResult, zip_files

SUFFIX = ".lymphofit"
FORMAT_VERSION = 2  # format 1 lacks fields that have defaults, so it needs no migration
_INDEX_FILE = "work.json"
_MAX_UNPACKED_BYTES = 2_000_000_000
_CORRUPTION_ERRORS = BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError


class _Header(msgspec.Struct):
    format_version: int


class _SavedResult(Record, frozen=True):
    fingerprint: InputFingerprint = msgspec.field(name="stamp")
    name: str
    command: str
    inputs: dict[str, Digest]
    files: dict[str, Digest]


class _Index(Record, frozen=True):
    format_version: int
    lymphofit: str
    state: ProjectState = msgspec.field(name="work")
    results: list[_SavedResult] = msgspec.field(name="answers")


def encode_archive(state: ProjectState, results: Iterable[StepResult], store: FileStore) -> bytes:
    """Build the archive in memory, so that saving succeeds when the temporary disk is full."""
    contents: dict[str, bytes] = {}

    def add_files(files: Mapping[str, bytes]) -> dict[str, str]:
        digests = {name: sha256(content).hexdigest() for name, content in files.items()}
        contents.update({digests[name]: content for name, content in files.items()})
        return digests

    def add_result(result: StepResult) -> _SavedResult:
        inputs = add_files(result.inputs)
        files = add_files({**result.files, REPORT_FILE: result.render_report()})
        return _SavedResult(result.fingerprint, result.name, result.command, inputs, files)

    index = _Index(FORMAT_VERSION, lf.__version__, state, list(map(add_result, results)))
    contents |= {key: store.read_bytes(key) for key in _list_members(index) if key not in contents}
    return zip_files({_INDEX_FILE: msgspec.json.format(msgspec.json.encode(index))} | contents)


def read_archive(path: Path, store: FileStore) -> tuple[ProjectState, list[StepResult]]:
    """Unpack the archive at `path` into `store`, and return its state and results."""
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise InputError("Unpacked, this file is larger than any saved work can be.")
            index = _decode_index(archive.read(_INDEX_FILE))
            for digest in _list_members(index):
                if store.add_bytes(archive.read(digest)) != digest:
                    raise BadZipFile
            _validate_state(index.state, store)
            return index.state, [_restore_result(saved, store) for saved in index.results]
    except _CORRUPTION_ERRORS:
        cause = "This saved work is damaged."
        raise InputError(cause, "Open an earlier copy.", code="app.corrupt_archive") from None


def _decode_index(encoded: bytes) -> _Index:
    if (version := msgspec.json.decode(encoded, type=_Header).format_version) > FORMAT_VERSION:
        cause = f"This work was saved by a later lymphofit, in format {version}."
        raise InputError(cause, "Upgrade lymphofit to open it.", code="app.newer_format")
    return msgspec.json.decode(encoded, type=_Index)


def _list_members(index: _Index) -> list[str]:
    """Return the digests of the files that the archive must hold."""
    digests = {file.digest for file in index.state.counts.values()}
    digests |= {table.digest for table in index.state.tables.values()}
    digests |= {file.digest for file in index.state.events.values() if file.simulated}
    for result in index.results:
        digests |= {*result.inputs.values(), *result.files.values()}
    return sorted(digests)


def _validate_state(state: ProjectState, store: FileStore) -> None:
    """Reject an untrusted `state` that names an unsafe path, or that a page could not display."""
    names = [*state.counts, *state.tables, *state.events]
    names += [file.file for file in state.events.values()]
    has_unsafe_name = any(name != sanitise_path(name) for name in names)
    if has_unsafe_name or state.active_name not in (state.counts or [""]):
        raise BadZipFile
    if state.active_table not in ("", *state.tables):
        raise BadZipFile
    list(iterate_drafts(state, store))


def _read_result_kind(encoded: bytes) -> object:
    return msgspec.json.decode(encoded, type=dict[str, object]).get("kind")


def _restore_result(saved: _SavedResult, store: FileStore) -> StepResult:
    def read_files(digests: Mapping[str, str]) -> dict[str, bytes]:
        return {name: store.read_bytes(digest) for name, digest in digests.items()}

    analysis, value, report = get_analysis(ANALYSES_BY_KIND[saved.fingerprint.kind]), None, None
    inputs, files = read_files(saved.inputs), read_files(saved.files)
    # A study of a single harvest is an assay, which has no saved form.
    if (form := analysis.saved_form) and _read_result_kind(files["result.json"]) == form.kind:
        value = lf.load(store.link_file("result.json", saved.files["result.json"]))
        report = analysis.build_report(value, format_app_label)
    return StepResult(saved.fingerprint, saved.name, saved.command, inputs, files, value, report)
