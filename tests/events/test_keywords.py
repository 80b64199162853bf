from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit import read_events
from lymphofit.events import Keywords, read_keywords
from lymphofit.events.keywords import parse_keywords
from tests.assertions import raises_input_error

NAMES = st.from_regex(r"\$?[A-Z][A-Z0-9]{0,6}", fullmatch=True)


@given(
    st.dictionaries(NAMES, st.text("ab /|\\*é1,", min_size=1), min_size=1),
    st.sampled_from("/|\\*\f"),
)
def test_standard_keywords_round_trip(pairs, delimiter):
    fields = (field.replace(delimiter, 2 * delimiter) for pair in pairs.items() for field in pair)
    text = delimiter.join(["", *fields, ""])
    assert parse_keywords(text.encode()) == pairs


@pytest.mark.parametrize(
    "malformed",
    ["$PROJ/data///", "$PROJ/data//", "$PROJ//", "$PROJ/a/b/", "NOTE//", "$PROJ/a/NOTE//B//"],
)
@pytest.mark.parametrize("name", ["$SPILLOVER", "SPILL"])
def test_malformed_value_does_not_affect_next_keyword(malformed, name):
    pairs = parse_keywords(f"/$TOT/5/{malformed}{name}/1,A,1/$PAR/1/".encode())
    assert (pairs["$TOT"], pairs[name], pairs["$PAR"]) == ("5", "1,A,1", "1")


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("07-MAR-2024", (2024, 3, 7)),
        ("7 March 24", (2024, 3, 7)),
        ("2024-Mar-07", (2024, 3, 7)),
        ("2024-03-07", (2024, 3, 7)),
        ("Mar 7, 1998", (1998, 3, 7)),
        ("03/17/2024", (2024, 3, 17)),
        ("17.03.2024", (2024, 3, 17)),
        ("03-07-2024", None),
        ("31-FEB-2024", None),
        ("yesterday", None),
    ],
)
def test_only_unambiguous_dates_are_parsed(date, expected):
    acquired = Keywords({"$DATE": date, "$BTIM": "09:05:30.25"}).acquired
    assert acquired == (expected and datetime(*expected, 9, 5, 30))


def test_acquisition_keywords_are_exposed(write_fcs):
    path = write_fcs([[1, 2]], ["A", "B"], P2V="450,5", VOL=25000, FIL=r"D:\day 1\A01.fcs")
    assert [channel.voltage for channel in read_events(path).channels] == [None, 450.5]
    keywords = read_keywords(path)
    assert (keywords.microlitres, keywords.original_name) == (25, "A01.fcs")
    assert keywords["vol"] == keywords["$VOL"] == "25000"
    assert Keywords({"$VOL": "150"}).microlitres is None  # some instruments write microlitres


@pytest.mark.parametrize("amplification", ["4", "4,0", "4,00,1,00", "4.0;1.0"])
def test_log_amplifier_spellings_are_parsed(write_fcs, amplification):
    path = write_fcs([[512, 10]], ["A", "B"], 16, "I", P1E=amplification, P1R=1024, P2G="2,5")
    assert read_events(path).data.iloc[0].tolist() == [100, 4]


@pytest.mark.parametrize("overrides", [{"P1E": "log"}, {"P1E": "4,1", "P1R": "NA"}])
def test_invalid_keyword_invalidates_only_its_channel(write_fcs, overrides):
    events = read_events(write_fcs([[512, 10]], ["A", "B"], 16, "I", **overrides))
    assert events.data.to_dict("list") == {"B": [10]}
    with raises_input_error("events.invalid_keyword", "tube.fcs: ", ": A "):
        events["A"]


def test_invalid_keyword_invalidates_channels_with_its_spillover(write_fcs):
    spillover = "3,A,B,C,1,0.2,0,0,1,0,0,0.1,1"
    events = read_events(write_fcs([[5, 6, 7]], list("ABC"), 16, "I", P1E="?", SPILLOVER=spillover))
    assert events.data.to_dict("list") == {"C": [7]}
    with raises_input_error("events.unusable_spillover_source", ": B "):
        events["B"]
