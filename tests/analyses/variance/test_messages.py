from lymphofit.analyses.variance.messages import MESSAGES
from tests.assertions import assert_messages_render

WELL = ("WT", 24.0, 2)
SIGNS = {"fraction": 0.7, "expected": 0.57}
NORMALITY = {"tested_count": 40, "failed_count": 9}
EXAMPLES = [
    ("law", {"alpha": 2.5, "beta": 1.33, "lower": 1.2, "upper": 1.5}, "2.5 × mean^1.33 (95%"),
    ("laws", {"betas": (1.5, 1.2)}, "from 1.20 to 1.50 in 2 files"),
    ("only_3f", {}, "None of the older noise models"),
    ("any_exponent", {}, "allows for any exponent"),
    ("model_allowed", {"model": "lvs"}, "exponent of 1: the data do not rule this out"),
    ("model_ruled_out", {"model": "ssr", "beta": 1.3}, "trust large counts"),
    ("model_ruled_out", {"model": "lognormal", "beta": 1.3}, "trust small counts"),
    ("model_ruled_out_in_files", {"model": "lvs", "exceptions": ()}, "in every file."),
    ("model_ruled_out_in_files", {"model": "lvs", "exceptions": ("a.csv",)}, "file but a.csv."),
    ("files_agree", {"p": 0.4}, "is alike between files"),
    ("files_differ", {"p": 0.01}, "differs between files"),
    ("imprecise_exponent", {"sample_count": 5}, "poorly determined by 5 samples"),
    ("signs_balanced", SIGNS, "scatter evenly"),
    ("signs_unbalanced", SIGNS, "unevenly about the law: 70% lie above it, and 57% should"),
    ("normal", NORMALITY, "look normal"),
    ("not_normal", NORMALITY, "not always normal: 9 of 40 samples"),
    ("correlated", {"r": 0.6}, "together (r = 0.60), as when"),
    ("uncorrelated", {"r": 0.1}, "do not clearly"),
    ("correlated", {"dataset": "a.csv", "r": 0.6}, "a.csv: Neighbouring"),
    ("copied_wells", {"wells": (WELL,)}, "exactly (1): (WT at 24 h, replicate 2)."),
    ("outlying_wells", {"wells": (WELL,) * 5}, "and 2 more. Check their gates"),
    ("empty_wells", {"wells": (WELL,)}, "hold no cells"),
    ("shared_wells", {"wells": (WELL,)}, "under an earlier condition"),
    ("well_empty", {}, "Every count is 0."),
    ("well_repeated", {"original": WELL}, "The same as WT at 24 h, replicate 2."),
    ("well_distance", {"sd_count": 7.2}, "7 standard deviations"),
    ("well_generation", {"shift": -2.04}, "2.0 below"),
    ("well_total", {"ratio": 7}, "7 times"),
    ("well_total", {"ratio": 0.25}, "1/4 of"),
]


def test_every_message_renders():
    examples = [(f"variance.{name}", values, phrase) for name, values, phrase in EXAMPLES]
    assert_messages_render(MESSAGES, "variance.", examples)
