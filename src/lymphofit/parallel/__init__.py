"""Independent tasks on many cores or, inside `joblib.parallel_config("dask")`, many machines."""

import operator
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from math import ceil
from threading import Event
from types import ModuleType

from lymphofit.errors import InputError

# Called with the stage's name, the steps done and the step count. Raising cancels the computation.
Progress = Callable[[str, int, int], None]

_MIN_TASKS_PER_PROCESS = 8  # fewer do not justify a process's memory, about 180 MB
_MAX_PROCESS_COUNT = 8  # unless `jobs` asks for more: together they take about 1.5 GB
_MAX_BATCH_SIZE = 8  # tasks; larger batches are no faster


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Do nothing: the default `Progress` callback."""


def run_tasks[Task, Value](
    function: Callable[[Task], Value],
    tasks: Sequence[Task],
    jobs: int | None = None,
    progress: Progress = ignore_progress,
    stage: str = "",
    portable: bool = False,
) -> list[Value]:
    """Map `function` over `tasks` on `jobs` cores (default: all), and return the results in order.

    Locally, threads run the tasks. Set `portable` for tasks that are cheap to pickle and spend much
    of their time in Python: the threads then pass them to worker processes where they can.
    """
    progress(stage, 0, len(tasks))
    values = []
    with closing(
        _iterate_results([partial(function, task) for task in tasks], jobs, portable)
    ) as pending:
        for value in pending:
            values.append(value)
            progress(stage, len(values), len(tasks))
    return values


def _iterate_results[Value](
    calls: Sequence[Callable[[], Value]], jobs: int | None, portable: bool
) -> Generator[Value]:
    if jobs == 1 or len(calls) <= 1:
        yield from map(operator.call, calls)
    elif joblib := _get_configured_joblib():
        pool = joblib.Parallel(jobs or -1, return_as="generator")
        yield from pool(joblib.delayed(call)() for call in calls)
    else:
        yield from _iterate_local_results(calls, jobs, portable)


def _iterate_local_results[Value](
    calls: Sequence[Callable[[], Value]], jobs: int | None, portable: bool
) -> Generator[Value]:
    from loky import cpu_count

    from lymphofit.parallel import workers

    cores, cancelled = jobs or cpu_count(), Event()
    threads = ThreadPoolExecutor(cores)
    try:
        if portable:
            process_count = min(
                cores, len(calls) // _MIN_TASKS_PER_PROCESS, jobs or _MAX_PROCESS_COUNT
            )
            workers.start_workers(process_count - 1, calls[0])
            for wait_task in workers.build_wait_tasks(cancelled)[: cores - 1]:
                threads.submit(wait_task)
            futures: list[Future[Value]] = [Future() for _ in calls]
            for batch in _split_batches(len(calls), cores):
                threads.submit(
                    _resolve_futures, futures[batch], workers.run_batch(calls[batch]), cancelled
                )
            yield from (future.result() for future in futures)
        else:
            yield from threads.map(operator.call, calls)
    finally:
        cancelled.set()
        threads.shutdown(cancel_futures=True)


def _split_batches(count: int, cores: int) -> Iterator[slice]:
    """Yield slices of `count` tasks, shrinking to one so that all cores finish together."""
    start = 0
    while start < count:
        size = min(ceil((count - start) / (2 * cores)), _MAX_BATCH_SIZE)
        yield slice(start, start + size)
        start += size


def _resolve_futures[Value](
    futures: Sequence[Future[Value]], values: Iterator[Value], cancelled: Event
) -> None:
    """Set each future as its value arrives, so that progress and cancellation are prompt."""
    for future in futures:
        if cancelled.is_set():
            return
        try:
            future.set_result(next(values))
        except BaseException as error:
            future.set_exception(error)
            return


def _get_configured_joblib() -> ModuleType | None:
    """Return the joblib module if the user has configured a back end other than threads."""
    joblib = sys.modules.get("joblib")
    backend = joblib and joblib.parallel.get_active_backend(prefer="threads")[0]
    return joblib if backend and not getattr(backend, "uses_threads", False) else None


@contextmanager
def use_cluster(address: str | None) -> Iterator[None]:
    """Run tasks on the workers of the Dask scheduler at `address`, if one is given."""
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client

        client = Client(address, timeout=15)
    except ImportError:
        raise InputError("A cluster needs Dask.", "Install lymphofit's `cluster` extra.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{error}.", "Give the address of a running scheduler.") from None
    with client, joblib.parallel_config("dask"):
        yield
