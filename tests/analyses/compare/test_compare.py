"""`compare` ranks models, and choices of shared parameters."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lymphofit as lf
from tests.assertions import raises_input_error
from tests.experiments import simulate_condition, simulate_pair
from tests.response.test_models import VALUES

DESTINY, DEATH = "time at which division stops", "time to death"


@pytest.mark.parametrize("model", ["cyton2", "cyton", "admbp"])
def test_true_model_ranks_first(model):
    values = VALUES[model] | {"n0": 8000} | ({"activated": 1} if model == "cyton2" else {})
    counts = lf.simulate(model, values, [0, 24, 40, 52, 64, 76, 96, 120], 7, kappa=2)
    table = lf.compare(counts, noises=["3f"], starts=12).table
    assert table["model"][0] == model
    assert table["aicc_weight"].sum() == pytest.approx(1)


def test_sharing_detects_the_changed_timer():
    pairs = [simulate_pair(seed, destiny_median=80) for seed in range(5)]
    comparisons = [lf.compare(counts, sharing="auto") for counts in pairs]
    expected = {"labels": [DESTINY], "any_of": [], "conditions": ["a", "b"], "model": "Cyton2+"}
    headlines = [comparison.verdict.conclusions[0].values for comparison in comparisons]
    assert headlines.count(expected) >= 4
    assert all("destiny" not in comparison.table["shared"][0] for comparison in comparisons)


def test_sharing_detects_two_changes():
    verdict = lf.compare(lf.example_counts(), sharing="auto").verdict
    assert verdict.select("compare.differences")[0].values["labels"] == [DESTINY, DEATH]
    changes = [message.values for message in verdict.select("compare.direction")]
    assert [change["parameter"] for change in changes] == ["destiny_median", "die_median"]
    for change, name in zip(changes, ["Later destiny", "Longer life"], strict=True):
        assert (change["treated"]["condition"], change["control"]["condition"]) == (name, "Control")
        assert change["increases"]


def test_only_tested_groups_are_claimed_to_differ():
    counts, death = simulate_pair(die_median=140), ["die_median", "die_sigma"]
    verdict = lf.compare(counts, "cyton2", sharing=[[], death], starts=4).verdict
    expected = {"labels": [DEATH], "any_of": [], "conditions": ["a", "b"], "model": "Cyton2"}
    assert verdict.select("compare.differences")[0].values == expected
    assert "time to first division" in verdict.select("compare.untested")[0].values["labels"]
    crossed = lf.compare(counts, "cyton2", sharing=["div_time", death], starts=4).verdict
    assert "compare.differences" not in crossed.codes  # neither choice is nested in the other
    joint = lf.compare(counts, "cyton2", sharing=[[], [*death, "div_time"]], starts=4).verdict
    assert joint.conclusions[0].values["any_of"] == [DEATH, "time between later divisions"]


def test_single_name_is_one_sharing_choice():
    comparison = lf.compare(simulate_pair(), "cyton2", sharing="die_median", starts=2)
    assert comparison.table["shared"].tolist() == ["die_median"]


def test_duplicate_choices_are_ranked_once():
    options = {"models": "cyton2", "share": ["div_time"], "starts": 4}
    comparison = lf.compare(simulate_pair(destiny_median=80), sharing="auto", **options)
    assert len(set(comparison.labels)) == len(comparison.table) == 2**3
    assert comparison.ranking.iloc[0, :3].tolist() == ["-", "differs", "-"]
    repeats = [["die_median", "die_sigma"], ["die_sigma", "DIE_MEDIAN", "div_time"]]
    assert len(lf.compare(simulate_pair(), sharing=repeats, **options).fits) == 1


def test_model_that_fits_fewer_conditions_is_excluded():
    counts = simulate_pair().query("condition == 'a' or (time in (52, 96) and group < 5)")
    comparison = lf.compare(counts, ["cyton2", "cyton"], ["3f"], starts=4)
    assert comparison.table["model"].tolist() == ["cyton2"]
    assert comparison.verdict.select("compare.model_excluded")[0].values == {"model": "Cyton"}


def test_locks_apply_only_to_models_with_the_parameter():
    options = {"lock": {"div_time": 10, "kappa": 2}, "starts": 4}
    comparison = lf.compare(simulate_condition(), ["cyton2", "admbp"], ["3f", "ssr"], **options)
    assert comparison.table.set_index(["model", "noise"])["k"].to_dict() == {
        ("cyton2", "3f"): 9,
        ("cyton2", "ssr"): 8,
        ("admbp", "3f"): 13,
        ("admbp", "ssr"): 12,
    }
    with raises_input_error("unknown_name", "'speed'"):
        lf.compare(simulate_condition(), lock={"speed": 1})


def test_copied_wells_count_equally_in_every_model():
    counts = simulate_pair().query("not (condition == 'b' and time == 0)")
    copied = pd.concat([counts, counts.query("time == 0").assign(condition="b")])
    comparison = lf.compare(copied, ["cyton2", "admbp"], "ssr", share="div_time", starts=4)
    assert [fit.scores.n < len(copied) for fit in comparison.fits] == [True, True]


def test_ideal_model_scores_and_epsilon_factors():
    counts = simulate_condition()
    comparison = lf.compare(counts, "cyton2", "3f")
    scatter = counts["count"] - counts.groupby(["time", "group"])["count"].transform("mean")
    ideal = comparison.ideal.query("noise == 'ssr' and percent_of_points == 5").iloc[0]
    n, k = len(counts), round(0.05 * len(counts)) + 1
    log_likelihood = stats.norm.logpdf(scatter, scale=np.std(scatter)).sum()
    assert ideal["aicc"] == pytest.approx(-2 * log_likelihood + 2 * k * n / (n - k - 1))
    expected = comparison.fits[0].scale.epsilon * np.array([0.25, 0.5, 1, 2, 4])
    assert comparison.epsilon["epsilon"].unique() == pytest.approx(expected)
    msgspec.json.encode(comparison.verdict.to_dict())
