"""One run of an analysis, from which both its call and its command line are derived."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from lymphofit.analyses.registry import get_analysis
from lymphofit.labels import Setting, build_cli_arguments
from lymphofit.parallel import Progress
from lymphofit.project.records import InputFingerprint, Record


class Step(Record, frozen=True, kw_only=True):
    """An analysis with its input files and settings.

    Attributes
    ----------
    name
        The prefix of the step's file names.
    analysis
        Its name in the registry and on the command line.
    inputs
        The names of the files for the analysis's first argument, which is a list if several.
    settings
        Its other arguments, by Python keyword. A `PurePosixPath` value names a file.
    digests
        The digest of each source file in the `FileStore`, by name.
    generated_files
        The content of each file that exists only for this step, by name.
    bundled_files
        The source files that the user does not have, which the result therefore includes.
    fingerprint
        Identifies everything above that affects a number.
    """

    name: str
    analysis: str
    inputs: tuple[str, ...]
    settings: dict[str, Any]
    digests: dict[str, str]
    generated_files: dict[str, bytes]
    bundled_files: tuple[str, ...]
    fingerprint: InputFingerprint

    def compute_result(self, directory: Path, progress: Progress) -> Any:
        """Call the analysis on the step's files, which `directory` must hold."""
        analysis = get_analysis(self.analysis)
        keywords: dict[str, Any] = {
            keyword: directory / value if isinstance(value, PurePosixPath) else value
            for keyword, value in self.settings.items()
        }
        keywords |= {"progress": progress} if analysis.reports_progress else {}
        paths = [directory / name for name in self.inputs]
        return analysis.compute_result(paths[0] if len(paths) == 1 else paths, **keywords)

    def build_command(self) -> list[str]:
        """Return the arguments, between `lymphofit` and `--out`, that make the same call."""
        options = (build_cli_arguments(Setting(*entry)) for entry in self.settings.items())
        paths = map(escape_file_argument, self.inputs)
        return [self.analysis, *paths, *(argument for option in options for argument in option)]


def prefix_file_name(step_name: str, file_name: str) -> str:
    """Return a name such as run-1-fit-report.html, but run-1-doses.csv without a repeated word."""
    stem, _, suffix = file_name.partition(".")
    return f"{step_name}.{suffix}" if step_name.endswith(f"-{stem}") else f"{step_name}-{file_name}"


def escape_file_argument(name: str) -> str:
    """Return `name` in a form that cannot be parsed as an option."""
    return re.sub("^-", "./-", name)
