import json

import numpy as np
import pandas as pd
import pytest

from lymphofit.analyses.modes.report import modes_report
from lymphofit.analyses.modes.run import scan_modes
from tests.events.fcs_writing import encode_plate

COLUMNS = ["file", "channel", "events_used", "log_modes", "linear_modes", "verdict"]


@pytest.fixture(scope="module")
def event_directory(tmp_path_factory):
    event_directory = tmp_path_factory.mktemp("doses")
    rng, count = np.random.default_rng(0), 8_000
    for name, fraction in (("high", 0.5), ("none", 0)):
        size = rng.lognormal(5, 0.75, count)
        marker = size * np.where(rng.random(count) < fraction, 10, 1) * rng.lognormal(0, 0.2, count)
        table = {
            "FSC-A": np.arange(count) + 0.5,
            "PE-A :: ppERK": marker,
            "=APC-A :: <script>": size,
        }
        pd.DataFrame(table).to_csv(event_directory / f"{name}.csv", index=False)
    return event_directory


def test_single_channel_gets_a_verdict_and_a_reference(run, event_directory):
    outcome = run("modes", event_directory / "high.csv", "--channel", "ppERK")
    assert outcome.code == 0
    assert outcome.out.startswith("high.csv, ppERK (PE-A): log-only.")
    assert "<script> (=APC-A)" in outcome.out and "--ratio-to" in outcome.out


def test_scan_skips_and_names_an_invalid_file(run, event_directory, tmp_path):
    (tmp_path / "bad.fcs").write_bytes(b"FCS3.1 cut short")
    outcome = run("modes", tmp_path / "bad.fcs", event_directory, "--out", tmp_path / "out")
    assert outcome.code == 0
    assert "bad.fcs" in outcome.out
    table = pd.read_csv(tmp_path / "out/modes.csv")
    assert list(table)[:6] == COLUMNS
    assert table.channel.tolist() == ["PE-A", "'=APC-A"] * 2
    assert table.verdict.tolist() == ["log-only", "unimodal", "unimodal", "unimodal"]
    assert "<script> (" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_gates_select_events_and_are_recorded(run, event_directory, tmp_path):
    (tmp_path / "gates.toml").write_text("[small]\nchannel = 'FSC-A'\nbelow = 3000")
    options = "--channel", 2, "--gates", tmp_path / "gates.toml", "--out", tmp_path
    run("modes", event_directory / "high.csv", *options)
    record = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))
    assert (record["format_version"], record["seed"]) == (1, 0)
    assert record["settings"]["gates"] == {"small": {"channel": "FSC-A", "below": 3000}}
    assert record["checks"][0]["events_used"] == 3000


def test_files_have_common_gates_and_every_figure_renders(event_directory):
    scan = scan_modes(event_directory, "ppERK", ratio_to=3)
    assert scan.table.verdict.tolist() == ["log-only", "bimodal", "unimodal", "unimodal"]
    diagonal = scan.gates.query("gate == 'diagonal'")
    assert diagonal.threshold.tolist() == pytest.approx([10**0.5] * 2, rel=0.1)
    assert diagonal.share_active.tolist() == pytest.approx([0.5, 0], abs=0.02)
    figures = {figure.title: figure for figure in modes_report(scan).figures}
    assert len(figures) == 11
    assert all(b"<path" in figure.render("svg") for figure in figures.values())


def test_table_is_independent_of_jobs(event_directory):
    pd.testing.assert_frame_equal(
        scan_modes(event_directory, jobs=1).table, scan_modes(event_directory, jobs=2).table
    )


@pytest.mark.parametrize(
    ("options", "fragment"),
    [
        (["--channel", "CD4"], "no channel 'CD4'"),
        (["--gate", "live"], "no gates"),
        (["--threshold", 5], "--ratio-to"),
        (["--channel", 2, "--ratio-to", 3, "--threshold", -5], "positive"),
        (["--matrix", "absent.csv"], "absent.csv"),
    ],
)
def test_invalid_input_exits_with_code_2(run, event_directory, options, fragment):
    outcome = run("modes", event_directory, *options)
    assert outcome.code == 2
    assert fragment in outcome.err


def test_every_well_of_a_plate_is_checked_with_its_provenance(run, tmp_path):
    values = np.random.default_rng(1).lognormal(6, 0.3, (2, 500, 1))
    (tmp_path / "plate.fcs").write_bytes(
        encode_plate([("A01", values[0]), ("A02", values[1])], "P")
    )
    (tmp_path / "gates.toml").write_text("[bright]\nchannel = 'P'\nabove = 100")
    scan = scan_modes(tmp_path / "plate.fcs", gates=tmp_path / "gates.toml")
    assert scan.table.file.tolist() == ["plate.fcs#A01", "plate.fcs#A02"]
    for text in (repr(scan), modes_report(scan).html()):
        assert "none, as the file has no matrix" in text
        assert "bright, from gates.toml" in text


def test_all_invalid_files_are_named(run, tmp_path):
    for name in ("a.fcs", "b.fcs"):
        (tmp_path / name).write_bytes(b"")
    outcome = run("modes", tmp_path)
    assert (outcome.code, "a.fcs" in outcome.err, "b.fcs" in outcome.err) == (2, True, True)
