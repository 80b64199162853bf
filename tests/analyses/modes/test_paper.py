"""Erez et al. (2018), against an independent reproduction."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from lymphofit import check_modes, read_events
from lymphofit.analyses.modes.ratio import check_ratio, rank_references
from lymphofit.gating import Gates
from lymphofit.mixtures.criteria import margin
from lymphofit.mixtures.dip import run_dip_test
from lymphofit.mixtures.histogram import count_by_bin, fit_histogram
from lymphofit.mixtures.likelihood import Bins, fit_mixtures, generate_starts, refine_mixture
from lymphofit.mixtures.mixture import Mixture

SCALES = ("log", "linear")
TUBES = "124568"


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/modes.json").read_text())


@pytest.fixture(scope="module")
def tubes(shared):
    return {tube: read_events(shared / f"data/modes/tube{tube}.txt") for tube in TUBES}


@pytest.fixture(scope="module")
def ot1(shared):
    return read_events(shared / "data/modes/ot1.txt")[3]


@pytest.fixture(scope="module")
def paper_cases(reference, tubes, ot1):
    """The paper's sorted values, ties and floor included, with bin centres and expected results."""
    cases = [(ot1[ot1 > 0], np.linspace(0, 9, 46), reference["fig3"])]
    for tube, events in tubes.items():
        results = reference["tubes"][f"00{tube}"]
        cases.append((events[6], np.log(10) * np.linspace(0, 4, 41), results["ppERK"]))
        cases.append((events[6] / events[4], np.log(10) * np.linspace(-2, 1, 61), results["ratio"]))
    return [(np.sort(values), centres, results) for values, centres, results in cases]


def assert_mixture_equal(mixture, expected, tolerance):
    for attribute, key in (("weights", "weights"), ("means", "means_ln"), ("widths", "sigmas_ln")):
        assert getattr(mixture, attribute) == approx(expected[key], abs=tolerance)


def test_modes_and_margins_match_figure_2(reference):
    for case in reference["fig2"]["cases"].values():
        mixture = Mixture.of(case["weights"], np.exp(case["means_ln"]), case["sigmas_ln"])
        for scale in SCALES:
            expected = case[scale]
            assert mixture.modes(scale) == approx(expected["modes_I"], rel=1e-5)
            assert mixture.antimodes(scale) == approx(expected["antimodes_I"], rel=1e-5)
            assert margin(mixture, scale) == approx(
                expected["closed_form_margin"] or -np.inf, abs=1e-5
            )


def test_likelihood_fits_match_the_reference(paper_cases):
    gains = []
    for values, _, results in paper_cases:
        y = np.log(values)
        fit = refine_mixture(y, fit_mixtures(Bins.from_sorted(y))[1].mixture)
        gains.append(fit.log_likelihood - results["ml2"]["loglik_of_ln_I"])
        if gains[-1] < 0.01:
            assert_mixture_equal(fit.mixture, results["ml2"], 1e-4)
    # Left in, a pile at the floor can attract a component of its own, which beats the reference.
    assert min(gains) > -0.01
    assert sum(gain > 0.01 for gain in gains) <= 1


def test_histogram_fits_match_the_reference(paper_cases):
    for values, centres, results in paper_cases[1:]:
        y = np.log(values)
        bins = Bins.from_sorted(y)
        starts = generate_starts(bins, fit_mixtures(bins)[0].mixture)
        assert_mixture_equal(
            fit_histogram(centres, count_by_bin(y, centres), starts), results["histogram_fit"], 2e-3
        )


def test_histogram_fit_matches_figure_3(paper_cases, ot1):
    _, centres, results = paper_cases[0]
    check = check_modes(ot1, method="histogram", centres=np.exp(centres))
    expected = results["histogram_fit"]
    assert (check.log_modes, check.linear_modes) == (2, 1)
    assert check.fit.mixture.means == approx(expected["means_ln"], abs=2e-3)
    assert check.fit.mixture.weights[1] == approx(expected["free_areas"][1], abs=2e-3)


def test_dip_tests_match_the_reference(paper_cases):
    for values, _, results in paper_cases:
        for scale, dip in (("log", run_dip_test(np.log(values))), ("linear", run_dip_test(values))):
            assert dip.statistic == approx(results["dip"][scale]["dip"], rel=1e-6)
            assert dip.p == approx(max(results["dip"][scale]["p_table"], 1e-4), rel=1e-4)


def test_ot1_has_its_second_peak_on_the_log_axis_only(reference, ot1):
    check = check_modes(ot1)
    assert (check.events_used, check.set_aside.not_positive) == (8751, 569)
    assert (check.log_modes, check.linear_modes, check.verdict) == (2, 1, "log-only")
    assert_mixture_equal(check.two_components, reference["fig3"]["ml2"], 1e-3)


def test_raw_file_gives_the_same_events_and_verdict(shared, reference):
    recovery = reference["fcs_recovery"]
    matrix = pd.DataFrame(recovery["spillover"], columns=recovery["channels"])
    limits = {
        "CD8": (-7, 22000),
        "CTV": (380, 95000),
        "FSC-A": (2000, 225000),
        "ppERK": (-120, 60000),
    }
    parents = [None, *limits]
    gates = Gates(
        {
            name: {"parent": parent, "channel": name, "above": low, "below": high}
            for parent, (name, (low, high)) in zip(parents, limits.items(), strict=False)
        }
    )
    events = gates.apply(read_events(shared / "data/modes/ot1-raw.fcs", matrix))
    check = check_modes(events["ppERK"])
    assert (len(events), check.events_used, check.verdict) == (9320, 8749, "log-only")


@pytest.mark.parametrize("tube", TUBES)
def test_mode_counts_and_gates_of_each_tube_match_the_reference(reference, tubes, tube):
    results, events = reference["tubes"][f"00{tube}"], tubes[tube]
    ratio = check_ratio(events[6], events[4], threshold=120, ratio_threshold=10**-0.25)
    for check, key in ((ratio.before, "ppERK"), (ratio.after, "ratio")):
        assert list(check.fit.counts) == [results[key]["ml2"][scale]["n_modes"] for scale in SCALES]
    for gate, split in ratio.splits.items():
        expected = results[f"{gate}_gate"]
        assert split.active.sum() == expected["n_active"]
        assert split.information == approx(expected["mi_bits_plugin"], abs=3e-4)
        assert split.information == approx(expected["mi_bits_paper_way"], abs=1e-3)


def test_dividing_by_erk1_sharpens_tube_4_but_its_linear_valley_is_weak(tubes):
    ratio = check_ratio(tubes["4"][6], tubes["4"][4])
    assert (ratio.before.verdict, ratio.before.set_aside.at_floor) == ("log-only", 131)
    assert (ratio.effect, ratio.after.verdict) == ("sharpens", "borderline")
    assert ratio.summary.select("modes.weak_valley")[0].values["scale"] == "linear"
    assert rank_references(tubes["4"], 6).reference[0] == "Column 4"


def test_ties_do_not_make_a_single_peak_fail_the_dip_test(tubes):
    assert all(dip.p > 0.9 for dip in check_modes(tubes["6"][6]).dips.values())
