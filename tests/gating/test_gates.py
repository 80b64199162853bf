import json
from pathlib import Path

import pandas as pd
import pytest

from lymphofit import read_events, read_gates
from lymphofit.gating import Gates
from tests.assertions import raises_input_error

GATES_FILE = Path(__file__).parents[1] / "fixtures/v1/gates.toml"
EVENTS = pd.DataFrame(
    [
        [50_000, 45_000, 20_000, 50],  # a live cell
        [50_000, 45_000, 20_000, 5_000],  # a dead cell
        [90_000, 45_000, 20_000, 50],  # a doublet
        [30_000, 29_000, 90_000, 50],  # above the polygon's slanted edge
        [9_000, 9_000, 200_000, 50],  # a bead
    ],
    columns=["FSC-A", "FSC-H", "SSC-A", "APC-A :: Viability"],
)


@pytest.mark.parametrize(
    ("name", "expected_rows"),
    [("cells", [0, 1, 2]), ("singlets", [0, 1]), ("live", [0]), ("dead", [1]), ("beads", [4])],
)
def test_format_1_gates_select_expected_rows(name, expected_rows):
    gates = read_gates(GATES_FILE)
    events = read_events(EVENTS, channels=gates.shared.list_channels(name))
    assert gates.apply(events, name).data.index.tolist() == expected_rows


def test_gates_round_trip_through_json():
    gates = read_gates(GATES_FILE)
    assert Gates(json.loads(json.dumps(gates.to_dict()))) == gates


def test_several_leaf_gates_require_a_name():
    with raises_input_error("gating.gate_required", "gate="):
        read_gates(GATES_FILE).mask(read_events(EVENTS))


@pytest.mark.parametrize(
    ("text", "code", "details"),
    [
        ("# nothing", "gating.no_gates", []),
        ("channel = 'A'", "gating.not_a_table", []),
        ("[a]\nchannel = 'A'", "gating.invalid_gate", ["`above`", "`below`"]),
        ("[a]\nchannel = 'A'\nabove = 5\nbelow = 1", "gating.invalid_gate", ["5,", "1."]),
        ("[a]\nchannel = 'A'\nabove = nan", "gating.invalid_gate", ["finite"]),
        ("[a]\nchannel = 'A'\nmin = 5", "gating.invalid_gate", ["gate 'a'", "'min'"]),
        ("[a]\nchannel = 'A'\nabove = 5\nparent = 'a'", "gating.cycle", ["'a'"]),
        ("[a]\nchannel = 'A'\nabove = 5\nparent = 'b'", "unknown_name", ["'b'"]),
        ("[a]\nx = 'A'\ny = 'B'\npoints = [[0, 0], [1, 1]]", "gating.invalid_gate", ["1,000"]),
    ],
)
def test_invalid_gates_file_is_rejected(tmp_path, text, code, details):
    (tmp_path / "gates.toml").write_text(text)
    with raises_input_error(code, "gates.toml", *details):
        read_gates(tmp_path / "gates.toml")
