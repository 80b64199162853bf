import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.gating import GateEvaluator, Gates, plot_channels, plot_gate
from lymphofit.gating.axes import Axis
from lymphofit.gating.shapes import Polygon, Threshold
from tests.assertions import raises_input_error
from tests.events.fcs_writing import encode_fcs

VALUES = np.random.default_rng(0).lognormal(7, 1, (2_000, 2)).astype(np.float32)
EVENTS = lf.read_events(pd.DataFrame(VALUES, columns=["A", "B"]))
NESTED = Gates(
    {"a": {"channel": "A", "above": 500}, "b": {"parent": "a", "channel": "B", "above": 900}}
)


@pytest.fixture
def samples(tmp_path):
    for name in ("one.fcs", "two.fcs"):
        (tmp_path / name).write_bytes(encode_fcs(VALUES, "AB"))
    return [lf.read_events(tmp_path / name) for name in ("one.fcs", "two.fcs")]


def count_above(min_a, min_b):
    return int(((VALUES[:, 0] >= min_a) & (VALUES[:, 1] >= min_b)).sum())


def count_gated(gates, samples):
    return [int(gates.mask(events, "b").sum()) for events in samples]


def test_partial_override_inherits_shared_gate(samples):
    entry = {"name": "two.fcs", "gates": {"b": {"above": 2000}}}
    gates = Gates(NESTED.to_dict() | {"files": [entry]})
    assert count_gated(gates, samples) == [count_above(500, 900), count_above(500, 2000)]


def test_gate_is_replaced_for_one_file_or_for_all(samples, tmp_path):
    overridden = NESTED.replace_gate("a", Threshold(channel="A", above=1500), samples[1])
    overridden.save(tmp_path / "gates.toml")
    assert lf.read_gates(tmp_path / "gates.toml") == overridden
    assert count_gated(overridden, samples) == [count_above(500, 900), count_above(1500, 900)]
    assert overridden.remove_gate("a", samples[1]) == NESTED
    replaced = overridden.replace_gate("a", Threshold(channel="A", above=100))
    assert count_gated(replaced, samples) == [count_above(100, 900)] * 2
    extended = overridden.replace_gate("c", Threshold(channel="A", below=9))
    assert list(extended.remove_gate("a")) == ["c"]


def test_unused_override_is_reported(samples):
    gates = Gates(NESTED.to_dict() | {"files": [{"name": "tow.fcs", "gates": {"b": {"above": 1}}}]})
    verdict = lf.apply_gates([events.file for events in samples], gates).verdict
    assert verdict.select("gate.unused_overrides")[0].values == {"files": ["tow.fcs"]}


def test_format_1_gate_may_have_a_reserved_name():
    gates = Gates({"files": {"channel": "A", "above": 500}})
    assert gates.mask(EVENTS).sum() == count_above(500, 0)
    with raises_input_error("gating.later_format"):
        Gates(gates.to_dict() | {"format_version": 3})


@pytest.mark.parametrize("scale", ["linear", "log", "asinh", "logicle", "hyperlog"])
@given(st.lists(st.integers(50, 20_000), min_size=4, max_size=4, unique=True))
def test_axis_aligned_polygon_equals_rectangle_on_every_scale(scale, limits):
    (left, right), (low, high) = sorted(limits[:2]), sorted(limits[2:])
    vertices = (left, low), (right, low), (right, high), (left, high)
    gate = Polygon(x=Axis("A", scale=scale), y=Axis("B", scale=scale), points=vertices)
    gates = Gates(tomllib.loads(Gates.build({"box": gate}).to_toml().decode()))
    expected = ((left, low) < VALUES).all(axis=1) & ((right, high) > VALUES).all(axis=1)
    np.testing.assert_array_equal(gates.mask(EVENTS), expected)


def test_plot_counts_parent_and_round_trips_drawn_gates():
    evaluator, tree = GateEvaluator(EVENTS), NESTED.get_tree(EVENTS)
    plot = plot_gate(evaluator, tree, "b")
    assert plot.counts.sum() == count_above(500, 0)
    assert plot.reshape_gate(tree["b"], plot.outlines["b"]) == tree["b"]
    plane = plot_channels(evaluator, tree, "a", "A", "B")
    x, y = plane.x.to_display([700, 1e6, 1e6, 700]), plane.y.to_display([2e3, 2e3, 1e6, 1e6])
    drawn = NESTED.replace_gate("new", plane.build_polygon(np.column_stack([x, y])))
    expected = {"a": count_above(500, 0), "b": count_above(500, 900), "new": count_above(700, 2e3)}
    assert evaluator.count_events(drawn.get_tree(EVENTS)) == expected


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=3, unique=True))
def test_polygon_mask_matches_flowutils_including_edges(vertices):
    from flowutils.gating import points_in_polygon

    grid = np.indices((12, 12)).reshape(2, -1).T - 1.0
    gates = Gates({"any": {"x": "A", "y": "B", "points": vertices}})
    mask = gates.mask(lf.read_events(pd.DataFrame(grid, columns=["A", "B"])))
    np.testing.assert_array_equal(mask, points_in_polygon(np.array(vertices, float), grid))
