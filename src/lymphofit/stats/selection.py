"""The conditions that a comparison uses: their levels, and the control that matches them.

Each `drop_*` function appends a finding to `findings` for the conditions that it leaves out.
"""

import pandas as pd

from lymphofit.errors import (
    InputError,
    find_name,
    format_name,
    format_truncated_list,
    normalise_name,
)
from lymphofit.findings import Finding
from lymphofit.labels import Setting
from lymphofit.metadata import controls
from lymphofit.metadata import design_columns as columns
from lymphofit.metadata.doses import parse_doses, split_dose_heading
from lymphofit.metadata.experimental_units import find_unit_column
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.rejections import CHECK_DESIGN


def drop_background(
    covariates: pd.DataFrame, settings: ContrastSettings, findings: list[Finding]
) -> pd.DataFrame:
    """Drop the unstimulated and unlabelled conditions, unless `settings.control` names them."""
    levels = columns.normalise_labels(covariates[settings.column])
    roles = pd.Series("", covariates.index)
    if role_column := controls.find_role_column(covariates):
        roles = columns.normalise_labels(covariates[role_column])
        roles = roles.where(roles.map(controls.is_background_role), "")
        if role_column == settings.column:
            covariates = covariates.assign(**{role_column: levels.replace("", "stimulated")})
        else:
            covariates = covariates.drop(columns=role_column)
    roles = roles.mask(
        roles == "", _find_unstimulated_rows(covariates, levels, bool(settings.dose))
    )
    control = [normalise_name(settings.control)] if settings.control else []
    has_level = levels.map(normalise_name).isin(control)
    is_named = roles.map(normalise_name).isin(control)
    if not (has_level & (roles == "")).any():
        is_named |= has_level
    if is_named.any():
        column = covariates[settings.column].astype(object)
        covariates = covariates.assign(
            **{settings.column: column.mask(is_named & ~has_level, settings.control)}
        )
    if (is_dropped := (roles != "") & ~is_named).any():
        names = covariates.index[is_dropped].tolist()
        findings.append(Finding("stats.background", "note", is_exclusion=True, conditions=names))
    return covariates[~is_dropped]


def _find_unstimulated_rows(
    covariates: pd.DataFrame, levels: pd.Series, is_dose: bool
) -> pd.Series:
    """Return the label of each row that is unstimulated and has no comparison, or else ""."""
    roles = pd.Series("", covariates.index)
    for _, column in covariates.items():
        labels = columns.normalise_labels(column)
        is_unstimulated = labels.map(controls.classify_control_label) == "unstimulated"
        has_one_level = levels[is_unstimulated].nunique() == 1
        if is_dose:
            is_background = has_one_level or column.name == levels.name
        else:  # a group that is wholly unstimulated is confounded instead
            is_background = (
                has_one_level and levels[is_unstimulated].isin(levels[~is_unstimulated]).all()
            )
        if is_background:
            roles = roles.mask(is_unstimulated, labels)
    return roles


def mark_isotype_controls(covariates: pd.DataFrame, dose_column: str) -> pd.DataFrame:
    """Give dose 0 to an isotype control that is listed with its one concentration."""
    if not columns.is_generic_dose_heading(split_dose_heading(dose_column)[0]):
        return covariates  # the doses are of a named treatment, not of the antibody
    doses = covariates[dose_column].astype(object)
    for _, column in covariates.drop(columns=dose_column).items():
        labels = columns.normalise_labels(column)
        is_isotype = labels.str.contains("isotype", case=False)
        if doses[is_isotype].nunique() == 1 and not is_isotype.all():
            return covariates.assign(**{dose_column: doses.mask(is_isotype, labels)})
    return covariates


def drop_incomplete_rows(roles: pd.DataFrame, findings: list[Finding]) -> pd.DataFrame:
    is_blank = roles.apply(columns.normalise_labels).eq("")
    for name in is_blank.columns[is_blank.any()]:
        if is_blank[name].all():
            cause = f"The column {name!r} is empty."
            raise InputError(cause, "Fill it in.", code="stats.empty_column")
        values = {"column": name, "conditions": roles.index[is_blank[name]].tolist()}
        findings.append(Finding("stats.value_missing", "warning", is_exclusion=True, **values))
    return roles[~is_blank.any(axis=1)]


def assign_groups(
    settings: ContrastSettings, column: pd.Series
) -> tuple[ContrastSettings, pd.DataFrame]:
    """Resolve the control, which has `position` 0. The other levels follow in their own order."""
    levels = columns.normalise_labels(column)
    names = list(levels.unique())
    if len(names) < 2:
        cause = f"Every condition has the same {settings.by}, so there is nothing to compare."
        raise InputError(cause, CHECK_DESIGN, code="stats.single_level")
    if settings.control is None:
        remedy = t"Name it with {Setting('control')}: one of {format_truncated_list(names, 30)}."
        raise InputError(f"Which {settings.by} is the control?", remedy, code="stats.no_control")
    control = find_name(f"{settings.by} called", settings.control, names)
    names.sort(key=lambda name: name != control)
    positions = levels.map({name: float(index) for index, name in enumerate(names)})
    rows = pd.DataFrame({"level": levels, "position": positions})
    return settings._replace(control=control), rows


def assign_doses(
    settings: ContrastSettings, column: pd.Series
) -> tuple[ContrastSettings, pd.DataFrame]:
    """Return each condition's dose. A label that `settings.control` names has dose 0."""
    labels = columns.normalise_labels(column).map(normalise_name)
    is_control = labels == normalise_name(settings.control or "")
    is_control &= not (settings.control or "")[:1].isdigit()
    try:
        doses = parse_doses(column.mask(is_control))
    except InputError as error:
        if error.code != "doses.invalid" or settings.control:
            raise
        remedy = t"If it is the control, name it with {Setting('control')}. {error.remedy}"
        raise InputError(error.cause, remedy, code=error.code, location=error.location) from None
    amounts = doses.amounts.mask(is_control, 0.0).dropna()
    rows = pd.DataFrame({"level": amounts.map(format_name).astype(object), "position": amounts})
    pairs = zip(rows["level"], doses.labels[rows.index], strict=True)
    ratios = {level: label for level, label in pairs if ":" in label or label.startswith("1/")}
    return settings._replace(dose_unit=doses.unit, dose_labels=tuple(ratios.items())), rows


def drop_unit_attributes(others: pd.DataFrame, units: pd.Series | None) -> pd.DataFrame:
    """Drop the columns that are constant within `units`, in which 0 is not an absent treatment."""
    if units is None and (name := find_unit_column(others)):
        units = others[name]
    if units is None or not units.duplicated().any():
        return others
    return others[[name for name in others if others[name].groupby(units).nunique().max() > 1]]


def drop_other_treatments(
    rows: pd.DataFrame, others: pd.DataFrame, findings: list[Finding]
) -> pd.DataFrame:
    """In a grid of treatments, keep the dose series that has none of the treatments in `others`."""
    for name, doses in columns.find_treatments(others).items():
        is_absent = doses.amounts[rows.index].fillna(0) == 0
        if not is_absent.all() and rows["position"][is_absent].nunique() > 1:
            rows = rows[is_absent].copy()
            finding = Finding("stats.other_treatment", "note", is_exclusion=True, column=name)
            findings.append(finding)
    return rows


def drop_unmatched_controls(
    rows: pd.DataFrame, others: pd.DataFrame, findings: list[Finding]
) -> pd.DataFrame:
    """If all treated rows and only some untreated ones have the same label, drop the rest."""
    for name in others:
        if columns.is_replication_heading(name) or columns.is_remark_heading(name):
            continue
        labels = columns.normalise_labels(others.loc[rows.index, name])
        treated = rows["position"] > 0
        matched = labels.isin(labels[treated])
        has_match = labels[treated].nunique() == 1 and (matched & ~treated).any()
        matched |= labels.map(controls.classify_control_label) == "vehicle"
        if has_match and not matched.all():
            values = {"column": name, "conditions": rows.index[~matched].tolist()}
            findings.append(Finding("stats.unmatched_control", "note", is_exclusion=True, **values))
            rows = rows[matched].copy()
    return rows


def name_dose_controls(doses: pd.Series, others: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Return what each row of the lowest dose is called, such as `DMSO`, in whichever column."""
    is_lowest = rows["position"] == 0
    names = columns.normalise_labels(doses)[rows.index][is_lowest]
    for _, labels in others.items():
        labels = labels[rows.index]
        kinds = labels[is_lowest].map(controls.classify_control_label)
        is_name = kinds.isin(["vehicle", "untreated"]) & ~labels[is_lowest].isin(labels[~is_lowest])
        names = names.mask(is_name & (names.map(controls.classify_control_label) == "zero"), labels)
    return names


def select_dose_control(
    rows: pd.DataFrame, settings: ContrastSettings, findings: list[Finding]
) -> pd.DataFrame | Finding:
    """Keep one kind of control among the `rows` of a series: the named one, or else the vehicle.

    Return a rejection if the series has two vehicles.
    """
    names = rows["control"].dropna()
    if settings.control in set(names):
        is_kept = names == settings.control
    else:
        kinds = names.map(controls.classify_control_label)
        ranks = kinds.map({kind: rank for rank, kind in enumerate(controls.ABSENT_TREATMENT)})
        ranks = ranks.fillna(len(controls.ABSENT_TREATMENT))
        units = rows["unit"][names.index] if settings.unit else ranks * 0
        # `0` in one donor and `none` in another are spellings of one control.
        is_kept = ranks == ranks.groupby(units).transform("min")
        is_kept &= (kinds != "untreated") | ~(kinds == "vehicle").any()
        vehicles = names[kinds == "vehicle"]
        if vehicles.groupby(units).nunique().max() > 1:
            return Finding("stats.control_ambiguous", "warning", names=sorted(set(vehicles)))
    if not is_kept.all():
        values = {"control": min(names[is_kept]), "conditions": names.index[~is_kept].tolist()}
        findings.append(Finding("stats.other_control", "note", is_exclusion=True, **values))
    return rows.drop(names.index[~is_kept])
