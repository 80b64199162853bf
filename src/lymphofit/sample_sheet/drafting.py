"""The draft of a sample sheet for a directory of event files."""

import os
from os import PathLike
from pathlib import Path

import pandas as pd

from lymphofit.counts import Source
from lymphofit.errors import format_truncated_list
from lymphofit.gating import read_workspace
from lymphofit.metadata.file_names import find_ambiguous_days, infer_wells
from lymphofit.sample_sheet.annotations import extract_workspace_columns
from lymphofit.sample_sheet.cell_counts import join_cell_counts
from lymphofit.sample_sheet.discovery import discover_event_files, extract_relative_stems


def draft_sheet(
    folder: str | PathLike[str],
    relative_to: str | PathLike[str] | None = None,
    *,
    workspace: str | PathLike[str] | None = None,
    cells: Source | None = None,
) -> pd.DataFrame:
    """Draft a sample sheet for `count` from the names of event files.

    Parameters
    ----------
    folder
        The directory to search recursively for FCS files or, if it has none, for exports. A plate
        in one file, or a FlowJo workspace in the directory, is also accepted.
    relative_to
        The directory in which the sheet will be saved, to which its paths are relative. The
        default is `folder`.
    workspace
        A FlowJo workspace, which selects the files and adds its groups and keywords.
    cells
        A table of cell or bead numbers to join to the files.

    Returns
    -------
    DataFrame
        One row per file. Values that the names do not give are empty. `attrs["notes"]` lists
        what could not be matched.
    """
    directory = Path(folder)
    if directory.suffix.lower() == ".wsp":
        directory, workspace = directory.parent, directory
    files, notes = discover_event_files(directory)
    directory = directory.parent if directory.is_file() else directory
    keywords = pd.DataFrame(index=files)
    if workspace:
        keywords, workspace_notes = extract_workspace_columns(read_workspace(workspace), files)
        files, notes = list(keywords.index), notes + workspace_notes
    stems = extract_relative_stems(files, directory)
    if labels := format_truncated_list(find_ambiguous_days(stems)):
        notes.append(
            f"{labels} were taken as donors. If they are days, move them to the column time."
        )
    sheet = pd.DataFrame(infer_wells(stems))
    sheet = sheet.astype({"time": float, "replicate": "Int64"})
    sheet.insert(0, "file", [_format_path(file, relative_to or directory) for file in files])
    sheet["role"] = sheet.pop("control").map({True: "undivided", False: ""})
    sheet = sheet.assign(total_cells="", beads_added="")
    factors = keywords.columns.difference(sheet.columns)
    for name, values in keywords.reset_index(drop=True).items():
        sheet[name] = values.where(values.notna(), sheet.get(name, ""))
    harvests = sheet.groupby(["condition", "time", *factors], dropna=False)
    if sheet["replicate"].isna().all() and harvests.size().max() > 1:
        sheet["replicate"] = harvests.cumcount() + 1
    sheet = sheet.sort_values(["condition", "time", "replicate"], ignore_index=True)
    if cells is not None:
        sheet, join_notes = join_cell_counts(sheet, cells)
        notes += join_notes
    sheet.attrs["notes"] = notes
    return sheet


def _format_path(file: Path, directory: str | PathLike[str]) -> str:
    """Return `file` relative to `directory`, or absolute if they are on different drives."""
    try:
        return Path(os.path.relpath(file, directory)).as_posix()
    except ValueError:
        return file.absolute().as_posix()
