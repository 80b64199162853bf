"""Parsing of FCS keywords, tolerant of instruments' departures from the standard."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from math import isfinite
from pathlib import PureWindowsPath

# The standard's unit of $VOL is the nanolitre, but some instruments write microlitres. No tube
# holds this many microlitres.
_MIN_NANOLITRES = 5_000
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MIN_YEAR = 1970  # two-digit years are read as 1970 to 2069


class Keywords(Mapping[str, str]):
    """The keywords that have a value. Lookup ignores letter case and a leading `$`."""

    def __init__(self, pairs: Mapping[str, str] | None = None) -> None:
        stripped = ((name.strip(), value.strip()) for name, value in (pairs or {}).items())
        self._pairs = {name: value for name, value in stripped if value}
        standard_last = sorted(self._pairs, key=lambda name: name.startswith("$"))
        self._values_by_key = {_normalise_key(name): self._pairs[name] for name in standard_last}

    def __getitem__(self, name: str) -> str:
        if (key := _normalise_key(name)) not in self._values_by_key:
            raise KeyError(name)
        return self._values_by_key[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._pairs)

    def __len__(self) -> int:
        return len(self._pairs)

    def __repr__(self) -> str:
        return f"Keywords({self._pairs})"

    def get_number(self, name: str) -> float | None:
        """Return the finite number that starts the value of `name`, with either decimal mark."""
        match = re.match(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", self.get(name, ""))
        return value if match and isfinite(value := float(match[0].replace(",", "."))) else None

    def get_integer(self, name: str) -> int:
        """Return the count or offset in `name`, or 0 if there is none."""
        return int(self.get_number(name) or 0)

    @property
    def original_name(self) -> str | None:
        """The name under which the instrument saved the file ($FIL)."""
        return PureWindowsPath(self.get("$FIL", "")).name or None

    @property
    def well(self) -> str | None:
        """The well's position on its plate."""
        return self.get("$WELLID") or self.get("WELL ID") or self.get("GTI$WELL")

    @property
    def microlitres(self) -> float | None:
        """The volume that was acquired ($VOL), if its unit is unambiguous."""
        volume = self.get_number("$VOL") or 0
        return volume / 1000 if volume >= _MIN_NANOLITRES else None

    @property
    def acquired(self) -> datetime | None:
        """The start of the acquisition, if it is recorded and its date is unambiguous."""
        timestamp = self.get("$BEGINDATETIME", "")  # FCS 3.2
        day = _parse_date(self.get("$DATE", timestamp[:10]))
        time_match = re.match(r"(\d\d?):(\d\d?):(\d\d?)", self.get("$BTIM", timestamp[11:]))
        with suppress(ValueError):
            if day and time_match:
                hour, minute, second = map(int, time_match.groups())
                return datetime.combine(day, time(hour, minute, second))
        return None


def parse_keywords(segment: bytes) -> dict[str, str]:
    """Return the keyword pairs of the TEXT `segment`, whose first byte is its delimiter.

    A delimiter inside a value should be doubled, and no value should be empty. Both rules are often
    broken, which would swap all later keywords with their values. Parsing therefore resynchronises
    at every standard keyword, so an error affects only the chunk up to the next one.
    """
    text = segment.rstrip(b" \0").decode("latin-1")
    escaped = re.escape(text[:1])
    sync_point = rf"{escaped}(?= {{0,9}}(?:\$[A-Za-z][A-Za-z0-9]{{0,40}}|SPILL) {{0,9}}{escaped})"
    pair = re.compile(rf"([^{escaped}]+)({escaped})?((?:[^{escaped}]|{escaped}{escaped})*+)")
    pairs: dict[str, str] = {}
    for chunk in re.split(sync_point, text):
        last_name = None
        for name, delimiter, value in pair.findall(chunk):
            if delimiter:
                pairs[last_name := name] = value.replace(2 * delimiter, delimiter)
            elif last_name is not None:  # the remainder of a value such as 450/50
                pairs[last_name] += text[0] + name
    return {_decode_text(name): _decode_text(value) for name, value in pairs.items()}


def _normalise_key(name: str) -> str:
    return name.lstrip("$").upper()


def _decode_text(text: str) -> str:
    """Decode as UTF-8 (FCS 3.1) if possible. Older files use code pages, which vary by value."""
    with suppress(UnicodeDecodeError):
        return text.encode("latin-1").decode()
    return text


def _parse_date(text: str) -> date | None:
    """Parse the standard's 22-SEP-2024, also with the year first or with a numeric month."""
    parts = re.findall(r"\d+|[^\W\d]+", text.lower())
    if len(parts) != 3:
        return None
    day, month, year = parts[::-1] if len(parts[0]) == 4 else parts
    with suppress(ValueError):
        if not day.isdigit() or (month.isdigit() and int(month) > 12):
            day, month = month, day
        if month.isdigit() and len(parts[0]) != 4 and int(month) != int(day) <= 12:
            return None  # ambiguous, as in 03-07-2024
        full_year = int(year) if len(year) == 4 else _MIN_YEAR + (int(year) - _MIN_YEAR) % 100
        month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return date(full_year, month_number, int(day))
    return None
