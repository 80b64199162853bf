"""Empty cells under a label, which mean either "as above" or "none"."""

import numpy as np

from lymphofit.arrays import Bools, Ints
from lymphofit.files.tables import HeadedTable, normalise_heading
from lymphofit.metadata.column_roles import is_attribute_heading
from lymphofit.metadata.covariates import ROLE
from lymphofit.metadata.dates import is_date

_MIN_BLOCK_LENGTH = 3  # a treated row and one empty row may be a culture and its control


def find_label_rows(table: HeadedTable, column: int, used_rows: Bools) -> Ints:
    """Return the row that supplies each row's label, in a table with a row for each culture.

    Every culture has a donor, a date or a genotype, so those are filled down. A treatment may be
    absent, so it is filled down only in long blocks, and never into rows outside `used_rows`.
    """
    rows, heading = np.arange(len(table)), table.headings[column]
    is_blank, (codes, labels) = table.find_blank_cells(column), table.encode_column(column)
    if not (is_blank & used_rows).any() or is_blank.all() or normalise_heading(heading) == ROLE:
        return rows
    sources = table.find_source_rows(column, used_rows)
    if is_attribute_heading(heading) or all(is_date(label) for label in labels if label):
        return sources
    typed_codes = codes[~is_blank]
    if (sources == rows).all() or len(typed_codes) < 2 or (np.diff(typed_codes) == 0).any():
        return rows
    block_lengths = np.bincount(sources, minlength=len(table))[~is_blank]
    if block_lengths.min() < _MIN_BLOCK_LENGTH:
        cause = f"The empty cells under {heading!r} could mean the value above them, or none."
        remedy = "Fill them in, with 'none' where there is none."
        row = int((is_blank & used_rows).argmax())
        raise table.build_error(cause, remedy, row, column, "table.ambiguous_blank")
    return np.where(used_rows, sources, rows)
