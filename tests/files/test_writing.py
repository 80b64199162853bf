from io import BytesIO
from pathlib import PureWindowsPath

import openpyxl
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from lymphofit.files.paths import build_file_stem
from lymphofit.files.spreadsheets import (
    encode_csv,
    encode_workbook,
    escape_formula,
    unescape_formula,
)
from lymphofit.files.tables import read_table

NAMES = ["=1+1", "+x", "-IL2", "@SUM(A1)", "{=1+1}", "'=1", "<script>", "../x", "5 µM", "-5"]


@given(st.text() | st.sampled_from([*NAMES, "C:\\x", "a/../../b"]))
def test_file_stem_has_no_separator_or_reserved_character(text):
    name = f"01-{build_file_stem(text)}.svg"
    assert PureWindowsPath(name).parts == (name,)
    assert not set(name) & set('<>:"|?*\0')


@given(st.text("'=+-@1.x\t"))
def test_escaped_text_is_no_formula_and_round_trips(text):
    assert unescape_formula(escape_formula(text)) == text
    assert not escape_formula(text).startswith(("=", "@", "\t", "+x", "-x"))


def test_names_round_trip_through_csv(tmp_path):
    content = encode_csv(pd.DataFrame({"name": NAMES, "=n": range(len(NAMES))}))
    assert b"\n=" not in content and b",=" not in content
    (tmp_path / "names.csv").write_bytes(content)
    table = read_table(tmp_path / "names.csv", "name")
    assert (table.headings, table.get_texts(0)) == (["name", "=n"], NAMES)


def test_column_may_be_named_self():
    assert encode_csv(pd.DataFrame({"self": ["=yes"], "n": [1]})) == b"self,n\n'=yes,1\n"


def test_workbook_stores_names_as_text():
    table = pd.DataFrame({"=name": NAMES, "value": [float("nan"), *range(len(NAMES) - 1)]})
    worksheet = openpyxl.load_workbook(BytesIO(encode_workbook({"names": table})))["names"]
    assert [(cell.value, cell.data_type) for cell in worksheet["A"]] == [
        (name, "s") for name in ["=name", *NAMES]
    ]
    assert [cell.value for cell in worksheet["B"][1:4]] == [None, 0, 1]


def test_wide_table_is_split_between_column_groups():
    table = pd.DataFrame([range(1 + 4 * 4100)]).rename(columns=str)
    workbook = openpyxl.load_workbook(BytesIO(encode_workbook({"wide": table}, {"wide": 4})))
    first, second = ([cell.value for cell in worksheet[2]] for worksheet in workbook)
    assert workbook.sheetnames == ["wide", "wide 2"] and len(first) == 1 + 4 * 4095
    assert first + second[1:] == list(range(1 + 4 * 4100)) and second[0] == 0
