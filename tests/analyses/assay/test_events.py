"""Several populations in one run, and the choice of gates and populations."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.assay.events import MESSAGES, count_assay_events
from lymphofit.cli.options import parse_dyes
from lymphofit.events import reading
from tests.analyses.assay.tables import build_well
from tests.analyses.count.plates import FIVE_PEAKS, PlateBuilder, compute_error, get_values
from tests.assertions import assert_messages_render, raises_input_error

CD8_PEAKS = [0.5, 0.3, 0.2]
LINEAGES = {
    "live": {"channel": "FSC-A", "above": 10},
    "cd4": {"parent": "live", "channel": "CD4", "above": 1500},
    "cd8": {"parent": "live", "channel": "CD4", "below": 1500},
}
DYES = {"cd4": "CTV", "cd8": "CFSE"}


def build_gate(parent, channel, **limits):
    return {"parent": parent, "channel": channel, **limits}


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    """CD4 cells have CTV and CD8 cells CFSE. Stimulation induces IFNg, and enriches CD25."""
    plate = PlateBuilder(tmp_path_factory.mktemp("assay"))
    for role, cd4, cd8 in [("undivided", [1], [1]), ("", FIVE_PEAKS, CD8_PEAKS)]:
        noise = plate.rng.normal(60, 40, 4000)
        is_cd4, draws = np.arange(8000) < 4000, plate.rng.random(8000)
        channels = {
            "CFSE": np.append(noise, plate.draw_dye(cd8, 20_000)),
            "CD4": np.where(is_cd4, 9000.5, 100.5),
            "IFNg": np.where(draws < (0 if role else np.where(is_cd4, 0.2, 0.6)), 9000.5, 100.5),
            "CD25": np.where(draws < (0.08 if role else 0.8), 9000.5, 100.5),
        }
        plate.add_well(np.append(plate.draw_dye(cd4), noise), 96, role or "a", channels, role=role)
    return plate.write_sheet()


def count_events(sheet, tables, dye="CTV", **options):
    return count_assay_events(sheet, dye, gates=lf.Gates(tables), jobs=1, **options)


def test_each_population_has_its_own_dye_and_files_are_read_once(sheet, monkeypatch):
    opened, open_source = Counter(), reading._open_source
    monkeypatch.setattr(reading, "_open_source", lambda f: opened.update([f]) or open_source(f))
    tables = LINEAGES | {"ifng": build_gate("live", "IFNg", above=1500)}
    populations = count_events(sheet, tables, DYES, subsets="ifng").populations
    assert compute_error(populations["cd4"], FIVE_PEAKS, 96) < 0.01
    assert compute_error(populations["cd8"], CD8_PEAKS, 96) < 0.01
    assert set(populations["cd8"].subsets["population"]) == {"cd8"}
    assert list(opened.values()) == [1, 1]


def test_population_without_the_dye_has_no_estimate_and_leaves_the_other_alone(sheet):
    result = lf.assay(sheet, "CTV", gates=lf.Gates(LINEAGES), jobs=1)
    assert set(result.indices["population"]) == {"cd4"}
    assert "count.no_dye_in_well" in result.verdict.codes
    assert get_values(result, "assay.levels")["context"]["population"] == "cd4"
    assert compute_error(result.counts["cd4"], FIVE_PEAKS, 96) < 0.01


def test_saved_settings_repeat_every_population(sheet, tmp_path):
    tables = LINEAGES | {"treg": build_gate("cd8", "CD25", above=1500)}
    result = lf.assay(sheet, DYES, gates=lf.Gates(tables), subsets="treg", jobs=1)
    lf.assay_report(result).save(tmp_path)
    repeated = lf.assay(sheet, config=tmp_path / "settings.toml", jobs=1)
    assert compute_error(repeated.counts["cd4"], FIVE_PEAKS, 96) < 0.01
    assert compute_error(repeated.counts["cd8"], CD8_PEAKS, 96) < 0.01
    assert set(repeated.subsets["population"]) == {"cd8"}


@pytest.mark.parametrize(
    ("name", "control_peaks", "is_background"),
    [
        ("medium", [0.99, 0, 0, 0.01], True),
        ("DMSO", [0.99, 0, 0, 0.01], True),
        ("medium", [0, 0, 0.05, 0.9, 0.05], False),  # one large peak, after three divisions
        ("DMSO", FIVE_PEAKS, False),
    ],
)
def test_named_control_locates_generation_0_only_if_undivided(
    name, control_peaks, is_background, tmp_path
):
    plate = PlateBuilder(tmp_path)
    plate.add_well(plate.draw_dye(control_peaks), 96, name)
    plate.add_well(plate.draw_dye(FIVE_PEAKS), 96, "a")
    result = lf.assay(plate.write_sheet(), "CTV", jobs=1)
    assert ("assay.inferred_background" in result.verdict.codes) == is_background
    if is_background:
        assert compute_error(result.counts["all events"], FIVE_PEAKS, 96) < 0.01
        assert result.responses["responder"].tolist() == [True]


def test_repeated_subset_name_means_each_populations_own_gate(sheet):
    tables = LINEAGES | {f"live/{n}/IFNg": build_gate(n, "IFNg", above=1500) for n in DYES}
    tables |= {"treg": build_gate("cd4", "CD25", above=1500)}
    populations = count_events(sheet, tables, DYES, subsets=["IFNg", "treg"]).populations
    expected = {"cd4": {"IFNg": 0.2, "treg": 0.8}, "cd8": {"IFNg": 0.6}}
    for name, result in populations.items():
        means = result.subsets.query("condition == 'a'").groupby("subset")["estimate"].mean()
        assert dict(means) == pytest.approx(expected[name], abs=0.03)


CD4 = {name: LINEAGES[name] for name in ("live", "cd4")}
DIVIDED = {"divided": build_gate("cd4", "CTV", below=35_000)}
IFNG = {"ifng": build_gate("cd4", "IFNg", above=1500)}


@pytest.mark.parametrize(
    ("tables", "options", "populations", "subsets", "unused"),
    [
        (LINEAGES, {}, ["cd4", "cd8"], [], []),
        (CD4 | {"Dead cells": {"channel": "FSC-A", "below": 10}}, {}, ["cd4"], [], ["Dead cells"]),
        (CD4 | DIVIDED, {}, ["cd4"], [], ["divided"]),
        (CD4 | {"resting": build_gate("cd4", "CTV", above=35_000)}, {}, ["cd4"], [], ["resting"]),
        (CD4 | {"labelled": build_gate("cd4", "CTV", above=500)}, {}, ["labelled"], [], []),
        (CD4 | IFNG, {}, ["cd4"], ["ifng"], []),
        ({"ifng": {"channel": "IFNg", "above": 1500}}, {}, [], ["ifng"], []),
        (LINEAGES | IFNG, {"subsets": "ifng"}, ["cd4"], [], []),
        (
            CD4 | DIVIDED | {"ifng": build_gate("divided", "IFNg", above=1500)},
            {"subsets": "ifng"},
            ["cd4"],
            [],
            [],
        ),
    ],
)
def test_default_populations_hold_every_generation(
    sheet, tables, options, populations, subsets, unused
):
    events = count_events(sheet, tables, **options)
    (finding,) = events.findings
    assert finding.values == {"populations": populations, "subsets": subsets, "unused": unused}
    assert list(events.populations) == (populations or ["all events"])
    assert set(subsets) <= set(next(iter(events.populations.values())).subsets["subset"])


@pytest.mark.parametrize(
    "tables",
    [
        {"cd25": build_gate("cd4", "CD25", above=1500)},
        IFNG | {"ifng negative": build_gate("cd4", "IFNg", below=1500)},
    ],
)
def test_gate_that_may_be_a_marker_or_its_complement_is_a_question(sheet, tables):
    with raises_input_error("assay.population_or_subset"):
        count_events(sheet, CD4 | tables)


@pytest.mark.parametrize(
    ("dye", "options", "code"),
    [
        ({"cd4": "CTV"}, {"gate": ["cd4", "cd8"]}, "count.no_dye"),
        (DYES, {"gate": "cd4"}, "unknown_name"),
        (DYES, {"generation0": 50_000}, "count.override_of_several_dyes"),
        ("CTV", {"viability": "CD4"}, "assay.viability_with_gates"),
        (None, {}, "count.no_dye"),
    ],
)
def test_conflicting_options_are_rejected(sheet, dye, options, code):
    with raises_input_error(code):
        count_events(sheet, LINEAGES, dye, **options)


def test_gated_exports_get_no_gates(sheet):
    events = count_assay_events(sheet, "CTV", jobs=1)
    assert (events.gates, events.findings, list(events.populations)) == (None, (), ["all events"])


def test_ungated_files_get_suggested_gates(tmp_path):
    rows = [("a", 0.0, 1, 0, 10_000.0)]
    rows += [("a", 72.0, 1, index, 10_000 * fraction) for index, fraction in enumerate(FIVE_PEAKS)]
    counts = pd.DataFrame(rows, columns=["condition", "time", "replicate", "group", "count"])
    for name, content in lf.raw_experiment(counts).items():
        (tmp_path / name).write_bytes(content)
    events = count_assay_events(tmp_path / "samples.csv", "CTV", jobs=1)
    assert "assay.suggested_gates" in [finding.code for finding in events.findings]
    assert events.gates == events.suggestion.gates
    assert compute_error(events.populations["live"], FIVE_PEAKS, 72) < 0.03


def test_recall_populations_equal_separate_runs(shared):
    sheet, gates = (
        shared / "faults/assays/recall" / name for name in ("samples.csv", "gates.toml")
    )
    populations = count_assay_events(sheet, "CTV", gates=gates, jobs=1).populations
    assert list(populations) == ["cd4", "cd8"]
    for name, result in populations.items():
        expected = lf.count(sheet, "CTV", gates=gates, gate=name, jobs=1)
        pd.testing.assert_frame_equal(result.indices, expected.indices, check_exact=True)
        pd.testing.assert_frame_equal(result.wells, expected.wells, check_exact=True)


def test_real_workspace_gives_the_parent_of_its_generation_gates(shared):
    pytest.importorskip("flowkit")
    directory = shared / "data/workspaces/b-cells"
    events = count_assay_events(directory, "FL4-A", gates=directory / "gating.wsp", jobs=1)
    assert list(events.populations) == ["Singlets"]
    assert events.findings[0].values["subsets"] == ["PlasmaCells"]


def test_dye_option_takes_one_dye_or_one_for_each_gate():
    assert [parse_dyes(None), parse_dyes(["CTV"])] == [None, "CTV"]
    assert parse_dyes(["cd4=CTV", "cd8 = CFSE"]) == DYES
    with raises_input_error("cli.dye_without_gate"):
        parse_dyes(["CTV", "cd8=CFSE"])


def test_messages_render_every_code():
    choice = {"populations": ["cd4"], "subsets": ["ifng"], "unused": ["divided"]}
    examples = [
        ("assay.suggested_gates", {}, "your own with --gates"),
        ("assay.inferred_background", {"conditions": ["medium"]}, "divided: medium."),
        ("assay.default_populations", choice, "Population: cd4. Subsets by generation: ifng."),
    ]
    assert_messages_render(MESSAGES, ("assay.",), examples)


def test_counts_of_several_populations_keep_the_donors_in_their_names():
    rng, levels = np.random.default_rng(0), {"unstim": 1e-3, "flu": 0.05, "PHA": 0.5}
    rows = [
        {"population": population, "condition": f"P{donor} {level}", **build_well(fraction, rng)}
        for population in DYES
        for donor in (1, 2, 3)
        for level, fraction in levels.items()
    ]
    table = pd.DataFrame(rows).melt(["population", "condition"], None, "generation", "count")
    means = lf.assay(table).means
    assert set(means["level"]) == {"flu", "PHA"} and set(means["units"]) == {3}
