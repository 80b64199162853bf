import pytest

from lymphofit import read_events
from lymphofit.events import find_event_files, get_container_file
from lymphofit.files.paths import shorten_paths
from tests.assertions import raises_input_error
from tests.events.fcs_writing import encode_fcs, encode_plate


@pytest.fixture
def write_plate(tmp_path):
    def write_wells(*wells, keyword="WELLID"):
        events = [(well, [[100 * number]] * number) for number, well in enumerate(wells, start=1)]
        (tmp_path / "plate.fcs").write_bytes(encode_plate(events, ["A"], keyword))
        return tmp_path / "plate.fcs"

    return write_wells


def test_well_is_read_by_name(write_plate):
    plate = write_plate("A01", "A02", "B10")
    wells = find_event_files(plate.parent)
    assert [path.name for path in wells] == ["plate.fcs#A01", "plate.fcs#A02", "plate.fcs#B10"]
    assert [read_events(path)["A"].tolist() for path in wells] == [[100], [200] * 2, [300] * 3]
    assert len(read_events(f"{plate}#a2")) == 2
    assert get_container_file(wells[0]) == plate


def test_plate_requires_valid_well_name(write_plate):
    plate = write_plate("A01", "A02")
    with raises_input_error("events.well_required", "A01, A02", "plate.fcs#A01"):
        read_events(plate)
    with raises_input_error("unknown_name", "'C01'"):
        read_events(f"{plate}#C01")


def test_unnamed_or_duplicate_wells_are_numbered(write_plate):
    unnamed = find_event_files(write_plate("x", "y", keyword="COM"))
    assert [path.name for path in unnamed] == ["plate.fcs#1", "plate.fcs#2"]
    duplicates = find_event_files(write_plate("A1", "A1"))
    assert [path.name for path in duplicates] == ["plate.fcs#A1-1", "plate.fcs#A1-2"]


def test_truncated_plate_adds_note(write_plate):
    plate = write_plate("A01", "A02", "A03")
    plate.write_bytes(plate.read_bytes()[:4020])
    assert "not there" in read_events(find_event_files(plate)[-1]).notes[0]


def test_file_name_may_contain_hash_or_numeric_suffix(tmp_path):
    for name in ("mouse #2.fcs", "Data.003"):
        (tmp_path / name).write_bytes(encode_fcs([[50]], ["A"]))
    (tmp_path / "notes.001").write_text("no events")
    (tmp_path / "samples.csv").write_text("file,time\nData.003,24", encoding="utf-8-sig")
    assert [len(read_events(path)) for path in find_event_files(tmp_path)] == [1, 1]


def test_paths_are_shortened_to_unique_suffixes(tmp_path):
    names = ["day 1/a.fcs", "day 2/a.fcs", "day 2/b.fcs"]
    assert shorten_paths([tmp_path / name for name in names]) == [*names[:2], "b.fcs"]


def test_real_plate_wells_have_expected_event_counts(shared):
    wells = find_event_files(shared / "data/plates/guava-muse.fcs")
    assert [len(read_events(path)) for path in wells] == [108, 50_081, 111_496, 50_037]
