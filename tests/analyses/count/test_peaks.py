"""The dye model, on wells of known composition."""

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lymphofit.dye.peak_model.model import PEAK_COUNT, PeakModel, compute_expected_counts
from tests.analyses.count.plates import (
    FIVE_PEAKS,
    compute_course_error,
    compute_error,
    get_statuses,
    get_values,
)


def test_jacobian_matches_finite_differences():
    edges = 0.002 * np.sinh(np.linspace(-2, 7, 150))
    parameters = np.array([[0.1, 0.68, -1.8, 0.4, 0.002, -4.5, 0.05, -0.3]])
    sizes = np.append(np.linspace(100, 10, PEAK_COUNT), 0)[None]
    jacobian = PeakModel(parameters, edges, np.array([2])).compute_jacobian(sizes)[0]
    steps = np.diag([3e-3, 3e-4, 3e-3, 0.1, 2e-5, 3e-3, 3e-3, 3e-3])
    for derivative, step in zip(jacobian, steps, strict=True):
        models = (PeakModel(parameters + sign * step, edges, np.array([2])) for sign in (1, -1))
        up, down = (compute_expected_counts(sizes, model.shapes)[0] for model in models)
        difference = (up - down) / (2 * step.sum())
        np.testing.assert_allclose(derivative, difference, atol=0.01 * np.abs(derivative).max())


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(gain=st.floats(-2, 3), width=st.floats(0.08, 0.2), background=st.floats(-50, 300))
def test_time_course_is_numbered_at_any_gain_width_and_background(plate, gain, width, background):
    plate.rows.clear()
    gain = 10**gain
    plate.add_time_course(
        top=50_000 * gain, width=width, background=background * gain, noise=40 * gain
    )
    result = plate.count_wells(last_generation=6)
    assert compute_course_error(result) < 0.06
    np.testing.assert_allclose(result.fractions.groupby("time")["fraction"].sum(), 1, atol=1e-5)


def test_last_generation_defaults_to_the_last_with_cells(plate):
    plate.add_time_course()
    assert plate.count_wells().last_generation == 6


def test_negative_values_count_in_the_last_generation(plate):
    fractions = [0.1, 0.02, 0.03, 0.04, 0.06, 0.08, 0.1, 0.12, 0.13, 0.13, 0.11, 0.08]
    dye = plate.draw_dye(fractions, background=0, noise=500)
    assert np.mean(dye < 0) > 0.2
    plate.add_well(plate.draw_dye([1]), 120, role="undivided")
    plate.add_well(dye, 120)
    result = plate.count_wells()
    assert result.last_generation <= 5
    assert compute_error(result, fractions, 120) < 0.04
    assert get_statuses(result.recount(last_generation=9))[1] == "unresolved"


def test_values_clipped_at_zero_are_tolerated(plate):
    fractions = [0.1, 0.2, 0.2, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05]
    plate.add_well(plate.draw_dye([1], top=5000), 96, role="undivided")
    plate.add_well(plate.draw_dye(fractions, top=5000, background=0).clip(0), 96)
    assert compute_error(plate.count_wells(last_generation=5), fractions, 96) < 0.04


def test_sparse_well_uses_the_common_parameters(plate):
    plate.add_time_course()
    fractions = [0, 0, 0, 0.2, 0.4, 0.4]
    plate.add_well(plate.draw_dye(fractions, top=22_000, events=50), 120)
    plate.add_well(plate.draw_dye(fractions, top=22_000, events=5), 120)
    result = plate.count_wells()
    assert compute_error(result, fractions, 120) < 0.1
    assert get_statuses(result)[-2:] == ["ok", "too few events"]


@pytest.mark.parametrize("dimmer", [1.4, 2, 5])
def test_conditions_stained_separately_are_detected(plate, dimmer):
    plate.add_time_course("a")
    plate.add_time_course("b", top=50_000 / dimmer)
    result = plate.count_wells(last_generation=5)
    assert max(compute_course_error(result, name) for name in "ab") < 0.04
    assert get_values(result, "count.stainings")["count"] == 2


def test_donors_stained_separately_are_detected(plate):
    plate.add_time_course(columns={"replicate": "donor 1"})
    plate.add_time_course(top=25_000, columns={"replicate": "donor 2"})
    assert compute_course_error(plate.count_wells()) < 0.04


def test_condition_without_early_wells_joins_another_staining(plate):
    plate.add_time_course("a")
    plate.add_time_course("b", times=[96])
    result = plate.count_wells()
    assert compute_course_error(result, "b", times=[96]) < 0.04
    assert get_values(result, "count.assumed_staining")["conditions"] == ["b"]


def test_stain_column_defines_the_stainings(plate):
    for stain, top in [("x", 50_000), ("y", 25_000)]:
        plate.add_well(
            plate.draw_dye([1], top), 72, f"resting {stain}", role="undivided", stain=stain
        )
        plate.add_well(plate.draw_dye([0, *FIVE_PEAKS], top), 72, stain, stain=stain)
    result = plate.count_wells()
    assert max(compute_error(result, [0, *FIVE_PEAKS], 72, stain) for stain in "xy") < 0.03


def test_misaligned_well_is_unnumbered(plate):
    plate.add_well(plate.draw_dye([1]), 72, "resting", role="undivided")
    for condition, top in zip("abcde", [50_000, 49_000, 51_000, 50_000, 100_000], strict=True):
        plate.add_well(plate.draw_dye(FIVE_PEAKS, top), 72, condition)
    assert get_statuses(plate.count_wells())[1:] == ["ok"] * 4 + ["unnumbered"]


def test_doublets_are_not_generation0(plate):
    for time, top in [(0, 50_000), (24, 35_000)]:
        plate.add_well(plate.draw_dye([0.1, 0.9], 2 * top), time)
    plate.add_time_course(times=[48, 72])
    assert compute_course_error(plate.count_wells(), times=[0, 24, 48, 72]) < 0.04


def test_large_first_day_dye_loss_is_approximate(plate):
    plate.add_well(plate.draw_dye([1], top=250_000), 0)
    plate.add_time_course(times=[24, 48, 72])
    result = plate.count_wells()
    assert compute_course_error(result, times=[0, 24, 48, 72]) < 0.04
    assert get_statuses(result) == ["ok", *["approximate"] * 3]


def test_rare_responders_are_counted(plate):
    fractions = [0.98, 0, 0, 0, 0.005, 0.01, 0.005]
    plate.add_well(plate.draw_dye([1]), 144, "resting", role="undivided")
    plate.add_well(plate.draw_dye(fractions, events=20_000), 144)
    fractions = plate.count_wells().fractions.query("condition == 'a'")
    assert fractions.query("group >= 4")["fraction"].sum() == pytest.approx(0.02, abs=0.004)


def test_unstained_first_day_events_are_not_divided_cells(plate):
    for time, top in [(0, 50_000), (24, 35_000)]:
        plate.add_well(
            np.append(plate.draw_dye([1], top), plate.draw_dye([1], 0, events=400)), time
        )
    plate.add_time_course(times=[48, 72])
    result = plate.count_wells()
    assert compute_course_error(result, times=[0, 24]) < 0.01
    assert "count.unstained_events" in result.verdict.codes


def test_override_numbers_an_unanchored_well(plate):
    file = plate.add_well(plate.draw_dye(FIVE_PEAKS), 72)
    result = plate.count_wells()
    assert get_statuses(result) == ["unnumbered"]
    assert result.fractions.empty
    assert compute_error(result.recount(generation0=46_000), FIVE_PEAKS, 72) < 0.03
    corrected = result.recount(generation0={file: 100_000})
    assert compute_error(corrected, [0, *FIVE_PEAKS], 72) < 0.03
    assert get_values(corrected, "count.overrides")["intensities"] == {file: 100_000}


def test_override_at_the_first_harvest_numbers_later_ones(plate):
    plate.add_time_course(times=[72, 96])
    assert compute_course_error(plate.count_wells(generation0=26_000), times=[72, 96]) < 0.04


@pytest.mark.parametrize("events", [300, 10_000])
def test_wide_peaks_are_unresolved(plate, events):
    plate.add_well(plate.draw_dye([1], width=0.35, events=events), 72, role="undivided")
    plate.add_well(plate.draw_dye(FIVE_PEAKS, width=0.35, events=events), 72)
    assert get_statuses(plate.count_wells()) == ["unresolved"] * 2


def test_continuous_distribution_is_unresolved_despite_a_narrow_control(plate):
    plate.add_well(plate.draw_dye([1]), 72, role="undivided")
    plate.add_well(50_000 * 2 ** -plate.rng.normal(3, 1.2, 5000), 72)
    assert get_statuses(plate.count_wells())[1] == "unresolved"


def test_single_fading_peak_is_not_counted(plate):
    for time in (0, 24, 48, 72):
        plate.add_well(plate.draw_dye([1], top=50_000 * 2 ** (-time / 20)), time)
    assert not {"ok", "approximate"} & set(get_statuses(plate.count_wells())[1:])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    values=st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=6),
    repeats=st.sampled_from([2, 12, 300]),
    time=st.sampled_from([0, 1, 72]),
    control=st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_any_intensities_get_a_status(plate, values, repeats, time, control):
    plate.rows.clear()
    if control:
        plate.add_well(plate.draw_dye([1], events=200), 0, "control")
    plate.add_well(np.repeat(values, repeats), time)
    result = plate.count_wells()
    assert len(result.wells) == 1 + control
    assert result.fractions["fraction"].between(0, 1).all()
    assert str(result) and msgspec.json.encode(result.verdict.to_dict())


def test_late_wells_are_numbered_only_with_a_remnant(plate):
    for time, fractions in [
        (72, [0.05, 0.03, 0.12, 0.3, 0.5]),
        (96, [0.03, 0.02, 0.1, 0.25, 0.3, 0.3]),
    ]:
        plate.add_well(plate.draw_dye(fractions), time, "with remnant")
        plate.add_well(plate.draw_dye([0, *fractions[1:]]), time, "without")
    result = plate.count_wells()
    assert get_statuses(result) == ["ok", "unnumbered"] * 2
    assert compute_error(result, fractions, 96, "with remnant") < 0.03


def test_divided_cells_in_a_control_are_reported(plate):
    plate.add_well(plate.draw_dye([0.7, 0.1, 0.1, 0.1]), 72, role="undivided")
    plate.add_well(plate.draw_dye(FIVE_PEAKS), 72)
    assert get_values(plate.count_wells(), "count.impure_control")["files"] == ["well0.csv"]


def test_debris_in_a_control_is_reported(plate):
    plate.add_well(
        np.append(plate.draw_dye([1]), plate.draw_dye([1], 0, events=2000)), 72, role="undivided"
    )
    plate.add_well(plate.draw_dye(FIVE_PEAKS), 72)
    assert get_values(plate.count_wells(), "count.unstained_events")["files"] == ["well0.csv"]


@pytest.mark.parametrize(
    "apply_detector",
    [
        lambda dye: dye.clip(max=52_000),
        lambda dye: 10 ** (np.round(np.log10(dye.clip(1)) * 64) / 64),
    ],
    ids=["generation 0 partly off scale", "a log amplifier with 256 channels"],
)
def test_saturated_or_coarse_detector_is_tolerated(plate, apply_detector):
    plate.add_well(apply_detector(plate.draw_dye([1])), 72, "resting", role="undivided")
    plate.add_well(apply_detector(plate.draw_dye(FIVE_PEAKS)), 72)
    assert compute_error(plate.count_wells(), FIVE_PEAKS, 72) < 0.03


@pytest.mark.parametrize(("width", "status"), [(0.2, "ok"), (0.4, "unresolved")])
def test_resting_cells_may_be_narrower_and_brighter_than_dividing_ones(plate, width, status):
    divided = [0, 0.04, 0.06, 0.1, 0.12, 0.08]
    resting = plate.draw_dye([0.6], 60_000, events=10_000, width=0.1)
    plate.add_well(resting, 120, "resting", role="undivided")
    plate.add_well(np.append(resting, plate.draw_dye(divided, events=10_000, width=width)), 120)
    result = plate.count_wells()
    assert get_statuses(result) == ["ok", status]
    assert status != "ok" or compute_error(result, [0.6, *divided[1:]], 120) < 0.015
