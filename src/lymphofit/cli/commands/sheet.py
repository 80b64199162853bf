from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lymphofit.errors import InputError, format_truncated_list


def run_sheet(
    directory: Annotated[
        Path,
        Argument(
            metavar="FOLDER", help="A folder of FCS files or exports, its workspace, or a plate."
        ),
    ],
    workspace: Annotated[
        Path | None,
        Option(metavar="FILE", help="A FlowJo workspace, for its samples and keywords."),
    ] = None,
    cells: Annotated[
        Path | None, Option(metavar="TABLE", help="Cell or bead numbers to join to the files.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where to save it.  [default: FOLDER/samples.csv]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Draft a sample sheet for `count` from the names of the files in a folder."""
    from lymphofit.files.output_directory import write_file
    from lymphofit.files.spreadsheets import encode_csv
    from lymphofit.sample_sheet.drafting import draft_sheet

    out = out or (directory.parent if directory.is_file() else directory) / "samples.csv"
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError("The draft is a CSV file.", "End --out with .csv.", file=out)
    draft = draft_sheet(directory, relative_to=out.parent, workspace=workspace, cells=cells)
    write_file(out, encode_csv(draft), overwrite, inputs=[cells] if cells else [])
    conditions = format_truncated_list(draft["condition"].unique())
    print(f"Listed {len(draft)} files in {out}, under the conditions {conditions}.")
    for note in draft.attrs["notes"]:
        print(note)
    print("Check each condition, time, replicate and role.")
    if draft["time"].isna().all():
        print("The names give no times. Fill them in, in hours, unless there is one harvest.")
    elif untimed_count := draft["time"].isna().sum():
        print(f"Fill in the time, in hours, of {untimed_count} of them.")
    if not cells:
        print("Fill in total_cells or beads_added to get cell numbers.")
