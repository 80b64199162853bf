"""The options of a fit, from keywords, command-line options or a TOML file."""

from collections.abc import Container
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from lymphofit.counts import Wells, read_parameter_ranges
from lymphofit.counts.experiment import Name
from lymphofit.errors import (
    InputError,
    attach_error_path,
    build_unknown_name_error,
    format_name,
    format_validation_error,
)
from lymphofit.files.text import read_toml
from lymphofit.measurement.power_law import PLAUSIBLE_BETA_RANGE
from lymphofit.parameterisation import Limits
from lymphofit.response import DEFAULT_MODEL, MODELS
from lymphofit.storage import migrations

_AUTOMATIC = ("starts", "epsilon", "beta", "last_pooled")  # TOML has no null: None is "auto"
_OMITTED_IF_NONE = {"jobs", "control"}
_OMITTED_IF_EMPTY = {"ignore", "factor"}  # with those, the only settings that a saved file may lack
_MIN_BETA, _MAX_BETA = PLAUSIBLE_BETA_RANGE


class Settings(Limits, frozen=True, forbid_unknown_fields=True):
    """Every option that determines a fit. `fit` takes each as a keyword, and describes it.

    Attributes
    ----------
    model, noise
        The names of the response model and of the measurement model.
    condition, exclude
        The conditions to fit, or all if it is empty; and the wells to leave out.
    ignore, factor
        The columns across which wells are pooled, and those whose values are kept apart.
    lock, bounds, per_condition
        Fixed values and ranges by parameter name, for all conditions and for single ones.
    share, share_n0
        The parameters that all conditions share; and whether identical time-0 wells share `n0`.
    last_pooled, epsilon, beta
        Whether the last generation pools the later ones, and two constants of the noise law.
        None infers each from the data.
    starts, seed, jobs
        Random starts, their seed, and cores. None is the model's own number, and all cores.
    intervals, resamples
        The method of the intervals, and the number of a bootstrap's refits.
    control, tests
        The condition with which the others are compared, and what is tested.
    """

    model: str = DEFAULT_MODEL
    noise: str = "3f"
    condition: tuple[Name, ...] = ()
    share: tuple[str, ...] = ()
    share_n0: bool = True
    per_condition: dict[str, Limits] = msgspec.field(default_factory=dict)
    exclude: tuple[Wells, ...] = ()
    last_pooled: bool | None = None
    starts: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    jobs: Annotated[int, Meta(ge=1, le=1024)] | None = None
    intervals: str = "default"
    resamples: Annotated[int, Meta(ge=20, le=100_000)] = 1000
    control: Name | None = None
    tests: Literal["timers", "parameters"] = "timers"
    epsilon: Annotated[float, Meta(ge=1e-30, le=1e30)] | None = None
    beta: Annotated[float, Meta(ge=_MIN_BETA, le=_MAX_BETA)] | None = None
    ignore: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()

    @property
    def has_format_1_defaults(self) -> bool:
        """Whether these are the defaults of format 1, which `format_version = 1` selects."""
        defaults = migrations.SUPERSEDED_DEFAULTS.items()
        return all(getattr(self, name) == value for name, value in defaults)

    def toml(self) -> str:
        """Format a settings file that repeats the fit.

        Returns
        -------
        str
            TOML that states the defaults too, since a later release may change them.
        """
        entries = {
            "format_version": migrations.SETTINGS_FORMAT_VERSION,
            **msgspec.to_builtins(self),
        }
        if model := MODELS.get(self.model):
            entries["starts"] = self.starts or model.start_count
        entries |= {name: "auto" for name in _AUTOMATIC if entries[name] is None}
        entries |= {name: entries[name] or None for name in _OMITTED_IF_EMPTY}
        entries["exclude"] = [_drop_none(wells) for wells in entries["exclude"]]
        return msgspec.toml.encode(_drop_none(entries)).decode()


Config = Settings | str | PathLike[str] | None
_FIELDS, _LIMIT_FIELDS = Settings.__struct_fields__, Limits.__struct_fields__


def read_settings(config: Config = None, **options: Any) -> Settings:
    """Return the settings in `config`, overridden by the `options` that are not None."""
    settings = apply_entries(Settings(), read_config(config))
    return apply_entries(settings, _normalise_options(options))


def read_config(config: Config) -> dict[str, Any]:
    """Return the validated entries that `config` names; all, for a `Settings` or a saved file."""
    if config is None:
        return {}
    if isinstance(config, Settings):
        return dict(msgspec.to_builtins(config))
    with attach_error_path(config):
        entries = migrations.migrate_settings(read_toml(Path(config), dict[str, Any]))
        entries |= {name: None for name in _AUTOMATIC if entries.get(name) == "auto"}
        try:
            validated = read_config(msgspec.convert(entries, Settings, strict=False))
        except msgspec.ValidationError as error:
            raise _convert_error(error, "Correct or remove that entry.") from None
    is_complete = entries.keys() >= {*_FIELDS} - _OMITTED_IF_NONE - _OMITTED_IF_EMPTY
    return {name: value for name, value in validated.items() if is_complete or name in entries}


def apply_entries(settings: Settings, entries: dict[str, Any]) -> Settings:
    """Return `settings` with only `entries` changed. A complete set of entries replaces them."""
    is_complete = entries.keys() >= {*_FIELDS}
    merged = entries if is_complete else _merge_entries(msgspec.to_builtins(settings), entries)
    try:
        builtins = msgspec.to_builtins(merged, enc_hook=lambda array: array.tolist())
        return msgspec.convert(builtins, Settings)
    except (msgspec.ValidationError, AttributeError) as error:
        raise _convert_error(error, "Correct that option.") from None


def apply_ranges(settings: Settings, path: str | PathLike[str], conditions: list[str]) -> Settings:
    """Add the bounds, locks and sharing of the 2014 fitter's file. `settings` take precedence."""
    ranges, per_condition = read_parameter_ranges(path, conditions), {}
    for name in conditions:
        local = settings.per_condition.get(name, Limits())
        limited = {*settings.lock, *settings.bounds, *local.lock, *local.bounds}
        lock = _drop_keys(ranges.lock[name], limited)
        bounds = _drop_keys(ranges.bounds[name], limited.union(lock))
        per_condition[name] = Limits(lock | local.lock, bounds | local.bounds)
    share = tuple(dict.fromkeys((*settings.share, *ranges.share)))
    return msgspec.structs.replace(settings, per_condition=per_condition, share=share)


def remove_limits(limits: Limits, names: Container[str]) -> Limits:
    """Return the locks and bounds of `limits`, less those of the lower-case parameter `names`."""
    lock = {name: value for name, value in limits.lock.items() if name.lower() not in names}
    bounds = {name: pair for name, pair in limits.bounds.items() if name.lower() not in names}
    return Limits(lock, bounds)


def _convert_error(error: Exception, remedy: str) -> InputError:
    return InputError(format_validation_error(error, _FIELDS), remedy, code="fit.invalid_setting")


def _normalise_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not None, in the shapes of the fields of `Settings`."""
    for name in options:
        if name not in _FIELDS:
            raise build_unknown_name_error("option", name, [*_FIELDS, "config"])
    entries = _drop_none(options)
    for name in ("condition", "share", "ignore", "factor"):
        if np.isscalar(entries.get(name)):
            entries[name] = [entries[name]]
    for name in ("lock", "bounds", "per_condition"):
        if not hasattr(mapping := entries.get(name, {}), "items"):
            cause = f"{name} must be a dictionary."
            raise InputError(cause, "Give it as {name: value}.", code="fit.not_a_dictionary")
        if name in entries:
            entries[name] = {format_name(key): value for key, value in mapping.items()}
    return entries


def _merge_entries(entries: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """A lock or bound in `overrides` replaces all limits of that parameter, and no other's."""
    overridden = [*overrides.get("lock", ()), *overrides.get("bounds", ())]
    for limits in (entries, *entries["per_condition"].values()):
        limits |= {field: _drop_keys(limits[field], overridden) for field in _LIMIT_FIELDS}
    limits = {field: entries[field] | overrides.get(field, {}) for field in _LIMIT_FIELDS}
    return entries | overrides | limits


def _drop_keys(entries: dict[str, Any], keys: Container[str]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key not in keys}


def _drop_none(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value is not None}
