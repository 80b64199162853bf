from typing import Annotated, Any

from typer import Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.fit_options import add_fit_options
from lymphofit.cli.options import (
    Cluster,
    DesignTable,
    FitSources,
    GroupColumn,
    UnitColumn,
    WithinColumn,
    declare_column,
)


@add_fit_options
@add_output_options
def run_study(
    data: FitSources,
    design: DesignTable = None,
    by: GroupColumn = None,
    control: Annotated[
        str | None,
        Option(metavar="LEVEL", help="The group, or the dose 0, to compare the others with."),
    ] = None,
    dose: Annotated[str | None, declare_column("Or follow each timer over these doses.")] = None,
    unit: UnitColumn = None,
    within: WithinColumn = None,
    adjust: Annotated[
        list[str] | None,
        declare_column(
            "Compare within each day or batch. Repeatable, or 'none'.  [default: inferred]"
        ),
    ] = None,
    paired: Annotated[
        bool | None,
        Option(
            help="Whether mouse 1 of one group is mouse 1 of the other.  [default: inferred]",
            show_default=False,
        ),
    ] = None,
    *,
    fit_options: dict[str, Any],
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Compare groups of donors, mice or experiments, or a series of doses."""
    settings = fit_options | {"by": by, "control": control, "dose": dose, "unit": unit}
    settings |= {"within": within, "adjust": [] if adjust == ["none"] else adjust or None}
    run_analysis("study", data, output, cluster, design=design, paired=paired, **settings)
