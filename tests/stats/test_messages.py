from lymphofit.stats.messages import MESSAGES
from tests.assertions import assert_messages_render

REJECTED = {"location": None, "is_exclusion": True}
NAMES = {"conditions": ["a", "b"]}
DESIGN = {"unit": "mouse", "unit_count": 4, "counts_by_level": {"WT": 2, "KO": 2}, "control": "WT"}
DESIGN |= {"paired_units": [], "has_repeats": False, "is_single": False, "within": None}

# fmt: off
EXAMPLES = [
    ("stats.design", DESIGN,
     "4 mice, unpaired: 2 WT and 2 KO. The control is WT. Pooled: nothing. Left out: nothing."),
    ("stats.design", DESIGN | {"paired_units": ["a"]}, "only 'a' is paired."),
    ("stats.design", DESIGN | {"paired_units": [*"abcd"], "has_repeats": True, "pooled": ["cage"]},
     "paired: each is compared with itself. The control is WT. Pooled: repeats of one mouse and "
     "values of 'cage'."),
    ("stats.design", DESIGN | {"unit": None}, "if not so, give --unit."),
    ("stats.design", DESIGN | {"unit": None, "is_single": True}, "One experiment."),
    ("stats.design", DESIGN | {"scopes": ["genotype"]}, "Each genotype numbers its mice anew."),
    ("stats.design", DESIGN | {"clusters": {"day": 4}}, "the 4 values of 'day'"),
    ("stats.design", DESIGN | {"within": "medium", "adjusted": ["day"]},
     "Each medium has its own comparison. Compared within each day"),
    ("stats.design", DESIGN | {"left_out": ["a"], "omitted": "2 excluded rows"},
     "Left out: 'a'; 2 excluded rows."),
    ("stats.control_missing", REJECTED | {"location": "medium 'x'", "control": "WT"},
     "Not compared: medium 'x': No culture is of the control, 'WT'. Check"),
    ("stats.single_level", REJECTED | {"column": "dex"}, "Not compared: Every culture"),
    ("stats.single_unit", REJECTED | {"unit": None, "column": "arm", "levels": ["a"]},
     "only one culture with arm 'a'"),
    ("stats.batch_confounded", REJECTED | {"batch": "date", "column": "dex", "is_dose": True},
     "No date holds both the lowest dose and another"),
    ("stats.confounded", REJECTED | {"factor": "x7", "column": "arm", "may_be_unit": True},
     "give --unit x7. If it only restates the arm, or cannot matter, give --ignore x7."),
    ("stats.control_ambiguous", REJECTED | {"names": ["DMSO", "EtOH"]}, "one with --control."),
    ("stats.series_split", REJECTED | {"batch": "batch"}, "between batches. If the batch cannot"),
    ("stats.too_many_batches", REJECTED | {"batches": ["day"]}, "with --ignore."),
    ("stats.value_missing", NAMES | {"column": "dose"}, "no dose is given: 'a', 'b'."),
    ("stats.background", NAMES, "unstimulated or unlabelled: 'a', 'b'."),
    ("stats.other_control", NAMES | {"control": "DMSO"}, "the control is DMSO: 'a', 'b'."),
    ("stats.other_treatment", {"column": "rapa"}, "--within rapa uses them all."),
    ("stats.unmatched_control", NAMES | {"column": "rapa"}, "the same rapa: 'a', 'b'."),
    ("stats.units_merged", {"unit": "mouse", "batch": "file"}, "If they are different mice"),
    ("stats.not_adjusted", {"unit": "mouse", "batch": "age"}, "No two mice share their age"),
    ("stats.file_confounded", {"column": "arm", "is_dose": False},
     "No file holds more than one arm"),
    ("stats.series_split_by_file", {}, "between files. That matters if the files are of different"),
]
# fmt: on


def test_every_message_renders():
    assert_messages_render(MESSAGES, "stats.", EXAMPLES)
