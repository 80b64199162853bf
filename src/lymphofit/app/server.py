"""The local HTTP server, which removes its temporary files on exit."""

import signal
import socket
import tempfile
import warnings
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn

from lymphofit.app.jobs import warm_up_kernels
from lymphofit.app.origin_check import require_same_origin
from lymphofit.app.shiny_app import build_app
from lymphofit.errors import InputError
from lymphofit.labels import Setting

_LOOPBACK = "127.0.0.1"
_STOP_SIGNALS = {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}  # the last two: the terminal closed


def serve_app(port: int = 0, browser: bool = True) -> None:
    """Serve until Ctrl-C, and open a `browser` if requested. `port` 0 selects a free port."""
    warnings.filterwarnings("ignore", module="joblib")  # it warns of every cancelled fit
    with _open_listener(port) as listener, _use_private_temporary_directory():
        config = uvicorn.Config(
            require_same_origin(build_app()),
            log_level="warning",
            proxy_headers=False,
            ws_ping_interval=None,  # a suspended laptop would miss a ping, and lose its session
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        # Uvicorn re-raises a signal after stopping, and its default action would skip the clean-up.
        for number in signal.Signals:
            if number.name in _STOP_SIGNALS:
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))

        url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        print(f"lymphofit is at {url}\nKeep this window open. Ctrl-C stops it.", flush=True)
        Thread(target=warm_up_kernels, daemon=True).start()
        if browser:
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.run([listener])


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError:
        remedy = t"Choose another {Setting('port')}, or leave it out."
        raise InputError(f"Port {port} is in use, or reserved.", remedy) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # saves 40 ms per slider move
    return listener


@contextmanager
def _use_private_temporary_directory() -> Iterator[None]:
    """Redirect all temporary files, including Shiny's, to a directory that is removed on exit."""
    with tempfile.TemporaryDirectory(prefix="lymphofit-", ignore_cleanup_errors=True) as directory:
        previous, tempfile.tempdir = tempfile.tempdir, directory
        try:
            yield
        finally:
            tempfile.tempdir = previous
