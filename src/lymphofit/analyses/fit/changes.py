"""Findings on how conditions differ from a control."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lymphofit.analyses.fit.estimate_text import describe_parameter, select_headline_parameters
from lymphofit.analyses.fit.messages import LARGE_RATIO, Values
from lymphofit.findings import Finding
from lymphofit.metadata.factors import Factor
from lymphofit.response import ResponseModel
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

_MAX_DETAILED_CHANGES = 4  # further changes are named without their numbers
_CELL_RATIO_LEVEL = 0.01  # stricter, because the harvest of a cell ratio is selected post hoc


@dataclass(frozen=True)
class _Change:
    """The `rows` in which one parameter moves one way, and the `factor` that alone causes it."""

    factor: Factor | None
    rows: pd.DataFrame

    @property
    def is_main(self) -> bool:
        return bool(self.rows["is_main"].iloc[0])

    @property
    def conditions(self) -> list[str]:
        return self.rows["condition"].tolist()

    @property
    def misses_top_dose(self) -> bool:
        doses = self.factor and self.factor.doses
        return bool(doses and max(doses[name] for name in self.conditions) < max(doses.values()))

    @property
    def treatment(self) -> str:
        """The factor's name; empty if that is the condition's name, or there is no dose trend."""
        if self.factor is None or self.misses_top_dose or self.conditions == [self.factor.name]:
            return ""
        return self.factor.name

    @property
    def lower_doses(self) -> list[str]:
        if self.factor is None:
            return []
        return sorted(self.conditions, key=self.factor.doses.__getitem__)[:-1]


@dataclass(frozen=True)
class ControlComparison:
    """`parameters`, their `ratios` and the `cell_ratios` of the conditions, against `control`."""

    model: ResponseModel
    parameters: pd.DataFrame
    ratios: pd.DataFrame
    cell_ratios: pd.DataFrame
    control: str
    factors: Sequence[Factor]

    def collect_findings(self) -> Iterator[Finding]:
        """Yield at least one answer, the most important first."""
        clear = self._group_changes(self._rows[self._rows["p_adjusted"] < SIGNIFICANCE_LEVEL])
        for change in clear[:_MAX_DETAILED_CHANGES]:
            trend = {"misses_top_dose": change.misses_top_dose, "lower_doses": change.lower_doses}
            yield Finding("fit.change", "answer", **self._quantify_change(change), **trend)
        if changes := [*map(self._describe_change, clear[_MAX_DETAILED_CHANGES:])]:
            yield Finding("fit.further_changes", "answer", changes=changes)
        yield from (unattributed := list(self._find_unattributed_changes()))
        possible = self._find_possible_changes()
        count = len(self.ratios[["condition", "question"]].drop_duplicates())
        if not clear and not unattributed and not possible:
            yield self._describe_no_change()
        elif not clear and not unattributed:
            values = self._quantify_change(possible.pop(0))
            yield Finding("fit.possible_change", "answer", **values, test_count=count)
        if changes := [*map(self._describe_change, possible)]:
            yield Finding(
                "fit.further_possible_changes", "answer", changes=changes, test_count=count
            )
        doses_by_factor = [factor.doses for factor in self.factors if factor.doses]
        if any(sum(doses[name] > 0 for doses in doses_by_factor) > 1 for name in self._conditions):
            yield Finding("fit.interaction_untested", "answer")

    @cached_property
    def _conditions(self) -> list[str]:
        return self.parameters["condition"].unique().tolist()

    @cached_property
    def _control_rows(self) -> pd.DataFrame:
        return self.parameters[self.parameters["condition"] == self.control].set_index("parameter")

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """The ratios and estimates, with `min_effect`: the least log change that limits allow."""
        keys = ["condition", "parameter"]
        rows = self.ratios.merge(self.parameters, on=keys, suffixes=("_ratio", ""))
        with np.errstate(divide="ignore"):
            min_effect = np.fmax(np.log(rows["lower_ratio"]), -np.log(rows["upper_ratio"]))
        main = select_headline_parameters(self.model, self.parameters)
        return rows.assign(
            increases=rows["estimate"] > rows["parameter"].map(self._control_rows["estimate"]),
            min_effect=min_effect.fillna(0),
            is_main=rows["parameter"].isin([parameter.name for parameter in main]),
        )

    @cached_property
    def _single_treatments(self) -> dict[str, Factor]:
        """The factor of each condition that differs from the control in one dose alone."""
        factors, control = {}, self.control
        for name in self._conditions:
            match [
                factor for factor in self.factors if factor.levels[name] != factor.levels[control]
            ]:
                case [factor] if factor.doses and factor.doses[name] > factor.doses[control] == 0:
                    factors[name] = factor
        return factors

    def _group_changes(self, rows: pd.DataFrame) -> list[_Change]:
        """Group `rows` into one change per finding, the most important first.

        A change that a treatment causes alone is attributed to it, and is not repeated for its
        combinations. Each treatment's first change precedes any treatment's second.
        """
        # A spread is reported only where the centre of its timer has not changed.
        has_main = rows.groupby(["condition", "question"])["is_main"].transform("any")
        rows, changes = rows[rows["is_main"] | ~has_main], []
        for _, group in rows.groupby(["parameter", "increases"], sort=False):
            names = group["condition"]
            singles = [self._single_treatments.get(name) for name in names]
            causes = [factor for factor in self.factors if factor in singles]
            for cause in causes:
                changes.append(_Change(cause, group[[factor is cause for factor in singles]]))
            remaining = [not any(cause.doses[name] > 0 for cause in causes) for name in names]
            changes += [_Change(None, group[remaining])] if any(remaining) else []
        changes.sort(key=lambda change: (not change.is_main, -change.rows["min_effect"].max()))
        names = [change.factor and change.factor.name for change in changes]
        ranks = [
            (not change.is_main, change.factor is None, names[:index].count(names[index]), index)
            for index, change in enumerate(changes)
        ]
        return [changes[index] for *_, index in sorted(ranks)]

    def _describe_change(self, change: _Change) -> Values:
        """Return the parameter, direction and conditions. `phrase` is the model's wording."""
        name, increases = change.rows.iloc[0][["parameter", "increases"]]
        parameter = self.model.get_parameter(name)
        phrase = "".join(
            group.increase_text if increases else group.decrease_text
            for group in self.model.parameter_groups
            if group.centre == name
        )
        return describe_parameter(parameter) | {
            "increases": bool(increases),
            "phrase": "" if phrase.startswith(parameter.label) else phrase,  # only a default
            "conditions": change.conditions,
            "treatment": change.treatment,
        }

    def _quantify_change(self, change: _Change) -> Values:
        """Add the numbers of the top dose, or else of the row with the largest `min_effect`."""
        rows, factor = change.rows, change.factor
        strength = rows["condition"].map(factor.doses) if factor else rows["min_effect"]
        row = rows.loc[strength.idxmax()]
        return {
            **self._describe_change(change),
            "treated": _select_value(row),
            "control": _select_value(self._control_rows.loc[row["parameter"]]),
            "ratio": float(row["ratio"]),
            **{side: float(row[f"{side}_ratio"]) for side in ("lower", "upper")},
        }

    def _find_unattributed_changes(self) -> Iterator[Finding]:
        """Yield the significant differences that no single parameter accounts for."""
        rows, cells = self._rows, self.cell_ratios
        attributed = rows.loc[rows["p_adjusted"] < SIGNIFICANCE_LEVEL, "condition"]
        rows, cells = (table[~table["condition"].isin(attributed)] for table in (rows, cells))
        cells = cells[cells["p_adjusted"] < _CELL_RATIO_LEVEL]
        if any(name in self._single_treatments for name in attributed):  # explains combinations
            cells = cells[cells["condition"].isin(list(self._single_treatments))]
        if len(cells):
            yield Finding("fit.cell_number_change", "answer", **self._describe_cell_ratios(cells))
        labels = {group.name: group.label for group in self.model.parameter_groups}
        rows = rows[rows["p_question"] < SIGNIFICANCE_LEVEL]
        for group, names in rows.groupby("question", sort=False)["condition"]:
            values = {"label": labels.get(group, group), "conditions": names.unique().tolist()}
            yield Finding("fit.timer_change", "answer", **values, control=self.control)

    def _describe_cell_ratios(self, cells: pd.DataFrame) -> Values:
        (largest,) = cells.loc[[np.log(cells["ratio"]).abs().idxmax()]].to_dict("records")
        conditions = cells["condition"].tolist()
        return {"conditions": conditions, "control": self.control, "largest": largest}

    def _describe_no_change(self) -> Finding:
        cells = self.cell_ratios[self.cell_ratios["p"] < SIGNIFICANCE_LEVEL]
        if len(large := cells[~cells["ratio"].between(1 / LARGE_RATIO, LARGE_RATIO)]):
            values = self._describe_cell_ratios(large)
            return Finding("fit.possible_cell_number_change", "answer", **values)
        limits = self._rows.loc[self._rows["is_main"], ["lower_ratio", "upper_ratio"]].dropna()
        return Finding(
            "fit.no_change",
            "answer",
            conditions=[name for name in self._conditions if name != self.control],
            control=self.control,
            undetectable=float((limits - 1).abs().max(axis=1).median()),
        )

    def _find_possible_changes(self) -> list[_Change]:
        """Return the changes that are significant only before the adjustment for multiple tests."""
        rows = self._rows[self._rows["is_main"]]
        # A change that is clear in one condition is not repeated as possible in another.
        keys = pd.MultiIndex.from_frame(rows[["parameter", "increases"]])
        is_new = ~keys.isin(keys[rows["p_adjusted"].to_numpy() < SIGNIFICANCE_LEVEL])
        return self._group_changes(rows[(rows["p"] < SIGNIFICANCE_LEVEL) & is_new])


def _select_value(row: Any) -> Values:
    """Return the estimate of `row` as `value`; if one side is open, its other `limit`."""
    limit = {"": "", "above": "lower"}.get(row["open"], "upper")
    return {"condition": row["condition"], "value": float(row[limit or "estimate"]), "limit": limit}
