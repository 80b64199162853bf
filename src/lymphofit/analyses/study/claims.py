"""Which results of a study the verdict claims, in what order, and with what caveats."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.multifit.measures import Measure
from lymphofit.analyses.study.messages import Claim
from lymphofit.findings import Finding
from lymphofit.metadata.design_columns import pluralise_heading
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

_MAX_CLAIM_COUNT, _MAX_POSSIBLE_COUNT = 5, 2
_MAX_UNDETERMINED_FRACTION = 0.15  # of the cultures; more are reported
_RECOMMENDED_UNIT_COUNT = 3


@dataclass(frozen=True)
class ClaimSelector:
    """Selects rows of `results`. The fields are those of `StudyResult`."""

    settings: ContrastSettings
    measures: Mapping[str, Measure]
    results: pd.DataFrame
    cultures: pd.DataFrame

    @property
    def is_single_experiment(self) -> bool:
        return bool((self.results["units"] == 1).any())

    @property
    def cluster_column(self) -> str:
        """The column whose values, such as days, replace the units as evidence in any row."""
        return max(self.results.get("cluster_column", [""]))

    @property
    def evidence_noun(self) -> str:
        """The independent units in the plural, such as "mice" or "days"."""
        return pluralise_heading(self.cluster_column or self.settings.unit or "culture")

    @property
    def notable_rows(self) -> pd.DataFrame:
        """The rows of the timers and the responding fraction, and any other significant row."""
        return self.results[self._is_major | (self.results["p_adjusted"] < SIGNIFICANCE_LEVEL)]

    @cached_property
    def claimed_rows(self) -> pd.DataFrame:
        """The significant `_citable_rows`: major ones first, then by their limit nearest to 1."""
        rows = self._citable_rows[self._citable_rows["p_adjusted"] < SIGNIFICANCE_LEVEL]
        with np.errstate(divide="ignore"):
            min_change = np.maximum(np.log(rows["lower"]), -np.log(rows["upper"]))
        rows = rows.assign(min_change=min_change.fillna(-np.inf))
        return rows.sort_values(["is_major", "min_change"], ascending=False, kind="stable")

    def collect_findings(self) -> list[Finding]:
        """Return the headline, then the other answers, then the caveats."""
        keys = ["parameter", "increases", *(["level"] if self.settings.by else [])]
        # A change that recurs in several strata is claimed once, where it is most certain.
        changes = [rows for _, rows in self.claimed_rows.groupby(keys, sort=False)]
        count = max(1, min(_MAX_CLAIM_COUNT, sum(rows["is_major"].all() for rows in changes)))
        claims, bump_rows = [self._report_change(rows) for rows in changes[:count]], self._bump_rows
        bumps = [Finding("study.bump", "answer", **row) for row in self._extract_claims(bump_rows)]
        findings = claims + bumps if self.claimed_rows["is_major"].any() else bumps + claims
        levels = self.results["level"].unique().tolist()
        if not findings:
            unit_count = None if self.is_single_experiment else self.cultures["unit"].nunique()
            values = {"settings": self.settings, "levels": levels, "unit_count": unit_count}
            if cluster_column := self.cluster_column:
                values |= {
                    "cluster_column": cluster_column,
                    "unit_count": int(self.results["units"].max()),
                }
            findings.append(Finding("study.no_change", "answer", **values))
        if others := [next(self._extract_claims(rows)) for rows in changes[count:]]:
            values = {"claims": others, "names_levels": bool(self.settings.by) and len(levels) > 1}
            findings.append(Finding("study.other_changes", "answer", **values))
        findings += *self._check_unclaimed_rows(), *self._report_bounds(), *self._check_units()
        return [*findings, *self._check_ec50(), *self._check_undetermined()]

    @cached_property
    def _is_major(self) -> pd.Series:
        return self.results["parameter"].map(lambda name: self.measures[name].weight == 1)

    @property
    def _has_bump(self) -> pd.Series:
        """Whether one dose differs from the lowest, after Bonferroni's correction over all rows."""
        return self.results["bump_p"] * len(self.results) < SIGNIFICANCE_LEVEL

    @cached_property
    def _citable_rows(self) -> pd.DataFrame:
        """The rows that a claim may cite, each with the `ratio`, `lower` and `upper` to quote.

        A trend's p is not that of any one ratio. It is cited with a dose whose limits exclude 1 in
        its direction: the top dose, or else `bump_dose`. With no usable ratio, it is cited alone.
        """
        rows = self.results.assign(is_major=self._is_major)
        if self.settings.by:
            return rows.assign(increases=rows["ratio"] > 1, has_values=True)
        increases = rows["trend"] > 1
        top_agrees = (rows["lower"] > 1).where(increases, rows["upper"] < 1)
        bump_agrees = (rows["bump_lower"] > 1).where(increases, rows["bump_upper"] < 1)
        unbounded = (rows["lower"] == 0) & (rows["upper"] == np.inf)
        trend_only = unbounded & (rows["bump_p"] == 1) | rows["ratio"].isna()
        # A trend that the top dose reverses or cancels is reported as a bump.
        reverses = ~unbounded & ((rows["trend"] - 1) * (rows["ratio"] - 1) < 0)
        disjoint = (rows["bump_lower"] > rows["upper"]) | (rows["bump_upper"] < rows["lower"])
        cites_bump = bump_agrees & ~(top_agrees | trend_only | reverses | disjoint & self._has_bump)
        doses = rows["level"].astype(float)
        rows = rows.assign(increases=increases, has_values=top_agrees, dose=doses)
        for column in ("dose", "ratio", "lower", "upper"):
            rows[column] = rows[column].where(top_agrees, rows[f"bump_{column}"].where(cites_bump))
        return rows[top_agrees | cites_bump | trend_only]

    @cached_property
    def _bump_rows(self) -> pd.DataFrame:
        """The rows in which one dose differs with no established trend, with that dose's ratio."""
        if not self.settings.dose:
            return self.results[:0]
        is_unclaimed = ~self.results.index.isin(self.claimed_rows.index)
        rows = self.results[self._is_major & self._has_bump & is_unclaimed]
        bumps = {name: rows[f"bump_{name}"] for name in ("dose", "ratio", "lower", "upper")}
        return rows.assign(**bumps, increases=rows["bump_ratio"] > 1, has_values=False)

    def _extract_claims(self, rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """Yield the fields of a `Claim` for each of `rows`."""
        for row in rows.filter(Claim._fields).to_dict("records"):
            if self.settings.dose:
                doses = self.cultures.loc[self.cultures["within"] == row["within"], "position"]
                row["is_top_dose"] = bool(np.isclose(row["dose"], doses.max(), atol=0))
            yield row | {"settings": self.settings, "measure": self.measures[row["parameter"]]}

    def _report_change(self, rows: pd.DataFrame) -> Finding:
        values = next(self._extract_claims(rows)) | {"other_strata": rows["within"].tolist()[1:]}
        if self.settings.dose:
            return Finding("study.dose_trend", "answer", **values)
        levels = self.cultures["level"].unique().tolist()
        return Finding("study.group_difference", "answer", levels=levels, **values)

    def _check_unclaimed_rows(self) -> Iterator[Finding]:
        """Report changes that are significant only unadjusted, and trends that no dose confirms."""
        rows = self._citable_rows.drop(self._bump_rows.index, errors="ignore")
        rows = rows.query(f"is_major and p < {SIGNIFICANCE_LEVEL} <= p_adjusted")
        for values in self._extract_claims(rows.nsmallest(_MAX_POSSIBLE_COUNT, "p")):
            yield Finding("study.possible_change", "answer", test_count=len(self.results), **values)
        rows = self.results.drop([*self.claimed_rows.index, *self._bump_rows.index])
        if trends := [
            (self.measures[row.parameter].label, row.within, row.p_adjusted)
            for row in rows[rows["p_adjusted"] < SIGNIFICANCE_LEVEL].itertuples()
        ]:
            values = {"settings": self.settings, "trends": trends}
            yield Finding("study.unconfirmed_trends", "answer", **values)

    def _report_bounds(self) -> Iterator[Finding]:
        """Report the largest relative change within the limits of each unchanged major measure."""
        change = np.maximum(self.results["upper"] - 1, 1 - self.results["lower"])
        p = self.results.filter(["p", "bump_p"]).min(axis=1)
        rows = self.results.assign(change=change, p=p)[self._is_major]
        groups = rows.groupby("parameter", sort=False)
        rows = groups.agg(p=("p", "min"), change=("change", "max"), contrasts=("p", "size"))
        rows = rows[rows["contrasts"] == rows["contrasts"].max()]  # tested in every contrast
        changes = rows.query(f"p >= {SIGNIFICANCE_LEVEL} and change < 1")["change"]
        if bounds := [(self.measures[name].label, change) for name, change in changes.items()]:
            yield Finding("study.change_bounds", "answer", max_changes=bounds)

    def _check_units(self) -> Iterator[Finding]:
        if self.is_single_experiment:
            yield Finding("study.single_experiment", "answer")
            return
        rows = self.results[self._is_major].query(f"units < {_RECOMMENDED_UNIT_COUNT}")
        if not rows.empty:
            values = rows.filter(["cluster_column"]).iloc[0].to_dict()
            yield Finding("study.few_units", "warning", settings=self.settings, **values)

    def _check_ec50(self) -> Iterator[Finding]:
        """Report why the first claimed trend has no EC50."""
        if self.settings.by or self.claimed_rows.empty:
            return
        row = next(self.claimed_rows.itertuples())
        label, unit = self.measures[row.parameter].label, self.settings.dose_unit
        if np.isnan(row.steepness):
            yield Finding("study.ec50_few_doses", "note")
        elif np.isnan(row.midpoint):
            yield Finding("study.ec50_not_monotonic", "note", label=label)
        elif np.isnan(row.ec50):
            limits = {"lower": row.ec50_lower, "upper": row.ec50_upper}
            yield Finding("study.ec50_undetermined", "note", label=label, unit=unit, **limits)

    def _check_undetermined(self) -> Iterator[Finding]:
        for name, rows in self.results[self._is_major].groupby("parameter", sort=False):
            row = max(rows.itertuples(), key=lambda row: row.undetermined / row.cultures)
            if row.undetermined > _MAX_UNDETERMINED_FRACTION * row.cultures:
                values = {"label": self.measures[name].label, "within": row.within}
                values |= {"count": row.undetermined, "total": row.cultures}
                values["is_unbounded"] = row.lower == 0 and row.upper == np.inf
                yield Finding("study.undetermined", "note", settings=self.settings, **values)
