"""The group of cells that a heading or label names: a generation, or a named group."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple
from unicodedata import digit

from lymphofit.arrays import Group
from lymphofit.files.tables import normalise_heading, split_heading
from lymphofit.metadata.vocabulary import COUNT, FRACTION_WORDS, GROUP, is_condition_name

TOTAL, QUIESCENT, DEAD = "total", "quiescent", "dead"

_GENERATION = re.compile(
    r"""(?P<outer_sign>≥|>=?)? \s* (?:(?:generations?|gen|g|divisions?|div|peak|x)[\s._\#-]*)?
    (?P<inner_sign>≥|>=?)? \s* (?P<number>[0-9]{1,9}) (?:[.,]0+|st|nd|rd|th)? [\s._]*?
    (?P<plus>\+)? \s* (?:div|divs|divisions?|gen|generations?)? \s*
    (?P<onward>\+|\.|plus|onwards?|(?:or|and|&)[ ._](?:more|above|over|up|later|higher|greater))?
    \s* (?:\(?undivided\)?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_GROUPS_BY_KEY: dict[str, Group] = {"undivided": 0, "undiv": 0, "nondivided": 0}
_GROUPS_BY_KEY |= {TOTAL: TOTAL, "totallive": TOTAL, QUIESCENT: QUIESCENT, DEAD: DEAD}

# The words around a group that give its count unit. R replaces all punctuation with points.
_FRACTION = r"%|percent(?:age)?|pct|freq(?:uency)?|fraction|frac|proportion|share"
_UNIT = rf"{_FRACTION}|\#|cells?|counts?|events?|numbers?|n"
_UNIT_SUFFIX = re.compile(
    rf"(?:[\s_.,|]+|(?=%))(?:{_UNIT})(?:[\s_.]+(?:{_UNIT}))*"
    r"(?:[\s_.]*(?:/ ?(?:[mµμu]l|well)|(?:of|per)(?![a-z]).*))?[\s_.]*$",
    re.IGNORECASE,
)
_UNIT_PREFIX = re.compile(rf"^(?:(?:{_UNIT})(?:[\s_.:|]+|(?<=[%#])))+(?:(?:in|of)[\s_.]+)*", re.I)
_BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
_BRACKETED_UNIT = re.compile(rf"(?:{_UNIT})(?![a-z]).*|(?:per|/).*", re.IGNORECASE)
_VOLUME_UNIT = re.compile(r"(?:/|per) ?[mµμu]l\b", re.IGNORECASE)
# Journals head thousands of cells both ×10³ and ×10⁻³, and pasting turns the first into x103.
_SCALE = re.compile(
    r"""(?<!per\s)(?<![a-z\d/.,^])(?:(?:[x×*·]\s*|in\s)?(?:
        10\s*(?:\^|\*\*|e)\s*[-−+]?0?(?P<caret>\d) | 10⁻?(?P<superscript>[²³⁴⁵⁶⁷⁸⁹])
        | 1e\+?0?(?P<exponent>\d) | (?P<word>thousand|million)s?(?:\sof)? )
      | [x×*]\s*(?: 10[-−.]?(?P<pasted>[2-9]) | 1(?P<zeros>(?:[,.\s']?000)+|0{2,9}|0[,.\s]000) )
      | (?<=[(\[])(?P<letter>k|'?000s?|1,?000s)(?=[)\]])
    )(?![a-z\d])""",
    re.VERBOSE | re.IGNORECASE,
)
_EMPTY_BRACKETS = re.compile(r"[(\[][\s,]*[)\]]|(?<=[(\[])\s+|[\s,_]+(?=[)\]]|$)")
_TRAILING_GROUP = re.compile(r"(.*?)[\s_./-]*((?:(?<![a-z])(?i:gen|div|undiv)|Gen|Div|Undiv).*)")
_COMPOUND = re.compile(r"[A-Z]-?\d{3,}")  # such as G418
_STATISTIC = re.compile(r"mean|median|mfi|index|\b(?:sd|sem|cv)\b", re.IGNORECASE)
_LATER_WORDS = {"later", "more", "higher", "beyond", "further", "rest", "remaining"}
_LATER_STOP_WORDS = {"and", "or", "the", "gen", "gens", "generations", "divisions"}
_MAX_HEADING_LENGTH = 300  # bounds the cost of matching


class CountHeading(NamedTuple):
    """The parts of a heading such as `Lymphocytes/Live/Gen 7+ | Freq. of Parent (%)`."""

    group: Group
    pooled: bool  # includes all later generations
    parent: str = ""  # the path of the gate that contains the group
    is_fraction: bool = False
    is_events: bool = False  # raw cytometer events, not corrected by beads
    scale: float = 1.0  # the cells that a value of 1 stands for


@lru_cache(maxsize=4096)
def parse_group(text: str) -> tuple[Group, bool]:
    """Return the group of a `text` such as `Gen 3`, `7+`, `Dead` or `GFP+`, and if it is pooled."""
    if not (match := _GENERATION.fullmatch(text)):
        group = _GROUPS_BY_KEY.get(normalise_heading(text).removesuffix("cells"))
        return (text if group is None or re.search("[%+-]$|%", text) else group), False
    sign = match["outer_sign"] or match["inner_sign"]
    return int(match["number"]) + (sign == ">"), bool(sign or match["onward"] or match["plus"])


@lru_cache(maxsize=4096)
def parse_count_heading(heading: str) -> CountHeading:
    """Parse a group that may follow a gate's path, and precede or follow a count unit."""
    (name, unit), (bare_heading, scale) = split_count_unit(heading), split_scale(heading)
    is_fraction = bool(re.search(_FRACTION, unit, re.IGNORECASE))
    is_events = not is_fraction and bool(re.search(r"\||event|\.\.\.", unit, re.IGNORECASE))
    parent, _, gate = name.rpartition("/")
    candidates = [("", name), (parent, gate)]
    if match := _TRAILING_GROUP.fullmatch(gate):
        candidates.append((f"{parent}/{match[1]}".strip("/"), match[2]))
    for parent, text in candidates:
        group, pooled = parse_group(text)
        if _is_modelled(group) and not (_STATISTIC.search(parent) or _COMPOUND.fullmatch(text)):
            return CountHeading(group, pooled, parent, is_fraction, is_events, scale)
    return CountHeading(
        name if is_events else bare_heading, False, "", is_fraction, is_events, scale
    )


def split_scale(heading: str) -> tuple[str, float]:
    """Split the power of ten from `heading`: `Gen 0 (×10³)` gives `Gen 0` and 1000."""
    if not (match := _SCALE.search(heading, endpos=_MAX_HEADING_LENGTH)):
        return heading, 1.0
    text = match[match.lastgroup or 0].lower()
    if match.lastgroup in ("word", "letter"):
        exponent = 6 if text == "million" else 3
    else:
        exponent = text.count("0") if match.lastgroup == "zeros" else digit(text)
    name = _EMPTY_BRACKETS.sub("", heading[: match.start()] + heading[match.end() :])
    return " ".join(name.split()), 10.0**exponent


def split_count_unit(heading: str) -> tuple[str, str]:
    """Split `heading` into a name and a unit: `Gen 0 (cells/mL)` gives `Gen 0` and `cells/mL`."""
    name, unit = split_scale(heading)[0][:_MAX_HEADING_LENGTH], ""
    if (bracket := _BRACKETS.search(name)) and _BRACKETED_UNIT.fullmatch(bracket[1]):
        name, unit = name[: bracket.start()], bracket[1]
    for affix in (_UNIT_SUFFIX, _UNIT_PREFIX):
        if match := affix.search(name):
            name, unit = name[: match.start()] + name[match.end() :], f"{match[0]} {unit}"
    return name, unit


def is_count_header(keys: set[str]) -> bool:
    """Return whether a row with the normalised headings `keys` is the header of a count table.

    A header without a time column passes too, so that the error can name the missing column.
    """
    if "time" in keys:  # unless it is a block's label, such as "D", beside its times
        return {"0", "1"} <= keys or not all(key.isdigit() for key in keys - {"time"})
    generations = {key[-1] for key in keys if re.search(r"(gen|generation|division)[01]$", key)}
    return len(generations) == 2 or not (keys.isdisjoint(GROUP) or keys.isdisjoint(COUNT))


def is_cell_group(heading: str) -> bool:
    """Return whether `heading` names a generation, or another group that the models predict."""
    return _is_modelled(parse_count_heading(heading).group)


def is_condition_list(names: Collection[str]) -> bool:
    """Return whether `names` include a control or a genotype, and no group of cells."""
    keys = map(normalise_heading, names)
    return any(map(is_condition_name, keys)) and not any(map(is_cell_group, names))


def is_later_generations(heading: str, last_generation: int) -> bool:
    """Return whether a `heading` such as `Later` pools all generations after `last_generation`."""
    words = set(split_heading(split_count_unit(heading)[0].rpartition("/")[2])) - _LATER_STOP_WORDS
    return bool(words) and (words <= _LATER_WORDS or (words == {"divided"} and not last_generation))


def has_generation_prefix(heading: str, generation: int) -> bool:
    """Return whether `heading` begins with `generation`, as `Gen 2-7` and `2 (pooled)` do for 2."""
    name = split_count_unit(heading)[0].rpartition("/")[2]
    return bool(re.match(rf"\W*(?:(?:g|div)\w*?\W*)?(?<!\d){generation}\b", name, re.IGNORECASE))


def is_bare_count_heading(heading: str) -> bool:
    """Return whether `heading` is a count of no particular group, as `Cells (per mL)` is."""
    if "|" in heading and not parse_count_heading(heading).is_events:
        return False  # another FlowJo statistic, of a gate named Cells
    name = re.split(r"[(\[/]|(?<![a-z])per(?![a-z])", split_scale(heading)[0].lower())[0]
    return normalise_heading(name) in COUNT and not is_fraction_heading(heading)


def is_bare_fraction_heading(heading: str) -> bool:
    """Return whether `heading` is a fraction of no particular group, as `% of live` is."""
    words = split_heading(re.split(r"(?i)[(\[]|(?<![a-z])of(?![a-z])", heading)[0])
    return is_fraction_heading(heading) and set(words) <= {*FRACTION_WORDS, *COUNT, "cell"}


def is_fraction_heading(heading: str) -> bool:
    return bool(re.search(rf"(?<![a-z])(?:{_FRACTION})s?(?![a-z])", heading, re.IGNORECASE))


def is_logarithm_heading(heading: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?:log|ln)(?![a-z])", heading, re.IGNORECASE))


def is_marker_name(name: str) -> bool:
    return bool(re.fullmatch(r".*(?:[+−-]|hi|high|lo|low|pos|neg)", name, re.IGNORECASE))


def has_cell_unit(heading: str) -> bool:
    """Return whether `heading` has a unit of absolute counts, such as thousands or cells per mL."""
    has_unit = split_scale(heading)[1] > 1 or bool(_VOLUME_UNIT.search(heading))
    return has_unit and not is_fraction_heading(heading)


def _is_modelled(group: Group) -> bool:
    return isinstance(group, int) or group in (TOTAL, QUIESCENT, DEAD)
