"""The interface that each event format is opened as, and the check that values are linear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.events.channels import Channel
from lymphofit.events.keywords import Keywords

MAX_CHANNEL_COUNT = 1_000
MAX_FILE_BYTES = 4_000_000_000
MIN_CHECKED_EVENTS = 100  # in a smaller sample, small values may be dim cells
NONLINEAR_CODE = "events.nonlinear_channel"
_MAX_LOGARITHM = 17  # no logarithm or arcsinh of an intensity is larger: ln(2²⁴) is 16.6
_MAX_DISPLAY_VALUE = 5_000  # R can stretch a logicle axis to FlowJo's 4,096 steps, and overshoot


@dataclass(frozen=True)
class Recording:
    """An opened source, whose channels are known and whose values are read on demand.

    `read_values` returns stored values with one row per requested channel. `linearise_values`
    converts one such row to linear values, or raises an `InputError`.
    """

    channels: tuple[Channel, ...]
    read_values: Callable[[Sequence[Channel]], Floats]
    linearise_values: Callable[[Floats, Channel], Floats]
    keywords: Keywords = field(default_factory=Keywords)
    notes: tuple[str, ...] = ()


def validate_linearity(values: Floats, channel: Channel, is_declared: bool = False) -> Floats:
    """Return `values`, or raise if they are as small as logarithms.

    `is_declared` means that the file declares some of its channels to be transformed.
    """
    if not channel.is_intensity or (len(values) < MIN_CHECKED_EVENTS and not is_declared):
        return values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    limit = _MAX_DISPLAY_VALUE if is_declared else _MAX_LOGARITHM
    if not max(-low, high) < limit or low == high or is_integral(values):
        return values
    evidence = (
        "are not linear: the file says that they were transformed in R, and"
        if is_declared
        else "look transformed (log, arcsinh or logicle), not linear:"
    )
    cause = f"The values of {channel.label} {evidence} they run from {low:.3g} to {high:.3g}."
    remedy = "Use the cytometer's own FCS file, or export linear (scale) values."
    raise InputError(cause, remedy, code=NONLINEAR_CODE)


def is_integral(values: Floats) -> bool:
    """Return whether none of `values` has a fractional part. The first few usually decide."""
    return not (values[:MIN_CHECKED_EVENTS] % 1 > 0).any() and not (values % 1 > 0).any()
