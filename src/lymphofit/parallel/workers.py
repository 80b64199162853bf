"""Worker processes that start in the background, and take tasks only once they are ready.

Threads run kernels in parallel, but not the Python between them. A process runs both, but takes
longer to start than most fits take. joblib's pool waits for that start, which doubles the time of
a process's first fit (docs/benchmarks.md). Here the calling process works meanwhile.
"""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from threading import Event, Lock, Thread
from typing import Any

import cloudpickle
from loky.backend import get_context

_IDLE_TIMEOUT_SECONDS = 120  # keeps a worker for the next fit in a notebook
_BATCH_TIMEOUT_SECONDS = 1.0  # a worker then returns a partial batch, so that cancelling is prompt
_POLL_INTERVAL_SECONDS = 0.02
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")

_lock = Lock()
_processes: list[Any] = []
_warm_up_threads: list[Thread] = []  # each ends when its worker is ready, or has failed
_idle_connections: list[Connection] = []


def start_workers(count: int, warm_up: Callable[[], object]) -> None:
    """Start processes until there are `count`. Each is ready once it has run `warm_up`."""
    if multiprocessing.parent_process():  # the parent process allocates the cores
        return
    with _lock, suppress(Exception):  # if pickling or spawning fails, threads run the tasks
        _processes[:] = [process for process in _processes if process.is_alive()]
        for _ in range(count - len(_processes)):
            request = cloudpickle.dumps([warm_up])
            # Loky does not re-run the user's script, which thus needs no `__main__` guard.
            context = get_context("loky")
            parent_end, child_end = context.Pipe()
            process = context.Process(target=_serve, args=[child_end], daemon=True, env=_ONE_THREAD)
            with ThreadPoolExecutor(1) as executor:  # KeyboardInterrupt cannot abort another thread
                executor.submit(_start_without_sigint, process).result()
            child_end.close()
            _processes.append(process)
            _warm_up_threads.append(Thread(target=_send, args=(parent_end, request), daemon=True))
            _warm_up_threads[-1].start()


def _start_without_sigint(process: Any) -> None:
    """Start `process` with Ctrl-C disabled, since its imports run before `_serve` can ignore it."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)  # inherited by child processes
        try:
            process.start()
        finally:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    else:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # this thread and its children
        process.start()


def build_wait_tasks(cancelled: Event) -> list[Callable[[], None]]:
    """Return one blocking task for each starting worker, to keep a thread off its core."""

    def wait_until_ready(thread: Thread) -> None:
        while thread.is_alive() and not cancelled.wait(_POLL_INTERVAL_SECONDS):
            pass

    with _lock:
        _warm_up_threads[:] = [thread for thread in _warm_up_threads if thread.is_alive()]
        return [partial(wait_until_ready, thread) for thread in _warm_up_threads]


def run_batch(tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """Yield the results of `tasks`, from an idle worker or else from the calling thread.

    A task that fails in a worker runs again in this thread, which raises its error as usual.
    """
    while tasks:
        results = _run_on_worker(tasks) or [tasks[0]()]
        yield from results
        tasks = tasks[len(results) :]


def _run_on_worker(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Return the results of a prefix of `tasks`, which is empty if no worker is idle."""
    with suppress(Exception):
        request = cloudpickle.dumps(tasks) if _idle_connections else b""
        if request and (response := _send(_idle_connections.pop(), request)):
            return cloudpickle.loads(response)
    return []


def _send(connection: Connection, request: bytes) -> bytes:
    """Return the pickled response, which is empty if a task failed or the worker has exited."""
    try:
        connection.send_bytes(request)
        response = connection.recv_bytes()
    except OSError, EOFError:
        return b""
    _idle_connections.append(connection)
    return response


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    with suppress(OSError, EOFError):
        while connection.poll(_IDLE_TIMEOUT_SECONDS):
            request, response = connection.recv_bytes(), b""
            with suppress(Exception):
                response = cloudpickle.dumps(list(_run_until_timeout(cloudpickle.loads(request))))
            connection.send_bytes(response)


def _run_until_timeout(tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    deadline = time.monotonic() + _BATCH_TIMEOUT_SECONDS
    for task in tasks:
        yield task()
        if time.monotonic() > deadline:
            return
