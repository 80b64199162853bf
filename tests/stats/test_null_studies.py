"""A change of the design that adds no evidence gives the same p values, or a question."""

import numpy as np
import pytest

from lymphofit.stats.comparison import compare_estimates
from lymphofit.stats.planning import plan_contrasts
from lymphofit.stats.sensitivity import validate_claims
from tests.assertions import raises_input_error
from tests.stats import null_studies
from tests.stats.null_studies import DESIGNS, compute_p_values, plan_design

REJECTED = {"one donor in each group", "one day for each group", "split series"}
REJECTED |= {"control on its own day"}


def test_claim_that_depends_on_an_unknown_column_raises():
    design = null_studies.build_groups(4, 2, x7=["p", "q"]).rename(index="c{}".format)
    is_patient, is_first = design["group"] == "patient", design["x7"] == "p"
    noise = np.tile(np.repeat([-0.06, -0.02, 0.02, 0.06], 2), 2)  # the SE of a difference is 0.037
    plan = plan_contrasts(design, null_studies.GROUPS)

    def validate_effects(first, second):
        table = null_studies.tabulate_logs(noise + is_patient * np.where(is_first, first, second))
        results = compare_estimates(table, plan)[0]
        validate_claims(results, table, plan, design)
        return list(results["p_adjusted"] < 0.05)

    assert validate_effects(0.15, 0.15) == validate_effects(0.5, -0.5) == [True, True]
    with raises_input_error("stats.conclusion_depends", "factor='x7'", "adjust='x7'"):
        validate_effects(0.15, -0.15)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(DESIGNS)))
def test_renaming_confounding_and_reordering_change_no_p_value(seed, name):
    (design, settings), rng = DESIGNS[name], np.random.default_rng(seed)
    estimates = null_studies.simulate_estimates(design, settings, rng)
    expected = compute_p_values(estimates, plan_design(design, settings), design)
    assert (not expected) == (name in REJECTED)
    for change, variant in null_studies.iterate_variants(design, settings, rng):
        p_values = compute_p_values(estimates, plan_design(variant, settings), variant)
        if change == "confounded":
            assert not p_values, variant
        elif p_values or change == "reordered":
            assert p_values == pytest.approx(expected, rel=1e-6), variant
