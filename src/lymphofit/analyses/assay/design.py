"""The design of one harvest: each culture's level, unit, control and background."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.question import infer_question, select_level_columns
from lymphofit.analyses.assay.settings import DYE_LOW, RARE_DYE_LOW
from lymphofit.analyses.assay.wells import UNSTIMULATED, AssayWells
from lymphofit.analyses.multifit.sources import attach_copies
from lymphofit.counts.copies import drop_copies, tabulate_roles
from lymphofit.errors import InputError, normalise_name
from lymphofit.findings import Finding
from lymphofit.labels import render_text
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.controls import classify_control_label
from lymphofit.metadata.covariates import BASE_CONDITION, get_covariate
from lymphofit.metadata.experimental_units import find_unit_column
from lymphofit.stats.contrast import ContrastSettings, PlannedContrast
from lymphofit.stats.planning import ContrastPlan, plan_contrasts


@dataclass(frozen=True, eq=False)
class AssayDesign:
    """The contrasts of one harvest, and the cultures with which each culture is compared.

    Attributes
    ----------
    cultures
        A row for each stratum and `condition`: `within`, `level`, `position` and `unit`, and the
        tuples of conditions that are its `controls` and its `backgrounds`.
    is_control_background
        Whether the control is unstimulated, so that nothing can be suppressed relative to it.
    """

    settings: ContrastSettings
    contrasts: list[PlannedContrast]
    cultures: pd.DataFrame
    is_control_background: bool
    findings: list[Finding]


def plan_design(wells: AssayWells, settings: ContrastSettings) -> AssayDesign:
    """Plan what `settings` ask for or, without `by` or `dose`, what the covariates imply."""
    roles = wells.table.groupby("condition", sort=False)["role"].first()
    if not (roles == UNSTIMULATED).any():
        roles = roles.mask(_find_medium(wells, settings), UNSTIMULATED)
    unstimulated = roles.index[roles == UNSTIMULATED].tolist()
    covariates = wells.covariates.assign(role=roles)
    settings = _select_present_columns(covariates, settings)
    plan, findings = _plan_question(wells, covariates, settings)
    covariates = covariates.drop(columns="role")
    if plan:
        settings, cultures = plan.settings, _list_planned_cultures(plan, covariates)
    else:
        settings, cultures = _list_cultures(covariates.drop(unstimulated), settings)
    is_control = cultures["position"] == 0
    controls = cultures.loc[is_control, "condition"].unique().tolist()
    is_background = bool(controls) and (
        set(controls) <= set(unstimulated)
        or (not unstimulated and _is_undivided(wells, controls, settings))
    )
    candidates = covariates.loc[controls if is_background else unstimulated]
    cultures["backgrounds"] = _match_backgrounds(cultures, covariates, candidates, settings.unit)
    cultures["controls"] = [()] * len(cultures) if is_background else _match_controls(cultures)
    return AssayDesign(settings, plan.contrasts if plan else [], cultures, is_background, findings)


def _select_present_columns(
    covariates: pd.DataFrame, settings: ContrastSettings
) -> ContrastSettings:
    """Drop the overrides of columns that the reader has already removed."""
    present = set(map(normalise_name, covariates))
    ignore, factor = (
        tuple(name for name in names if normalise_name(name) in present)
        for names in (settings.ignore, settings.factor)
    )
    return settings._replace(ignore=ignore, factor=factor)


def _plan_question(
    wells: AssayWells, covariates: pd.DataFrame, settings: ContrastSettings
) -> tuple[ContrastPlan | None, list[Finding]]:
    """Return the plan, or None if there is only a background to compare with, or no question."""
    is_stimulated = covariates["role"] == ""
    candidates = covariates[is_stimulated | (settings.control is not None)]
    question = infer_question(candidates, settings._replace(unit=_find_unit(covariates, settings)))
    if not question.column and settings.control is None:
        return None, []
    try:
        question = question._replace(unit=settings.unit)
        plan, findings = _plan_without_copies(wells, covariates, question)
    except InputError as error:
        is_uncontrolled = error.code in ("stats.no_control", "stats.single_level")
        if is_uncontrolled and question.control is None and not is_stimulated.all():
            return None, []
        if settings.column or settings.control is not None:
            raise
        reason = render_text(error.cause)
        return None, [Finding("assay.not_tested", "warning", column=question.column, reason=reason)]
    if question != settings:
        names = [name for name in ("by", "dose", "control") if getattr(question, name)]
        explicit_roles = {name: getattr(question, name) for name in names}
        findings.append(Finding("assay.inferred_question", "design", settings=explicit_roles))
    return plan, findings


def _plan_without_copies(
    wells: AssayWells, covariates: pd.DataFrame, settings: ContrastSettings
) -> tuple[ContrastPlan, list[Finding]]:
    plan = plan_contrasts(covariates, settings, allows_single=True)
    covariates, copies = drop_copies(wells.tabulate_counts(), covariates, tabulate_roles(plan))
    with attach_copies(copies):
        plan = plan_contrasts(covariates, settings, allows_single=True) if copies else plan
    # Unlike a study, an assay uses the unstimulated conditions that the plan leaves out.
    backgrounds = covariates.index[covariates["role"] == UNSTIMULATED].difference(plan.conditions)
    left_out = [name for name in plan.design.values["left_out"] if name not in backgrounds]
    values = {**plan.design.values, "left_out": left_out}
    values["background_count"] = int(wells.table["condition"].isin(backgrounds).sum())
    findings = [Finding("stats.design", "design", **values)]
    others = (item for item in plan.findings[1:] if item.code != "stats.background")
    return plan, [*findings, *others, *copies]


def _find_unit(covariates: pd.DataFrame, settings: ContrastSettings) -> str | None:
    name = settings.unit or find_unit_column(covariates)
    return str(get_covariate(covariates, name).name) if name else None


def _list_planned_cultures(plan: ContrastPlan, covariates: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for contrast in plan.contrasts:
        rows = contrast.rows[["level", "position", "unit"]].assign(within=contrast.within)
        is_unnamed = contrast.independent_units is None and not plan.settings.unit
        parts.append(rows.assign(unit="") if is_unnamed else rows)
    cultures = pd.concat(parts).rename_axis("condition").reset_index()
    if plan.settings.dose:
        labels = columns.normalise_labels(get_covariate(covariates, plan.settings.dose))
        labels = cultures["condition"].map(labels)
        is_bare = labels.str.fullmatch(r"[\d.eE+-]+")
        labels = labels.mask(is_bare, (labels + f" {plan.settings.dose_unit}").str.strip())
        labels = labels.mask(labels == "", cultures["level"])
        cultures["level"] = labels.groupby([cultures["within"], cultures["position"]]).transform(
            "first"
        )
    return cultures.drop_duplicates(["condition", "within"], ignore_index=True)


def _list_cultures(
    covariates: pd.DataFrame, settings: ContrastSettings
) -> tuple[ContrastSettings, pd.DataFrame]:
    """List the conditions of `covariates` without a contrast. Their labels form the levels."""
    settings = settings._replace(unit=_find_unit(covariates, settings))
    for name in filter(None, (settings.column, settings.within)):
        get_covariate(covariates, name)  # raises for a misspelt heading
    names = covariates.index.to_series()
    units = (
        columns.normalise_labels(get_covariate(covariates, settings.unit)) if settings.unit else ""
    )
    levels = names
    if settings.unit:
        labels = select_level_columns(covariates, settings)
        if labels.columns.empty:  # there is one stimulus
            is_constant = covariates.nunique(dropna=False).eq(1) & covariates.notna().all()
            labels = covariates.loc[:, is_constant].drop(columns=settings.unit, errors="ignore")
            labels = (
                labels.drop(columns=BASE_CONDITION, errors="ignore")
                if labels.shape[1] > 1
                else labels
            )
        levels = columns.join_labels(labels).replace("", "stimulation")
        # Without a plan, conditions that have the same labels are not known to be repeats.
        levels = levels.mask(pd.concat([levels, units], axis=1).duplicated(keep=False), names)
    table = pd.DataFrame({"level": levels, "position": np.nan, "unit": units, "within": ""})
    return settings._replace(within=None), table.rename_axis("condition").reset_index()


def _is_undivided(
    wells: AssayWells, conditions: Collection[str], settings: ContrastSettings
) -> bool:
    """Return whether the control `conditions` divide as little as cells in medium do.

    A rare response in a vehicle or in healthy donors is as small, and is no background. So is one
    at dose 0 that the other doses reduce.
    """
    dye_low, is_control = wells.get_estimates(DYE_LOW), wells.table["condition"].isin(conditions)
    if classify_control_label(settings.control or "") in ("vehicle", "reference"):
        return False
    limit = pd.Series(dye_low[~is_control]).mean() if settings.dose else np.inf
    return bool(np.median(dye_low[is_control]) < min(RARE_DYE_LOW, limit))


def _find_medium(wells: AssayWells, settings: ContrastSettings) -> pd.Series:
    """Return whether each condition is undivided and untreated in a column that is not compared."""
    table = wells.covariates.apply(columns.normalise_labels)
    for name, labels in table.items() if settings.column else []:
        if name == BASE_CONDITION or normalise_name(name) == normalise_name(settings.column):
            continue
        is_untreated = labels.map(classify_control_label) == "untreated"
        # Such a label at only one level, as `none` at dose 0, describes the control.
        levels = get_covariate(wells.covariates, settings.column)[is_untreated]
        is_crossed = levels.nunique() > 1 and not is_untreated.all()
        if is_crossed and _is_undivided(wells, levels.index, ContrastSettings(dose=name)):
            return is_untreated
    return pd.Series(False, table.index)


def _match_backgrounds(
    cultures: pd.DataFrame, covariates: pd.DataFrame, candidates: pd.DataFrame, unit: str | None
) -> list[tuple[str, ...]]:
    """Return, for each of `cultures`, the `candidates` of the same unit and the same labels.

    A label counts only if it tells candidates apart, and if stimulated cultures have it too.
    """
    labels = covariates.apply(columns.normalise_labels)
    backgrounds, stimulated = labels.loc[candidates.index], labels.drop(candidates.index)
    keys = [
        name
        for name, column in backgrounds.items()
        if name == unit or (column.nunique() > 1 and column.isin(stimulated[name]).any())
    ]
    values = backgrounds[keys].to_numpy()

    def find_matches(condition: str, row: np.ndarray) -> tuple[str, ...]:
        is_match = ((values == row) | (values == "")).all(axis=1)
        return () if condition in candidates.index else tuple(candidates.index[is_match])

    rows = labels.loc[cultures["condition"], keys].to_numpy()
    return list(map(find_matches, cultures["condition"], rows, strict=True))


def _match_controls(cultures: pd.DataFrame) -> list[tuple[str, ...]]:
    """Return, for each of `cultures`, the controls of the same stratum and unit."""
    controls = cultures[cultures["position"] == 0].groupby(["within", "unit"])["condition"]
    by_unit = {key: tuple(conditions) for key, conditions in controls}
    rows = cultures.itertuples()
    return [by_unit.get((row.within, row.unit), ()) if row.position > 0 else () for row in rows]
