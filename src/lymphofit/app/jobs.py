"""Background threads: cancellable jobs, the kernel warm-up, and the display of their errors."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Thread
from typing import Any

import lymphofit as lf
from lymphofit.app.labels import format_app_label
from lymphofit.errors import InputError
from lymphofit.parallel import Progress
from lymphofit.project.file_store import strip_store_paths

type Task = Callable[[Progress], Any]
type Handler = Callable[[Any], object]

warming_up = Event()


class _CancelledError(Exception):
    pass


class Job:
    """Starts `task` at once. When `future` is done, the owner passes its result to `on_done`."""

    def __init__(self, stage: str, task: Task, on_done: Handler) -> None:
        self.progress, self.on_done = (stage, 0, 0), on_done
        self.is_cancelled = False
        self.future: Future[Any] = Future()
        Thread(target=self._run_task, args=[task], daemon=True).start()  # Ctrl-C does not wait

    def _run_task(self, task: Task) -> None:
        try:
            self.future.set_result(task(self._report_progress))
        except Exception as error:
            self.future.set_exception(error)

    def _report_progress(self, stage: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _CancelledError
        self.progress = stage, done, total


def warm_up_kernels() -> None:
    """Load the default model's kernels, compiling them on a first run, before a fit needs them."""
    warming_up.set()
    try:
        counts = lf.example_counts()
        lf.fit(counts, condition=counts["condition"].iloc[0], starts=1, jobs=1)
    finally:
        warming_up.clear()


def format_error(error: Exception) -> str:
    """Return the message to display for `error`, and log it if it is unexpected."""
    if isinstance(error, InputError):
        return strip_store_paths(error.render(format_app_label))
    if isinstance(error, OSError):
        return strip_store_paths(str(error))
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    return f"lymphofit itself failed ({error!r}). The window that started it has the details."
