"""Simulated example experiments."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from lymphofit.analyses.simulate.counts import simulate
from lymphofit.counts import Experiment
from lymphofit.errors import find_name

LAST_GENERATION = 7  # the generation that pools all later ones
_TIMES = [0, 24, 40, 52, 64, 76, 96, 120, 144]
_CONTROL = {
    "n0": 8000.0,
    "div0_median": 38,
    "div0_sigma": 0.22,
    "destiny_median": 62,
    "destiny_sigma": 0.18,
    "die_median": 95,
    "die_sigma": 0.35,
    "div_time": 10,
}
EXAMPLE_TRUTH = {
    "Control": _CONTROL,
    "Later destiny": _CONTROL | {"destiny_median": 76},
    "Longer life": _CONTROL | {"die_median": 130},
}


class _Culture(NamedTuple):
    name: str
    values: dict[str, float]
    covariates: dict[str, float | str]


def _scale_control(**factors: float) -> dict[str, float]:
    return {name: value * factors.get(name, 1) for name, value in _CONTROL.items()}


def _generate_treatments() -> Iterator[_Culture]:
    return (_Culture(name, values, {}) for name, values in EXAMPLE_TRUTH.items())


def _generate_doses() -> Iterator[_Culture]:
    for dose in (0, 1, 3, 10, 30, 100):
        values = _scale_control(die_median=0.6 ** (dose / (dose + 8)))
        yield _Culture(f"{dose} nM", values, {"drug": dose})


def _generate_donors() -> Iterator[_Culture]:
    rng = np.random.default_rng(0)
    for number, group in enumerate(["healthy"] * 6 + ["patient"] * 6, start=1):
        factors = dict(zip(_CONTROL, rng.lognormal(0, 0.06, len(_CONTROL)), strict=True))
        factors["destiny_median"] *= 1.2 if group == "patient" else 1
        name = f"D{number:02}"
        yield _Culture(name, _scale_control(**factors), {"donor": name, "group": group})


def _generate_drugs() -> Iterator[_Culture]:
    death, division = {0: 1, 1: 0.85, 10: 0.7}, {0: 1, 1: 1.2, 10: 1.5}
    for b, a in product(division, death):
        name = " + ".join(f"{drug} {dose}" for drug, dose in (("A", a), ("B", b)) if dose)
        values = _scale_control(die_median=death[a], div_time=division[b])
        yield _Culture(name or "No drug", values, {"A": a, "B": b})


EXAMPLES: dict[str, Callable[[], Iterator[_Culture]]] = {
    "counts": _generate_treatments,
    "doses": _generate_doses,
    "donors": _generate_donors,
    "drugs": _generate_drugs,
}


def simulate_example(name: str = "counts") -> Experiment:
    """Simulate the example `name`, with its covariates."""
    cultures = list(EXAMPLES[find_name("example", name, EXAMPLES)]())
    conditions = [culture.name for culture in cultures]
    simulate_culture = partial(simulate, "cyton2", kappa=1, pipetting=0.05)
    wells = [
        simulate_culture(culture.values, _TIMES, LAST_GENERATION, condition=culture.name, seed=seed)
        for seed, culture in enumerate(cultures)
    ]
    return Experiment(
        pd.concat(wells, ignore_index=True).round({"count": 1}),
        pd.DataFrame([culture.covariates for culture in cultures], conditions),
        source="Simulated example",
        pooled=frozenset(conditions),
        notes=("These counts are simulated, not measured.",),
    )


def example_counts(name: str = "counts") -> pd.DataFrame:
    """Simulate an example experiment: triplicate wells under Cyton2.

    Parameters
    ----------
    name
        - "counts": a control, and two treatments that each change one timer.
        - "doses": a `drug` that brings death forward by up to 40%, with half its effect at 8 nM.
        - "donors": six of each `group`, healthy and patient. Patients' cells divide 20% longer.
        - "drugs": `A` brings death forward and `B` slows division, independently, alone and
          together.

    Returns
    -------
    DataFrame
        Tidy counts, as `read_counts` returns them.
    """
    return simulate_example(name).frame
