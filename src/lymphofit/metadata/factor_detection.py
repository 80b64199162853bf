"""Whether a column is a factor, from its heading and from how its values lie among the wells.

A column whose values tell the wells of a harvest apart is a factor, unless its heading or its
values show it to be a replicate, a measurement or a comment.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Ints
from lymphofit.errors import format_name, format_truncated_list
from lymphofit.files.tables import (
    EncodedLabels,
    HeadedTable,
    is_missing,
    is_number,
    normalise_heading,
    split_heading,
)
from lymphofit.labels import Setting
from lymphofit.metadata import value_patterns, vocabulary
from lymphofit.metadata.blank_labels import find_label_rows
from lymphofit.metadata.column_roles import ColumnRole, infer_column_role, is_acquisition_heading
from lymphofit.metadata.covariates import ROLE, read_covariate_values
from lymphofit.metadata.file_names import strip_numbers, strip_well_labels
from lymphofit.metadata.tokens import strip_extension

type _Labels = EncodedLabels[str]

_MIN_PERSISTENT_FRACTION = 0.8  # of a factor's rows; the other levels may be typos or lost cultures
_MIN_WELLS_PER_SAMPLE = 1.8  # duplicates, of which a few may be lost
_MAX_SINGLE_LEVEL_FRACTION = 0.3  # of the levels of a factor, unlike those of a measurement
_MIN_SETTING_STEP = 1.2  # the ratio of adjacent levels; viabilities of 95 and 96 recur by chance
_LEVEL_ROLES = ("unit", "factor", None, "name")  # other roles are seldom factors


def infer_extra_role(heading: str) -> ColumnRole | None:
    """Return the role of a column that holds neither counts nor their time, as `Day` may not."""
    key = normalise_heading(heading)
    if key in ("time", "cells"):  # `Cells` is also used for the cell type
        return None if key == "time" else "measure"
    if re.fullmatch(r"[a-z]\d+", key):  # `X7` is generation 7 only among the columns of counts
        role = infer_column_role(heading)
        return None if role == "counts" else role
    return (
        "measure"
        if key in (*vocabulary.COUNT, *vocabulary.TOTAL_CELLS)
        else infer_column_role(heading)
    )


@dataclass(frozen=True)
class FactorDetector:
    """Tests how the `levels` of a column are distributed within the conditions `names` so far."""

    table: HeadedTable
    harvest_codes: Ints
    is_time_zero: Bools
    used_rows: Bools
    rows_per_well: int
    _values: dict[int, np.ndarray] = field(default_factory=dict)

    def read_levels(self, column: int) -> _Labels | None:
        """Return each row's level. An empty cell is a level, unless values are filled down."""
        codes, values = pd.factorize(self.read_values(column), use_na_sentinel=False)
        labels = ["" if pd.isna(value) else format_name(value) for value in values.tolist()]
        return EncodedLabels(codes, labels) if any(labels) else None

    def is_factor(self, column: int, names: _Labels, levels: _Labels) -> bool:
        """Return whether `column` splits conditions. Raise if a known factor lacks a value."""
        heading = self.table.headings[column]
        if normalise_heading(heading) == ROLE:
            return self.is_mixed(names, levels)
        if infer_extra_role(heading) not in ("factor", "unit"):
            return self._is_undeclared_factor(column, names, levels)
        is_blank = np.array([not label for label in levels.labels])[levels.codes]
        if not _find_mixed_conditions(names, levels, self.used_rows & ~is_blank).any():
            return self._is_undeclared_factor(column, names, levels)  # a drug named only if present
        coverage = self._compute_coverage(names, levels, self.used_rows)
        is_gap = is_blank[self.used_rows] & ~coverage["is_persistent"] & coverage["is_mixed"]
        gaps = coverage.index[is_gap]
        if len(gaps := gaps[~self.is_time_zero[gaps]]):
            raise self.table.build_missing_error(gaps[0], column)
        return True

    def is_well_identifier(self, column: int, names: _Labels, levels: _Labels) -> bool:
        """Return whether each donor or mouse gave one harvest, and so has no time course to fit."""
        if not self.is_mixed(names, levels):
            return False
        coverage = self._compute_coverage(names, levels, self.used_rows)
        if coverage["condition_harvests"].max() > 1:
            return bool(coverage["level_harvests"].max() == 1)
        is_animal = vocabulary.ANIMAL_WORDS.intersection(split_heading(self.table.headings[column]))
        return bool(is_animal) and not coverage["is_persistent"].any()

    def extract_stems(self, names: _Labels, files: _Labels) -> _Labels:
        """Return as much of the file or sample names `files` as is common to their harvests."""
        if self._has_parallel_levels(names, files):
            return files
        if self._is_single_harvest() and (named := self._extract_set_names(files)):
            return named
        stems = _map_labels(files, strip_well_labels)
        stems = _map_labels(stems, lambda stem: "" if is_number(stem) else stem)
        is_parallel = self._has_parallel_levels(names, stems)
        return stems if is_parallel else _map_labels(files, strip_numbers)

    def extract_well_prefixes(self, column: int, names: _Labels) -> _Labels | None:
        """Return the factor within well names such as `WT1`, `WT2`, `KO1` and `KO2`, if any."""
        stems = _map_labels(EncodedLabels(*self.table.encode_column(column)), strip_numbers)
        if len(stems.labels) < 2 or not all(stems.labels):
            return None
        is_factor = self._has_parallel_levels(names, stems) and self._is_replicated(names, stems)
        return stems if is_factor else None

    def read_values(self, column: int) -> np.ndarray:
        """Return `column` as covariate values, with labels that were typed once filled down."""
        if column not in self._values:
            table, rows = self.table, np.arange(len(self.table))
            if normalise_heading(table.headings[column]) != ROLE:  # which most wells lack
                is_label = infer_extra_role(table.headings[column]) in ("unit", "factor", None)
                if is_label and self._is_single_harvest():
                    rows = find_label_rows(table, column, self.used_rows)
                else:
                    rows = table.find_source_rows(column, self.used_rows)
            self._values[column] = read_covariate_values(table, column)[rows]
        return self._values[column]

    def is_mixed(self, names: _Labels, levels: _Labels) -> bool:
        return bool(_find_mixed_conditions(names, levels, self.used_rows).any())

    def is_contrasted(self, names: _Labels, levels: _Labels) -> bool:
        """Return whether `levels` differ within a harvest, as the harvest's own date does not."""
        codes = {"name": names.codes, "harvest": self.harvest_codes, "level": levels.codes}
        distinct = pd.DataFrame(codes)[self._get_cultured_rows()].drop_duplicates()
        return bool(distinct.duplicated(["name", "harvest"]).any())

    def is_crossed(self, column: int, names: _Labels, levels: _Labels) -> bool:
        """Return whether each harvest of each condition has all `levels`, and they are no wells.

        Measurements and comments do not recur so, whatever the heading of `column` suggests.
        """
        rows, heading = self._get_cultured_rows(), self.table.headings[column]
        samples = names.codes * (self.harvest_codes.max() + 1) + self.harvest_codes
        if not value_patterns.is_crossed(levels.codes[rows], samples[rows]):
            return False
        labels = [levels.labels[code] for code in np.unique(levels.codes[rows])]
        role, numbers = infer_extra_role(heading), value_patterns.parse_numeric_labels(labels)
        if not all(labels):
            return False
        if role == "measure" and numbers is not None:  # wells are acquired in any volume but 0
            is_acquired = is_acquisition_heading(heading) and numbers[0] > 0
            return not is_acquired and bool((numbers[1:] >= _MIN_SETTING_STEP * numbers[:-1]).all())
        if role == "name" and numbers is None:  # which `extract_stems` reads
            return False
        if role == "counts" and any(map(str.isdigit, "".join(labels))):
            return False
        return not value_patterns.are_replicate_labels(labels)

    def _is_single_harvest(self) -> bool:
        return len(np.unique(self.harvest_codes[self._get_cultured_rows()])) == 1

    def _extract_set_names(self, files: _Labels) -> _Labels | None:
        """Group `files` if they differ in a number such as a dose. The first names each group."""
        cultured = [
            files.labels[code] for code in np.unique(files.codes[self._get_cultured_rows()])
        ]
        cultured = [name for name in cultured if not is_number(name)]  # such as a row index
        if not any((numbers := value_patterns.find_set_numbers(cultured)).values()):
            return None
        first_names: dict[object, str] = {}

        def find_first_name(name: str) -> str:
            key = strip_numbers(strip_well_labels(name)), numbers.get(name)
            return first_names.setdefault(key, strip_extension(name))

        return _map_labels(files, find_first_name)

    def _get_cultured_rows(self) -> Bools:
        """Return the used rows after time 0, whose wells several conditions may share."""
        rows = self.used_rows & ~self.is_time_zero
        return rows if rows.any() else self.used_rows

    def _is_undeclared_factor(self, column: int, names: _Labels, levels: _Labels) -> bool:
        """Decide on a `column` that its heading does not make a factor. Raise if it is unclear."""
        role = infer_extra_role(self.table.headings[column])
        is_parallel = self._has_parallel_levels(names, levels)
        if is_parallel and (role in _LEVEL_ROLES or self._is_replicated(names, levels)):
            return True
        if role in ("remark", "unit") or not self.is_contrasted(names, levels):
            return False
        rows = self._get_cultured_rows()
        rows = rows & _find_mixed_conditions(names, levels, rows)[names.codes]
        coverage = self._compute_coverage(names, levels, rows)
        is_single_harvest = coverage["condition_harvests"].max() == 1
        well_counts = coverage["level"].value_counts() / self.rows_per_well
        labels = [levels.labels[code] for code in well_counts.index]
        numbers = value_patterns.parse_numeric_labels(
            [label for label in labels if not is_missing(label)]
        )
        if role == "measure":
            is_acquired = is_acquisition_heading(self.table.headings[column])
            is_set = numbers is None or (not is_acquired and value_patterns.is_setting(numbers))
            return is_set and (is_single_harvest or is_parallel)
        is_recurring = is_single_harvest and (well_counts <= 1).mean() < _MAX_SINGLE_LEVEL_FRACTION
        if numbers is not None and not is_recurring and value_patterns.is_measurement(numbers):
            # Rows that are numbered as replicates are wells of one unit, whatever else varies.
            has_replicates = any(
                self.table.find_column(k) is not None for k in vocabulary.REPLICATE
            )
            may_be_unit = is_single_harvest and role is None and not has_replicates
            return may_be_unit and value_patterns.are_numeric_identifiers(numbers)
        if is_single_harvest:
            return not value_patterns.are_well_labels(labels)
        return role != "name" and self._is_partial_factor(column, levels, coverage)

    def _is_partial_factor(self, column: int, levels: _Labels, coverage: pd.DataFrame) -> bool:
        """Decide on `levels` of which some have no time course, such as a dose at one harvest."""
        sporadic = coverage[~coverage["is_persistent"]]
        if sporadic.empty or coverage["level_harvests"].max() == 1:  # successive plates, or wells
            return False
        labels = [levels.labels[code] for code in sporadic["level"].unique()]
        if all(":" in label for label in labels) and value_patterns.are_well_labels(labels):
            return False  # times of acquisition, which would parse as ratios
        if any(labels) and value_patterns.are_doses(labels):
            return True
        is_rare = len(sporadic) <= (1 - _MIN_PERSISTENT_FRACTION) * len(coverage)
        max_rows = sporadic.groupby(["name", "level", "harvest"]).size().max()
        if not any(labels) or (
            is_rare and max_rows <= self.rows_per_well
        ):  # remarks on single wells
            return False
        name, listed = self.table.headings[column], format_truncated_list(map(repr, labels), 4)
        cause = (
            f"Wells of one harvest differ in {name!r}, but {listed} has no time course. If they "
            "were treated differently, they must not be pooled as replicates."
        )
        remedy = t"Give {Setting('factor', name)} to keep them apart, or {Setting('ignore', name)}."
        raise self.table.build_error(cause, remedy, column=column, code="columns.unclear_factor")

    def _has_parallel_levels(self, names: _Labels, levels: _Labels) -> bool:
        """Return whether several levels persist over the same period within one condition."""
        if 2 * len(levels.labels) > np.count_nonzero(self.used_rows):
            return False
        rows = _find_mixed_conditions(names, levels, self.used_rows)[names.codes] & self.used_rows
        if not (rows := rows & (~self.is_time_zero | self.is_time_zero.all())).any():
            return False
        coverage = self._compute_coverage(names, levels, rows)
        is_persistent = coverage["is_persistent"]
        spans = coverage[is_persistent].groupby(["name", "level"])["harvest"].agg(["min", "max"])
        spans = spans.sort_values("min")
        # A single common harvest may just be where one plate ended and the next began.
        previous_end = spans["max"].groupby("name").shift()
        is_parallel = (spans["min"] < previous_end) | (spans["max"] == previous_end)
        return bool(is_persistent.mean() >= _MIN_PERSISTENT_FRACTION and is_parallel.any())

    def _is_replicated(self, names: _Labels, levels: _Labels) -> bool:
        """Return whether levels have several wells per harvest, which measurements rarely do."""
        sample_count = np.unique([names.codes, levels.codes, self.harvest_codes], axis=1).shape[1]
        return len(self.harvest_codes) > _MIN_WELLS_PER_SAMPLE * self.rows_per_well * sample_count

    def _compute_coverage(self, names: _Labels, levels: _Labels, rows: Bools) -> pd.DataFrame:
        """Count, for each of `rows`, the harvests of its condition and of its level within that."""
        codes = {"name": names.codes, "level": levels.codes, "harvest": self.harvest_codes}
        frame = pd.DataFrame(codes)[rows]
        condition, level = frame.groupby("name"), frame.groupby(["name", "level"])["harvest"]
        condition_harvests = condition["harvest"].transform("nunique")
        level_harvests = level.transform("nunique")
        is_replicated = level.transform("size") > self.rows_per_well
        is_recurring = (level_harvests > 1) & (3 * level_harvests >= condition_harvests)
        return frame.assign(
            condition_harvests=condition_harvests,
            level_harvests=level_harvests,
            is_mixed=condition["level"].transform("nunique") > 1,
            is_persistent=is_replicated.where(condition_harvests == 1, is_recurring),
        )


def _find_mixed_conditions(names: _Labels, levels: _Labels, rows: Bools) -> Bools:
    """Return a mask of the conditions that have several `levels` within `rows`."""
    pairs = np.unique(names.codes[rows] * len(levels.labels) + levels.codes[rows])
    return np.bincount(pairs // len(levels.labels), minlength=len(names.labels)) > 1


def _map_labels(names: _Labels, transform: Callable[[str], str]) -> _Labels:
    return EncodedLabels.from_values(map(transform, names.labels)).take(names.codes)
