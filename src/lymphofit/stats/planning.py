"""`plan_contrasts`: the contrasts that a design supports, derived from its covariates alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from lymphofit.errors import InputError, find_name, format_truncated_list
from lymphofit.findings import Finding
from lymphofit.labels import Setting
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata import experimental_units
from lymphofit.metadata.covariates import BASE_CONDITION, get_covariate
from lymphofit.metadata.design_factors import (
    CONDITION,
    classify_column,
    extract_condition_labels,
    find_repeated_names,
    has_key_names,
)
from lymphofit.metadata.overrides import ColumnOverrides
from lymphofit.stats import selection
from lymphofit.stats.contrast import ContrastSettings, OtherColumns, PlannedContrast, build_contrast
from lymphofit.stats.design_line import describe_contrasts
from lymphofit.stats.rejections import REJECTIONS, report_rejections
from lymphofit.stats.strata import find_stratifying_columns, split_strata


@dataclass(frozen=True)
class ContrastPlan:
    settings: ContrastSettings  # as the design spells them, and with the inferred columns
    contrasts: list[PlannedContrast]
    findings: list[Finding]  # `design` first; exclusions have the value `is_exclusion`
    # By column of unknown kind, the settings that swap `factor` and `adjust` for it.
    alternatives: dict[str, ContrastSettings] = field(default_factory=dict)

    @property
    def design(self) -> Finding:
        """The design as it was understood."""
        return self.findings[0]

    @property
    def conditions(self) -> list[str]:
        names = (name for contrast in self.contrasts for name in contrast.rows.index)
        return list(dict.fromkeys(names))


def plan_contrasts(
    covariates: pd.DataFrame, settings: ContrastSettings, allows_single: bool = False
) -> ContrastPlan:
    """Plan the contrasts that `settings` request among the conditions that index `covariates`.

    A contrast that cannot be made gives a warning, or an `InputError` if no other can be made. If
    `allows_single`, groups within one unit are compared, as doses are, with no `independent_units`.
    """
    settings.validate_roles()
    findings: list[Finding] = []
    settings = requested = _resolve_names(covariates, settings)
    table = _tabulate_columns(covariates, settings)
    table = selection.drop_background(table, settings, findings)
    table = selection.mark_isotype_controls(table, settings.dose) if settings.dose else table
    settings, rows = _select_rows(table, settings, findings)
    table = table.loc[rows.index]
    strata = table[[*filter(None, [settings.within]), *settings.factor]]
    settings, others = _find_units(table, settings, rows, strata)
    rows["unit"], scopes = _identify_units(table, settings, rows)
    inferred = find_stratifying_columns(settings, rows, others, strata)
    strata = table[[*strata, *inferred]]
    # The design's other columns describe such names, which thus confound nothing.
    is_described = has_key_names(covariates) and CONDITION not in (settings.adjust or ())
    keys = [CONDITION] if is_described else []
    if settings.dose:
        labels = (
            table.filter({*others.select("factor"), *strata})
            .sort_index(axis=1)
            .apply(columns.normalise_labels)
        )
        rows["control"] = selection.name_dose_controls(table[settings.column], labels, rows)
        settings = _resolve_dose_control(settings, rows)
    others = OtherColumns(
        others.labels.drop(columns=inferred + keys, errors="ignore"), others.kinds
    )
    parts = split_strata(rows, strata, settings)
    settings = settings._replace(within=" / ".join(strata) or None)

    contrasts, rejections = [], []
    for within, stratum in parts.items():
        for level, subset in _split_contrasts(stratum, settings, findings):
            outcome = subset
            if not isinstance(subset, Finding):
                subset = subset[["level", "position", "unit"]]
                outcome = build_contrast(settings, within, level, subset, others, allows_single)
            if isinstance(outcome, Finding):
                rejections.append((f"{settings.within} {within!r}" if within else None, outcome))
            else:
                contrasts.append(outcome)
                findings += outcome.findings
    findings += report_rejections(rejections, REJECTIONS, is_fatal=not contrasts)
    design = describe_contrasts(settings, contrasts, covariates.index, rows.get("control"), scopes)
    distinct = {repr(finding): finding for finding in findings}
    alternatives = _list_alternatives(requested, others, inferred, design.values["adjusted"])
    return ContrastPlan(settings, contrasts, [design, *distinct.values()], alternatives)


def _list_alternatives(
    settings: ContrastSettings, others: OtherColumns, stratified: list[str], adjusted: list[str]
) -> dict[str, ContrastSettings]:
    adjust = settings.adjust or ()
    alternatives = {name: settings._replace(adjust=(*adjust, name)) for name in stratified}
    alternatives |= {name: settings._replace(factor=(*settings.factor, name)) for name in adjusted}
    return {
        name: alternative
        for name, alternative in alternatives.items()
        if others.kinds[name] == "unknown" and name not in adjust
    }


def _resolve_names(covariates: pd.DataFrame, settings: ContrastSettings) -> ContrastSettings:
    """Return `settings` with each column spelt as in `covariates`."""
    if covariates.columns.empty and settings.column.casefold() != CONDITION:
        cause = f"Nothing says which {settings.column} each condition has."
        remedy = t"Give {Setting('design')} a table with a row for each condition."
        raise InputError(cause, remedy, code="stats.no_design")

    def resolve_name(name: str | None) -> str | None:
        return str(get_covariate(covariates, name).name) if name else None

    def resolve_names(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, map(resolve_name, names))))

    names = settings.by, settings.dose, settings.unit, settings.within
    by, dose, unit, within = roles = tuple(map(resolve_name, names))
    adjust = settings.adjust and resolve_names(settings.adjust)
    factor = tuple(name for name in resolve_names(settings.factor) if name not in roles)
    return settings._replace(
        by=by, dose=dose, unit=unit, within=within, adjust=adjust, factor=factor
    )


def _tabulate_columns(covariates: pd.DataFrame, settings: ContrastSettings) -> pd.DataFrame:
    """Return the covariates that are not ignored, with the conditions' names as one of them."""
    table = covariates.drop(columns=BASE_CONDITION, errors="ignore")
    named = settings.column, settings.unit, settings.within, *settings.factor
    if CONDITION in (*named, *(settings.adjust or ())):
        table = table.assign(condition=get_covariate(covariates, CONDITION))
    else:
        has_units = bool(settings.unit or experimental_units.find_unit_column(table))
        labels = extract_condition_labels(covariates, has_units, bool(settings.dose))
        table = table if labels is None else table.assign(condition=labels)
    # The readers check the names of ignored columns, and drop those that they read.
    return table.drop(columns=list(filter(ColumnOverrides(settings.ignore).is_ignored, table)))


def _select_rows(
    table: pd.DataFrame, settings: ContrastSettings, findings: list[Finding]
) -> tuple[ContrastSettings, pd.DataFrame]:
    """Return the `level` and `position` of the conditions that take part."""
    required = list(filter(None, (settings.column, settings.unit, settings.within)))
    table = table.loc[selection.drop_incomplete_rows(table[required], findings).index]
    if settings.by:
        return selection.assign_groups(settings, table[settings.by])
    settings, rows = selection.assign_doses(settings, table[settings.column])
    named = *required, *settings.factor, *(settings.adjust or ())
    others = columns.select_varying_columns(table, *named)
    units = table[settings.unit] if settings.unit else None
    treatments = selection.drop_unit_attributes(
        others.drop(columns=CONDITION, errors="ignore"), units
    )
    rows = selection.drop_other_treatments(rows, treatments, findings)
    return settings, selection.drop_unmatched_controls(rows, others, findings)


def _find_units(
    table: pd.DataFrame, settings: ContrastSettings, rows: pd.DataFrame, strata: pd.DataFrame
) -> tuple[ContrastSettings, OtherColumns]:
    """Return `settings` with the column of units, if any, and the columns that have no role."""
    table = table.drop(columns=[settings.column, *strata])
    labels = pd.DataFrame(
        {name: columns.normalise_labels(table[name]) for name in table}, rows.index
    )
    varying = labels.loc[:, labels.nunique() > 1]
    unit = settings.unit or experimental_units.find_unit_column(varying)
    units = labels[unit] if unit else None
    varying = varying.drop(columns=unit or [], errors="ignore")
    others = OtherColumns(
        varying, {name: classify_column(varying[name], units) for name in varying}
    )
    if not unit:
        factors = others.select("factor")
        cells = columns.join_labels(pd.concat([rows["level"], strata, factors], axis=1))
        batches = others.select("batch")
        unit = experimental_units.find_replicating_batch(batches, rows["level"], cells)
        # Failing that, all conditions may be of one donor.
        donor = experimental_units.find_unit_column(labels.loc[:, labels.all()])
        if not donor:
            _reject_possible_units(settings, rows, others, labels[unit] if unit else None)
        if not (unit := unit or donor) and settings.by:
            _reject_repeated_names(cells)
    others = OtherColumns(varying.drop(columns=unit or [], errors="ignore"), others.kinds)
    return settings._replace(unit=unit or None), others


def _reject_possible_units(
    settings: ContrastSettings, rows: pd.DataFrame, others: OtherColumns, batches: pd.Series | None
) -> None:
    """Raise if an unknown column is crossed with the levels, as both donors and media would be."""
    is_control = rows["position"] == rows["position"].min()
    for name, labels in sorted(others.select("unknown").items()):
        is_nested = batches is not None and batches.groupby(labels).nunique().max() == 1
        is_crossed = (is_control.groupby(labels).nunique() > 1).any()
        if is_crossed and not is_nested and name not in (settings.adjust or ()):
            cause = (
                f"What is the column {name!r}? No column names the donors or mice, and the number "
                "of independent units depends on whether this one does."
            )
            remedy = (
                t"Give {Setting('unit', name)} if it does; {Setting('factor', name)} to keep its "
                t"values apart; {Setting('adjust', name)} for a day or a batch; or "
                t"{Setting('ignore', name)} for a label."
            )
            raise InputError(cause, remedy, code="stats.column_unknown")


def _reject_repeated_names(cells: pd.Series) -> None:
    """Raise if cultures that would each count as a unit are named as replicates of fewer units."""
    if names := find_repeated_names(cells.index.to_series(), cells):
        cause = (
            f"The conditions {format_truncated_list(map(repr, names), 2)} are named as replicates, "
            "and no column names the donors or mice, so the number of independent units is unknown."
        )
        remedy = (
            t"Add a column donor or mouse. If each condition is of its own, give "
            t"{Setting('unit', CONDITION)}."
        )
        raise InputError(cause, remedy, code="stats.repeated_names")


def _identify_units(
    table: pd.DataFrame, settings: ContrastSettings, rows: pd.DataFrame
) -> tuple[pd.Series, list[str]]:
    """Return a distinct name for each unit, and the columns within which units are numbered."""
    cultures = rows.index.to_series()
    if not settings.unit:
        if settings.paired:
            remedy = t"Name the column of donors, mice or experiments with {Setting('unit')}."
            raise InputError("No column pairs the cultures.", remedy, code="stats.no_pairs")
        return cultures, []
    units = columns.normalise_labels(table[settings.unit])
    units = units.mask(units == "", cultures)
    if settings.paired:
        return units, []
    labels = table.drop(columns=[settings.column, settings.unit]).apply(columns.normalise_labels)
    scopes = experimental_units.find_numbering_scopes(units, labels)
    levels = rows["level"].rename(settings.column)
    if settings.paired is False or (
        settings.by and not experimental_units.infer_pairing(units, levels, settings.control or "")
    ):
        scopes.append(settings.column)
    if not scopes:
        return units, []
    scope_labels = table[scopes].assign(**{settings.column: levels})[scopes]
    names = columns.join_labels(pd.concat([scope_labels, table[settings.unit]], axis=1))
    return names.mask(table[settings.unit].isna(), cultures), scopes


def _resolve_dose_control(settings: ContrastSettings, rows: pd.DataFrame) -> ContrastSettings:
    if settings.control is None:
        return settings
    names = rows["control"].dropna().unique().tolist()
    if not names:
        cause = "No culture has dose 0, so doses are compared with the lowest one."
        raise InputError(cause, t"Leave out {Setting('control')}.", code="stats.dose_control")
    return settings._replace(control=find_name("control of dose 0", settings.control, names))


def _split_contrasts(
    rows: pd.DataFrame, settings: ContrastSettings, findings: list[Finding]
) -> Iterator[tuple[str, pd.DataFrame | Finding]]:
    """Yield the dose series, or each level with the control. A lone control is rejected later."""
    if settings.dose:
        yield "", selection.select_dose_control(rows, settings, findings)
        return
    control = rows[rows["position"] == 0]
    if len(control) == len(rows):
        yield "", control
    for _, treated in rows[rows["position"] > 0].groupby("position"):
        yield treated["level"].iloc[0], pd.concat([control, treated])
