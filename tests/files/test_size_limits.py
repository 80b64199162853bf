"""Oversized workbooks and workspaces are refused before they are parsed."""

import zipfile

import pytest

from lymphofit.errors import InputError
from lymphofit.files.tables import read_workbook
from lymphofit.gating import read_gates
from tests.assertions import raises_input_error


@pytest.mark.parametrize("cell", [b"<c><v>1</v></c>", b'<x:c t="n"><x:v>1</x:v></x:c>'])
def test_cell_limit_applies_to_sum_of_worksheets(tmp_path, cell):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        for number in range(6):  # no xl/workbook.xml, so parsing would give another error
            archive.writestr(f"xl/worksheets/sheet{number}.xml", cell * 900_000)
    with raises_input_error("workbook.too_many_cells", "5,000,000"):
        read_workbook(tmp_path / "book.xlsx")


def test_tag_limit_applies_before_parsing(tmp_path):
    (tmp_path / "wide.wsp").write_bytes(b"<Workspace>" + b"<a/>" * 4_000_000)  # malformed
    with pytest.raises(InputError, match=r"wide\.wsp: .*4,000,001 XML tags; the limit is 4,000,"):
        read_gates(tmp_path / "wide.wsp")
