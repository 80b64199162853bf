"""The entry point of the `lymphofit` command, which handles Ctrl-C before any slow import."""

import _thread
import atexit
import signal
import sys

_INTERRUPTED_EXIT_CODE = 130
_RETRY_SECONDS = 0.05


def main() -> None:
    is_interrupted = False

    def handle_sigint(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        # Extension modules print an exception raised during their import, and raise another.
        sys.excepthook = lambda *_: None
        sys.unraisablehook = _retry_interrupt
        raise KeyboardInterrupt

    previous_handler = signal.getsignal(signal.SIGINT)
    try:
        if previous_handler is signal.default_int_handler:  # a background job ignores SIGINT
            signal.signal(signal.SIGINT, handle_sigint)
        from lymphofit.cli.application import run_command

        run_command()
    except BaseException:
        if is_interrupted:
            sys.exit(_INTERRUPTED_EXIT_CODE)
        raise
    finally:
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # for the other exit handlers
        signal.signal(signal.SIGINT, previous_handler)


def _retry_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Repeat a KeyboardInterrupt that was discarded in a finalizer or in a callback from LLVM."""
    from threading import Timer

    if unraisable.exc_type is KeyboardInterrupt:
        timer = Timer(_RETRY_SECONDS, _thread.interrupt_main)
        timer.daemon = True
        timer.start()
