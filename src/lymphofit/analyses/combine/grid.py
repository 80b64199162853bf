"""The combinations of treatments in a design, each with its control and its single treatments."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from lymphofit.analyses.combine.messages import REJECTIONS
from lymphofit.analyses.combine.treatments import TreatmentDesign
from lymphofit.errors import InputError
from lymphofit.findings import Finding
from lymphofit.labels import Setting
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.covariates import FILE, join_factors
from lymphofit.stats.rejections import report_rejections

type _RowsByAmounts = dict[tuple[float, ...], int]


@dataclass(frozen=True)
class TreatmentCombination:
    name: str
    within: str  # the donor or experiment, if the design repeats the grid
    amounts: pd.Series  # by treatment, for those that are present
    components: list[str]  # the control, then each treatment alone
    is_measured: bool


@dataclass(frozen=True)
class TreatmentGrid:
    design: TreatmentDesign
    combinations: list[TreatmentCombination]
    findings: list[Finding]

    @property
    def components(self) -> list[str]:
        names = (name for combination in self.combinations for name in combination.components)
        return list(dict.fromkeys(names))

    @property
    def measured(self) -> list[str]:
        return [row.name for row in self.combinations if row.is_measured]


def build_treatment_grid(
    design: TreatmentDesign, relative_conditions: frozenset[str], factors: Collection[str] = ()
) -> TreatmentGrid:
    """Find the combinations of `design`, whether or not they have counts.

    One that cannot be predicted gives a warning, or an `InputError` if no other can be. No column
    among the user's `factors` is taken for a label.
    """
    combinations: dict[str, TreatmentCombination] = {}
    rejections, findings, names = [], list(design.findings), design.rows["condition"]
    labels = design.others.apply(columns.normalise_labels)
    for within, rows, unmeasured in design.iterate_grids():
        singles = _index_single_treatments(rows, names, within)
        for index, row in pd.concat([rows, unmeasured]).iterrows():
            if (row > 0).sum() < 2:
                continue
            name, is_measured = names[index], index in rows.index
            if name in combinations:  # a row without counts is predicted in each grid
                name = join_factors([name, within])
            indices = _find_components(row, singles)
            if isinstance(indices, Finding):
                rejections.append((f"combination {name!r}", indices))
                continue
            components, members = names[indices].tolist(), [*indices, index]
            checks = [
                *_check_count_units(components, [name] * is_measured, relative_conditions),
                *_check_columns(labels.loc[members], design.rows.loc[members], factors),
            ]
            if rejection := next((check for check in checks if check.code in REJECTIONS), None):
                rejections.append((f"combination {name!r}", rejection))
                continue
            findings += checks
            combination = TreatmentCombination(name, within, row[row > 0], components, is_measured)
            combinations[name] = combination
    findings += report_rejections(rejections, REJECTIONS, is_fatal=not combinations)
    unique = [finding for index, finding in enumerate(findings) if finding not in findings[:index]]
    return TreatmentGrid(design, list(combinations.values()), unique)


def _index_single_treatments(rows: pd.DataFrame, names: pd.Series, within: str) -> _RowsByAmounts:
    """Return the indices of the control and of the single treatments among `rows`."""
    singles: _RowsByAmounts = {}
    for index, amounts in rows[(rows > 0).sum(axis=1) < 2].iterrows():
        if (other := singles.setdefault(tuple(amounts), index)) != index:
            cause = f"{names[other]!r} and {names[index]!r} have the same treatments."
            control_choice = t"Name the control with {Setting('control')}"
            choice = "Take one out of the design" if amounts.any() else control_choice
            remedy = t"{choice}, or add a column that says which donor or experiment each is of."
            raise InputError(cause, remedy, code="combine.duplicate_row", location=within or None)
    return singles


def _find_components(amounts: pd.Series, singles: _RowsByAmounts) -> list[int] | Finding:
    """Return the control and each treatment of `amounts` alone, or a finding if one is missing."""
    if tuple(amounts * 0) not in singles:
        return Finding("combine.control_missing", "warning")
    components = [singles[tuple(amounts * 0)]]
    for name, amount in amounts[amounts > 0].items():
        if (key := tuple(amounts.where(amounts.index == name, 0.0))) not in singles:
            return Finding("combine.component_missing", "warning", treatment=name, amount=amount)
        components.append(singles[key])
    return components


def _check_count_units(
    components: list[str], measured: list[str], relative: frozenset[str]
) -> Iterator[Finding]:
    """Cell counts can predict percentages, but not the reverse."""
    names = [name for name in components if name in relative]
    if names and not relative.issuperset(components + measured):
        yield Finding("combine.mixed_count_units", "warning", conditions=names)


def _check_columns(
    labels: pd.DataFrame, rows: pd.DataFrame, factors: Collection[str]
) -> Iterator[Finding]:
    """Check that a control, the single treatments and their combination differ in nothing else.

    The rows of `labels` and of `rows` are in that order.
    """
    for name, column in labels.items():
        control, *singles, combination = column
        changed = [label for label in singles if label != control]
        if not (combination or rows["is_measured"].iloc[-1]):  # it is predicted as its parts imply
            combination = changed[0] if changed else control
        if not changed and combination == control:
            continue
        if name not in factors and _is_description(column, rows["base_name"]):
            continue
        if name == FILE:
            yield Finding("combine.different_batches", "warning", column=name)
        elif columns.is_unit_heading(name):
            yield Finding("combine.different_units", "warning", column=name)
        elif changed == [combination]:  # it cancels, as part of the effect of that one treatment
            yield Finding("combine.aliased_column", "note", column=name)
        else:
            values = dict(zip(rows["condition"], column, strict=True))
            yield Finding("combine.confounded", "warning", column=name, labels=values)


def _is_description(column: pd.Series, base_names: pd.Series) -> bool:
    """Return whether `column` is a comment, or a name or measurement of each culture."""
    role = infer_column_role(str(column.name))
    is_name = column.tolist() == base_names.tolist() and role != "unit"
    return role == "remark" or (
        column.is_unique and (is_name or role in ("name", "measure", "counts"))
    )
