"""Staging directories of killed processes are removed, and no others."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from lymphofit.files.output_directory import write_directory, write_file

PAUSING_WRITER = """
import sys
from pathlib import Path
from lymphofit.files.output_directory import write_directory

rename, call_counts = Path.rename, iter(range(100))

def pause_then_rename(source, target):
    if next(call_counts) == int(sys.argv[2]):
        print("paused", flush=True)
        sys.stdin.readline()
    return rename(source, target)

Path.rename = pause_then_rename
write_directory(Path(sys.argv[1]), {"result.json": b"paused"}, overwrite=True)
"""


@contextmanager
def start_paused_writer(directory, rename_index=0):
    command = [sys.executable, "-c", PAUSING_WRITER, directory, str(rename_index)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"paused"
        yield process


def list_staging(directory):
    return list(directory.glob(".writing-*"))


@pytest.mark.parametrize("rename_index", range(4))
def test_next_run_removes_staging_of_killed_process(tmp_path, rename_index):
    write_directory(tmp_path, {"result.json": b"first"})
    with start_paused_writer(tmp_path, rename_index) as process:
        process.kill()
    assert list_staging(tmp_path)
    write_directory(tmp_path, {"result.json": b"last"}, overwrite=True)
    assert not list_staging(tmp_path)
    assert (tmp_path / "result.json").read_bytes() == b"last"


def test_staging_of_running_process_is_kept_at_any_age(tmp_path):
    with start_paused_writer(tmp_path) as process:
        os.utime(list_staging(tmp_path)[0], (0, 0))
        write_file(tmp_path / "other.json", b"other")
    assert process.returncode == 0
    assert (tmp_path / "result.json").read_bytes() == b"paused"


@pytest.mark.parametrize(
    ("name", "is_old", "is_removed"),
    [
        (".writing-0123abcd/new-0", True, True),
        (".writing-0123abcd/new-0", False, False),
        (".writing-0123abcd/lock", False, False),
        (".writing-0123abcd/notes.txt", True, False),
        (".writing-thesis/new-0", True, False),
    ],
)
def test_unlocked_directory_is_removed_only_if_old_and_valid(tmp_path, name, is_old, is_removed):
    path = tmp_path / name
    path.parent.mkdir()
    path.write_bytes(b"host another\n")
    if is_old:
        os.utime(path.parent, (0, 0))
    write_file(tmp_path / "fit.json", b"fit")
    assert path.exists() != is_removed
