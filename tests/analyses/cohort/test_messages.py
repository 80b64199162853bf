from lymphofit.analyses.cohort.messages import MESSAGES
from tests.assertions import assert_messages_render

EXAMPLES = [
    ("cohort.no_cells", {}, "No well holds any cells."),
    ("cohort.division", {"divisions": {"a": 2}, "is_time_course": True}, "up to 2.0 times"),
    (
        "cohort.division",
        {"divisions": {"a": 2, "b": 1}, "is_time_course": False},
        "divided 2.0 times on average in a and 1.0 in b.",
    ),
    (
        "cohort.division",
        {"divisions": {"a": 2, "b": 1, "c": 4, "d": 3}, "is_time_course": True},
        "divided between 1.0 (b) and 4.0 (c) times",
    ),
    (
        "cohort.survival",
        {"fractions": {"a": 0.25}, "start": 0.0, "end": 96.0},
        "By 96 h, 25% of those at 0 h were left.",
    ),
    ("cohort.no_intervals", {}, "means of wells"),
    ("cohort.division_time", {"hours": [12.0, 14.5]}, "rises by one every 12 to 14.5 h."),
    ("cohort.large_last_generation", {"fraction": 0.5, "conditions": ["a"]}, "Up to 50% of a well"),
    ("cohort.incomplete_wells", {"count": 2}, "missing generation were left out: 2."),
    ("cohort.relative_counts", {}, "say nothing of survival"),
]


def test_messages_render_every_code():
    assert_messages_render(MESSAGES, ("cohort.",), EXAMPLES)
