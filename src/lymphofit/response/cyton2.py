"""Cyton2 (Cheon 2021): a family inherits its precursor's times to divide, to stop and to die.

Cyton2+ adds cells that never respond, and later divisions whose time varies between families and
between generations. With these three at their neutral values it is Cyton2 exactly.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.response.components import (
    ACTIVATED,
    DIV0,
    DIVISION_TIME_EFFECTS,
    EARLY_ADVICE,
    LATE_ADVICE,
    MIDDLE_ADVICE,
    Component,
    build_component,
    build_death_timer,
    build_timer,
)
from lymphofit.response.generations import GenerationModel
from lymphofit.response.kernels.cyton2 import compute_cyton2_cells
from lymphofit.response.model import Parameter, Prior
from lymphofit.response.normal_timers import MomentTimer, limit_sds, to_untruncated
from lymphofit.response.parameter_groups import NormalTimer, Timer

_DESTINY = build_timer(
    "destiny",
    "time at which division stops",
    "at which a family stops dividing",
    ("cells keep dividing for longer", "cells stop dividing earlier"),
    LATE_ADVICE,
    bounds=(5, 500),
    start=(35, 140),
)
_DIE = build_death_timer("die", "time to death", "at which a family dies", "cells", LATE_ADVICE)
_DIV_TIME = Parameter(
    "div_time",
    (4, 50),
    "h",
    "Time between later divisions",
    start=(7, 20),
    positive=True,
    advice=MIDDLE_ADVICE,
    label="time between later divisions",
)
_DIE0 = build_death_timer(
    "die0",
    "time to death of non-responders",
    "to the death of cells that do not respond",
    "non-responders",
    EARLY_ADVICE,
).replace_fields(idle_at=("activated", 1.0))
_COMPONENTS = (
    DIV0,
    _DESTINY,
    _DIE,
    build_component("div_time", DIVISION_TIME_EFFECTS, _DIV_TIME),
    ACTIVATED.replace_fields(default=1.0),
    _DIE0,
)

_DIV_SIGMA = Parameter(
    "div_sigma",
    (0, 0.4),
    "",
    "Spread (SD of the log) of the time between later divisions",
    start=(0.02, 0.15),
    advice=MIDDLE_ADVICE,
    label="spread of the time between later divisions",
    prior=Prior(0, 0.15),
    refinement=True,
    neutral=0.0,
    possible=(0, 1),
)
_DIV_SLOWING = Parameter(
    "div_slowing",
    (0.85, 1.35),
    "",
    "Factor by which each division takes longer than the last",
    start=(0.98, 1.08),
    positive=True,
    advice=MIDDLE_ADVICE,
    label="slowing of each later division",
    prior=Prior(1, 0.04),
    refinement=True,
    neutral=1.0,
    possible=(0.5, 2),
)
_MEDIAN_DIV_TIME = replace(_DIV_TIME, meaning="Median time between later divisions")
# The priors on the spreads keep a timer that few harvests observe from collapsing to a step. No
# median of the responders has a prior.
_PLUS_COMPONENTS = (
    DIV0.set_priors(div0_sigma=Prior(0.22, 0.4)),
    _DESTINY.set_priors(destiny_sigma=Prior(0.2, 0.6)),
    _DIE.set_priors(die_sigma=Prior(0.4, 0.6)),
    build_component("div_time", DIVISION_TIME_EFFECTS, _MEDIAN_DIV_TIME, _DIV_SIGMA, _DIV_SLOWING),
    ACTIVATED.replace_fields(prior=Prior(1, 1), neutral=1.0),
    _DIE0.replace_fields(refinement=True).set_priors(
        die0_median=Prior(50, 1), die0_sigma=Prior(0.6, 0.7)
    ),
)


def _to_normal_timer(timer_type: type[NormalTimer], suffix: str, component: Component) -> Component:
    if not isinstance(component.parameter_group, Timer):
        return component
    name, (median, sigma) = component.parameter_group.name, component.parameters
    meaning = median.meaning.replace("Median", "Mean") + suffix
    mean = replace(median, name=f"{name}_mean", meaning=meaning)
    meaning = sigma.meaning.replace(" of the log", "") + suffix
    sd = replace(sigma, name=f"{name}_sd", meaning=meaning, unit="h")
    sd = replace(sd, bounds=(0.5, 1000), start=(5, 40))
    timer = replace(timer_type(**vars(component.parameter_group)), parameters=(mean.name, sd.name))
    return Component(timer, (mean, sd))


_MEAN_COLUMNS = np.array([1, 3, 5, 9])  # div0, destiny, die and die0


def _compute_lognormal_cells(values: Floats, times: Floats, last: int, state_count: int) -> Floats:
    return compute_cyton2_cells(values, times, last, state_count, normal=False)


def _compute_uncut_cells(values: Floats, times: Floats, last: int, state_count: int) -> Floats:
    return compute_cyton2_cells(values, times, last, state_count, normal=True)


def _compute_normal_cells(values: Floats, times: Floats, last: int, state_count: int) -> Floats:
    untruncated, chain = to_untruncated(values, _MEAN_COLUMNS)
    cells = _compute_uncut_cells(untruncated, times, last, state_count)
    return (cells.reshape(len(cells), -1, chain.shape[1]) @ chain).reshape(cells.shape)


class _NormalModel(GenerationModel):
    def constrain_values(self, values: Floats) -> Floats:
        return limit_sds(values, _MEAN_COLUMNS)


CYTON2 = GenerationModel(
    "cyton2",
    "Cyton2",
    _COMPONENTS,
    _compute_lognormal_cells,
    start_count=16,
    extended_model="cyton2-plus",
    description="Each founder cell passes three timers to its whole family: when to start "
    "dividing, when to stop (its destiny), and when to die.",
)
CYTON2_PLUS = GenerationModel(
    "cyton2-plus",
    "Cyton2+",
    _PLUS_COMPONENTS,
    _compute_lognormal_cells,
    start_count=16,
    description="Each family of cells has three timers: when to start dividing, when to stop (its "
    "destiny), and when to die. Some cells may never respond, and division times may vary.",
)
CYTON2_NORMAL = _NormalModel(
    "cyton2-normal",
    "Cyton2 with normal timers",
    tuple(map(partial(_to_normal_timer, MomentTimer, ""), _COMPONENTS)),
    _compute_normal_cells,
    start_count=16,
    description="Cyton2 with symmetric, bell-shaped timers in place of skewed ones.",
)
CYTON2_UNCUT = GenerationModel(
    "cyton2-normal-uncut",
    "Cyton2 with normal timers (uncut means)",
    tuple(map(partial(_to_normal_timer, NormalTimer, ", before the cut at 0 h"), _COMPONENTS)),
    _compute_uncut_cells,
    start_count=16,
    description="The same timers, given by the mean and SD of each bell curve before its negative "
    "times are cut away. A wide timer's true mean is later.",
)
