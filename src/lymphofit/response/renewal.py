"""Cyton and the age-dependent branching process, in which every cell draws new timers at birth.

In Cyton (Hawkins 2007, Marchingo 2014), a division and a death timer compete. In the branching
process, a cell's fate is drawn first, and then the timer of that fate.
"""

from typing import Any

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.response import components
from lymphofit.response.components import ACTIVATED, DIE, DIE0, DIV, DIV0, LATE_ADVICE
from lymphofit.response.generations import GenerationModel
from lymphofit.response.kernels.renewal import compute_renewal_cells
from lymphofit.response.model import Parameter

_DESTINY = components.build_component(
    "destiny",
    ("cells divide more times", "cells divide fewer times"),
    Parameter(
        "destiny_mean",
        (0.3, 20),
        "generations",
        "Mean number of divisions that cells are allowed",
        start=(1.5, 9),
        positive=True,
        advice=LATE_ADVICE,
        label="number of divisions allowed",
    ),
    Parameter(
        "destiny_sd",
        (0.2, 8),
        "generations",
        "Spread (SD) of the number of divisions allowed",
        start=(0.6, 3),
        positive=True,
        advice=LATE_ADVICE,
        label="spread of the number of divisions allowed",
    ),
)
_P_DIV0 = components.build_fraction(
    "p_div0",
    "chance of a first division",
    "Chance that an undivided cell divides rather than dies",
    "cells start dividing",
    components.EARLY_ADVICE,
)
_P_DIV = components.build_fraction(
    "p_div",
    "chance of dividing again",
    "Chance that a divided cell divides again rather than dies",
    "cells divide again",
    components.MIDDLE_ADVICE,
)

# The columns of the fate parameters (activated and destiny; p_div0 and p_div), and of div0.
_CYTON_LAYOUT: dict[str, Any] = {"competing": True, "fates": np.array([1, 10, 11]), "timers": 2}
_ADMBP_LAYOUT: dict[str, Any] = {"competing": False, "fates": np.array([1, 2]), "timers": 3}


def _compute_cyton_cells(values: Floats, times: Floats, last: int, state_count: int) -> Floats:
    return compute_renewal_cells(values, times, last, state_count, **_CYTON_LAYOUT)


def _compute_admbp_cells(values: Floats, times: Floats, last: int, state_count: int) -> Floats:
    return compute_renewal_cells(values, times, last, state_count, **_ADMBP_LAYOUT)


CYTON = GenerationModel(
    "cyton",
    "Cyton",
    (ACTIVATED, DIV0, DIE0, DIV, DIE, _DESTINY),
    _compute_cyton_cells,
    start_count=48,
    description="In every cell, a timer to divide races a timer to die. Cells stop after a "
    "set number of divisions (their destiny).",
)
ADMBP = GenerationModel(
    "admbp",
    "Branching process",
    (_P_DIV0, _P_DIV, DIV0, DIE0, DIV, DIE),
    _compute_admbp_cells,
    start_count=48,
    response_parameter="p_div0",
    description="Each cell's fate, to divide or to die, is drawn at its birth, and then its timer.",
)
