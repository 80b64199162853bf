from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.options import (
    FactorColumns,
    GateName,
    GatesFile,
    Generation0,
    IgnoredColumns,
    Jobs,
    Matrix,
    Subsets,
    parse_by_file,
    parse_generation0,
    resolve_compensation,
)


@add_output_options
def run_count(
    sheet: Annotated[
        list[Path],
        Argument(
            metavar="SHEET|FILE...", help="A sample sheet, or the event files or their folder."
        ),
    ],
    dye: Annotated[
        str | None, Option(metavar="C", help="The dye's detector, marker or column number.")
    ] = None,
    control: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Without a sheet: undivided cells of the same harvest."),
    ] = None,
    marker: Annotated[
        list[str] | None,
        Option(metavar="C", help="Also give this channel's level by generation. Repeatable."),
    ] = None,
    last_generation: Annotated[
        int | None,
        Option(metavar="G", help="Pool from here on.  [default: the last that is resolved]"),
    ] = None,
    gates: GatesFile = None,
    gate: GateName = None,
    subset: Subsets = None,
    bead_gate: Annotated[
        str | None, Option(metavar="NAME", help="The beads' gate.  [default: beads]")
    ] = None,
    whole_wells: Annotated[
        bool, Option("--whole-wells", help="Every cell of every well was acquired.")
    ] = False,
    generation0: Generation0 = None,
    generation0_alone: Annotated[
        list[str] | None,
        Option(metavar="FILE=X", help="The same for FILE only: no other well follows it."),
    ] = None,
    insist: Annotated[
        bool, Option("--insist", help="Count peaks that are barely separate, marked so.")
    ] = False,
    compensate: Annotated[
        bool | None, Option(help="Apply each file's own matrix.  [default: compensate]")
    ] = None,
    matrix: Matrix = None,
    ignore: IgnoredColumns = None,
    factor: FactorColumns = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="The settings.toml of an earlier run.")
    ] = None,
    jobs: Jobs = None,
    *,
    output: Output,
) -> None:
    """Count the cells in each generation, from FCS files or FlowJo exports."""
    run_analysis(
        "count",
        sheet,
        output,
        dye=dye,
        control=control,
        markers=marker,
        last_generation=last_generation,
        gates=gates,
        gate=gate,
        subsets=subset,
        bead_gate=bead_gate,
        compensate=resolve_compensation(matrix, compensate),
        whole_wells=whole_wells or None,
        generation0=parse_generation0(generation0 or []),
        generation0_alone=parse_by_file("--generation0-alone", generation0_alone or []) or None,
        insist=insist or None,
        ignore=ignore,
        factor=factor,
        config=config,
        jobs=jobs,
    )
