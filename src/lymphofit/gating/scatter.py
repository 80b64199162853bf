"""Identification of the light scatter channels, under each manufacturer's names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lymphofit.events import Channel

# The direction, an optional laser or detector number, and the measure of the pulse.
_SCATTER_NAME = re.compile(
    r"(?P<direction>f(?:sc?|orwardscatter)|s(?:sc?|idescatter))(?P<laser>\d*|b|v|r|\(.*\))"
    r"(?P<measure>a|area|h|height|w|width|int|peak|tof|)(?:lin|log|)"
)
_MEASURES = {"area": "a", "int": "a", "height": "h", "peak": "h", "width": "w", "tof": "w"}


@dataclass(frozen=True)
class ScatterChannels:
    """Detector names. The two measures in `pulse` distinguish a doublet from a large cell."""

    forward: str
    side: str
    pulse: tuple[str, str] | None = None  # an area, and its width if `has_width`, else its height
    has_width: bool = False

    @property
    def detectors(self) -> list[str]:
        return list(dict.fromkeys([self.forward, self.side, *(self.pulse or ())]))


def find_scatter_channels(channels: Sequence[Channel]) -> ScatterChannels | None:
    """Return the scatter detectors among `channels`, or None unless both directions are there."""
    detectors: dict[str, dict[str, str]] = {"f": {}, "s": {}}  # by direction, then by measure
    names = (channel.detector for channel in channels)
    matches = {name: match for name in names if (match := _parse_detector(name))}
    for name, match in sorted(matches.items(), key=lambda item: _is_secondary(item[1]["laser"])):
        measure = _MEASURES.get(match["measure"], match["measure"])
        detectors[match["direction"][0]].setdefault(measure, name)
    forward, side = (row.get("a") or row.get("") or row.get("h") for row in detectors.values())
    if not forward or not side:
        return None
    for measure in ("h", "w"):
        for row in detectors.values():
            if "a" in row and measure in row:
                return ScatterChannels(forward, side, (row["a"], row[measure]), measure == "w")
    return ScatterChannels(forward, side)


def list_scatter_detectors(channels: Sequence[Channel]) -> list[str]:
    """Return the detectors that suggested gates use. This is a selector for `read_events`."""
    scatter = find_scatter_channels(channels)
    return scatter.detectors if scatter else []


def _parse_detector(detector: str) -> re.Match[str] | None:
    """Match `detector`, ignoring punctuation and a leading wavelength."""
    return _SCATTER_NAME.fullmatch(re.sub(r"^\d{3}|[-_ ./]", "", detector.casefold()))


def _is_secondary(laser: str) -> bool:
    """Return whether `laser` is not the primary, blue one, which is the default."""
    return laser not in ("", "1") and not laser.startswith("488")
