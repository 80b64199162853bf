"""`compare` reports what the data show, and not the locks and bounds that it was given."""

import pandas as pd
import pytest

import lymphofit as lf
from tests.experiments import simulate_condition, simulate_pair

DEATH = ["die_median", "die_sigma"]


def compare_sharing(counts, sharing=((), DEATH), **options):
    return lf.compare(counts, "cyton2", sharing=sharing, starts=3, jobs=1, **options)


def list_claimed_labels(comparison):
    """Return the labels of the groups that are claimed to differ, or to be equal."""
    codes = ("compare.differences", "compare.no_difference", "compare.shared")
    claims = [message.values for code in codes for message in comparison.verdict.select(code)]
    return [label for claim in claims for label in (*claim["labels"], *claim.get("any_of", ()))]


def get_direction(comparison):
    """Return the parameter, sign and conditions of the only direction, and the treated value."""
    (message,) = comparison.verdict.select("compare.direction")
    change = message.values
    conditions = change["treated"]["condition"], change["control"]["condition"]
    return (change["parameter"], change["increases"], *conditions), change["treated"]


@pytest.mark.parametrize(
    ("limits", "bounds"),
    [
        ({"lock": {"die_median": 100, "die_sigma": 0.4}}, []),
        ({"lock": {"die_median": 140}}, []),
        ({"bounds": {"die_median": (20, 70)}}, [70]),
    ],
)
def test_constraint_on_one_of_two_equal_conditions_gives_no_claim(limits, bounds):
    comparison = compare_sharing(simulate_pair(), per_condition={"b": limits})
    assert "time to death" not in list_claimed_labels(comparison)
    directions = comparison.verdict.select("compare.direction")
    assert all(message.values["parameter"] != "die_median" for message in directions)
    constraint = comparison.verdict.select("compare.constrained")[0].values["constraints"][0]
    assert (constraint["parameter"], constraint["conditions"]) == ("die_median", ["b"])
    assert constraint["bounds"] == pytest.approx(bounds)


def test_bound_that_hides_a_difference_prevents_the_comparison():
    options = {"bounds": {"die_median": (20, 80)}, "lock": {"die_sigma": 0.4}}
    comparison = compare_sharing(simulate_pair(die_median=100), [[], ["die_median"]], **options)
    (headline,) = comparison.verdict.conclusions
    assert (headline.code, headline.values["labels"]) == (
        "compare.not_comparable",
        ["time to death"],
    )


def test_two_values_on_one_bound_have_no_direction():
    comparison = compare_sharing(simulate_pair(die_median=140), bounds={"die_median": (20, 80)})
    assert "compare.direction" not in comparison.verdict.codes


def test_value_on_a_common_bound_is_a_limit():
    comparison = compare_sharing(simulate_pair(die_median=160), bounds={"die_median": (20, 130)})
    direction, treated = get_direction(comparison)
    assert direction == ("die_median", True, "b", "a")
    assert (treated["value"], treated["limit"]) == (pytest.approx(130), "lower")


def test_locked_condition_is_not_claimed_to_equal_the_others():
    counts = pd.concat([simulate_pair(), simulate_condition(5, condition="c", die_median=140)])
    lock = {"die_median": 140, "die_sigma": 0.4}
    verdict = compare_sharing(counts, per_condition={"c": {"lock": lock}}).verdict
    claim = verdict.select("compare.no_difference")[0].values
    assert (claim["conditions"], claim["labels"]) == (["a", "b"], ["time to death"])


def test_non_dividing_condition_has_no_division_timer_to_compare():
    values = {"activated": 0, "die0_median": 50, "die0_sigma": 0.4}
    non_dividing = simulate_condition(7, condition="resting", **values)
    sharing = [[], ["destiny_median", "destiny_sigma"]]
    counts = pd.concat([simulate_pair(destiny_median=80), non_dividing])
    assert get_direction(compare_sharing(counts, sharing))[0] == ("destiny_median", True, "b", "a")
    comparison = compare_sharing(pd.concat([simulate_condition(), non_dividing]), sharing)
    assert len(comparison.fits) == 1 and "compare.untestable" in comparison.verdict.codes


def test_locked_timers_are_omitted_from_epsilon_sensitivity():
    lock = {"div0_median": 40, "destiny_median": 66, "die_median": 90, "div_time": 10}
    comparison = lf.compare(simulate_condition(), "cyton2", "3f", lock=lock, starts=3, jobs=1)
    assert len(comparison.epsilon_fits) == 5
    assert "compare.epsilon_sensitivity" not in comparison.verdict.codes


def test_n0_is_not_tested_between_conditions_with_identical_time_0_wells():
    source, copy = simulate_condition(), simulate_condition(1, condition="b")
    copy.loc[copy["time"] == 0, "count"] = source.loc[source["time"] == 0, "count"]
    comparison = compare_sharing(pd.concat([source, copy]), [[], ["n0"], DEATH, ["n0", *DEATH]])
    label = comparison.fits[0].model.get_parameter("n0").label
    assert len(comparison.fits) == 2 and label not in str(comparison.verdict)
