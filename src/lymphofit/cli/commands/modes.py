from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.options import GateName, GatesFile, Jobs, Matrix, Seed, resolve_compensation


class MixtureFit(StrEnum):
    likelihood = "likelihood"
    histogram = "histogram"


@add_output_options
def run_modes(
    files: Annotated[
        list[Path], Argument(help="FCS or LMD files, FlowJo exports, or folders of them.")
    ],
    channel: Annotated[
        list[str] | None,
        Option(
            metavar="C",
            help="Detector, marker or column number. Repeatable.  [default: all fluorescence]",
        ),
    ] = None,
    ratio_to: Annotated[
        str | None, Option(metavar="C", help="Also check the ratio to this channel.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="X", help="The vertical gate.  [default: the antimode]")
    ] = None,
    ratio_threshold: Annotated[
        float | None, Option(metavar="X", help="The diagonal gate.  [default: the antimode]")
    ] = None,
    design: Annotated[
        Path | None, Option(metavar="TABLE", help="Each file's dose, for a dose series.")
    ] = None,
    dose: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The design's column of doses, or the word before them in the files' names.",
        ),
    ] = None,
    gates: GatesFile = None,
    gate: GateName = None,
    compensate: Annotated[bool, Option(help="Apply each file's own matrix.")] = True,
    matrix: Matrix = None,
    method: Annotated[
        MixtureFit, Option(help="The paper's own fit is 'histogram'.")
    ] = MixtureFit.likelihood,
    components: Annotated[
        int | None, Option(metavar="K", help="Of the main fit.  [default: as needed]")
    ] = None,
    resamples: Annotated[int, Option(metavar="N", help="The most bootstrap draws.")] = 200,
    suggest: Annotated[
        bool, Option(help="Rank references for a named channel with no clear valley.")
    ] = True,
    seed: Seed = None,
    jobs: Jobs = None,
    *,
    output: Output,
) -> None:
    """Tell whether two peaks are real or made by the log axis."""
    run_analysis(
        "modes",
        files,
        output,
        channels=channel or (),
        ratio_to=ratio_to,
        threshold=threshold,
        ratio_threshold=ratio_threshold,
        design=design,
        dose=dose,
        gates=gates,
        gate=gate,
        compensate=resolve_compensation(matrix, compensate),
        suggest=suggest,
        jobs=jobs,
        method=method.value,
        components=components,
        resamples=resamples,
        seed=seed or 0,
    )
