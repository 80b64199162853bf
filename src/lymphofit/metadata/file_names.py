"""The condition, time and replicate of each well, inferred from the paths of event files.

Each path is interpreted in the context of all the others. Text that they all contain is ignored,
and a time that never varies, such as the first in `96h wash/110h`, is part of the condition.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from lymphofit.metadata.covariates import join_factors
from lymphofit.metadata.tokens import (
    Token,
    collapse_spaces,
    remove_tokens,
    separate_minus_signs,
    strip_extension,
    tokenise_name,
)
from lymphofit.metadata.vocabulary import has_unstimulated_label, normalise_word

# A directory's depth, or -1 for the file; and a time's index in that name, negative for `d3`.
type _Slot = tuple[int, int]

_FLOWJO_EXPORT = re.compile(r"^export_(.*?)(?:_([^_]*))?$")  # the sample, then the population
_SERIAL = re.compile(  # as in Specimen_001_A1_A01 or A1 Well_004
    r"(?:Specimen|Tube|(?:[A-P]\d\d? )?Well)_\d{3}|([A-P])(\d\d?)_\1(?:0)?\2(?!\d)"
)
_FINAL_SERIAL = re.compile(r"_(0\d\d)$")
_POSITION = re.compile(r"[A-P](?:[01]?[0-9]|2[0-4])")
_UNIT_INITIALS = set("DHMP")  # donor, healthy, mouse, patient
_SHORT_REPLICATE = re.compile(r"[rR][0-9]{1,2}")
_MAX_LONE_REPLICATE = 4
_MAX_DAY = 60
# Words that may be a time, a replicate or a position; and those that only end a well's name.
_WELL_LABEL = re.compile(r"(?i:[td]\d{1,3}(?:\.\d+)?|[a-pr]\d\d?)")
_WELL_SUFFIX = re.compile(r"(?i:\d+(?:\.\d+)?|[a-z]|(?:well|tube)\d*)")
_WELL_WORDS = {"hr", "hrs", "hour", "hours", "day", "days", "rep", "well", "tube", "specimen"}
_MAX_NAME_LENGTH = 255  # of a file; bounds the cost of matching


class InferredWell(NamedTuple):
    condition: str
    time: float | None
    replicate: int | None
    control: bool


def infer_wells(names: Sequence[str], conservative: bool = False) -> list[InferredWell]:
    """Infer a well from each of `names`, which are paths with forward slashes and no extension.

    Set `conservative` if the user will not check the result. The tubes of a single harvest are then
    replicates only if their names say so, since `_010` may be a dose and `P1` a patient.
    """
    paths = _strip_export_affixes([name.split("/") for name in separate_minus_signs(names)])
    times, remainders = _extract_times(paths)
    replicates, remainders = _extract_replicates(remainders)
    # A directory without a time or a replicate names the condition. Other text is added if needed.
    intact, edited = [], []
    for parts, path in zip(remainders, paths, strict=True):
        directories = [*zip(parts[:-1], path, strict=False)]
        intact.append(_join_parts(part for part, original in directories if part == original))
        edited.append(_join_parts(part for part, original in directories if part != original))
    prefixes = _disambiguate_names(intact, edited, times)
    stems = [parts[-1] for parts in remainders]
    suffixes = _strip_positions(_strip_serials(stems), [*zip(prefixes, times, strict=True)])
    conditions = _disambiguate_names(prefixes, suffixes, times)
    is_one_harvest = len(set(times) - {None, 0}) <= 1
    if not all(conditions) or (is_one_harvest and (conservative or len(set(conditions)) == 1)):
        suffixes = _strip_serials(stems)
        labels = [*map(collapse_spaces, suffixes)]
        wells = {*zip(prefixes, labels, times, replicates, strict=True)}
        if len(wells) < len(names) or not all(labels):  # only the serial numbers tell them apart
            suffixes = [re.sub(r"^Specimen_\d+", "", stem) for stem in stems]
        conditions = _disambiguate_names(prefixes, suffixes, times)
    controls = ["undivided" in name.lower() or has_unstimulated_label(name) for name in names]
    return list(map(InferredWell, conditions, times, replicates, controls, strict=True))


def find_ambiguous_days(names: Sequence[str]) -> list[str]:
    """Return labels such as `d1` and `d2` in `names` without a time: they may be days or donors."""
    times = _extract_times([name.split("/") for name in names])[0]
    untimed = (name for name, time in zip(names, times, strict=True) if time is None)
    labels = {t.text for name in untimed for t in _find_short_days(name) if t.stem == "d"}
    return sorted(labels) if len(labels) > 1 else []


def strip_well_labels(name: str) -> str:
    """Remove the time, replicate and position from `name`: `KO_48h_2.fcs` becomes `KO`."""
    stem = strip_extension(name[-_MAX_NAME_LENGTH:])
    tokens = tokenise_name(stem)
    labels = [t for t in tokens if t.kind in ("time", "replicate") or _WELL_LABEL.fullmatch(t.text)]
    for token in reversed(tokens[1:]):
        if token not in labels and not _WELL_SUFFIX.fullmatch(token.text):
            break
        labels.append(token)
    return collapse_spaces(remove_tokens(stem, dict.fromkeys(labels)))


def strip_numbers(name: str) -> str:
    """Remove all numbers, single letters and units of time: `07-KO24h2` becomes `KO`."""
    words = re.findall(r"[^\W\d_]{2,}", strip_extension(name[-_MAX_NAME_LENGTH:]))
    return " ".join(word for word in words if word.lower() not in _WELL_WORDS)


def normalise_file_name(name: str) -> str:
    """Return the lower-case tokens of `name` between spaces: `WT_A01.fcs` becomes ` wt a1 `."""
    words = (
        "-" if token.kind == "negation" else f"{normalise_word(token.text)} "
        for token in tokenise_name(strip_extension(name))
        if token.kind != "separator"
    )
    return re.sub(r"(?<![\d.])0+(?=\d)", "", f" {''.join(words)}")


def _join_parts(parts: Iterable[str]) -> str:
    return join_factors(map(collapse_spaces, parts))


def _find_times(name: str) -> list[Token]:
    return [token for token in tokenise_name(name) if token.kind == "time"]


def _find_short_days(name: str) -> list[Token]:
    tokens = tokenise_name(name)
    return [t for t in tokens if t.stem in ("d", "D") and float(t.number) <= _MAX_DAY]


def _extract_replicates(paths: Sequence[list[str]]) -> tuple[list[int | None], list[list[str]]]:
    """Return each file's replicate, and its path with that blanked out.

    `r2` is a replicate if its number is low or follows another's. R10 is a medium, and R848 a drug.
    """
    tokens = {token for path in paths for part in path for token in tokenise_name(part)}
    numbers = {int(t.number) for t in tokens if _SHORT_REPLICATE.fullmatch(t.text)}

    def is_replicate(token: Token) -> bool:
        if not _SHORT_REPLICATE.fullmatch(token.text):
            return token.kind == "replicate"
        number = int(token.number)
        return number <= _MAX_LONE_REPLICATE or not numbers.isdisjoint({number - 1, number + 1})

    replicates, remainders = [], []
    for path in paths:
        matches = [[*filter(is_replicate, tokenise_name(part))] for part in path]
        replicates.append(next((int(t.number) for tokens in matches for t in tokens), None))
        remainders.append([*map(remove_tokens, path, matches, strict=True)])
    return replicates, remainders


def _strip_serials(stems: Sequence[str]) -> list[str]:
    """Remove FACSDiva's numbering. Final numbers with wide gaps, `_010` and `_050`, are doses."""
    stems = [_SERIAL.sub("", stem) for stem in stems]
    numbers = [int(match[1]) for stem in stems if (match := _FINAL_SERIAL.search(stem))]
    if all(number % 5 == 0 for number in numbers) and len(set(numbers)) > 1:
        return stems
    return [_FINAL_SERIAL.sub("", stem) for stem in stems]


def _strip_export_affixes(paths: list[list[str]]) -> list[list[str]]:
    """Remove FlowJo's `export_`, and the population unless several were exported."""
    exports = [_FLOWJO_EXPORT.match(path[-1]) for path in paths]
    populations = {re.sub(r"\W", "", export[2] or "").casefold() for export in exports if export}
    is_common = len(populations) == 1 and len(paths) > 1
    is_common = is_common and not (_find_times(name := populations.pop()) or _find_short_days(name))

    def strip_affixes(name: str, export: re.Match[str] | None) -> str:
        is_named = export and collapse_spaces(
            remove_tokens(export[1], _find_times(export[1]) + _find_short_days(export[1]))
        )
        return export[1] if export and is_named and is_common else name.removeprefix("export_")

    return [
        [*p[:-1], strip_affixes(p[-1], export)] for p, export in zip(paths, exports, strict=True)
    ]


def _extract_times(paths: Sequence[list[str]]) -> tuple[list[float | None], list[list[str]]]:
    """Return each file's time in hours, and its path with that time blanked out."""
    slots: dict[_Slot, dict[int, Token]] = defaultdict(dict)
    for file_index, path in enumerate(paths):
        for depth, part in zip([*range(len(path) - 1), -1], path, strict=True):
            for token_index, token in enumerate(_find_times(part)):
                slots[depth, token_index][file_index] = token
            for token_index, token in enumerate(_find_short_days(part)):
                slots[depth, -1 - token_index][file_index] = token
    day_stems = _find_day_stems([t for slot in slots.values() for t in slot.values() if t.stem])

    def rank_slot(slot: _Slot) -> tuple[object, ...]:
        """Prefer a directory named only by a time, then a time that varies. `d2` may be a donor."""
        tokens, depth = slots[slot], slot[0]
        is_whole_name = all(token.text == paths[i][depth].strip() for i, token in tokens.items())
        is_explicit = slot[1] >= 0
        time_count = len(set(map(_parse_hours, tokens.values())))
        is_directory = is_whole_name and depth >= 0 and (is_explicit or bool(day_stems))
        return is_directory, is_explicit, time_count, depth < 0, slot

    times: list[float | None] = [None] * len(paths)
    remainders = [list(path) for path in paths]
    for slot in sorted(slots, key=rank_slot, reverse=True):
        tokens, depth = slots[slot], slot[0]
        is_consistent = all(times[i] in (None, _parse_hours(token)) for i, token in tokens.items())
        for file_index, token in tokens.items():
            is_time = token.kind == "time" or token.stem in day_stems
            if is_time if times[file_index] is None else is_consistent:
                times[file_index] = _parse_hours(token)
                remainders[file_index][depth] = remove_tokens(
                    remainders[file_index][depth], [token]
                )
    return times, remainders


def _find_day_stems(labels: Sequence[Token]) -> set[str]:
    """Return those of `d` and `D` that mean a day in `labels`.

    Donors are numbered from 1, and so are wells, whose rows are capitals. Only days start at 0.
    """
    lower, upper = ({float(t.number) for t in labels if t.stem == stem} for stem in "dD")
    is_day = {"d": lower != set(range(1, len(lower) + 1)), "D": 0 in upper}
    return {stem for stem in is_day if is_day[stem]}


def _parse_hours(token: Token) -> float:
    return (1 if token.kind == "time" else 24) * float(token.number)


def _disambiguate_names(
    names: Sequence[str], suffixes: Sequence[str], times: Sequence[float | None]
) -> list[str]:
    """Append its suffix to each name that is empty, or whose wells at one time differ in suffix."""
    wells = [*zip(names, map(collapse_spaces, suffixes), times, strict=True)]
    suffixes_by_harvest: dict[Hashable, set[str]] = defaultdict(set)
    for name, suffix, time in wells:
        suffixes_by_harvest[name, time].add(suffix)
    ambiguous = {"", *(name for name, _, time in wells if len(suffixes_by_harvest[name, time]) > 1)}
    return [_join_parts([name, suffix]) if name in ambiguous else name for name, suffix, _ in wells]


def _strip_positions(stems: Sequence[str], harvests: Sequence[Hashable]) -> list[str]:
    """Remove plate positions from `stems`.

    N4 or B6 may be a name, and D1 a donor. It is a position only if it is zero-padded, or an
    otherwise equal stem has an adjacent position. Beyond the first rows of a
    plate, no two files of a harvest may share it, and not every row may be a donor's initial.
    """
    candidates = [*map(_find_positions, stems)]
    tokens = [min(matches, key=_rank_position, default=None) for matches in candidates]
    wells = {index: _parse_position(token) for index, token in enumerate(tokens) if token}
    rows = {chr(row) for row, _ in wells.values()}
    file_counts = Counter(
        (harvest, _parse_position(token))
        for harvest, matches in zip(harvests, candidates, strict=True)
        for token in matches
    )
    shared = {index for index, well in wells.items() if file_counts[harvests[index], well] > 1}
    if rows <= _UNIT_INITIALS or (shared and rows.isdisjoint("AB")):
        return list(stems)
    stripped = [remove_tokens(s, [t] if t else []) for s, t in zip(stems, tokens, strict=True)]
    keys = [*map(collapse_spaces, stripped)]
    occupied = {(keys[index], *well) for index, well in wells.items()}

    def is_position(index: int) -> bool:
        if not (token := tokens[index]) or token.number.startswith("0"):
            return True
        row, column = wells[index]
        if token.stem in _UNIT_INITIALS and index in shared:
            return False
        steps = (-1, 0), (1, 0), (0, -1), (0, 1)
        return any((keys[index], row + down, column + right) in occupied for down, right in steps)

    return [stripped[index] if is_position(index) else stem for index, stem in enumerate(stems)]


def _find_positions(stem: str) -> list[Token]:
    return [token for token in tokenise_name(stem) if _POSITION.fullmatch(token.text)]


def _rank_position(token: Token) -> tuple[bool, bool, int]:
    """Return a key that is lowest for the token of a name that is most likely its position."""
    return token.stem in _UNIT_INITIALS, not token.number.startswith("0"), -token.span[0]


def _parse_position(token: Token) -> tuple[int, int]:
    return ord(token.stem), int(token.number)
