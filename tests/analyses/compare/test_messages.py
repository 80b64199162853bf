"""Every finding of `compare` renders from its values."""

from lymphofit.analyses.compare.messages import MESSAGES
from tests.assertions import assert_messages_render

CLAIM = {"conditions": ["a", "b"], "model": "Cyton2"}
DEATH = {"labels": ["time to death"]}
DIRECTION = {"parameter": "die_median", "subject": "the median time to death", "unit": "h"}
DIRECTION |= {"increases": True, "phrase": "cells die later", "is_largest": False}
DIRECTION["treated"] = {"condition": "b", "value": 130.0, "limit": "lower"}
DIRECTION["control"] = {"condition": "a", "value": 90.0, "limit": ""}
LOCK = {"parameter": "n0", "bounds": [], "conditions": ["b"], "condition_count": 2}
SENSITIVITY = {"median_change": 0.01, "max_change": 0.05, "label": "time to death"}

EXAMPLES = [
    ("compare.best_model", {"label": "Cyton2 under 3F"}, "3F describes these counts best."),
    (
        "compare.differences",
        CLAIM | DEATH | {"any_of": []},
        "a and b differ in the time to death, going by Cyton2.",
    ),
    (
        "compare.differences",
        CLAIM | DEATH | {"any_of": ["x", "y"]},
        "death, and in at least one of the x and the y",
    ),
    ("compare.no_difference", CLAIM | DEATH, "show no difference in the time to death"),
    ("compare.not_comparable", CLAIM | DEATH, "cannot be compared in the time to death"),
    ("compare.best_sharing", CLAIM | {"label": "a change in x"}, "fit best with a change in x"),
    (
        "compare.direction",
        DIRECTION,
        "Cells die later in b than in a: the median time to death is at least 130 h (a bound) "
        "against 90 h.",
    ),
    ("compare.direction", DIRECTION | {"is_largest": True}, "than in a, the largest difference:"),
    ("compare.shared", DEATH | {"conditions": ["a", "b"], "condition_count": 2}, "them all for"),
    ("compare.shared", DEATH | {"conditions": ["a", "b"], "condition_count": 3}, "serves a and b"),
    ("compare.bounds_prevent_test", DEATH, "prevent a test of the time to death"),
    ("compare.untested", DEATH, "but not tested: the time to death"),
    ("compare.not_converged", {"labels": ["x", "y"]}, "may deserve better: x; y."),
    ("compare.model_excluded", {"model": "Cyton"}, "Cyton is not ranked"),
    ("compare.untestable", {}, "is not tested for a difference"),
    ("compare.condition_failed", {"condition": "b", "cause": "Why."}, "b was not fitted. Why."),
    (
        "compare.constrained",
        {"constraints": [LOCK, LOCK, LOCK | {"bounds": [70.0]}]},
        "findings: n0 is locked in b; n0 is on your bound of 70 in b.",
    ),
    ("compare.clear_lead", {"runner_up": "x", "gap": 1200.0}, "x, is 1,200.0 behind in BIC."),
    ("compare.no_clear_lead", {"runner_up": "x", "gap": 2.0, "weight": 0.7}, "70% of the support"),
    ("compare.aicc_disagrees", {"label": "x"}, "prefers x."),
    ("compare.scored_as_ssr", {}, "scored under SSR"),
    ("compare.epsilon_sensitivity", SENSITIVITY, "1.0% typically and 5.0% at most (the time to"),
]


def test_every_code_renders():
    assert_messages_render(MESSAGES, "compare.", EXAMPLES)
