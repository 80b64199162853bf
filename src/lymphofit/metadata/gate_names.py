"""What the name of a gate says about its events."""

import re

# Whole names only: "Dead-" and "not debris" hold the cells of interest.
_DISCARDED = re.compile(r"(dead|debris|doublets?|beads?)([ _]?cells)?\+?", re.IGNORECASE)


def is_discarded_gate(name: str) -> bool:
    """Return whether the gate with this `name` or path holds events that no analysis counts."""
    return bool(_DISCARDED.fullmatch(name.rpartition("/")[2].strip()))
