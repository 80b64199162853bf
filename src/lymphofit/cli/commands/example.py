from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lymphofit.cli.execution import show_progress
from lymphofit.cli.options import Overwrite


class Example(StrEnum):
    counts = "counts"
    doses = "doses"
    donors = "donors"
    drugs = "drugs"
    raw = "raw"
    assay = "assay"
    suppression = "suppression"
    recall = "recall"
    switching = "switching"


# The wells of the example's counts that become FCS files: a time course, and a single harvest.
_WELL_QUERIES = {Example.raw: "condition == 'Control'", Example.assay: "time == 76"}


def run_example(
    name: Annotated[
        Example, Argument(help="The first four are tables, and the others folders of FCS files.")
    ] = Example.counts,
    out: Annotated[Path, Option(metavar="DIR", help="Where to save it.")] = Path(),
    overwrite: Overwrite = False,
) -> None:
    """Save a simulated experiment to practise on: a table of counts, or event files."""
    import lymphofit as lf
    from lymphofit.analyses.simulate.assays import ASSAY_EXAMPLES
    from lymphofit.analyses.simulate.examples import simulate_example
    from lymphofit.counts import label_pooled
    from lymphofit.files.output_directory import write_directory, write_file
    from lymphofit.files.spreadsheets import encode_csv

    path = out / name
    with show_progress():
        if name in ASSAY_EXAMPLES:
            write_directory(
                path, ASSAY_EXAMPLES[name].simulate_files(), overwrite, kind="experiment"
            )
        elif name in _WELL_QUERIES:
            files = lf.raw_experiment(simulate_example().counts.query(_WELL_QUERIES[name]))
            write_directory(path, files, overwrite, kind="experiment")
        else:
            path = path.with_suffix(".csv")
            write_file(path, encode_csv(label_pooled(simulate_example(name).table)), overwrite)
    print(f"Saved {path}. It is simulated, not measured.")
