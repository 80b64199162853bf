"""Horizontal offsets for the points of one group."""

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats

_MAX_JITTER = 0.6  # of a level's width


def compute_jitter(values: pd.Series) -> Floats:
    """Return deterministic offsets, within ±1, that separate neighbouring `values`."""
    golden_ratio = (np.sqrt(5) - 1) / 2
    width = _MAX_JITTER * min(1, len(values) / 10)
    return width * (2 * ((values.rank(method="first").to_numpy() * golden_ratio) % 1) - 1)
