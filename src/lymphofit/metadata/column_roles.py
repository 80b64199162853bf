"""The role of a column, inferred from its heading alone."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

from lymphofit.files.tables import normalise_heading, split_heading
from lymphofit.metadata import vocabulary
from lymphofit.metadata.count_headings import is_cell_group

type ColumnRole = Literal["counts", "remark", "measure", "unit", "factor", "name"]

_COUNT_TABLE_KEYS = {*vocabulary.GENERATION, *vocabulary.COUNT, *vocabulary.CONDITION}
_COUNT_TABLE_KEYS |= {*vocabulary.REPLICATE, *vocabulary.WELL}
_COUNT_TABLE_KEYS |= {"time", "countunit", "index", "row", "col", "column", "position"}
_UNIT_WORDS = vocabulary.ANIMAL_WORDS | vocabulary.PERSON_WORDS | vocabulary.EXPERIMENT_WORDS
_IDENTIFIER_WORDS = {"id", "no", "nr", "number", "code", "name"}
_WELL_WORDS = {"well", "tube", "rep", "replicate"}
_WELL_QUALIFIERS = _IDENTIFIER_WORDS | {"technical", "tech", "label", "position", "pos"}
_EXCLUSION_STOP_WORDS = {"well", "row", "sample", "tube", "data", "this", "flag", "y", "n", "yes"}
_EXCLUSION_STOP_WORDS |= {"no", "to", "is", "from", "in", "for", "the", "analysis", "fit"}
_ATTRIBUTE_WORDS = _UNIT_WORDS | vocabulary.BATCH_WORDS | {"group", "genotype", "strain", "sex"}
_DILUTION = re.compile(r"dil(utions?|uted)?|splits?|(dilution|split)factor")
_DILUTION_STOP_WORDS = {"factor", "fold", "ratio", "x", "n", "1", "in", "times", "cumulative"}
_DILUTION_STOP_WORDS |= {"total", "cell", "culture", "sample"}
_REMARK = re.compile(r"notes?|comments?|remarks?")
_NAME = re.compile(r"|(fcs)?files?(name)?|fil|name|id|x1?|unnamed\d+")
_CONCENTRATION = re.compile(r"(?<![a-z])(?:(?i:[pnuµμm]g|i?u)/?(?i:ml)|[pnuµμm]M)\b")
_BEAD_GATE = re.compile(r"(?<![a-z])beads?(?![a-z]).*\| *count", re.IGNORECASE)
_NOT_BEADS = re.compile(r"(?<![a-z])(?:not?|non|without|minus)[\s_-]*beads?|beads?-[/ ]", re.I)
_REPLICATE_LABEL = re.compile(r"(?:rep|replicate|well|r|y)?[\s_.#]*(\d+|[a-h])", re.IGNORECASE)
_REPLICATE_SUFFIX = re.compile(r"(.*?)(?:^|[\s_.:])(?:rep|replicate|well|r|y)?[ _.#]?(\d)", re.I)


@lru_cache(maxsize=4096)
def infer_column_role(heading: str) -> ColumnRole | None:
    """Return the role that `heading` implies, or None if only the column's values can tell.

    - "counts": holds counts, or identifies them, as time and replicate do.
    - "remark": free text.
    - "measure": another measurement of each well.
    - "unit": an experimental unit, that is a donor, mouse or experiment.
    - "factor": a variable that the experimenter set.
    - "name": the name of either a condition or a single well.
    """
    key, words = normalise_heading(heading), set(split_heading(heading))
    if key in _COUNT_TABLE_KEYS or is_dilution_heading(heading):
        return "counts"
    if words & _WELL_WORDS and words <= _WELL_WORDS | _WELL_QUALIFIERS:
        return "counts"
    if _REMARK.fullmatch(key) or parse_exclusion_heading(heading):
        return "remark"
    if (
        key in vocabulary.SAMPLE
        or _NAME.fullmatch(key)
        or words - {"sample"} <= _IDENTIFIER_WORDS - {"code"}
    ):
        return "name"
    is_unit = words & _UNIT_WORDS and len(words - _IDENTIFIER_WORDS) == 1
    if is_unit or key in vocabulary.BIOLOGICAL_REPLICATE:
        return "unit"
    if key in vocabulary.FACTORS or "condition" in words:
        return "factor"
    if is_cell_group(heading):
        return "counts"
    if words & vocabulary.MEASURE_WORDS or heading.startswith("%"):
        return "measure"
    return "factor" if words & vocabulary.FACTOR_WORDS or _CONCENTRATION.search(heading) else None


def parse_exclusion_heading(heading: str) -> Literal["exclude", "include"] | None:
    """Return what a mark means under a `heading` such as `Exclude well?` or `Use`, if anything."""
    key = "".join(word for word in split_heading(heading) if word not in _EXCLUSION_STOP_WORDS)
    return (
        "exclude" if key in vocabulary.EXCLUDE else "include" if key in vocabulary.INCLUDE else None
    )


def is_attribute_heading(heading: str) -> bool:
    """Return whether every culture has a value under `heading`, as with a donor but not a drug."""
    return not _ATTRIBUTE_WORDS.isdisjoint(split_heading(heading))


def is_dilution_heading(heading: str) -> bool:
    """Return whether `heading` is a dilution of the cells. `aCD3 dilution` is a dose instead."""
    words = set(split_heading(heading)) - _DILUTION_STOP_WORDS
    is_multiplier = normalise_heading(heading) in vocabulary.MULTIPLIER
    return is_multiplier or (bool(words) and all(map(_DILUTION.fullmatch, words)))


def is_bead_gate_heading(heading: str) -> bool:
    """Return whether `heading` is FlowJo's count of a bead gate, and not one under `Not beads`."""
    return bool(_BEAD_GATE.search(heading)) and not _NOT_BEADS.search(heading)


def is_acquisition_heading(heading: str) -> bool:
    """Return whether `heading` is of counting beads, a volume or a statistic from FlowJo."""
    is_beads = normalise_heading(heading) in (*vocabulary.BEADS_ADDED, *vocabulary.BEADS_COUNTED)
    return is_beads or "|" in heading or "volume" in split_heading(heading)


def is_sample_heading(heading: str) -> bool:
    """Return whether a text column under `heading` may identify the sample of each event."""
    return bool(re.search("(?i)sample|well|file|tube|condition|treatment|donor|mouse", heading))


def has_time_key(keys: Collection[str]) -> bool:
    """Return whether any of the normalised headings `keys` may be that of a time."""
    return any(re.match("time|hour|hrs?$|h$|day|harvest", key) for key in keys)


def has_non_channel_key(keys: Collection[str]) -> bool:
    """Return whether the normalised headings `keys` are of counts or a sample sheet, not events."""
    names = {"totalcells", "file", *vocabulary.GROUP, *vocabulary.COUNT, *vocabulary.CONDITION}
    return any(key in names or re.fullmatch("(gen(eration)?|div(ision)?|g)?0", key) for key in keys)


def is_numbered_replicate(heading: str) -> bool:
    """Return whether `heading` can only name one replicate, as `Rep 2` does."""
    return bool(re.fullmatch(r"(?:rep|replicate|well)[\s_#]*\d+", heading, re.IGNORECASE))


def parse_replicate_label(heading: str) -> str | None:
    """Return the label in a `heading` that may name a replicate: `Rep 2`, `Y2`, `2` or `B`."""
    return match[1] if (match := _REPLICATE_LABEL.fullmatch(heading)) else None


def strip_replicate_numbers(headings: Collection[str]) -> list[str]:
    """Return `WT, WT, KO, KO` for `WT_1, WT_2, KO_1, KO_2`, and any other `headings` unchanged.

    The numbers after each stem must count up from 1, as those of doses do not.
    """
    matches = [match for heading in headings if (match := _REPLICATE_SUFFIX.fullmatch(heading))]
    pairs = {(match[1], int(match[2])) for match in matches}
    well_counts = Counter(stem for stem, _ in pairs)
    expected = {(stem, index + 1) for stem, count in well_counts.items() for index in range(count)}
    if len(matches) == len(headings) and pairs == expected and len(well_counts) < len(pairs):
        return [match[1] for match in matches]
    return list(headings)
