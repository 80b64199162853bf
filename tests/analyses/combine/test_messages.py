from lymphofit.analyses.combine.messages import CELL_COUNT, MESSAGES
from lymphofit.analyses.multifit.measures import Measure
from tests.assertions import assert_messages_render

REJECTED = {"location": "combination 'A+B'", "is_exclusion": True}
TREATMENTS = {"treatments": ["dex", "aCD28"]}
RATIOS = TREATMENTS | {"count": 2, "ratios": [0.9, 1.1], "lower": 0.8, "upper": 1.3}
CELLS = {"measure": CELL_COUNT, "condition": "A+B", "parameter": "cells", "control": 99.0}
CELLS |= {"expected": 50.0, "measured": 75.0, "ratio": 1.5, "lower": 1.2, "upper": 1.9}
CELLS |= {"p": 0.001, "p_adjusted": 0.01}
DEATH = CELLS | {"measure": Measure("die_median", "", "h", "cells die later", "")}
RESPONSE = CELLS | {"measure": Measure("activated", "", "", "", "fewer cells respond", 1, True)}
RESPONSE |= {"expected": 0.5, "ratio": 0.02, "lower": 0, "upper": 0.1}
TOTAL = {"condition": "A+B", "time": 96.0, "predicted": 500.0, "lower": 400.0, "upper": 600.0}
DESIGN = TREATMENTS | {"measured_count": 1, "combination_count": 2, "controls": ["DMSO"]}
DESIGN |= {"grid_columns": ["donor"], "grid_count": 3, "well_range": [1, 1], "pooled_columns": []}
DESIGN |= {"left_out": [], "omitted": {}, "exclusions": []}

# fmt: off
EXAMPLES = [
    ("combine.design", DESIGN, "2 combinations of dex and aCD28, 1 of them measured, in 3 sets"),
    ("combine.aliased_column", {"column": "lot"}, "'lot' changes together with one treatment"),
    ("combine.confounded", REJECTED | {"column": "IL2", "labels": {"A": "", "A+B": "9"}},
     "(blank in 'A' and 9 in 'A+B')"),
    ("combine.control_missing", REJECTED, "Not predicted: combination 'A+B': There is no fitted"),
    ("combine.component_missing", REJECTED | {"treatment": "a", "amount": 1.0}, "with a 1 alone"),
    ("combine.mixed_count_units", REJECTED | {"conditions": ["A"]}, "only percentages of 'A'"),
    ("combine.different_units", REJECTED | {"column": "donor"}, "not all of one donor"),
    ("combine.different_batches", {"column": "date"}, "a difference between dates."),
    ("combine.amounts_missing", {"conditions": ["US"]}, "with no amounts: US."),
    ("combine.fit_failed", {"conditions": ["A"]}, "could not be fitted: 'A'."),
    ("combine.interaction", TREATMENTS | {"count": 1, "total": 2},
     "Dex and aCD28 interact in 1 of 2 combinations."),
    ("combine.none_measured", {"count": 1}, "1 combination predicted"),
    ("combine.as_expected", RATIOS, "as expected from each alone: 0.90 to 1.10 times"),
    ("combine.no_interaction", RATIOS | {"ratios": []}, "is established in 2 combinations."),
    ("combine.departures", {"condition": "A+B", "departures": [CELLS, DEATH]},
     "In A+B, there are more cells than expected, which is antagonism, a weaker effect than their "
     "sum (ratio 1.50, 95% limits 1.20 to 1.90; adjusted p = 0.01), and cells die later than "
     "expected, 75 h against 50 h ("),
    ("combine.departures", {"condition": "A+B", "departures": [CELLS | {"control": 9.0}]},
     "synergy, a stronger effect"),
    ("combine.departures", {"condition": "A+B", "departures": [RESPONSE]},
     "fewer cells respond than expected, at most 5.0% against 50%"),
    ("combine.possible_departure", DEATH | {"test_count": 9}, "Possibly, in A+B, cells die later"),
    ("combine.predicted_total", TOTAL, "A+B should have 500 cells (400 to 600) at 96 h."),
    ("combine.more_in_report", {"count": 3}, "3 more like these"),
    ("combine.accuracy", {"error": 0.2, "fit_error": 0.1, "interacts": True},
     "by 10%. An interaction widens"),
    ("combine.single_experiment", {}, "within one experiment"),
]
# fmt: on


def test_every_message_renders():
    assert_messages_render(MESSAGES, ("combine.",), EXAMPLES)
