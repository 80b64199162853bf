"""The kind of control that each condition is, from its role, its name and its covariates."""

import pandas as pd

from lymphofit.files.tables import normalise_heading, split_heading
from lymphofit.metadata import controls, vocabulary
from lymphofit.metadata.covariates import BASE_CONDITION, FILE, get_covariate
from lymphofit.metadata.design_columns import normalise_labels

_STIMULUS_HEADINGS = {"stim", "stimulus", "stimulation"}  # under which `none` is unstimulated


def classify_conditions(covariates: pd.DataFrame) -> pd.Series:
    """Return the `ControlLabel` of each row of `covariates`, or "" if it is no control."""
    names = normalise_labels(get_covariate(covariates, "condition"))
    kinds = names.map(_classify_name).astype(object)
    kinds = kinds.mask(_find_vehicle_names(names[kinds != "unstimulated"], names), "vehicle")
    texts = covariates.drop(columns=[FILE, BASE_CONDITION], errors="ignore")
    for heading, column in texts.select_dtypes(exclude="number").items():
        labels = normalise_labels(column)
        cells = labels.map(controls.classify_control_label)
        # A column that names no treatment gives the solvent, which treated cultures have too.
        is_treatment_column = (cells.isna() & (labels != "")).any()
        is_vehicle = (cells == "vehicle") & (is_treatment_column | (kinds != ""))
        kinds = kinds.mask(is_vehicle & (kinds != "unstimulated"), "vehicle")
        is_stimulus = normalise_heading(heading) in _STIMULUS_HEADINGS
        is_unstimulated = (cells == "unstimulated") | (is_stimulus & (cells == "untreated"))
        kinds = kinds.mask(is_unstimulated, "unstimulated")
    if role := controls.find_role_column(covariates):
        is_background = normalise_labels(covariates[role]).map(controls.is_background_role)
        kinds = kinds.mask(is_background, "unstimulated")
    return kinds


def _find_vehicle_names(stimulated: pd.Series, names: pd.Series) -> pd.Series:
    """Mark the `names` that are a vehicle but for the words of all `stimulated`: `aCD3 + DMSO`."""
    words = {name: split_heading(name) for name in stimulated}
    common = set.intersection(*map(set, words.values())) if words else set()
    rests = {name: " ".join(w for w in parts if w not in common) for name, parts in words.items()}
    return names.map(lambda name: controls.classify_control_label(rests.get(name, "")) == "vehicle")


def _classify_name(name: str) -> str:
    is_unstimulated = vocabulary.classify_control(name) == "unstimulated"
    if is_unstimulated or vocabulary.has_unstimulated_label(name):
        return "unstimulated"
    return controls.classify_control_label(name) or ""
