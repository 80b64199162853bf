"""The `Experiment`: the counts of its wells, and the covariates of its conditions."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec import Struct, structs

from lymphofit.arrays import Bools
from lymphofit.errors import InputError, find_name, format_name, format_truncated_list
from lymphofit.files.tables import Omission
from lymphofit.metadata.count_units import RELATIVE_UNIT_TOTALS
from lymphofit.metadata.covariates import (
    NO_COVARIATES,
    get_covariate,
    join_covariates,
)
from lymphofit.metadata.vocabulary import COUNT_UNIT

Name = str | int | float  # conditions are often named by a dose
POOLED = "pooled"  # the key in a tidy table's `attrs` of the pooled generation by condition
_TIME_TOLERANCE = 0.005  # hours; a time may be typed as it is displayed, to two decimals


class Wells(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A selection of the wells that match every attribute that is not None.

    Attributes
    ----------
    condition, replicate
        Names, in any letter case.
    time
        The harvest time, in hours.
    """

    condition: Name | None = None
    time: float | None = None
    replicate: Name | None = None

    def __str__(self) -> str:
        items = structs.asdict(self).items()
        return ", ".join(f"{key} {format_name(value)}" for key, value in items if value is not None)


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """Counts with the covariates of their conditions, as `read_experiment` returns them.

    Attributes
    ----------
    counts
        The tidy table: condition, time, replicate, group and count.
    covariates
        A row for each condition, and a column for each covariate, such as donor, dose or file.
    source, notes
        The file's name, and what was converted or omitted on reading it.
    units
        "percent", "fraction", "events" or "cells", for each condition whose unit is known.
    pooled
        The conditions whose last generation was labelled like "7+".
    unmeasured
        The rows of the design table that have no counts.
    origins
        For each condition, the index of its source among those joined, and its name there.
    files
        The paths that were read, which no result may overwrite.
    pooled_columns
        The headings of the labels across which wells were pooled, other than the replicate.
    omissions
        What was left out on reading, each with its `reason`, `size` and `note`.
    """

    counts: pd.DataFrame
    covariates: pd.DataFrame = field(default_factory=lambda: NO_COVARIATES)
    source: str = ""
    notes: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    pooled: frozenset[str] = frozenset()
    unmeasured: pd.DataFrame = field(default_factory=lambda: NO_COVARIATES)
    origins: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    pooled_columns: tuple[str, ...] = ()
    omissions: tuple[Omission, ...] = ()

    def __post_init__(self) -> None:
        """Restrict the other fields to the conditions that `counts` holds."""
        names = self.conditions
        counts = self.counts.copy(deep=False)
        counts.attrs = {"source": self.source, "notes": self.notes}
        vars(self).update(  # bypasses the frozen setattr
            counts=counts,
            covariates=self.covariates.reindex(pd.Index(names, name="condition")),
            units={name: self.units[name] for name in names if name in self.units},
            pooled=frozenset(self.pooled).intersection(names),
            origins={name: self.origins.get(name, (0, name)) for name in names},
        )

    @cached_property
    def conditions(self) -> list[str]:
        """The names of the conditions, in the order of `counts`."""
        return self.counts["condition"].unique().tolist()

    @property
    def shares(self) -> frozenset[str]:
        """The conditions whose counts are fractions of each well, not numbers of cells."""
        return frozenset(name for name, unit in self.units.items() if unit in RELATIVE_UNIT_TOTALS)

    @property
    def table(self) -> pd.DataFrame:
        """The counts with a column for each covariate. Apply `label_pooled` before writing it."""
        table = join_covariates(self.counts, self.covariates)
        if self.units:
            table = table.assign(**{COUNT_UNIT: table["condition"].map(self.units)})
        return mark_pooled(table, self.pooled)

    @property
    def frame(self) -> pd.DataFrame:
        """The counts with the other fields in `attrs`, which pandas keeps through filtering."""
        frame = (mark_pooled(self.counts, self.pooled) if self.pooled else self.counts).copy()
        covariates = {name: column.dropna().to_dict() for name, column in self.covariates.items()}
        files = [str(path) for path in self.files]
        attrs = {"covariates": covariates, "units": dict(self.units), "files": files}
        attrs |= {"pooled_columns": self.pooled_columns, "omissions": self.omissions}
        frame.attrs |= {key: value for key, value in attrs.items() if value}
        return frame

    def covariate(self, name: str) -> pd.Series:
        """Return one column of `covariates`.

        Parameters
        ----------
        name
            The column's heading, in any letter case. "condition" gives each condition's name as
            typed, before a donor or a file was appended.

        Returns
        -------
        pandas.Series
            The values, indexed by condition.
        """
        return get_covariate(self.covariates, name)

    def only(self, conditions: Iterable[Name]) -> Experiment:
        """Select conditions.

        Parameters
        ----------
        conditions
            Their names, in any letter case.

        Returns
        -------
        Experiment
            A copy with only those conditions, in their original order.
        """
        names = [find_name("condition", name, self.origins) for name in conditions]
        return replace(self, counts=self.counts[self.counts["condition"].isin(names)])

    def without(self, exclusions: Iterable[Wells]) -> Experiment:
        """Exclude wells.

        Parameters
        ----------
        exclusions
            Selections, each of which must match at least one well.

        Returns
        -------
        Experiment
            A copy without the selected wells.
        """
        if not (masks := [self._select_rows(wells) for wells in exclusions]):
            return self
        if (is_excluded := np.any(masks, axis=0)).all():
            cause = "Every well is excluded."
            raise InputError(cause, "Exclude fewer.", code="counts.all_excluded")
        return replace(self, counts=self.counts[~is_excluded])

    def __repr__(self) -> str:
        well_count = len(self.counts[["condition", "time", "replicate"]].drop_duplicates())
        summary = f"{well_count:,} wells of {format_truncated_list(self.conditions)}."
        return " ".join([f"{self.source or 'Experiment'}:", summary, *self.notes])

    def _repr_html_(self) -> str:
        table = "" if self.covariates.empty else self.covariates.to_html(na_rep="", max_rows=20)
        return f"<p>{escape(repr(self))}</p>{table}"

    def _select_rows(self, wells: Wells) -> Bools:
        mask = np.ones(len(self.counts), bool)
        for column in ("condition", "replicate"):
            if (name := getattr(wells, column)) is not None:
                labels = self.counts[column].astype(str)
                mask &= labels.eq(find_name(column, name, list(labels.unique()))).to_numpy()
        if wells.time is not None:
            mask &= np.isclose(self.counts["time"], wells.time, rtol=0, atol=_TIME_TOLERANCE)
        if not mask.any():
            cause = f"No well matches the exclusion of {wells}."
            raise InputError(cause, "Check its time and replicate.", code="counts.no_such_well")
        return mask


def mark_pooled(table: pd.DataFrame, conditions: Collection[str] | None = None) -> pd.DataFrame:
    """Copy the tidy `table`, noting in `attrs` that `conditions` (or all) pool a last generation.

    The generation is recorded too, so that the mark lapses if its rows are filtered out.
    """
    marked = table.copy(deep=False)
    if conditions is not None:
        table = table[table["condition"].isin(conditions)]
    pooled = _get_generations(table).groupby(table["condition"], sort=False).max().dropna()
    if len(pooled):
        marked.attrs = marked.attrs | {POOLED: pooled.astype(int).to_dict()}
    return marked


def label_pooled(table: pd.DataFrame) -> pd.DataFrame:
    """Return a marked `table` for writing to a file: `group` is 7+ where generation 7 is pooled."""
    if POOLED not in table.attrs:
        return table
    is_pooled = _get_generations(table) == table["condition"].map(table.attrs[POOLED])
    labels = table["group"].astype(str)
    return table.assign(group=labels.mask(is_pooled, labels + "+"))


def _get_generations(table: pd.DataFrame) -> pd.Series:
    return pd.to_numeric(table["group"], errors="coerce")
