"""The tokeniser for the names of conditions, files and directories.

A name has one tokenisation, whatever it names. Only text that states its meaning, such as `48h`,
`rep 2` or `10 nM`, has a kind of its own. `D1`, `r2` and `R848` are all words with a stem and a
number: whether one is a donor, a day, a well or a drug is decided from the whole set of names.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple
from unicodedata import normalize

type TokenKind = Literal[
    "time", "replicate", "ratio", "amount", "number", "negation", "word", "separator"
]

_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_NUMBER = rf"(?:\d++(?:[.,p]\d++)?|{_START}\.\d++)(?:e-?\d++)?"  # file names write 0.5 as 0p5
# A word may follow the longer units directly, as in `10ngmLCsA`, but `5FU` and `6MP` are names.
_UNIT = (
    r"(?:(?i:(?:[fpnuµμm]?g|i?u)[/_ ]?(?:per[ ]?)?[mµμu]l|[mµμu]g/kg)|%"
    rf"|[fpnuµμm]M(?![a-z])|(?:[Mx]|(?i:[pnuµμ]m|[pnuµμm]g|i?u|gy)){_END})"
)
_DURATION = r"\d{1,4}(?:\.\d+|,5)?"
# Families of molecules whose number is part of their name, however it is attached.
_FAMILY = r"(?i:(?:a|α|anti|r|rh|rm|h|m|s)?(?:il|cd|ccl|cxcl|tlr|igg|bcl|mcl|pd|pdl|th))"
_MOLECULE = rf"{_FAMILY}[ _-]?\d{{1,3}}+(?![.,]\d|[ ]?(?:{_UNIT}|h{_END}))[^\W_]*"
# A word ends before an attached amount, as in `Dex10nM`, and may have a decimal, as in `GK1.5`.
_WORD = rf"[^\W_](?:(?!(?<=[^\W\d_]){_NUMBER}[ ]?{_UNIT})[^\W_]|(?<=\d)\.(?=\d))*+"
_SIGN = r"(?:[-+]/[-+]|[-+](?![^\W_]|[-.]))"  # Bim-/-, CD25+
_TOKEN = re.compile(
    rf"""{_START}(?i:
        t?(?P<hours>{_DURATION})[ ]?(?:h|hrs?|hours?)
        | (?P<days>day[ _-]?{_DURATION} | {_DURATION}(?:(?-i:d)|[ ]?days?(?![ ]\d)))
        | rep(?:licate)?[ _-]?(?P<replicate>\d{{1,9}})
    ){_END}
    | (?P<ratio>{_NUMBER}(?:[ ]?[:∶][ ]?|[ _-]?(?i:to)[ _-]?){_NUMBER} | 1(?:/|in)\d+)
        {_END}(?![ ]?{_UNIT})
    | (?P<amount>{_NUMBER})[ _]?(?P<unit>{_UNIT})
    | (?P<number>{_NUMBER}){_END}
    | (?P<negation>{_START}(?:(?i:no|without|w/o|minus)[\s_]+|no(?=[A-Z])|(?<![-/])[-−–])
        (?=[^\W\d_]|\d-?[A-Z]))
    | (?P<word>(?:{_MOLECULE}|{_WORD}){_SIGN}?)
    | (?P<separator>[+&;,]|[ ]/(?=[ ]))""",
    re.VERBOSE,
)
_NUMBERED_WORD = re.compile(r"([^\W\d_]+)-?(\d+(?:\.\d+)?)")
_SIGNED_PAIR = re.compile(rf"{_START}([^\W_]++)([\s_]*+)([-+])\2(?=([^\W\d_][^\W_]*+))")
_EXTENSION = re.compile(r"\.(?i:fcs|lmd|csv|tsv|txt)(?:#|$)")  # `#` precedes a well of a plate file


class Token(NamedTuple):
    """The `text` of one `kind` at `span` in a name.

    `number` is in hours for a time, and is `1:4` for any spelling of that ratio. A word has a
    `stem` and a `number` only if it consists of them, as `D1` and `ABT199` do, but not `IL2`.
    """

    kind: TokenKind
    text: str
    span: tuple[int, int]
    number: str = ""
    unit: str = ""
    stem: str = ""


@lru_cache(maxsize=2**15)
def tokenise_name(name: str) -> tuple[Token, ...]:
    """Return the tokens of `name`. Spaces, underscores and other punctuation only delimit them."""
    return tuple(map(_build_token, _TOKEN.finditer(name)))


def split_numbered_word(word: str) -> tuple[str, str]:
    """Return the stem and the number of `Dex10` or `ABT-199`, or else two empty strings."""
    match = _NUMBERED_WORD.fullmatch(word)
    return (match[1], match[2]) if match and not re.fullmatch(_FAMILY, match[1]) else ("", "")


def separate_minus_signs(names: Sequence[str]) -> list[str]:
    """Write `WT-IL2` as `WT -IL2` if `names` have `WT+IL2` too. Any other hyphen joins words."""
    matches = (match for name in names for match in _SIGNED_PAIR.finditer(name))
    added = {(match[1], match[4]) for match in matches if match[3] == "+"}

    def separate_sign(match: re.Match[str]) -> str:
        return f"{match[1]} -" if match[3] == "-" and (match[1], match[4]) in added else match[0]

    return [_SIGNED_PAIR.sub(separate_sign, name) for name in names]


def remove_tokens(name: str, tokens: Iterable[Token]) -> str:
    """Replace `tokens`, and the hyphens that join them to `name`, with as many spaces."""
    for token in tokens:
        start, end = token.span
        start, end = start - name[:start].endswith("-"), end + name[end:].startswith("-")
        name = name[:start] + " " * (end - start) + name[end:]
    return name


def strip_extension(name: str) -> str:
    """Remove the extension of an event file: `plate.fcs#A01` becomes `plate A01`."""
    return _EXTENSION.sub(" ", name).strip()


def collapse_spaces(name: str) -> str:
    """Replace runs of underscores and spaces with a space, and trim spaces and lone hyphens."""
    return re.sub(r"^(?:-+ )+|(?:(?: |^)-++)++$", "", re.sub(r"[_\s]+", " ", name).strip())


def _build_token(match: re.Match[str]) -> Token:
    text, span = match[0], match.span()
    if duration := match["hours"] or match["days"]:
        value = float(re.findall(_DURATION, duration)[0].replace(",", "."))
        return Token("time", text, span, str(value * (24 if match["days"] else 1)))
    if match["replicate"]:
        return Token("replicate", text, span, match["replicate"])
    if match["ratio"]:
        return Token("ratio", text, span, ":".join(re.findall(_NUMBER, text)).replace("p", "."))
    if number := match["amount"] or match["number"]:
        unit = normalize("NFKC", match["unit"] or "")
        return Token("amount" if unit else "number", text, span, number.replace("p", "."), unit)
    if match["word"]:
        stem, number = split_numbered_word(text)
        return Token("word", text, span, number, stem=stem)
    return Token("negation" if match["negation"] else "separator", text, span)
