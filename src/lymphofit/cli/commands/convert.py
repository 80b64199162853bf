import sys

from lymphofit.cli.options import CountFile, FactorColumns, IgnoredColumns


def run_convert(
    data: CountFile, ignore: IgnoredColumns = None, factor: FactorColumns = None
) -> None:
    """Print counts in any layout as a tidy CSV table."""
    from lymphofit.counts import label_pooled, read_experiment
    from lymphofit.files.spreadsheets import format_csv

    experiment = read_experiment(data, ignore=ignore, factor=factor)
    for note in experiment.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(format_csv(label_pooled(experiment.table)), end="")
