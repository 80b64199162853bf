"""The change in the intensity of undivided cells between harvests, in generations.

They lose dye through protein turnover, fastest at first, and never gain any. Only a change in the
cytometer can make them brighter.
"""

from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.dye.numbering.evidence import compute_t_kernel

# Generations lost per e-fold of (time + _TIME_OFFSET), and the prior of each rate. At 0.45, half
# a generation is lost after one day and one after four. Fixed cells lose none, and CFSE in cycling
# cells several times more.
LOSS_RATES = np.array([0, 0.15, 0.3, 0.45, 0.65, 0.9, 1.15, 1.45])
RESTING_PRIOR = np.array([0.02, 0.04, 0.1, 0.2, 0.22, 0.2, 0.14, 0.08])
# Cells that were cycling when they were stained degrade protein faster than resting ones.
CYCLING_PRIOR = RESTING_PRIOR * LOSS_RATES / (RESTING_PRIOR @ LOSS_RATES)
_TIME_OFFSET = 12.0  # hours
_LOSS_CV = 0.2  # of one interval's loss about the experiment's rate
_DRIFT_SD = 0.08  # of a cytometer from day to day, about 5%
_EFFLUX_PROBABILITY, _EFFLUX_SD = 0.08, 2.0  # for the loss of unbound dye soon after staining
_UNRECORDED_PROBABILITY = 0.003  # of a change of gain, by about a generation, that no file records

# The gain is a power of $PnV: 0 if the voltage was set to keep the gain, 1 for photodiodes, whose
# files give the gain itself, and 6 to 9 for photomultipliers. Rows are power, SD and probability.
_GAIN_LAWS = [(0, 0, 0.1), (1, 0, 0.1), (7.5, 0.9, 0.8)]


class Acquisition(NamedTuple):
    """The key of the wells of one harvest that were measured at one voltage."""

    time: float
    voltage: float  # 0 if it is not recorded


def compute_transitions(earlier: Acquisition, later: Acquisition, changes: Floats) -> Floats:
    """Return the probability of each of the evenly spaced `changes`, as [loss rate, change]."""
    loss = LOSS_RATES[:, None] * np.log((later.time + _TIME_OFFSET) / (earlier.time + _TIME_OFFSET))
    has_voltages = earlier.voltage > 0 and later.voltage > 0
    doublings = np.log2(later.voltage / earlier.voltage) if has_voltages else 0
    efflux = _EFFLUX_PROBABILITY * (earlier.time < _TIME_OFFSET and later.time > earlier.time)
    probabilities = np.zeros((len(LOSS_RATES), len(changes)))
    for power, power_sd, prior in _GAIN_LAWS:
        residual = changes + loss - power * doublings
        sd = np.hypot(np.hypot(_DRIFT_SD, _LOSS_CV * loss), power_sd * doublings)
        gradual = (1 - efflux) * _normalise_rows(compute_t_kernel(residual / sd))
        sudden = efflux * _normalise_rows(compute_t_kernel(residual / _EFFLUX_SD) * (residual < 0))
        unrecorded = _UNRECORDED_PROBABILITY * _normalise_rows(compute_t_kernel(residual))
        probabilities += prior * (gradual + sudden + unrecorded)
    return probabilities


def _normalise_rows(weights: Floats) -> Floats:
    return weights / (weights.sum(axis=1, keepdims=True) + np.finfo(float).tiny)
