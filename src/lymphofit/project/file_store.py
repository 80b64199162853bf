"""Content-addressed storage of input files."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path
from uuid import uuid4

import lymphofit as lf
from lymphofit.counts import Experiment
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.gating import GateEvaluator
from lymphofit.project.records import hash_values

_DIRECTORY_PREFIX = "linked-inputs-"
_EXPERIMENT_CACHE_SIZE, _EVENTS_CACHE_SIZE = 64, 2
# Parent references, drive letters, and the characters and device names that Windows reserves.
_UNSAFE = re.compile(r'[<>:"|?*\\\x00-\x1f]|[. ]+$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


class FileStore:
    """Files named by their SHA-256 digest. None is replaced, so earlier states remain valid."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.read_experiment = lru_cache(_EXPERIMENT_CACHE_SIZE)(self._read_experiment)
        self.load_evaluator = lru_cache(_EVENTS_CACHE_SIZE)(self._load_evaluator)

    def __contains__(self, digest: str) -> bool:
        return (self.directory / digest).exists()

    def list_digests(self) -> set[str]:
        return {path.name for path in self.directory.iterdir()}

    def add_file(self, path: Path) -> str:
        """Move `path` into the store, and return its digest."""
        with path.open("rb") as file:
            digest = file_digest(file, sha256).hexdigest()
        if digest in self:
            path.unlink()
        else:
            shutil.move(path, self.directory / digest)
        return digest

    def add_bytes(self, content: bytes) -> str:
        """Write `content` atomically, and return its digest."""
        digest = sha256(content).hexdigest()
        if digest not in self:
            temporary = self.directory / f"partial-{uuid4().hex}"
            try:
                temporary.write_bytes(content)
                temporary.replace(self.directory / digest)
            finally:
                temporary.unlink(missing_ok=True)
        return digest

    def read_bytes(self, digest: str) -> bytes:
        return (self.directory / digest).read_bytes()

    def require_files(self, digests_by_name: Mapping[str, str]) -> None:
        if missing := [name for name, digest in digests_by_name.items() if digest not in self]:
            cause = f"Saved work does not hold its event files: {format_truncated_list(missing)}."
            raise InputError(cause, "Drop them, or their folder, on this page.")

    def create_input_directory(self, digests_by_name: Mapping[str, str]) -> Path:
        """Hard-link each file of `digests_by_name` into one directory, and return its path."""
        self.require_files(digests_by_name)
        directory = self.directory / f"{_DIRECTORY_PREFIX}{hash_values(digests_by_name)[:12]}"
        for name, digest in digests_by_name.items():
            path = directory / sanitise_path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.hardlink_to(self.directory / digest)
            if not path.samefile(self.directory / digest):
                cause = "Another file has this name, but for its capital letters."
                raise InputError(cause, "Rename one, and drop them again.", file=name)
        return directory

    def link_file(self, name: str, digest: str) -> Path:
        """Return a path that ends in `name` and has the content of `digest`."""
        return self.create_input_directory({name: digest}) / name

    def _read_experiment(self, *files: tuple[str, str]) -> Experiment:
        """Read count files, each a name and a digest, as one experiment."""
        directory = self.create_input_directory(dict(files))
        return lf.read_experiment([directory / name for name, _ in files])

    def _load_evaluator(
        self, sample: str, file: str, digest: str, compensate: bool
    ) -> GateEvaluator:
        directory = self.create_input_directory({file: digest})
        return GateEvaluator(lf.read_events(directory / sample, compensate))


def sanitise_path(name: str) -> str:
    """Return `name` as a relative path that stays inside its directory on every system."""
    return "/".join(_UNSAFE.sub("_", part) for part in name.split("/") if part) or "_"


def strip_store_paths(message: str) -> str:
    """Remove input directories from `message`, leaving the names that the user gave."""
    directory = re.escape(tempfile.gettempdir()) + rf"[/\\]\w+[/\\]{_DIRECTORY_PREFIX}\w+"
    return re.sub(directory, "that you dropped", re.sub(rf"{directory}([/\\]|: )", "", message))
