import pandas as pd
import pytest

from lymphofit import read_events
from tests.assertions import raises_input_error


@pytest.fixture
def read_export(tmp_path):
    def read_export(text):
        (tmp_path / "export.csv").write_bytes(text.encode())
        return read_events(tmp_path / "export.csv")

    return read_export


@pytest.mark.parametrize(
    "text",
    [
        '"FSC-A","Comp-PE-A :: CD8"\n1500.5,-2.25\n3,4000\n',
        "FSC-A\t<PE-A>: CD8\r1500.5\t-2.25\r3\t4000\r",
        "\ufeffTube 1\r\n\r\nFSC-A;Comp-PE-A :: CD8\r\n1500,5;-2,25\r\n\r\n3;4000\r\n",
    ],
)
def test_channel_is_found_by_detector_marker_or_number(read_export, text):
    events = read_export(text)
    for key in ("PE-A", "pe a", "CD8", "cd8", 2, "2"):
        assert events[key].tolist() == [-2.25, 4000]
    assert [channel.compensated for channel in events.channels] == [False, True]
    assert [channel.is_fluorescence for channel in events.channels] == [False, True]


def test_headerless_export_keeps_first_row(read_export):
    assert read_export("1.5\t2\r3\t4\r")[1].tolist() == [1.5, 3]


def test_channel_values_are_rejected(read_export):
    with raises_input_error("events.channel_values"):
        read_export("FSC-A,PE-A,Time\n300,1023,5000\n0,512,5001\n")


def test_unknown_channel_error_suggests_closest_name(read_export):
    with raises_input_error("unknown_name", "export.csv", "'FITC-A'"):
        read_export("FITC-A,PE-A\n1.5,2\n")["FITC-H"]


def test_ambiguous_marker_is_rejected(read_export):
    with raises_input_error("events.ambiguous_channel"):
        read_export("PE-A :: CD8,PE-H :: CD8\n1.5,2\n")["CD8"]


def test_marker_prefers_compensated_channel(read_export):
    events = read_export("PE-A :: CD8,Comp-PE-A :: CD8\n1.5,2\n")
    assert (events["CD8"][0], events["PE-A"][0]) == (2, 1.5)


def test_data_frame_is_read_without_mutation():
    frame = pd.DataFrame({"well": ["a", "b"], "A": [10.0, 20.0], "B": [5, 6]})
    events = read_events(frame, pd.DataFrame([[1, 0.5], [0, 1]], columns=["A", "B"]))
    assert events[3].tolist() == [0, -4]
    assert frame.B.tolist() == [5, 6]


def test_detector_is_found_without_pulse_suffix(read_export):
    events = read_export("CTV-H,Comp-CTV-A,PE-Cy7-A,CFSE-H\n1.5,2,3,4\n")
    assert (events["CTV"][0], events["cfse"][0]) == (2, 4)
    with raises_input_error("unknown_name", "'PE'"):
        events["PE"]


@pytest.mark.parametrize("units", ["a.u.,a.u.,s", "[V],[V],(ms)", ",,sec", "photons,photons,"])
def test_unit_row_does_not_replace_header(read_export, units):
    events = read_export(f"Tube 1\nFSC-A,CTV,Time\n{units}\n1500.5,20,1\n")
    assert events.data.to_dict("list") == {"FSC-A": [1500.5], "CTV": [20], "Time": [1]}


@pytest.mark.parametrize("keyword_count", [299, 4_000])
def test_keyword_rows_above_header_are_skipped(read_export, keyword_count):
    head = "".join(f"$K{row},{row}{',0' * (row % 40 == 0) * 30}\n" for row in range(keyword_count))
    assert read_export(f"{head}A,B,C\n" + "1500.5,20,3\n" * 60).data.shape == (60, 3)


@pytest.mark.parametrize("row_count", [2, 400])
@pytest.mark.parametrize("line", ["{name},{value},{note}", "{value},{name},{note}"])
def test_text_columns_are_ignored_unless_they_name_several_samples(read_export, row_count, line):
    def build_export(*names):
        header = f"{line}\n".format(name="Sample", value="CTV", note="Note")
        rows = (f"{line}\n".format(name=name, value=1500.5, note="ok") for name in names)
        return header + "".join(row * row_count for row in rows)

    events = read_export(build_export("mouse 1"))
    assert events.data.to_dict("list") == {"CTV": [1500.5] * row_count}
    with raises_input_error("events.several_samples", "A1, A2"):
        read_export(build_export("A1", "A2"))
