"""Selection and validation of a spillover matrix: the file's, a workspace's or the user's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from lymphofit.arrays import Floats
from lymphofit.errors import InputError, attach_error_path, format_truncated_list
from lymphofit.events.channels import Channel, find_channel, match_channels
from lymphofit.events.recording import Recording
from lymphofit.files.tables import read_workbook
from lymphofit.labels import Setting

_MAX_CONDITION_NUMBER = 1e8
_ALREADY_COMPENSATED = "none, as the values were compensated already"
_MATRIX, _NO_COMPENSATION = Setting("matrix"), Setting("compensate", False)


class Matrix(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A matrix stored with gates. Row i is the dye of detector i; unmixing has fewer rows."""

    name: str
    detectors: tuple[str, ...]
    rows: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        size = len(self.detectors)
        if len(self.rows) > size or any(len(row) != size for row in self.rows):
            raise ValueError("A matrix needs a column per detector, and no more rows than that")


# Whether to use the file's matrix; or another matrix, which may be a table or the path of one.
type Compensation = bool | Matrix | pd.DataFrame | str | PathLike[str]


@dataclass(frozen=True)
class Spillover:
    """`measured = true @ matrix`: a row holds one dye's signal in each of `channels`."""

    channels: tuple[Channel, ...]
    matrix: Floats

    @property
    def output_channels(self) -> tuple[Channel, ...]:
        return self.channels[: len(self.matrix)]

    @property
    def unmixing_matrix(self) -> Floats:
        """Maps the values of `channels` to those of `output_channels`, with one row per channel."""
        is_square = len(self.matrix) == len(self.channels)
        inverse = np.linalg.inv(self.matrix) if is_square else np.linalg.pinv(self.matrix)
        return np.asarray(inverse.T, dtype=float)


# The spillover that remains to be removed, if any, and its description for `Events.matrix`.
type _Selection = tuple[Spillover | None, str]


def choose_spillover(recording: Recording, compensate: Compensation) -> _Selection:
    """Return the spillover that `compensate` removes from `recording`, and its description."""
    if compensate is False:
        return None, "none, as asked"
    if compensate is True:
        return _read_file_spillover(recording)
    if isinstance(compensate, Matrix):
        matrix = np.reshape(compensate.rows, (-1, len(compensate.detectors) or 1))
        description = f"the matrix {compensate.name!r} that came with the gates"
        if not matrix.size:
            return None, "none, as the gates were drawn without"
        return _reduce_matrix(recording, compensate.detectors, matrix, description)
    if isinstance(compensate, str | PathLike):
        with attach_error_path(file := Path(compensate)):
            spillover = _convert_table(_read_matrix_table(file), recording.channels)
        description = f"the matrix in {file.name}"
    elif isinstance(compensate, pd.DataFrame):
        spillover = _convert_table(compensate, recording.channels)
        description = "the matrix that was given"
    else:
        remedy = "Give a DataFrame with a column per detector, or the name of a CSV file."
        raise InputError("The compensation matrix does not name its channels.", remedy)
    if detectors := [channel.detector for channel in spillover.channels if channel.compensated]:
        cause = f"These channels are compensated already: {format_truncated_list(detectors)}."
        remedy = "Leave out the matrix, or use the uncompensated file."
        raise InputError(cause, remedy, code="events.already_compensated")
    return spillover, description


def _read_file_spillover(recording: Recording) -> _Selection:
    keywords = recording.keywords
    text = keywords.get("$SPILLOVER") or keywords.get("SPILL")
    is_compensated = any(channel.compensated for channel in recording.channels)
    if not text and _has_spillover(keywords.get("$COMP", "")) and not is_compensated:
        raise InputError(
            "Are these values compensated already? The file has a $COMP matrix, which some"
            " instruments have applied by then and others have not.",
            t"If they are, add {_NO_COMPENSATION}. If not, export the spillover matrix from the"
            t" cytometer's software and give it with {_MATRIX}.",
            code="events.ambiguous_compensation",
        )
    try:
        names, matrix = _parse_spillover(text) if text else ([], np.empty((0, 0)))
        if matrix.any():  # MACSQuant lists only the names when there is no matrix
            return _reduce_matrix(recording, names, matrix, "the file's own matrix")
    except ValueError as error:
        reason = error.cause if isinstance(error, InputError) else "It is not a square of numbers."
        cause = t"The file's own compensation matrix cannot be used. {reason}"
        remedy = t"Give a matrix with {_MATRIX}, or go without by {_NO_COMPENSATION}."
        raise InputError(cause, remedy, code="events.invalid_file_matrix") from None
    return None, _ALREADY_COMPENSATED if is_compensated else "none, as the file has no matrix"


def _has_spillover(text: str) -> bool:
    """Return whether $COMP, a size and then a square matrix, is non-zero off its diagonal."""
    size, *fields = re.split(r"[,;\s]+", text)
    stride = int(size) + 1 if size.isdigit() else 1
    off_diagonal = (field for index, field in enumerate(fields) if stride == 1 or index % stride)
    return any(re.search("[1-9]", field) for field in off_diagonal)


def _reduce_matrix(
    recording: Recording, names: Sequence[str], matrix: Floats, description: str
) -> _Selection:
    """Restrict `matrix` to the channels that it mixes; select none if they are compensated."""
    if len(matrix) == len(names):
        is_mixing = matrix != np.eye(len(names))
        indices = np.flatnonzero(is_mixing.any(axis=0) | is_mixing.any(axis=1)).tolist()
        names, matrix = [names[index] for index in indices], matrix[np.ix_(indices, indices)]
    if not names:
        return None, f"none, as {description} has no spillover"
    channels = recording.channels
    if any(match.compensated for name in names for match in match_channels(channels, name)):
        return None, _ALREADY_COMPENSATED
    return _build_spillover([find_channel(channels, name) for name in names], matrix), description


def _parse_spillover(text: str) -> tuple[list[str], Floats]:
    """Parse $SPILLOVER: the number of detectors, their names, and then the matrix row by row."""
    separator = ";" if re.match(r"\d+\s*;", text) else ","
    count, *fields = (field.strip() for field in text.strip(" ,;").split(separator))
    size = int(count)
    names, numbers = fields[:size], [field.replace(",", ".") for field in fields[size:]]
    if not numbers:
        return names, np.empty((0, 0))
    if len(numbers) > size**2:
        numbers = _join_decimal_commas(numbers, size)
    return names, np.array(numbers, dtype=float).reshape(size, size)


def _join_decimal_commas(fields: Sequence[str], size: int) -> list[str]:
    """Rejoin `fields` that were split at decimal commas into a square with a unit diagonal.

    Raise `ValueError` unless there is exactly one way to do so.
    """
    if len(fields) == 2 * size**2:
        return [f"{whole}.{rest}" for whole, rest in zip(fields[::2], fields[1::2], strict=True)]
    # Partial parses by the number of fields consumed; None marks an ambiguous one.
    parses: dict[int, list[str] | None] = {0: []}
    for cell_index in range(size**2):
        extended: dict[int, list[str] | None] = {}
        pattern = "1" if cell_index % (size + 1) == 0 else r"-?\d(\.\d*[1-9]([eE]-\d+)?)?"
        for start, parse in parses.items():
            for end in (start + 1, start + 2):
                number = ".".join(fields[start:end])
                if end <= len(fields) and re.fullmatch(pattern, number):
                    is_unique = parse is not None and end not in extended
                    extended[end] = [*(parse or ()), number] if is_unique else None
        parses = extended
    if not (parse := parses.get(len(fields))):
        raise ValueError
    return parse


def _convert_table(table: pd.DataFrame, file_channels: Sequence[Channel]) -> Spillover:
    channels = [find_channel(file_channels, str(name)) for name in table.columns]
    remedy = "Give one row and one column per detector."
    if table.shape[0] != table.shape[1] or table.empty:
        cause = f"The compensation matrix has {len(table)} rows and {len(channels)} columns."
        raise InputError(cause, remedy)
    matrix = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    if not isinstance(table.index, pd.RangeIndex):
        row_channels = [find_channel(file_channels, str(name)) for name in table.index]
        if set(row_channels) != set(channels):
            cause = "The rows and the columns of the compensation matrix name different channels."
            raise InputError(cause, remedy)
        matrix = matrix[[row_channels.index(channel) for channel in channels]]
    spillover = _build_spillover(channels, matrix)
    if not np.allclose(np.diag(spillover.matrix), 1, atol=1e-3):
        cause = "The diagonal of the compensation matrix is neither all 1 nor all 100."
        remedy = "Give the spillover matrix, not its inverse."
        raise InputError(cause, remedy, code="events.invalid_diagonal")
    return spillover


def _build_spillover(channels: Sequence[Channel], matrix: Floats) -> Spillover:
    if len(set(channels)) < len(channels):
        raise InputError("The matrix names a channel twice.", "Name each detector once.")
    if not np.isfinite(matrix).all():
        raise InputError("A cell of the matrix is not a number.", "Write 0 for no spillover.")
    if not np.linalg.cond(matrix) < _MAX_CONDITION_NUMBER:
        raise InputError("The matrix cannot be inverted.", "Check it for a repeated row.")
    is_percent = np.allclose(np.diag(matrix), 100)
    return Spillover(tuple(channels), matrix / 100 if is_percent else matrix)


def _read_matrix_table(path: Path) -> pd.DataFrame:
    """Read a square of numbers below a row of detector names. A column of names is optional."""
    worksheet = next(iter(read_workbook(path)))
    is_numeric, is_filled = worksheet.numeric, worksheet.filled
    has_numbers = is_numeric.sum(axis=1) > 0
    first_row = np.argmax(is_numeric.sum(axis=1) > 1)
    text_rows = np.flatnonzero((is_filled.any(axis=1) & ~has_numbers)[:first_row])
    if not len(text_rows):
        raise InputError("This is not a matrix with named columns.", "Put the detectors in row 1.")
    header = int(text_rows[-1])
    rows = header + np.flatnonzero(has_numbers[header:])
    columns = np.flatnonzero(is_numeric[rows].any(axis=0))
    shift = int(columns[0] > 0 and not is_filled[header, columns[-1]])  # R omits the corner cell
    names = [worksheet.get_text(header, int(column) - shift) for column in columns]
    text_columns = np.flatnonzero((is_filled & ~is_numeric)[rows].all(axis=0)).tolist()
    labels = [worksheet.get_text(int(row), column) for column in text_columns[:1] for row in rows]
    return pd.DataFrame(worksheet.parse_numbers(rows[:, None], columns), labels or None, names)
