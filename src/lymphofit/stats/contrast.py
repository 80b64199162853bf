"""One level against the control, or one dose series: its independent units and its batches."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from lymphofit.errors import InputError
from lymphofit.findings import Finding
from lymphofit.labels import Setting
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.controls import is_level_synonym
from lymphofit.metadata.covariates import FILE
from lymphofit.metadata.design_factors import ColumnKind
from lymphofit.metadata.doses import split_dose_heading
from lymphofit.metadata.experimental_units import find_ambiguous_scopes
from lymphofit.stats.rejections import MAX_BATCH_COUNT

# Pool across a column, compare within its values, take its values as the units, or refuse.
type _Handling = Literal["pool", "adjust", "cluster", "reject"]

MIN_UNIT_COUNT = 2


class ContrastSettings(NamedTuple):
    """The roles of the design's columns, named as the keywords of `study`."""

    by: str | None = None
    control: str | None = None
    dose: str | None = None
    unit: str | None = None
    within: str | None = None
    adjust: tuple[str, ...] | None = None  # besides those inferred; if empty, none at all
    dose_unit: str = ""
    ignore: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    paired: bool | None = None
    dose_labels: tuple[tuple[str, str], ...] = ()  # ratios as typed, such as ("0.125", "1:8")

    @property
    def column(self) -> str:
        """The column whose levels are compared."""
        return self.by or self.dose or ""

    @property
    def column_name(self) -> str:
        """`column` without the unit of its doses."""
        return self.by or split_dose_heading(self.column)[0]

    def format_dose(self, level: str) -> str:
        """Return text such as "10 nM" or "1:8" for the `level` of a dose."""
        return dict(self.dose_labels).get(level) or f"{level} {self.dose_unit}".strip()

    @property
    def units_noun(self) -> str:
        """The experimental units in the plural, such as "mice"."""
        return columns.pluralise_heading(self.unit or "culture")

    def validate_roles(self) -> None:
        if bool(self.by) == bool(self.dose):
            remedy = (
                t"Give {Setting('by', 'COLUMN')} {Setting('control', 'LEVEL')} to compare groups, "
                t"or {Setting('dose', 'COLUMN')} for a dose series. For a dose series in each "
                t"group, give {Setting('dose')} with {Setting('within')}."
            )
            cause = "A study asks either about groups or about doses."
            raise InputError(cause, remedy, code="stats.by_or_dose")
        roles = self.column, self.unit, self.within, *{*self.ignore}
        names = [name.casefold() for name in roles if name]
        if len(set(names)) < len(names):
            remedy = t"The unit is the donor, mouse or experiment that each culture came from."
            raise InputError("One column is given two roles.", remedy, code="stats.duplicate_role")


@dataclass(frozen=True)
class OtherColumns:
    """The covariates that have no role in the settings."""

    labels: pd.DataFrame  # text by condition, empty where missing
    kinds: Mapping[str, ColumnKind]

    def select(self, *kinds: ColumnKind) -> pd.DataFrame:
        return self.labels[[name for name in self.labels if self.kinds[name] in kinds]]


@dataclass(frozen=True)
class PlannedContrast:
    within: str  # the stratum
    level: str  # empty for a dose series
    rows: pd.DataFrame  # by condition: level, position and unit
    independent_units: pd.Series | None  # by condition; None within one experiment
    batches: pd.DataFrame  # labels by condition; each label may shift its estimates
    findings: list[Finding]
    cluster_column: str | None = None  # that of `independent_units`, if coarser than the unit
    pooled_columns: list[str] = field(default_factory=list)


def build_contrast(
    settings: ContrastSettings,
    within: str,
    level: str,
    rows: pd.DataFrame,
    others: OtherColumns,
    allows_single: bool = False,
) -> PlannedContrast | Finding:
    """Plan the contrast of `rows`, or return the finding in `REJECTIONS` that prevents it."""
    column, position, units = settings.column, rows["position"], rows["unit"]
    if settings.by and position.all():
        return Finding("stats.control_missing", "warning", control=settings.control)
    if position.nunique() < 2:
        return Finding("stats.single_level", "warning", column=column)
    unit, unit_counts = settings.unit, units.groupby(position).nunique()
    is_single = units.nunique() == 1 if unit else unit_counts.iloc[[0, -1]].min() == 1
    is_single &= bool(settings.dose) or allows_single
    if not is_single and min(unit_counts.iloc[0], unit_counts.iloc[1:].max()) < MIN_UNIT_COUNT:
        ends = rows.groupby(["position", "level"])["unit"].nunique().iloc[[0, -1]]
        levels = [name for _, name in ends.index[ends < MIN_UNIT_COUNT]]
        return Finding("stats.single_unit", "warning", unit=unit, column=column, levels=levels)

    labels = others.labels.loc[rows.index]
    labels = labels.loc[:, labels.nunique() > 1]
    batches, findings, cluster_column = labels[[]].copy(), [], None
    for name in _list_candidates(settings, labels, others.kinds):
        kind = others.kinds[name]
        if is_single:
            handling = _choose_handling_in_one_experiment(settings, rows, labels[name], kind)
        else:
            handling = _choose_handling(settings, rows.assign(unit=units), labels[name], kind)
        if handling == "adjust":
            batches[name] = labels[name]
        elif handling == "cluster":
            units, cluster_column = labels[name], name
        elif handling == "reject":
            is_replicated = not is_single and _is_replicated(labels[name], position)
            finding = _report_confounding(settings, name, kind, is_single, is_replicated)
            if name != FILE:  # files may reflect only how the data were sorted
                return finding
            findings.append(finding)
        elif name in (settings.adjust or ()):
            findings.append(Finding("stats.not_adjusted", "warning", unit=unit, batch=name))
    if batches.nunique().sum() > MAX_BATCH_COUNT:
        return Finding("stats.too_many_batches", "warning", batches=list(batches))
    if unit and settings.paired is None:
        findings += [
            Finding("stats.units_merged", "warning", unit=unit, batch=name)
            for name in find_ambiguous_scopes(rows["unit"], position, batches)
            if others.kinds[name] == "batch" and not columns.is_batch_heading(unit)
        ]
    cells = [position, *([] if is_single else [units]), *(batches[name] for name in batches)]
    pooled = [name for name in labels if labels[name].groupby(cells).nunique().max() > 1]
    independent_units = None if is_single else units
    return PlannedContrast(
        within, level, rows, independent_units, batches, findings, cluster_column, pooled
    )


def _list_candidates(
    settings: ContrastSettings, labels: pd.DataFrame, kinds: Mapping[str, ColumnKind]
) -> list[str]:
    """Return the columns that may bias a contrast, the finest first, whatever their order."""
    skipped = ("label", "batch") if settings.adjust == () else ("label",)
    names = [
        name for name in labels if kinds[name] not in skipped or name in (settings.adjust or ())
    ]
    if FILE in names:  # redundant if another batch column determines the file
        batch_names = [name for name in names if kinds[name] == "batch" and name != FILE]
        if any(labels.groupby(name)[FILE].nunique().max() == 1 for name in batch_names):
            names.remove(FILE)
    return sorted(names, key=lambda name: (-labels[name].nunique(), kinds[name] != "batch", name))


def _choose_handling(
    settings: ContrastSettings, rows: pd.DataFrame, labels: pd.Series, kind: ColumnKind
) -> _Handling:
    """Decide from how `labels` are nested in, or crossed with, the units and the levels."""
    units, position = rows["unit"], rows["position"]
    is_control = position == position.min()
    unit_counts = units.groupby(labels).nunique()
    if (unit_counts.drop("" if settings.unit else [], errors="ignore") == 1).all():
        return "pool"  # no two units have the same label, so its effect is part of the unit's
    # A label without the lowest level says nothing of the differences from that level.
    is_mixed = is_control.groupby(labels).transform("nunique") > 1
    is_named = labels.name in (settings.adjust or ())
    if not is_mixed.any() and kind != "batch" and not is_named:
        describes_cases = settings.unit and not labels[is_control].any() and len(unit_counts) > 2
        may_be_unit = bool(settings.by) and not settings.unit
        if describes_cases or is_level_synonym(labels, rows["level"], is_control, may_be_unit):
            return "pool"
    is_nested = labels.groupby(units).nunique().max() == 1
    is_sparse = (unit_counts == 1).mean() >= 0.5  # such as IDs, a few of which are repeated
    may_cluster = kind == "batch" or is_named or (is_sparse and kind != "factor")
    if is_mixed.mean() < 0.5 and is_nested and _is_replicated(labels, position) and may_cluster:
        return "cluster"
    if not is_mixed.any():
        return "reject"
    # If all controls have one label, adjusting discards the others, such as patients on a drug.
    is_discarding = labels[is_control].nunique() == 1 and is_nested and not is_named
    shared_count = units[~is_control & labels.isin(labels[is_control])].nunique()
    if is_discarding and kind in ("factor", "unknown") and shared_count < MIN_UNIT_COUNT:
        return "reject"
    return "pool" if settings.adjust == () else "adjust"


def _is_replicated(labels: pd.Series, position: pd.Series) -> bool:
    """Return whether the lowest and the highest level each have several `labels`."""
    return bool(labels.groupby(position).nunique().iloc[[0, -1]].min() > 1)


def _choose_handling_in_one_experiment(
    settings: ContrastSettings, rows: pd.DataFrame, labels: pd.Series, kind: ColumnKind
) -> _Handling:
    """Reject any difference but the level's, since the errors of one experiment exclude it."""
    is_control = rows["position"] == rows["position"].min()
    if kind == "batch" or labels.name in (settings.adjust or ()):
        return "reject"
    if labels.is_unique:
        return "pool"
    is_mixed = (is_control.groupby(labels).nunique() > 1).any()
    return (
        "reject" if is_mixed or not is_level_synonym(labels, rows["level"], is_control) else "pool"
    )


def _report_confounding(
    settings: ContrastSettings, name: str, kind: ColumnKind, is_single: bool, is_replicated: bool
) -> Finding:
    values = {"column": settings.column, "is_dose": bool(settings.dose)}
    is_split = is_single and settings.dose
    if name == FILE:
        if is_split:
            return Finding("stats.series_split_by_file", "warning")
        return Finding("stats.file_confounded", "warning", **values)
    if kind != "batch" and name not in (settings.adjust or ()):
        has_donors = settings.unit and not columns.is_batch_heading(settings.unit)
        may_be_unit = kind != "factor" and not has_donors
        question = {"factor": name, "column": settings.column, "may_be_unit": may_be_unit}
        may_be_cluster = kind != "factor" and is_replicated and not may_be_unit
        return Finding("stats.confounded", "warning", may_be_cluster=may_be_cluster, **question)
    if is_split:
        return Finding("stats.series_split", "warning", batch=name)
    return Finding("stats.batch_confounded", "warning", batch=name, **values)
