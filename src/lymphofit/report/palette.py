"""Colours that readers with any common colour blindness can tell apart."""

from collections.abc import Sequence

import numpy as np

# Okabe and Ito's palette. Its yellow comes last, as it is faint on white.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = PALETTE[:7]
INK, GREY = "#24292f", "#8c959f"
MAX_DISTINCT_COLOURS = 7  # six hues and black; more names than this need panels, not more colours

# From light to dark, so that the order survives colour blindness and a grey printout.
_RAMP = ["#F2B63C", "#EE7B3A", "#C8405F", "#822581", "#1F0F55"]


def assign_colours(
    names: Sequence[str], ordered: bool = False, control: str | None = None
) -> dict[str, str]:
    """Map `names` to colours. `control` is black, or grey beside `ordered` names such as doses."""
    others = [name for name in names if name != control]
    hues = PALETTE[: MAX_DISTINCT_COLOURS - 1 if control in names else MAX_DISTINCT_COLOURS]
    uses_ramp = ordered or len(others) > len(hues)
    assigned = dict(zip(others, build_ramp(len(others)) if uses_ramp else hues, strict=False))
    return {name: assigned.get(name, GREY if uses_ramp else BLACK) for name in names}


def build_ramp(count: int) -> list[str]:
    """Return `count` colours from light to dark."""
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in _RAMP])
    steps = np.linspace(0, len(stops) - 1, count) if count > 1 else np.full(count, 2)
    channels = [np.interp(steps, range(len(stops)), channel) for channel in stops.T]
    return [f"#{bytes(rgb).hex()}" for rgb in np.transpose(channels).round().astype(int).tolist()]
