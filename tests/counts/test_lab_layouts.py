from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lymphofit.counts import read_counts, read_parameter_ranges
from lymphofit.errors import InputError
from tests.assertions import raises_input_error

_ = None
SOLVER = "Input for CytonSolver"
FIRST = [[100, 24, 24, 48], [_, 900, 950, 300], [_, 0, _, 1100]]
SECOND = [["D", 24], [_, 800], [_, 5]]
NEGATIVE = [["D", 24], [_, 9], [_, -1]]
EXPECTED = [
    ("100", 24, 1, 0, 900),
    ("100", 24, 1, 1, 0),
    ("100", 24, 2, 0, 950),
    ("100", 48, 1, 0, 300),
    ("100", 48, 1, 1, 1100),
    ("D", 24, 1, 0, 800),
    ("D", 24, 1, 1, 5),
]
TEMPLATE = [
    ["format", "HL-SEP-2016", _, "time, hrs", "sample names", "beads", "cells", "gen0", "gen1"],
    [_, _, _, 24, "WT", 500, 30, 10, 20],
    ["times", 2, _, _, 1, 1000, 30, 10, _],
    ["last generation", 1, _, 48, "WT"],
    ["conditions", 2, _, _, 1, 250, 3, 1, 2],
    ["replicates", 1, _, _, "unlisted", 1, 1, 1, 0],
    ["beads", 2000],
    ["gated", 0.5],
    *[[]] * 3,
    ["1.0"],
    ["WT"],
]


def read_rows(source):
    return list(read_counts(source).itertuples(index=False, name=None))


def set_cell(worksheet, row, column, value):
    worksheet = deepcopy(worksheet)
    worksheet[row] = [*worksheet[row], *[_] * (column + 1 - len(worksheet[row]))]
    worksheet[row][column] = value
    return worksheet


@pytest.mark.parametrize(
    "worksheets",
    [
        {"live": FIRST + SECOND},
        {"Live": [*set_cell(FIRST, 1, 6, "<< a note"), *SECOND, [], [_, "Another note"]]},
        {"live": FIRST + SECOND, "dead": FIRST + SECOND, "drop": [[_, "Nothing here"]]},
        {"derived": SECOND, SOLVER: [["Keep the tab's name"], *FIRST, [], *SECOND]},
        {SOLVER: [["Date", 20240301, "Cell", "B"], *FIRST, [], [], *SECOND]},
        {SOLVER: [*FIRST, [], *SECOND]},
        {"derived": SECOND, "x": [["Input of Cyton Solver"], *FIRST, [], *SECOND]},
        {"Sheet1": [[], *FIRST, [], *SECOND]},
    ],
)
def test_block_layouts_give_the_same_counts(write_workbook, worksheets):
    assert read_rows(write_workbook(worksheets)) == EXPECTED


def test_blocks_are_read_from_a_text_file(write_csv):
    text = "Title\n100,24,24,48\n,900,950,300\n,0,,1100\n\nD,24\n,800\n,5\n"
    assert read_rows(write_csv(text)) == EXPECTED


def test_repeated_label_becomes_a_separate_condition(write_workbook):
    rows = [["Title"], *SECOND, [], *set_cell(SECOND, 0, 0, "D ")]
    counts = read_counts(write_workbook({SOLVER: rows}))
    assert counts["condition"].unique().tolist() == ["D", "D [2]"]
    assert "cell A6" in counts.attrs["notes"][0]


def test_drop_and_dead_sheets_are_summed_over_generations(write_workbook):
    drop = [[100, 24, 48], [_, 1, 2], [_, 10, _], [_, 100, 200]]
    path = write_workbook({"live": FIRST + SECOND, "drop": drop, "dead": [["D", 24], [_, 7]]})
    added = set(read_rows(path)) - set(EXPECTED)
    assert added == {("100", 24, 1, "quiescent", 111), ("D", 24, 1, "dead", 7)}


def test_empty_row_in_equal_blocks_is_a_missing_generation(write_workbook):
    rows = read_rows(write_workbook({"live": [["a", 24], [], [_, 5], *SECOND]}))
    assert rows[0] == ("a", 24, 1, 1, 5)


def test_template_counts_are_corrected_by_beads(write_workbook):
    counts = read_counts(write_workbook({"Sheet1": TEMPLATE}))
    assert read_rows(counts) == [
        ("1", 24, 1, 0, 10),
        ("1", 48, 1, 0, 4),
        ("1", 48, 1, 1, 8),
        ("WT", 24, 1, 0, 20),
        ("WT", 24, 1, 1, 40),
    ]
    assert "'unlisted'" in counts.attrs["notes"][0]


@given(st.lists(st.integers(1, 14), max_size=3))
def test_empty_rows_in_template_are_ignored(write_workbook, row_indices):
    captioned = set_cell(set_cell(TEMPLATE, 9, 0, "list condition names"), 10, 0, "(once each)")
    worksheet = set_cell(captioned, 8, 4, "WT")  # a well in every row, as in a real one
    expected = read_rows(write_workbook({"Sheet1": worksheet}))
    for row_index in row_indices:
        worksheet.insert(row_index, [])
    assert read_rows(write_workbook({"Sheet1": worksheet})) == expected


def test_template_times_in_days_are_converted(write_workbook):
    counts = read_counts(write_workbook({"Sheet1": set_cell(TEMPLATE, 0, 3, "time, days")}))
    assert set(counts["time"]) == {24 * 24, 48 * 24}


@pytest.mark.parametrize(
    ("worksheets", "code", "fragment"),
    [
        ({"live": set_cell(FIRST, 2, 3, "lost")}, "table.not_a_number", "'live', cell D3: 'lost'"),
        ({"live": set_cell(FIRST, 1, 2, -4)}, "counts.negative_count", "cell C2|-4"),
        ({"live": set_cell(FIRST, 0, 3, "2 days")}, "blocks.invalid_time", "cell D1|'2 days'"),
        ({"live": FIRST + set_cell(FIRST, 0, 0, _)}, "blocks.missing_label", "cell A4"),
        ({"live": [*FIRST, *SECOND, [_, 1], *SECOND]}, "blocks.uneven", "4 rows| 3"),
        ({"live": FIRST, "dead": SECOND}, "blocks.unknown_condition", "'D'"),
        ({"live": SECOND, "dead": NEGATIVE}, "counts.negative_count", "'dead', cell B3"),
        ({SOLVER: [["Title"], *FIRST, [], [_, 24], [_, 5]]}, "blocks.stray_numbers", "row 6"),
        ({SOLVER: [["Title"], *set_cell(FIRST, 1, 0, "gen 0")]}, "blocks.misplaced_label", "A3"),
        ({SOLVER: [["Title"]]}, "blocks.none", ""),
        ({"C": set_cell(TEMPLATE, 1, 5, 0)}, "counts.missing_beads", "cell F2"),
        ({"C": set_cell(TEMPLATE, 7, 1, 95)}, "template.beads_gated", "cell B8"),
        ({"C": set_cell(TEMPLATE, 6, 1, _)}, "template.beads_added", "cell B7"),
        ({"C": set_cell(TEMPLATE, 3, 1, 0)}, "template.later_generations", "cell B4"),
        ({"C": set_cell(TEMPLATE, 3, 1, 5)}, "template.invalid_generation", "cell B4"),
        ({"C": set_cell(TEMPLATE, 1, 3, _)}, "counts.missing_time", "cell D2"),
        ({"C": set_cell(TEMPLATE, 3, 3, _)}, "template.time_count", " 1 | 2 "),
    ],
)
def test_invalid_workbook_is_rejected(write_workbook, worksheets, code, fragment):
    with raises_input_error(code, *fragment.split("|")):
        read_counts(write_workbook(worksheets))


@settings(max_examples=100)
@given(
    st.sampled_from(
        [("live", FIRST + SECOND), (SOLVER, [[], *FIRST, [], *SECOND]), ("C", TEMPLATE)]
    ),
    st.lists(
        st.tuples(
            st.integers(0, 12), st.integers(0, 8), st.sampled_from([_, 0, -1, 2.5, "x", 1e300])
        ),
        max_size=5,
    ),
)
def test_arbitrary_edits_give_valid_counts_or_input_error(write_workbook, layout, edits):
    name, worksheet = layout
    for row, column, value in edits:
        worksheet = set_cell(worksheet, row % len(worksheet), column, value)
    try:
        counts = read_counts(write_workbook({name: worksheet}))
    except InputError as error:
        assert "book.xlsx" in str(error)
    else:
        assert (counts[["time", "count"]] >= 0).all(axis=None)


STARTS = [["Cyton ver. 5.1 or higher"], *[[5, 50]] * 14, [], [_, "A note"]]
BOUNDS = [[_] * 5 + ["constraints"], *[[1, 10, 2, 20] for row in range(14)]]


def test_ranges_give_locks_shared_parameters_and_bounds(write_workbook):
    bounds = set_cell(set_cell(BOUNDS, 1, 5, "Lock"), 7, 5, "fix")
    bounds = set_cell(set_cell(bounds, 12, 0, 10), 2, 0, 0)
    ranges = read_parameter_ranges(write_workbook({"start": STARTS, "range": bounds}), ["a", "b"])
    assert ranges.lock == {"a": {"div0_median": 5, "n0": 10}, "b": {"div0_median": 20}}
    assert ranges.share == ("die_median",)
    assert (ranges.bounds["b"]["n0"], ranges.bounds["a"]["div0_sigma"]) == ((2, 20), (0.001, 10))


@pytest.mark.parametrize(
    ("starts", "bounds", "conditions", "code", "fragment"),
    [
        (STARTS, BOUNDS, "abc", "ranges.column_count", "2 columns|3 conditions"),
        (STARTS[1:], BOUNDS, "ab", "ranges.unknown_layout", ""),
        (STARTS, BOUNDS[:5], "ab", "ranges.truncated", ""),
        (STARTS, set_cell(BOUNDS, 3, 2, 30), "ab", "ranges.inverted_bounds", "cell C4"),
        (STARTS, set_cell(BOUNDS, 9, 1, _), "ab", "ranges.invalid", "cell B10|activated"),
    ],
)
def test_invalid_ranges_are_rejected(write_workbook, starts, bounds, conditions, code, fragment):
    with raises_input_error(code, *fragment.split("|")):
        read_parameter_ranges(write_workbook({"start": starts, "range": bounds}), conditions)


BLOCK = [["WT", 24, 48, 72], [_, 900, 300, 90], [_, 10, 500, 200], [_, 5, 40, 700], [_, 0, 1, 80]]


@pytest.mark.parametrize("row", [2, 3, 4])
def test_remark_in_column_a_is_rejected(write_workbook, row):
    with raises_input_error("blocks.label_among_counts", f"cell A{row + 2}"):
        read_counts(write_workbook({SOLVER: [["Title"], *set_cell(BLOCK, row, 0, "regated")]}))


def test_sum_row_is_ignored(write_workbook):
    expected = read_rows(write_workbook({SOLVER: BLOCK}))
    assert read_rows(write_workbook({SOLVER: [*BLOCK, [_, 915, 841, 1070]]})) == expected
