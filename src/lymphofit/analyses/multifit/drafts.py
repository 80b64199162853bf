"""Use of the draft design, where no design is given and the conditions' names are unambiguous."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from lymphofit.analyses.multifit.sources import Sources
from lymphofit.counts import Experiment, draft_design
from lymphofit.errors import InputError, format_name, normalise_name
from lymphofit.files.tables import Omission
from lymphofit.findings import Finding
from lymphofit.labels import Command, Setting
from lymphofit.metadata.design_columns import find_treatments
from lymphofit.metadata.doses import split_dose_heading

_UNNAMED_DOSE = "dose"  # the draft's heading for amounts whose names have no treatment


def supply_treatments(sources: Sources) -> Sources:
    """Add the draft design to `sources`, if it has the two treatments that a combination needs."""
    draft = draft_new_columns(sources.experiment)
    return _apply_draft(sources, draft) if len(find_treatments(draft)) > 1 else sources


def supply_column(sources: Sources, column: str, is_dose: bool) -> Sources:
    """Add the draft design to `sources`, if it has the `column` that their covariates lack."""
    if _has_column(sources.experiment.covariates.assign(condition=""), column):
        return sources
    draft = draft_new_columns(sources.experiment)
    if is_dose and not _has_column(draft, column):
        draft = draft.rename(columns={_UNNAMED_DOSE: column})
    # Given any doses, a misspelt `column` gets an error that lists the draft's headings.
    is_useful = _has_column(draft, column) or (is_dose and find_treatments(draft))
    return _apply_draft(sources, draft) if is_useful else sources


def _has_column(table: pd.DataFrame, column: str) -> bool:
    names = [*table, *(split_dose_heading(heading)[0] for heading in table)]
    return normalise_name(column) in map(normalise_name, names)


def draft_new_columns(experiment: Experiment) -> pd.DataFrame:
    """Return the draft's columns that are no covariates yet, by condition. Doses have units."""
    base_names = experiment.covariate("condition")
    draft = draft_design(base_names)
    base_names = base_names[base_names.isin(draft["condition"])]
    table = draft.set_index("condition").loc[base_names].set_axis(base_names.index)
    for name, unit in draft.attrs["units"].items():
        if name in table and table[name].dtype.kind == "f":
            table[name] = (
                table[name].map(format_name, na_action="ignore").astype(object) + f" {unit}"
            )
    for name, labels in draft.attrs["ratios"].items():
        table[name] = table[name].map({0.0: "0"} | labels)
    table = table[[name for name in table if not _has_column(experiment.covariates, name)]]
    table.attrs = draft.attrs
    return table


def _apply_draft(sources: Sources, draft: pd.DataFrame) -> Sources:
    if doubts := draft.attrs["doubts"]:
        cause = f"The conditions' names leave the design ambiguous. {' '.join(doubts)}"
        remedy = (
            t"Check the table that {Command('design')} drafts, and give it to {Setting('design')}."
        )
        raise InputError(cause, remedy, code="multifit.ambiguous_draft")
    experiment = sources.experiment
    omissions = experiment.omissions
    if omitted := tuple(name for name in experiment.conditions if name not in draft.index):
        omissions += (Omission("not_in_design", len(omitted), "", omitted),)
    covariates = experiment.covariates.join(draft)
    experiment = replace(experiment.only(draft.index), covariates=covariates, omissions=omissions)
    return replace(sources, experiment=experiment, draft_findings=(describe_draft(draft, omitted),))


def describe_draft(draft: pd.DataFrame, omitted: Sequence[str] = ()) -> Finding:
    """Return the finding that `draft` was used, which leaves out the conditions `omitted`."""
    levels = {
        name: column.dropna().map(format_name).unique().tolist() for name, column in draft.items()
    }
    values = {"levels": levels, "notes": list(draft.attrs["notes"]), "is_exclusion": bool(omitted)}
    return Finding("multifit.draft_design", "design", **values)
