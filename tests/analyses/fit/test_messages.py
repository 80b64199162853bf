"""Every finding of `fit` renders from its values."""

from math import inf, nan

from lymphofit.analyses.fit.messages import MESSAGES
from tests.assertions import assert_messages_render

SCOPE = {"conditions": ["b"], "condition_count": 2}
DEATH = {"parameter": "die_median", "subject": "the median time to death", "unit": "h"}
ROW = {"estimate": 80.0, "lower": 70.0, "upper": 95.0, "status": "ok", "open": ""}
OPEN_ROW = ROW | {"lower": 300.0, "status": "unidentified", "open": "above"}
DIRECTION = DEATH | {"increases": False, "phrase": "cells die earlier"}
DIRECTION |= {"conditions": ["b"], "treatment": ""}
CHANGE = DIRECTION | {"ratio": 0.8, "lower": 0.65, "upper": 0.99}
CHANGE["treated"] = {"condition": "b", "value": 80.0, "limit": ""}
CHANGE["control"] = {"condition": "a", "value": 100.0, "limit": ""}
CLEAR = CHANGE | {"misses_top_dose": False, "lower_doses": []}
LIMIT = CLEAR | {"increases": True, "phrase": "", "ratio": 9.0, "lower": 3.0, "upper": inf}
LIMIT["treated"] = {"condition": "b", "value": 400.0, "limit": "lower"}
CELLS = {"conditions": ["b"], "control": "a"}
CELLS["largest"] = {"condition": "b", "time": 89.0, "ratio": 0.8, "lower": 0.65, "upper": 0.99}
NO_CHANGE = {"conditions": ["b"], "control": "a", "undetectable": 0.2}
SURVIVAL = SCOPE | {"has_totals_only": False, "average": "median", "row": OPEN_ROW}
CONTRADICTION = SCOPE | {"model": "Cyton2", "extended_model": "cyton2-plus", "reduction": 0.5}
CONVERGENCE = {"model": "Cyton2", "noise": "3F", "converged": True, "unconfirmed": ["b"]}
CONVERGENCE |= {"error_range": (0.1, 0.2), "condition_count": 2}
CONVERGENCE["worst"] = {"condition": "a", "time": 64.0, "misfit": 3.3}
CONVERGENCE["worst"] |= {"group": "7+", "is_generation": True}
REASONS = {"fit.not_converged": SCOPE, "fit.poor_fit": SCOPE}
REASONS |= {"fit.model_contradicted": CONTRADICTION, "fit.narrow_intervals": {}}


def build_unidentified(state, *user_bounds):
    cases = [SCOPE | {"state": state, "user_bounds": user_bounds}]
    return {"parameter": "die_median", "label": "time to death", "cases": cases, "advice": "more"}


DESIGN = {"conditions": ["DMSO", "Dex"], "unit": None, "unit_count": 1, "well_range": [2, 3]}
DESIGN |= {
    "reference": "DMSO",
    "reason": "vehicle",
    "pooled_columns": ["plate"],
    "left_out": ["US"],
}
DESIGN |= {"omitted": {"excluded": 2}, "exclusions": ["time 24"]}

EXAMPLES = [
    (
        "fit.change",
        CLEAR,
        "Cells die earlier in b: the median time to death is 80 h, against 100 h in a (20% less; "
        "95% interval 1% to 35%).",
    ),
    ("fit.change", CLEAR | {"treatment": "dex"}, "with dex: the median time to death is 80 h in b"),
    ("fit.change", CLEAR | {"lower_doses": ["1 nM"]}, "This is clear at 1 nM too."),
    ("fit.change", CLEAR | {"misses_top_dose": True}, "not clear at the top dose"),
    ("fit.change", LIMIT, "is higher in b: at least 400 h, against 100 h in a (at least 3.0 times"),
    ("fit.further_changes", {"changes": [DIRECTION] * 4}, "cells die earlier in b; and 1 more."),
    ("fit.possible_change", CHANGE | {"test_count": 5}, "but possibly cells die earlier in b"),
    ("fit.further_possible_changes", {"changes": [DIRECTION], "test_count": 5}, "among 5"),
    ("fit.cell_number_change", CELLS, "in b differ from a: 0.80 times as many at 89 h"),
    ("fit.possible_cell_number_change", CELLS, "but possibly cell numbers in b"),
    ("fit.timer_change", {"label": "x", "conditions": ["b"], "control": "a"}, "x differs from a"),
    ("fit.no_change", NO_CHANGE, "from a was found in b. Changes of up to about 20% could"),
    ("fit.no_change", NO_CHANGE | {"undetectable": nan}, "No clear difference from a"),
    ("fit.interaction_untested", {}, "`lymphofit combine`"),
    (
        "fit.estimates",
        {"parameters": [DEATH | {"row": row} for row in (OPEN_ROW, ROW, ROW)]},
        "is 80 h (95% interval 70 to 95) and the median time to death is 80 h (70 to 95).",
    ),
    (
        "fit.estimate_ranges",
        {"parameters": [DEATH | {"range": (80.0, 90.0), "count": 2}], "condition_count": 3},
        "Across 3 conditions, the median time to death is 80 to 90 h (in 2 of them).",
    ),
    ("fit.outside_range", DEATH | {"rows": {"c": OPEN_ROW}}, "that range in c (at least 300 h)"),
    ("fit.undetermined", {}, "undetermined"),
    ("fit.non_dividing", SCOPE | {"conditions": ["a", "b"]}, "do not divide in every condition"),
    ("fit.survival", SURVIVAL, "do not divide in b: their median time to death is at least 300 h."),
    ("fit.survival", SURVIVAL | {"has_totals_only": True}, "taken not to divide"),
    ("fit.totals_only", SCOPE | {"undetermined": ["time to death"]}, "but not the time to death"),
    ("fit.totals_only", SCOPE | {"undetermined": []}, "rest on the model's shape"),
    ("fit.relative_counts", {}, "Survival cannot be known"),
    ("fit.last_generation_unpooled", {"generation": 4}, 'head it "4+" or give --last-pooled'),
    ("fit.last_generation_ambiguous", {"generation": 4, "fraction": 0.4}, "--no-last-pooled"),
    (
        "fit.unreliable",
        {"reasons": REASONS},
        "Do not rely on this yet: the fit did not converge in b, the model follows the data poorly "
        "in b, the data contradict Cyton2 in b and the intervals are too narrow.",
    ),
    ("fit.not_converged", SCOPE | {"condition_count": 1}, "did not converge. Lock"),
    ("fit.poor_fit", SCOPE, "try `lymphofit compare`"),
    ("fit.model_contradicted", CONTRADICTION, "50% smaller: use --model cyton2-plus."),
    ("fit.narrow_intervals", {}, "far too narrow"),
    ("fit.condition_failed", {"conditions": ["b"], "cause": "Why."}, "b was not fitted. Why."),
    ("fit.pseudoreplication", {"unit": "donor"}, "study` with --by, --control and --unit donor."),
    ("fit.convergence", CONVERGENCE, "reached it in b; more --starts would"),
    ("fit.convergence", CONVERGENCE | {"unconfirmed": []}, "converged. It misplaces 10% to 20%"),
    ("fit.unidentified", build_unidentified("user_bound", 12.0), "(die_median) is held at 12 by"),
    ("fit.unidentified", build_unidentified("no_upper_limit", 500.0), "its interval at 500) in b"),
    ("fit.unidentified", build_unidentified("no_lower_limit"), "no lower limit in b. What would"),
    ("fit.unidentified", build_unidentified("no_limits"), "not determined by the data in b"),
    ("fit.unidentified", build_unidentified("lower_bound"), "on its lower bound"),
    ("fit.unidentified", build_unidentified("upper_bound"), "on its upper bound"),
    ("fit.unidentified", build_unidentified("second_optimum"), "a second value"),
    ("fit.unidentified", build_unidentified("wide_interval"), "hardly determined"),
    ("fit.unidentified_refinements", {"labels": ["x", "y"]}, "say little of the x and the y"),
    ("fit.design", DESIGN, "The control is DMSO, the vehicle; --control names another."),
    ("fit.design", DESIGN, "Pooled: the 2 to 3 wells of each harvest, across 'plate' (--factor"),
    ("fit.design", DESIGN, "Left out: 'US'; 2 excluded rows; the wells of (time 24)."),
    ("fit.noise_law_assumed", {"alpha": 2.5, "beta": 1.33}, "2.5 × mean^1.33 is assumed. --beta"),
    ("fit.precursors_shared", {"parameters": ["n0"]}, "count once. --no-share-n0 gives"),
    ("fit.precursors_not_shared", {"parameters": ["n0"]}, "has its own n0"),
    ("fit.format_1_defaults", {}, "format_version = 1"),
]


def test_every_code_renders():
    assert_messages_render(MESSAGES, "fit.", EXAMPLES)
