"""Properties of an .xlsx worksheet that calamine does not report, read from its XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import join, normpath
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from lymphofit.files.tables.worksheet import CellIndex

_ADDRESS = rb"([A-Z]{1,7})(\d{1,10})"
_DISTANT_CELL = re.compile(rb' r="(?:[A-Z]{3}|[A-Z]+\d{5})')
_USED_CELL = re.compile(rb' r="%b"[^<>]*(?<!/)>' % _ADDRESS)
_FORMULA_TAG = re.compile(rb"[<:]f[ >]")
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c ([^<>]*)>\s*<(?:\w+:)?f(?: [^<>]*/>|[^<>]*>[^<>]*<[^<>]*>)"
    rb"\s*(?:<(?:\w+:)?v>([^<>]*))?"
)
_MERGED_RANGE = re.compile(rb'mergeCell ref="%b:%b"' % (_ADDRESS, _ADDRESS))
_HIDDEN_ATTRIBUTE = re.compile(rb' hidden="(?:1|true)"')


@dataclass(frozen=True)
class Markup:
    """A worksheet's XML. `needs_recalculation` is the workbook's `fullCalcOnLoad` flag."""

    xml: bytes = b""
    needs_recalculation: bool = False

    def measure_extent(self) -> tuple[int, int]:
        """Return the row and column counts up to the last used cell, or (0, 1) if both are low."""
        row_count, column_names = 0, {b"A"}
        if _DISTANT_CELL.search(self.xml):
            for cell in _USED_CELL.finditer(self.xml):
                row_count = max(row_count, int(cell[2]))
                column_names.add(cell[1])
        return row_count, max(map(_parse_column_name, column_names))

    def find_uncalculated_cells(self) -> list[CellIndex]:
        """Return the formulas that their writer did not evaluate: no result, or 0 for all."""
        formulas = _FORMULA_CELL.findall(self.xml) if _FORMULA_TAG.search(self.xml) else []
        all_zero = self.needs_recalculation and all(value in (b"", b"0") for _, value in formulas)
        tags = (tag for tag, value in formulas if all_zero or not (value or b't="str"' in tag))
        addresses = (re.search(rb'\br="%b"' % _ADDRESS, tag) for tag in tags)
        return [_parse_address(*address.groups()) for address in addresses if address]

    def find_merged_ranges(self) -> list[tuple[CellIndex, CellIndex]]:
        ranges = _MERGED_RANGE.findall(self.xml)
        return [(_parse_address(*ends[:2]), _parse_address(*ends[2:])) for ends in ranges]

    def find_hidden_rows(self) -> list[int]:
        tags = (tag for tag in self._find_hidden_tags() if tag.get(b"r", b"").isdigit())
        return [int(tag[b"r"]) - 1 for tag in tags]

    def find_hidden_columns(self) -> list[range]:
        tags = (tag for tag in self._find_hidden_tags() if b"min" in tag)
        return [range(int(tag[b"min"]) - 1, int(tag[b"max"])) for tag in tags]

    def _find_hidden_tags(self) -> Iterator[dict[bytes, bytes]]:
        """Yield the attributes of each tag that is marked as hidden."""
        for match in _HIDDEN_ATTRIBUTE.finditer(self.xml):
            start, end = self.xml.rfind(b"<", 0, match.start()), self.xml.find(b">", match.end())
            yield dict(re.findall(rb'(\w+)="([^"]*)"', self.xml[start:end]))


def read_markup(archive: ZipFile | None, name: str) -> Markup:
    """Return the markup of the worksheet `name`; it is empty unless `archive` is an .xlsx file."""
    if not archive or "xl/workbook.xml" not in archive.namelist():
        return Markup()
    workbook = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = next(tag for tag in workbook.iterfind("{*}sheets/{*}sheet") if tag.get("name") == name)
    link_id = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(link.get("Target", "") for link in links if link.get("Id") == link_id)
    flags = {tag.get("fullCalcOnLoad") for tag in workbook.iterfind("{*}calcPr")}
    return Markup(archive.read(normpath(join("/xl", target))[1:]), bool(flags & {"1", "true"}))


def _parse_address(column_name: bytes, row_number: bytes) -> CellIndex:
    return int(row_number) - 1, _parse_column_name(column_name) - 1


def _parse_column_name(letters: bytes) -> int:
    """Return the column's number, from 1 for `A`."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
