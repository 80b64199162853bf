from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.options import GatesFile, Jobs, Matrix, resolve_compensation


@add_output_options
def run_gate(
    files: Annotated[list[Path], Argument(help="FCS or LMD files, or folders of them.")],
    gates: GatesFile = None,
    viability: Annotated[
        str | None, Option(metavar="C", help="The channel of a dye that stains dead cells.")
    ] = None,
    beads: Annotated[bool, Option(help="Look for counting beads.")] = True,
    compensate: Annotated[bool, Option(help="Apply each file's own matrix.")] = True,
    matrix: Matrix = None,
    jobs: Jobs = None,
    *,
    output: Output,
) -> None:
    """Suggest gates for live single cells and beads, or apply those of a FlowJo workspace."""
    compensation = resolve_compensation(matrix, compensate)
    settings: dict[str, Any] = {"gates": gates, "viability": viability, "beads": beads}
    run_analysis("gate", files, output, compensate=compensation, jobs=jobs, **settings)
