"""Decoding of the DATA segment of FCS 2.0 to 3.2 files, and of Beckman Coulter's LMD files.

FlowIO is not used, because it returns no values for 10-bit and 24-bit integers, trusts wrong
offsets, cannot read a single channel, and rejects a whole file for one malformed keyword.
"""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.events.channels import Channel, build_channels
from lymphofit.events.data_sets import HEADER_BYTES, REEXPORT_REMEDY, DataSet
from lymphofit.events.keywords import Keywords
from lymphofit.events.recording import MAX_CHANNEL_COUNT, Recording, validate_linearity

_BIT_COUNTS_BY_TYPE = {"I": range(1, 65), "F": (32,), "D": (64,)}
_BLOCK_BYTES = 1_000_000
_PROBE_EVENT_COUNT = 1_000
_MIN_PLAUSIBILITY_LEAD = 0.05  # in the fraction of plausible values; beyond sampling noise
_MIN_PLAUSIBLE, _MAX_PLAUSIBLE = 1e-6, 1e10  # for floats; misaligned bytes give about 1e±38
_COUNTER_NAME = re.compile(r"time|hdr-t$|t[lm]sw|event.?(count|n|id|#|$)", re.IGNORECASE)
_MIN_INCREASES_PER_DECREASE = 10  # a measured channel has about 1
_TEXT_BYTES = b"\0" + string.printable.encode()  # padding, keywords, a CRC or XML
_MAX_LOG_AMPLIFIER_STEPS = 4_096
_MIN_CHECKED_RANGE = 10_000  # below this $PnR, as on a MACSQuant, dim values resemble logarithms


@dataclass(frozen=True)
class _Column:
    """The encoding of one channel within each row of bytes."""

    byte_offset: int
    byte_count: int
    is_integer: bool
    is_big_endian: bool
    value_range: float | None  # $PnR

    def decode_raw_values(self, rows: NDArray[np.uint8]) -> np.ndarray:
        width = self.byte_count
        cells = rows[:, self.byte_offset : self.byte_offset + width]
        if width not in (1, 2, 4, 8):
            padding = (8 - width, 0) if self.is_big_endian else (0, 8 - width)
            cells, width = np.pad(cells, ((0, 0), padding)), 8
        dtype = f"{'>' if self.is_big_endian else '<'}{'u' if self.is_integer else 'f'}{width}"
        return cells.view(dtype)[:, 0]

    def decode_values(self, rows: NDArray[np.uint8]) -> np.ndarray:
        """Decode `rows`, masking the bits above `value_range`, which can hold flags."""
        values, limit = self.decode_raw_values(rows), self.value_range
        if self.is_integer and limit and 1 < limit < 2 ** (8 * self.byte_count):
            return values & (2 ** int(np.ceil(np.log2(limit))) - 1)
        return values

    def compute_plausible_fraction(self, rows: NDArray[np.uint8]) -> float:
        sizes = np.abs(self.decode_raw_values(rows).astype(float))
        if self.is_integer:
            return float(np.mean(sizes <= (self.value_range or np.inf)))
        return float(np.mean((sizes == 0) | ((sizes > _MIN_PLAUSIBLE) & (sizes < _MAX_PLAUSIBLE))))


@dataclass(frozen=True)
class _DataSegment:
    """A matrix of `event_count` rows of `columns`, from byte `start` of `file`."""

    file: Path
    columns: Sequence[_Column]
    event_count: int
    start: int = 0

    @property
    def row_bytes(self) -> int:
        return self.columns[-1].byte_offset + self.columns[-1].byte_count

    def read_rows(self, first: int, count: int) -> NDArray[np.uint8]:
        size = min(count, self.event_count - first) * self.row_bytes
        content = np.fromfile(self.file, np.uint8, size, offset=self.start + first * self.row_bytes)
        return content.reshape(-1, self.row_bytes)

    def read_channels(self, channels: Sequence[Channel]) -> Floats:
        """Read in blocks of rows, so that only `channels` are held in memory in full."""
        values = np.empty((len(channels), self.event_count))
        count = max(1, _BLOCK_BYTES // self.row_bytes)
        for first in range(0, self.event_count, count):
            rows = self.read_rows(first, count)
            for row, channel in zip(values, channels, strict=True):
                row[first : first + count] = self.columns[channel.number - 1].decode_values(rows)
        return values

    def compute_plausible_fraction(self) -> float:
        rows = self.read_rows(0, _PROBE_EVENT_COUNT)
        with np.errstate(all="ignore"):
            fractions = [column.compute_plausible_fraction(rows) for column in self.columns]
        return float(np.mean(fractions))

    def count_monotonic(self, channels: Sequence[Channel]) -> int:
        """Count the `channels` that increase, apart from overflows. Constant ones do not count."""
        with np.errstate(all="ignore"):
            steps = np.diff(self.read_channels(channels))
        increases, decreases = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
        return int(np.sum(increases >= _MIN_INCREASES_PER_DECREASE * (decreases + 1)))


def open_fcs(file: Path, data_set: DataSet) -> Recording:
    """Open `data_set` of the FCS file `file`."""
    keywords = data_set.keywords
    columns = _parse_columns(keywords)
    segment = _locate_segment(file, data_set, columns)
    channels = _parse_channels(keywords, len(columns))
    linearise = partial(_linearise_values, keywords, columns)
    return Recording(channels, segment.read_channels, linearise, keywords, data_set.notes)


def _require_keyword(keywords: Keywords, name: str) -> str:
    if name not in keywords:
        cause = f"The FCS keyword {name} is missing."
        raise InputError(cause, REEXPORT_REMEDY, code="events.missing_keyword")
    return keywords[name]


def _build_keyword_error(detail: str) -> InputError:
    cause = f"The FCS keywords are damaged: {detail}."
    return InputError(cause, REEXPORT_REMEDY, code="events.invalid_keyword")


def _parse_channels(keywords: Keywords, count: int) -> tuple[Channel, ...]:
    # $DFCiTOj records compensation that the instrument has already applied.
    is_compensated = any(
        re.fullmatch(r"\$?DFC\d+TO\d+", name, re.IGNORECASE) and re.search("[1-9]", value)
        for name, value in keywords.items()
    )
    prefixes = (f"$P{number}" for number in range(1, count + 1))
    names = [(keywords.get(f"{key}N", ""), keywords.get(f"{key}S", "")) for key in prefixes]
    return tuple(
        replace(
            channel,
            compensated=channel.compensated or (is_compensated and channel.is_fluorescence),
            voltage=keywords.get_number(f"$P{channel.number}V") or None,
        )
        for channel in build_channels(names)
    )


def _parse_columns(keywords: Keywords) -> list[_Column]:
    if keywords.get("$MODE", "L").upper() != "L":
        cause = "The file holds histograms, not events."
        raise InputError(cause, "Export it in list mode.", code="events.histogram_mode")
    count_text, count = _require_keyword(keywords, "$PAR"), keywords.get_integer("$PAR")
    if count <= 0:
        raise _build_keyword_error(f"$PAR is {count_text!r}")
    if count > MAX_CHANNEL_COUNT:
        cause = f"The file has {count:,} channels; the limit is {MAX_CHANNEL_COUNT:,}."
        raise InputError(cause, "Export only the channels that you need.")
    is_big_endian, columns, offset = _is_big_endian(keywords), [], 0
    for key in (f"$P{number}" for number in range(1, count + 1)):
        # FCS 3.2 lets a channel's type differ from that of the file.
        kind = (keywords.get(f"{key}DATATYPE") or _require_keyword(keywords, "$DATATYPE")).upper()
        if kind not in _BIT_COUNTS_BY_TYPE:
            cause = f"Values of $DATATYPE {kind} cannot be read."
            raise InputError(cause, REEXPORT_REMEDY, code="events.unsupported_encoding")
        _require_keyword(keywords, f"{key}B")
        if (bit_count := keywords.get_integer(f"{key}B")) not in _BIT_COUNTS_BY_TYPE[kind]:
            raise _build_keyword_error(f"{key}B does not suit $DATATYPE {kind}")
        byte_count = ceil(bit_count / 8)  # Coulter's 10 bits take two bytes
        value_range = keywords.get_number(f"{key}R")
        columns.append(_Column(offset, byte_count, kind == "I", is_big_endian, value_range))
        offset += byte_count
    return columns


def _is_big_endian(keywords: Keywords) -> bool:
    order = re.findall(r"\d", text := _require_keyword(keywords, "$BYTEORD"))
    if not order or order not in (sorted(order), sorted(order, reverse=True)):
        cause = f"The byte order {text} cannot be read."
        raise InputError(cause, REEXPORT_REMEDY, code="events.unsupported_encoding")
    return order != sorted(order)


def _locate_segment(file: Path, data_set: DataSet, columns: Sequence[_Column]) -> _DataSegment:
    """Find the DATA segment. HEADER and TEXT both give its offsets, and either can be wrong."""
    keywords, base = data_set.keywords, data_set.file_offset
    _require_keyword(keywords, "$TOT")
    if (count := keywords.get_integer("$TOT")) <= 0:
        raise InputError("The file holds no events.", "Leave it out.", code="events.no_events")
    size = count * _DataSegment(file, columns, count).row_bytes
    keyword_span = keywords.get_integer("$BEGINDATA"), keywords.get_integer("$ENDDATA")
    spans = [span for span in (data_set.data_span, keyword_span) if span[0] >= HEADER_BYTES]
    # Many instruments give an exclusive end.
    starts = {start for start, end in spans if end - start in (size - 1, size)}
    if not starts and len({start for start, _ in spans}) == 1:
        # Trailing padding is harmless, if it is too short to hide wider rows.
        starts = {start for start, end in spans if 0 < end - start - size < count - 1}
    if not starts:
        cause = f"The size of the data does not agree with its {count:,} events."
        raise InputError(cause, REEXPORT_REMEDY, code="events.size_mismatch")
    text_start, text_end = data_set.text_span
    starts = {start for start in starts if not text_start - size < start < text_end} or starts
    max_start = file.stat().st_size - base - size
    if min(starts) > max_start:
        cause = f"The file is cut short: {min(starts) - max_start:,} bytes are missing."
        raise InputError(cause, "Copy it again from the cytometer.", code="events.truncated")
    offsets = [base + start for start in sorted(starts) if start <= max_start]
    segments = [_DataSegment(file, columns, count, offset) for offset in offsets]
    return segments[0] if len(segments) == 1 else _choose_segment(segments, data_set)


def _choose_segment(segments: Sequence[_DataSegment], data_set: DataSet) -> _DataSegment:
    """Choose between two offsets by their values or, if those are equally good, by adjacency."""
    channels = _parse_channels(data_set.keywords, len(segments[0].columns))
    counters = [channel for channel in channels if _COUNTER_NAME.match(channel.detector)]
    pairs = list(permutations(segments))
    candidates = [
        segment
        for segment, other in pairs
        if segment.compute_plausible_fraction() - other.compute_plausible_fraction()
        >= _MIN_PLAUSIBILITY_LEAD
        or segment.count_monotonic(counters) > other.count_monotonic(counters)
    ] or [segment for segment, other in pairs if _is_adjacent(segment, other, data_set)]
    if len(candidates) != 1:
        cause = "The file gives two positions for its values, and either could be right."
        raise InputError(cause, REEXPORT_REMEDY, code="events.ambiguous_offset")
    return candidates[0]


def _is_adjacent(segment: _DataSegment, other: _DataSegment, data_set: DataSet) -> bool:
    """Return whether `segment` borders another segment, and not by including padding or text."""
    size = segment.event_count * segment.row_bytes
    start = segment.start - data_set.file_offset
    count = min(abs(segment.start - other.start), size, _BLOCK_BYTES)
    offset = segment.start if segment.start < other.start else segment.start + size - count
    unshared_bytes = np.fromfile(segment.file, np.uint8, count, offset=offset).tobytes()
    is_binary = bool(unshared_bytes.strip(_TEXT_BYTES))
    return is_binary and not data_set.boundaries.isdisjoint({start, start + size})


def _linearise_values(
    keywords: Keywords, columns: Sequence[_Column], values: Floats, channel: Channel
) -> Floats:
    """Undo logarithmic amplification ($PnE) or linear gain ($PnG), and convert time to seconds."""
    column = columns[channel.number - 1]
    decades, minimum = _parse_amplification(keywords, channel, column)
    if decades > 0 and (column.is_integer or _has_amplifier_steps(values, column)):
        if not column.value_range or column.value_range < 1:
            detail = f"{channel.label} is logarithmic, but its range is not given"
            raise _build_keyword_error(detail)
        return minimum * 10 ** (decades * values / column.value_range)
    if channel.detector.casefold() == "time":
        return values * (keywords.get_number("$TIMESTEP") or 1)
    if keywords.get("transformation", "").casefold() == "custom":  # written by flowCore
        validate_linearity(values, channel, is_declared=True)
    elif decades > 0 and np.fmax.reduce(np.abs(values)) <= decades + 1:
        values = minimum * 10**values  # Guava stores log10 as floats, with their decades in $PnE
    elif "$CYT" not in keywords or (column.value_range or 0) >= _MIN_CHECKED_RANGE:
        validate_linearity(values, channel)
    gain = keywords.get_number(f"$P{channel.number}G") or 1
    return values / gain if 0 < gain != 1 else values


def _parse_amplification(
    keywords: Keywords, channel: Channel, column: _Column
) -> tuple[float, float]:
    """Return the decades of a logarithmic amplifier, or 0 without one, and its minimum value."""
    text = keywords.get(f"$P{channel.number}E", "0")
    fields = re.findall(r"\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+", text)
    if len(fields) == 4:  # decimal commas
        fields = [".".join(fields[:2]), ".".join(fields[2:])]
    try:
        decades, minimum = map(float, [*fields, "0"] if len(fields) == 1 else fields)
    except ValueError:
        if column.is_integer and (not fields or any(map(float, fields))):
            detail = f"{channel.label} may be linear or logarithmic, as its $PnE is {text!r}"
            raise _build_keyword_error(detail) from None
        return 0, 1
    return decades, minimum or 1


def _has_amplifier_steps(values: Floats, column: _Column) -> bool:
    """Return whether floats are an amplifier's integers. Others are linear whatever $PnE says."""
    limit = column.value_range or np.inf
    return bool(values.max() <= limit <= _MAX_LOG_AMPLIFIER_STEPS) and not (values % 1).any()
