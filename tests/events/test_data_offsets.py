"""Files whose HEADER and $BEGINDATA give different offsets, both with the right length."""

import numpy as np
import pytest

from lymphofit import read_events
from tests.assertions import raises_input_error
from tests.events.fcs_writing import DATA_OFFSET, encode_fcs

XML = b'<?xml version="1.0"?><protocol>' + b"<region name='R1'/>" * 20 + b"</protocol>"
BINARY = np.random.default_rng(1).bytes(200)
EVENT_COUNT = 3000
COUNTERS = {
    "Time": np.arange(EVENT_COUNT) // 150,
    "TIME LSW": np.arange(EVENT_COUNT) * 300 % 2**16,
    "Event Count": np.arange(EVENT_COUNT),
}


@pytest.fixture(params=["header_shift", "text_shift"])
def write_file(request, tmp_path):
    """Write TEXT, `padding`, 16-bit DATA and `trailer`, with one offset wrong by `shift` bytes."""

    def write_file(shift, padding=b"", trailer=XML, channel_count=9, counter=None, end_excess=0):
        values = np.random.default_rng(0).integers(0, 2**16, (EVENT_COUNT, channel_count))
        names = [f"FL {number}" for number in range(channel_count)]
        if counter:
            names[2], values[:, 2] = counter, COUNTERS[counter]
        content = encode_fcs(values, names, 16, "I", **{request.param: shift})
        text_length = int(content[18:26]) - 57
        text_end = DATA_OFFSET - len(padding) - 1
        offsets = b"%8d%8d" % (text_end - text_length + 1, text_end + end_excess)
        header = (content[:10] + offsets + content[26:58]).ljust(text_end - text_length + 1)
        text, data = content[58 : 58 + text_length], content[DATA_OFFSET:]
        (tmp_path / "tube.fcs").write_bytes(header + text + padding + data + trailer)
        return tmp_path / "tube.fcs", values

    return write_file


def assert_reads_values(path, expected):
    np.testing.assert_array_equal(read_events(path).data, expected)


@pytest.mark.parametrize("counter", [None, "Time"])
@pytest.mark.parametrize("channel_count", [9, 23], ids=["partial_row", "whole_row"])
@pytest.mark.parametrize("end_excess", [0, 1])
def test_offset_adjacent_to_text_is_chosen(write_file, counter, channel_count, end_excess):
    options = {"counter": counter, "channel_count": channel_count, "end_excess": end_excess}
    assert_reads_values(*write_file(46, **options))


@pytest.mark.parametrize("padding_byte", [b" ", b"\0"])
def test_offset_adjacent_to_end_of_file_is_chosen_over_padding(write_file, padding_byte):
    assert_reads_values(*write_file(-46, padding_byte * 46, trailer=b""))


@pytest.mark.parametrize("counter", COUNTERS)
@pytest.mark.parametrize("shift", [-46, 46])
def test_monotonic_channel_takes_precedence_over_adjacency(write_file, counter, shift):
    assert_reads_values(*write_file(shift, BINARY[:46], BINARY[:46], counter=counter))


@pytest.mark.parametrize(
    ("shift", "padding", "trailer"),
    [
        pytest.param(46, BINARY[:100], BINARY, id="neither_adjacent"),
        pytest.param(46, b"", BINARY[:46], id="both_adjacent"),
        pytest.param(-46, b" " * 46, XML, id="adjacent_through_padding"),
        pytest.param(8, b" " * 46, b"00000000", id="adjacent_through_crc"),
    ],
)
def test_ambiguous_offsets_are_rejected(write_file, shift, padding, trailer):
    path, _ = write_file(shift, padding, trailer)
    with raises_input_error("events.ambiguous_offset"):
        read_events(path)
