import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.errors import InputError
from lymphofit.files.tables import read_numbers, read_table, read_workbook
from tests.assertions import raises_input_error


@pytest.fixture(scope="module")
def write_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def write_csv(content, encoding="utf-8"):
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write_csv


def read_count_column(path):
    table = read_table(path, "count")
    return table.parse_numbers(table.require_column("count"))


@pytest.mark.parametrize(
    "text",
    [
        "name,count\nµ,1234.5\nb,6\n",
        "name;count\r\nµ;1234,5\r\nb;6\r\n",
        "name\tcount\rµ\t1 234,5\rb\t6",
        "name;count\nµ;1.234,5\nb;6\n",
        "name;count\nµ;1'234.5\nb;6\n",
        'name, count\nµ, "1,234.5"\nb, 6e0\n',
        "sep=;\nname;count\nµ;1234,5\nb;6\n",
        "Run 7, plate 2\n\n,Name,COUNT,\n,µ,1234.5,\n,,,\n,b,6,checked\n",
        "name,count\nµ,1234.5\n# second plate\nname,count\nb,6\nTotal,1240.5\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_dialects_and_encodings_give_the_same_table(write_csv, text, encoding):
    path = write_csv(text, encoding)
    table = read_table(path, "count")
    assert table.get_texts(table.require_column("name")) == ["µ", "b"]
    assert read_count_column(path).tolist() == [1234.5, 6]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,count\nx,1.234\n", [1.234]),
        ("a;count\n0,5;1.234\n", [1234]),
        ("a;count\nx;1,234\nx;0,25\n", [1.234, 0.25]),
        ('a,count\nx,"1,234"\nx,"1,000,000"\n', [1234, 1e6]),
        ('a,count\nx,"1,230"\nx,45\n', [1230, 45]),
    ],
)
def test_other_cells_resolve_an_ambiguous_mark(write_csv, text, expected):
    assert read_count_column(write_csv(text)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "code", "fragment"),
    [
        ("a;count\nx;12\nx;1.234\n", "ambiguous_mark", "row 3, column 2: '1.234'"),
        ('a,count\nx,"1,234"\n', "ambiguous_mark", "'1,234'"),
        ("a;count\nx;1,5\nx;2.5\n", "mixed_marks", "'2.5'"),
        ("a,count\nx,1,5\n", "unheaded_number", "row 2, column 3"),
        ("a,count\nx,1_000\n", "not_a_number", "'1_000'"),
        ("a,count\nx,12%\n", "not_a_number", "'12%'"),
        ("a,count\nx,1e999\n", "overflow", "row 2, column 2"),
        ('a,count\nx,1\n"y,2\nz,3\n', "quote", "row 3"),
        ("count,Count\n1,2\n", "duplicate_column", "'count', 'Count'"),
        ("a,b\n1,2\n", "no_header", "'count'"),
    ],
)
def test_ambiguous_tables_are_rejected(write_csv, text, code, fragment):
    with raises_input_error(f"table.{code}", fragment):
        read_count_column(write_csv(text))


@given(st.lists(st.integers(0, 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_decimals_round_trip_in_every_format(write_csv, cents, marks):
    texts = (f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents)
    path = write_csv("a;count\n" + "".join(f"x;{text}\n" for text in texts))
    assert read_count_column(path).tolist() == [amount / 100 for amount in cents]


@pytest.mark.parametrize(
    ("heading", "cell", "hours"),
    [
        ("Time (h)", "2", 2),
        ("time, hrs", "2", 2),
        ("TimePoint", "2 h", 2),
        ("time", "Day 2", 48),
        ("time", "1.5d", 36),
        ("Day", "2", 48),
        ("time_days", "0.1", 2.4),
        ("Time [d]", "2", 48),
        ("Days post stimulation", "2", 48),
        ("time (min)", "90", 1.5),
        ("Time (s)", "7200", 2),
        ("Day(s)", "2", 48),
    ],
)
def test_times_are_converted_to_hours(write_csv, heading, cell, hours):
    table = read_table(write_csv(f"x;{heading}\na;{cell}\n"), "time")
    assert table.parse_hours(table.require_column("time")).tolist() == [hours]
    assert bool(table.notes) == (hours != 2 or heading == "Time (s)")


@pytest.mark.parametrize(
    ("text", "code"),
    [("x,Time (Tage)\na,2\n", "unknown_time_unit"), ("x,time\na,2 d\nb,3\n", "missing_time_unit")],
)
def test_ambiguous_time_units_are_rejected(write_csv, text, code):
    table = read_table(write_csv(text), "time")
    with raises_input_error(f"table.{code}"):
        table.parse_hours(1)


def test_dataframe_columns_of_any_dtype_are_read():
    frame = pd.DataFrame({
        "time": pd.to_timedelta([1, None], unit="D"),
        "dose": [10.0, np.nan],
        "count": pd.array([3, None], dtype="Int64"),
        "name": pd.array(["a", None], dtype="string"),
    })  # fmt: skip
    table = read_table(frame)
    np.testing.assert_array_equal(table.parse_hours(0), [24, np.nan])
    np.testing.assert_array_equal(table.parse_numbers(2), [3, np.nan])
    assert (table.get_texts(1), table.get_texts(3)) == (["10", ""], ["a", ""])


def write_workbook(path, cells):
    workbook = openpyxl.Workbook()
    for address, value in cells.items():
        workbook.active[address] = value
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("value", "code"),
    [(date(2024, 3, 1), "not_a_number"), (True, "not_a_number"), ("#REF!", "formula_error")],
)
def test_dates_booleans_and_errors_are_not_numbers(tmp_path, value, code):
    path = write_workbook(tmp_path / "book.csv", {"AB3": "count", "AB4": value})  # .xlsx content
    with raises_input_error(f"table.{code}", "sheet 'Sheet', cell AB4"):
        read_count_column(path)


def test_distant_cell_is_rejected_before_allocation(tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", {"A1": "count", "XFD1048576": 1})
    with raises_input_error("table.too_large", "1,048,576 rows and 16,384 columns"):
        read_count_column(path)


def test_oversized_text_and_archives_are_rejected(write_csv, tmp_path, monkeypatch):
    with raises_input_error("table.too_large"):
        read_workbook(write_csv("count" + "," * 30_000 + "\n1" * 1000))
    monkeypatch.setattr("lymphofit.files.tables.workbook.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    with raises_input_error("workbook.too_large"):
        read_workbook(tmp_path / "book.xlsx")


def test_truncated_workbook_is_rejected(tmp_path, write_csv):
    content = write_workbook(tmp_path / "book.xlsx", {"A1": "count"}).read_bytes()
    with raises_input_error("workbook.unreadable"):
        read_workbook(write_csv(content[:2000]))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,b\n1.5,-2\n3,4e3\n", ["a", "b"]),
        ("Tube 1\n\na;b\n1,5;-2\n\n3;4000\n", ["a", "b"]),
        ("a\tb\r1.5\t-2\r3\t4,000.0", ["a", "b"]),
        ("  1.5  -2\n  3  4000\n", ["1", "2"]),
        (",a\n1.5,-2\n3,4000\n", ["1", "a"]),
    ],
)
def test_numeric_tables_are_read_with_their_headings(write_csv, text, names):
    table = read_numbers(write_csv(text), 1000)
    assert (list(table), table.to_numpy().tolist()) == (names, [[1.5, -2], [3, 4000]])


def test_single_column_may_have_decimal_commas(write_csv):
    assert read_numbers(write_csv("CD8\n1,5\n2\n3,25\n"), 1000)["CD8"].tolist() == [1.5, 2, 3.25]


@pytest.mark.parametrize(
    ("text", "code", "fragment"),
    [
        ("a,b\n" + "1,2\n" * 500 + "3,x\n", "not_a_number", "row 502, column 2"),
        ("a,b\n1,x\n1,2\n", "not_a_number", "row 2, column 2"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "surplus_cells", "table.csv"),
    ],
)
def test_numeric_table_errors_name_their_location(write_csv, text, code, fragment):
    with raises_input_error(f"table.{code}", fragment):
        read_numbers(write_csv(text), 10_000)


@given(st.text('0123456789,;.\t\n\r "-ea#\0', max_size=60))
def test_any_text_gives_numbers_or_input_error(write_csv, text):
    try:
        assert not np.isinf(read_numbers(write_csv(text), 1000).select_dtypes(float)).any(axis=None)
    except InputError as error:
        assert "table.csv" in str(error)
