"""Migrations from earlier formats. They work on plain entries, and never change once released."""

import re
from typing import Any

import numpy as np

from lymphofit.errors import InputError, find_name

FORMAT_VERSION = 3  # of saved results
SETTINGS_FORMAT_VERSION = 2

type Entries = dict[str, Any]

# The defaults that format 1 did not write, and its models' parameters in their stored order.
SUPERSEDED_DEFAULTS = {
    "epsilon": 50.0,
    "share_n0": False,
    "tests": "parameters",
    "last_pooled": True,
}
_DEFAULTS_1 = SUPERSEDED_DEFAULTS | {
    "model": "cyton2",
    "noise": "3f",
    "intervals": "default",
    "resamples": 1000,
    "seed": 0,
}
_PARAMETERS_1 = {
    "cyton2": "n0 div0_median div0_sigma destiny_median destiny_sigma die_median die_sigma "
    "div_time activated die0_median die0_sigma",
    "cyton2-normal-uncut": "n0 div0_mean div0_sd destiny_mean destiny_sd die_mean die_sd "
    "div_time activated die0_mean die0_sd",
    "cyton": "n0 activated div0_median div0_sigma die0_median die0_sigma div_median div_sigma "
    "die_median die_sigma destiny_mean destiny_sd",
    "admbp": "n0 p_div0 p_div div0_median div0_sigma die0_median die0_sigma div_median "
    "div_sigma die_median die_sigma",
}
# Matches the findings of format 2 that report an exclusion.
_EXCLUSION_2 = re.compile("[Ll]eft out|^Not (compared|predicted)|^Only conditions|not be fitted")


def migrate_settings(entries: Entries) -> Entries:
    """Return the options of a settings file. Only `format_version = 1` adds the old defaults."""
    entries = dict(entries)
    version = entries.pop("format_version", SETTINGS_FORMAT_VERSION)
    _validate_version(version, SETTINGS_FORMAT_VERSION)
    if version > 1:
        return entries
    if str(entries.get("model")).lower() == "cyton2-normal":  # its means were before truncation
        entries["model"] = "cyton2-normal-uncut"
    return _DEFAULTS_1 | entries


def migrate_result(entries: Entries) -> Entries:
    """Return the `entries` of a saved result in the current format."""
    version, kind = entries["format_version"], entries.get("kind")
    _validate_version(version, FORMAT_VERSION)
    if version < 2 and kind == "fit":
        entries = _migrate_fit_1(entries)
    if version < 3 and kind in ("study", "combination"):
        entries = entries | {
            "findings": [_migrate_finding_2(*pair) for pair in entries["findings"]]
        }
    return entries | {"format_version": FORMAT_VERSION}


def _validate_version(version: object, current_version: int) -> None:
    if not isinstance(version, int) or version < 1:
        cause = f"format_version cannot be {version!r}."
        remedy = f"Write a whole number from 1 to {current_version}, without quotes."
        raise InputError(cause, remedy, code="storage.invalid_version")
    if version > current_version:
        cause = "A newer lymphofit saved this file."
        raise InputError(cause, "Upgrade to open it.", code="storage.newer_version")


def _migrate_finding_2(level: str, text: str) -> Entries:
    values = {"text": text, "is_exclusion": bool(_EXCLUSION_2.search(text))}
    return {"code": "legacy.text", "level": level, "values": values}


def _migrate_fit_1(fit: Entries) -> Entries:
    settings = migrate_settings(fit["settings"] | {"format_version": 1})
    declared_names = [declaration["name"] for declaration in fit["own_model"] or ()]
    names = declared_names or _PARAMETERS_1[settings["model"].lower()].split()
    if (control := settings["control"]) is not None:
        control = find_name("condition", control, [row["condition"] for row in fit["estimates"]])
    estimates = [
        _migrate_estimate_1(estimate, names, 0 if settings["share"] else index, control)
        for index, estimate in enumerate(fit["estimates"])
    ]
    return fit | {"settings": settings, "estimates": estimates}


def _migrate_estimate_1(
    estimate: Entries, names: list[str], fit_index: int, control: str | None
) -> Entries:
    uncertainty, (lower, upper) = estimate["uncertainty"], estimate["bounds"]
    parameters = [
        {
            "name": name,
            "estimate": estimate["values"][index],
            "status": estimate["status"][index],
            "bounds": [lower[index], upper[index]],
            "interval": uncertainty and _migrate_interval_1(uncertainty, index),
        }
        for index, name in enumerate(names)
    ]
    if uncertainty:
        # Format 1 had only each parameter's correlation with the control's. The factors imply it.
        sd = np.diag(np.sqrt(np.diag(np.array(uncertainty["covariance"], float))))
        is_control = estimate["condition"] == control
        response, pull = (sd, 0 * sd) if is_control else (0 * sd, sd * uncertainty["with_control"])
        factors = {"response": response.tolist(), "pull": pull.tolist(), "common": [[]] * len(sd)}
        uncertainty = uncertainty | {"ties": factors | {"fit": fit_index}}
    return estimate | {"parameters": parameters, "uncertainty": uncertainty}


def _migrate_interval_1(uncertainty: Entries, index: int) -> Entries:
    (lower, upper), (lower_open, upper_open) = uncertainty["limits"], uncertainty["open"]
    return {
        "lower": lower[index],
        "upper": upper[index],
        "lower_open": bool(lower_open[index]),
        "upper_open": bool(upper_open[index]),
        "rival": bool(uncertainty["rival"][index]),
    }
