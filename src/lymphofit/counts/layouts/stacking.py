"""Wide tables that hold several wells in a row: replicates or conditions side by side."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from lymphofit.counts.layouts.roles import find_generation_columns, has_numbers
from lymphofit.files.tables import HeadedTable
from lymphofit.metadata import column_roles
from lymphofit.metadata.count_headings import (
    CountHeading,
    is_cell_group,
    is_condition_list,
    is_marker_name,
    parse_count_heading,
)
from lymphofit.metadata.vocabulary import COUNT, GROUP, REPLICATE

type _WellColumns = dict[str, dict[str, int]]  # for each well of a row, the column of each heading


def stack_wells(table: HeadedTable) -> HeadedTable:
    """Return `table` with one well per row, and a column that identifies each well of a row."""
    if conditions := _find_growth_curve_columns(table):
        stacked = _stack_columns(table, [[column] for column in conditions], ["count"])
        names = np.repeat(np.array(list(conditions.values()), object), len(table))
        return stacked.append_column("subset", names) if any(names) else stacked
    wells_below = _find_wells_below_generations(table)
    wells = wells_below or _find_wells_above_generations(table)
    column_sets = [list(columns.values()) for columns in wells.values()]
    if len(wells) < 2 or len(set(map(len, column_sets))) > 1:
        return table
    labels = [*map(column_roles.parse_replicate_label, wells)]
    are_replicates = all(labels) and (wells_below or not any(map(str.isdigit, wells)))
    names = np.repeat(np.array(labels if are_replicates else list(wells), object), len(table))
    stacked = _stack_columns(table, column_sets, list(next(iter(wells.values()))))
    heading = "replicate" if are_replicates and table.find_column(*REPLICATE) is None else "subset"
    return stacked.append_column(heading, names)


def _stack_columns(
    table: HeadedTable, column_sets: list[list[int]], headings: list[str]
) -> HeadedTable:
    """Stack `column_sets` vertically under the same `headings`, repeating all other columns."""
    kept = sorted(set(range(len(table.headings))).difference(*column_sets))
    sources = np.array([[*kept, *columns] for columns in column_sets])  # by set and new column

    def locate(row: int | None, column: int | None) -> str:
        index, source_row = divmod(row or 0, len(table))
        source = None if column is None or column >= sources.shape[1] else sources[index, column]
        return table.format_location(None if row is None else source_row, source)

    headings = [*(table.headings[column] for column in kept), *headings]
    cells = [np.concatenate([table.columns[column] for column in columns]) for columns in sources.T]
    return replace(
        table, headings=headings, columns=cells, format_location=locate, spanning_headings=()
    )


def _find_growth_curve_columns(table: HeadedTable) -> dict[int, str]:
    """Return each column's condition in a Prism growth curve, which has a column for each well.

    Without replicates or a control among them, the columns could be cell types, and none match.
    """
    headings = [*table.headings, *table.spanning_headings]
    if table.find_column(*GROUP, *COUNT) is not None or any(map(is_cell_group, headings)):
        return {}
    is_title = len(set(table.spanning_headings) - {""}) <= 1
    pairs = zip_longest(table.headings, () if is_title else table.spanning_headings, fillvalue="")
    names, name = {}, None
    for column, (heading, upper) in enumerate(pairs):
        if heading:  # an empty heading continues the previous one
            name = None if column_roles.infer_column_role(heading) else f"{upper} {heading}".strip()
        if name is not None and has_numbers(table, column):
            names[column] = name
    names = dict(zip(names, column_roles.strip_replicate_numbers(names.values()), strict=True))
    distinct = set(names.values())
    is_replicated = len(distinct) < len(names) and not any(map(is_marker_name, distinct))
    return names if is_replicated or is_condition_list(distinct) else {}


def _find_wells_below_generations(table: HeadedTable) -> _WellColumns:
    """Find Prism's layout, in which each generation's heading spans its replicates' columns."""
    upper_headings = table.upper_headings
    has_two_rows = len(set(filter(_is_generation, upper_headings))) > 1
    wells: _WellColumns = {}
    column_counts: Counter[str] = Counter()
    previous = ""
    for column, lower in enumerate(table.headings):
        heading = upper_headings[column] if has_two_rows else lower or previous
        if heading != previous and column_counts[heading]:
            return {}
        previous = heading
        if _is_generation(heading) and (lower or not has_two_rows):
            column_counts[heading] += 1
            name = lower if has_two_rows else str(column_counts[heading])
            wells.setdefault(name, {})[heading] = column
    return wells if len(wells) > 1 and len(column_counts) > 1 else {}


def _find_wells_above_generations(table: HeadedTable) -> _WellColumns:
    """Find runs of generations that each have their own spanning heading or parent gate."""
    generations, upper_headings = find_generation_columns(table), table.upper_headings
    paths = {c: [upper_headings[c], *h.parent.split("/")] for c, h in generations.items()}
    common = set.intersection(*map(set, paths.values())) if paths else set()
    wells: _WellColumns = {}
    for column, heading in sorted(generations.items(), key=lambda item: item[1].group):
        name = " ".join(part for part in paths[column] if part not in common)
        wells.setdefault(name, {})[_format_heading(heading)] = column
    is_complete = sum(map(len, wells.values())) == len(generations)
    return wells if is_complete and len(set(map(tuple, wells.values()))) == 1 else {}


def _is_generation(heading: str) -> bool:
    return isinstance(parse_count_heading(heading).group, int)


def _format_heading(heading: CountHeading) -> str:
    """Return `heading` as text, without its parent gates."""
    unit = " (%)" if heading.is_fraction else " events" if heading.is_events else ""
    unit += f" (x{heading.scale:.0f})" if heading.scale > 1 else ""
    return f"Gen {heading.group}{'+' if heading.pooled else ''}{unit}"
