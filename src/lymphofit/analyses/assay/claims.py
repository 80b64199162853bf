"""The findings of an assay, in the order in which its verdict states them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.harvest import Harvest
from lymphofit.analyses.assay.settings import DYE_LOW, ResponderRule
from lymphofit.analyses.assay.wells import UNSTIMULATED
from lymphofit.findings import Finding
from lymphofit.metadata.doses import split_dose_heading
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

type _Row = Mapping[str, Any]
_STRATUM_KEYS = ["population", "time", "within"]
_MAX_ANSWER_COUNT = 6  # of each kind; the tables hold the rest
_BUMP_SIGNIFICANCE_LEVEL = 0.005  # for a change at one dose without a trend
_MAX_LISTED_LEVEL_COUNT = 3
_OBVIOUS_DYE_LOW = 0.5  # one experiment whose wells all exceed this does not ask who responds


@dataclass(frozen=True, eq=False)
class ClaimSelector:
    """Selects findings from the full tables of an `AssayResult`."""

    settings: ContrastSettings
    harvests: Sequence[Harvest]
    statistic: str
    rule: ResponderRule
    results: pd.DataFrame
    responses: pd.DataFrame
    means: pd.DataFrame
    titrations: pd.DataFrame
    population_count: int  # including any that could not be counted

    def collect_findings(self, subsets: Sequence[Finding]) -> list[Finding]:
        """Return the headline's finding, then the others, among which are `subsets`."""
        if not self.harvests:
            return [Finding("assay.nothing_measured", "answer")]
        tests, calls = list(self._report_tests()), list(self._report_calls())
        comparisons = [*tests, *calls] if self._compares_groups else [*calls, *tests]
        answers = [*comparisons, *subsets] if tests else [*subsets, *calls]
        if not tests and not (calls and self.settings.unit):
            answers[len(subsets) : len(subsets)] = self._report_levels()
        designs = (item for harvest in self.harvests for item in harvest.design.findings)
        return [
            *answers,
            *designs,
            *self._check_controls(),
            *self._describe_methods(bool(calls)),
        ]

    @cached_property
    def _is_recall(self) -> bool:
        return all(harvest.is_recall for harvest in self.harvests)

    @cached_property
    def _compares_groups(self) -> bool:
        """Whether the levels are compared with a stimulated control, and so are not the stimuli."""
        designs = (harvest.design for harvest in self.harvests)
        return any(design.contrasts and not design.is_control_background for design in designs)

    @cached_property
    def _primary_rows(self) -> list[_Row]:
        rows = self.results.to_dict("records")
        return [row for row in rows if row["parameter"] == self.statistic]

    def _describe_context(self, row: _Row) -> dict[str, Any]:
        """Return what tells the stratum of `row` from the others."""
        has_times = len({str(harvest.time) for harvest in self.harvests}) > 1
        return {
            "population": row["population"] if self.population_count > 1 else "",
            "time": row["time"] if has_times else None,
            "within": row["within"],
            "heading": self.settings.within or "",
        }

    def _select_stratum(self, table: pd.DataFrame, row: _Row) -> pd.DataFrame:
        if table.empty:
            return table
        is_time = (table["time"] == row["time"]) | table["time"].isna()
        is_stratum = (table["population"] == row["population"]) & (table["within"] == row["within"])
        return table[is_time & is_stratum]

    def _find_means(self, row: _Row, parameter: str) -> pd.DataFrame:
        means = self._select_stratum(self.means, row)
        return means[means["parameter"] == parameter]

    def _report_tests(self) -> Iterator[Finding]:
        rows = self._primary_rows
        significant = [row for row in rows if row["p_adjusted"] < SIGNIFICANCE_LEVEL]
        others = [row for row in rows if not row["p_adjusted"] < SIGNIFICANCE_LEVEL]
        others.sort(key=lambda row: np.nan_to_num(row["p"], nan=1))
        for row in [*significant, *others][:_MAX_ANSWER_COUNT]:
            yield self._report_test(row)
            if self.settings.dose and row["p_adjusted"] < SIGNIFICANCE_LEVEL:
                yield from self._report_reversal(row)
        if len(rows) > _MAX_ANSWER_COUNT:
            counts = {"count": len(rows), "significant_count": len(significant)}
            yield Finding("assay.more_tests", "answer", **counts, is_dose=bool(self.settings.dose))
        if others:
            yield from self._report_other_changes(others)

    def _name_levels(self, row: _Row) -> pd.Series:
        means = self._find_means(row, row["parameter"])
        return means.drop_duplicates("position").set_index("position")["level"]

    def _describe_test(self, row: _Row) -> dict[str, Any]:
        levels = self._name_levels(row)
        values = {key: row[key] for key in ("p", "p_adjusted", "value", "control_value")}
        values |= {key: row[key] for key in ("value_is", "control_is", "error_source")}
        values |= {
            "context": self._describe_context(row),
            "statistic": row["parameter"],
            "column": split_dose_heading(self.settings.column)[0],
            "level": levels[row["position"]],
            "control": levels.iloc[0],
            "ratio": [row["ratio"], row["lower"], row["upper"]],
            "units": [int(row["units"]), self.settings.units_noun],
            "is_dose": bool(self.settings.dose),
            "is_adjusted": len(self._primary_rows) > 1 or row["parameter"] != self.statistic,
        }
        means = self._find_means(row, row["parameter"]).set_index("position")["estimate"]
        for key, mean in ("value", means[row["position"]]), ("control_value", means.iloc[0]):
            is_limit = values[f"{key.removesuffix('_value')}_is"]
            values[key] = values[key] if is_limit else mean  # as in the tables and figures
        suppressions = self._find_means(row, "percent_suppression")
        top = suppressions[suppressions["position"] == row["position"]]
        values["suppression"] = top[["estimate", "lower", "upper"]].to_numpy().ravel().tolist()
        return values

    def _report_test(self, row: _Row) -> Finding:
        values = self._describe_test(row)
        is_significant = row["p_adjusted"] < SIGNIFICANCE_LEVEL
        if np.isnan(row["p"]):
            return Finding("assay.untested", "answer", **values)
        if not self.settings.dose:
            return Finding(
                "assay.difference" if is_significant else "assay.no_difference", "answer", **values
            )
        if not is_significant:
            return Finding("assay.no_trend", "answer", **values)
        titrations = self._select_stratum(self.titrations, row).to_dict("records")
        for name, source in ("ec50", [row]), ("dose_50", titrations), ("auc", titrations):
            values[name] = [
                item[name + limit] for item in source for limit in ("", "_lower", "_upper")
            ]
        values |= {"increases": row["trend"] > 1, "dose_unit": self.settings.dose_unit}
        values["doses"] = [[float(dose), level] for dose, level in self._name_levels(row).items()]
        return Finding("assay.trend", "answer", **values)

    def _report_reversal(self, row: _Row) -> Iterator[Finding]:
        """Yield the dose of the largest change, if it is clearly beyond that at the top dose."""
        is_peak = row["bump_lower"] > max(row["upper"], 1)
        if is_peak or row["bump_upper"] < min(row["lower"], 1):
            means = self._find_means(row, self.statistic).set_index("position")
            position = means["estimate"].idxmax() if is_peak else means["estimate"].idxmin()
            levels = means.loc[[position, row["position"]], ["level", "estimate"]]
            values = {"statistic": self.statistic, "context": self._describe_context(row)}
            yield Finding("assay.reversal", "answer", **values, levels=levels.to_numpy().tolist())

    def _report_other_changes(self, rows: Sequence[_Row]) -> Iterator[Finding]:
        """Yield clear changes that the tests of the primary statistic, in `rows`, do not show."""
        significant = self.results[self.results["p_adjusted"] < SIGNIFICANCE_LEVEL]
        for row in rows[:_MAX_ANSWER_COUNT]:
            others = self._select_stratum(significant, row)
            others = others if self.settings.dose else others[others["level"] == row["level"]]
            for other in others.nsmallest(1, "p").to_dict("records"):
                yield Finding("assay.other_statistic", "answer", **self._describe_test(other))
            if row.get("bump_p", 1) * len(self._primary_rows) < _BUMP_SIGNIFICANCE_LEVEL:
                levels = self._name_levels(row)
                ratio = [row["bump_ratio"], row["bump_lower"], row["bump_upper"]]
                values = {"statistic": self.statistic, "level": levels[row["bump_dose"]]}
                context = self._describe_context(row)
                yield Finding("assay.bump", "answer", **values, ratio=ratio, context=context)

    def _report_calls(self) -> Iterator[Finding]:
        """Yield the responders to each level. Weak stimuli come first, so a mitogen comes last."""
        if not self._is_recall or self.responses.empty or self.settings.dose:
            return
        called = self.responses.dropna(subset="responder").astype({"responder": bool})
        if not self.settings.unit and (called[DYE_LOW] > _OBVIOUS_DYE_LOW).all():
            return
        levels = [rows for _, rows in called.groupby("level", sort=False)]
        levels.sort(key=lambda rows: (not rows["responder"].any(), rows[DYE_LOW].max()))
        for rows in levels[:_MAX_ANSWER_COUNT]:
            strata = [part for _, part in rows.groupby(_STRATUM_KEYS, sort=False, dropna=False)]
            strata.sort(key=lambda part: not part["responder"].any())
            values = {"level": rows["level"].iloc[0], "units_noun": self.settings.units_noun}
            values["is_stimulus"] = not self._compares_groups
            summaries = [self._summarise_calls(part) for part in strata[:_MAX_ANSWER_COUNT]]
            yield Finding("assay.responders", "answer", **values, strata=summaries)
        if len(levels) > _MAX_ANSWER_COUNT:
            yield Finding("assay.more_levels", "answer", count=len(levels) - _MAX_ANSWER_COUNT)

    def _summarise_calls(self, rows: pd.DataFrame) -> dict[str, Any]:
        responders = rows[rows["responder"]]
        described = responders if len(responders) else rows
        names = DYE_LOW, "background", "stimulation_index"
        return {
            "context": self._describe_context(rows.iloc[0]),
            "responders": responders["unit"].tolist(),
            "unit_count": len(rows),
            **{name: [described[name].min(), described[name].max()] for name in names},
        }

    def _report_levels(self) -> Iterator[Finding]:
        """Yield the primary statistic of a few levels, or of the highest and the lowest."""
        means = self.means[self.means["parameter"] == self.statistic]
        for _, rows in list(means.groupby(_STRATUM_KEYS, sort=False, dropna=False))[
            :_MAX_ANSWER_COUNT
        ]:
            ranked = rows.sort_values("estimate", ascending=False, kind="stable")
            listed = ranked if len(rows) <= _MAX_LISTED_LEVEL_COUNT else ranked.iloc[[0, -1]]
            values = {"statistic": self.statistic, "context": self._describe_context(rows.iloc[0])}
            levels = listed[["level", "estimate", "lower", "upper"]].to_numpy().tolist()
            yield Finding("assay.levels", "answer", **values, levels=levels, level_count=len(rows))

    def _check_controls(self) -> Iterator[Finding]:
        """Warn of units that lack a background or a control, or whose control did not divide."""
        if (responses := self.responses).empty:
            return
        is_missing = responses["background"].isna()
        if self._is_recall and is_missing.any() and not is_missing.all():
            units = responses.loc[is_missing, "unit"].unique().tolist()
            yield Finding("assay.no_background", "warning", units=units)
        treated = responses[responses["position"] > 0]
        is_paired = treated["percent_suppression"].notna().groupby(treated["unit"]).any()
        if is_paired.any() and not is_paired.all():
            yield Finding("assay.no_control", "warning", units=is_paired.index[~is_paired].tolist())
        controls = responses[(responses["position"] == 0) & responses["responder"].eq(False)]
        if len(controls) and responses["percent_suppression"].notna().any():
            yield Finding("assay.weak_control", "warning", units=controls["unit"].unique().tolist())

    def _describe_methods(self, has_calls: bool) -> Iterator[Finding]:
        tables = [harvest.wells.table for harvest in self.harvests]
        if self.results.empty:
            yield self._describe_design(tables[0])
        else:
            sources = {row["error_source"] for row in self._primary_rows}
            for source in sorted(sources - {"units"}):
                yield Finding(
                    "assay.single_experiment", "note" if source else "warning", source=source
                )
            if self.results["p"].notna().any():
                yield Finding("assay.primary", "note", statistic=self.statistic)
        if has_calls:
            yield Finding("assay.responder_rule", "note", **vars(self.rule))
        has_limits = len(self.responses) and (
            has_calls or self.responses["percent_suppression"].notna().any()
        )
        if has_limits and any(table["events"].isna().any() for table in tables):
            yield Finding("assay.events_assumed", "note")
        if len(times := sorted({h.time for h in self.harvests if not np.isnan(h.time)})) > 1:
            yield Finding("assay.several_harvests", "note", times=times)

    def _describe_design(self, wells: pd.DataFrame) -> Finding:
        cultures = self.harvests[0].design.cultures
        return Finding(
            "assay.design",
            "design",
            units=[cultures["unit"].nunique(), self.settings.units_noun]
            if self.settings.unit
            else [],
            levels=cultures["level"].unique().tolist(),
            max_replicate_count=int(wells.groupby("condition").size().max()),
            background_count=int((wells["role"] == UNSTIMULATED).sum()),
        )
