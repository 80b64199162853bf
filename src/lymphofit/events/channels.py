"""Channels, and their lookup by detector name, marker name or column number."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lymphofit.errors import InputError, build_unknown_name_error, format_truncated_list

ChannelKey = str | int  # a detector name, a marker name or a column number from 1

# FlowJo's affixes for a compensated channel: Comp-PE-A, FJComp-PE-A or <PE-A>.
_COMPENSATED_NAME = re.compile(r"(?:FJ)?Comp[-_.](.+)|<(.+)>", re.IGNORECASE)
_NON_SIGNAL_NAME = re.compile(
    r"(time|hdr-|event|cell.?length|sample.?id|index|sort|drop|doublet|file.?n|unnamed)"
    r"|(\w+[-_ ])?(t.?sne|opt.?sne|umap|flowsom|phenograph|cluster|generation)"
    r"|(center|offset|residual|tlsw|tmsw)$",
    re.IGNORECASE,
)
_SCATTER_NAME = re.compile(
    r"^(v|b|r|y|uv)?[-_ ]?[fs]sc|^[fs]s(\b|_|\d)|[-_ ][fs]sc|scatter|light.?loss", re.IGNORECASE
)
_WIDTH_OR_RATIO_NAME = re.compile(r"width|[-_ .]w$|\bratio", re.IGNORECASE)


@dataclass(frozen=True)
class Channel:
    """One column of an event file.

    Attributes
    ----------
    number
        The column's number in the file, from 1.
    detector, marker
        The names of the detector ($PnN) and of the marker ($PnS), which may be empty.
    compensated
        Whether the file shows the values to be compensated, or lymphofit compensated them.
    voltage
        The detector's voltage ($PnV), if it is recorded.
    """

    number: int
    detector: str
    marker: str = ""
    compensated: bool = False
    voltage: float | None = None

    @property
    def label(self) -> str:
        return f"{self.marker} ({self.detector})" if self.marker else self.detector

    @property
    def is_signal(self) -> bool:
        """Whether the channel measures the cell, unlike a time, an index or an embedding."""
        return not _NON_SIGNAL_NAME.match(self.detector)

    @property
    def is_intensity(self) -> bool:
        return self.is_signal and not _WIDTH_OR_RATIO_NAME.search(self.detector)

    @property
    def is_fluorescence(self) -> bool:
        return self.is_intensity and not _SCATTER_NAME.search(self.detector)


def build_channels(names: Sequence[tuple[str, str]]) -> tuple[Channel, ...]:
    """Build channels from (detector, marker) `names`, making detectors non-empty and unique."""
    channels = [
        Channel(
            number,
            detector.strip() or f"Column {number}",
            "" if marker.strip() == detector.strip() else marker.strip(),
            compensated=bool(_COMPENSATED_NAME.fullmatch(detector.strip())),
        )
        for number, (detector, marker) in enumerate(names, start=1)
    ]
    name_counts = Counter(channel.detector for channel in channels)
    return tuple(
        replace(channel, detector=f"{channel.detector} #{channel.number}")
        if name_counts[channel.detector] > 1
        else channel
        for channel in channels
    )


def split_heading(heading: str) -> tuple[str, str]:
    """Split FlowJo's `detector :: marker` or `detector: marker` into its two parts."""
    detector, *marker = re.split(r"\s*::\s*|:\s+", heading, maxsplit=1)
    return detector, "".join(marker)


def find_channel(channels: Sequence[Channel], key: ChannelKey) -> Channel:
    """Return the one of `channels` that matches `key`; raise unless there is exactly one."""
    matches = match_channels(channels, key)
    if len(matches) > 1:
        choices = format_truncated_list(f"{match.detector} ({match.number})" for match in matches)
        cause = f"{key!r} fits several channels."
        raise InputError(cause, f"Name one of: {choices}.", code="events.ambiguous_channel")
    if not matches:
        raise build_unknown_name_error("channel", key, (channel.label for channel in channels))
    return matches[0]


def match_channels(channels: Sequence[Channel], key: ChannelKey) -> list[Channel]:
    """Return the best matches for `key`: by exact name, else by number, else by normalised name."""
    text = str(key).strip()
    if not isinstance(key, str):
        return [channel for channel in channels if text == str(channel.number)]
    name, detector = _normalise_name(text), _normalise_name(split_heading(text)[0])
    rules: list[Callable[[Channel], bool]] = [
        lambda channel: text in (channel.detector, channel.label),
        lambda channel: text == channel.marker != "",
        lambda channel: text == str(channel.number),
        lambda channel: detector == _normalise_name(channel.detector),
        lambda channel: name == _normalise_name(channel.marker) != "",
        lambda channel: text.casefold() in re.findall(r"[^\W_]+", channel.marker.casefold()),
        lambda channel: _is_detector(channel, f"{text}-A", f"{text}-Area"),
        lambda channel: _is_detector(channel, f"{text}-H", f"{text}-Height"),
    ]
    for rule in rules:
        if matches := [*filter(rule, channels)]:
            # FlowJo can export a detector both raw and compensated; its marker means the latter.
            is_one_detector = len({_normalise_name(match.detector) for match in matches}) == 1
            return [match for match in matches if match.compensated and is_one_detector] or matches
    return []


def _is_detector(channel: Channel, *names: str) -> bool:
    return _normalise_name(channel.detector) in map(_normalise_name, names)


def _normalise_name(name: str) -> str:
    """Remove letter case, punctuation and compensation affixes, all of which exports change."""
    affixed = _COMPENSATED_NAME.fullmatch(name)
    return re.sub(r"[^\w+]|_", "", (affixed[1] or affixed[2]) if affixed else name).casefold()
