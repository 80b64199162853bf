from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lymphofit.cli import options
from lymphofit.cli.execution import Output, add_output_options, run_analysis


@add_output_options
def run_assay(
    data: Annotated[
        list[Path],
        Argument(
            metavar="SHEET|FILE...|COUNTS",
            help="A sample sheet, event files or their folder, or a table of cells per generation.",
        ),
    ],
    dye: Annotated[
        list[str] | None,
        Option(metavar="[GATE=]C", help="The dye's channel, or that of each gate (repeatable)."),
    ] = None,
    gates: options.GatesFile = None,
    gate: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A population's gate. Repeatable.  [default: the innermost]"),
    ] = None,
    subset: options.Subsets = None,
    by: options.GroupColumn = None,
    control: Annotated[
        str | None, Option(metavar="LEVEL", help="The group to compare the others with.")
    ] = None,
    dose: Annotated[
        str | None, options.declare_column("Or follow these doses or cell ratios.")
    ] = None,
    unit: options.UnitColumn = None,
    within: options.WithinColumn = None,
    statistic: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The primary statistic, such as 'dye-low' or 'precursor frequency'.  "
            "[default: the division index against a stimulated control, else dye-low]",
        ),
    ] = None,
    min_stimulation_index: Annotated[
        float, Option(metavar="X", help="The stimulation index that a responder must reach.")
    ] = 2.0,
    min_dye_low: Annotated[
        float,
        Option(metavar="F", help="And its dye-low fraction above background, such as 0.01."),
    ] = 0.0,
    adjust: Annotated[
        list[str] | None,
        options.declare_column("Compare within each day or batch. Repeatable, or 'none'."),
    ] = None,
    paired: Annotated[
        bool | None, Option(help="Whether a unit's label means one unit at every level.")
    ] = None,
    ignore: options.IgnoredColumns = None,
    factor: options.FactorColumns = None,
    design: options.DesignTable = None,
    undivided: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Without a sheet: unstimulated cells. Repeatable."),
    ] = None,
    viability: Annotated[
        str | None, Option(metavar="C", help="The dead-cell stain, for suggested gates.")
    ] = None,
    last_generation: Annotated[
        int | None,
        Option(metavar="G", help="Pool from here on.  [default: the last that is resolved]"),
    ] = None,
    generation0: options.Generation0 = None,
    bead_gate: Annotated[
        str | None, Option(metavar="NAME", help="The beads' gate.  [default: beads]")
    ] = None,
    whole_wells: Annotated[
        bool, Option("--whole-wells", help="Every cell of every well was acquired.")
    ] = False,
    insist: Annotated[
        bool, Option("--insist", help="Count peaks that are barely separate, marked so.")
    ] = False,
    compensate: Annotated[
        bool | None, Option(help="Apply each file's own matrix.  [default: compensate]")
    ] = None,
    matrix: options.Matrix = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="The settings.toml of an earlier count.")
    ] = None,
    jobs: options.Jobs = None,
    *,
    output: Output,
) -> None:
    """Analyse one harvest: suppression, recall, a titration, or subsets by generation."""
    run_analysis(
        "assay",
        data,
        output,
        dye=options.parse_dyes(dye),
        gates=gates,
        gate=gate,
        subsets=subset,
        by=by,
        control=control,
        dose=dose,
        unit=unit,
        within=within,
        statistic=statistic,
        min_stimulation_index=min_stimulation_index,
        min_dye_low=min_dye_low,
        adjust=[] if adjust == ["none"] else adjust,
        paired=paired,
        ignore=ignore,
        factor=factor,
        design=design,
        undivided=undivided,
        viability=viability,
        last_generation=last_generation,
        generation0=options.parse_generation0(generation0 or []),
        bead_gate=bead_gate,
        whole_wells=whole_wells or None,
        insist=insist or None,
        compensate=options.resolve_compensation(matrix, compensate),
        config=config,
        jobs=jobs,
    )
