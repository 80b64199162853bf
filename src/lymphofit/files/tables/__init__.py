"""Read tables from CSV, TSV and Excel files, and from DataFrames.

`read_table` finds columns under headings, `read_workbook` returns the bare cells for layouts
without a header, and `read_numbers` reads long numeric tables.
"""

from lymphofit.files.tables.cells import format_cell, is_missing, is_number
from lymphofit.files.tables.detection import find_table, read_table
from lymphofit.files.tables.headings import normalise_heading, parse_time_unit, split_heading
from lymphofit.files.tables.numbers import read_numbers
from lymphofit.files.tables.omissions import Omission
from lymphofit.files.tables.table import EncodedLabels, HeadedTable
from lymphofit.files.tables.workbook import Workbook, read_workbook
from lymphofit.files.tables.worksheet import Worksheet

__all__ = [
    "EncodedLabels",
    "HeadedTable",
    "Omission",
    "Workbook",
    "Worksheet",
    "find_table",
    "format_cell",
    "is_missing",
    "is_number",
    "normalise_heading",
    "parse_time_unit",
    "read_numbers",
    "read_table",
    "read_workbook",
    "split_heading",
]
