"""The factors in which conditions differ, and the condition that is most likely the control."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from lymphofit.errors import InputError, format_name
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.design_draft import infer_design
from lymphofit.metadata.doses import VEHICLE, classify_dose_control, parse_doses
from lymphofit.metadata.vocabulary import AMBIGUOUS_CONTROLS, classify_control, normalise_word

_MAX_DOSE_COUNT = 16  # more distinct numbers without a unit are identifiers of wells or mice
_MAX_COUNT_FOR_DEFAULT_CONTROL = 10  # more conditions, with no control, are a screen or a cohort
_NO_DOSE = -1.0  # for a condition that is outside the design
_BINARY_LEVELS = {"0": "absent", "1": "present"}


@dataclass(frozen=True)
class Factor:
    """A variable with a level for each condition. `doses` is empty unless levels are amounts."""

    name: str
    levels: dict[str, str]
    doses: dict[str, float]

    def format_level(self, condition: str) -> str:
        """Return the level of `condition`, after the factor's name if it is a dose or a number."""
        level = self.levels[condition]
        is_descriptive = self.doses[condition] == _NO_DOSE if self.doses else not level.isdigit()
        return level if is_descriptive else f"{self.name} {level}"

    @property
    def ordered_levels(self) -> list[str]:
        """The distinct levels by ascending dose, or else in order of appearance."""
        conditions = sorted(self.levels, key=lambda name: self.doses.get(name, 0))
        return list(dict.fromkeys(self.levels[name] for name in conditions))


def infer_factors(covariates: pd.DataFrame, conditions: Sequence[str]) -> list[Factor]:
    """Return the factors of `conditions`, from their `covariates` or else from their names."""
    if factors := _build_factors(
        covariates.loc[list(conditions)].drop(columns="role", errors="ignore"), {}
    ):
        return factors
    design = infer_design(conditions)
    return _build_factors(design.set_index("condition").reindex(conditions), design.attrs["units"])


def infer_control_condition(conditions: Sequence[str], factors: Sequence[Factor]) -> str | None:
    """Return the control by the first rule that selects exactly one of `conditions`, or None.

    The rules are: the lowest dose of every factor; a vehicle; an unambiguous name of an untreated
    or reference condition; any such name; the first of a few conditions.
    """
    doses = [factor.doses for factor in factors if factor.doses]
    min_doses = [min(dose for dose in column.values() if dose != _NO_DOSE) for column in doses]
    lowest = [name for name in conditions if doses and [d[name] for d in doses] == min_doses]
    named = [name for name in conditions if classify_control(name) in ("untreated", "reference")]
    vehicles = [name for name in conditions if classify_dose_control(name) == VEHICLE]
    unambiguous = [name for name in named if normalise_word(name) not in AMBIGUOUS_CONTROLS]
    first = conditions[:1] if len(conditions) <= _MAX_COUNT_FOR_DEFAULT_CONTROL else []
    selections = (lowest, vehicles, unambiguous, named, first)
    return next((names[0] for names in selections if len(names) == 1), None)


def _build_factors(table: pd.DataFrame, units: Mapping[str, str]) -> list[Factor]:
    factors = [_build_factor(column, units) for _, column in table.items() if column.nunique() > 1]
    # A text column that differs in every condition only repeats their names.
    return [factor for factor in factors if factor.doses or len(factor.ordered_levels) < len(table)]


def _build_factor(column: pd.Series, units: Mapping[str, str]) -> Factor:
    """A condition with no value in `column`, such as an unstimulated one, is its own level."""
    heading, doses = str(column.name), {}
    levels = column.dropna().map(format_name).to_dict()
    unit = units.get(heading)
    if unit or (infer_column_role(heading) != "unit" and column.nunique() <= _MAX_DOSE_COUNT):
        with suppress(InputError):  # the levels are names
            doses = parse_doses(column).amounts.fillna(_NO_DOSE).to_dict()
    if set(levels.values()) == {"0", "1"} and doses:
        levels = {name: _BINARY_LEVELS[level] for name, level in levels.items()}
    elif unit:
        levels |= {name: f"{levels[name]} {unit}" for name in levels if doses.get(name) != 0}
    return Factor(heading, {name: levels.get(name, name) for name in column.index}, doses)
