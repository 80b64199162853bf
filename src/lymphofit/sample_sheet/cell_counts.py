"""The cell numbers that a table adds to a drafted sheet, by file or else by condition and time."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats
from lymphofit.counts import Experiment, Source, read_counts
from lymphofit.errors import InputError, format_name, format_truncated_list
from lymphofit.files.tables import HeadedTable, normalise_heading, read_table
from lymphofit.metadata import vocabulary
from lymphofit.metadata.count_headings import DEAD, TOTAL, split_scale
from lymphofit.metadata.file_names import normalise_file_name
from lymphofit.metadata.terms import parse_terms
from lymphofit.sample_sheet.amounts import parse_amounts, read_amounts

_NAME_HEADINGS = (*vocabulary.EVENT_FILE, *vocabulary.SAMPLE, *vocabulary.WELL)
_LIVE_HEADINGS = tuple(key for key in vocabulary.COUNT if re.match("live|viable", key))
_CELL_HEADINGS = (*vocabulary.TOTAL_CELLS, *(key for key in vocabulary.COUNT if "conc" not in key))
_VIABILITY = re.compile(r"(?:percent|pct)?(?:viability|viable|live)(?:cells)?(?:percent|pct)?")
_WELL_COLUMNS = ["condition", "time", "replicate"]


def join_cell_counts(sheet: pd.DataFrame, source: Source) -> tuple[pd.DataFrame, list[str]]:
    """Join `source` to `sheet` by file or well name, or else by condition, time and replicate."""
    notes: list[str] = []
    table = _read_named_rows(source)
    try:
        amounts = _match_by_name(sheet, table, notes) if table else _match_by_well(sheet, source)
    except InputError as name_error:
        # Names may be unusable, as with a row for each generation, while the wells still match.
        if not table or table.find_column("time") is None:
            raise
        try:
            amounts, table = _match_by_well(sheet, source), None
        except InputError as well_error:
            raise (
                well_error if name_error.code == "sheet.repeated_names" else name_error
            ) from None
    if not table:
        notes = ["Cell numbers were matched by condition, time and replicate."]
    if len(unmatched := sheet.loc[amounts.isna().all(axis=1), "file"]):
        notes.append(f"The table has no cell number for {format_truncated_list(unmatched)}.")
    return sheet.assign(**amounts.rename(columns={"volume": "volume_ul"})), notes


def _read_named_rows(source: Source) -> HeadedTable | None:
    """Return the table of `source` if it has a column of files, samples or wells."""
    if isinstance(source, Experiment):
        return None
    try:
        table = read_table(source, *_NAME_HEADINGS)
    except InputError:
        return None
    return None if table.find_column(*_NAME_HEADINGS) is None else table


def _match_by_name(sheet: pd.DataFrame, table: HeadedTable, notes: list[str]) -> pd.DataFrame:
    """Return, for each file, the row of `table` with the longest name contained in the file's."""
    column = table.require_column(*_NAME_HEADINGS)
    names, heading = table.get_texts(column), table.headings[column]
    keys = [normalise_file_name(name) for name in names]
    counts = Counter(key for key in keys if key.strip())
    rows = {key: row for row, key in enumerate(keys) if key in counts}
    files = map(normalise_file_name, sheet["file"])
    matches = [max((key for key in rows if key in file), key=len, default="") for file in files]
    if not any(matches):
        cause = f"No name under {heading!r} ({format_truncated_list(names, 3)}) matches a file."
        remedy = f"Name the files, as in {format_truncated_list(sheet['file'], 3)}."
        raise table.build_error(cause, remedy, column=column, code="sheet.unmatched_cells")
    file_counts = Counter(filter(None, matches))
    for key in (key for key in file_counts if max(file_counts[key], counts[key]) > 1):
        problem = "is in several rows" if counts[key] > 1 else "matches several files"
        cause, remedy = (
            f"{names[rows[key]]!r} {problem}.",
            "Give each file one row, under its name.",
        )
        raise table.build_error(cause, remedy, rows[key], column, "sheet.repeated_names")
    amounts = pd.DataFrame(read_amounts(table, names))
    if (cells := _read_live_cells(table, notes)) is not None:
        amounts["total_cells"] = cells
    if amounts.columns.difference(["dilution"]).empty:
        others = format_truncated_list(repr(other) for other in table.headings if other != heading)
        cause = (
            f"Its rows match the files, but no column gives the cells of a whole well: {others}."
        )
        remedy = "Head one 'live cells' or 'beads added'. Multiply a concentration by the volume."
        raise table.build_error(cause, remedy, code="sheet.no_cell_column")
    return amounts.reindex([rows.get(key, -1) for key in matches]).reset_index(drop=True)


def _read_live_cells(table: HeadedTable, notes: list[str]) -> Floats | None:
    """Return the live cells, or else all cells times their viability, if `table` gives either."""
    keys = [normalise_heading(split_scale(heading)[0]) for heading in table.headings]
    viabilities = [
        column
        for column, (heading, key) in enumerate(zip(table.headings, keys, strict=True))
        if _VIABILITY.fullmatch(key) and ("%" in heading or key not in _LIVE_HEADINGS)
    ]
    candidates = [
        c for key in (*_LIVE_HEADINGS, *_CELL_HEADINGS) for c in range(len(keys)) if keys[c] == key
    ]
    if (column := next((c for c in candidates if c not in viabilities), None)) is None:
        return None
    cells, origin = parse_amounts(table, column), repr(table.headings[column])
    if viabilities and keys[column] not in _LIVE_HEADINGS:
        viability = table.parse_numbers(viabilities[0])
        cells = cells * viability / (100 if np.nanmax(viability, initial=0) > 1 else 1)
        origin += f" times {table.headings[viabilities[0]]!r}"
    notes.append(f"Each well's live cells were taken from {origin}.")
    return cells


def _match_by_well(sheet: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Return, for each file, the live cells of the well of `source` with the same key."""
    counts = read_counts(source)
    groups = counts["group"]
    is_live = groups == TOTAL if (groups == TOTAL).any() else groups != DEAD
    totals = counts[is_live].groupby(_WELL_COLUMNS)["count"].sum()
    names, table_names = sheet["condition"].unique().tolist(), counts["condition"].unique().tolist()
    if not (matches := _match_conditions(names, table_names)):
        raise _build_mismatch_error("conditions", table_names, names)
    wells = sheet[_WELL_COLUMNS].assign(condition=sheet["condition"].map(matches))
    wells["replicate"] = wells["replicate"].fillna(1)
    if counts["time"].nunique() == 1:
        wells["time"] = wells["time"].fillna(counts["time"].iloc[0])
    by_key = {(name, time, format_name(label)): n for (name, time, label), n in totals.items()}
    keys = ((name, time, format_name(label)) for name, time, label in wells.itertuples(index=False))
    cells = pd.DataFrame({"total_cells": [*map(by_key.get, keys)]}, dtype=float)
    if cells.isna().all(axis=None):
        column = "replicate" if wells["time"].isin(counts["time"]).any() else "time"
        values = (map(format_name, frame[column].dropna().unique()) for frame in (counts, wells))
        raise _build_mismatch_error(f"{column}s", *map(list, values))
    return cells


def _match_conditions(names: Sequence[str], table_names: Sequence[str]) -> dict[str, str]:
    """Map each of `names` to the only one of `table_names` with the same factors, in any order."""
    matches: dict[str, str] = {}
    for keys, table_keys in zip(_build_keys(names), _build_keys(table_names), strict=True):
        counts, table_counts = Counter(keys), Counter(table_keys)
        by_key, taken = dict(zip(table_keys, table_names, strict=True)), set(matches.values())
        for name, key in zip(names, keys, strict=True):
            if counts[key] == table_counts[key] == 1 and by_key[key] not in taken:
                matches.setdefault(name, by_key[key])
    return matches


def _build_keys(names: Sequence[str]) -> list[Sequence[Hashable]]:
    """Return keys for `names`, from the strictest: their text, factors, terms and varying terms."""
    texts = [
        [re.sub(r"[\s_/]", "", part) for part in name.casefold().split(" / ")] for name in names
    ]
    terms = [
        frozenset((term.key, term.number, term.unit.casefold(), term.is_absent) for term in terms)
        for terms in parse_terms(names)
    ]
    common = frozenset.intersection(*terms)
    factors = [tuple(sorted(parts)) for parts in texts]
    return [[*map("".join, texts)], factors, terms, [key - common for key in terms]]


def _build_mismatch_error(
    kind: str, in_table: Sequence[str], in_names: Sequence[str]
) -> InputError:
    cause = (
        f"The {kind} in the table of cell numbers ({format_truncated_list(in_table)}) match none "
        f"of those in the files' names ({format_truncated_list(in_names) or 'none is given'})."
    )
    return InputError(
        cause, "Make them agree, or add a column 'file'.", code="sheet.unmatched_cells"
    )
