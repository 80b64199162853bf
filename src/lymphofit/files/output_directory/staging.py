"""Staging directories for output files, and removal of those that a killed process left.

The writer locks a file in its directory, and the operating system releases the lock when the
process ends. Locks may not be shared between hosts, so the file holds the writer's host name.
"""

import platform
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from uuid import uuid4

_DIRECTORY_NAME = re.compile(r"\.writing-[0-9a-f]{8}")
_ENTRY_NAME = re.compile(r"lock|(old|new)-\d+")
_MAX_AGE_SECONDS = 3600  # of a directory without a lock from this host; writing takes seconds


@contextmanager
def open_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a locked temporary directory in `parent`, for files named `old-N` and `new-N`."""
    for directory in parent.glob(".writing-*"):
        with suppress(OSError):  # it is locked, unreadable or already removed
            if _is_orphaned(directory):
                shutil.rmtree(directory)
    # No TemporaryDirectory: on Windows only its owner may read it, and moved files keep that.
    directory = parent / f".writing-{uuid4().hex[:8]}"
    try:
        directory.mkdir(parents=True)
        with FileIO(directory / "lock", "w") as lock_file:
            with suppress(OSError):  # the file system has no locks
                _acquire_lock(lock_file)
                lock_file.write(_get_host_id())
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _is_orphaned(directory: Path) -> bool:
    """Return whether an ended run wrote all of `directory`. Raise `OSError` if it is locked."""
    if not _DIRECTORY_NAME.fullmatch(directory.name) or directory.is_symlink():
        return False
    if not all(_ENTRY_NAME.fullmatch(path.name) and path.is_file() for path in directory.iterdir()):
        return False
    with suppress(FileNotFoundError), FileIO(directory / "lock", "r+") as lock_file:
        if lock_file.read() == _get_host_id():
            _acquire_lock(lock_file)
            return True
    return time.time() - directory.stat().st_mtime > _MAX_AGE_SECONDS


def _get_host_id() -> bytes:
    return f"host {platform.node()}\n".encode(errors="replace")


def _acquire_lock(file: FileIO) -> None:
    """Lock `file` until it is closed. Raise `OSError` instead of blocking."""
    if sys.platform == "win32":
        import msvcrt

        file.seek(0)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
