"""Options that several commands share, apart from those of a fit."""

import re
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lymphofit.cli.repetition import collect_unique
from lymphofit.errors import InputError

type _Command = Callable[..., None]

_GENERATION0_REMEDY = (
    "Give one number, as in 52000, or a number for each file, as in well.fcs=52000."
)


class FigureFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"
    png = "png"


def declare_column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


Out = Annotated[Path | None, Option(metavar="DIR", help="Folder for the report and the tables.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results in DIR.")]
Figures = Annotated[
    list[FigureFormat] | None, Option(help="Also save every figure in this format. Repeatable.")
]
Seed = Annotated[int | None, Option(min=0, help="Seed of the random numbers.  [default: 0]")]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use.  [default: all]")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]

IgnoredColumns = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A label or comment: pool across it. Repeatable."),
]
FactorColumns = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Keep this column's values apart. Repeatable."),
]

CountFile = Annotated[Path, Argument(metavar="DATA", help="A workbook or table of counts.")]
FitSources = Annotated[
    list[Path], Argument(metavar="DATA...", help="Files of counts, or saved fits or their folders.")
]
DesignTable = Annotated[
    Path | None,
    Option(metavar="TABLE", help="A row for each condition, unless DATA has the columns."),
]
GroupColumn = Annotated[str | None, declare_column("Compare the groups in this column.")]
UnitColumn = Annotated[
    str | None, declare_column("The donor, mouse or experiment.  [default: a column so named]")
]
WithinColumn = Annotated[
    str | None, declare_column("Repeat the comparison for each of its values.")
]

GatesFile = Annotated[
    Path | None, Option(metavar="FILE", help="A FlowJo workspace, Gating-ML, or gates.toml.")
]
GateName = Annotated[
    str | None,
    Option(metavar="NAME", help="The cells' gate, by name or path.  [default: the innermost]"),
]
Subsets = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Also give the % of each generation in this gate. Repeatable."),
]
Generation0 = Annotated[
    list[str] | None,
    Option(
        metavar="[FILE=]X",
        help="The undivided peak's intensity at the first harvest, or in FILE (repeatable).",
    ),
]
Matrix = Annotated[Path | None, Option(metavar="FILE", help="A spillover matrix to use instead.")]


def resolve_compensation[Flag: bool | None](matrix: Path | None, compensate: Flag) -> Path | Flag:
    """Return the library's `compensate` argument for --matrix and --compensate/--no-compensate."""
    if matrix and compensate is False:
        cause = "--matrix conflicts with --no-compensate."
        raise InputError(cause, "Give only one of them.", code="cli.conflicting_options")
    return matrix or compensate


def parse_dyes(entries: list[str] | None) -> str | dict[str, str] | None:
    """Return the library's `dye` argument for one --dye C, or for repeated --dye GATE=C."""
    pairs = (entry.rpartition("=") for entry in entries or [])
    by_gate = [(gate.strip(), channel.strip()) for gate, _, channel in pairs]
    if len(set(by_gate)) > 1 and not all(gate for gate, _ in by_gate):
        cause = "--dye is given more than once without a gate."
        remedy = "Give one dye, as in CTV, or one for each gate, as in cd4=CTV."
        raise InputError(cause, remedy, code="cli.dye_without_gate")
    dyes = collect_unique("--dye", by_gate)
    return dyes.get("", dyes or None)


def parse_generation0(entries: list[str]) -> float | dict[str, float] | None:
    if len(entries) > 1 and not all(entry.rpartition("=")[0] for entry in entries):
        raise InputError(
            "--generation0 is given more than once without a file.", _GENERATION0_REMEDY
        )
    by_file = parse_by_file("--generation0", entries)
    return by_file.get("", by_file or None)


def parse_by_file(option_name: str, entries: list[str]) -> dict[str, float]:
    """Parse each FILE=X of `entries`. X may have thousands separators, as reports print it."""
    pairs = (entry.rpartition("=") for entry in entries)
    try:
        positions = [(file, float(re.sub(r",(?=\d{3}\b)", "", x))) for file, _, x in pairs]
    except ValueError:
        raise InputError(f"{option_name} is not a number.", _GENERATION0_REMEDY) from None
    return collect_unique(option_name, positions)


def expand_options(
    target: str, factory: Callable[..., object], *excluded: str
) -> Callable[[_Command], _Command]:
    """Return a decorator that replaces a command's parameter `target` with `factory`'s options.

    The command receives `factory`'s result as `target`. Options named in `excluded` are omitted.
    """
    added = {
        name: option
        for name, option in signature(factory).parameters.items()
        if name not in excluded
    }

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run_command(**arguments: Any) -> None:
            group = factory(**{name: arguments.pop(name) for name in added})
            command(**arguments, **{target: group})

        parameters: list[Parameter] = []
        for name, parameter in signature(command).parameters.items():
            parameters += added.values() if name == target else [parameter]
        run_command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        return run_command

    return decorate
