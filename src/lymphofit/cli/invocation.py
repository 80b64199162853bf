"""The command line as typed: its input files, and the command that a report shows."""

import os
import re
import sys
from pathlib import Path

_SAVED_FIT = re.compile(rb'"kind": ?"fit"')


def find_input_files() -> list[Path]:
    """Return each file on the command line, and the saved fit in each directory on it."""
    paths = [Path(argument) for argument in _get_arguments() if _is_existing_path(argument)]
    result_files = [path / "result.json" for path in paths if path.is_dir()]
    return [*filter(Path.is_file, paths), *filter(_is_saved_fit, result_files)]


def get_command_arguments() -> list[str]:
    """Return the arguments, without the common directory of absolute paths, which names a user."""
    arguments = _get_arguments()
    absolute_paths = {
        argument: Path(argument)
        for argument in arguments
        if Path(argument).is_absolute() and _is_existing_path(argument)
    }
    for argument, path in absolute_paths.items():
        common_directory = os.path.commonpath(
            other.parent for other in absolute_paths.values() if other.anchor == path.anchor
        )
        relative = re.sub("^-", "./-", path.relative_to(common_directory).as_posix())
        arguments = [relative if other == argument else other for other in arguments]
    return arguments


def _get_arguments() -> list[str]:
    """Return the arguments other than --out and --overwrite, with `--option=value` split."""
    arguments = [
        part
        for argument in sys.argv[1:]
        for part in (argument.split("=", 1) if argument.startswith("--") else [argument])
    ]
    return [
        argument
        for previous, argument in zip(["", *arguments], arguments, strict=False)
        if previous != "--out" and argument not in ("--out", "--overwrite")
    ]


def _is_existing_path(argument: str) -> bool:
    return os.path.exists(argument)  # noqa: PTH110  # unlike Path.exists, it accepts any text


def _is_saved_fit(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_SAVED_FIT.search(file.read(200)))
