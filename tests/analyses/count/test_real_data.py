"""Counts of public data, compared with the authors' gating and with flowFit."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from tests.analyses.count.plates import (
    get_statuses,
)

DYE = "Comp-450_50 (V)-A"


@pytest.fixture(scope="module")
def mr70(shared):
    return lf.count(shared / "data/dye/mr70/samples.csv", DYE, last_generation=8)


def compare_with_published(result, shared):
    """Return fitted less published fractions, for counted wells from 48 h with 500 events."""
    published = pd.read_csv(shared / "reference/mr70_generations.csv", index_col="file")
    wells = result.wells.query("time >= 48 and events >= 500")
    fitted = wells.merge(result.fractions).pivot(index="file", columns="group", values="fraction")
    files = fitted.index.str.replace(r".*[/\\]", "", regex=True)
    return fitted.to_numpy() - published.loc[files].drop(columns="events").to_numpy()


def read_mr70_sheet(shared, query):
    sheet = pd.read_csv(shared / "data/dye/mr70/samples.csv").query(query)
    return sheet.assign(file=[str(shared / "data/dye/mr70" / file) for file in sheet["file"]])


def test_time_course_matches_published_fractions(mr70, shared):
    difference = compare_with_published(mr70, shared)
    assert len(difference) == 27
    assert np.abs(difference).sum(axis=1).mean() / 2 <= 0.08
    assert np.abs(difference @ np.arange(9)).max() <= 0.5


def test_counts_sum_to_the_sheets_totals(mr70, shared):
    totals = mr70.counts.groupby(["condition", "time", "replicate"])["count"].sum()
    expected = pd.read_csv(shared / "data/dye/mr70/samples.csv")["total_cells"]
    np.testing.assert_allclose(totals, expected, rtol=1e-6)


def test_counts_do_not_depend_on_gain(mr70, shared, tmp_path):
    sheet = pd.read_csv(shared / "data/dye/mr70/samples.csv")
    for file in sheet["file"]:
        events = pd.read_csv(
            shared / "data/dye/mr70" / file, usecols=[DYE, "FSC-A", "FSC-H", "SSC-A"]
        )
        (50 * events).to_csv(tmp_path / file, index=False)
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    brighter = lf.count(tmp_path / "samples.csv", DYE, last_generation=8)
    np.testing.assert_allclose(
        brighter.fractions["fraction"], mr70.fractions["fraction"], atol=1e-5
    )


@pytest.mark.parametrize("times", [(0, 72), (0, 96), (24, 96)])
@pytest.mark.parametrize("condition", ["WT", "BaxBakKO"])
def test_two_harvests_are_numbered_like_the_whole_course(shared, times, condition):
    sheet = read_mr70_sheet(shared, f"time in {times} and condition == '{condition}'")
    difference = compare_with_published(lf.count(sheet, DYE, last_generation=8), shared)
    assert len(difference) == 3 * sum(time >= 48 for time in times)
    assert np.abs(difference @ np.arange(9)).max() < 0.3


@pytest.mark.parametrize("condition", ["WT", "BaxBakKO"])
def test_any_subset_of_harvests_is_numbered_correctly_or_withheld(mr70, shared, condition):
    expected = mr70.wells.set_index("file")["generation0"]
    for times in [*combinations(range(0, 145, 24), 2), *combinations(range(0, 145, 48), 3)]:
        harvests = {(condition, time) for time in times}
        wells = tuple(well for well in mr70.assessed_wells if well.sample.harvest in harvests)
        actual = (
            replace(mr70, assessed_wells=wells).recount().wells.set_index("file")["generation0"]
        )
        assert not (np.abs(np.log2(actual / expected)) > 0.6).any(), times


def test_single_late_harvest_is_unnumbered(shared):
    result = lf.count(read_mr70_sheet(shared, "time == 96"), DYE)
    assert set(result.wells["verdict"]) == {"unnumbered"}


def count_single_harvest(shared, control, well, dye, control_time):
    files = [str(shared / "data/dye" / name) for name in (control, well)]
    columns = {"file": files, "time": [control_time, 72], "role": ["undivided", ""]}
    return lf.count(pd.DataFrame(columns), dye, last_generation=7)


@pytest.mark.parametrize("control_time", [0, 72])
def test_single_harvest_matches_flowfit(shared, control_time):
    result = count_single_harvest(
        shared, "quah-undivided.fcs", "quah-cfse.fcs", "FITC-A", control_time
    )
    flowfit = [10.1, 18.5, 19.5, 20.0, 17.1, 10.2, 3.6, 0.8]
    np.testing.assert_allclose(100 * result.fractions["fraction"].tail(8), flowfit, atol=3)
    assert get_statuses(result) == ["ok", "ok"]


def test_poorly_resolved_dye_is_approximate(shared):
    result = count_single_harvest(shared, "quah-undivided.fcs", "quah-cpd.fcs", "APC-A", 72)
    assert result.wells["verdict"][1] == "approximate"


@pytest.mark.parametrize("control_time", [0, 72])
def test_single_fading_peak_is_unresolved(shared, control_time):
    files = "unresolved-day0.fcs", "unresolved-later.fcs"
    result = count_single_harvest(shared, *files, "FITC-A", control_time)
    assert get_statuses(result) == ["unresolved", "unresolved"]
    assert result.fractions.empty


def test_single_harvest_needs_no_time(shared, run, tmp_path):
    control, well = (shared / "data/dye" / name for name in ("quah-undivided.fcs", "quah-cfse.fcs"))
    (tmp_path / "sheet.csv").write_text(f"file,role\n{control},undivided\n{well},stimulated\n")
    outcome = run("count", tmp_path / "sheet.csv", "--dye", "FITC-A", "--out", tmp_path / "out")
    assert outcome.code == 0
    assert "count.assumed_staining" not in (tmp_path / "out/result.json").read_text("utf-8")
    fractions = pd.read_csv(tmp_path / "out/fractions.csv").query("condition == 'sample'")
    np.testing.assert_allclose(100 * fractions["fraction"][:3], [10.1, 18.5, 19.5], atol=3)
    assert fractions["time"].isna().all()
    assert len(pd.read_csv(tmp_path / "out/cohort.csv")) == 2


@pytest.mark.parametrize("time", [None, 72])
def test_untimed_time0_control_does_not_shift_the_generations(shared, time):
    sheet = read_mr70_sheet(shared, "time in (0, 72) and condition == 'WT' and replicate == 1")
    result = lf.count(sheet.assign(time=[None, time], role=["undivided", ""]), DYE)
    assert get_statuses(result) == ["ok", "unnumbered"]


@pytest.mark.parametrize(("ceiling", "counted"), [(55_000, 18), (18_000, 0)])
def test_saturated_detector_does_not_shift_the_generations(shared, tmp_path, ceiling, counted):
    sheet = read_mr70_sheet(shared, "condition == 'BaxBakKO'")
    copies = [str(tmp_path / f"{row}.csv") for row in sheet.index]
    for file, copy in zip(sheet["file"], copies, strict=True):
        pd.read_csv(file, usecols=[DYE]).clip(upper=ceiling).to_csv(copy, index=False)
    result = lf.count(sheet.assign(file=copies), DYE, last_generation=8)
    assert len(result.fractions) == 9 * counted
    assert "count.off_scale" in result.verdict.codes
    merged = result.fractions.merge(
        lf.count(sheet, DYE, last_generation=8).fractions, on=["time", "replicate", "group"]
    )
    np.testing.assert_allclose(merged["fraction_x"], merged["fraction_y"], atol=0.05)
