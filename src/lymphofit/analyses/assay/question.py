"""The comparison that an assay's design implies, where the user names none."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from lymphofit.analyses.assay.wells import AssayWells
from lymphofit.analyses.multifit.drafts import describe_draft, draft_new_columns
from lymphofit.counts import Experiment
from lymphofit.errors import InputError, normalise_name
from lymphofit.findings import Finding
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.controls import classify_control_label
from lymphofit.metadata.covariates import BASE_CONDITION, FILE, get_covariate
from lymphofit.metadata.doses import parse_doses
from lymphofit.stats.contrast import ContrastSettings

_UNINFORMATIVE_COLUMNS = (
    "condition",
    "role",
    "population",
    FILE,
    BASE_CONDITION,
)  # in one population
_MIN_DOSE_COUNT = 3  # two are a comparison of groups


def supply_covariates(
    wells: AssayWells, settings: ContrastSettings
) -> tuple[AssayWells, list[Finding]]:
    """Add the columns that the conditions' names imply, if they are unambiguous and needed."""
    present = {normalise_name(name) for name in ("condition", *wells.covariates)}
    is_bare = present <= {*map(normalise_name, _UNINFORMATIVE_COLUMNS)}
    is_needed = normalise_name(settings.column) not in present if settings.column else is_bare
    if not is_needed:
        return wells, []
    experiment, is_sample = Experiment(wells.table, wells.covariates), wells.table["role"] == ""
    draft, *controls = (
        draft_new_columns(experiment.only(names))
        for _, names in wells.table["condition"].groupby(~is_sample)
    )
    # One column of groups says no more than the names do.
    is_useful = settings.column or len(draft.columns) > 1 or columns.find_treatments(draft)
    if draft.attrs["doubts"] or draft.columns.empty or not is_useful:
        return wells, []
    if settings.dose and normalise_name(settings.dose) not in map(normalise_name, draft):
        draft = draft.rename(columns={"dose": settings.dose})
    table = pd.concat([draft, *(part.filter(draft.columns) for part in controls)])
    # The draft's columns say all that the names did.
    covariates = experiment.covariates.drop(columns=BASE_CONDITION, errors="ignore").join(table)
    return replace(wells, covariates=covariates), [describe_draft(draft)]


def select_level_columns(covariates: pd.DataFrame, settings: ContrastSettings) -> pd.DataFrame:
    """Return the columns that tell the conditions of a unit, or else all conditions, apart."""
    table = covariates.rename(columns={BASE_CONDITION: "condition"})
    table = columns.select_varying_columns(table, "role", settings.unit)
    table = table.drop(columns=list(filter(columns.is_replication_heading, table)))
    if settings.unit and (units := get_covariate(covariates, settings.unit)).duplicated().any():
        table = table.loc[:, table.groupby(units).nunique(dropna=False).max() > 1]
    # The names of the conditions often repeat what the other columns say.
    others = table.drop(columns="condition", errors="ignore")
    return (
        others
        if len(others.drop_duplicates()) == len(table.drop_duplicates()) and len(others.columns)
        else table
    )


def infer_question(covariates: pd.DataFrame, settings: ContrastSettings) -> ContrastSettings:
    """Complete `settings` with the only dose series, or the only control, if there is one.

    `covariates` are those of the stimulated conditions, and of any that `settings.control` names.
    """
    if settings.dose or (settings.by and settings.control is not None):
        return settings
    if settings.by:
        table = get_covariate(covariates, settings.by).to_frame(settings.by)
    elif covariates.columns.difference(["role", FILE]).empty:
        table = covariates.index.to_frame(name="condition")
    else:
        table = select_level_columns(covariates, settings)
    named = {normalise_name(name) for name in (settings.within or "", *settings.factor)}
    names = [name for name in table if normalise_name(name) not in named]
    series = [name for name in names if not settings.by and _is_dose_series(table[name])]
    if len(series) == 1:
        return settings._replace(dose=series[0])
    controls = [
        (name, label) for name in names for label in _list_controls(table[name], settings.control)
    ]
    if series or len(controls) != 1:
        return settings
    return settings._replace(by=controls[0][0], control=controls[0][1])


def _is_dose_series(column: pd.Series) -> bool:
    """Return whether `column` holds doses. Bare numbers without a 0 could be labels."""
    with suppress(InputError):
        doses = parse_doses(column)
        is_amount = doses.unit or (doses.amounts == 0).any() or doses.labels.str.contains(":").any()
        return bool(is_amount) and doses.amounts.nunique() >= _MIN_DOSE_COUNT
    return False


def _list_controls(column: pd.Series, control: str | None) -> list[str]:
    """Return the labels of `column` that equal `control`, or else its vehicles or controls."""
    labels = list(filter(None, columns.normalise_labels(column).unique()))
    if control is not None:
        return [label for label in labels if normalise_name(label) == normalise_name(control)]
    kinds = {label: classify_control_label(label) for label in labels}
    vehicles = [label for label, kind in kinds.items() if kind == "vehicle"]
    return vehicles or [label for label, kind in kinds.items() if kind]
