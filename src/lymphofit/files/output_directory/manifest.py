"""Hidden files that list what lymphofit wrote in a directory, in the format of `sha256sum`."""

import hashlib
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Literal, get_args

# A report with its tables and figures; a simulated raw experiment; files saved one at a time.
ManifestKind = Literal["results", "experiment", "saved"]
type DigestsByKind = dict[ManifestKind, dict[str, str]]  # then by relative path


def get_file_name(kind: ManifestKind) -> str:
    return f".lymphofit-{kind}"


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encode_entries(digests: Mapping[str, str]) -> bytes:
    return "".join(f"{digest}  {name}\n" for name, digest in digests.items()).encode()


def append_entry(directory: Path, name: str, content: bytes) -> None:
    """Record a saved file. Appending lets several processes save into `directory` at once."""
    with (directory / get_file_name("saved")).open("ab") as file:
        file.write(encode_entries({name: compute_digest(content)}))


def find_unmodified_files(directory: Path, only_name: str | None = None) -> DigestsByKind:
    """Return the listed files whose digests are unchanged; `only_name` restricts the search."""
    return {
        kind: {
            name: digest
            for name, digest in _read_entries(directory / get_file_name(kind)).items()
            if (only_name or name).casefold() == name.casefold()
            and _compute_file_digest(directory / name) == digest
        }
        for kind in get_args(ManifestKind)
    }


def _compute_file_digest(path: Path) -> str | None:
    """Return None unless `path` is a regular file, since lymphofit writes nothing else."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_entries(path: Path) -> dict[str, str]:
    """Return digests by relative path, ignoring paths that leave the directory."""
    lines = path.read_text("utf-8", errors="replace").splitlines() if path.is_file() else []
    return {
        name: digest
        for digest, _, name in (line.partition("  ") for line in lines)
        if not PurePath(name).anchor and ".." not in PurePath(name).parts
    }
