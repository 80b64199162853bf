"""A saved result: plain JSON that names its kind and the version of its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from lymphofit import __version__
from lymphofit.errors import InputError, attach_error_path
from lymphofit.files.text import MEGABYTE, validate_file_size
from lymphofit.storage.migrations import FORMAT_VERSION, migrate_result

_MAX_FILE_SIZE = 500 * MEGABYTE  # about 30,000 conditions


class Document(Struct, kw_only=True):
    """The fields with which every saved result begins."""

    format_version: int = FORMAT_VERSION
    kind: str
    lymphofit: str = __version__
    verdict: str  # for other programs; `load` renders it again

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)


def resolve_result_file(path: str | PathLike[str]) -> Path:
    """Return `path`, or its `result.json` if it is an output directory."""
    return Path(path, "result.json") if Path(path).is_dir() else Path(path)


def read_document(path: Path) -> dict[str, Any]:
    """Return the entries of `path` in the current format. Call it within `convert_load_errors`."""
    validate_file_size(path, _MAX_FILE_SIZE)
    return migrate_result(msgspec.json.decode(path.read_bytes(), type=dict[str, Any]))


@contextmanager
def convert_load_errors(path: Path) -> Iterator[None]:
    """Convert each error in decoding or restoring the result at `path` to an `InputError`."""
    try:
        with attach_error_path(path):
            yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        remedy = "Open a result.json that lymphofit wrote, unchanged."
        cause = f"This is not a saved result: {error}."
        raise InputError(cause, remedy, code="storage.invalid", file=path) from None
