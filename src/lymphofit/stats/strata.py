"""The factors across which nothing is pooled, and the separate comparisons that they give."""

import pandas as pd

from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.controls import classify_control_label, is_untreated_label
from lymphofit.metadata.design_factors import CONDITION
from lymphofit.stats.contrast import MIN_UNIT_COUNT, ContrastSettings, OtherColumns


def find_stratifying_columns(
    settings: ContrastSettings, rows: pd.DataFrame, others: OtherColumns, strata: pd.DataFrame
) -> list[str]:
    """Return the columns of `others` whose values each get a comparison, besides `strata`."""
    candidates = others.select("factor", "unknown").drop(
        columns=list(settings.adjust or ()), errors="ignore"
    )

    def rank_column(name: str) -> tuple[bool, int, bool, str]:
        return others.kinds[name] != "factor", candidates[name].nunique(), name == CONDITION, name

    names: list[str] = []
    for name in sorted(candidates, key=rank_column):
        parts = split_strata(rows, pd.concat([strata, candidates[names]], axis=1), settings)
        labels, is_factor = candidates[name], others.kinds[name] == "factor"
        if any(
            _needs_split(settings, part, labels[part.index], is_factor) for part in parts.values()
        ):
            names.append(name)
    return names


def _needs_split(
    settings: ContrastSettings, rows: pd.DataFrame, labels: pd.Series, is_factor: bool
) -> bool:
    """Return whether the comparison of `rows` would pool several comparisons over `labels`."""
    position = rows["position"]
    is_control = position == position.min()
    units = rows["unit"] if settings.unit else position * 0
    treated = labels[~is_control]
    is_mixed = is_control.groupby(labels).nunique() > 1
    varies_in_level = labels.groupby(position).nunique().max() > 1
    if (settings.dose and treated.nunique() < 2) or treated.empty:
        return False
    if _has_common_control(settings, labels[is_control]) and not is_mixed.any():
        if settings.by:
            return treated.groupby(position).nunique().max() > 1 and not treated.is_unique
        # Labels that only rename the doses or the cultures give no series.
        is_identifier = (
            labels.is_unique and not labels[is_control].map(classify_control_label).all()
        )
        has_series = position[~is_control].groupby(treated).nunique().max() > 1
        return has_series or (
            treated.nunique() > position[~is_control].nunique() and not is_identifier
        )
    if not (is_mixed.any() and varies_in_level):
        return False
    if labels.groupby([units, position]).nunique().max() > 1:
        return units.nunique() == 1 or units.groupby(labels).nunique().max() > 1
    # The labels differ only between units, as a day or the sex may, which are adjusted for.
    has_reference = (labels.map(classify_control_label) == "reference").any()
    if not (is_factor and (has_reference or columns.is_factor_heading(str(labels.name)))):
        return False
    unit_counts = units.groupby([labels, is_control]).nunique().unstack(fill_value=0)
    return bool(settings.dose) or (unit_counts >= MIN_UNIT_COUNT).all(axis=None)


def _has_common_control(settings: ContrastSettings, control_labels: pd.Series) -> bool:
    """Return whether controls with `control_labels` serve every label of the treated cultures."""
    is_untreated = bool(settings.dose) or is_untreated_label(settings.control or "")
    return is_untreated and control_labels.map(is_untreated_label).all()


def split_strata(
    rows: pd.DataFrame, strata: pd.DataFrame, settings: ContrastSettings
) -> dict[str, pd.DataFrame]:
    """Group `rows` by the labels `strata`.

    A stratum of controls only, such as `WT / none`, joins each that lacks one, such as `WT / dex`.
    """
    names = columns.join_labels(strata)
    parts = dict(iter(rows.groupby(names, sort=False)))
    keys = {
        name: columns.normalise_labels(strata.loc[part.index[0]]) for name, part in parts.items()
    }
    controls = [name for name, part in parts.items() if not part["position"].any()]
    treated = strata[rows["position"] > 0].apply(columns.normalise_labels)
    used = set()
    for name in [name for name, part in parts.items() if part["position"].all()]:
        for control in controls:
            labels = keys[control][keys[control] != keys[name]]
            is_own = not any(label in set(treated[column]) for column, label in labels.items())
            is_only = bool(settings.dose) and len(controls) == 1
            if is_own and (is_only or _has_common_control(settings, labels)):
                parts[name] = pd.concat([parts[control], parts[name]])
                used.add(control)
    return {name: part for name, part in parts.items() if name not in used}
