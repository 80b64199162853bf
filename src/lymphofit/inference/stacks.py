"""Batches of adjacent conditions with the same times and groups, each evaluated in one call."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np

from lymphofit.arrays import Floats, Ints
from lymphofit.measurement.noise import NoiseModel
from lymphofit.measurement.samples import Samples

_MAX_STACK_SIZE = 16  # a larger one would save little time, and cost memory


class Stack(NamedTuple):
    members: slice  # of the conditions
    edges: Ints  # each member's first sample index, and then the sample count
    samples: Samples  # the members' samples, concatenated in time


def build_stacks(conditions: Sequence[Samples], noise: NoiseModel) -> list[Stack]:
    stacks, max_size = [], _MAX_STACK_SIZE if noise.by_sample else 1
    first = 0
    for _, run in groupby(conditions, _get_layout_key):
        for members in batched(run, max_size, strict=False):
            edges = np.cumsum([0, *(samples.index.size for samples in members)])
            wells = [samples.wells for samples in members]
            joined = concatenate_samples(members, wells) if members[1:] else members[0]
            stacks.append(Stack(slice(first, first + len(members)), edges, joined))
            first += len(members)
    return stacks


def _get_layout_key(samples: Samples) -> Hashable:
    # The noise of relative counts depends on the rest of their condition, so they are not stacked.
    name = samples.condition if samples.whole else None
    return samples.times.tobytes(), samples.groups, samples.wells.shape, samples.pooled, name


def concatenate_samples(parts: Sequence[Samples], wells: Sequence[Floats]) -> Samples:
    """Concatenate `parts` along the time axis, with `wells` in place of their own wells."""
    copy_counts = [
        np.ones_like(part.n) if part.copy_counts is None else part.copy_counts for part in parts
    ]
    times = np.concatenate([part.times for part in parts])
    return replace(
        parts[0], times=times, wells=np.concatenate(wells), copy_counts=np.concatenate(copy_counts)
    )
