import numpy as np
import pandas as pd
import pytest

from lymphofit import read_events
from tests.assertions import raises_input_error

LINEAR = np.random.default_rng(0).lognormal(6, 1, (300, 2)).clip(1, 9_999).astype(np.float32)
TRANSFORMS = [np.log10, np.log, lambda x: np.arcsinh((x - 300) / 150), lambda x: np.log10(x) / 4.5]


def test_floats_are_linear_despite_log_amplifier_keyword(write_fcs):
    np.testing.assert_array_equal(read_events(write_fcs(LINEAR, "AB", P1E="4.5,1")).data, LINEAR)


def test_logarithmic_floats_match_linear_channel(write_fcs):
    values = np.column_stack([LINEAR[:, 0], np.log10(LINEAR[:, 0])])
    events = read_events(write_fcs(values, ["RED-HLin", "RED-HLog"], P2E="4.0,1.0", P1G=8, P2G=8))
    np.testing.assert_allclose(events["RED-HLog"], events["RED-HLin"], rtol=1e-5)


def test_float_amplifier_steps_are_linearised(write_fcs):
    assert read_events(write_fcs([[256], [512]], "A", P1E="4,1", P1R=1024))[1].tolist() == [10, 100]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transformed_values_are_rejected(write_fcs, tmp_path, transform):
    table = pd.DataFrame({"FSC-A": LINEAR[:, 0], "CTV": transform(LINEAR[:, 1])})
    table.to_csv(tmp_path / "export.csv", index=False)
    for path in (tmp_path / "export.csv", write_fcs(table, list(table))):
        with raises_input_error("events.nonlinear_channel", "CTV"):
            read_events(path)


def test_declared_transform_is_neither_read_nor_compensated(write_fcs):
    stretched = np.column_stack([LINEAR[:, 0] * 100, np.log10(LINEAR) * 1000])
    path = write_fcs(stretched, "CAB", transformation="custom", SPILLOVER="2,A,B,1,0.2,0,1")
    events = read_events(path)
    assert list(events.data) == ["C"]
    with raises_input_error("events.nonlinear_channel", "in R"):
        events["B"]


def test_small_values_are_accepted_with_small_instrument_range(write_fcs):
    path = write_fcs(LINEAR / 1000, "AB", CYT="MACSQuant", P1R=1000, P2R=1000)
    np.testing.assert_array_equal(read_events(path).data, LINEAR / 1000)


@pytest.mark.parametrize("heading", ["", "X", "Unnamed: 0", "cell"])
@pytest.mark.parametrize("rows", [np.arange(2000), np.arange(2000)[::-1] * 3])
def test_channel_values_are_rejected_despite_index_or_embedding(tmp_path, heading, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 1024, (2000, 2)), rows, ["CD4", "CD8"])
    table.assign(UMAP_1=rng.normal(size=2000)).rename_axis(heading).to_csv(tmp_path / "a.csv")
    with raises_input_error("events.channel_values"):
        read_events(tmp_path / "a.csv")


def test_index_column_is_not_fluorescence(tmp_path):
    pd.DataFrame(LINEAR, columns=["A", "B"]).to_csv(tmp_path / "a.csv")
    channels = read_events(tmp_path / "a.csv").channels
    assert [channel.detector for channel in channels if channel.is_fluorescence] == ["A", "B"]


@pytest.mark.parametrize("shift_option", ["header_shift", "text_shift"])
@pytest.mark.parametrize("shift", [-3, 1, 2])
def test_offset_with_plausible_values_is_chosen(write_fcs, shift_option, shift):
    path = write_fcs(LINEAR, "AB", **{shift_option: shift})
    path.write_bytes(path.read_bytes() + b"00000000")
    np.testing.assert_array_equal(read_events(path).data, LINEAR)


def test_offsets_that_only_swap_channels_are_rejected(write_fcs):
    path = write_fcs(LINEAR, "AB", header_shift=4)
    path.write_bytes(path.read_bytes() + b"\0" * 8)
    with raises_input_error("events.ambiguous_offset"):
        read_events(path)
