"""The `lymphofit` command. Each module `NAME` in `commands` holds the function `run_NAME`.

Commands import the library inside their bodies, so that `--help` answers at once.
"""

import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from lymphofit import __version__
from lymphofit.cli import commands
from lymphofit.cli.repetition import StrictCommand
from lymphofit.errors import InputError
from lymphofit.labels import format_cli_label


def _build_application(command_name: str) -> typer.Typer:
    """Register only `command_name`, if it exists: Typer inspects options slowly."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback(invoke_without_command=True)(_handle_global_options)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [command_name] if command_name in names else names:
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name, cls=StrictCommand)(getattr(module, f"run_{name}"))
    return app


def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """From flow cytometry to cell division and death parameters, with trustworthy error bars.

    Try `lymphofit demo --out results` first.
    """
    if version:
        print(f"lymphofit {__version__}")
        raise typer.Exit


def run_command() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more would only compete with `--jobs`
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # Windows pipes lack κ
    try:
        try:
            _build_application(next(iter(sys.argv[1:]), ""))(prog_name="lymphofit")
        finally:
            _flush_stdout()
    except InputError as error:
        print(f"Error: {error.render(format_cli_label)}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        remedy = "Check that the disk has room and that no other program holds the file open."
        print(f"Error: {error}. {remedy}", file=sys.stderr)
        sys.exit(2)


def _flush_stdout() -> None:
    """Raise a write error here. The interpreter's own flush at exit would print a traceback."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # discards the buffer
        if not isinstance(error, BrokenPipeError):
            raise
