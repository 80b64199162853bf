"""Parse text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np

from lymphofit.errors import InputError
from lymphofit.files.tables.worksheet import Worksheet, validate_extent

_SEPARATORS = ["\t", ";", ",", "|", " "]
# The separator is detected from the end of the text, since titles come first.
_SAMPLE_LINE_COUNT, _SAMPLE_LENGTH = 40, 30_000
_DECIMAL = re.compile(r"-?\d+(,\d+)?([eE][+-]?\d+)?")


def parse_delimited_text(text: str, file: Path, max_rows: int | None = None) -> Worksheet:
    """Return the cells of `text`, or of its first `max_rows` rows. `file` is named in errors."""
    text = text.replace("\0", "")
    separator = _detect_separator(text)
    if max_rows is None:
        line_count = max(text.count("\n"), text.count("\r"))
        validate_extent(line_count, text.count(separator) // max(line_count, 1) + 1, file)
    stream = StringIO(text, newline=None)
    lines = map(str.strip, stream) if separator == " " else stream
    fields: list[str] = []  # flat, since a list per row would keep the garbage collector busy
    widths: list[int] = []
    try:
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), max_rows):
            fields += row
            widths.append(len(row))
    except csv.Error as error:
        cause, remedy = f"The row cannot be read ({error}).", 'Look for a stray quote mark (").'
        location = f"row {len(widths) + 1}"
        raise InputError(cause, remedy, code="table.quote", file=file, location=location) from None
    if max_rows is None and fields and "\n" in fields[-1] and text.count('"') % 2:
        cause, remedy = 'A quote mark (") opens here and never closes.', "Delete or close it."
        location = f"row {len(widths)}"
        raise InputError(cause, remedy, code="table.quote", file=file, location=location)
    validate_extent(len(widths), width := max(widths, default=0), file)
    cells = np.full((len(widths), width), "", dtype=object)
    is_present = np.arange(width) < np.array(widths)[:, None]
    cells[is_present] = np.array([*map(str.strip, fields)], object)
    if _has_unheaded_row_names(cells, widths, text):
        cells[0] = np.roll(cells[0], 1)
    return Worksheet(cells, file, separator=separator)


def _detect_separator(text: str) -> str:
    lines = [line for line in text[-_SAMPLE_LENGTH:].splitlines() if line.strip()]
    header, lines = text[:_SAMPLE_LENGTH].partition("\n")[0], lines[-_SAMPLE_LINE_COUNT:]
    if header.strip() and "," not in header and all(map(_DECIMAL.fullmatch, lines[1:] or " ")):
        return ";" if "," in text else ","  # one column, in which a comma is a decimal mark
    sample = "\n".join(lines)
    candidates = set(sample).intersection(_SEPARATORS) - {","}
    if not candidates or (candidates == {" "} and _is_comma_separated(header, lines)):
        return ","
    from clevercsv import Detector  # its import takes a fifth of a whole fit's time

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _is_comma_separated(header: str, lines: list[str]) -> bool:
    """Return whether commas separate all `lines`, so that their spaces are parts of names."""
    comma_counts = {line.count(",") for line in (header, *lines)}
    return " " not in header and len(comma_counts) == 1 and "," in header


def _has_unheaded_row_names(cells: np.ndarray, widths: list[int], text: str) -> bool:
    """Detect R's `write.table`, which writes no heading above its row names or numbers."""
    if len(widths) < 2 or set(widths[1:]) - {0} != {widths[0] + 1}:
        return False
    names = cells[1:, 0][np.array(widths[1:]) > 0].tolist()
    is_quoted = text.startswith('"') and f'\n"{names[0]}"' in text
    is_numbered = len(names) > 1 and names == [str(row + 1) for row in range(len(names))]
    return is_numbered or (is_quoted and len(set(names)) == len(names))
