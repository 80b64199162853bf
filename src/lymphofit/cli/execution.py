"""Running an analysis from the command line: validation, progress, the report and the summary."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lymphofit.cli.invocation import find_input_files, get_command_arguments
from lymphofit.cli.options import Figures, Out, Overwrite, expand_options
from lymphofit.labels import format_cli_label

if TYPE_CHECKING:
    from lymphofit.parallel import Progress

_MIN_LOGGED_STEP_COUNT, _LOG_LINES_PER_STAGE = 20, 4


@dataclass(frozen=True, kw_only=True)
class Output:
    """The options of every command that writes a report."""

    out: Out = None
    figures: Figures = None
    overwrite: Overwrite = False


add_output_options = expand_options("output", Output)


def run_analysis(
    name: str, inputs: Any, output: Output, cluster: str | None = None, **settings: Any
) -> None:
    """Run the analysis `name` on `inputs`, save its report, and print its summary."""
    from lymphofit.analyses.registry import get_analysis
    from lymphofit.parallel import use_cluster

    analysis = get_analysis(name)
    if output.out:
        _validate_directory(output.out, output.overwrite, analysis.output_files)
    with ExitStack() as stack:
        if analysis.reports_progress:
            settings["progress"] = stack.enter_context(show_progress())
        stack.enter_context(use_cluster(cluster))
        result = analysis.compute_result(inputs, **settings)
    # Saving precedes printing, so that a pipe that closes early cannot lose the results.
    footer = "Add --out DIR for figures and tables."
    if output.out:
        report = analysis.build_report(result, format_cli_label)
        report = report.attach_command(get_command_arguments(), find_input_files())
        jobs = settings.get("jobs") or getattr(getattr(result, "settings", None), "jobs", None)
        report.save(output.out, overwrite=output.overwrite, figures=output.figures or (), jobs=jobs)
        footer = f"Report: {output.out / 'report.html'}"
    print(result.format_summary(format_cli_label), footer, sep="\n\n")


def _validate_directory(directory: Path, overwrite: bool, output_files: tuple[str, ...]) -> None:
    """Raise before the computation if `directory` cannot take `output_files`."""
    from lymphofit.files.output_directory import validate_directory

    inputs = find_input_files()
    # A settings file that repeats a run is written back unchanged, so it replaces nothing.
    unchanged = {path.name for path in inputs if path.suffix == ".toml"}
    names = [
        name for name in ("report.html", "result.json", *output_files) if name not in unchanged
    ]
    validate_directory(directory, names, overwrite, inputs)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a callback that shows progress on standard error, and announce any compilation."""
    from numba.core import event

    class CompilationNotice(event.Listener):
        def on_start(self, _: event.Event) -> None:
            _announce_compilation()

        def on_end(self, _: event.Event) -> None:
            pass

    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", CompilationNotice()))
        yield _create_progress_bar(stack) if sys.stderr.isatty() else _log_progress


@cache  # once in a process
def _announce_compilation() -> None:
    _print_status("Compiling for this computer. Only the first run waits for this.")


def _create_progress_bar(stack: ExitStack) -> Progress:
    """Return a callback that starts the bar lazily, so that a quick fit never imports Rich."""

    @cache
    def start_bar() -> Callable[..., None]:
        from rich import progress
        from rich.console import Console

        label = progress.TextColumn("{task.description}", markup=False)
        columns = label, progress.BarColumn(), progress.MofNCompleteColumn()
        bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
        return partial(stack.enter_context(bar).update, bar.add_task(""))

    def update_bar(stage: str, done: int, total: int) -> None:
        if total > 1:
            start_bar()(description=stage, completed=done, total=total)

    return update_bar


def _log_progress(stage: str, done: int, total: int) -> None:
    if total >= _MIN_LOGGED_STEP_COUNT and done % (total // _LOG_LINES_PER_STAGE) == 0:
        _print_status(f"{stage}: {done} of {total}")


def _print_status(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
