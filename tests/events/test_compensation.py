import numpy as np
import pandas as pd
import pytest

from lymphofit import read_events
from lymphofit.labels import format_cli_label
from tests.assertions import raises_input_error

UNMIXED = np.array([[1000.0, 0], [0, 500], [200, 300]])
MEASURED = np.array([[1000.0, 250], [50, 500], [230, 350]])
MATRIX = pd.DataFrame([[1, 0.25], [0.1, 1]], index=["A", "B"], columns=["A", "B"])


@pytest.mark.parametrize("names", ["A,B", "1,2"])
def test_file_matrix_is_applied(write_fcs, names):
    path = write_fcs(MEASURED, ["A", "B"], SPILLOVER=f"2,{names},1,0.25,0.1,1")
    events = read_events(path)
    np.testing.assert_allclose(events.data, UNMIXED, atol=1e-9)
    assert events.channel("A").compensated
    np.testing.assert_allclose(read_events(path, channels=["B"])["B"], UNMIXED[:, 1], atol=1e-9)
    np.testing.assert_array_equal(read_events(path, compensate=False).data, MEASURED)


def test_user_matrix_replaces_file_matrix(write_fcs):
    path = write_fcs(MEASURED, ["A", "B"], SPILLOVER="2,A,B,1,0.5,0.5,1")
    np.testing.assert_allclose(read_events(path, MATRIX.iloc[::-1]).data, UNMIXED, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        ",A :: CD4,B :: CD8\nA :: CD4,1,0.25\nB :: CD8,0.1,1\n",
        "A,B\nA,1,0.25\nB,0.1,1\n",
        "B,A,dye,note\n0.25,1,A,\n1,0.1,B,dim\n",
        "#A,B\n1,0.25\n0.1,1\n",
        "Spillover (%)\n\ndye;A;B\nB;10,0;100\nA;100;25\n",
    ],
)
def test_matrix_file_layouts_are_parsed(tmp_path, text):
    (tmp_path / "matrix.csv").write_text(text)
    events = read_events(pd.DataFrame(MEASURED, columns=["A", "B"]), tmp_path / "matrix.csv")
    np.testing.assert_allclose(events.data, UNMIXED, atol=1e-9)


@pytest.mark.parametrize(
    ("names", "keywords"),
    [(["Comp-A", "Comp-B"], {}), (["<A>", "<B>"], {}), (["A", "B"], {"DFC1TO2": 25})],
)
def test_compensated_channels_are_not_compensated_again(write_fcs, names, keywords):
    path = write_fcs(UNMIXED, names, SPILLOVER="2,A,B,1,0.25,0.1,1", **keywords)
    np.testing.assert_array_equal(read_events(path).data, UNMIXED)
    with raises_input_error("events.already_compensated"):
        read_events(path, MATRIX)


def test_compensated_data_frame_is_not_compensated_again(write_fcs):
    events = read_events(write_fcs(MEASURED, ["A", "B"]), MATRIX)
    with raises_input_error("events.already_compensated"):
        read_events(events.data, MATRIX)


@pytest.mark.parametrize(
    ("keyword", "detail"),
    [
        ("2,A,C,1,0.2,0,1", "'C'"),
        ("2,A,B,1,1,1,1", "inverted"),
        ("2,A,B,1,0.2", "square"),
    ],
)
def test_invalid_file_matrix_is_rejected(write_fcs, keyword, detail):
    with raises_input_error("events.invalid_file_matrix", detail):
        read_events(write_fcs(MEASURED, ["A", "B"], SPILLOVER=keyword))


def test_inverse_matrix_is_rejected():
    inverse = pd.DataFrame(np.linalg.inv(MATRIX), columns=["A", "B"])
    with raises_input_error("events.invalid_diagonal"):
        read_events(pd.DataFrame(MEASURED, columns=["A", "B"]), inverse)


def test_saturation_mask_survives_compensation():
    frame = pd.DataFrame({"A": [9.5, 1000, 1000], "B": [1, 400, 900]})
    values = read_events(frame, MATRIX).get_censored_values("A")
    assert np.isinf(values).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "text", ["2,A,B,1,000,0,250,0,100,1,000", "2,A,B,1,0,25,0,1,1", "2;A;B;1;0,25;0,1;1"]
)
def test_matrix_with_decimal_commas_is_parsed(write_fcs, text):
    events = read_events(write_fcs(MEASURED, ["A", "B"], SPILLOVER=text))
    np.testing.assert_allclose(events.data, UNMIXED, atol=1e-9)


def test_comp_keyword_requires_explicit_compensation(write_fcs):
    path = write_fcs(MEASURED, ["A", "B"], COMP="2,1,0.25,0.1,1")
    with raises_input_error("events.ambiguous_compensation", "compensate=False") as raised:
        read_events(path)
    assert {"--no-compensate.", "--matrix."} <= set(raised.value.render(format_cli_label).split())
    np.testing.assert_array_equal(read_events(path, False).data, MEASURED)
    np.testing.assert_allclose(read_events(path, MATRIX).data, UNMIXED, atol=1e-9)
    assert len(read_events(write_fcs(MEASURED, ["A", "B"], COMP="2,1,0,0.0,1"))) == 3


def test_events_describe_applied_matrix(write_fcs, tmp_path):
    path = write_fcs(MEASURED, ["A", "B"], SPILLOVER="2,A,B,1,0.25,0.1,1")
    MATRIX.to_csv(tmp_path / "user.csv")
    assert read_events(path).matrix == "the file's own matrix"
    assert read_events(path, False).matrix == "none, as asked"
    assert read_events(path, tmp_path / "user.csv").matrix == "the matrix in user.csv"
    assert "no matrix" in repr(read_events(write_fcs(MEASURED, ["A", "B"])))
