import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.gating import Gates, read_workspace
from tests.assertions import raises_input_error
from tests.events.fcs_writing import encode_fcs
from tests.gating import workspaces as wsp
from tests.gating.workspaces import build_population, build_sample

pytest.importorskip("flowkit")

UNMIXED = np.array([[1000.0, 0], [0, 500], [200, 300]])
SPILLOVER = [[1, 0.5], [0, 1]]
MATRIX_XML = wsp.build_matrix("AB", SPILLOVER)
TRIANGLE = [(10, 1), (1000, 1), (10, 100)]


@pytest.fixture
def write_fcs(tmp_path):
    def write_file(name="a.fcs", data=UNMIXED @ SPILLOVER, **keywords):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encode_fcs(data, "AB", **keywords))
        return tmp_path / name

    return write_file


@pytest.fixture
def import_gates(tmp_path):
    def import_samples(*samples):
        (tmp_path / "test.wsp").write_text(wsp.build_workspace(*samples))
        return lf.read_gates(tmp_path / "test.wsp")

    return import_samples


def build_threshold(low, name="bright", channel="A", **options):
    return build_population(name, wsp.build_range_gate(channel, low, 1e6), **options)


def build_log_scale(channel):
    return wsp.build_scale("log", channel, offset=1, decades=4)


def find_rows(gates, path, name=None, **options):
    return np.flatnonzero(gates.mask(lf.read_events(path, **options), name)).tolist()


def test_compliance_gates_match_reference_masks(shared):
    directory = shared / "data/workspaces/gating-ml"
    events, checked = lf.read_events(directory / "data1.fcs"), set()
    for file in directory.glob("gml/*_gate*.xml"):
        if "attr_testing" in file.name:  # which violates the standard on purpose
            continue
        gates = Gates(tomllib.loads(lf.read_gates(file).to_toml().decode()))
        for name in gates:
            truth = directory / f"truth/Results_{name.replace('ParRectangle1', 'ParQuadRect')}.txt"
            if truth.exists():
                np.testing.assert_array_equal(gates.mask(events, name), np.loadtxt(truth), name)
                checked.add(truth)
    assert checked == set(directory.glob("truth/*"))


def test_real_workspaces_match_stored_counts(shared):
    for file in (shared / "data/workspaces").glob("*/*.wsp"):
        result = lf.apply_gates(file.parent, file)
        table = result.populations
        assert bool(result.doubts) == ("poly50" in file.name)  # whose stored count is stale
        if file.parent.name == "diamond" or "ellipse" in file.name:
            assert table.events.tolist() == table.flowjo_events.tolist()
        if file.parent.name == "b-cells":
            main = table[table.gate.isin(["Lymphocytes", "Live", "Singlets"])]
            assert main.events.tolist() == pytest.approx(main.flowjo_events.tolist(), rel=0.02)
            assert len(main) == 6


@pytest.mark.parametrize("options", [{}, {"compensate": False}, {"channels": ["B"]}])
def test_gates_use_workspace_matrix_under_any_read_options(write_fcs, import_gates, options):
    path = write_fcs(SPILLOVER="2,A,B,1,0.1,0,1")
    populations = build_threshold(250, "true", "Comp-B"), build_threshold(450, "raw", "B")
    gates = import_gates(build_sample("a.fcs", *populations, spillover=MATRIX_XML))
    assert find_rows(gates, path, "true", **options) == [1, 2]
    assert find_rows(gates, path, "raw", **options) == [0, 1]
    subset = lf.read_events(path, **options).select_rows([False, True, True])
    assert gates.mask(subset, "raw").tolist() == [True, False]


def test_read_applies_workspace_matrix(write_fcs, import_gates):
    gates = import_gates(build_sample("a.fcs", build_threshold(100), spillover=MATRIX_XML))
    events = gates.read(write_fcs(SPILLOVER="2,A,B,1,0.1,0,1"))
    np.testing.assert_allclose(events.data, UNMIXED, atol=1e-9)
    assert "'Custom'" in events.matrix
    assert gates.apply(events).gate == "bright, from test.wsp"


def test_unmixing_matrix_may_have_fewer_dyes_than_detectors(tmp_path):
    spectra = [[1, 0.5, 0.2], [0.1, 1, 0.6]]
    (tmp_path / "a.fcs").write_bytes(encode_fcs(UNMIXED @ spectra, "ABC"))
    unmixing = {"name": "m", "detectors": list("ABC"), "rows": spectra}
    gate = {"channel": {"channel": "B", "matrix": "m"}, "above": 100}
    assert find_rows(Gates({"b": gate, "matrices": [unmixing]}), tmp_path / "a.fcs") == [1, 2]


def test_polygon_edges_are_straight_on_sample_scale(write_fcs, import_gates):
    triangle = build_population("under", wsp.build_polygon_gate("A", "B", TRIANGLE))
    log_sample = build_sample("a.fcs", triangle, scales="".join(map(build_log_scale, "AB")))
    gates = import_gates(log_sample, build_sample("b.fcs", triangle))
    points = [[100, 5], [100, 20]]  # the edge passes (100, 10), or (100, 91) on linear axes
    assert find_rows(gates, write_fcs("a.fcs", points)) == [0]
    assert find_rows(gates, write_fcs("b.fcs", points)) == [0, 1]


def test_limit_below_log_axis_includes_clipped_events(write_fcs, import_gates):
    dim = build_population("dim", wsp.build_range_gate("A", 0.5, 100))
    gates = import_gates(build_sample("a.fcs", dim, scales=build_log_scale("A")))
    assert find_rows(gates, write_fcs(data=[[-20, 1], [50, 1], [500, 1]])) == [0, 1]


def test_files_with_same_name_match_their_own_entries(write_fcs, import_gates):
    days = [{"DATE": f"0{day}-JAN-2025", "BTIM": "10:00:00"} for day in (1, 2, 3)]
    gates = import_gates(
        build_sample("day 1/a.fcs", build_threshold(100), FIL="a.fcs", TOT=3, **days[0]),
        build_sample("day 2/a.fcs", build_threshold(500), FIL="a.fcs", TOT=3, **days[1]),
    )
    assert find_rows(gates, write_fcs("Day 1/A.fcs")) == [0, 2]  # by directory
    assert find_rows(gates, write_fcs("other/a.fcs", **days[1])) == [0]  # by acquisition time
    assert find_rows(gates, write_fcs("renamed.fcs", FIL="a.fcs", **days[1])) == [0]
    with raises_input_error("gating.acquisition_mismatch"):
        find_rows(gates, write_fcs("day 1/a.fcs", **days[2]))
    with raises_input_error("gating.unlisted_file", "b.fcs: "):
        find_rows(gates, write_fcs("b.fcs"))
    assert b"someone" not in gates.to_toml()


def test_duplicate_gate_name_is_resolved_by_path(write_fcs, import_gates):
    child, path = build_threshold(450, "B+", "B"), write_fcs()
    high = build_population("high", wsp.build_range_gate("A", 500, 1e6), child)
    low = build_population("low", wsp.build_range_gate("A", -1, 500), child)
    union = wsp.build_boolean_node("Or", "either", "high/B+", "low/B+")
    gates = import_gates(build_sample("a.fcs", high, low, union))
    rows = [find_rows(gates, path, name) for name in ("high/B+", "/Low/b+", "either")]
    assert rows == [[0], [1], [0, 1]]
    with raises_input_error("gating.ambiguous_name", "high/B+, low/B+"):
        find_rows(gates, path, "B+")


def test_unsupported_gates_do_not_affect_others(write_fcs, import_gates):
    vertices = [(0, 0), (9, 0), (0, 9)]
    curly_gate = wsp.build_polygon_gate("A", "B", vertices, "CurlyQuad")
    curly = build_population("curly", curly_gate, build_threshold(1, "inner"))
    odd = build_population("odd", wsp.build_polygon_gate("A", "B", vertices))
    populations = build_threshold(500), curly, odd, wsp.build_boolean_node("Not", "rest", "curly")
    sample = build_sample("a.fcs", *populations, scales=wsp.build_scale("miltenyi", "A"))
    gates = import_gates(sample)
    assert (list(gates), find_rows(gates, write_fcs())) == (["bright"], [0])
    (message,) = lf.apply_gates(write_fcs(), gates).verdict.select("gate.unsupported_gates")
    assert message.values["gates"] == ["curly", "inner", "odd", "rest"]


def test_imported_gates_round_trip_through_json(write_fcs, import_gates):
    population = build_threshold(250, channel="Comp-B")
    gates = import_gates(build_sample("a.fcs", population, spillover=MATRIX_XML))
    assert find_rows(Gates(json.loads(json.dumps(gates.to_dict()))), write_fcs()) == [1, 2]


def test_samples_have_groups_and_keywords(tmp_path):
    member = '<Group><SampleRefs><SampleRef sampleID="48 h/a 1.fcs"/></SampleRefs></Group>'
    groups = f'<GroupNode name="KO">{member}</GroupNode>'
    text = wsp.build_workspace(build_sample("48 h/a 1.fcs", SRC="mouse 3"), groups=groups)
    (tmp_path / "test.wsp").write_text(text)
    (sample,) = read_workspace(tmp_path / "test.wsp").samples
    assert (sample.path.parts[-2:], sample.groups) == (("48 h", "a 1.fcs"), ("KO",))
    assert sample.keywords["$SRC"] == "mouse 3"


def test_command_reports_stored_counts_and_skipped_files(run, write_fcs, import_gates, tmp_path):
    gates = import_gates(
        build_sample("a.fcs", build_threshold(100, count=2)),
        build_sample("b.fcs", build_threshold(100, count=90)),
    )
    files = [*map(write_fcs, ["a.fcs", "b.fcs", "c.fcs"])]
    output = run("gate", *files, "--gates", gates.file, "--out", tmp_path / "out").out
    rows = pd.read_csv(tmp_path / "out/populations.csv").iloc[:, :4].to_numpy().tolist()
    assert rows == [["a.fcs", "bright", 2, 2], ["b.fcs", "bright", 2, 90]]
    verdict = lf.apply_gates(files, gates).verdict
    (mismatch,), (skipped,) = map(verdict.select, ["gate.far_from_flowjo", "gate.files_skipped"])
    assert mismatch.values["files_by_gate"] == {"bright": ["b.fcs"]}
    assert skipped.values["files"] == ["c.fcs"]
    assert all(message.text in " ".join(output.split()) for message in (mismatch, skipped))


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("a.wsp", "", "file.empty"),
        ("a.wsp", wsp.build_workspace(build_sample("a.fcs"))[:200], "gating.invalid_xml"),
        ("a.wsp", wsp.build_workspace(build_sample("a.fcs")), "gating.no_gates"),
        ("a.wsp", wsp.build_workspace().replace("10.9", "9.9"), "gating.unsupported_format"),
        ("a.xml", "<Gating-ML/>", "gating.invalid_gating_ml"),
        ("a.jo", "x", "gating.unsupported_format"),
    ],
)
def test_invalid_workspace_is_rejected(tmp_path, name, text, code):
    (tmp_path / name).write_text(text)
    with raises_input_error(code, name):
        lf.read_gates(tmp_path / name)


@pytest.mark.parametrize("log_axes", [("Comp-A", "Comp-B"), ("A", "B")])
def test_compensated_axis_scale_defaults_to_detector_scale(write_fcs, import_gates, log_axes):
    scales = {name: wsp.build_scale("linear", name, minRange=0, maxRange=1e4) for name in "AB"}
    scales |= {name: build_log_scale(name) for name in log_axes}
    triangle = build_population("under", wsp.build_polygon_gate("Comp-A", "Comp-B", TRIANGLE))
    sample = build_sample("a.fcs", triangle, scales="".join(scales.values()), spillover=MATRIX_XML)
    path = write_fcs(data=np.array([[100, 5], [100, 20]]) @ SPILLOVER)
    assert find_rows(import_gates(sample), path) == [0]


def test_renamed_sample_is_matched_by_original_name(write_fcs, import_gates):
    sample = build_sample("mouse 1.fcs", build_threshold(500), FIL="Tube_001.fcs", TOT=3)
    gates = import_gates(sample)
    assert find_rows(gates, write_fcs("Tube_001.fcs")) == [0]
    assert find_rows(gates, write_fcs("other.fcs", FIL="Tube_001.fcs")) == [0]
