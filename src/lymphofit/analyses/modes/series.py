"""Dose curves of a series of tubes: the percentage positive and the mutual information."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.modes.channels import ChannelResult
from lymphofit.analyses.modes.tubes import Thresholds, TubeDoses
from lymphofit.findings import Finding
from lymphofit.stats.dose_curve import DoseCurve, fit_dose_curve

POSITIVE, INFORMATION = "percent_positive", "information"
CURVE_COLUMNS = ["channel", "series", "gate"]  # together, the key of a curve
_COLUMNS = ["file", *CURVE_COLUMNS, "dose", "threshold", POSITIVE, INFORMATION]
_MIN_CHANGE = 2.0  # percentage points; tubes of one sample differ by as much
_MIN_OVERSHOOT = 10.0  # percentage points by which a middle dose must pass both ends to be reported


@dataclass(frozen=True, eq=False)
class DoseSeries:
    results: Sequence[ChannelResult]
    tubes: TubeDoses
    thresholds: Thresholds

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per tube and gate. The information, in bits, needs a reference channel."""
        rows = [row for result in self.results for row in self._build_rows(result)]
        return pd.DataFrame(rows, columns=_COLUMNS)

    @cached_property
    def curves(self) -> dict[tuple[str, ...], DoseCurve | None]:
        """By channel, series, gate and measure. The error is the tubes' scatter about the curve."""
        return {
            (*key, measure): _fit_curve(rows["dose"], rows[measure])
            for key, rows in self.table.groupby(CURVE_COLUMNS, sort=False)
            for measure in (POSITIVE, INFORMATION)
            if rows[measure].notna().all()
        }

    @property
    def ec50s(self) -> pd.DataFrame:
        """One row per curve. An open limit is 0 or infinity, and the EC50 is then NaN."""
        rows = (
            (*key, *((curve.ec50, curve.lower, curve.upper) if curve else (np.nan, 0, np.inf)))
            for key, curve in self.curves.items()
        )
        columns = [*CURVE_COLUMNS, "measure", "ec50", "ec50_lower", "ec50_upper"]
        return pd.DataFrame(rows, columns=columns)

    def get_label(self, detector: str) -> str:
        channels = (result.channel for result in self.results)
        return next(channel.label for channel in channels if channel.detector == detector)

    def collect_answers(self) -> list[Finding]:
        """Return one finding for each curve of the percentage positive."""
        groups = self.table.groupby(CURVE_COLUMNS, sort=False)
        return [self._describe_response(key, rows) for key, rows in groups]

    def collect_findings(self) -> Iterator[Finding]:
        for (*key, measure), curve in self.curves.items():
            if measure == INFORMATION and (ec50 := _get_ec50(curve)):
                names, unit = self._name_curve(*key), self.tubes.unit
                yield Finding("modes.information_ec50", "note", curve=names, ec50=ec50, unit=unit)
        for (detector, gate), threshold in self.thresholds.items():
            values = {"channel": self.get_label(detector), "gate": gate, **threshold._asdict()}
            yield Finding("modes.common_threshold", "note", **values)
        yield from self.tubes.findings
        yield self._describe_design()

    def _describe_design(self) -> Finding:
        files = dict.fromkeys(result.file for result in self.results)
        used = set(self.table["file"])
        return Finding(
            "modes.design",
            "design",
            tube_count=len(used),
            dose_count=self.table["dose"].nunique(),
            dose_name=self.tubes.name,
            series=self.table["series"].unique().tolist(),
            omitted=[file for file in files if file not in used],
        )

    def _build_rows(self, result: ChannelResult) -> Iterator[dict[str, Any]]:
        if result.file not in self.tubes.table.index:
            return
        row = {"file": result.file, "channel": result.channel.detector}
        row |= self.tubes.table.loc[result.file].to_dict()
        if result.ratio:
            for gate, split in result.ratio.splits.items():
                measures = {POSITIVE: 100 * split.share_active, INFORMATION: split.information}
                yield row | measures | {"gate": gate, "threshold": split.threshold}
        elif threshold := self.thresholds.get((result.channel.detector, "vertical")):
            percent = 100 * np.mean(result.check.quantiles > threshold.value)
            yield row | {"gate": "vertical", "threshold": threshold.value, POSITIVE: percent}

    def _describe_response(self, key: tuple[str, ...], rows: pd.DataFrame) -> Finding:
        means = rows.groupby("dose")[POSITIVE].mean()
        values: dict[str, Any] = {"curve": self._name_curve(*key), "dose_name": self.tubes.name}
        if np.ptp(means) < _MIN_CHANGE:
            return Finding("modes.flat_response", "answer", percent=float(means.mean()), **values)
        ends, curve = tuple(means.iloc[[0, -1]]), self.curves[*key, POSITIVE]
        overshoots = (means - means.clip(*sorted(ends))).abs()
        dose = overshoots.idxmax()
        extremum = (float(dose), float(means[dose])) if overshoots.max() > _MIN_OVERSHOOT else None
        values |= {
            "unit": self.tubes.unit,
            "is_fitted": curve is not None,
            "ec50": _get_ec50(curve),
        }
        return Finding("modes.dose_response", "answer", ends=ends, extremum=extremum, **values)

    def _name_curve(self, detector: str, series: str, gate: str) -> tuple[str, str, str]:
        """Return a curve's key for display, without `gate` if all curves have the same."""
        return self.get_label(detector), series, gate if self.table["gate"].nunique() > 1 else ""


def _fit_curve(doses: pd.Series, values: pd.Series) -> DoseCurve | None:
    is_flat = values.name == POSITIVE and np.ptp(values) < _MIN_CHANGE
    return None if is_flat or not np.ptp(values) else fit_dose_curve(doses, values)


def _get_ec50(curve: DoseCurve | None) -> tuple[float, ...] | None:
    """Return the EC50 and its limits, if `curve` determines them."""
    return (curve.ec50, curve.lower, curve.upper) if curve and np.isfinite(curve.ec50) else None
