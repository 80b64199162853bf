"""The timers and fractions from which the built-in models are composed, with their labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lymphofit.response.model import Parameter, Prior
from lymphofit.response.parameter_groups import ParameterGroup, Timer

# The data that would help if a parameter is poorly determined.
EARLY_ADVICE = "harvests before and during the first division"
MIDDLE_ADVICE = "more harvests while the cells are dividing"
LATE_ADVICE = "a later harvest, after division has stopped and numbers are falling"

type Range = tuple[float, float]


@dataclass(frozen=True)
class Component:
    """One parameter group, with the declarations of its parameters."""

    parameter_group: ParameterGroup
    parameters: tuple[Parameter, ...]

    def replace_fields(self, **changes: Any) -> Component:
        """Return a copy with `changes` applied to each parameter."""
        parameters = (replace(parameter, **changes) for parameter in self.parameters)
        return Component(self.parameter_group, tuple(parameters))

    def set_priors(self, **priors: Prior) -> Component:
        """Return a copy with `priors` on the parameters that they name, and none on the rest."""
        parameters = (replace(p, prior=priors.get(p.name)) for p in self.parameters)
        return Component(self.parameter_group, tuple(parameters))


def build_component(name: str, effects: tuple[str, str], *parameters: Parameter) -> Component:
    """Label a group after its first parameter. `effects` describe an increase and a decrease."""
    names = tuple(parameter.name for parameter in parameters)
    return Component(ParameterGroup(name, parameters[0].label, names, *effects), parameters)


def build_timer(
    name: str,
    label: str,
    event: str,
    effects: tuple[str, str],
    advice: str,
    *,
    bounds: Range,
    start: Range,
    sigma_start: Range = (0.08, 0.5),
    is_death: bool = False,
) -> Component:
    """Declare a log-normal time to `event`. `bounds` and `start` are those of its median."""
    declare = partial(Parameter, positive=True, advice=advice)
    median = declare(f"{name}_median", bounds, "h", f"Median time {event}", start, label=label)
    meaning, sigma_label = f"Spread (SD of the log) of the time {event}", f"spread of the {label}"
    sigma_bounds = 0.02, 3.0 if is_death else 2.0
    sigma = declare(f"{name}_sigma", sigma_bounds, "", meaning, sigma_start, label=sigma_label)
    timer = Timer(name, label, (median.name, sigma.name), *effects, is_death)
    return Component(timer, (median, sigma))


def build_death_timer(name: str, label: str, event: str, subject: str, advice: str) -> Component:
    effects = f"{subject} die later", f"{subject} die earlier"
    ranges: dict[str, Any] = {"bounds": (3, 2000), "start": (30, 250), "sigma_start": (0.15, 1.2)}
    return build_timer(name, label, event, effects, advice, **ranges, is_death=True)


def build_fraction(name: str, label: str, meaning: str, event: str, advice: str) -> Component:
    parameter = Parameter(
        name, (0.01, 1), "", meaning, start=(0.4, 1), fraction=True, advice=advice, label=label
    )
    return build_component(name, (f"more {event}", f"fewer {event}"), parameter)


DIVISION_TIME_EFFECTS = "cells divide more slowly", "cells divide faster"

N0 = Parameter(
    "n0",
    (0.1, 5),
    "cells",
    "Cells at time 0",
    start=(0.8, 1.5),
    positive=True,
    founders=True,
    advice="a harvest at time 0",
    label="number of cells at the start",
)
ACTIVATED = build_fraction(
    "activated",
    "responding fraction",
    "Fraction of cells that respond",
    "cells respond",
    EARLY_ADVICE,
)
DIV0 = build_timer(
    "div0",
    "time to first division",
    "to the first division",
    ("cells start dividing later", "cells start dividing earlier"),
    EARLY_ADVICE,
    bounds=(5, 300),
    start=(20, 90),
    sigma_start=(0.1, 0.5),
)
DIE0 = build_death_timer(
    "die0",
    "time to death of undivided cells",
    "to the death of undivided cells",
    "undivided cells",
    EARLY_ADVICE,
)
DIV = build_timer(
    "div",
    "time between later divisions",
    "between later divisions",
    DIVISION_TIME_EFFECTS,
    MIDDLE_ADVICE,
    bounds=(4, 50),
    start=(7, 20),
)
DIE = build_death_timer(
    "die",
    "time to death of divided cells",
    "from a divided cell's birth to its death",
    "divided cells",
    LATE_ADVICE,
)
