"""Tables of cells per generation as an assay's input. Unlike a time course, they need no times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.counts import Experiment, read_experiment
from lymphofit.counts.design_table import DesignSource
from lymphofit.counts.layouts.headed import find_count_table
from lymphofit.counts.layouts.roles import find_generation_columns
from lymphofit.errors import InputError
from lymphofit.files.tables import (
    HeadedTable,
    Worksheet,
    find_table,
    normalise_heading,
    read_table,
    read_workbook,
)
from lymphofit.metadata import vocabulary
from lymphofit.metadata.count_headings import is_cell_group, parse_count_heading
from lymphofit.metadata.file_names import infer_wells
from lymphofit.metadata.tokens import strip_extension
from lymphofit.sample_sheet.discovery import is_event_source, is_export
from lymphofit.sample_sheet.reading import DEFAULT_HARVEST_HOURS

_UNDIVIDED_KEY = re.compile(r"(?:g|gen|generation|div|division|peak)0(?!\d)|undivided")
_MAX_HEADER_LENGTH = 100_000  # characters


def is_count_source(source: object) -> bool:
    """Return whether `source` holds cells per generation, and not events or a sample sheet."""
    if not isinstance(source, pd.DataFrame | str | PathLike):
        return isinstance(source, Experiment)
    is_frame = isinstance(source, pd.DataFrame)
    if not is_frame and (not Path(source).is_file() or _is_event_file(Path(source))):
        return False
    tables = _find_tables(source)
    return not all(map(_is_sample_sheet, tables)) if tables else not _has_file_column(source)


def read_harvest(
    sources: Sequence[Any], design: DesignSource | None, **overrides: Any
) -> Experiment:
    """Read `sources` as `read_experiment` does. If none has times, `time` is NaN."""
    completed, has_times = [], False
    for source in sources:
        if (table := _find_only_table(source)) is not None:
            named = _expand_file_names(table)
            if not _has_times(named):
                hours = np.full(len(named), DEFAULT_HARVEST_HOURS, object)
                completed.append(_set_column(named, named.find_column("time"), "time", hours))
                continue
            source = source if named is table else named
        completed.append(source)
        has_times = True
    experiment = read_experiment(completed, design, **overrides)
    return (
        experiment
        if has_times
        else replace(experiment, counts=experiment.counts.assign(time=np.nan))
    )


def lacks_times(source: object) -> bool:
    """Return whether `source` is one table of counts without times."""
    with suppress(InputError):
        table = _find_only_table(source) if is_count_source(source) else None
        return table is not None and not _has_times(table)
    return False


def has_single_harvest(experiment: Experiment) -> bool:
    """Return whether no condition of `experiment` was harvested twice after time 0."""
    counts = experiment.counts
    time_counts = counts[counts["time"] > 0].groupby("condition")["time"].nunique()
    return bool(time_counts.max() == 1)


def _find_tables(source: pd.DataFrame | str | PathLike[str]) -> list[HeadedTable]:
    if isinstance(source, pd.DataFrame):
        return [HeadedTable.from_frame(source)]
    tables = map(_find_count_table, read_workbook(source))
    return [table for table in tables if table is not None]


def _find_count_table(worksheet: Worksheet) -> HeadedTable | None:
    """Without a time column, a header such as FlowJo's is known by its generations alone."""
    if (table := find_count_table(worksheet)) is not None:
        return table
    table = find_table(worksheet, lambda keys: any(map(_UNDIVIDED_KEY.search, keys)))
    return table if table is not None and len(find_generation_columns(table)) > 1 else None


def _is_event_file(path: Path) -> bool:
    """A table of counts with only numbers has rows like an export's, but other headings."""
    if not is_export(path):
        return is_event_source(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        headings = re.split(r"[,;\t]", file.readline(_MAX_HEADER_LENGTH))
    headings = [text.strip('" \n') for text in headings]
    keys = set(map(normalise_heading, headings))
    is_tidy = not (keys.isdisjoint(vocabulary.GROUP) or keys.isdisjoint(vocabulary.COUNT))
    return not (is_tidy or any(parse_count_heading(text).group == 0 for text in headings))


def _has_file_column(source: Any) -> bool:
    try:
        read_table(source, *vocabulary.EVENT_FILE)
    except InputError:
        return False
    return True


def _is_sample_sheet(table: HeadedTable) -> bool:
    if table.find_column(*vocabulary.EVENT_FILE) is None or find_generation_columns(table):
        return False
    column = table.find_column(*vocabulary.GROUP)  # of donors, or of cells
    groups = [] if column is None else table.encode_column(column)[1]
    return not any(label == "0" or is_cell_group(label) for label in groups)


def _find_only_table(source: Any) -> HeadedTable | None:
    tables = _find_tables(source) if isinstance(source, pd.DataFrame | str | PathLike) else []
    return tables[0] if len(tables) == 1 else None


def _has_times(table: HeadedTable) -> bool:
    column = table.find_column("time")
    return column is not None and not table.find_blank_cells(column).all()


def _expand_file_names(table: HeadedTable) -> HeadedTable:
    """If `table` labels its rows only by file name, return it with what those names imply."""
    measures = {*find_generation_columns(table), table.find_column("time")}
    measures |= {column for column, heading in enumerate(table.headings) if "|" in heading}
    others = [column for column in range(len(table.headings)) if column not in measures]
    names = table.get_texts(others[0]) if len(others) == 1 else []
    rows = np.flatnonzero([name.lower().endswith(".fcs") for name in names])
    if 2 * rows.size <= len(table):  # the other rows are FlowJo's mean and SD
        return table
    wells = infer_wells([strip_extension(names[row]) for row in rows], conservative=True)
    conditions = np.array([well.condition for well in wells], object)
    table = _set_column(table.take_rows(rows), others[0], "condition", conditions)
    if not _has_times(table) and (times := {well.time for well in wells} - {None}):
        default = times.pop() if len(times) == 1 else ""
        hours = np.array([default if well.time is None else well.time for well in wells], object)
        table = _set_column(table, table.find_column("time"), "time", hours)
    roles = ["undivided" if well.control else "" for well in wells]
    return table.append_column("role", np.array(roles, object)) if any(roles) else table


def _set_column(
    table: HeadedTable, column: int | None, heading: str, cells: np.ndarray
) -> HeadedTable:
    if column is None:
        return table.append_column(heading, cells)
    headings, columns = list(table.headings), list(table.columns)
    headings[column], columns[column] = heading, cells
    return replace(table, headings=headings, columns=columns)
