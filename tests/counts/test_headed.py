import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lymphofit.counts import read_counts
from lymphofit.errors import InputError
from tests.assertions import raises_input_error

EXPECTED = [
    ("WT", 48.0, 1, 0, 10.5),
    ("WT", 48.0, 1, 1, 20.0),
    ("WT", 48.0, 2, 0, 30.0),
    ("WT", 48.0, 2, 1, 0.0),
]


def read_rows(source):
    return list(read_counts(source).itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "text",
    [
        "condition,time,replicate,group,count|WT,48,1,0,10.5|WT,48,1,1,20|WT,48,2,0,30|WT,48,2,1,0",
        "Count,GENERATION,Time (h),Condition|20,1,48,WT|10.5,0,48,WT |0,1,48,WT|30,0,48,WT",
        "Genotype;Day;Division;Cells|WT;2;Gen 0;10,5|WT;2;1+;20|WT;2;undivided;30|WT;2;>=1;0",
        "Time course, plate 1||Condition,Hours,Rep,Gen 0,Gen 1+|WT,48,2,30,0||WT,48,1,10.5,20",
        "treatment,time,0,1+,beads,total,notes|WT,48 h,10.5,20,900,30.5,ok|WT,2 d,30,0,950,30,",
        "group,time,gen0,gen1|WT,48,10.5,20|,,30,0",
        ",condition,time,replicate,g0,g1|0,WT,48.0,1.0,10.5,20|1,WT,48.0,2.0,30,0|2,WT,48,3,NA,",
    ],
)
def test_common_formats_give_the_same_counts(write_csv, write_workbook, text):
    assert read_rows(write_csv(text.replace("|", "\n"))) == EXPECTED
    if "|0,WT" not in text and ";" not in text:
        cells = [line.split(",") for line in text.split("|")]
        assert read_rows(write_workbook({"About": [["Plate 1"]], "Data": cells})) == EXPECTED


def test_dtypes_and_attrs_survive_rereading(write_csv):
    counts = read_counts(write_csv("day,gen,count\n1,0,5\n1,1,\n"))
    assert [dtype.kind for dtype in counts.dtypes] == ["O", "f", "i", "i", "f"]
    assert counts.attrs["source"] == "counts.csv"
    assert "days" in counts.attrs["notes"][0] and "Missing" in counts.attrs["notes"][1]
    reread = read_counts(counts)
    pd.testing.assert_frame_equal(reread, counts)
    assert reread.attrs == counts.attrs


def test_named_groups_are_normalised(write_csv):
    tidy = read_counts(write_csv("time,group,count\n1,GFP+,1\n1,Total,2\n1,DEAD,3\n1,0,4\n"))
    assert tidy["group"].tolist() == [0, "GFP+", "total", "dead"]
    wide = read_counts(write_csv("time,well,Total,Quiescent,GFP+,GFP-\n1,B7,9,2,3,4\n"))
    assert wide["group"].tolist() == ["total", "quiescent", "GFP+", "GFP-"]
    assert set(wide["replicate"]) == {"B7"}


def test_several_factors_name_the_condition(write_csv):
    counts = read_counts(write_csv("genotype,drug,time,gen0\nWT,none,1,5\nKO,none,1,6\nWT,CsA,1,7"))
    assert counts["condition"].tolist() == ["WT / none", "KO / none", "WT / CsA"]


def test_pivoted_and_categorical_dataframes_are_read():
    frame = pd.DataFrame(EXPECTED, columns=["condition", "time", "replicate", "group", "count"])
    wide = frame.pivot(index=["condition", "time", "replicate"], columns="group", values="count")
    assert read_rows(wide) == read_rows(frame.astype({"condition": "category"})) == EXPECTED
    with raises_input_error("counts.negative_count", "row 1, column 'count'", "-1"):
        read_counts(frame.assign(count=[1, -1, 1, 1]))


@pytest.mark.parametrize(
    ("text", "code", "fragment"),
    [
        ("a,b|1,2", "counts.unknown_layout", ""),
        ("generation,count|0,5", "table.missing_column", "'time'"),
        ("time,generation,mfi|24,0,0.5", "table.missing_column", "'count'"),
        ("time,gen,count", "counts.empty", ""),
        ("time,gen,count|24,0,lots", "table.not_a_number", "row 2, column 3: 'lots'"),
        ("time,gen,count|24,0,-5", "counts.negative_count", "row 2, column 3|-5"),
        ("time,gen,count|-24,0,5", "counts.negative_time", "row 2, column 1|-24 h"),
        ("time,gen,count|45000,0,5", "counts.time_too_large", "45000"),
        ("time,gen,count|24,1.5,5", "counts.invalid_group", "'1.5'"),
        ("time,gen,count|24,-1,5", "counts.invalid_group", "'-1'"),
        ("time,gen,count|24,,5", "counts.invalid_group", "row 2, column 2"),
        ("time,gen,count|24,999,5", "counts.generation_too_large", "60"),
        ("time,gen,count|24,1+,5|48,2,5", "counts.inconsistent_pooling", "row 2"),
        ("time,gen,count|24,0,5|24,1,5|,0,5|48,1,5", "table.missing_value", "row 4, column 1"),
        ("time,rep,gen,count|24,1,0,5|24,1,0,6", "counts.duplicate", "row 3|row 2"),
        ("time,gen1,gen2|24,5,6", "counts.generation_gap", "1, 2"),
        ("time,gen0,gen2|24,5,6", "counts.generation_gap", "0, 2"),
        ("time,gen0,gen1,exclude", "counts.empty", ""),
        ("time,viability,notes|24,50,50", "counts.no_count_column", "viability"),
    ],
)
def test_invalid_table_is_rejected(write_csv, text, code, fragment):
    with raises_input_error(code, *fragment.split("|")):
        read_counts(write_csv(text.replace("|", "\n")))


def test_two_tables_are_rejected_unless_one_is_named_counts(write_workbook):
    first, second = [["time", "gen0"], [24, 1]], [["time", "gen0"], [24, 2]]
    with raises_input_error("counts.several_tables", "'WT', 'KO'"):
        read_counts(write_workbook({"WT": first, "KO": second}))
    assert read_rows(write_workbook({"WT": first, "Counts": second}))[0][-1] == 2


def test_convert_keeps_names_as_text_and_reads_back(run, write_csv):
    names = ["=1+1", "<script>", "../x", "é 5 µM", "NA", "007"]
    path = write_csv("condition,day,gen0\n" + "".join(f"{name},1,5\n" for name in names))
    converted = run("convert", path)
    assert converted.out.startswith("condition,time,replicate,group,count\n'=1+1,24,1,0,5\n")
    assert "converted to hours" in converted.err
    assert read_counts(write_csv(converted.out))["condition"].tolist() == names


def test_convert_fails_with_one_error_line(run, write_csv):
    outcome = run("convert", write_csv("time,gen0\n24,x\n"))
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)


@given(
    st.dictionaries(
        st.tuples(
            st.sampled_from("ba"),
            st.sampled_from([0, 7.25]),
            st.integers(0, 11),
            st.sampled_from([0, 2, 3, 11]),
        ),
        st.floats(0, 1e9),
        min_size=1,
    )
)
def test_rows_in_any_order_are_kept_and_sorted(write_csv, counts):
    rows = [(*key, count) for key, count in counts.items()]
    lines = ["condition,time,replicate,group,count", *(",".join(map(str, row)) for row in rows)]
    assert read_rows(write_csv("\n".join(lines))) == sorted(
        rows, key=lambda row: (row[0] != rows[0][0], row)
    )


HEADINGS = ["time", "day", "condition", "rep", "well", "group", "gen", "count", "0", "1+", "total"]
CELLS = ["", "", "0", "1", "1", "2", "24", "-1", "1.5", "1,234", "7+", "NA", "x", "2 d", "1e400"]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*HEADINGS, "x", ""]), max_size=5),
    st.lists(st.lists(st.sampled_from(CELLS), max_size=6), max_size=6),
)
def test_arbitrary_table_gives_valid_counts_or_input_error(write_csv, header, body):
    try:
        counts = read_counts(write_csv("\n".join(map(";".join, [["time", *header], *body]))))
    except InputError as error:
        assert "counts.csv" in str(error)
    else:
        pd.testing.assert_frame_equal(read_counts(counts), counts)
        assert (counts[["time", "count"]] >= 0).all(axis=None)


def test_mouse_column_and_verbose_headings_are_read(write_csv):
    header = "condition,time,Mouse,Gen 0 (undivided),Gen 1 or later"
    assert read_rows(write_csv(f"{header}\nWT,48,1,10.5,20\nWT,48,2,30,0")) == EXPECTED


@pytest.mark.parametrize("heading", ["Gen 2-7", "Gen 2*", "2 (pooled)"])
def test_unrecognised_last_generation_is_rejected(write_csv, heading):
    with raises_input_error("counts.unknown_heading", "column 4", "'Gen 2+'"):
        read_counts(write_csv(f"time,Gen 0,Gen 1,{heading}\n48,1,2,3"))
