from typing import Annotated

import msgspec
import pytest

from lymphofit.files.text import read_text, read_toml
from tests.assertions import raises_input_error


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    starts: int = 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["5 µM", "Zoë’s café", "37°C ±IL-2", "plain"])
def test_common_encodings_are_detected(tmp_path, encoding, name):
    path = tmp_path / "settings.toml"
    path.write_bytes(f'name = "{name}"\r\nstarts = 5\r\n'.encode(encoding))
    assert read_toml(path, Settings) == Settings(name, 5)


@pytest.mark.parametrize(
    ("content", "code"), [(None, "not_found"), (b"", "empty"), (b"x" * 101, "too_large")]
)
def test_missing_empty_and_oversized_files_are_rejected(tmp_path, content, code):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with raises_input_error(f"file.{code}"):
        read_text(tmp_path / "file", max_bytes=100)


@pytest.mark.parametrize(
    ("text", "code", "fragment"),
    [
        ("name = “curly”", "toml.syntax", "line 1"),
        ('name = "a"\nstarts = 1,5', "toml.syntax", "line 2"),
        ('name = "a"\nstarts = "many"', "toml.invalid_entry", "starts"),
        ('name = "a"\nstrats = 5', "toml.invalid_entry", "strats"),
        ("name = " + "[" * 5000, "toml.syntax", "settings.toml"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_toml_is_rejected_with_its_location(tmp_path, text, code, fragment):
    (tmp_path / "settings.toml").write_text(text, encoding="utf-8")
    with raises_input_error(code, fragment):
        read_toml(tmp_path / "settings.toml", Settings)


@pytest.mark.parametrize("name", ["IFNγ", "αCD3", "≥7"])
def test_utf_8_with_few_greek_letters_is_detected(tmp_path, name):
    texts = [
        f"condition,time,gen0\n{name},24,5\n",
        f"condition;time;{name}\n" + "WT;24;5,5\n" * 300,
    ]
    for text in texts:
        (tmp_path / "file").write_bytes(text.encode())
        assert read_text(tmp_path / "file", max_bytes=10_000) == text


@pytest.mark.parametrize("part", ["a", '"a,"', " 'a' "])
def test_key_with_too_many_parts_is_rejected(tmp_path, part):
    (tmp_path / "settings.toml").write_text("\n" + ".".join([part] * 100_000) + " = 1")
    with raises_input_error("toml.long_key", "line 2", "30"):
        read_toml(tmp_path / "settings.toml", Settings)


class ConstrainedSettings(msgspec.Struct, forbid_unknown_fields=True):
    starts: Annotated[int, msgspec.Meta(ge=1)] | None = None
    bounds: dict[str, tuple[float, float]] = {}
    parts: list[Settings] = []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("starts = 1.5", "The entry 'starts' must be a whole number, not one with decimals."),
        ("starts = 0", "The entry 'starts' must be a whole number that is at least 1."),
        ("strats = 1", "The entry 'strats' is not known. Did you mean 'starts'?"),
        ("bounds.n0 = [1]", "A value in 'bounds' must be a list of length 2."),
        ("[[parts]]", "The entry 'name' is missing in 'parts', item 1."),
        (
            "[[parts]]\nname = 3",
            "The entry 'parts', item 1, 'name' must be text, not a whole number.",
        ),
    ],
)
def test_validation_errors_are_reworded_for_users(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with raises_input_error("toml.invalid_entry") as raised:
        read_toml(tmp_path / "settings.toml", ConstrainedSettings)
    assert raised.value.cause == message


@pytest.mark.parametrize(
    ("content", "code", "fragment"),
    [
        (b"%PDF-1.7\n", "file.unsupported_format", "PDF"),
        (b"FCS3.1    ", "file.unsupported_format", "`lf.count`"),
        (bytes(range(256)), "file.binary", "file.csv"),
    ],
)
def test_non_text_formats_are_identified(tmp_path, content, code, fragment):
    (tmp_path / "file.csv").write_bytes(content)
    with raises_input_error(code, fragment):
        read_text(tmp_path / "file.csv", max_bytes=1000)
