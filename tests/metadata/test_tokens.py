import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.metadata.tokens import (
    collapse_spaces,
    remove_tokens,
    separate_minus_signs,
    strip_extension,
    tokenise_name,
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "48h_t72 hr_Day 3_2d",
            [("time", "48.0"), ("time", "72.0"), ("time", "72.0"), ("time", "48.0")],
        ),
        ("rep2 Replicate_3", [("replicate", "2"), ("replicate", "3")]),
        ("1:4 1to4 1 to 4 1/4", [("ratio", "1:4")] * 4),
        ("10 nM_0p5uM 1e-9 M", [("amount", "10"), ("amount", "0.5"), ("amount", "1e-9")]),
        ("Dex10nM", [("word", ""), ("amount", "10")]),
        ("D1_R848_GK1.5", [("word", "1"), ("word", "848"), ("word", "1.5")]),
        ("IL-2 CD28 5FU 6MP 2D2 Bim-/-", [("word", "")] * 6),
        (
            "-IL2+no CpG",
            [("negation", ""), ("word", ""), ("separator", ""), ("negation", ""), ("word", "")],
        ),
    ],
)
def test_tokens_have_a_kind_and_a_number(name, expected):
    assert [(token.kind, token.number) for token in tokenise_name(name)] == expected


@given(st.text("ILdDhnMto0125-+_ ./:", max_size=20) | st.text(max_size=20))
def test_tokens_cover_every_letter_and_digit_once(name):
    tokens = tokenise_name(name)
    assert all(name[slice(*token.span)] == token.text for token in tokens)
    assert not any(map(str.isalnum, remove_tokens(name, tokens)))


def test_hyphen_is_a_minus_sign_only_beside_the_same_name_with_a_plus():
    names = ["WT-IL2", "WT+IL2", "anti-CD3", "IL2+CD3"]
    assert separate_minus_signs(names) == ["WT -IL2", *names[1:]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("WT-48h-IL2", "WT IL2"), ("48h_-IL2", "-IL2"), ("CD25-_48h", "CD25-"), ("WT - 48h", "WT")],
)
def test_removal_of_a_time_keeps_signs(name, expected):
    times = [token for token in tokenise_name(name) if token.kind == "time"]
    assert collapse_spaces(remove_tokens(name, times)) == expected


@pytest.mark.parametrize(("name", "expected"), [("a.1.FCS", "a.1"), ("p.fcs#A01", "p A01")])
def test_extension_is_stripped(name, expected):
    assert strip_extension(name) == expected
