from typing import Annotated, Any

from typer import Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.fit_options import add_fit_options
from lymphofit.cli.options import Cluster, DesignTable, FitSources


@add_fit_options
@add_output_options
def run_combine(
    data: FitSources,
    design: DesignTable = None,
    control: Annotated[
        str | None,
        Option(metavar="NAME", help="The condition without treatments.  [default: the vehicle]"),
    ] = None,
    *,
    fit_options: dict[str, Any],
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Predict combinations from single treatments, and say whether they interact."""
    run_analysis("combine", data, output, cluster, design=design, control=control, **fit_options)
