"""The data sets of an FCS file. It may hold a plate, with wells addressed as `plate.fcs#A01`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os import SEEK_END, PathLike
from pathlib import Path
from typing import BinaryIO

from lymphofit.errors import InputError, build_unknown_name_error, format_truncated_list
from lymphofit.events.keywords import Keywords, parse_keywords

REEXPORT_REMEDY = "Export it again from the cytometer's software or from FlowJo."
HEADER_BYTES = 58
_VERSIONS = (b"FCS1.", b"FCS2.", b"FCS3.")
# The header fields with the first and last byte of TEXT, and of DATA.
_OFFSET_FIELDS = [slice(start, start + 8) for start in (10, 18, 26, 34)]
_MAX_OFFSET = 2**62  # seeking much further overflows
_MAX_TEXT_BYTES = 20_000_000
_MAX_DATA_SET_COUNT = 2_000  # the largest plates have 1,536 wells


@dataclass(frozen=True)
class DataSet:
    """The HEADER and TEXT of one data set. All other offsets are relative to `file_offset`."""

    file_offset: int
    version: bytes
    keywords: Keywords
    text_span: tuple[int, int]
    data_span: tuple[int, int]  # according to HEADER
    boundaries: frozenset[int]  # the first byte of each other segment, and the byte after its last
    name: str = ""  # empty unless the file has several
    notes: tuple[str, ...] = ()


def is_fcs(file: Path) -> bool:
    return _read_prefix(file, 5) in _VERSIONS


def split_address(path: str | PathLike[str]) -> tuple[Path, str | None]:
    """Split `path` into a file on disk and a well, if it names one. File names may contain `#`."""
    path = Path(path)
    name, _, well = path.name.rpartition("#")
    if name and well and not path.exists() and (path.parent / name).is_file():
        return path.parent / name, well
    return path, None


def get_container_file(path: str | PathLike[str]) -> Path:
    """Return the file on disk that holds the sample at `path`."""
    return split_address(path)[0]


def build_address(file: Path, data_set: DataSet) -> Path:
    return file.with_name(f"{file.name}#{data_set.name}") if data_set.name else file


def read_data_sets(file: Path) -> Sequence[DataSet]:
    """Return one data set for each sample in `file`."""
    status = file.stat()
    # The prefix distinguishes versions that were written within the resolution of the mtime.
    cache_key = status.st_mtime_ns, status.st_size, _read_prefix(file, 4096)
    return _read_cached_data_sets(file.resolve(), cache_key)


def choose_data_set(file: Path, well: str | None) -> DataSet:
    """Return the data set of `well`: a position such as A01 or a1, or else a sample's name."""
    data_sets = read_data_sets(file)
    names = [data_set.name or _build_name(data_set.keywords, 1) for data_set in data_sets]
    if well is None:
        if len(data_sets) > 1:
            cause = f"The file holds {len(data_sets)} wells: {format_truncated_list(names, 12)}."
            remedy = f"Name one, as in {build_address(file, data_sets[0]).name}."
            raise InputError(cause, remedy, code="events.well_required")
        return data_sets[0]
    all_keywords = (data_set.keywords for data_set in data_sets)
    samples = [keywords.get("GTI$SAMPLEID", keywords.get("$SMNO", "")) for keywords in all_keywords]
    for labels in (names, samples):
        keys, key = [*map(_normalise_well, labels)], _normalise_well(well)
        if keys.count(key) == 1:
            return data_sets[keys.index(key)]
    raise build_unknown_name_error("well", well, names)


def _read_prefix(file: Path, byte_count: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(byte_count)


@lru_cache(maxsize=128)  # or each well of a plate would parse the keywords of all the others
def _read_cached_data_sets(file: Path, _cache_key: object) -> Sequence[DataSet]:
    with file.open("rb") as stream:
        data_sets = list(_iterate_data_sets(stream))
    # An LMD file repeats its events in a later version of FCS, before compensation.
    if len(data_sets) == 1 or (len(data_sets) == 2 and data_sets[0].version < data_sets[1].version):
        return data_sets[:1]
    names = [_build_name(data_set.keywords, number) for number, data_set in enumerate(data_sets, 1)]
    name_counts = Counter(names)
    return [
        replace(data_set, name=name if name_counts[name] == 1 else f"{name}-{number}")
        for number, (data_set, name) in enumerate(zip(data_sets, names, strict=True), start=1)
    ]


def _iterate_data_sets(stream: BinaryIO) -> Iterator[DataSet]:
    current = _read_data_set(stream, 0)
    for _ in range(_MAX_DATA_SET_COUNT):
        if (offset := current.keywords.get_integer("$NEXTDATA")) <= 0:
            yield current
            return
        try:
            following = _read_data_set(stream, current.file_offset + offset)
        except InputError:
            note = "The file announces a further data set after this one, but it is not there."
            yield replace(current, notes=(note,))
            return
        yield current
        current = following
    cause = f"The file holds more than {_MAX_DATA_SET_COUNT:,} data sets."
    raise InputError(cause, REEXPORT_REMEDY)


def _read_data_set(stream: BinaryIO, offset: int) -> DataSet:
    try:
        stream.seek(offset)
        header = stream.read(HEADER_BYTES)
        start, end, *data = (int(header[field].strip() or 0) for field in _OFFSET_FIELDS)
        if header[:5] not in _VERSIONS or not HEADER_BYTES <= start < end < start + _MAX_TEXT_BYTES:
            raise ValueError
        stream.seek(offset + start)
        text = stream.read(end - start + 1)
        if len(text) < end - start or not text.strip(b" \0"):
            raise ValueError
    except ValueError, OverflowError, OSError:
        cause = "The FCS header is damaged, or the file cut short."
        raise InputError(cause, REEXPORT_REMEDY) from None
    keywords = Keywords(parse_keywords(text))
    first, last = keywords.get_integer("$BEGINSTEXT"), keywords.get_integer("$ENDSTEXT")
    if start != first and 0 < first < last < first + _MAX_TEXT_BYTES < _MAX_OFFSET:
        stream.seek(offset + first)
        supplement = stream.read(last - first + 1)
        if supplement[:1] == text[:1]:  # Partec stores a ZIP archive there instead
            keywords = Keywords(parse_keywords(supplement) | dict(keywords))
    # Some instruments give the byte after the closing delimiter as the end of TEXT.
    is_end_exclusive = text[-2:-1] == text[:1] != text[-1:]
    boundaries = {start, end if is_end_exclusive else end + 1, keywords.get_integer("$NEXTDATA")}
    for segment in ("STEXT", "ANALYSIS"):
        boundaries.add(keywords.get_integer(f"$BEGIN{segment}"))
        boundaries.add(keywords.get_integer(f"$END{segment}") + 1)
    boundaries.add(stream.seek(0, SEEK_END) - offset)
    data_span = data[0], data[1]
    return DataSet(offset, header[:6], keywords, (start, end), data_span, frozenset(boundaries))


def _build_name(keywords: Keywords, number: int) -> str:
    return re.sub(r"[^\w.+-]+", "_", keywords.well or keywords.get("$SMNO") or str(number))


def _normalise_well(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.strip().casefold())
