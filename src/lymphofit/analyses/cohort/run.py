"""The entry point of `cohort`."""

from os import PathLike

import numpy as np
import pandas as pd

from lymphofit.analyses.cohort.result import Cohort
from lymphofit.counts import read_experiment
from lymphofit.counts.cohorts import (
    ABSOLUTE_STATISTICS,
    HARVEST_COLUMNS,
    WELL_COLUMNS,
    compute_well_statistics,
)
from lymphofit.counts.plausibility import validate_times_are_hours
from lymphofit.counts.summary import describe_experiment
from lymphofit.errors import InputError
from lymphofit.findings import Finding
from lymphofit.metadata.overrides import ColumnNames


def cohort(
    data: str | PathLike[str] | pd.DataFrame, *, ignore: ColumnNames = (), factor: ColumnNames = ()
) -> Cohort:
    """Summarise survival and division without a model.

    Parameters
    ----------
    data
        Cells per generation, in any layout that `read_counts` accepts.
    ignore, factor
        Columns to pool across, and columns to keep apart, as for `read_experiment`.

    Returns
    -------
    Cohort
        The statistics of each well and harvest, and each condition's trend.
    """
    experiment = read_experiment(data, ignore=ignore, factor=factor)
    validate_times_are_hours(counts := experiment.frame)
    source = counts.attrs["source"]
    notes = describe_experiment(experiment)
    counts = counts[pd.to_numeric(counts["group"], errors="coerce").notna()]
    if counts.empty:
        cause = "No group is a generation."
        remedy = "Cohorts need cells per generation, numbered from 0."
        raise InputError(cause, remedy, code="cohort.no_generations", file=source)
    counts = counts.astype({"group": int})
    # A blank is not a zero: a well must have every generation up to its harvest's last.
    sizes = counts.groupby(WELL_COLUMNS, sort=False)["group"].transform("size")
    is_complete = sizes == counts.groupby(HARVEST_COLUMNS, sort=False)["group"].transform("max") + 1
    if not is_complete.any():
        cause = "Every well lacks a generation."
        remedy = "Number them from 0 (undivided), and write 0 where there were no cells."
        raise InputError(cause, remedy, code="cohort.no_complete_well", file=source)
    if incomplete_count := len(counts[~is_complete].drop_duplicates(WELL_COLUMNS)):
        notes.append(Finding("cohort.incomplete_wells", "note", count=incomplete_count))
    wells = compute_well_statistics(counts[is_complete])
    if (is_relative := wells["condition"].isin(experiment.shares)).any():
        notes.append(Finding("cohort.relative_counts", "note"))
        wells.loc[is_relative, ABSOLUTE_STATISTICS] = np.nan
    wells = wells.drop(columns=ABSOLUTE_STATISTICS) if is_relative.all() else wells
    return Cohort(wells, source, tuple(notes))
