"""The treatments and amounts in a condition name, such as `WT + Dex 10 nM`."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from unicodedata import normalize

from lymphofit.metadata.doses import classify_dose_control
from lymphofit.metadata.tokens import (
    Token,
    separate_minus_signs,
    split_numbered_word,
    tokenise_name,
)
from lymphofit.metadata.vocabulary import (
    GROUP_PREFIXES,
    UNIT_COLUMNS_BY_PREFIX,
    classify_control,
    normalise_word,
)

_CONJUNCTIONS = {"and", "with", "plus", "only", "alone", "of"}
_JOINERS = {"word": ("-", ".", "'", ":"), "number": ("-", ".", "/")}  # by the next token's kind
_MAX_DOSE_DIGITS = 3  # significant digits; a number with more is an identifier
# The significant digits of usual doses, and of twofold, threefold and half-log dilutions.
_ROUND_DIGITS = re.compile(r"\d?5?|12|16|32|33|64|125|158|31[236]|333|625")
_MIN_DOSE_RANGE = 4  # fold


@dataclass(frozen=True)
class Term:
    """A word, an amount, or a word with its amount. `is_absent` marks `-IL2` and `no IL-2`."""

    word: str = ""
    number: str = ""
    unit: str = ""
    is_absent: bool = False

    @property
    def key(self) -> str:
        return normalise_word(self.word)

    @property
    def is_explicit_dose(self) -> bool:
        """Whether the number has a unit or is a ratio, and so cannot be a label."""
        return bool(self.unit) or ":" in self.number


type Occurrences = dict[int, Term]  # of one term, by the index of each name that contains it
type TermIndex = dict[str, Occurrences]  # by the term's key


def get_numbers(occurrences: Occurrences) -> set[str]:
    return {term.number for term in occurrences.values()}


def parse_terms(names: Sequence[str]) -> list[list[Term]]:
    """Return the terms of each of `names`.

    Amounts attach to the preceding word or to the following one, whichever is the more consistent
    across all `names`.
    """
    texts = separate_minus_signs([normalize("NFKC", name) for name in names])
    unpaired = _split_numbered_words(_strip_plus_signs([*map(_read_terms, texts)]))
    candidates = [[_attach_amounts(terms, step) for terms in unpaired] for step in (1, -1)]
    return min(candidates, key=_count_inconsistencies)


def is_identifier(number: str) -> bool:
    """Return whether `number`, such as 007 or 1599, is more likely a label than an amount."""
    is_long = number.isdigit() and len(number.strip("0")) > _MAX_DOSE_DIGITS
    return is_long or bool(re.match(r"0\d", number))


def is_consecutive(numbers: Collection[str]) -> bool:
    """Return whether `numbers` are consecutive positive integers, which doses seldom are."""
    if len(numbers) < 2 or not all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
        return False
    ordered = sorted(map(int, numbers))
    return ordered[0] > 0 and ordered[-1] - ordered[0] == len(ordered) - 1


def is_dose_series(numbers: Collection[str]) -> bool:
    """Return whether the distinct `numbers` include 0, or are mostly round and far apart."""
    if len(numbers) < 2 or any(map(is_identifier, numbers)) or is_consecutive(numbers):
        return False
    values = [float(number.replace(",", ".")) for number in numbers]
    is_wide = max(values) >= _MIN_DOSE_RANGE * min(values)
    return min(values) == 0 or (is_wide and 2 * sum(map(is_round, numbers)) > len(numbers))


def is_round(number: str) -> bool:
    """Return whether `number` is typical of a dose, as 10, 2.5 and 316 are, but not 37 or 848."""
    return bool(_ROUND_DIGITS.fullmatch(re.sub(r"e.*|\D", "", number).strip("0")))


def _read_terms(name: str) -> list[Term]:
    """Return the terms of `name`. A separator is an empty term, which no amount can cross."""
    terms: list[Term] = []
    negation = ""
    for token in _join_compounds(name):
        if token.kind in ("amount", "number", "ratio"):
            term = Term(number=token.number, unit=token.unit)
        elif token.kind in ("separator", "negation") or token.text.casefold() in _CONJUNCTIONS:
            term = Term()
        elif negation and classify_control(phrase := negation + token.text) == "unstimulated":
            term = Term(phrase)
        else:
            term = Term(token.text, is_absent=bool(negation))
        # A bare number before a dose is part of the name, as in `CpG 1826 1 uM`.
        if term.unit and len(terms) > 1 and _is_catalogue_number(*terms[-2:]):
            terms[-2:] = [Term(f"{terms[-2].word} {terms[-1].number}")]
        elif terms and terms[-1].unit == "%" and classify_dose_control(term.word):  # 0.1% DMSO
            term = replace(terms.pop(), word=term.word)
        terms.append(term)
        negation = token.text if token.kind == "negation" else ""
    return terms


def _join_compounds(name: str) -> list[Token]:
    """Return the tokens of `name`, with those of `anti-CD3`, `2-DG` or `145-2C11` as one word."""
    tokens: list[Token] = []
    for token in tokenise_name(name):
        if tokens and tokens[-1].kind in _JOINERS:
            start, end = tokens[-1].span
            if name[end : token.span[0]] in _JOINERS.get(token.kind, ()):
                tokens[-1] = Token("word", name[start : token.span[1]], (start, token.span[1]))
                continue
        tokens.append(token)
    return tokens


def _is_catalogue_number(word: Term, number: Term) -> bool:
    is_bare = bool(number.number) and not number.is_explicit_dose
    return bool(word.word) and is_bare and not _is_label_prefix(word.key)


def _is_label_prefix(key: str) -> bool:
    """Return whether a number after `key` labels an experimental unit, as in `KO 2` or `D1`."""
    return key in GROUP_PREFIXES or key in UNIT_COLUMNS_BY_PREFIX


def _strip_plus_signs(names: list[list[Term]]) -> list[list[Term]]:
    """Read the sign of `aCD3+ IL2` as a separator, but keep that of `CD25+` beside `CD25-`."""
    words = {term.word for terms in names for term in terms}
    unsigned = {
        word: word[:-1]
        for word in words
        if re.search(r"\w\+$", word) and f"{word[:-1]}-" not in words
    }
    return [[replace(t, word=unsigned.get(t.word, t.word)) for t in terms] for terms in names]


def _split_numbered_words(names: list[list[Term]]) -> list[list[Term]]:
    """Split `Dex1` and `Dex10`, or `D1` and `D2`, into a word and a number.

    `R848` and `R837` stay whole, and so does a word that has a dose of its own: `JQ1 5 uM`.
    """
    words = {term.word for terms in names for term in terms}
    parts = {word: pair for word in words if (pair := split_numbered_word(word))[0]}
    dosed = {a.word for terms in names for a, b in pairwise(terms) if b.is_explicit_dose}
    numbers_by_stem, dosed_stems = defaultdict(set), set()
    for word, (stem, number) in parts.items():
        numbers_by_stem[stem.casefold()].add(number)
        if word in dosed:
            dosed_stems.add(stem.casefold())
    serial_stems = {stem for stem, numbers in numbers_by_stem.items() if is_consecutive(numbers)}

    def is_split(stem: str, numbers: set[str]) -> bool:
        if _is_label_prefix(stem):  # but P14 is a receptor, M0 a macrophage and D4476 a drug
            is_label = len(stem) > 1 or is_consecutive(numbers) or stem == "d"
            return is_label and all(0 < float(n) < 100 or len(stem) > 2 for n in numbers)
        if len(stem) < 2 or stem in dosed_stems:
            return False
        return is_dose_series(numbers) or (stem in serial_stems and len(serial_stems) > 1)

    stems = {stem for stem, numbers in numbers_by_stem.items() if is_split(stem, numbers)}
    split = {word: Term(*pair) for word, pair in parts.items() if pair[0].casefold() in stems}
    return [[t if t.is_absent else split.get(t.word, t) for t in terms] for terms in names]


def _attach_amounts(unpaired: list[Term], step: int) -> list[Term]:
    """Join each amount to the preceding word or, if `step` is -1, to the following one."""
    terms = unpaired[::step]
    for index, (first, second) in enumerate(pairwise(terms)):
        # In `KO 10 nM`, the dose is not one of KO.
        is_label = _is_label_prefix(first.key) and second.is_explicit_dose
        is_free = first.word and not (first.number or first.is_absent or is_label)
        if is_free and second.number and not second.word:
            terms[index], terms[index + 1] = Term(first.word, second.number, second.unit), Term()
    return [term for term in terms[::step] if term != Term()]


def _count_inconsistencies(names: list[list[Term]]) -> int:
    """Count amounts without a word, and words that lack the amount they have in other names."""
    terms = [term for name_terms in names for term in name_terms if not term.is_absent]
    dosed_keys = {term.key for term in terms if term.number}
    return sum(not term.word or (not term.number and term.key in dosed_keys) for term in terms)
