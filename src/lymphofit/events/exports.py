"""Events in DataFrames, and in text files with or without a header, as FlowJo exports them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lymphofit.arrays import Floats
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.events.channels import Channel, build_channels, split_heading
from lymphofit.events.recording import (
    MAX_CHANNEL_COUNT,
    MIN_CHECKED_EVENTS,
    Recording,
    is_integral,
    validate_linearity,
)
from lymphofit.files.tables import read_numbers
from lymphofit.files.text import MEGABYTE
from lymphofit.metadata.column_roles import is_sample_heading

_MAX_EXPORT_BYTES = 1_000 * MEGABYTE
_MAX_CHANNEL_VALUE = 1023  # of FlowJo's display axis
_INDEX_HEADINGS = ("1", "x", "...1", "v1", "#", "id", "row", "no", "no.", "n")  # "1": no heading


def open_frame(frame: pd.DataFrame) -> Recording:
    """Open the numeric columns of `frame`, which are assumed to be linear."""
    if frame.shape[1] > MAX_CHANNEL_COUNT:
        cause = f"The table has {frame.shape[1]:,} columns; the limit is {MAX_CHANNEL_COUNT:,}."
        raise InputError(cause, "Give one row per event and one column per channel.")
    channels = build_channels([split_heading(str(heading)) for heading in frame.columns])
    compensated = frame.attrs.get("compensated", ())
    numeric_channels = tuple(
        replace(channel, compensated=channel.compensated or channel.detector in compensated)
        for channel, dtype in zip(channels, frame.dtypes, strict=True)
        if dtype.kind in "iuf"
    )
    if frame.empty or not numeric_channels:
        raise InputError("The table holds no numbers.", "Give one row per event.")
    return Recording(numeric_channels, partial(_read_columns, frame), lambda values, _: values)


def open_export(path: Path) -> Recording:
    """Open the text file at `path`, unless it holds several samples or display positions."""
    frame = read_numbers(path, _MAX_EXPORT_BYTES)
    has_header = list(frame) != [str(number) for number in range(1, frame.shape[1] + 1)]
    frame.columns = _name_columns(frame, has_header)
    recording = open_frame(frame)
    _validate_single_sample(frame)
    numbers = (channel.number for channel in recording.channels if channel.is_signal)
    columns = (frame.iloc[:, number - 1].to_numpy() for number in numbers)
    signals = [column for column in columns if not _is_row_index(column)]
    is_bare_column = not has_header and len(signals) == 1  # which FlowJo does not write
    if signals and not is_bare_column and all(map(_is_display_scale, signals)):
        raise InputError(
            "These are FlowJo's channel values (whole numbers up to 1023), which are positions"
            " on a display axis rather than intensities.",
            "Export the events again as CSV scale values.",
            code="events.channel_values",
        )
    return replace(recording, linearise_values=validate_linearity)


def _validate_single_sample(frame: pd.DataFrame) -> None:
    """Raise if a text column shows that samples were concatenated. Other text is ignored."""
    for heading, cells in frame.select_dtypes(exclude="number").items():
        if is_sample_heading(str(heading)) and len(names := cells.dropna().unique()) > 1:
            cause = f"The column {heading!r} names several samples: {format_truncated_list(names)}."
            remedy = "Export each sample to a file of its own."
            raise InputError(cause, remedy, code="events.several_samples")


def _name_columns(frame: pd.DataFrame, has_header: bool) -> pd.Index:
    """Return the column names, with "Index" for the row numbers that R and pandas write first."""
    names = [name if has_header else f"Column {name}" for name in frame.columns]
    may_be_index = len(names) > 1 and frame.columns[0].casefold() in _INDEX_HEADINGS
    if may_be_index and _is_row_index(pd.to_numeric(frame.iloc[:, 0], errors="coerce").to_numpy()):
        names[0] = "Index"
    return pd.Index(names)


def _read_columns(frame: pd.DataFrame, channels: Sequence[Channel]) -> Floats:
    values = np.empty((len(channels), len(frame)))
    for row, channel in zip(values, channels, strict=True):
        row[:] = frame.iloc[:, channel.number - 1].to_numpy(dtype=float, na_value=np.nan)
    return values


def _is_display_scale(values: Floats) -> bool:
    """Return whether `values` could be FlowJo's channel values."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return not (low < 0 or high > _MAX_CHANNEL_VALUE) and is_integral(values)


def _is_row_index(values: Floats) -> bool:
    """Return whether `values` could be row numbers, possibly of a subset or a permutation."""
    if len(values) < MIN_CHECKED_EVENTS:
        return len(values) > 2 and bool((np.diff(values) == 1).all())
    return is_integral(values) and len(np.unique(values)) == len(values)
