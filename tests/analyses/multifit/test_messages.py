from lymphofit.analyses.multifit.messages import MESSAGES
from tests.assertions import assert_messages_render

EXAMPLES = [
    (
        "multifit.draft_design",
        {"levels": {"Dex": ["0", "1"]}, "notes": []},
        "(Dex: 0, 1); --design",
    ),
    ("copies.left_out", {"conditions": ["b"], "originals": ["a"]}, "'b' repeats 'a'"),
    ("copies.shared_wells", {"pairs": [["a", "b"]]}, "'a' with 'b'"),
    ("legacy.text", {"text": "Any text.", "is_exclusion": False}, "Any text."),
    ("multifit.relative_counts", {}, "Percentages say nothing of survival"),
    ("multifit.fitted", {"count": 3, "model": "Cyton2"}, "3 cultures were fitted with Cyton2."),
]


def test_every_message_renders():
    assert_messages_render(MESSAGES, ("multifit.", "legacy.", "copies."), EXAMPLES)
