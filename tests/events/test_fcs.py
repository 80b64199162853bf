from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from flowio import FlowData
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lymphofit import InputError, read_events
from tests.assertions import raises_input_error

VALUES = [[1, 200], [30, 1000], [255, 7]]


def test_instrument_files_match_reference(shared):
    for row in pd.read_csv(shared / "reference/fcs.csv").itertuples():
        events = read_events(shared / "data/fcs" / row.file, compensate=False)
        assert events.data.shape == (row.events, row.channels), row.file
        if not np.isnan(row.linear_mean):
            channel = events[int(row.channel_number)]
            assert channel.name == row.channel
            assert channel.mean() == pytest.approx(row.linear_mean, 1e-6)
        assert len(read_events(shared / "data/fcs" / row.file)) == row.events


def test_ten_bit_values_match_second_data_set(shared):
    path = shared / "data/fcs/Beckman_Coulter_-_Cytomics_FC500.LMD"
    twenty_bit = FlowData(path, nextdata_offset=272906).as_array()
    assert np.corrcoef(read_events(path)["FS Lin"], twenty_bit[:, 0])[0, 1] > 0.9999


@pytest.mark.parametrize("byte_order", ["1,2,3,4", "4,3,2,1"])
@pytest.mark.parametrize(
    ("data_type", "bits"),
    [("F", 32), ("D", 64), ("I", 10), ("I", 16), ("I", 24), ("I", 32), ("I", 64), ("I", [8, 24])],
)
def test_number_formats_are_decoded(write_fcs, byte_order, data_type, bits):
    path = write_fcs(VALUES, ["A", "B"], bits, data_type, byte_order)
    assert read_events(path).data.to_numpy().tolist() == VALUES


def test_log_amplification_gain_and_flag_bits_are_undone(write_fcs):
    keywords = {"P1E": "4,0", "P1R": 1024, "P1G": 5, "P2G": 4, "TIMESTEP": 0.5}
    path = write_fcs([[512 + 4096, 100, 6]], ["A", "B", "Time"], 16, "I", **keywords)
    assert read_events(path).data.iloc[0].tolist() == [100, 25, 3]


@pytest.mark.parametrize(
    "overrides",
    [
        {"text_shift": -400},
        {"end_shift": 1},
        {"P1S": ""},
        {"P1G": " "},
        {"P1G": "n/a", "P2G": "1,000"},
        {"P1E": "0", "P2E": "0,0,0,0"},
        {"P1E": "lin", "P1R": "?", "P2R": None},
        {"P2N": None},
        {"NEXTDATA": "none", "TOT": "3.0"},
        {"DATE": "1/2/2020", "P1S": "450/50"},
        {"P1S": "a/NOTE//$P1V/5", "P2S": "/NOTE/x"},
        {"BEGINANALYSIS": 9, "ENDANALYSIS": 10**6},
    ],
)
def test_common_standard_violations_are_tolerated(write_fcs, overrides):
    assert read_events(write_fcs(VALUES, "AB", **overrides)).data.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("overrides", "code", "detail"),
    [
        ({"TOT": 2}, "size_mismatch", "2 events"),
        ({"TOT": 10**12}, "size_mismatch", "1,000,000,000,000"),
        ({"TOT": 0}, "no_events", ""),
        ({"TOT": 4, "end_shift": 8}, "truncated", "8 bytes"),
        ({"MODE": "C"}, "histogram_mode", ""),
        ({"DATATYPE": "A"}, "unsupported_encoding", "$DATATYPE A"),
        ({"BYTEORD": "3,4,1,2"}, "unsupported_encoding", "3,4,1,2"),
        ({"P2B": None}, "missing_keyword", "$P2B"),
        ({"PAR": "x"}, "invalid_keyword", "$PAR"),
    ],
)
def test_undecodable_file_is_rejected(write_fcs, overrides, code, detail):
    with raises_input_error(f"events.{code}", "tube.fcs: ", detail):
        read_events(write_fcs(VALUES, ["A", "B"], **overrides))


def test_channel_data_type_overrides_file_data_type(write_fcs):
    float_bits = int(np.float32(1.5).view(np.uint32))
    path = write_fcs([[7, float_bits]], ["A", "B"], 32, "I", P2DATATYPE="F")
    assert read_events(path).data.iloc[0].tolist() == [7, 1.5]


def test_selected_channels_keep_their_numbers(write_fcs):
    events = read_events(write_fcs(VALUES, ["A", "B"], P2S="CD8"), channels=["cd8"])
    assert list(events.data) == ["B"]
    assert events[2].tolist() == [200, 1000, 7]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 330), st.sampled_from(b"0129 /$,.-eE\0\xff"))))
def test_corrupt_file_gives_events_or_input_error(write_fcs, changes):
    path = write_fcs(VALUES, ["A", "B"], 16, "I", SPILLOVER="2,A,B,1,0.1,0,1", P1E="4,1", P2G=2)
    content = bytearray(path.read_bytes())
    for index, byte in changes:
        content[index] = byte
    path.write_bytes(content)
    with suppress(InputError):
        assert len(read_events(path)) <= len(VALUES)
