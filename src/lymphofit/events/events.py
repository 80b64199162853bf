"""The events of one sample, and the record of how they were compensated and gated."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError, attach_error_path, format_truncated_list
from lymphofit.events.channels import Channel, ChannelKey, find_channel
from lymphofit.events.compensation import Compensation
from lymphofit.events.keywords import Keywords
from lymphofit.formatting import format_facts
from lymphofit.grouping import group_by
from lymphofit.labels import render_text


@dataclass(frozen=True)
class EventProvenance:
    """A sample's name, compensation and gate. The field names are keys of `result.json`."""

    name: str
    matrix: str
    gate: str | None


@dataclass(frozen=True, repr=False, eq=False)
class Events:
    """The linear values of one sample. `events[key]` is a channel's column of `data`.

    Attributes
    ----------
    data
        One row per event, and one column per channel, named by detector.
    channels
        The `Channel` of each column.
    file
        The file that was read; for one well of a plate file, an address such as `plate.fcs#A01`.
    notes
        Irregularities that were met in reading the file.
    saturation_masks
        By detector, the events at its upper limit, recorded before compensation spreads them.
    keywords
        The FCS keywords, with `.acquired`, `.microlitres`, `.original_name` and `.well`.
    channel_errors
        The cause for each channel that could not be made linear, and is not in `data`.
    matrix, gate
        Descriptions of the compensation and of the gate that were applied.
    compensate, frame
        The arguments of `read_events`, kept so that gates with another matrix can read again.
    """

    data: pd.DataFrame
    channels: tuple[Channel, ...]
    file: Path | None = None
    notes: tuple[str, ...] = ()
    saturation_masks: dict[str, Bools] = field(default_factory=dict)
    keywords: Keywords = field(default_factory=Keywords)
    channel_errors: dict[Channel, InputError] = field(default_factory=dict)
    matrix: str = "none"
    gate: str | None = None
    compensate: Compensation = False
    frame: pd.DataFrame | None = None

    @property
    def name(self) -> str:
        return self.file.name if self.file else "the table"

    @property
    def provenance(self) -> EventProvenance:
        return EventProvenance(self.name, self.matrix, self.gate)

    def channel(self, key: ChannelKey) -> Channel:
        """Look up a channel.

        Parameters
        ----------
        key
            A detector name, a marker name or a column number from 1.

        Returns
        -------
        Channel
            The only match. An unknown, ambiguous or unusable channel raises `InputError`.
        """
        with attach_error_path(self.file):
            channel = find_channel([*self.channels, *self.channel_errors], key)
            if error := self.channel_errors.get(channel):
                raise InputError(error.cause, error.remedy, code=error.code)
            return channel

    def __getitem__(self, key: ChannelKey) -> pd.Series:
        return self.data[self.channel(key).detector]

    def get_censored_values(self, key: ChannelKey) -> Floats:
        """Return channel `key`, with infinity for events that saturated it before compensation."""
        values = self[key]
        is_saturated = self.saturation_masks.get(values.name)
        return values.to_numpy() if is_saturated is None else np.where(is_saturated, np.inf, values)

    def __len__(self) -> int:
        return len(self.data)

    def select_rows(self, mask: Iterable[bool]) -> Events:
        """Return the events for which `mask` is true."""
        rows = np.asarray(mask, dtype=bool)
        masks = {name: is_saturated[rows] for name, is_saturated in self.saturation_masks.items()}
        return replace(self, data=self.data[rows], saturation_masks=masks)

    def _format_headline(self) -> str:
        source = f" from {self.name}" if self.file else ""
        facts = format_facts(describe_provenance([self.provenance]))
        causes = (render_text(error.cause) for error in self.channel_errors.values())
        return " ".join([f"{len(self):,} events{source}.", facts, *self.notes, *causes])

    def _build_channel_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.channels).set_index("number").dropna(axis=1, how="all")

    def __repr__(self) -> str:
        return f"{self._format_headline()}\n{self._build_channel_table()}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self._format_headline())}</p>{self._build_channel_table().to_html()}"


def describe_provenance(records: Iterable[EventProvenance]) -> dict[str, str]:
    """Describe the compensation and the gate of `records`, naming files only where they differ."""
    unique = list(dict.fromkeys(records))
    return {
        "Compensation": _format_groups(group_by(unique, lambda record: record.matrix)),
        "Gate": _format_groups(group_by(unique, lambda record: record.gate or "none, all events")),
    }


def _format_groups(records_by_description: dict[str, list[EventProvenance]]) -> str:
    if len(records_by_description) == 1:
        return next(iter(records_by_description))
    return "; ".join(
        f"{description} ({format_truncated_list(record.name for record in records)})"
        for description, records in records_by_description.items()
    )
