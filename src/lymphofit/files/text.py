"""Read users' files as text or TOML, within size limits."""

import re
import tomllib
from functools import partial
from pathlib import Path

import msgspec

from lymphofit.errors import InputError, format_validation_error
from lymphofit.labels import Command, Text

MEGABYTE = 1_000_000
_ENCODINGS = ["utf-8", "cp1252"]  # what Excel, FlowJo and editors write, besides UTF-16 with a BOM
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f]")
_SAMPLE_LENGTH, _MAX_CONTROL_FRACTION = 2000, 0.01  # text may hold a stray control character
_SOURCE_REMEDY = "Give the workbook or CSV file that the numbers came from."
# Formats that users give by mistake: a description and a remedy, by signature.
_UNSUPPORTED_FORMATS: dict[tuple[bytes, ...], tuple[str, Text]] = {
    (b"%PDF",): ("a PDF", _SOURCE_REMEDY),
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): ("a picture", _SOURCE_REMEDY),
    (b"FCS2.", b"FCS3."): ("an FCS file of events", t"Count its cells with {Command('count')}."),
    (b"{\\rtf",): ("rich text", "Save it as plain text."),
}
_MAX_KEY_PARTS = 30  # of a dotted TOML key; the parser's memory grows with their square
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{_MAX_KEY_PARTS}}}")


def validate_file_size(path: Path, max_bytes: int) -> None:
    """Raise `InputError` if `path` is missing, empty or over `max_bytes`, without reading it."""
    build_error = partial(InputError, file=path)
    if path.is_dir():
        raise build_error("This is a folder.", "Give a file in it.", code="file.is_directory")
    if not path.is_file():
        remedy = "Check the name and the folder."
        raise build_error("There is no such file.", remedy, code="file.not_found")
    if (size := path.stat().st_size) == 0:
        raise build_error("The file is empty.", "Save or export it again.", code="file.empty")
    if size > max_bytes:
        size_mb, max_mb = size / MEGABYTE, max_bytes / MEGABYTE
        cause = f"The file has {size_mb:,.0f} MB; the limit is {max_mb:,.0f} MB."
        raise build_error(cause, "Split it into smaller files.", code="file.too_large")


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text of `path` in its detected encoding. Raise `InputError` for binary data."""
    from bs4.dammit import UnicodeDammit  # slow to import, and workbooks do not need it

    validate_file_size(path, max_bytes)
    content = path.read_bytes()
    for signatures, (description, remedy) in _UNSUPPORTED_FORMATS.items():
        if content.startswith(signatures):
            cause = f"This is {description}, which cannot be read here."
            raise InputError(cause, remedy, code="file.unsupported_format", file=path)
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""
    sample = text[:_SAMPLE_LENGTH]
    if len(_CONTROL_CHARACTER.findall(sample)) > 1 + _MAX_CONTROL_FRACTION * len(sample):
        remedy = "Check that it is the right file, or export it from its program as text."
        raise InputError("This file does not hold text.", remedy, code="file.binary", file=path)
    return text


def read_toml[Schema](path: Path, schema: type[Schema]) -> Schema:
    """Parse the TOML file `path`, and validate it against the msgspec type `schema`."""
    text = read_text(path, 5 * MEGABYTE)
    if key := _LONG_KEY.search(text):
        line = f"line {text.count('\n', 0, key.start()) + 1}"
        cause = f"This name has more than {_MAX_KEY_PARTS} parts."
        raise InputError(cause, "Delete the line.", code="toml.long_key", file=path, location=line)
    try:
        entries = tomllib.loads(re.sub("\r\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        cause = f"This is not valid TOML: {error}."
        remedy = 'Put text in straight "quotes", and write decimals with a point.'
        raise InputError(cause, remedy, code="toml.syntax", file=path) from None
    try:
        return msgspec.convert(entries, schema, strict=False, str_keys=True)
    except msgspec.ValidationError as error:
        cause = format_validation_error(error, getattr(schema, "__struct_fields__", ()))
        remedy = "Correct or remove that entry."
        raise InputError(cause, remedy, code="toml.invalid_entry", file=path) from None
