"""Assignment of the columns of a headed table to time, replicate, group and counts."""

from dataclasses import dataclass

import numpy as np

from lymphofit.errors import format_truncated_list
from lymphofit.files.tables import HeadedTable, is_number, normalise_heading
from lymphofit.metadata import vocabulary
from lymphofit.metadata.column_roles import infer_column_role, is_numbered_replicate
from lymphofit.metadata.count_headings import (
    TOTAL,
    CountHeading,
    has_generation_prefix,
    is_bare_count_heading,
    is_bare_fraction_heading,
    is_cell_group,
    is_condition_list,
    is_fraction_heading,
    is_later_generations,
    is_logarithm_heading,
    is_marker_name,
    parse_count_heading,
    split_scale,
)
from lymphofit.metadata.value_patterns import is_crossed

type _CountColumns = dict[int, CountHeading]

# Of a well: a late generation is nearly empty in some wells, and filled in others.
_EMPTY_FRACTION, _FILLED_FRACTION = 0.01, 0.02


@dataclass(frozen=True)
class ColumnRoles:
    """Column indices. A tidy table has a `group` and one of `counts`; a wide one has several.

    `total` holds each well's cells beside its generations, and `unit` holds the count unit.
    """

    time: int
    replicate: int | None
    group: int | None
    counts: _CountColumns
    total: int | None = None
    unit: int | None = None

    @property
    def assigned_columns(self) -> set[int | None]:
        return {self.time, self.replicate, self.group, self.unit, *self.counts}


def assign_roles(table: HeadedTable) -> ColumnRoles:
    time = table.require_column("time")
    replicate = table.find_column(*vocabulary.REPLICATE, *vocabulary.WELL)
    unit = table.find_column(vocabulary.COUNT_UNIT)
    headings = [parse_count_heading(heading) for heading in table.headings]
    count = _find_count_column(table)
    is_wide = any(heading.group == 0 for heading in headings)
    group = None if is_wide else _find_group_column(table, count)
    if group is not None:
        if count is None:
            totals = [column for column, heading in enumerate(headings) if heading.group == TOTAL]
            keys = ("count", *vocabulary.MELTED_COUNT)
            count = totals[0] if len(totals) == 1 else table.require_column(*keys)
        counts = {count: CountHeading(TOTAL, False, "", is_fraction_heading(table.headings[count]))}
        total = _find_total_column(table, headings, counts)
    else:
        counts = _require_consecutive_generations(table, headings)
        total = _find_total_column(table, headings, counts) if counts else None
        for column, heading in enumerate(headings):
            is_free = column not in {*counts, time, replicate, total}
            if is_free and _is_named_group(table, column, counts):
                counts[column] = heading
        if count is not None and not any(h.group in (0, TOTAL) for h in counts.values()):
            counts[count] = CountHeading(TOTAL, False)
    if not counts:
        cause = f"No counts are under {format_truncated_list(table.headings, 12)}."
        remedy = "Add the columns 'generation' and 'count', or one column per generation."
        raise table.build_error(cause, remedy, code="counts.no_count_column")
    for column in sorted(counts):
        if is_logarithm_heading(table.headings[column]):
            cause = f"The column {table.headings[column]!r} holds logarithms."
            remedy = "Give the numbers of cells themselves."
            raise table.build_error(cause, remedy, column=column, code="counts.logarithms")
    return ColumnRoles(time, replicate, group, dict(sorted(counts.items())), total, unit)


def find_generation_columns(table: HeadedTable) -> _CountColumns:
    """Return the columns headed by generations, preferring counts to fractions if both occur."""
    columns = {}
    for column, (text, upper) in enumerate(zip(table.headings, table.upper_headings, strict=False)):
        if isinstance((heading := parse_count_heading(text)).group, int):
            is_fraction = heading.is_fraction or is_fraction_heading(upper)
            scale = read_column_scale(table, column)
            columns[column] = heading._replace(is_fraction=is_fraction, scale=scale)
    return {c: heading for c, heading in columns.items() if not heading.is_fraction} or columns


def read_column_scale(table: HeadedTable, column: int) -> float:
    """Return the factor that the heading of `column`, or the one above it, gives its counts."""
    upper = table.upper_headings[column]
    name, upper_scale = split_scale(upper)
    # A title or a condition above the counts may give the cells seeded, as `10^5 cells` does.
    is_caption = not upper[:1].isdigit() and (not name or is_bare_count_heading(name))
    return max(split_scale(table.headings[column])[1], upper_scale if is_caption else 1.0)


def has_numbers(table: HeadedTable, column: int) -> bool:
    return any(map(is_number, table.columns[column]))


def _find_count_column(table: HeadedTable) -> int | None:
    """Return the column of a tidy table's counts in any unit, or else that of its fractions."""
    if (column := table.find_column(*vocabulary.COUNT)) is not None:
        return column
    counts = (c for c, heading in enumerate(table.headings) if is_bare_count_heading(heading))
    fractions = (c for c, heading in enumerate(table.headings) if is_bare_fraction_heading(heading))
    return next(counts, next(fractions, None))


def _find_group_column(table: HeadedTable, count: int | None) -> int | None:
    """Return the column of cell groups. Beside totals, `group` may hold conditions instead."""
    if (column := table.find_column(*vocabulary.GROUP)) is None:
        melted = (c for c in map(table.find_column, vocabulary.MELTED_GROUP) if c is not None)
        return next((c for c in melted if any(map(is_cell_group, table.encode_column(c)[1]))), None)
    if normalise_heading(table.headings[column]) in vocabulary.GENERATION:
        return column
    if is_condition_list(labels := table.encode_column(column)[1]):
        return None
    if any(map(is_cell_group, labels)) and count is not None:
        return column
    is_total = count is None or normalise_heading(table.headings[count]) not in vocabulary.COUNT
    return None if is_total and any(map(is_cell_group, table.headings)) else column


def _require_consecutive_generations(
    table: HeadedTable, headings: list[CountHeading]
) -> _CountColumns:
    """Return the generation columns of a wide table, including a pooled one such as `Later`."""
    columns = find_generation_columns(table)
    generations = sorted(int(heading.group) for heading in columns.values())
    if generations != list(range(next_generation := len(generations))):
        cause = f"The columns give generations {format_truncated_list(generations, 20)}."
        remedy = "Give one column to each, from 0 (undivided) with none left out."
        raise table.build_error(cause, remedy, code="counts.generation_gap")
    if not columns:
        return {}
    if table.find_column(*vocabulary.GENERATION) is not None:
        cause = "Generations are given both in a column and as headings."
        raise table.build_error(cause, "Keep one of the two.", code="counts.tidy_and_wide")
    last = max(columns, key=lambda column: columns[column].group)
    if columns[last].pooled:
        return columns
    for column, text in enumerate(table.headings):
        if isinstance(headings[column].group, int) or not has_numbers(table, column):
            continue
        if is_later_generations(text, next_generation - 1):
            return columns | {column: columns[last]._replace(group=next_generation, pooled=True)}
        is_numbered = has_generation_prefix(text, next_generation)
        if is_numbered or (column == last + 1 and _is_like_late_generation(table, column, columns)):
            cause = f"The heading {text!r} is not understood."
            remedy = f"Head it 'Gen {next_generation}+' if it is the last generation, or delete it."
            raise table.build_error(cause, remedy, column=column, code="counts.unknown_heading")
    return columns


def _is_like_late_generation(table: HeadedTable, column: int, generations: _CountColumns) -> bool:
    """Return whether a `column` of unknown role has the values of one more generation."""
    if not table.headings[column] or infer_column_role(table.headings[column]) is not None:
        return False
    rows = table.take_rows(np.flatnonzero([is_number(cell) for cell in table.columns[column]]))
    values, counts = rows.parse_numbers(column), np.nan_to_num(rows.parse_block(list(generations)))
    if np.allclose(values, counts[:, 1:].sum(axis=1), rtol=0.01, atol=1):  # all the divided cells
        return False
    totals = values + counts.sum(axis=1)
    fractions = values[totals > 0] / totals[totals > 0]
    return bool((fractions < _EMPTY_FRACTION).any() and (fractions > _FILLED_FRACTION).any())


def _find_total_column(
    table: HeadedTable, headings: list[CountHeading], counts: _CountColumns
) -> int | None:
    """Return the column headed as a total or as cells, or that of the generations' parent gate."""
    parents = {headings[column].parent for column in counts}
    parents |= {parent.rpartition("/")[0] for parent in parents}
    free = [c for c, heading in enumerate(headings) if c not in counts and not heading.is_fraction]
    bare = [c for c in free if is_bare_count_heading(table.headings[c]) and has_numbers(table, c)]
    candidates = (
        [c for c in free if headings[c].group == TOTAL]
        or [c for c in bare if not headings[c].is_events]
        or [c for c in free if headings[c].is_events and headings[c].group in parents]
        or [c for c in bare if "/" not in table.headings[c]]
    )
    candidates = [column for column in candidates if not _is_seeded(table, column)]
    return max(candidates, key=lambda column: len(table.headings[column]), default=None)


def _is_seeded(table: HeadedTable, column: int) -> bool:
    """Return whether the same several values recur at each harvest, as seeding densities do."""
    codes, labels = table.encode_column(column)
    is_present = np.array([*map(is_number, labels)], bool)[codes]
    harvests = table.encode_column(table.require_column("time"))[0]
    return is_crossed(codes[is_present], harvests[is_present])


def _is_named_group(table: HeadedTable, column: int, counts: _CountColumns) -> bool:
    """Return whether `column` counts a further group of cells, rather than a dose or beads."""
    heading = parse_count_heading(text := table.headings[column])
    generations = [other for other in counts.values() if isinstance(other.group, int)]
    if isinstance(heading.group, int) or heading.group in [
        other.group for other in counts.values()
    ]:
        return False
    if heading.is_fraction != any(other.is_fraction for other in generations):
        return False
    if is_cell_group(text):
        return heading.group != TOTAL or not generations
    if is_numbered_replicate(text) or is_bare_count_heading(text) or not has_numbers(table, column):
        return False
    if is_marker_name(str(heading.group)):
        return not (generations and heading.is_events)  # such as their parent gate, CD4+
    has_total = _find_count_column(table) is not None or any(map(is_cell_group, table.headings))
    return not has_total and infer_column_role(text) is None
