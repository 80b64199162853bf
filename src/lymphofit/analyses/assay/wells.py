"""The wells of an assay in one form, whether they come from event files or from a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lymphofit.analyses.assay import sampling
from lymphofit.analyses.assay.settings import DYE_LOW, STATISTICS
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.arrays import Bools, Floats, Ints
from lymphofit.counts import Experiment
from lymphofit.counts.cohorts import BACKGROUND_FRACTION, RESPONDER_STATISTICS, WELL_COLUMNS
from lymphofit.dye.indices import INTERVAL_COLUMNS
from lymphofit.errors import InputError
from lymphofit.metadata import design_columns, vocabulary
from lymphofit.metadata.covariates import BASE_CONDITION, join_covariates

UNSTIMULATED, UNLABELLED = "unstimulated", "unlabelled"  # the roles of wells
ASSUMED_EVENT_COUNT = 10_000  # of a well that is given as percentages
_MIN_EVENT_COUNT, _MIN_EVENT_RATIO = 100, 0.2  # a well below both has failed
_MIN_GENERATION_COUNT = sampling.TYPICAL_GENERATION + 1


@dataclass(frozen=True, eq=False)
class AssayWells:
    """The wells of one population.

    Attributes
    ----------
    table
        Each well's `file`, `condition`, `time`, `replicate`, `role` and `verdict`, its `events` and
        `cells`, and the `acquired_fraction` of those. An unknown number is NaN.
    fractions
        The fractions of cells, as `[well, generation]`; NaN where the generations are unknown.
    intervals
        By statistic, `[well, INTERVAL_COLUMNS]`. These cover the errors of measurement only.
    covariates
        A row for each condition.
    """

    table: pd.DataFrame
    fractions: Floats
    intervals: Mapping[str, Floats]
    covariates: pd.DataFrame

    @classmethod
    def from_counts(cls, counts: GenerationCounts) -> Self:
        samples = [well.sample for well in counts.assessed_wells]
        table = counts.wells[["file", *WELL_COLUMNS, "verdict", "events", "cells"]].assign(
            role=[
                UNLABELLED if sample.is_unlabelled else UNSTIMULATED if sample.is_control else ""
                for sample in samples
            ],
            acquired_fraction=(counts.wells["events"] / counts.wells["cells"]).fillna(1).clip(0, 1),
        )
        wells = pd.MultiIndex.from_frame(table[WELL_COLUMNS].fillna({"time": -1}))

        def locate_wells(rows: pd.DataFrame) -> Ints:
            return wells.get_indexer(
                pd.MultiIndex.from_frame(rows[WELL_COLUMNS].fillna({"time": -1}))
            )

        fractions = np.full((len(table), counts.last_generation + 1), np.nan)
        shares = counts.shares
        fractions[locate_wells(shares), shares["group"].to_numpy(int)] = shares["cells"]
        intervals = {name: np.full((len(table), 3), np.nan) for name in STATISTICS}
        for name, rows in counts.indices.groupby("statistic"):
            intervals[name][locate_wells(rows)] = rows[INTERVAL_COLUMNS]
        # A fit leaves tiny fractions where there is no divided event.
        is_empty = intervals[DYE_LOW][:, 0] * table["events"].to_numpy() < 0.5
        for name in (name for name, statistic in STATISTICS.items() if statistic.starts_at_zero):
            intervals[name][is_empty, :2] *= 0
        return cls(table, fractions, intervals, counts.sheet.covariates)

    @classmethod
    def from_experiment(cls, experiment: Experiment) -> Self:
        counts = experiment.counts
        counts = counts.assign(group=pd.to_numeric(counts["group"], errors="coerce"))
        counts = counts.dropna(subset="group")
        if counts["group"].nunique() < 2:
            cause = "The table has no cells per generation."
            remedy = "Give a column for each generation, from generation 0 on."
            raise InputError(cause, remedy, code="assay.no_generations", file=experiment.source)
        index = counts.groupby(WELL_COLUMNS, sort=False, dropna=False).ngroup().to_numpy()
        table = counts[WELL_COLUMNS].iloc[np.unique(index, return_index=True)[1]]
        cells = np.zeros((len(table), int(counts["group"].max()) + 1))
        cells[index, counts["group"].to_numpy(int)] = counts["count"]
        totals = cells.sum(axis=1)
        is_relative = table["condition"].isin(experiment.shares).to_numpy()
        table = table.reset_index(drop=True).assign(
            file=experiment.source,
            verdict=np.where(totals > 0, "ok", "too few events"),
            events=np.where(is_relative, np.nan, totals),
            role=lambda rows: rows["condition"].map(_read_roles(experiment.covariates)),
            cells=lambda rows: rows["events"],
            acquired_fraction=1.0,
        )
        fractions = cells / np.where(totals > 0, totals, np.nan)[:, None]
        intervals = _estimate_intervals(fractions, table["events"].to_numpy())
        return cls(table, fractions, intervals, experiment.covariates)

    def __getitem__(self, rows: Bools | Ints) -> AssayWells:
        table = self.table.iloc[rows].reset_index(drop=True)
        intervals = {name: values[rows] for name, values in self.intervals.items()}
        covariates = self.covariates.reindex(table["condition"].unique()).rename_axis("condition")
        return AssayWells(table, self.fractions[rows], intervals, covariates)

    def get_estimates(self, statistic: str) -> Floats:
        return self.intervals[statistic][:, 0]

    @property
    def is_measured(self) -> Bools:
        """Whether each well has at least its dye-low fraction."""
        return ~np.isnan(self.get_estimates(DYE_LOW))

    @property
    def is_usable(self) -> Bools:
        """Whether each well is measured, and has not failed with far fewer events than the rest."""
        events = self.table["events"]
        minimum = min(_MIN_EVENT_COUNT, _MIN_EVENT_RATIO * events.fillna(0).median())
        return self.is_measured & ~(events < minimum).to_numpy()

    @cached_property
    def rows_by_condition(self) -> dict[str, Ints]:
        return self.table.groupby("condition", sort=False).indices

    @cached_property
    def events(self) -> Floats:
        """`[well, generation]`. Unresolved divided cells are put in a typical generation."""
        fractions = _pad_generations(np.nan_to_num(self.fractions))
        is_unresolved, dye_low = np.isnan(self.fractions[:, 0]), self.get_estimates(DYE_LOW)
        fractions[is_unresolved, 0] = 1 - dye_low[is_unresolved]
        fractions[is_unresolved, sampling.TYPICAL_GENERATION] = dye_low[is_unresolved]
        return fractions * self.table[["events"]].fillna(ASSUMED_EVENT_COUNT).to_numpy(float)

    @cached_property
    def clone_sizes(self) -> Floats:
        acquired = self.table["acquired_fraction"].to_numpy(float)
        return sampling.compute_clone_sizes(acquired, self.events.shape[1])

    @property
    def clone_counts(self) -> Floats:
        """The number of independent precursors behind each well's divided events."""
        return (self.events / self.clone_sizes)[:, 1:].sum(axis=1)

    def tabulate_counts(self) -> pd.DataFrame:
        """Return the tidy table of divided events, in which copies of wells can be found.

        Generation 0 is omitted: with a fixed number of events, rare responses would match by it.
        """
        divided = self.events[:, 1:]
        rows, groups = np.indices(divided.shape).reshape(2, -1)
        table = self.table[WELL_COLUMNS].iloc[rows].fillna({"time": 1})
        table = table.assign(group=groups + 1, count=divided.ravel())
        return table.reset_index(drop=True)

    def tabulate_indices(self) -> pd.DataFrame:
        """Return a row for each measured well and statistic, with the well's covariates."""
        rows = np.flatnonzero(self.is_measured)
        wells = self.table.iloc[rows.repeat(len(STATISTICS))][["file", *WELL_COLUMNS, "role"]]
        reserved = ["role", "population", "file", BASE_CONDITION, "statistic", *INTERVAL_COLUMNS]
        table = join_covariates(wells, self.covariates.drop(columns=reserved, errors="ignore"))
        table = table.reset_index(drop=True).assign(statistic=[*STATISTICS] * len(rows))
        intervals = np.stack([self.intervals[name][rows] for name in STATISTICS], axis=1)
        table[INTERVAL_COLUMNS] = intervals.reshape(-1, len(INTERVAL_COLUMNS))
        return table


def _pad_generations(values: Floats) -> Floats:
    return np.pad(values, ((0, 0), (0, max(_MIN_GENERATION_COUNT - values.shape[1], 0))))


def _read_roles(covariates: pd.DataFrame) -> pd.Series:
    """Return each condition's role, from its column `role` or else from its labels."""

    def find_role(labels: pd.Series) -> str:
        if role := vocabulary.parse_sheet_role(vocabulary.normalise_word(labels.get("role", ""))):
            return UNLABELLED if role == UNLABELLED else UNSTIMULATED
        return UNSTIMULATED if vocabulary.has_unstimulated_label(str(labels.name)) else ""

    labels = covariates.apply(design_columns.normalise_labels).rename(columns=str.casefold)
    return pd.Series({name: find_role(row) for name, row in labels.iterrows()})


def _estimate_intervals(fractions: Floats, event_counts: Floats) -> dict[str, Floats]:
    """Return the statistics of each well, with the counting error where its events are known."""
    intervals = {name: np.full((len(fractions), 3), np.nan) for name in STATISTICS}
    for name, values in sampling.compute_statistics(fractions).items():
        is_undivided = fractions[:, 0] > 1 - BACKGROUND_FRACTION
        intervals[name][:, 0] = np.where(
            is_undivided & (name in RESPONDER_STATISTICS), np.nan, values
        )
    for row in np.flatnonzero(event_counts > 0):
        events = _pad_generations(fractions[[row]] * event_counts[row])
        draws = sampling.draw_events(events, np.ones_like(events), events, np.random.default_rng(0))
        for name, values in sampling.compute_statistics(draws[:, 0]).items():
            intervals[name][row] = sampling.summarise_draws(intervals[name][row, 0], values)
    return intervals
