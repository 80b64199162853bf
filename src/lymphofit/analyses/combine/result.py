"""The result of `combine`: predicted combinations, and how the measured ones depart from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.combine.messages import CELL_COUNT, MESSAGES
from lymphofit.analyses.multifit.measures import Measure, list_parameter_measures
from lymphofit.analyses.multifit.messages import format_limits
from lymphofit.analyses.multifit.result import MultiFitResult
from lymphofit.findings import Finding
from lymphofit.labels import Labels, format_python_label
from lymphofit.measurement.error_model import BANDS
from lymphofit.report.verdict import Verdict, build_verdict
from lymphofit.response import ResponseModel
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL
from lymphofit.storage.studies import SavedCombination

_AS_EXPECTED, _UNCLEAR = "as expected", "unclear"
_MAX_AGREEMENT_RATIO = 2.0  # limits beyond this factor of the expected cell count confirm nothing
_MIN_SCORED_TIME = 10.0  # hours; before then, every prediction is the number of seeded cells
_MAX_LISTED_COUNT = 4  # combinations in the verdict
_MAX_DEPARTURE_COUNT = 2  # of one combination, in the verdict


@dataclass(frozen=True, repr=False, eq=False)
class Combination(MultiFitResult):
    """Combinations of treatments, predicted from each treatment alone.

    Attributes
    ----------
    verdict
        Whether the treatments interact, with caveats.
    predictions, interactions
        The predicted counts, and a summary of each measured combination.
    departures
        Measured against expected, for the number of cells and for each parameter.
    fits, settings
        One `FitResult` for each source, and the options of those fits.
    cocktails
        Each combination's `condition`, `within` and `control`, and whether it is `measured`.
    amounts
        Each `treatment` of a `condition`: its `amount`, its `unit`, and the condition that has it
        `alone`.
    samples
        The `predictions` with the measured `mean`.
    totals
        The predicted total of live cells, from time 0 to the last harvest.
    """

    messages = MESSAGES
    cocktails: pd.DataFrame
    amounts: pd.DataFrame
    samples: pd.DataFrame
    totals: pd.DataFrame
    departures: pd.DataFrame

    @property
    def predictions(self) -> pd.DataFrame:
        """The columns of `FitResult.predict`, for every combination at the harvests."""
        return self.samples[["condition", "time", "group", "predicted", *BANDS]]

    @cached_property
    def measures(self) -> dict[str, Measure]:
        measures = CELL_COUNT, *list_parameter_measures(self.model)
        return {measure.name: measure for measure in measures}

    @cached_property
    def interactions(self) -> pd.DataFrame:
        """A row for each measured combination. `verdict` and `ratio` are of the number of cells."""
        tests = self.departures
        is_cells = tests["parameter"] == CELL_COUNT.name
        cells = tests[is_cells].set_index("condition").reindex(tests["condition"].unique())
        timers = tests[(tests["p_adjusted"] < SIGNIFICANCE_LEVEL) & ~is_cells].groupby("condition")
        min_p = tests.groupby("condition", sort=False)["p_adjusted"].min()
        direction = np.where(cells["ratio"] > 1, "more than expected", "less than expected")
        agrees = cells["lower"].between(1 / _MAX_AGREEMENT_RATIO, 1)
        agrees &= cells["upper"].between(1, _MAX_AGREEMENT_RATIO)
        cases = [cells["p_adjusted"] < SIGNIFICANCE_LEVEL, agrees]
        table = cells[["ratio", "lower", "upper"]].assign(
            verdict=np.select(cases, [direction, _AS_EXPECTED], _UNCLEAR),
            departing=timers["parameter"].agg(" ".join).reindex(cells.index, fill_value=""),
            interacts=min_p < SIGNIFICANCE_LEVEL,
            p_adjusted=min_p,
            error=self._compute_prediction_errors(),
        )
        order = ["verdict", "departing", "interacts", "p_adjusted", "ratio", "lower", "upper"]
        return table[[*order, "error"]].rename_axis("condition").reset_index()

    @cached_property
    def verdict(self) -> Verdict:
        rows = self.departures[self.departures["p_adjusted"] < SIGNIFICANCE_LEVEL]
        groups = rows.sort_values("p", kind="stable").groupby("condition", sort=False)
        claims = [self._report_departures(name, rows) for name, rows in groups]
        findings = [*_truncate_findings(claims[1:]), *self._check_possible_departures()]
        findings += _truncate_findings(list(self._report_unmeasured()))
        if len(rows := self.interactions):
            errors = {"error": float(rows["error"].mean()), "fit_error": self._compute_fit_error()}
            findings.append(Finding("combine.accuracy", "answer", interacts=bool(claims), **errors))
            findings.append(Finding("combine.single_experiment", "answer"))
        findings += self._collect_run_findings()
        return build_verdict([self._build_conclusion(), *claims[:1]], findings, MESSAGES)

    def build_summary_table(self) -> pd.DataFrame:
        rows = self.interactions
        departing = rows["departing"].map(
            lambda names: ", ".join(self.measures[name].label for name in names.split())
        )
        is_possible = (rows["verdict"] == _UNCLEAR) & ((rows["lower"] > 1) | (rows["upper"] < 1))
        direction = (rows["ratio"] > 1).map({True: "more", False: "fewer"}).astype(object)
        cases = [rows["interacts"], rows["verdict"] == _AS_EXPECTED]
        table = {
            "combination": rows["condition"],
            "interaction": np.select(cases, ["yes", "none seen"], "unclear"),
            "adjusted p": rows["p_adjusted"],
            "cells": rows["verdict"].mask(is_possible, "possibly " + direction),
            "measured / expected": rows["ratio"],
            "95% limits": format_limits(rows["lower"], rows["upper"]),
            "timer that differs": departing,
        }
        return pd.DataFrame(table)

    def to_saved(self, labels: Labels = format_python_label) -> SavedCombination:
        return SavedCombination(kind="combination", **self._store_fields(labels))

    @classmethod
    def from_saved(cls, saved: SavedCombination, model: ResponseModel | None = None) -> Combination:
        return cls(**cls._restore_fields(saved, model))

    def _build_conclusion(self) -> Finding:
        rows, amounts = self.interactions, self.amounts
        if rows.empty:
            return Finding("combine.none_measured", "answer", count=amounts["condition"].nunique())
        if interacting := rows.loc[rows["interacts"], "condition"].tolist():
            amounts = amounts[amounts["condition"].isin(interacting)]
        values = {"treatments": amounts["treatment"].unique().tolist()}
        if interacting:
            values |= {"count": len(interacting), "total": len(rows)}
            return Finding("combine.interaction", "answer", **values)
        values |= {"count": len(rows), "ratios": rows["ratio"].dropna().tolist()}
        values |= {"lower": float(rows["lower"].min()), "upper": float(rows["upper"].max())}
        if (rows["verdict"] == _AS_EXPECTED).all():
            return Finding("combine.as_expected", "answer", **values)
        return Finding("combine.no_interaction", "answer", **values)

    def _extract_departures(self, rows: pd.DataFrame) -> list[dict[str, Any]]:
        """Return the fields of a `Departure` for each of `rows`."""
        records = rows.to_dict("records")
        return [row | {"measure": self.measures[row["parameter"]]} for row in records]

    def _report_departures(self, condition: str, rows: pd.DataFrame) -> Finding:
        """Report the first of `rows`: that of the cell count, then those of the timers."""
        departures = self._extract_departures(rows)
        departures.sort(key=lambda row: (row["measure"] != CELL_COUNT, -row["measure"].weight))
        departures = departures[:_MAX_DEPARTURE_COUNT]
        return Finding("combine.departures", "answer", condition=condition, departures=departures)

    def _check_possible_departures(self) -> Iterator[Finding]:
        """Report departures of major measures that are significant only before adjustment."""
        major = [name for name, measure in self.measures.items() if measure.weight == 1]
        rows, test_count = self.departures, len(self.departures)
        rows = rows[rows["parameter"].isin(major)].query(f"p < {SIGNIFICANCE_LEVEL} <= p_adjusted")
        for values in self._extract_departures(rows.nsmallest(_MAX_DEPARTURE_COUNT, "p")):
            yield Finding("combine.possible_departure", "answer", test_count=test_count, **values)

    def _report_unmeasured(self) -> Iterator[Finding]:
        totals = self.totals[~self.totals["condition"].isin(self.interactions["condition"])]
        rows = totals.drop_duplicates("condition", keep="last")  # times ascend
        for row in rows[["condition", "time", "predicted", "lower", "upper"]].to_dict("records"):
            yield Finding("combine.predicted_total", "answer", **row)

    def _compute_fit_error(self) -> float:
        """Return the mean relative error of the combinations' own fits: that of the model alone."""
        names, errors = set(self.interactions["condition"]), []
        for estimate, samples in (pair for fit in self.fits for pair in fit.fitted_samples):
            if samples.condition in names:
                is_scored = samples.time > _MIN_SCORED_TIME
                deviation = np.abs(estimate.expected - samples.mean)[is_scored].sum()
                errors.append(deviation / max(samples.mean[is_scored].sum(), 1e-300))
        return float(np.mean(errors)) if errors else np.nan

    def _compute_prediction_errors(self) -> pd.Series:
        """Return Σ |predicted − mean| / Σ mean, for each measured combination."""
        rows = self.samples[self.samples["time"] > _MIN_SCORED_TIME].dropna(subset="mean")
        deviations = (rows["predicted"] - rows["mean"]).abs().groupby(rows["condition"]).sum()
        return deviations / rows.groupby("condition")["mean"].sum()


def _truncate_findings(findings: list[Finding]) -> list[Finding]:
    if (count := len(findings) - _MAX_LISTED_COUNT) <= 0:
        return findings
    return [*findings[:_MAX_LISTED_COUNT], Finding("combine.more_in_report", "answer", count=count)]
