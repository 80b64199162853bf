"""End-to-end counts of event files, through the library and the command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lymphofit as lf
from lymphofit.analyses.count.report.page import count_report
from lymphofit.analyses.count.report.peaks import plot_well
from lymphofit.analyses.simulate.events import raw_experiment
from lymphofit.labels import Setting, format_cli_label
from tests.analyses.count.plates import (
    TIME_COURSE,
    compute_course_error,
    get_statuses,
    get_values,
)

WELL_COLUMNS = ["condition", "time", "replicate"]
V1_DIRECTORY = Path(__file__).parents[2] / "fixtures/v1"


@pytest.fixture
def directory(raw_directory, tmp_path):
    return Path(shutil.copytree(raw_directory, tmp_path / "raw"))


def count_directory(directory, **options):
    return lf.count(directory / "samples.csv", "CTV", gates=directory / "gates.toml", **options)


def edit_sheet(directory, transform):
    transform(pd.read_csv(directory / "samples.csv")).to_csv(directory / "samples.csv", index=False)


def compute_errors(result, true_counts):
    """Return the relative error of each well's total, and its fraction of misassigned cells."""
    merged = true_counts.merge(result.counts, on=[*WELL_COLUMNS, "group"], suffixes=("", "_actual"))
    assert len(merged) == len(true_counts)
    expected, actual = (
        merged[name].to_numpy().reshape(-1, 7) for name in ("count", "count_actual")
    )
    fractions = [cells / cells.sum(axis=1, keepdims=True) for cells in (expected, actual)]
    return actual.sum(axis=1) / expected.sum(axis=1) - 1, np.abs(fractions[0] - fractions[1]).sum(
        axis=1
    ) / 2


@pytest.mark.parametrize(
    ("gain", "width", "autofluorescence"), [(1, 0.15, 0.002), (40, 0.1, 0), (0.02, 0.2, 0.005)]
)
def test_raw_files_recover_the_true_counts(true_counts, tmp_path, gain, width, autofluorescence):
    files = raw_experiment(
        true_counts, gain=gain, peak_width=width, autofluorescence=autofluorescence
    )
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    total_errors, misassigned = compute_errors(
        count_directory(tmp_path, last_generation=6), true_counts
    )
    assert np.abs(total_errors).mean() < 0.025
    assert misassigned.max() < 0.05


def test_simulation_is_seeded_labelled_and_adds_a_missing_control(true_counts):
    late = true_counts.query("time == 72")
    files = raw_experiment(late, seed=3)
    assert files == raw_experiment(late, seed=3) != raw_experiment(late, seed=4)
    assert all(b"simulated" in content.lower() for content in files.values())
    assert files["samples.csv"].count(b"undivided") == 1


def test_simulation_gives_similar_conditions_distinct_files():
    cells = pd.DataFrame({"condition": ["IL-2", "il 2"], "time": 0, "group": 0, "count": 50})
    assert len({name.casefold() for name in raw_experiment(cells)}) == 4


def test_counts_do_not_depend_on_jobs(raw_directory):
    pd.testing.assert_frame_equal(
        count_directory(raw_directory, jobs=1).counts, count_directory(raw_directory, jobs=2).counts
    )


def test_events_are_not_cells_without_whole_wells(directory):
    edit_sheet(directory, lambda sheet: sheet.drop(columns="beads_added"))
    result = count_directory(directory)
    assert result.counts.empty and len(result.fractions) == 70
    assert get_values(result, "count.no_total")["cause"] == "no_amounts"
    assert "counts.csv" not in count_report(result).files
    assert "total_cohort" not in result.cohort.wells
    whole = count_directory(directory, whole_wells=True)
    np.testing.assert_allclose(
        whole.counts.groupby(WELL_COLUMNS)["count"].sum(), whole.wells["events"], rtol=1e-5
    )


def test_ungated_events_are_reported(raw_directory):
    assert "count.ungated" in lf.count(raw_directory / "samples.csv", "CTV").verdict.codes
    assert "count.ungated" not in count_directory(raw_directory).verdict.codes


def test_sheet_supplies_beads_counted(plate):
    plate.add_well(plate.draw_dye([1], events=3000), 0, beads_added=10_000, beads_counted=2500)
    plate.add_well(plate.draw_dye([1], events=3000), 0, beads_added=10_000)
    result = plate.count_wells()
    assert result.counts["count"].tolist() == [12_000, 0]
    assert get_values(result, "count.no_total") == {
        "files": ["well1.csv"],
        "cause": "no_bead_count",
    }


def test_command_output_is_readable_by_fit_and_repeats_the_run(
    run, raw_directory, true_counts, tmp_path
):
    first, second = tmp_path / "first", tmp_path / "again"
    position = "simulated_IL-2_72h_r1.fcs=44000"
    options = "--dye", "CTV", "--gates", raw_directory / "gates.toml", "--generation0", position
    outcome = run("count", raw_directory / "samples.csv", *options, "--out", first)
    assert outcome.code == 0
    counts = lf.read_counts(first / "counts.csv")
    np.testing.assert_allclose(counts["count"], true_counts["count"], rtol=0.1, atol=150)
    assert list(pd.read_csv(first / "fractions.csv")) == [*WELL_COLUMNS, "group", "fraction"]
    for name in ("counts.csv", "fractions.csv"):
        assert set(pd.read_csv(first / name)["group"]) == {*"012345", "6+"}
    result = count_directory(raw_directory)
    for table in (result.counts, result.fractions):
        assert table["group"].max() == 6
        assert lf.read_experiment(table).pooled == set(table["condition"])
    saved = json.loads((first / "result.json").read_text(encoding="utf-8"))
    assert list(saved["settings"]["generation0"].values()) == [44_000]
    findings = {finding["code"]: finding for finding in saved["verdict"]["findings"]}
    well_count = findings["count.well_count"]
    assert well_count["values"] == {"counted": 10, "total": 10, "last_generation": 6}
    assert well_count["text"] in outcome.out

    run(
        "count", raw_directory / "samples.csv", "--config", first / "settings.toml", "--out", second
    )
    for name in ("counts.csv", "settings.toml", "wells.csv"):
        assert (second / name).read_bytes() == (first / name).read_bytes()


def test_cohort_equals_that_of_the_counts(raw_directory):
    result = count_directory(raw_directory)
    pd.testing.assert_frame_equal(result.cohort.wells, lf.cohort(result.counts).wells, rtol=1e-5)


def test_version_1_sheet_and_settings_still_open(raw_directory, true_counts, tmp_path):
    for number, file in enumerate(sorted(raw_directory.glob("*.fcs")), start=1):
        shutil.copy(file, tmp_path / f"well{number}.fcs")
    shutil.copy(V1_DIRECTORY / "samples.csv", tmp_path)
    result = lf.count(tmp_path / "samples.csv", config=V1_DIRECTORY / "count-settings.toml")
    total_errors, misassigned = compute_errors(result, true_counts)
    assert np.abs(total_errors).max() < 0.06 and misassigned.max() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dye", "CFSE"], ".fcs: There is no channel 'CFSE'"),
        ([], "--dye CTV"),
        (["--dye", "CTV", "--gate", "live"], "--gates"),
        (["--dye", "CTV", "--last-generation", 0], "last_generation"),
        (["--dye", "CTV", "--generation0", "bright"], "not a number"),
        (["--dye", "CTV", "--generation0", "nan"], "generation0"),
        (["--dye", "CTV", "--generation0", "x.fcs=5"], "no file in the sheet named 'x.fcs'"),
    ],
)
def test_invalid_option_is_reported(run, raw_directory, options, message):
    outcome = run("count", raw_directory / "samples.csv", *options)
    assert outcome.code == 2 and message in outcome.err


def test_empty_bead_gate_is_reported(directory):
    file = directory / "simulated_IL-2_24h_r1.fcs"
    events = lf.read_events(file)
    cells = events.data[events["SSC-A"] < 100_000].set_axis(["FSC-A", "SSC-A", "CTV", "PI"], axis=1)
    cells.to_csv(directory / "no-beads.csv", index=False)
    edit_sheet(directory, lambda sheet: sheet.replace(file.name, "no-beads.csv"))
    result = count_directory(directory)
    assert get_values(result, "count.no_total") == {
        "files": ["no-beads.csv"],
        "cause": "empty_bead_gate",
    }
    assert len(result.counts) == 9 * 7


def test_unreadable_files_are_listed_and_the_rest_counted(plate):
    plate.add_time_course()
    broken_files = [plate.add_well([], 96) for _ in range(5)]
    for file, content in zip(broken_files, [b"", b"", b"", b"", b"FCS3.0 cut short"], strict=True):
        (plate.directory / file).write_bytes(content)
    result = plate.count_wells()
    assert get_statuses(result) == ["ok"] * 5 + ["unreadable"] * 5
    messages = result.verdict.select("count.unreadable")
    assert [file for message in messages for file in message.values["files"]] == broken_files
    assert all(file in str(result) for file in broken_files)
    assert compute_course_error(result) < 0.04
    assert "unreadable" in count_report(result).html()


def test_dilutions_and_volumes_scale_the_cell_counts(plate):
    dye = plate.draw_dye([1], events=3000)
    plate.add_well(dye, 0, total_cells=5000, dilution="1:2")
    plate.add_well(dye, 0, beads_added="10,000", beads_counted=2500, dilution=3)
    plate.add_well(dye, 0, keywords={"vol": 50_000}, volume_ul=200)
    plate.add_well(dye, 0, keywords={"vol": 50}, volume_ul=200)
    result = plate.count_wells()
    np.testing.assert_array_equal(result.wells["cells"], [10_000, 36_000, 12_000, np.nan])
    assert get_values(result, "count.no_total") == {
        "files": ["well3.fcs"],
        "cause": "no_acquired_volume",
    }


def test_sheet_covariates_reach_the_counts(plate):
    for donor, top in [("d1", 50_000), ("d2", 24_000)]:
        plate.add_time_course(
            "IL-2", top, [0, 24], {"donor": donor, "dose": 0, "total_cells": 9000}
        )
        plate.add_time_course(
            "IL-2", top, [48, 72], {"donor": donor, "dose": 5, "total_cells": 9000}
        )
        plate.add_time_course(
            "IL-2", top, [48, 72], {"donor": donor, "dose": 0, "total_cells": 9000}
        )
    result = plate.count_wells()
    covariates = lf.read_experiment(result.counts).covariates
    pairs = sorted(zip(covariates["donor"], covariates["dose"], strict=True))
    assert pairs == [("d1", 0), ("d1", 5), ("d2", 0), ("d2", 5)]
    assert max(compute_course_error(result, name, [48, 72]) for name in covariates.index) < 0.04


def test_report_names_gate_and_matrix_and_headline_gives_the_cohort(raw_directory):
    result = count_directory(raw_directory)
    facts = count_report(result).provenance.facts
    assert "live" in facts["Gate"] and "own" in facts["Compensation"]
    division, survival, _ = result.verdict.conclusions
    actual = division.values["divisions"]["IL-2"], survival.values["fractions"]["IL-2"]
    # At 96 h the precursors are 7.69% of 27,200 cells, and have divided 3.05 times.
    assert actual == pytest.approx((3.05, 0.0769 * 27_200 / 8000), rel=0.05)


def test_channel_values_are_rejected(plate):
    plate.add_well([700, 710, 650], 0)
    (plate.directory / "well0.csv").write_text("CTV,FSC-A\n700,300\n710,280\n650,1023\n")
    with pytest.raises(lf.InputError, match=r"well0\.csv.*channel values"):
        plate.count_wells()


def test_report_plots_every_well_and_escapes_names(plate):
    plate.add_time_course("<script>=1")
    plate.add_well(plate.draw_dye([1], events=3), 120, "<script>=1")
    result = plate.count_wells()
    report = count_report(result)
    assert "<script>=1" not in report.html()
    (figure,) = (figure for figure in report.figures if figure.title.startswith("Wells"))
    svg = figure.render("svg").decode()
    assert all(f"&lt;script&gt;=1 · {time} h · 1" in svg for time in [*TIME_COURSE, 120])
    assert ">6+<" in svg and "too few events" in svg
    assert ">3<" in plot_well(result, 2).render("svg").decode()


def test_command_reports_when_nothing_is_counted(run, plate, tmp_path):
    plate.add_well(plate.draw_dye([0.3, 0.4, 0.3]), 72, total_cells=5000)
    outcome = run("count", plate.write_sheet(), "--dye", "CTV", "--out", tmp_path / "out")
    assert outcome.code == 0 and outcome.out.startswith(plate.count_wells().verdict.headline)
    assert get_values(plate.count_wells(), "count.nothing_counted")["statuses"] == ["unnumbered"]
    assert pd.read_csv(tmp_path / "out/fractions.csv").empty
    assert not (tmp_path / "out/counts.csv").exists()


def test_reasons_name_settings_as_the_interface_does(plate):
    plate.add_well(plate.draw_dye([1]), 0)
    plate.add_well(-plate.draw_dye([1]), 0)
    result = plate.count_wells()
    assert "dye=" in result.wells["reason"][1] and "--dye" not in str(result)
    report = count_report(result, format_cli_label)
    assert b"--dye" in report.files["wells.csv"] and "dye=" not in report.html()


def test_file_errors_name_settings_as_the_interface_does(plate, monkeypatch):
    def read_or_fail(path, **options):
        if path.name == "well1.csv":
            raise lf.InputError("No matrix.", t"Give {Setting('compensate', False)}.")
        return lf.read_events(path, **options)

    plate.add_time_course(times=[0, 24])
    monkeypatch.setattr("lymphofit.dye.wells.read_events", read_or_fail)
    verdict = plate.count_wells().verdict
    assert "compensate=False" in verdict.select("count.unreadable")[0].text
    assert "--no-compensate" in verdict.relabel(format_cli_label).select("count.unreadable")[0].text


def test_sheet_accepts_any_row_order_and_names(plate):
    plate.add_time_course("NA", times=[72, 0, 48, 24], columns={"total_cells": 1000})
    plate.add_well(plate.draw_dye([1], events=3), 96, "NA", replicate="spare")
    result = plate.count_wells()
    assert result.cohort.means["time"].tolist() == [0, 24, 48, 72]
    assert result.cohort.means["total_cells"].tolist() == pytest.approx([1000] * 4)
