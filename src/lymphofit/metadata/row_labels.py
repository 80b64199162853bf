"""Labels that mark a row as a summary statistic of wells."""

import re
from collections.abc import Collection

import numpy as np

from lymphofit.arrays import Bools
from lymphofit.files.tables import normalise_heading, split_heading
from lymphofit.metadata.vocabulary import split_words

_MEANS = set(split_words("mean means average averages avg geomean mittelwert moyenne promedio"))
_SPREADS = {"stdev", "stdv", "deviation", "variance", "stabw", "iqr"}
# These statistics may also be a donor's initials, a strain of rats or a condition.
_AMBIGUOUS = {"sd", "std", "se", "sem", "stderr", "cv", "n", "min", "max", "median", "sum", "total"}
_AMBIGUOUS |= set(split_words("stderror standarderror minimum maximum av ave var mw ø σ"))


def classify_summary_labels(labels: Collection[str], is_well_column: bool) -> tuple[Bools, Bools]:
    """Return masks of the `labels` that name a mean, and of those that name another statistic.

    An ambiguous label such as `SD` is a statistic only beside a mean, or if `is_well_column`.
    """
    labels = [*map(_normalise_statistic, labels)]
    word_sets = [set(split_heading(label)) for label in labels]
    is_mean = np.array([bool(words & _MEANS) for words in word_sets], bool)
    is_spread = np.array([bool(words & _SPREADS) for words in word_sets], bool)
    stems = {frozenset(words - _MEANS) for words in word_sets if words & _MEANS}
    is_statistic = [
        (bool(words & _AMBIGUOUS) and words - _AMBIGUOUS in stems)  # `WT SD` beside `WT mean`
        or (normalise_heading(label) in _AMBIGUOUS and (is_well_column or bool(stems)))
        for label, words in zip(labels, word_sets, strict=True)
    ]
    return is_mean & ~is_spread, is_spread | np.array(is_statistic, bool)


def _normalise_statistic(label: str) -> str:
    """Write `Std. Dev.` and `s.d.` as one word each, and x with a macron as `mean`."""
    label = re.sub(r"(?i)std?\W*dev", "stdev", label).replace("x\N{COMBINING MACRON}", "mean")
    return re.sub(r"(?<=\b\w)\.", "", label)
