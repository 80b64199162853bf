"""`Measurements`, which every layout returns, and their validation into the tidy table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats, Group, Ints
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.files.tables import EncodedLabels, Omission
from lymphofit.grouping import group_by
from lymphofit.metadata.covariates import Covariates

MAX_GENERATION, MAX_GROUP_COUNT, MAX_HOURS, MAX_COUNT = 60, 500, 20_000, 1e15

type EntryField = Literal["time", "count"]

_COLUMNS = pd.Index(["condition", "time", "replicate", "group", "count"])


@dataclass(frozen=True)
class Measurements:
    """The counts as a layout read them, with one entry per count.

    Attributes
    ----------
    condition, time, replicate, group, count
        A value for each entry. Times are in hours, and a missing count is NaN. If `replicate` is
        None, the entries of one condition, time and group are numbered in order.
    file, locate
        The source, and a function that returns the location in it of an entry's time or count.
    notes, covariates, units, pooled, pooled_columns, omissions
        As in `Experiment`, as far as the file states them.
    can_state_unit
        Whether the layout allows a column `count_unit`, so that the reader can ask for one.
    """

    condition: EncodedLabels[str]
    time: Floats
    replicate: EncodedLabels[int | str] | None
    group: EncodedLabels[Group]
    count: Floats
    file: Path | str | None
    locate: Callable[[int, EntryField], str]
    notes: list[str] = field(default_factory=list)
    covariates: Covariates = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    pooled: frozenset[str] = frozenset()
    pooled_columns: tuple[str, ...] = ()
    omissions: list[Omission] = field(default_factory=list)
    can_state_unit: bool = False

    @property
    def generation(self) -> Ints:
        """Each entry's generation, or -1 for a named group."""
        numbers = [label if isinstance(label, int) else -1 for label in self.group.labels]
        return np.array(numbers, int)[self.group.codes]

    def find_last_generations(self) -> Ints:
        """Return the last generation that has a count, or -1, for each condition code."""
        maxima, is_present = np.full(len(self.condition.labels), -1), ~np.isnan(self.count)
        np.maximum.at(maxima, self.condition.codes[is_present], self.generation[is_present])
        return maxima

    def compute_well_sums(self) -> Floats:
        """Return, for each entry, the sum of its well's generations."""
        harvests = _encode_harvests(self)
        replicates = self.replicate or _number_replicates(harvests, self.group.codes)
        counts = pd.Series(self.count * (self.generation >= 0))
        return counts.groupby([harvests, replicates.codes]).transform("sum").to_numpy()

    def take(self, entries: Ints) -> Measurements:
        return replace(
            self,
            condition=self.condition.take(entries),
            time=self.time[entries],
            replicate=self.replicate and self.replicate.take(entries),
            group=self.group.take(entries),
            count=self.count[entries],
            locate=lambda entry, name: self.locate(entries[entry], name),
        )

    def append_group(self, group: Group, counts: Floats, entries: Ints) -> Measurements:
        """Append the `counts` of another `group`, each in the well of one of `entries`."""
        codes = np.append(self.group.codes, np.full(len(entries), len(self.group.labels)))
        return replace(
            self.take(np.append(np.arange(len(self.count)), entries)),
            group=EncodedLabels(codes, [*self.group.labels, group]),
            count=np.append(self.count, counts),
        )

    def reject_entries(
        self, is_invalid: Bools, name: EntryField, cause: str, remedy: str, code: str
    ) -> None:
        """Raise at the first invalid entry, with its field `name` in place of `{}` in `cause`."""
        if is_invalid.any():
            entry = int(is_invalid.argmax())
            cause = cause.format(f"{getattr(self, name)[entry]:g}")
            location = self.locate(entry, name)
            raise InputError(cause, remedy, code=code, file=self.file, location=location)


def build_tidy_table(data: Measurements) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Validate `data`, and return the five tidy columns with the reader's notes."""
    is_present = ~np.isnan(data.count)
    _validate_values(data, is_present)
    groups, harvests = _sort_labels(data.group), _encode_harvests(data)
    replicates = _sort_labels(data.replicate or _number_replicates(harvests, groups.codes))

    wells = harvests * len(replicates.labels) + replicates.codes
    rows = np.lexsort((groups.codes, wells))
    rows = rows[is_present[rows]]
    is_duplicate = (np.diff(wells[rows]) == 0) & (np.diff(groups.codes[rows]) == 0)
    if is_duplicate.any():
        raise _build_duplicate_error(data, replicates, *rows[is_duplicate.argmax() :][:2])

    columns = [_decode_labels(data.condition, rows), data.time[rows]]
    columns += [_decode_labels(replicates, rows), _decode_labels(groups, rows), data.count[rows]]
    table = pd.DataFrame(dict(enumerate(columns)), copy=False)
    table.columns = _COLUMNS.view()
    notes = [*data.notes, *(omission.note for omission in list_omissions(data))]
    return table, tuple(dict.fromkeys([*notes, *_build_case_notes(data.condition.labels)]))


def list_omissions(data: Measurements) -> tuple[Omission, ...]:
    """Return what the layout left out, and the missing counts that `build_tidy_table` does."""
    size = int(np.isnan(data.count).sum())
    missing = Omission("missing", size, f"Missing counts were left out: {size:,}.")
    return (*data.omissions, missing) if size else tuple(data.omissions)


def validate_generation_numbering(data: Measurements) -> None:
    """Reject generations numbered from 1, which would make undivided cells count as divided."""
    generation, condition = data.generation, data.condition.codes
    has_undivided = np.bincount(condition, generation == 0) > 0
    is_suspect = (data.time == 0) & (data.count > 0) if has_undivided.any() else True
    is_misnumbered = (generation == 1) & ~has_undivided[condition] & is_suspect
    cause = "The generations begin at 1, so the undivided cells are missing or misnumbered."
    remedy = "Number them from 0 (undivided). If those were not counted, add a row with no count."
    data.reject_entries(is_misnumbered, "count", cause, remedy, "counts.numbered_from_one")


def _validate_values(data: Measurements, is_present: Bools) -> None:
    if not is_present.any():
        remedy = "If the cells hold formulas, open the file in Excel and save it again."
        raise InputError("There are no counts.", remedy, code="counts.empty", file=data.file)
    if (group_count := len(data.group.labels)) > MAX_GROUP_COUNT:
        cause = f"There are {group_count:,} different groups; the limit is {MAX_GROUP_COUNT}."
        remedy = "Check that they are generations or cell types."
        raise InputError(cause, remedy, code="counts.too_many_groups", file=data.file)
    time, count, reject = data.time, data.count, data.reject_entries
    is_untimed = is_present & np.isnan(time)
    reject(is_untimed, "time", "The time is missing.", "Fill it in.", "counts.missing_time")
    remedy = "Count hours from stimulation."
    reject(time < 0, "time", "The time {} h is negative.", remedy, "counts.negative_time")
    cause = f"The time {{}} h is beyond the limit of {MAX_HOURS:,} h."
    remedy = "Give hours since stimulation, not a date."
    reject(time > MAX_HOURS, "time", cause, remedy, "counts.time_too_large")
    remedy = "Use 0 for no cells, or leave the cell empty if the value is missing."
    reject(count < 0, "count", "The count {} is negative.", remedy, "counts.negative_count")
    cause = f"The count {{}} is beyond the limit of {MAX_COUNT:g}."
    reject(count > MAX_COUNT, "count", cause, "Correct it.", "counts.count_too_large")
    cause = f"This count is of a generation beyond the limit of {MAX_GENERATION}."
    is_too_late = data.generation > MAX_GENERATION
    reject(is_too_late, "count", cause, "Number them 0, 1, 2, …", "counts.generation_too_large")


def _sort_labels(column: EncodedLabels[int | str]) -> EncodedLabels[int | str]:
    """Re-encode `column` with distinct labels: numbers ascending, then names in their order."""
    distinct = dict.fromkeys(column.labels)
    labels = sorted(distinct, key=lambda label: (0, label) if isinstance(label, int) else (1, 0))
    codes = {label: code for code, label in enumerate(labels)}
    return EncodedLabels(np.array([codes[label] for label in column.labels])[column.codes], labels)


def _encode_harvests(data: Measurements) -> Ints:
    """Return a code for each entry that sorts by condition, then by time."""
    return data.condition.codes * len(data.time) + np.sort(data.time).searchsorted(data.time)


def _number_replicates(harvests: Ints, groups: Ints) -> EncodedLabels[int | str]:
    codes = pd.Series(harvests).groupby([harvests, groups], sort=False).cumcount().to_numpy()
    return EncodedLabels(codes, range(1, codes.max() + 2))


def _decode_labels(column: EncodedLabels, rows: Ints) -> np.ndarray:
    """Return the labels of `rows`, with an integer dtype if all of them are integers."""
    codes, labels = column.codes[rows], column.labels
    if all(isinstance(labels[code], int) for code in np.flatnonzero(np.bincount(codes)).tolist()):
        return np.array([label if isinstance(label, int) else -1 for label in labels])[codes]
    return np.array(labels, dtype=object)[codes]


def _build_duplicate_error(
    data: Measurements, replicates: EncodedLabels, first: int, second: int
) -> InputError:
    cause = (
        f"Condition {data.condition[first]!r}, time {data.time[first]:g} h, replicate "
        f"{replicates[first]}, group {data.group[first]} is given twice: "
        f"here and at {data.locate(first, 'count')}."
    )
    remedy = "Delete one, or give it a replicate number or a condition of its own."
    location = data.locate(second, "count")
    return InputError(cause, remedy, code="counts.duplicate", file=data.file, location=location)


def _build_case_notes(conditions: Sequence[str]) -> list[str]:
    notes = []
    for spellings in group_by(conditions, str.casefold).values():
        if len(spellings) > 1:
            names = format_truncated_list(map(repr, spellings))
            notes.append(f"The conditions {names} differ only in letter case, and were kept apart.")
    return notes
