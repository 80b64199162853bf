"""Normalise column headings, and parse units of time in headings and cells."""

import re
from functools import lru_cache
from unicodedata import normalize

# Each unit's length in hours, and its spellings.
_TIME_UNITS = {
    "hours": (1.0, "h hr hrs hour hours"),
    "days": (24.0, "d day days dpi"),
    "weeks": (168.0, "wk wks week weeks"),
    "minutes": (1 / 60, "min mins minute minutes"),
    "seconds": (1 / 3600, "sec secs second seconds"),
}
HOURS_PER_UNIT = {unit: hours for unit, (hours, _) in _TIME_UNITS.items()}
_UNITS_BY_WORD = {word: unit for unit, (_, words) in _TIME_UNITS.items() for word in words.split()}
_TIME_WORDS = {"time", "times", "timepoint", "timepoints", "t", "harvest"}
_STOP_WORDS = {"point", "points", "in", "of", "post", "after", "since", "culture", "elapsed"}
_STOP_WORDS |= {"stim", "stimulation", "activation", "s"}  # `s`, as in "day(s)"
_OTHER_UNIT = re.compile(
    r"[(\[].*[)\]]|[%#–-]|units?|counts?|events|cells(\W.*)?"
    r"|([pnuµμm]g|i?u)/ml|[pnuµμm]m|[x×] ?10\S+"
)
_AFFIXED_NUMBER = re.compile(r"([a-z]*)\.?\s*([^a-z]*?)\s*([a-z]*)\.?")


@lru_cache(maxsize=4096)
def split_heading(heading: str) -> tuple[str, ...]:
    """Return the lower-case words of `heading`, split at punctuation and camel case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", normalize("NFKC", heading))
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=4096)
def normalise_heading(heading: str) -> str:
    """Remove case, spaces and punctuation from `heading`: `Total_Cells` is "totalcells".

    Every heading of a time, such as `Time (h)`, `Timepoint` or `Day`, is "time".
    """
    keywords = set(split_heading(re.sub(r"[(\[].*", "", heading, flags=re.DOTALL))) - _STOP_WORDS
    if keywords and keywords <= _TIME_WORDS | _UNITS_BY_WORD.keys():
        return "time"
    return "".join(split_heading(heading))


def parse_time_unit(heading: str) -> str | None:
    """Return the unit that `heading` names, "" if it names none, or None if it is unrecognised."""
    words = split_heading(heading)
    units = {_UNITS_BY_WORD.get(word) for word in words if word not in _TIME_WORDS | _STOP_WORDS}
    if not units and "s" in words and "(s)" not in heading.replace(" (", " ["):
        return "seconds"
    return "" if not units else units.pop() if len(units) == 1 else None


def rank_time_heading(heading: str) -> int:
    """Rank hours first, and `Time (days)` before `Day`, which may be the day of the assay."""
    unit = parse_time_unit(heading)
    return 0 if unit == "hours" else 1 if unit and _TIME_WORDS & set(split_heading(heading)) else 2


def is_unit(cell: object) -> bool:
    """Return whether `cell` could be in a row of units: `h`, `(days)`, `cells/mL`."""
    text = str(cell).casefold()
    return text in _UNITS_BY_WORD or bool(_OTHER_UNIT.fullmatch(text))


def split_time_unit(cell: object) -> tuple[object, str]:
    """Split a time such as `48 h` or `Day 3` into its number and unit, or return `(cell, "")`."""
    is_short_text = isinstance(cell, str) and len(cell) < 40
    if is_short_text and (match := _AFFIXED_NUMBER.fullmatch(str(cell).casefold())):
        prefix, number, suffix = match.groups()
        if number and (unit := _UNITS_BY_WORD.get(prefix + suffix)):
            return number, unit
    return cell, ""
