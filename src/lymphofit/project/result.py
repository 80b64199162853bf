"""Running a step, and its result: the report, the output files and the equivalent command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from lymphofit.analyses.registry import get_analysis
from lymphofit.labels import Labels
from lymphofit.parallel import Progress, ignore_progress
from lymphofit.project.file_store import FileStore
from lymphofit.project.records import InputFingerprint
from lymphofit.project.step import Step, prefix_file_name
from lymphofit.report.export import FORMATS
from lymphofit.report.page import Report
from lymphofit.report.provenance import format_command

REPORT_FILE = "report.html"


@dataclass(frozen=True, eq=False)
class StepResult:
    """`command` repeats the step, in a directory with the user's own files and `inputs`.

    `value` is the analysis's result. It and `report` are None in a reopened result that `load`
    cannot restore; `files` then includes the rendered report.
    """

    fingerprint: InputFingerprint
    name: str
    command: str
    inputs: Mapping[str, bytes]
    files: Mapping[str, bytes]
    value: Any = None
    report: Report | None = None

    def render_report(self) -> bytes:
        return self.report.html().encode() if self.report else self.files[REPORT_FILE]

    @property
    def downloads(self) -> dict[str, Callable[[], bytes]]:
        """A function that returns each file's content, by the name that `--out` gives the file."""
        report = self.report
        files = {name: partial(bytes, content) for name, content in self.files.items()}
        figures = {
            f"figures-{key}.zip": partial(_zip_figures, report, key) for key in FORMATS if report
        }
        return files | {REPORT_FILE: self.render_report, **figures, "everything.zip": self._zip_all}

    def _zip_all(self) -> bytes:
        return zip_files({**self.files, REPORT_FILE: self.render_report(), **self.inputs})


def run_step(
    step: Step, store: FileStore, labels: Labels, progress: Progress = ignore_progress
) -> StepResult:
    """Run `step` on the same files that its command names. The report uses `labels`."""
    generated = {name: store.add_bytes(content) for name, content in step.generated_files.items()}
    value = step.compute_result(store.create_input_directory(step.digests | generated), progress)
    progress("Drawing the figures", 0, 0)
    return build_step_result(step, store, labels, value)


def build_step_result(step: Step, store: FileStore, labels: Labels, value: Any) -> StepResult:
    """Return the result of `step`, given the `value` that its analysis returned."""
    arguments = step.build_command()
    report = get_analysis(step.analysis).build_report(value, labels).attach_command(arguments)
    files = {name: content for name, content in report.files.items() if content is not None}
    bundled = {name: store.read_bytes(step.digests[name]) for name in step.bundled_files}
    if len(bundled) > 1:
        bundled = {prefix_file_name(step.name, "simulated.zip"): zip_files(bundled)}
    inputs, command = step.generated_files | bundled, format_command(arguments)
    return StepResult(step.fingerprint, step.name, command, inputs, files, value, report)


def zip_files(files: Mapping[str, bytes]) -> bytes:
    buffer = BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _zip_figures(report: Report, format: str) -> bytes:
    return zip_files(report.render_figures([format]))
