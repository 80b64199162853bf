"""The axis of doses or cell ratios, and the fitted curve with its IC50."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.messages import DoseScale
from lymphofit.analyses.assay.report.panels import format_level_title
from lymphofit.analyses.assay.report.strata import Stratum
from lymphofit.arrays import Floats
from lymphofit.formatting import format_p_value
from lymphofit.report.dose_axis import build_dose_axis, compute_zero_position
from lymphofit.report.figure import GUIDE, Spec, build_layer
from lymphofit.report.palette import INK
from lymphofit.stats.dose_curve import DoseCurve
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

SUPPRESSION = "percent_suppression"
_CURVE_POINT_COUNT = 50
_PADDING = 22  # pixels
_MAX_OFFSET = 0.06  # of the length of the axis


@dataclass(frozen=True)
class DoseAxis:
    """A logarithmic axis over the doses of all `strata`, with a break between 0 and the rest."""

    strata: Sequence[Stratum]

    @cached_property
    def scale(self) -> DoseScale:
        cultures = pd.concat(stratum.cultures for stratum in self.strata).query("position >= 0")
        levels = cultures.groupby("position")["level"].first()
        return DoseScale(list(levels.items()), self.strata[0].result.contrast_settings.dose_unit)

    @cached_property
    def doses(self) -> Floats:
        return np.array([dose for dose, _ in self.scale.doses])

    @property
    def zero_position(self) -> float:
        return compute_zero_position(self.doses)

    @property
    def title(self) -> str:
        name = format_level_title(self.strata[0], ["0", *(label for _, label in self.scale.doses)])
        return f"{name} ({self.scale.unit})" if self.scale.unit else str(name)

    def locate_doses(self, doses: pd.Series, offsets: pd.Series) -> pd.Series:
        """Return the positions of `doses`, shifted by `offsets` from -1 to 1."""
        shifts = (self.doses[-1] / self.zero_position) ** (_MAX_OFFSET * offsets)
        return doses.replace(0, self.zero_position) * shifts

    def encode_x(self) -> Spec:
        x = build_dose_axis(self.doses, self.title)
        x["scale"]["padding"] = _PADDING
        ticks = np.where(self.doses, self.doses, self.zero_position).tolist()
        label = "dose_labels[indexof(dose_positions, datum.value)] || "
        x["axis"] |= {
            "values": ticks,
            "tickCount": len(ticks),
            "labelExpr": f"{label}({x['axis']['labelExpr']})",
        }
        return x

    def build_parameters(self) -> Spec:
        """Return the labels that replace numbers on the axis: ratios, and a named control."""
        labels = {
            dose or self.zero_position: label
            for dose, label in self.scale.doses
            if self.scale.is_ratio or not (dose or label[:1].isdigit())
        }
        values = {"dose_positions": [*labels], "dose_labels": [*labels.values()]}
        return {"params": [{"name": name, "value": value} for name, value in values.items()]}

    def build_layers(self, y: Spec) -> list[Spec]:
        """Return the layers of the rows from `iterate_curve_rows`, and the axis break."""
        x, is_half = self.encode_x(), "datum.kind == 'half'"
        curve = {"type": "line", "color": INK, "strokeWidth": 1.6, "clip": True}
        note = {"type": "text", "x": 6, "align": "left", "baseline": "top", "color": INK}
        note |= {"y": {"expr": "13 * datum.offset - 32"}}
        guide = GUIDE | {"color": INK, "strokeWidth": 0.8}
        layers = [
            build_layer(curve, "datum.kind == 'curve'", x=x, y=y),
            build_layer(guide | {"y2": "height"}, is_half, x=x, y=y),
            build_layer(guide, is_half, x=x, x2={"value": 0}, y=y),
            build_layer(note, "datum.kind == 'note'", text={"field": "text"}),
        ]
        if self.doses[0] == 0:
            gap = {"datum": float(np.sqrt(self.zero_position * self.doses[1])), "type": x["type"]}
            mark = {"type": "text", "y": "height", "fontSize": 14, "color": INK, "text": "//"}
            layers.append(build_layer(mark, "datum.kind == 'mean' && datum.position == 0", x=gap))
        return layers


class _HalfDose(NamedTuple):
    """The dose that summarises a curve: its `name`, its `interval`, and the curve's `value`."""

    name: str
    interval: list[float]
    value: float


def get_interval(row: Mapping[str, Any], name: str) -> list[float]:
    """Return the columns `name`, `name_lower` and `name_upper` of `row`."""
    return [row[name], row[f"{name}_lower"], row[f"{name}_upper"]]


def iterate_curve_rows(stratum: Stratum, parameter: str) -> Iterator[pd.DataFrame]:
    """Yield the test of the trend and, if it is significant, the curve and its half-way dose."""
    tests = stratum.select_tests(
        stratum.result.statistic if parameter == SUPPRESSION else parameter
    )
    if not tests or np.isnan((test := tests[0])["p_adjusted"]):
        return
    adjusted = "adjusted " * bool(test["p_adjusted"] > test["p"])
    notes, axis = [f"{adjusted}{format_p_value(test['p_adjusted'])} for trend"], DoseAxis([stratum])
    if test["p_adjusted"] < SIGNIFICANCE_LEVEL:
        lowest, highest = axis.doses[axis.doses > 0][[0, -1]]
        doses = np.append(np.geomspace(lowest, highest, _CURVE_POINT_COUNT), test["midpoint"])
        curve = DoseCurve(test["baseline"], test["change"], test["midpoint"], test["steepness"])
        values = curve(doses)
        if parameter == SUPPRESSION:
            values = 100 * (1 - values / curve(axis.doses[0]))
        if np.isfinite(test["midpoint"]):
            yield pd.DataFrame({"kind": "curve", "position": doses[:-1], "estimate": values[:-1]})
        if half := _find_half_dose(stratum, parameter, test, values[-1]):
            notes.append(f"{half.name} {axis.scale.format_interval(half.interval)}")
            if lowest <= (dose := half.interval[0]) <= highest:
                yield pd.DataFrame({"kind": ["half"], "position": dose, "estimate": half.value})
    yield pd.DataFrame({"kind": "note", "text": notes, "offset": range(len(notes))})


def _find_half_dose(
    stratum: Stratum, parameter: str, test: Mapping[str, Any], midpoint_value: float
) -> _HalfDose | None:
    """Return what the verdict quotes: the IC50 or, for ratios or without one, the dose for 50%."""
    is_ratio, has_ec50 = DoseAxis([stratum]).scale.is_ratio, np.isfinite(test["ec50"])
    if np.isfinite(stratum.titration.get("dose_50", np.nan)) and (is_ratio or not has_ec50):
        name = f"50% {'suppression' if is_ratio else 'inhibition'} at"
        interval = get_interval(stratum.titration, "dose_50")
        return _HalfDose(name, interval, 50.0) if parameter == SUPPRESSION else None
    name = "EC50" if test["trend"] > 1 else "IC50"
    return _HalfDose(name, get_interval(test, "ec50"), midpoint_value) if has_ec50 else None
