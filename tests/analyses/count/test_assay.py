"""A single harvest with its control, counted without a sample sheet; and markers by generation."""

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.count.plates import (
    get_statuses,
)
from tests.assertions import raises_input_error

# Of 100 precursors, 40 did not divide, 30 divided once, 20 twice and 10 three times.
FRACTIONS = np.array([40, 60, 80, 80]) / 260
EXPECTED_INDICES = {
    "fraction_dye_low": 220 / 260,
    "fraction_divided": 0.6,
    "mean_division": 1,
    "mean_division_responders": 100 / 60,
    "fold_expansion": 2.6,
    "fold_expansion_responders": 220 / 60,
}


@pytest.fixture
def write_tubes(plate):
    def write_files(**dyes):
        for name, dye in dyes.items():
            events = pd.DataFrame({"CTV": dye, "FSC-A": 1000.5})
            events.to_csv(plate.directory / f"{name}.csv", index=False)
        return [plate.directory / f"{name}.csv" for name in dyes]

    return write_files


def test_command_counts_a_tube_against_its_control(run, plate, write_tubes, tmp_path):
    control, tube = write_tubes(
        medium=plate.draw_dye([1]), aCD3=plate.draw_dye(FRACTIONS, events=20_000)
    )
    outcome = run("count", tube, "--control", control, "--dye", "CTV", "--out", tmp_path / "out")
    assert outcome.code == 0 and outcome.out.startswith("aCD3: 6")
    assert "To check" not in outcome.out and "Replication" in outcome.out
    indices = pd.read_csv(tmp_path / "out/indices.csv").query("condition == 'aCD3'")
    expected = indices["statistic"].map(EXPECTED_INDICES)
    assert expected.between(indices["lower"], indices["upper"]).all()
    assert (indices["upper"] - indices["lower"] < 0.08 * expected).all()
    fractions = pd.read_csv(tmp_path / "out/shares.csv").query("condition == 'aCD3'")
    np.testing.assert_allclose(fractions["founders"][:4], [0.4, 0.3, 0.2, 0.1], atol=0.01)
    assert "Share of founders" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_directory_pairs_each_donor_with_its_control(plate, write_tubes):
    for donor, top in [("Ann", 50_000), ("Bo", 26_000)]:
        write_tubes(
            **{
                f"{donor}_unstim": plate.draw_dye([1], top),
                f"{donor}_PHA": plate.draw_dye(FRACTIONS, top),
            }
        )
    result = lf.count(plate.directory, "CTV")
    divided = result.indices.query("statistic == 'fraction_divided'").set_index("condition")
    np.testing.assert_allclose(divided["estimate"][["Ann PHA", "Bo PHA"]], 0.6, atol=0.03)
    assert any("Ann_unstim.csv" in note for note in result.sheet.notes)
    assert [note.text for note in result.verdict.select("count.reader_note")] == [
        *result.sheet.notes
    ]


def test_index_intervals_cover_the_true_values(plate):
    plate.add_well(plate.draw_dye([1], width=0.2), 72, "resting", role="undivided")
    for well in range(60):
        drawn = plate.rng.multinomial(800, FRACTIONS) / 800
        plate.add_well(plate.draw_dye(drawn, events=800, width=0.2), 72, f"well {well}")
    indices = plate.count_wells(last_generation=3).indices.query("condition != 'resting'")
    is_covered = (
        indices["statistic"].map(EXPECTED_INDICES).between(indices["lower"], indices["upper"])
    )
    assert 0.9 <= is_covered.mean() < 1


def test_background_events_give_no_proliferation_index(plate, write_tubes):
    background = [0.99, 0.004, 0.003, 0.003]
    rare = [0.96, 0.004, 0.003, 0.003, 0.015, 0.015]
    control, *others = write_tubes(
        medium=plate.draw_dye(background),
        idle=plate.draw_dye(background),
        peptide=plate.draw_dye(rare),
    )
    result = lf.count(others, "CTV", control=control)
    index = result.indices.query("statistic == 'mean_division_responders'")
    assert list(index.dropna(subset="estimate")["condition"]) == ["peptide"]
    assert np.isnan(result.cohort.wells["mean_division_responders"][0])
    responses = [message.values for message in result.verdict.select("count.response")]
    assert [values["condition"] for values in responses if values["divisions"] is None] == ["idle"]


def test_replicates_widen_the_interval_of_a_condition(plate, write_tubes):
    dyes = {
        f"stim_r{n}": plate.draw_dye([x, 1 - x]) for n, x in enumerate([0.3, 0.4, 0.5], start=1)
    }
    result = lf.count(write_tubes(unstim=plate.draw_dye([1]), **dyes), "CTV")
    means = result.mean_indices.set_index(["condition", "statistic"])
    precursors = np.array([0.35 / 0.65, 0.3 / 0.7, 0.25 / 0.75])
    margin = 4.303 * precursors.std(ddof=1) / 3**0.5
    limits = means.loc["stim", "fraction_divided"][["lower", "upper"]].astype(float)
    np.testing.assert_allclose(limits, precursors.mean() + np.array([-margin, margin]), atol=0.01)


def test_untimed_file_among_several_harvests_is_rejected(plate, write_tubes):
    files = write_tubes(
        a_24h=plate.draw_dye([1]), a_48h=plate.draw_dye(FRACTIONS), b=plate.draw_dye(FRACTIONS)
    )
    with raises_input_error("sheet.name_without_time", "b.csv"):
        lf.count(files, "CTV")


@pytest.fixture
def generations(plate):
    """Add a well whose marker triples with each division, and return each cell's generation."""
    plate.add_well(plate.draw_dye([1]), 72, "resting", role="undivided", channels={"CD25": 100.5})
    generations = np.repeat(range(4), np.round(4000 * FRACTIONS).astype(int))
    marker = 200 * 3.0**generations * plate.rng.lognormal(0, 0.3, len(generations))
    plate.add_well(plate.draw_dye(FRACTIONS), 72, channels={"CD25": marker})
    return generations


def test_marker_quartiles_are_reported_by_generation(run, plate, generations, tmp_path):
    outcome = run(
        "count", plate.write_sheet(), "--dye", "CTV", "--marker", "CD25", "--out", tmp_path / "out"
    )
    assert outcome.code == 0
    levels = pd.read_csv(tmp_path / "out/markers.csv").query("condition == 'a'")
    np.testing.assert_allclose(levels["median"], 200 * 3.0 ** np.arange(4), rtol=0.05)
    np.testing.assert_allclose(levels["upper_quartile"] / levels["median"], 1.224, atol=0.04)
    figures = lf.count_report(plate.count_wells(markers="CD25")).figures
    (figure,) = (figure for figure in figures if "CD25" in figure.title)
    assert ">CD25<" in figure.render("svg").decode()
    assert (
        "no channel 'CD69'"
        in run("count", plate.write_sheet(), "--dye", "CTV", "--marker", "CD69").err
    )


def test_probabilities_recover_each_cells_generation(plate, generations):
    result = plate.count_wells()
    probabilities = result.probabilities("well1.csv")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert np.mean(probabilities.idxmax(axis=1) == generations) > 0.97
    np.testing.assert_allclose(
        probabilities.mean(), result.fractions["fraction"].tail(4), atol=0.002
    )


def test_numbered_tubes_stay_separate_and_unstained_files_are_excluded(plate, write_tubes):
    dyes = {f"IL2_{dose:03}": plate.draw_dye(FRACTIONS) for dose in (10, 50)}
    write_tubes(day0=plate.draw_dye([1]), unstained=plate.draw_dye([1], 0), **dyes)
    result = lf.count(plate.directory, "CTV")
    assert sorted(result.wells["condition"]) == ["IL2 010", "IL2 050", "day0"]
    assert result.wells["time"].dropna().tolist() == [0]
    assert "unstained.csv" in str(result)


def test_tube_without_dye_is_flagged(plate):
    plate.add_well(plate.draw_dye([1]), 96, "resting", role="undivided")
    plate.add_well(plate.draw_dye([0.2, 0.3, 0.5]), 96, "stimulated")
    plate.add_well(plate.draw_dye([1], 0), 96, "blank")
    statuses = get_statuses(plate.count_wells())
    assert statuses[:2] == ["ok", "ok"] and statuses[2] != "ok"


def test_divided_control_flags_the_stimulated_well(plate):
    plate.add_well(plate.draw_dye([0.25, 0.5, 0.25]), 72, "resting", role="undivided")
    plate.add_well(plate.draw_dye([0.01, 0.04, 0.15, 0.4, 0.4]), 72, "stimulated")
    assert get_statuses(plate.count_wells())[1] != "ok"
