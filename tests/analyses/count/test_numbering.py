"""Generations are numbered correctly, or the well is flagged."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lymphofit as lf
from lymphofit.analyses.count.messages import format_candidate
from tests.analyses.count.plates import (
    FIVE_PEAKS,
    TIME_COURSE,
    compute_error,
    get_statuses,
    get_values,
)

REMNANT = [0.04, 0.02, 0.08, 0.2, 0.36, 0.3]


def add_aggregates(plate, dye, rate):
    sizes = plate.rng.geometric(1 - rate, len(dye))
    return np.add.reduceat(plate.rng.choice(dye, sizes.sum()), np.cumsum(sizes) - sizes)


@pytest.mark.parametrize("rate", [0.08, 0.2])
def test_aggregates_are_not_generation0(plate, rate):
    for time, top in [(24, 35_000), (48, 30_000), (72, 27_000)]:
        plate.add_well(add_aggregates(plate, plate.draw_dye(TIME_COURSE[time], top), rate), time)
    result = plate.count_wells()
    assert get_statuses(result) == ["ok"] * 3
    np.testing.assert_allclose(result.wells["generation0"], [35_000, 30_000, 27_000], rtol=0.15)


@pytest.mark.parametrize(("width", "undivided"), [(1.5, 1), (1.0, 0.2)])
def test_pulse_width_separates_doublets_from_undivided_cells(plate, width, undivided):
    dye = plate.draw_dye([0.2, 0.8] if undivided == 1 else [0.2, 0.72, 0.08])
    pulse = np.where(dye > 36_000, width, 1) * plate.rng.normal(70_000, 4_000, len(dye))
    plate.add_well(dye, 24, channels={"SSC-A": 900.5, "FSC-W": pulse})
    result = plate.count_wells()
    assert result.fractions["fraction"][0] == pytest.approx(undivided, abs=0.05)


def test_generation0_does_not_brighten_over_time(plate):
    plate.add_well(plate.draw_dye([1], 40_000), 24, "resting", role="undivided")
    for time, top in [(24, 38_000), (48, 31_000), (72, 23_000), (96, 20_000)]:
        plate.add_well(add_aggregates(plate, plate.draw_dye(TIME_COURSE[time], top), 0.18), time)
    positions = plate.count_wells().wells["generation0"].dropna()
    assert len(positions) >= 3 and (positions[1:] < 1.1 * positions.shift()[1:]).all()


def test_first_day_division_is_flagged_as_an_assumption(plate):
    plate.add_well(plate.draw_dye([0.55, 0.4, 0.05]), 24)
    plate.add_well(plate.draw_dye([0.04, 0.25, 0.45, 0.26], 35_000), 48)
    result = plate.count_wells()
    assert get_statuses(result) == ["approximate"] * 2
    assert compute_error(result, [0.04, 0.25, 0.45, 0.26], 48) < 0.03
    assert "count.assumed_generation0" in result.verdict.codes


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(voltage=st.integers(390, 510), power=st.sampled_from([1, 6.5, 7.5, 8.5]))
def test_voltage_change_does_not_shift_the_generations(plate, voltage, power):
    plate.rows.clear()
    for time, fractions in (TIME_COURSE | {72: REMNANT}).items():
        volts = voltage if time >= 72 else 450
        top = 50_000 * (0.7 if time else 1) * np.exp(-time / 250)
        plate.add_well(
            plate.draw_dye(fractions, top) * (volts / 450) ** power, time, keywords={"p1v": volts}
        )
    result = plate.count_wells(last_generation=6)
    assert get_statuses(result)[:3] == ["ok"] * 3
    if result.assessed_wells[3].is_counted:
        assert compute_error(result, REMNANT, 72) < 0.06
    assert abs(voltage - 450) < 10 or "count.voltage_change" in result.verdict.codes


def test_acquisition_date_reveals_a_time0_control(plate):
    def count_with_control_on(day):
        plate.rows.clear()
        timestamp = {"btim": "10:00:00", "date": "07-MAR-2025"}
        control = {"role": "undivided", "keywords": timestamp | {"date": f"{day}-MAR-2025"}}
        plate.add_well(plate.draw_dye([1], 100_000), 96, "resting", **control)
        plate.add_well(plate.draw_dye([0.01, 0.08, 0.25, 0.4, 0.26]), 96, keywords=timestamp)
        return plate.count_wells()

    assert get_statuses(count_with_control_on("07")) == ["ok", "ok"]
    assert get_statuses(result := count_with_control_on("03")) == ["ok", "unnumbered"]
    assert get_values(result, "count.misdated")["delays"] == [("well0.fcs", -96)]


@pytest.mark.parametrize(("name", "status"), [("unstimulated", "ok"), ("ctl", "unnumbered")])
def test_untimed_control_is_trusted_only_if_unstimulated(plate, name, status):
    plate.add_well(plate.draw_dye([1]), None, name, role="undivided")
    plate.add_well(plate.draw_dye([0.003, 0.03, 0.1, 0.3, 0.367, 0.2]), None)
    result = plate.count_wells()
    assert get_statuses(result) == ["ok", status]
    assert ("count.untimed_control" in result.verdict.codes) == (status != "ok")


def test_remnant_contradicts_a_control(plate):
    plate.add_well(plate.draw_dye([1], 100_000), 96, "resting", role="undivided")
    file = plate.add_well(plate.draw_dye(REMNANT), 96)
    result = plate.count_wells()
    assert get_statuses(result) == ["ok", "unnumbered"]
    assert np.isclose(result.candidates(file)["generation0"], 50_000, rtol=0.1).any()


def test_unrecorded_gain_loss_is_detected_by_the_remnant(plate):
    plate.add_time_course(times=[0, 24, 48])
    plate.add_well(plate.draw_dye(REMNANT, 26_000) / 2, 72)
    result = plate.count_wells()
    assert get_statuses(result)[3] == "unnumbered" or compute_error(result, REMNANT, 72) < 0.05


def test_broad_peak_with_few_events_is_unresolved(plate):
    plate.add_time_course(times=[0, 48], width=0.22)
    plate.add_well(plate.draw_dye([1], 31_000, events=40, width=0.29), 24)
    assert get_statuses(plate.count_wells())[-1] == "unresolved"


def test_candidates_give_their_consequences_and_recommend_none(plate):
    file = plate.add_well(plate.draw_dye(FIVE_PEAKS), 72)
    result = plate.count_wells()
    candidates = result.candidates(file).set_index("generation0")
    precursors = np.array(FIVE_PEAKS) / 2.0 ** np.arange(5)
    brightest, above = (candidates.iloc[np.argmin(abs(candidates.index - x))] for x in (5e4, 1e5))
    assert brightest["never_divided"] == pytest.approx(precursors[0] / precursors.sum(), abs=0.02)
    assert above["never_divided"] == pytest.approx(0, abs=0.005)
    assert above["meaning"] == format_candidate(0)
    assert not candidates["chosen"].any()
    assert brightest["meaning"] in str(result) and f"{file}=" not in str(result)
    svg = lf.count_report(result).figures[0].render("svg").decode()
    assert svg.count(">Generation 0 at") == 2


@pytest.fixture
def count_replicates(plate):
    """Count three wells at 72 h with their control, the last of them `dimmer` times dimmer."""

    def count_plate(dimmer, **options):
        plate.rows.clear()
        plate.add_well(plate.draw_dye([1]), 72, "resting", role="undivided")
        for top in (50_000, 50_000, 50_000 / dimmer):
            plate.add_well(plate.draw_dye([0.02, 0.1, 0.3, 0.4, 0.18], top), 72)
        return plate.count_wells(**options)

    return count_plate


@pytest.mark.parametrize("dimmer", [0.5, 2])
def test_override_of_a_replicate_outlier_changes_no_other_well(count_replicates, dimmer):
    result = count_replicates(dimmer)
    assert get_statuses(result) == ["ok", "ok", "ok", "unnumbered"]
    corrected = result.recount(generation0={"well3.csv": 50_000 / dimmer})
    assert list(corrected.changes()["file"]) == ["well3.csv"]
    divisions = corrected.indices.query("condition == 'a' and statistic == 'mean_division'")
    assert divisions["estimate"].std() < 0.1


def test_override_reports_every_other_changed_well(count_replicates):
    result = count_replicates(1, generation0={"well3.csv": 100_000})
    changes = result.changes()
    assert list(changes["file"]) == ["well1.csv", "well2.csv", "well3.csv"]
    np.testing.assert_allclose(changes["after"] - changes["before"], 1, atol=0.05)
    shifts = dict(get_values(result, "count.override_renumbered")["shifts"])
    assert shifts == pytest.approx({"well1.csv": 1, "well2.csv": 1}, abs=0.05)
    assert get_values(result, "count.override_too_bright")["files"] == ["well3.csv"]
    isolated = result.recount(generation0={}, generation0_alone={"well3.csv": 100_000})
    assert list(isolated.changes()["file"]) == ["well3.csv"]
    assert "count.overrides" not in isolated.recount(generation0_alone={}).verdict.codes


def test_insist_counts_and_flags_barely_separate_peaks(plate):
    plate.add_well(plate.draw_dye([1], width=0.32), 72, "resting", role="undivided")
    plate.add_well(plate.draw_dye(FIVE_PEAKS, width=0.32, events=20_000), 72)
    result = plate.count_wells()
    assert get_statuses(result)[1] == "unresolved" and "count.wide_peaks" in result.verdict.codes
    insisted = result.recount(insist=True)
    assert get_statuses(insisted)[1] == "insisted"
    assert compute_error(insisted, FIVE_PEAKS, 72) < 0.08


def compute_mean_generations(result):
    counted = result.wells.merge(result.fractions)
    return (counted["group"] * counted["fraction"]).groupby(counted["file"]).sum()


def test_small_progenitor_wells_match_published_generations(shared):
    errors = []
    for name, dye in [("TT21-CF", "CFSE"), ("TT21-Vi", "CTV"), ("TT23-CV", "CFSE")]:
        directory = shared / "data/numbering/progenitors" / name
        result = lf.count(directory / "samples.csv", dye)
        for file, actual in compute_mean_generations(result).items():
            labels = pd.read_csv(directory / file)["Generation"].clip(upper=result.last_generation)
            errors.append(abs(actual - labels.mean()))
    assert len(errors) >= 8 and max(errors) < 0.6 and np.median(errors) < 0.05


@pytest.mark.parametrize("sheet", ["samples-from-day1.csv", "samples-control.csv"])
def test_human_cells_with_aggregates_are_numbered(shared, sheet):
    result = lf.count(shared / "data/numbering/human-cd4" / sheet, "CFSE")
    assert compute_mean_generations(result)["cd4_day1.csv"] < 0.05
    positions = result.wells.set_index("file")["generation0"]
    assert not (positions["cd4_day3.csv":] > positions["cd4_day2.csv"]).any()


@pytest.mark.parametrize(
    ("sheet", "dye", "file", "mean"),
    [
        ("clumps/no-control.csv", "CFSE", "stim_24h.csv", 0),
        ("voltage/samples.csv", "CTV", "BaxBakKO_072h_r1.fcs", 3.85),
        ("control-time/t0.csv", "CTV", "BaxBakKO_096h_r1.csv", 4.31),
        ("control-time/t96.csv", "CTV", "BaxBakKO_096h_r1.csv", np.nan),
    ],
)
def test_misleading_real_wells_are_numbered_or_withheld(shared, sheet, dye, file, mean):
    actual = compute_mean_generations(lf.count(shared / "faults/counting" / sheet, dye))
    np.testing.assert_allclose(actual.get(file, np.nan), mean, atol=0.15)


def test_late_harvest_candidates_include_the_published_generation0(shared):
    result = lf.count(shared / "data/numbering/mr92a/samples.csv", "Comp-CTV-A")
    assert result.fractions.empty
    candidates = result.candidates(result.wells["file"][0])["generation0"]
    assert np.isclose(candidates, 1_250_000, rtol=0.1).any()
