"""Matching of wells that hold the same numbers under different conditions."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from lymphofit.arrays import Floats

_MIN_RELATIVE_SD = 0.03  # between wells; a small value overstates the probability of a coincidence
_MAX_COINCIDENCE_PROBABILITY = 1e-3  # over all pairs of conditions
_MAX_PROBABILITY_ACROSS_TIMES = 1e-8  # of one well; weaker matches must be at the same time
_ROUNDING_TOLERANCE = 0.6  # of the resolution: half of it, and a margin for rounding twice
_RELATIVE_TOLERANCE = 1e-5  # of a well's largest count, since programs may export six digits
_MAX_DECIMALS = 6


@dataclass(frozen=True)
class WellMatches:
    """`shared[first][second]` holds the indices of the wells of `first` that `second` has too."""

    well_counts: dict[str, int]  # by condition: the wells that were compared
    shared: dict[str, dict[str, set[int]]]


def match_wells(counts: pd.DataFrame) -> WellMatches:
    """Find the wells of the tidy table `counts` that are equal, up to rounding, in two conditions.

    Empty wells are skipped. So is the first harvest of a time course, which conditions often have
    in common, since it precedes their treatment.
    """
    times = counts.groupby("condition", sort=False)["time"]
    first_times, last_times = times.transform("min"), times.transform("max")
    counts = counts[(counts["time"] > first_times) | (first_times == last_times)]
    keys = [counts[name] for name in ("condition", "time", "replicate")]
    table = counts["count"].groupby([*keys, counts["group"].astype(str)], sort=False).sum()
    table = table.unstack(fill_value=0.0)
    table = table[table.any(axis=1)]
    wells = table.index.to_frame(index=False)
    shared: dict[str, dict[str, set[int]]] = {}
    if wells["condition"].nunique() > 1:
        pairs = _find_equal_wells(wells, table.to_numpy(float))
        for (first, second), rows in _select_improbable(pairs, wells).groupby(["first", "second"]):
            shared.setdefault(str(first), {})[str(second)] = set(rows["well"])
    return WellMatches(wells["condition"].value_counts().to_dict(), shared)


def _find_equal_wells(wells: pd.DataFrame, values: Floats) -> pd.DataFrame:
    """Return each `well` of condition `first` that `second` has too, and its `probability`."""
    resolutions, steps = np.empty((2, len(wells), 1))
    for rows in wells.groupby("condition").indices.values():
        resolutions[rows], steps[rows] = _infer_resolution(values[rows])
    tolerances = np.maximum(
        _ROUNDING_TOLERANCE * resolutions[:, 0], _RELATIVE_TOLERANCE * values.max(axis=1)
    )
    # Two normal draws round alike with the probability step / (2√π σ).
    widths = 2 * np.sqrt(np.pi) * _MIN_RELATIVE_SD * values
    steps = np.maximum(steps, tolerances[:, None])
    probabilities = np.prod(steps / np.maximum(widths, steps), axis=1)

    informative = np.flatnonzero(probabilities < 1)
    tree = KDTree(values)
    neighbours = tree.query_ball_point(values[informative], tolerances[informative], p=np.inf)
    queried = informative.repeat([*map(len, neighbours)])
    matched = np.fromiter(chain.from_iterable(neighbours), int)
    probability = np.maximum(probabilities[queried], probabilities[matched])
    conditions, times = wells["condition"].to_numpy(), wells["time"].to_numpy()
    is_match = np.isclose(times[queried], times[matched], rtol=1e-3)
    is_match |= probability < _MAX_PROBABILITY_ACROSS_TIMES
    is_match &= conditions[queried] != conditions[matched]
    # Only the more coarsely rounded well finds the other, so each match is added in both orders.
    well, other = (np.concatenate(pair) for pair in ((queried, matched), (matched, queried)))
    columns = {"well": well, "first": conditions[well], "second": conditions[other]}
    pairs = pd.DataFrame(columns | {"probability": np.tile(probability, 2)})
    return pairs[np.tile(is_match, 2)].drop_duplicates(["well", "second"])


def _infer_resolution(values: Floats) -> tuple[float, float]:
    """Return the power of ten to which `values` are rounded, and their greatest common divisor."""
    integers = np.round(values * 10**_MAX_DECIMALS)
    if not integers.any() or integers.max() > 2**62:
        return 0.0, float(np.spacing(values.max()))
    divisor = int(np.gcd.reduce(integers.astype(np.int64), axis=None))
    zero_count = len(str(divisor)) - len(str(divisor).rstrip("0"))
    return 10.0 ** (zero_count - _MAX_DECIMALS), divisor / 10**_MAX_DECIMALS


def _select_improbable(pairs: pd.DataFrame, wells: pd.DataFrame) -> pd.DataFrame:
    """Keep the pairs of conditions whose equal wells are too improbable to be a coincidence."""
    replicate_counts = wells.groupby(["condition", "time"])["time"].transform("size").to_numpy()
    # A well may equal any replicate, and any of the condition's wells may be the one that does.
    probabilities = (pairs["probability"] * replicate_counts[pairs["well"]]).clip(upper=1)
    joint = probabilities.groupby([pairs["first"], pairs["second"]]).transform("prod")
    comparison_count = len(wells) * wells["condition"].nunique()
    return pairs[joint * comparison_count < _MAX_COINCIDENCE_PROBABILITY]
