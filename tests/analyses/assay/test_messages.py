"""The text of each finding of an assay."""

from math import inf, nan

from lymphofit.analyses.assay import events
from lymphofit.analyses.assay.messages import MESSAGES
from tests.assertions import assert_messages_render

CONTEXT = {"population": "", "time": None, "within": "", "heading": ""}
CD4 = CONTEXT | {"population": "CD4"}
TEST = {
    "context": CONTEXT,
    "statistic": "mean_division",
    "column": "drug",
    "level": "rapa",
    "control": "DMSO",
    "value": 1.1,
    "control_value": 2.2,
    "value_is": "",
    "control_is": "",
    "ratio": [0.5, 0.4, 0.62],
    "p": 0.004,
    "p_adjusted": 0.004,
    "is_dose": False,
    "is_adjusted": False,
    "error_source": "units",
    "units": [4, "donors"],
    "suppression": [50, 41, 59],
}
SERIES = TEST | {"column": "treg", "level": "1:1", "control": "0:1", "is_dose": True}
TREND = SERIES | {
    "increases": False,
    "ec50": [nan, 0, inf],
    "dose_50": [0.25, 0.125, 0.5],
    "auc": [40, 30, 50],
    "dose_unit": "",
    "doses": [[0, "0:1"], [0.125, "1:8"], [1, "1:1"]],
}
DRUG = TREND | {"column": "dex", "dose_unit": "nM", "doses": [], "ec50": [20, 12, 33]}
CALLS = {
    "context": CD4,
    "responders": ["P1", "P2"],
    "unit_count": 3,
    "fraction_dye_low": [0.067, 0.093],
    "background": [0.005, 0.005],
    "stimulation_index": [13, 19],
}
LEVELS = {"statistic": "fraction_dye_low", "context": CONTEXT, "level_count": 1}
SUBSET = {"subset": "IgG1", "context": CONTEXT, "generations": [0, 7], "is_pooled": True}
DESIGN = {"units": [3, "donors"], "levels": ["a", "b"], "max_replicate_count": 2}
BUMP = {"statistic": "mean_division", "level": "1 nM", "ratio": [1.5, 1.2, 1.9], "context": CD4}
EXAMPLES = [
    (
        "difference",
        TEST,
        "1.10 in rapa vs 2.2 in DMSO (geometric mean ratio 0.50, 95% CI 0.40–0.62;",
    ),
    ("difference", TEST | {"ratio": [9, 3, inf]}, "higher with rapa"),
    ("difference", TEST | {"ratio": [0.9, 0.8, 0.999]}, "0.80–0.999"),
    ("no_difference", TEST | {"context": CD4}, "No significant difference in CD4"),
    (
        "untested",
        TEST | {"error_source": "", "p": nan, "ratio": [0.5, nan, nan]},
        "(ratio 0.50; 4 donors)",
    ),
    ("trend", TREND, "Treg suppresses proliferation by 50% (95% CI 41–59%) at 1:1"),
    ("trend", TREND, "reached at 1:4.0 (95% CI 1:8.0 to 1:2.0)"),
    ("trend", TREND | {"doses": [[0, "1:0"], [0.125, "8:1"]]}, "reached at 4.0:1"),
    ("trend", TREND | {"column": "E:T", "increases": True}, "is increased at E:T 1:1"),
    ("trend", DRUG, "IC50 20 nM (95% CI 12–33)"),
    ("no_trend", SERIES, "No significant trend with treg"),
    ("other_statistic", TEST, "Another statistic does change: division index"),
    (
        "reversal",
        {key: BUMP[key] for key in ("statistic", "context")}
        | {"levels": [["1 nM", 2], ["1 µM", 1]]},
        "The response in CD4 reverses at high doses",
    ),
    ("bump", BUMP, "at 1 nM in CD4 (ratio 1.50"),
    (
        "responders",
        {"level": "CMV", "is_stimulus": True, "units_noun": "donors", "strata": [CALLS]},
        "2 of 3 donors (P1 and P2) respond to CMV in CD4: 6.7–9.3% dye-low cells vs 0.50%",
    ),
    ("levels", LEVELS | {"levels": [["a", 0.001, 0.0005, 0.002]]}, "0.10% (95% CI 0.050–0.20%)"),
    ("subset", SUBSET | {"levels": [["IL-4", 0, 0.59, 0.56, 0.61]]}, "generation 7+: 59%"),
    ("design", DESIGN | {"background_count": 0}, "give --by with --control, or --dose"),
    ("no_control", {"units": ["D1"]}, "no control of D1"),
    ("trend", TREND | {"dose_50": [0.25, 0, 0.5]}, "(95% CI beyond 1:8 to 1:2.0)"),
    ("inferred_question", {"settings": {"by": "drug", "control": "DMSO"}}, "--by drug --control"),
    (
        "withheld",
        {"population": "CD4", "wells": ["a.fcs"], "lost": ["a"]},
        "No well remains of 'a'",
    ),
    ("responder_rule", {"min_stimulation_index": 3, "min_dye_low": 0.01}, "at least 1.00% dye-low"),
    ("cell_loss", {"context": CD4, "level": "X", "cells": 0.5, "cohort": 0.4}, "at X in CD4"),
    ("nothing_measured", {}, "No stimulated well"),
    ("more_tests", {"count": 9, "significant_count": 2, "is_dose": False}, "2 of 9 comparisons"),
    ("more_levels", {"count": 2}, "2 more conditions"),
    ("no_background", {"units": ["P1"]}, "matches P1"),
    ("weak_control", {"units": ["D1", "D2"]}, "The control of D1 and D2"),
    ("single_experiment", {"source": "wells"}, "between replicate wells"),
    ("primary", {"statistic": "mean_division"}, "division index (--statistic)"),
    ("dye_low_only", {"conditions": ["a"], "statistic": "mean_division"}, "not the division index"),
    ("events_assumed", {}, "10,000"),
    ("several_harvests", {"times": [48.0, 96.0]}, "48 and 96 h"),
    ("not_compared", {"population": "CD8", "time": 48.0, "reason": "Why."}, "CD8 at 48 h: Why."),
    ("not_tested", {"column": "drug", "reason": "Why."}, "by drug: Why."),
    ("from_study", {}, "`lymphofit assay`"),
]


def test_messages_render():
    messages = {code: message for code, message in MESSAGES.items() if code not in events.MESSAGES}
    examples = [(f"assay.{code}", values, phrase) for code, values, phrase in EXAMPLES]
    assert_messages_render(messages, "assay.", examples)
