"""Unlabelled events beside labelled cells, and the dye-low fraction of unresolved peaks."""

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.count.plates import FIVE_PEAKS, compute_error, get_statuses, get_values

DIVIDED_OUT = [0.1, 0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.15, 0.16, 0.14, 0.09, 0.05]
RARE = [0.93, 0, 0, 0, 0.005, 0.015, 0.025, 0.025]


def compute_truth(fractions):
    precursors = np.array(fractions) / 2.0 ** np.arange(len(fractions))
    precursors /= precursors.sum()
    return {
        "fraction_dye_low": 1 - fractions[0],
        "fraction_divided": 1 - precursors[0],
        "mean_division": precursors @ np.arange(len(fractions)),
    }


def get_indices(result, file):
    return result.indices[result.indices["file"] == file].set_index("statistic")


def assert_covers(result, file, fractions):
    indices = get_indices(result, file)
    for name, expected in compute_truth(fractions).items():
        assert indices.loc[name, "lower"] <= expected <= indices.loc[name, "upper"], name


def add_control(plate, **options):
    return plate.add_well(plate.draw_dye([1], **options), 120, "resting", role="undivided")


def draw_unlabelled(plate, count, median=60):
    return plate.rng.lognormal(np.log(median), 0.45, count) + plate.rng.normal(0, 40, count)


@pytest.mark.parametrize("median", [60, 300])  # the second is autofluorescent, or has taken up dye
@pytest.mark.parametrize("count", [450, 4000, 16_000])
def test_unlabelled_cells_are_left_out_of_fractions_and_cell_numbers(plate, count, median):
    add_control(plate)
    dye = np.append(plate.draw_dye(FIVE_PEAKS), draw_unlabelled(plate, count, median))
    file = plate.add_well(dye, 120, total_cells=10 * len(dye))
    result = plate.count_wells()
    assert compute_error(result, FIVE_PEAKS, 120) < 0.02
    assert_covers(result, file, FIVE_PEAKS)
    assert result.counts["count"].sum() == pytest.approx(40_000, rel=0.03)
    assert result.wells["unlabelled"][1] == pytest.approx(count / len(dye), abs=0.01)
    assert result.probabilities(file).iloc[4000:].sum(axis=1).mean() < 0.02
    assert get_values(result, "count.unstained_events")["files"] == [file]
    assert not result.verdict.select("cohort.large_last_generation")


@pytest.mark.parametrize("evidence", ["tube", "well"])
def test_other_wells_locate_the_unlabelled_cells_of_a_suppressed_well(plate, evidence):
    add_control(plate)
    if evidence == "tube":
        plate.add_well(draw_unlabelled(plate, 3000, 400), None, "Treg", role="unlabelled")
    else:
        dye = np.append(plate.draw_dye(FIVE_PEAKS), draw_unlabelled(plate, 1500, 400))
        plate.add_well(dye, 120, "weak")
    dye = np.append(plate.draw_dye([0.96, 0.03, 0.01]), draw_unlabelled(plate, 4000, 400))
    file = plate.add_well(dye, 120)
    estimate = get_indices(plate.count_wells(), file)["estimate"]["fraction_dye_low"]
    assert estimate == pytest.approx(0.04, abs=0.02)


@pytest.mark.parametrize(
    "fractions", [DIVIDED_OUT, RARE, [0.6, 0.1, 0.04, 0.005, 0.015, 0.06, 0.1, 0.08]]
)
def test_late_generations_are_not_taken_for_unlabelled_cells(plate, fractions):
    add_control(plate)
    file = plate.add_well(plate.draw_dye(fractions), 120)
    result = plate.count_wells()
    assert result.wells["unlabelled"][1] == 0
    assert_covers(result, file, fractions)


def test_interval_allows_for_unlabelled_cells_under_late_generations(plate):
    add_control(plate)
    dye = np.append(plate.draw_dye(DIVIDED_OUT), draw_unlabelled(plate, 4000))
    file = plate.add_well(dye, 120)
    result = plate.count_wells()
    assert_covers(result, file, DIVIDED_OUT)
    assert get_statuses(result)[1] == "approximate"


def test_interval_allows_for_responders_that_all_reached_the_background(plate):
    add_control(plate)
    file = plate.add_well(np.append(plate.draw_dye([1]), draw_unlabelled(plate, 1000)), 120)
    dye_low = get_indices(plate.count_wells(), file).loc["fraction_dye_low"]
    assert dye_low["lower"] < 0.01 and dye_low["upper"] > 0.2


@pytest.mark.parametrize("role", ["", "unlabelled"])
def test_tube_without_dye_has_no_counts(plate, role):
    add_control(plate)
    plate.add_well(plate.draw_dye(FIVE_PEAKS), 120)
    file = plate.add_well(draw_unlabelled(plate, 4000), 120, "blank", role=role)
    result = plate.count_wells()
    assert get_statuses(result) == ["ok", "ok", "unlabelled"]
    assert get_indices(result, file).empty


def test_unresolved_peaks_give_only_the_dye_low_fraction(plate):
    add_control(plate, width=0.38)
    file = plate.add_well(plate.draw_dye(FIVE_PEAKS, top=47_000, width=0.38), 120)
    result = plate.count_wells()
    indices = get_indices(result, file).dropna(subset="estimate")
    assert list(indices.index) == ["fraction_dye_low"]
    assert indices["lower"].item() < 0.85 < indices["upper"].item() < 0.93
    assert list(get_values(result, "count.dye_low_only")["fractions"]) == ["a"]
    assert result.wells["peak_cv"][0] == pytest.approx(0.39, abs=0.04)
    assert_covers(result.recount(insist=True), file, FIVE_PEAKS)


def test_control_of_another_harvest_gives_no_dye_low_fraction(plate):
    plate.add_well(plate.draw_dye([1], width=0.38), 0, role="undivided")
    file = plate.add_well(plate.draw_dye(FIVE_PEAKS, top=30_000, width=0.38), 120)
    assert get_indices(plate.count_wells(), file).empty


def test_low_last_generation_does_not_bias_the_indices(plate):
    add_control(plate)
    file = plate.add_well(plate.draw_dye(FIVE_PEAKS), 120)
    indices = get_indices(plate.count_wells(last_generation=1), file)["estimate"]
    assert indices["fraction_divided"] == pytest.approx(0.58, abs=0.02)


def test_misfit_is_larger_off_the_halving_peaks(plate):
    add_control(plate)
    plate.add_well(plate.draw_dye(FIVE_PEAKS), 120)
    stray = plate.draw_dye([1], top=17_500, events=700, width=0.03)
    plate.add_well(np.append(plate.draw_dye(FIVE_PEAKS), stray), 120, "b")
    misfits = plate.count_wells().wells["misfit"]
    assert misfits[1] < 0.02 and misfits[2] > 0.05


@pytest.mark.parametrize(
    ("name", "dye", "tolerance"), [("suppression", "CTV", 0.025), ("unresolved", "CFSE", 0.05)]
)
def test_shared_plates_match_their_truth(shared, name, dye, tolerance):
    directory = shared / "faults/assays"
    result = lf.count(directory / name / "samples.csv", dye, jobs=1)
    actual = result.indices.pivot(index="file", columns="statistic", values="estimate")
    expected = pd.read_csv(directory / f"{name}-truth.csv", index_col="file").loc[actual.index]
    assert len(actual) == len(result.wells)
    np.testing.assert_allclose(
        actual["fraction_dye_low"], expected["fraction_dye_low"], atol=tolerance
    )
    errors = (actual["mean_division"] - expected["mean_division"]).abs()
    assert not (errors > 0.1 * expected["mean_division"] + 0.01).any()


def test_real_well_with_dim_debris_agrees_with_its_replicates(shared):
    sheet = shared / "data/numbering/mr23-13/samples.csv"
    fractions = lf.count(sheet, "Comp-Cell Trace Violet-A", jobs=1).fractions
    harvest = fractions.query("condition == 'stimulated' and time == 48")
    means = (harvest["fraction"] * harvest["group"]).groupby(harvest["replicate"]).sum()
    assert len(means) == 3 and np.ptp(means) < 0.25
