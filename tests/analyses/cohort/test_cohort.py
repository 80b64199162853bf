import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.analyses.cohort.report import cohort_report
from lymphofit.counts.cohorts import STATISTICS
from tests.assertions import raises_input_error


def build_counts(wells):
    """Return a tidy table from (time, cells per generation) pairs."""
    rows = [
        (time, replicate, generation, count)
        for replicate, (time, cells) in enumerate(wells)
        for generation, count in enumerate(cells)
    ]
    return pd.DataFrame(rows, columns=["time", "replicate", "generation", "count"])


def test_statistics_match_a_worked_example():
    # 100 precursors: 40 undivided, 30 divided once, 20 twice and 10 three times.
    well = lf.cohort(build_counts([(72, [40, 60, 80, 80])])).wells.iloc[0]
    assert dict(well[list(STATISTICS)]) == pytest.approx(
        {
            "total_cells": 260,
            "total_cohort": 100,
            "mean_division": 1,
            "mean_division_responders": 100 / 60,
            "fraction_divided": 0.6,
            "fold_expansion": 2.6,
            "fold_expansion_responders": 220 / 60,
        }
    )


@given(st.lists(st.integers(0, 12), min_size=1, max_size=30))
def test_precursors_are_recovered_from_their_progeny(divisions):
    cells = np.bincount(divisions, weights=2.0 ** np.array(divisions))
    well = lf.cohort(build_counts([(48, cells)])).wells.iloc[0]
    assert well["total_cohort"] == len(divisions)
    assert well["mean_division"] == pytest.approx(np.mean(divisions))
    assert well["fraction_divided"] == pytest.approx(np.mean(np.array(divisions) > 0))


def build_regular_course(times, destiny):
    """Return counts whose precursors first divide uniformly in 30–42 h, then every 12 h."""
    first = np.linspace(30, 42, 1200, endpoint=False) + 0.005
    divisions = [np.clip(1 + (time - first) // 12, 0, destiny).astype(int) for time in times]
    cells = [np.bincount(numbers, 2.0**numbers, minlength=12) for numbers in divisions]
    return build_counts(zip(times, cells, strict=True))


def test_trend_recovers_first_division_cycle_and_destiny():
    trend = lf.cohort(
        build_regular_course([0, 20, 40, 55, 70, 90, 110, 130], destiny=4)
    ).trends.iloc[0]
    assert list(trend[1:]) == pytest.approx([36, 12, 4], rel=0.001)


def test_destiny_is_nan_without_a_plateau():
    trend = lf.cohort(build_regular_course([0, 40, 55, 70, 90], destiny=10)).trends.iloc[0]
    assert trend["division_time"] == pytest.approx(12, rel=0.001)
    assert np.isnan(trend["destiny"])


def test_large_last_generation_is_reported():
    verdict = lf.cohort(build_counts([(72, [10, 40, 50])])).verdict
    assert verdict.select("cohort.large_last_generation")[0].values["fraction"] == 0.5
    assert lf.cohort(build_counts([(72, [50, 49, 1])])).verdict.level == "good"


def test_incomplete_well_is_excluded_and_empty_well_has_no_mean():
    result = lf.cohort(build_counts([(48, [10, 20, 0]), (48, [10, None, 0]), (96, [0, 0, 0])]))
    assert result.wells["total_cohort"].tolist() == [20, 0]
    assert result.wells["mean_division"].isna().tolist() == [False, True]
    assert result.verdict.select("cohort.incomplete_wells")[0].values == {"count": 1}


def test_named_groups_are_not_generations():
    counts = pd.DataFrame({"time": 24, "group": [0, 1, "dead"], "count": [10, 20, 500]})
    assert lf.cohort(counts).wells["total_cells"].tolist() == [30]
    with raises_input_error("cohort.no_generations"):
        lf.cohort(counts.tail(1))


@pytest.mark.parametrize("times", [[72], [0, 40, 55, 70, 90]])
def test_every_figure_renders_and_gives_its_formula(times):
    for figure in cohort_report(lf.cohort(build_regular_course(times, destiny=3))).figures:
        assert b"<svg" in figure.render("svg")
        assert " = Σ" in figure.caption


def test_command_writes_tables_and_formulas(run, tmp_path):
    build_regular_course([0, 40, 55, 70, 90], destiny=10).to_csv(
        tmp_path / "counts.csv", index=False
    )
    outcome = run("cohort", tmp_path / "counts.csv", "--out", tmp_path / "out")
    (message,) = lf.cohort(tmp_path / "counts.csv").verdict.select("cohort.division_time")
    assert message.values == {"hours": [12]} and message.text in outcome.out
    assert pd.read_csv(tmp_path / "out/cohort.csv")["total_cohort"].tolist() == [1200] * 5
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(statistic.formula in page for statistic in STATISTICS.values())


def test_incomplete_well_is_excluded_without_replicates():
    incomplete = (72, [40, np.nan, 80])
    assert list(lf.cohort(build_counts([(48, [90, 20]), incomplete])).wells["time"]) == [48]
    with raises_input_error("cohort.no_complete_well"):
        lf.cohort(build_counts([incomplete]))
