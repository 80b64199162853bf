"""A full disk and Ctrl-C end a process without a traceback."""

import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

RUN_MAIN = "from lymphofit.cli import main\nmain()\n"
LIMIT_FILE_SIZE = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))\n"
INTERRUPT_IMPORT = """
import signal, sys, time

def interrupt():
    signal.raise_signal(signal.SIGINT)

def interrupt_extension_module():
    try:
        interrupt()
    except KeyboardInterrupt:
        sys.excepthook(*sys.exc_info())
    raise ImportError("initialization failed")

def interrupt_finalizer():
    type("Finalized", (), {{"__del__": lambda self: interrupt()}})()
    for _ in range(3000):
        time.sleep(0.01)

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            {function}()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
"""


def run_python(code, *arguments, **options):
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(command, timeout=300, **options)


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("typer", "interrupt"),
        ("lymphofit.cli.commands.example", "interrupt"),
        ("numpy", "interrupt_extension_module"),
        ("numpy", "interrupt_finalizer"),
    ],
)
def test_sigint_during_import_exits_silently(tmp_path, module, function):
    code = INTERRUPT_IMPORT.format(module=module, function=function) + RUN_MAIN
    process = run_python(code, "example", cwd=tmp_path)
    assert (process.returncode, process.stderr) == (130, b"")


def test_worker_survives_sigint_during_start_up(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\n"
        "if '--process-name' in sys.orig_argv:\n"
        "    signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "    os.kill(os.getpid(), signal.SIGINT)\n"
    )
    code = (
        "import os, threading\n"
        "from lymphofit.parallel import workers\n"
        "workers.start_workers(1, os.getpid)\n"
        "for wait in workers.build_wait_tasks(threading.Event()): wait()\n"
        "print(next(workers.run_batch([os.getpid])) != os.getpid())\n"
    )
    process = run_python(code, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (process.stdout.strip(), process.stderr) == (b"True", b"")


@pytest.mark.parametrize(("max_bytes", "row_count"), [(0, 5), (3000, 5), (20_000, 2000)])
def test_workbook_is_complete_without_temporary_space(tmp_path, max_bytes, row_count):
    code = LIMIT_FILE_SIZE.format(max_bytes) + (
        "import sys, pandas\n"
        "from lymphofit.files.spreadsheets import encode_workbook\n"
        f"table = pandas.DataFrame({{'cells': range({row_count}), 'text': '=1+1'}})\n"
        "sys.stdout.buffer.write(encode_workbook({'a': table, 'b': table}))\n"
    )
    process = run_python(code, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert process.stderr == b""
    assert not list(tmp_path.iterdir())
    rows = pd.read_excel(BytesIO(process.stdout), "b").to_numpy().tolist()
    assert rows == [[index, "=1+1"] for index in range(row_count)]


def test_full_disk_gives_one_line_and_no_partial_output(tmp_path):
    code = LIMIT_FILE_SIZE.format(1000) + RUN_MAIN
    process = run_python(code, "example", cwd=tmp_path)
    (message,) = process.stderr.splitlines()
    assert process.returncode == 2
    assert b"disk has room" in message
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_for_stdout_gives_one_line():
    with Path("/dev/full").open("wb") as stdout:
        environment = os.environ | {"PYTHONUNBUFFERED": ""}
        process = run_python(RUN_MAIN, "--version", stdout=stdout, env=environment)
    (message,) = process.stderr.splitlines()
    assert process.returncode == 2
    assert b"disk has room" in message
