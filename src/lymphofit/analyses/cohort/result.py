"""The result of `cohort`, and its findings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lymphofit.analyses.cohort.messages import MESSAGES
from lymphofit.counts.cohorts import HARVEST_COLUMNS, STATISTICS, Trend, fit_trend
from lymphofit.findings import Finding
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

COLUMN_TITLES = {
    "condition": "Condition",
    "time": "Time (h)",
    "wells": "Wells",
    "first_division": "Mean time to first division (h)",
    "division_time": "Division time (h)",
    "destiny": "Destiny (divisions)",
} | {name: statistic.title for name, statistic in STATISTICS.items()}
_MAX_POOLED_FRACTION = 0.1  # more of a well's cells in the last generation can bias its statistics


@dataclass(frozen=True, repr=False, eq=False)
class Cohort(Result):
    """Model-free statistics of survival and division.

    Attributes
    ----------
    wells
        Each well's statistics, and the fraction of its cells in the last generation.
    means
        Each statistic's mean over the replicates, and its standard error (`_sem`).
    trends
        Each condition's `first_division`, `division_time` and `destiny`; NaN where the harvests
        do not determine one.
    verdict
        The findings, as text.
    source
        The name of the file that held the counts.
    input_findings
        What was noted or excluded when they were read.
    """

    wells: pd.DataFrame
    source: str = ""
    input_findings: tuple[Finding, ...] = ()

    @cached_property
    def means(self) -> pd.DataFrame:
        harvests = self.wells.groupby(HARVEST_COLUMNS, sort=False, dropna=False)
        values = harvests[[name for name in STATISTICS if name in self.wells]]
        parts = [harvests.size().rename("wells"), values.mean(), values.sem().add_suffix("_sem")]
        means = pd.concat(parts, axis=1).reset_index()
        order = np.lexsort([means["time"], means["condition"].factorize()[0]])
        return means.iloc[order].reset_index(drop=True)

    @cached_property
    def trends(self) -> pd.DataFrame:
        means = self.means.dropna(subset="mean_division")
        times, divisions = means["time"].to_numpy(), means["mean_division"].to_numpy()
        indices = means.groupby("condition", sort=False).indices
        fits = [(name, *fit_trend(times[rows], divisions[rows])) for name, rows in indices.items()]
        return pd.DataFrame(fits, columns=["condition", *Trend._fields])

    @cached_property
    def verdict(self) -> Verdict:
        findings = [*self.check_pooling(), *self.input_findings]
        if hours := self.trends["division_time"].dropna().round(1).tolist():
            extremes = sorted({min(hours), max(hours)})
            findings.insert(0, Finding("cohort.division_time", "answer", hours=extremes))
        return build_verdict(summarise_course(self.means), findings, MESSAGES)

    def check_pooling(self) -> Iterator[Finding]:
        """Yield a warning if the last generation is large enough to bias the statistics."""
        wells = self.wells[self.wells["last_generation_share"] > _MAX_POOLED_FRACTION]
        if names := wells["condition"].unique().tolist():
            top = float(wells["last_generation_share"].max())
            yield Finding("cohort.large_last_generation", "warning", fraction=top, conditions=names)

    def build_summary_table(self) -> pd.DataFrame:
        has_trend = self.trends["division_time"].notna().any()
        columns = [*HARVEST_COLUMNS, "mean_division", "fraction_divided"]
        return (self.trends if has_trend else self.means[columns]).rename(columns=COLUMN_TITLES)


def summarise_course(means: pd.DataFrame) -> Iterator[Finding]:
    """Yield each condition's highest mean division number, and its final surviving fraction."""
    divisions = means.groupby("condition", sort=False)["mean_division"].max().dropna().to_dict()
    if not divisions:
        yield Finding("cohort.no_cells", "answer")
        return
    is_course = bool(means["condition"].duplicated().any())
    yield Finding("cohort.division", "answer", divisions=divisions, is_time_course=is_course)
    if "total_cohort" in means:
        cohorts = means.pivot_table("total_cohort", "time", "condition", sort=False).dropna()
        if len(cohorts := cohorts.sort_index()) > 1 and (cohorts.iloc[0] > 0).all():
            start, end = cohorts.index[[0, -1]].tolist()
            fractions = (cohorts.iloc[-1] / cohorts.iloc[0]).to_dict()
            yield Finding("cohort.survival", "answer", fractions=fractions, start=start, end=end)
    if is_course:
        yield Finding("cohort.no_intervals", "answer")
