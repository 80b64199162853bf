from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.fit_options import add_fit_options
from lymphofit.cli.options import Cluster, CountFile


@add_fit_options
@add_output_options
def run_fit(
    data: CountFile,
    control: Annotated[
        str | None, Option(metavar="NAME", help="Give each parameter's ratio to this condition's.")
    ] = None,
    *,
    fit_options: dict[str, Any],
    ranges: Annotated[
        Path | None, Option(metavar="FILE.xls", help="Cyton's ranges, from the 2014 fitter.")
    ] = None,
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Fit division and death parameters to cell counts."""
    run_analysis("fit", data, output, cluster, control=control, ranges=ranges, **fit_options)
