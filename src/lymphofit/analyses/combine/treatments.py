"""The treatments of a design, and its grids: the sets of conditions that have one control."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from lymphofit.errors import InputError, find_name, format_truncated_list
from lymphofit.findings import Finding
from lymphofit.labels import Command, Setting
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.control_conditions import classify_conditions
from lymphofit.metadata.controls import is_untreated_label
from lymphofit.metadata.covariates import FILE, get_covariate
from lymphofit.metadata.doses import Doses
from lymphofit.stats.selection import drop_unit_attributes


@dataclass(frozen=True)
class TreatmentDesign:
    """Each table has a row for each usable row of the design, whether or not it has counts.

    Attributes
    ----------
    amounts
        A column for each treatment, with 0 where it is absent.
    rows
        The `condition`, its `base_name`, whether it `is_measured`, and the grid it is `within`.
    others
        The columns that vary and are no treatments.
    grid_columns
        Those of `others`, such as the donor, each of whose values has its own control.
    """

    amounts: pd.DataFrame
    rows: pd.DataFrame
    others: pd.DataFrame
    grid_columns: list[str]
    dose_units: dict[str, str]  # by treatment
    findings: list[Finding]

    def iterate_grids(self) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
        """Yield each grid's label, and the amounts of its measured and its unmeasured rows."""
        is_measured, labels = self.rows["is_measured"], self.rows["within"]
        for within, measured in self.amounts[is_measured].groupby(labels, sort=False):
            yield str(within), measured, self.amounts[~is_measured & labels.isin([within, ""])]

    def tabulate_roles(self) -> pd.DataFrame:
        """Return the `roles` that `drop_copies` takes. Grids may have components in common."""
        roles = {
            "level": columns.join_labels(self.amounts),
            "stratum": self.rows["within"],
            "is_shareable": (self.amounts > 0).sum(axis=1) < 2,
        }
        return pd.DataFrame(roles).set_axis(self.rows["condition"])[[*self.rows["is_measured"]]]


def has_two_treatments(covariates: pd.DataFrame) -> bool:
    return len(_find_treatments(_expand_named_treatments(covariates, ()), ())) > 1


def read_treatment_design(
    measured: pd.DataFrame,
    unmeasured: pd.DataFrame,
    control: str | None = None,
    factors: Collection[str] = (),
) -> TreatmentDesign:
    """Read the covariates of the conditions with counts (`measured`) and of those without."""
    design = pd.concat([table for table in (measured, unmeasured) if len(table)])
    base_names = get_covariate(design, "condition")
    rows = pd.DataFrame({"condition": design.index, "base_name": base_names.to_numpy()})
    rows["is_measured"] = rows.index < len(measured)
    rows["kind"] = classify_conditions(design).to_numpy()
    design = design.reset_index(drop=True)
    rows["is_named"] = _find_named_controls(rows, control)
    rows = rows[rows["is_named"] | (rows["kind"] != "unstimulated")]

    design = _expand_named_treatments(design.loc[rows.index], factors)
    treatments = _find_treatments(design, factors)
    amounts, findings = _tabulate_amounts(treatments, rows)
    rows, is_control = rows.loc[amounts.index], (amounts == 0).all(axis=1)
    if not is_control[rows["is_named"]].all():
        cause = f"{control!r} has a treatment, so it cannot be the control of combinations."
        remedy = "Name a condition with 0 of every treatment."
        raise InputError(cause, remedy, code="combine.treated_control")
    others = columns.select_varying_columns(design.loc[rows.index], *treatments)
    grid_columns = _find_grid_columns(others[rows["is_measured"]], is_control)
    rows = rows.assign(within=columns.join_labels(others[grid_columns]))
    rows = rows.drop(index=_list_surplus_controls(rows[is_control]))
    dose_units = {name: doses.unit for name, doses in treatments.items()}
    amounts, others = amounts.loc[rows.index], others.loc[rows.index]
    return TreatmentDesign(amounts, rows, others, grid_columns, dose_units, findings)


def _find_treatments(design: pd.DataFrame, factors: Collection[str]) -> dict[str, Doses]:
    varying = drop_unit_attributes(columns.select_varying_columns(design, *factors), None)
    return columns.find_treatments(varying, columns.is_bare_replication_heading)


def _expand_named_treatments(design: pd.DataFrame, factors: Collection[str]) -> pd.DataFrame:
    """Where amounts are lacking, replace a column of `none` and `IL2` with 0 and 1 under `IL2`."""
    dosed = _find_treatments(design, factors)
    indicators = {}
    for heading, column in columns.select_varying_columns(design, *factors, *dosed).items():
        labels = columns.normalise_labels(column)
        names = [label for label in labels.unique() if not is_untreated_label(label)]
        is_absent = ~labels.isin([*names, ""])
        if names and is_absent.any() and design.columns.intersection(names).empty:
            indicators[heading] = pd.get_dummies(labels, dtype=float)[names]
    if len(dosed) > 1 or len(dosed) + len(indicators) < 2:
        return design
    expanded = pd.concat([design.drop(columns=list(indicators)), *indicators.values()], axis=1)
    return expanded if expanded.columns.is_unique else design


def _find_named_controls(rows: pd.DataFrame, control: str | None) -> pd.Series | bool:
    if control is None:
        return False
    names = rows[["condition", "base_name"]]
    name = find_name("condition", control, pd.unique(names.stack().dropna()).tolist())
    return names.eq(name).any(axis=1)


def _tabulate_amounts(
    treatments: dict[str, Doses], rows: pd.DataFrame
) -> tuple[pd.DataFrame, list[Finding]]:
    if len(treatments) < 2:
        count = f"only one, {format_truncated_list(treatments)}" if treatments else "none"
        cause = f"Combinations need two or more treatments, and the design has {count}."
        remedy = (
            t"Give {Setting('design')} a table with a row for each condition and a column of "
            t"amounts for each treatment, 0 where it is absent. For one treatment, use "
            t"{Command('study')} with {Setting('dose')}."
        )
        raise InputError(cause, remedy, code="combine.too_few_treatments")
    amounts = pd.DataFrame({name: doses.amounts for name, doses in treatments.items()})
    findings = []
    # An empty cell means 0, but a wholly empty row is no control if another row has all 0.
    is_empty = amounts.isna().all(axis=1) & ~rows["is_named"]
    if (amounts == 0).all(axis=1).any() and is_empty.any():
        values = {"conditions": rows["condition"][is_empty].tolist(), "is_exclusion": True}
        findings.append(Finding("combine.amounts_missing", "note", **values))
        amounts = amounts[~is_empty]
    amounts = amounts.fillna(0.0)
    if not ((amounts > 0).sum(axis=1) > 1).any():
        remedy = t"Add a row for each combination that you want predicted. It needs no counts."
        raise InputError("No row of the design has two treatments.", remedy, code="combine.no_rows")
    return amounts, findings


def _find_grid_columns(others: pd.DataFrame, is_control: pd.Series) -> list[str]:
    """Return the columns that differ between controls, and match some control to treated rows."""
    is_control = is_control[others.index]
    controls = columns.select_varying_columns(others[is_control])
    labels = {name: columns.normalise_labels(others[name]) for name in controls}
    keys = [name for name, text in labels.items() if text[is_control].isin(text[~is_control]).any()]
    other_keys = [name for name in keys if name != FILE]
    return other_keys if other_keys and not controls[other_keys].duplicated().any() else keys


def _list_surplus_controls(controls: pd.DataFrame) -> list[int]:
    """In each grid, the named control replaces all others, and a vehicle the untreated ones."""
    ranks = (controls["kind"] == "vehicle") + 2 * controls["is_named"]
    ranks = ranks[controls["is_measured"]]
    return ranks.index[ranks < ranks.groupby(controls["within"]).transform("max")].tolist()
