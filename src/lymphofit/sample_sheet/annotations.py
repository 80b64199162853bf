"""The columns that a FlowJo workspace adds to a drafted sheet."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events import read_keywords
from lymphofit.files.tables import HeadedTable, normalise_heading
from lymphofit.gating import Workspace
from lymphofit.gating.file_entries import find_entry_index
from lymphofit.labels import Setting
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.vocabulary import CONDITION
from lymphofit.sample_sheet.amounts import AMOUNT_HEADINGS
from lymphofit.sample_sheet.reading import HEADINGS

_COLUMNS_BY_KEYWORD = {
    normalise_heading(heading): column
    for column, headings in {**HEADINGS, **AMOUNT_HEADINGS, "condition": CONDITION}.items()
    for heading in headings
    if column not in ("file", "time", "volume")
}


def extract_workspace_columns(
    workspace: Workspace, files: Sequence[Path]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the groups and user keywords of those `files` that `workspace` lists, and notes."""
    entries, listed = workspace.gates.files, workspace.samples
    indices = {file: find_entry_index(entries, file, read_keywords(file)) for file in files}
    samples = {file: listed[index] for file, index in indices.items() if index is not None}
    absent = [sample.name for index, sample in enumerate(listed) if index not in indices.values()]
    if not samples:
        cause = f"None of its samples is here: {format_truncated_list(absent)}."
        remedy = t"Give their folder, with {Setting('workspace')}."
        raise InputError(cause, remedy, code="sheet.workspace_mismatch", file=workspace.file)
    rows = [
        {column: value for key, value in sample.keywords.items() if (column := _get_column(key))}
        for sample in samples.values()
    ]
    columns = pd.DataFrame(rows, index=list(samples))
    groups = [" + ".join(sample.groups) for sample in samples.values()]
    if len(set(groups)) > 1:
        columns["flowjo_group"] = groups
    if times := [name for name in columns if normalise_heading(name) == "time"]:
        table = HeadedTable.from_frame(columns[times[:1]])
        columns = columns.drop(columns=times).assign(time=table.parse_hours(0))
    notes = []
    if names := format_truncated_list(absent):
        notes.append(f"The workspace also lists {names}, which the folder lacks.")
    if names := format_truncated_list(file.name for file in files if file not in samples):
        notes.append(f"Left out, since the workspace does not list them: {names}.")
    return columns, notes


def _get_column(keyword: str) -> str | None:
    """Return the column for `keyword` if it describes the culture, and not the acquisition."""
    key = normalise_heading(keyword)
    if keyword.startswith("$") or key in ("experimentname", "exporttime"):
        return None
    is_covariate = key == "time" or infer_column_role(keyword) in ("factor", "unit")
    return _COLUMNS_BY_KEYWORD.get(key, keyword if is_covariate else None)
