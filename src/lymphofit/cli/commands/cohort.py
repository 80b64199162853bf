from lymphofit.cli.execution import Output, add_output_options, run_analysis
from lymphofit.cli.options import CountFile, FactorColumns, IgnoredColumns


@add_output_options
def run_cohort(
    data: CountFile, *, ignore: IgnoredColumns = None, factor: FactorColumns = None, output: Output
) -> None:
    """Summarise survival and division without a model."""
    run_analysis("cohort", data, output, ignore=ignore, factor=factor)
