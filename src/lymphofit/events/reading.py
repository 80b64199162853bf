"""Reading of any event source as linear, compensated values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from lymphofit.arrays import Bools, Floats
from lymphofit.errors import InputError, attach_error_path
from lymphofit.events.channels import Channel, ChannelKey, find_channel
from lymphofit.events.compensation import Compensation, Spillover, choose_spillover
from lymphofit.events.data_sets import choose_data_set, is_fcs, split_address
from lymphofit.events.events import Events
from lymphofit.events.exports import open_export, open_frame
from lymphofit.events.fcs import open_fcs
from lymphofit.events.keywords import Keywords
from lymphofit.events.recording import MAX_FILE_BYTES, NONLINEAR_CODE, Recording
from lymphofit.files.text import validate_file_size

type EventSource = str | PathLike[str] | pd.DataFrame
# The channels to keep, or a function that selects them from those of the file.
type ChannelSelector = Iterable[ChannelKey] | Callable[[Sequence[Channel]], Iterable[ChannelKey]]
type _ChannelErrors = dict[Channel, InputError]

_BLOCK_EVENT_COUNT = 50_000  # compensated at a time, to avoid a second copy of all values
_NEGLIGIBLE_WEIGHT = 1e-9


def read_events(
    source: EventSource, compensate: Compensation = True, *, channels: ChannelSelector | None = None
) -> Events:
    """Read the events of one sample as linear values.

    Parameters
    ----------
    source
        An FCS or LMD file, a CSV or text export, or a DataFrame. One well of a file that holds a
        whole plate is named as in `plate.fcs#A01`.
    compensate
        True for the file's own spillover matrix, False for none, or a matrix: a DataFrame or a
        file, with a column per detector. No channel is compensated twice.
    channels
        The only channels to keep, which saves time and memory; or a function that selects them
        from the file's channels.

    Returns
    -------
    Events
        The values, with their channels and the file's keywords.
    """
    frame, file = (source, None) if isinstance(source, pd.DataFrame) else (None, Path(source))
    with attach_error_path(file):
        recording = _open_source(source)
        available = recording.channels
        keys = channels(available) if callable(channels) else channels
        requested = available if keys is None else [find_channel(available, key) for key in keys]
        spillover, description = choose_spillover(recording, compensate)
        if spillover and not set(spillover.output_channels) & set(requested):
            spillover = None
        inputs, outputs = (spillover.channels, spillover.output_channels) if spillover else ((), ())
        loaded = [channel for channel in available if channel in requested or channel in inputs]
        values, errors = _read_linear_values(recording, loaded)
        masks = {channel: _find_saturated(values[loaded.index(channel)]) for channel in outputs}
        if spillover:
            errors = _propagate_errors(errors, spillover) | errors
            _compensate_in_place(values, loaded, spillover)
        errors = {channel: errors[channel] for channel in requested if channel in errors}
        kept = [channel for channel in loaded if channel in requested and channel not in errors]
        _validate_remaining_channels(kept, errors.values())

    if kept != loaded:
        values = values[[loaded.index(channel) for channel in kept]]
    data = pd.DataFrame(values.T, columns=[channel.detector for channel in kept], copy=False)
    detectors = [channel.detector for channel in kept if channel.compensated or channel in outputs]
    data.attrs["compensated"] = detectors  # for `open_frame`, in case `data` is read again
    return Events(
        data,
        tuple(replace(channel, compensated=channel.detector in detectors) for channel in kept),
        file,
        recording.notes,
        {channel.detector: masks[channel] for channel in kept if channel in outputs},
        recording.keywords,
        errors,
        description,
        compensate=compensate,
        frame=frame,
    )


def read_keywords(path: str | PathLike[str]) -> Keywords:
    """Read only the keywords of the FCS file or well at `path`. Text exports have none."""
    file, well = split_address(path)
    with attach_error_path(path):
        validate_file_size(file, MAX_FILE_BYTES)
        return choose_data_set(file, well).keywords if is_fcs(file) else Keywords()


def _open_source(source: EventSource) -> Recording:
    if isinstance(source, pd.DataFrame):
        return open_frame(source)
    file, well = split_address(source)
    validate_file_size(file, MAX_FILE_BYTES)
    if is_fcs(file):
        return open_fcs(file, choose_data_set(file, well))
    if well:
        raise InputError("Only FCS files hold several wells.", f"Leave out #{well}.")
    return open_export(file)


def _read_linear_values(
    recording: Recording, channels: Sequence[Channel]
) -> tuple[Floats, _ChannelErrors]:
    """Return one row per channel, with zeros and an error for each that cannot be made linear."""
    errors = {}
    with np.errstate(all="ignore"):
        values = recording.read_values(channels)
        for row, channel in zip(values, channels, strict=True):
            try:
                row[:] = recording.linearise_values(row, channel)
            except InputError as error:
                row[:], errors[channel] = 0, error.with_traceback(None)
    return values, errors


def _propagate_errors(errors: _ChannelErrors, spillover: Spillover) -> _ChannelErrors:
    """Return an error for each channel whose compensation depends on a channel of `errors`."""
    code = "events.unusable_spillover_source"
    return {
        output: InputError(
            t"{output.label} cannot be compensated. {error.cause}", error.remedy, code=code
        )
        for output, row in zip(spillover.output_channels, spillover.unmixing_matrix, strict=True)
        for channel, weight in zip(spillover.channels, row, strict=True)
        if (error := errors.get(channel)) and abs(weight) > _NEGLIGIBLE_WEIGHT
    }


def _validate_remaining_channels(channels: Sequence[Channel], errors: Iterable[InputError]) -> None:
    """Raise one of `errors` if `channels` hold no signal, or no fluorescence after a transform."""
    has_signal = any(channel.is_signal for channel in channels)
    has_fluorescence = any(channel.is_fluorescence for channel in channels)
    for error in errors:
        if not (has_fluorescence if error.code == NONLINEAR_CODE else has_signal):
            raise error


def _compensate_in_place(values: Floats, channels: Sequence[Channel], spillover: Spillover) -> None:
    rows, unmixing = [*map(channels.index, spillover.channels)], spillover.unmixing_matrix
    for first in range(0, values.shape[1], _BLOCK_EVENT_COUNT):
        block = values[:, first : first + _BLOCK_EVENT_COUNT]
        block[rows[: len(unmixing)]] = unmixing @ block[rows]


def _find_saturated(values: Floats) -> Bools:
    """Return the mask of events that tie for the maximum, as those that saturate a detector do."""
    is_maximum = values == np.fmax.reduce(values)
    return is_maximum & (is_maximum.sum() > 1)
