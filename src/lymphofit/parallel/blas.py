"""A limit on BLAS threads, from which matrices as small as a fit's gain nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock = Lock()  # the limit is process-wide, so nested restores must not interleave
_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread: others would busy-wait for 0.1 s on cores that the next fit needs."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
