import sys
from pathlib import Path
from typing import Annotated

from typer import Argument


def run_design(
    data: Annotated[list[Path], Argument(help="Count files, or the FCS files of tubes.")],
) -> None:
    """Print a design table guessed from the conditions' names, for you to check."""
    from lymphofit.counts import read_experiment
    from lymphofit.counts.design_table import draft_design
    from lymphofit.files.spreadsheets import format_csv

    if all(path.suffix.lower() == ".fcs" for path in data):
        draft = draft_design(path.stem for path in data)
        files = {path.stem: path.name for path in data}
        table = draft.replace({"condition": files}).rename(columns={"condition": "file"})
    else:
        table = draft = draft_design(read_experiment(data))
    units = (f"{name} is in {unit}." for name, unit in draft.attrs["units"].items())
    remarks = (*draft.attrs["doubts"], *draft.attrs["notes"], *units)
    for note in ("This is a guess from the names: check every row.", *remarks):
        print(f"Note: {note}", file=sys.stderr)
    print(format_csv(table), end="")
