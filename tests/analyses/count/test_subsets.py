"""Subsets by generation, against simulated wells with known fractions."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import lymphofit as lf
from lymphofit.analyses.count.report.subsets import plot_dye_against_marker, plot_subset_fractions
from tests.analyses.count.plates import FIVE_PEAKS, TIME_COURSE, get_values
from tests.assertions import raises_input_error

POSITIVE_FRACTIONS = np.array([0, 0, 0.3, 0.3, 0.9, 0.6, 0.1])
TABLES = {
    "cells": {"channel": "FSC-A", "above": 10},
    "igg1": {"parent": "cells", "channel": "IgG1", "above": 1500},
    "igg1 negative": {"parent": "cells", "channel": "IgG1", "below": 1500},
}
GATES = lf.Gates(TABLES)


def add_marked_well(plate, fractions, time=96, events=8000, columns=(), **options):
    """Add a well with `POSITIVE_FRACTIONS`. Return its events and positives by generation."""
    dye = plate.draw_dye(fractions, events=events, **options)
    sizes = np.round(np.array(fractions) * events).astype(int)
    generations = np.repeat(np.arange(len(sizes)), sizes)
    is_positive = plate.rng.random(len(dye)) < POSITIVE_FRACTIONS[generations]
    marker = np.where(is_positive, 9000, 100) + plate.rng.normal(0, 60, len(dye))
    plate.add_well(dye, time, channels={"IgG1": marker}, **dict(columns))
    return sizes, np.bincount(generations, is_positive)


def count_assay(plate, width=0.14, fractions=FIVE_PEAKS, events=8000, **options):
    add_marked_well(plate, [1], width=width, columns={"condition": "rest", "role": "undivided"})
    truth = add_marked_well(plate, fractions, width=width, events=events)
    result = plate.count_wells(**{"gates": GATES, "subsets": "igg1"} | options)
    return result, result.subsets.query("condition == 'a'"), truth


def test_overlapping_peaks_do_not_bias_their_neighbours(plate):
    _, rows, _ = count_assay(plate, width=0.25, events=60_000)
    assert list(rows["generation"]) == [0, 1, 2, 3, 4]
    assert rows["estimate"].to_numpy() == pytest.approx(POSITIVE_FRACTIONS[:5], abs=0.02)
    assert rows["upper"].iloc[1] < 0.015  # weighting by probability would give about 0.04


def test_separate_peaks_have_wilson_intervals(plate):
    fractions = [0.5, 0.005, 0.005, 0.2, 0.29]
    _, rows, (sizes, positives) = count_assay(plate, width=0.06, fractions=fractions, events=4000)
    pairs = zip(positives.astype(int), sizes, strict=True)
    expected = [binomtest(*pair).proportion_ci(method="wilson") for pair in pairs]
    assert rows[["lower", "upper"]].to_numpy() == pytest.approx(np.array(expected), abs=0.005)


def test_pooled_generation_has_the_mean_of_its_members(plate):
    _, rows, (sizes, positives) = count_assay(plate, width=0.22, last_generation=3)
    expected = [*(positives / sizes)[:3], positives[3:].sum() / sizes[3:].sum()]
    assert rows["estimate"].to_numpy() == pytest.approx(expected, abs=0.02)


def test_empty_generations_have_no_row(plate):
    result, rows, _ = count_assay(plate)
    assert list(result.subsets.query("condition == 'rest'")["generation"]) == [0]
    assert set(rows["population"]) == {"cells"}  # the parent, although another leaf gate exists


def test_verdict_quotes_the_first_and_last_generation(plate):
    result, *_ = count_assay(plate)
    points = np.array(get_values(result, "count.subset_range")["points"])
    assert points[:, :2] == pytest.approx(np.array([[0, 0], [4, 0.9]]), abs=0.03)


def test_boolean_subset_and_empty_well_reach_the_report(plate):
    plate.add_well(plate.draw_dye([1]), 96, "empty", {"IgG1": 100.5, "FSC-A": 1.5})
    gates = lf.Gates(TABLES | {"other": {"parent": "cells", "not_inside": ["igg1"]}})
    result, rows, _ = count_assay(plate, gates=gates, subsets="other")
    assert rows["estimate"].to_numpy() == pytest.approx(1 - POSITIVE_FRACTIONS[:5], abs=0.03)
    (figure,) = plot_dye_against_marker(result)
    assert b"IgG1" in figure.render("svg")


def test_unlabelled_events_are_in_no_generation(plate):
    for fractions, role in [([1], "undivided"), (FIVE_PEAKS, "")]:
        dye = np.append(plate.draw_dye(fractions), plate.rng.normal(60, 40, 3000))
        marker = np.repeat([100.5, 9000.5], [4000, 3000])
        plate.add_well(dye, 96, role or "a", {"IgG1": marker}, role=role)
    rows = plate.count_wells(gates=GATES, subsets="igg1").subsets
    assert rows["events"].sum() == pytest.approx(8000, rel=0.02)
    assert rows["estimate"].max() < 0.01


def test_interval_allows_for_late_generations_among_unlabelled_events(plate):
    for fractions, role in [([1], "undivided"), ([0.1, 0.05, 0.05, 0.1, 0.15, 0.2, 0.2, 0.15], "")]:
        dye = plate.draw_dye(fractions, top=8000, events=20_000, width=0.22)
        marker = np.append(
            plate.rng.choice([100.5, 9000.5], len(dye), p=[0.7, 0.3]), [9000.5] * 15_000
        )
        dye = np.append(dye, plate.rng.normal(60, 40, 15_000))
        plate.add_well(dye, 96, role or "a", {"IgG1": marker}, role=role)
    last = plate.count_wells(gates=GATES, subsets="igg1").subsets.iloc[-1]
    assert last["generation"] >= 5
    assert last["lower"] < 0.3 < last["upper"]


def test_control_without_the_marker_still_numbers_the_wells(plate):
    control = plate.add_well(plate.draw_dye([1]), 96, "rest", role="undivided")
    add_marked_well(plate, FIVE_PEAKS)
    result = plate.count_wells(gates=GATES, subsets=["igg1", "igg1 negative"])
    assert list(result.wells["verdict"]) == ["ok", "ok"]
    assert [item.values["files"] for item in result.verdict.select("count.subset_missing")] == [
        [control]
    ] * 2
    totals = result.subsets.groupby("generation")["estimate"].sum()
    assert totals.to_numpy() == pytest.approx(np.ones(5), abs=1e-3)


def test_settings_file_and_recount_keep_the_subsets(plate, tmp_path):
    result, *_ = count_assay(plate)
    (tmp_path / "settings.toml").write_bytes(result.settings.toml())
    repeated = plate.count_wells(config=tmp_path / "settings.toml", last_generation=2)
    pd.testing.assert_frame_equal(repeated.subsets, result.recount(last_generation=2).subsets)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"subsets": "igg2"}, "unknown_name"),
        ({"subsets": "igg2", "gate": "cells"}, "unknown_name"),
        ({"subsets": "cells", "gate": "igg1"}, "gating.not_a_subset"),
        ({"gates": None}, "count.no_gates"),
    ],
)
def test_invalid_subsets_are_rejected(plate, options, code):
    with raises_input_error(code):
        count_assay(plate, **options)


def test_subset_counts_are_a_named_group_for_fit(plate, tmp_path):
    expected = {}
    for time, fractions in TIME_COURSE.items():
        for _ in range(2):
            sizes, positives = add_marked_well(
                plate,
                fractions,
                time,
                events=3000,
                columns={"total_cells": 30_000 + len(plate.rows)},
            )
            expected.setdefault(time, []).append(positives.sum() / sizes.sum() * 30_000)
    gates = lf.Gates({"G1": {"channel": "IgG1", "above": 1500}})  # FUCCI's name, not a generation
    lf.count_report(plate.count_wells(gates=gates, subsets="G1")).save(tmp_path / "out")
    counts = lf.read_counts(tmp_path / "out/subset_counts.csv")
    assert set(counts["group"]) == {"G1 subset"}
    assert list(counts["count"]) == pytest.approx(np.ravel([*expected.values()]), abs=60)

    @lf.response_model(lf.Parameter("level", (1, 1e6), "cells", "Positive cells"))
    def predict_level(times, level):
        return {"G1 subset": np.full(len(times), level)}

    late = lf.fit(counts[counts["time"] >= 72], predict_level, jobs=1)
    assert late.values()["level"] == pytest.approx(np.mean([expected[72], expected[96]]), rel=0.1)


def test_figures_show_the_fractions_and_the_threshold(plate):
    result, rows, _ = count_assay(plate)
    (figure,) = plot_subset_fractions(result, series={"a": "IL-4"})
    (data,) = figure.chart["data"]["values"]
    assert data["y"] == pytest.approx(100 * rows["estimate"].to_numpy(), abs=0.01)
    (figure,) = plot_dye_against_marker(result, titles={1: "IL-4"})
    assert all(text in figure.render("svg").decode() for text in ("IL-4", "IgG1", "of 8,000"))
    assert result.assessed_wells[1].subsets["igg1"].sample.thresholds == (1500,)


def test_switching_plate_matches_its_truth(shared):
    directory = shared / "faults/assays/switching"
    result = lf.count(
        directory / "samples.csv", "CTV", gates=directory / "gates.toml", subsets="igg1"
    )
    truth = pd.read_csv(shared / "faults/assays/switching-truth.csv")
    rows = result.subsets.merge(truth, on=["file", "generation"])
    assert len(rows) == len(truth)
    assert rows["estimate"].to_numpy() == pytest.approx(rows["fraction"], abs=0.03)
