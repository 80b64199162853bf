"""The sample sheet: each well's event file, and the amounts that convert its events to cells."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Ints
from lymphofit.counts.measurements import MAX_HOURS
from lymphofit.errors import attach_error_path, format_truncated_list
from lymphofit.files.tables import HeadedTable, normalise_heading, read_table
from lymphofit.metadata import vocabulary
from lymphofit.metadata.covariates import ROLE, join_factors
from lymphofit.metadata.exclusions import drop_excluded_rows, find_excluded_rows
from lymphofit.metadata.file_names import infer_wells
from lymphofit.metadata.overrides import ColumnNames, ColumnOverrides
from lymphofit.metadata.tokens import strip_extension
from lymphofit.metadata.unit_columns import merge_unit_columns
from lymphofit.sample_sheet.amounts import find_amount_columns, read_amounts
from lymphofit.sample_sheet.conditions import RowConditions, read_conditions
from lymphofit.sample_sheet.file_paths import read_file_paths

MAX_WELL_COUNT = 5_000
DEFAULT_HARVEST_HOURS = 96.0  # late enough to exclude no generation
HEADINGS = {
    "file": vocabulary.EVENT_FILE,
    "time": ("time",),
    "replicate": vocabulary.REPLICATE,
    "role": ("role",),
    "stain": vocabulary.STAIN,
}
_DEFAULT_CONDITION = "sample"
_CONTROL_SUFFIX, _UNLABELLED_SUFFIX = " (undivided)", " (unlabelled)"


@dataclass(frozen=True)
class SheetRow:
    """One row of a sample sheet. `file` is the cell's text; a missing amount is None."""

    file: str
    path: Path
    condition: str
    time: float
    replicate: int | str = ""
    is_control: bool = False  # an undivided control
    is_unlabelled: bool = False  # a tube of cells without dye, which only locates the background
    has_time: bool = True  # false only in a single harvest, whose `time` is then assumed
    may_be_time0: bool = False  # a control that could also be from time 0
    stain: str = ""
    factors: tuple[object, ...] = ()  # of its condition, such as the donor
    total_cells: float | None = None
    beads_added: float | None = None
    beads_counted: float | None = None
    volume: float | None = None  # microlitres
    dilution: float = 1.0

    @property
    def is_undivided(self) -> bool:
        return self.is_control or self.time == 0

    @property
    def harvest(self) -> tuple[str, float]:
        """The key that replicates share."""
        return self.condition, self.time


@dataclass(frozen=True, eq=False)
class SampleSheet:
    """The rows of a sample sheet, with its reader's `notes` and its own `file`, if it has one."""

    samples: tuple[SheetRow, ...]
    notes: tuple[str, ...] = ()
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)  # by condition
    file: Path | None = None
    pooled_columns: tuple[str, ...] = ()  # headings whose values differ between replicates
    excluded_files: tuple[str, ...] = ()


def read_sample_sheet(
    source: str | PathLike[str] | pd.DataFrame, ignore: ColumnNames = (), factor: ColumnNames = ()
) -> SampleSheet:
    """Read `source`. Its paths are relative to it or, in a DataFrame, to the working directory.

    Wells are pooled across the columns in `ignore`, and kept apart by those in `factor`.
    """
    overrides = ColumnOverrides.from_names(ignore, factor)
    table, excluded_files = _read_included_rows(source, overrides)
    file = None if isinstance(source, pd.DataFrame) else Path(source)
    files, paths = read_file_paths(table, file.parent if file else Path())
    roles = _read_roles(table)
    has_role = np.array(roles) != ""
    used_rows = ~has_role | has_role.all()
    times, has_time = _read_times(table, roles, files)
    reserved = [table.find_column(*headings) for headings in (*HEADINGS.values(), vocabulary.WELL)]
    reserved += find_amount_columns(table)
    conditions = read_conditions(table, np.array(times), reserved, used_rows, overrides)
    names, covariates = conditions.names, conditions.covariates
    replicates, stains = (_read_labels(table, name, used_rows) for name in ("replicate", "stain"))
    replicates = _qualify_replicates(replicates, conditions, times)
    factors = covariates.astype(object).where(covariates.notna(), None).to_numpy()
    if not has_role.any() and len(set(times)) == 1:
        roles = _infer_roles(table, names)
    amounts = read_amounts(table, files)

    def build_row(row: int) -> SheetRow:
        # Unstimulated cells were cultured with the others. Any other control may be from time 0.
        is_cultured = vocabulary.has_unstimulated_label(f"{files[row]} {names[row]} {roles[row]}")
        is_control = roles[row] in ("undivided", "unstimulated")
        return SheetRow(
            file=files[row],
            path=paths[row],
            condition=names[row] or _DEFAULT_CONDITION,
            time=times[row],
            replicate=replicates[row],
            is_control=is_control,
            is_unlabelled=roles[row] == "unlabelled",
            has_time=has_time[row],
            may_be_time0=is_control and not has_time[row] and not is_cultured,
            stain=stains[row],
            factors=tuple(factors[row]) or tuple(names[row].split()),
            **amounts[row],
        )

    samples = assign_well_names([build_row(row) for row in range(len(table))])
    _validate_unique(table, samples)
    notes = list(dict.fromkeys(table.notes))
    if not any(has_time):
        notes.append("The sheet gives no times, so its wells were taken as one harvest.")
    covariates = collect_covariates(samples, covariates, roles)
    return SampleSheet(
        samples, tuple(notes), covariates, file, conditions.pooled_columns, excluded_files
    )


def collect_covariates(
    samples: Sequence[SheetRow], values: pd.DataFrame, roles: Sequence[str]
) -> pd.DataFrame:
    """Reduce `values` and `roles`, which have a row for each of `samples`, to one per condition.

    A control at time 0 may begin a stimulated course, which then takes neither its role nor values.
    """
    covariates = values.set_axis(
        pd.Index([sample.condition for sample in samples], name="condition")
    )
    covariates[ROLE] = [role or np.nan for role in roles]
    ordered = covariates.iloc[np.argsort([*map(bool, roles)], kind="stable")]
    covariates = ordered[~ordered.index.duplicated()].loc[covariates.index.unique()]
    return covariates if covariates[ROLE].notna().any() else covariates.drop(columns=ROLE)


def assign_well_names(samples: Sequence[SheetRow]) -> tuple[SheetRow, ...]:
    """Number unnamed replicates in order, and add a suffix to controls of stimulated conditions.

    Without the suffix, such a control would be taken for a replicate of the stimulated wells.
    """
    labelled = [sample for sample in samples if not sample.is_unlabelled]
    stimulated = {sample.condition for sample in labelled if not sample.is_control}
    counts: Counter[tuple[str, float]] = Counter()
    named = []
    for sample in samples:
        if sample.is_control and sample.time > 0 and sample.condition in stimulated:
            sample = replace(sample, condition=sample.condition + _CONTROL_SUFFIX)
        elif sample.is_unlabelled:
            sample = replace(sample, condition=sample.condition + _UNLABELLED_SUFFIX)
        counts[sample.harvest] += 1
        name = str(sample.replicate or counts[sample.harvest])
        number = re.fullmatch(r"([0-9]{1,9})(?:[.,]0+)?", name)
        named.append(replace(sample, replicate=int(number[1]) if number else name))
    return tuple(named)


def get_base_condition(sample: SheetRow) -> str:
    """Return the condition of `sample` without the suffix that `assign_well_names` adds."""
    return sample.condition.removesuffix(_CONTROL_SUFFIX).removesuffix(_UNLABELLED_SUFFIX)


def _read_texts(table: HeadedTable, name: str) -> list[str]:
    column = table.find_column(*HEADINGS[name])
    return [""] * len(table) if column is None else table.get_texts(column)


def _read_labels(table: HeadedTable, name: str, used_rows: Bools) -> list[str]:
    """Return the texts of the column `name`, filled down within `used_rows` if typed once."""
    if (column := table.find_column(*HEADINGS[name])) is None:
        return [""] * len(table)
    texts = table.get_texts(column)
    return [texts[row] for row in _fill_down(table, column, used_rows)]


def _qualify_replicates(
    replicates: list[str], conditions: RowConditions, times: Sequence[float]
) -> list[str]:
    """Prefix `replicates` with the labels pooled across, if only that makes them distinct."""
    qualified = [*map(join_factors, zip(conditions.well_labels, replicates, strict=True))]
    for labels in (replicates, qualified):
        wells = [well for well in zip(conditions.names, times, labels, strict=True) if well[-1]]
        if wells and len(set(wells)) == len(wells):
            return labels
    return replicates


def _fill_down(table: HeadedTable, column: int, used_rows: Bools) -> Ints:
    """Return the row that supplies each row's value. Rows outside `used_rows` keep their own."""
    rows = np.where(used_rows, table.find_source_rows(column, used_rows), np.arange(len(table)))
    table.record_filled_rows(column, rows)
    return rows


def _read_included_rows(
    source: str | PathLike[str] | pd.DataFrame, overrides: ColumnOverrides
) -> tuple[HeadedTable, tuple[str, ...]]:
    """Return the rows of `source` that are not marked as excluded, and the files of the others."""
    table = read_table(source, *HEADINGS["file"])
    with attach_error_path(table.file):
        overrides.validate_names(table.headings)
    excluded = tuple(compress(_read_texts(table, "file"), find_excluded_rows(table)))
    if not 0 < (count := len(table) - len(excluded)) <= MAX_WELL_COUNT:
        cause = f"The sheet lists {count:,} files{' that are not excluded' if excluded else ''}."
        remedy = f"List between 1 and {MAX_WELL_COUNT:,}, one to a row."
        raise table.build_error(cause, remedy, code="sheet.file_count")
    # Neither an amount nor a role passes from an excluded row to the next one.
    unshared = [table.find_column(*HEADINGS[name]) for name in ("file", "role")]
    columns = [*(c for c in unshared if c is not None), *find_amount_columns(table)]
    return drop_excluded_rows(merge_unit_columns(table), columns), excluded


def _read_roles(table: HeadedTable) -> list[str]:
    """Return each row's role: "", "undivided", "unstimulated" or "unlabelled"."""
    texts = _read_texts(table, "role")
    keys = [*map(normalise_heading, texts)]
    roles = [*map(vocabulary.parse_sheet_role, keys)]
    if None in roles:
        row = roles.index(None)
        cause = f"The role {texts[row]!r} is not known."
        remedy = (
            "Write 'undivided' for an undivided control or 'unlabelled' for a tube without dye, "
            "and leave the others empty."
        )
        raise table.build_error(cause, remedy, row, code="sheet.unknown_role")
    return [
        "unstimulated" if vocabulary.classify_control(key) == "unstimulated" else role or ""
        for key, role in zip(keys, roles, strict=True)
    ]


def _infer_roles(table: HeadedTable, conditions: Sequence[str]) -> list[str]:
    """Return the roles of a single harvest whose sheet gives none, from its `conditions`."""
    controls = dict.fromkeys(filter(vocabulary.has_unstimulated_label, conditions))
    if len(controls) in (0, len(set(conditions))):
        return [""] * len(conditions)
    listed = format_truncated_list(controls)
    table.notes.append(f"Taken by its name as an undivided control: {listed}.")
    return ["unstimulated" if name in controls else "" for name in conditions]


def _read_times(
    table: HeadedTable, roles: Sequence[str], files: Sequence[str]
) -> tuple[list[float], list[bool]]:
    """Return each row's hours, and whether `table` states them."""
    if not any(_read_texts(table, "time")):
        _validate_single_harvest(
            table, [f for f, role in zip(files, roles, strict=True) if not role]
        )
        return [DEFAULT_HARVEST_HOURS] * len(table), [False] * len(table)
    column, has_role = table.require_column("time"), np.array(roles) != ""
    times = table.parse_hours(column).astype(float)
    if np.nanmax(times, initial=0) > 0:  # a lone time 0 is that of a control, and not a label
        times = times[_fill_down(table, column, ~has_role)]
    has_time = ~np.isnan(times)
    if len(harvests := np.unique(times[has_time])) == 1:
        times[~has_time & has_role] = harvests[0]
    elif len(harvests):  # autofluorescence does not depend on the time
        times[~has_time & (np.array(roles) == "unlabelled")] = harvests[-1]
    if invalid := np.flatnonzero(~((times >= 0) & (times <= MAX_HOURS))).tolist():
        cause = "This time is missing, negative or too large."
        remedy = "Give the hours from the start of the culture to the harvest."
        raise table.build_error(cause, remedy, invalid[0], column, code="sheet.invalid_time")
    return times.tolist(), has_time.tolist()


def _validate_single_harvest(table: HeadedTable, files: Sequence[str]) -> None:
    """Reject a sheet without times if the names of its `files` give several."""
    wells = infer_wells([strip_extension(file.replace("\\", "/")) for file in files])
    if len(times := sorted({well.time for well in wells if well.time is not None})) > 1:
        listed = format_truncated_list(f"{time:g}" for time in times)
        cause = f"The sheet gives no times, but the names of its files give several: {listed} h."
        remedy = "Give each row the hours of its harvest in a column 'time'."
        raise table.build_error(cause, remedy, code="sheet.missing_time")


def _validate_unique(table: HeadedTable, samples: Sequence[SheetRow]) -> None:
    first_rows: dict[object, int] = {}
    for row, sample in enumerate(samples):
        time = f"{sample.time:g} h, " if sample.has_time else ""
        well = f"{sample.condition!r}, {time}replicate {sample.replicate}"
        # Conditions may share their undivided wells.
        file_key = (sample.path.resolve(), sample.condition if sample.is_undivided else None)
        for key, subject in [(file_key, f"The file {sample.file!r}"), (well, f"The well {well}")]:
            if (first := first_rows.setdefault(key, row)) != row:
                cause = f"{subject} is repeated from {table.format_location(first, None)}."
                remedy = "Delete one of the two rows, or correct it."
                raise table.build_error(cause, remedy, row, code="sheet.duplicate_row")
