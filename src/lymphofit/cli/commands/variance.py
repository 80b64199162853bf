from pathlib import Path
from typing import Annotated

from typer import Argument

from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.options import FactorColumns, IgnoredColumns


@add_output_options
def run_variance(
    data: Annotated[list[Path], Argument(help="One or more workbooks, CSV or TSV files.")],
    *,
    ignore: IgnoredColumns = None,
    factor: FactorColumns = None,
    output: Output,
) -> None:
    """Measure the noise between replicate wells, and name suspect wells."""
    run_analysis("variance", data, output, ignore=ignore, factor=factor)
