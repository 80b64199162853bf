"""The text of each finding of `gate`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import format_count, format_facts
from lymphofit.labels import Setting, Text, join_text

# The reason for each quality flag, as a format string of the flag's values.
FLAG_REASONS = {
    "gate.beads_not_found": "No cloud of beads stands out here",
    "gate.few_beads": "There are too few beads for a precise count",
    "gate.beads_overlap": "The beads lie among other events",
    "gate.cells_not_found": "No cloud of live cells stands out, so another file's gate is used",
    "gate.few_cells": "Only a small cloud looks alive",
    "gate.wide_cluster": (
        "The cloud is wide for one kind of cell, and may hold debris or dead cells"
    ),
    "gate.cells_overlap": "The live cells run into other events, with no deep valley between",
    "gate.small_cells_excluded": (
        "A cloud of smaller events is left out, which could be resting cells"
    ),
    "gate.scatter_saturated": "Many events lie beyond the top of the forward scatter's scale",
    "gate.many_doublets": "Over {min_fraction:.0%} of the cells look clumped",
    "gate.no_stained_peak": "No peak of stained cells stands out in {dye}",
    "gate.all_stained": "Nearly all cells are stained: they are dead, or the stain differs",
    "gate.mostly_stained": "Most events with the scatter of live cells are stained",
    "gate.limit_within_cells": "The limit runs through many cells",
    "gate.far_from_flowjo": (
        "The count is far from FlowJo's: another file or matrix, or a stale count in FlowJo"
    ),
}
_UNGATED_PREDICATES = {
    "dead": "have the scatter of dead cells or debris",
    "debris": "are as small as debris",
    "beads": "look like beads",
}


def format_ungated_evidence(population: str, fraction: float) -> str:
    """Return the clause that gives the values of a "gate.ungated" finding."""
    return f"{fraction:.0%} of the events {_UNGATED_PREDICATES[population]}"


def format_count_mismatch(gate: str, count: int, stored_count: int) -> str:
    return (
        f"{gate} holds {count:,} events, but FlowJo counted {stored_count:,}. The file or its"
        " matrix may not be the one that was gated, or FlowJo's count is out of date."
    )


def _format_headline(action: str, file_count: int, flagged_count: int) -> str:
    opening = f"{action} {format_count(file_count, 'file')}"
    if not flagged_count:
        return f"{opening}."
    subject = "it" if file_count == 1 else f"{flagged_count:,} of them"
    return f"{opening}; {subject} {'needs' if flagged_count == 1 else 'need'} a look."


def _format_live_fraction(median: float, minimum: float, maximum: float) -> str:
    low, high = f"{minimum:.0%}", f"{maximum:.0%}"
    span = f" ({low} to {high})" if low != high else ""
    return f"The gate live holds {median:.0%} of the events{span}."


def _format_flag(reason: str, files_by_gate: Mapping[str, Sequence[str]], **values: Any) -> str:
    gates = (f"{gate!r} in {format_truncated_list(files)}" for gate, files in files_by_gate.items())
    return f"Gate {format_truncated_list(gates, 3)}. {reason.format(**values)}."


def _format_skipped(files: Sequence[str], error_code: str, cause: Text, remedy: Text) -> Text:
    return join_text([f"Skipped {', '.join(files)}:", cause, remedy])


MESSAGES: Messages = {
    "gate.applied": partial(_format_headline, "Gated"),
    "gate.suggested": partial(_format_headline, "Suggested gates for"),
    "gate.live_fraction": _format_live_fraction,
    **{code: partial(_format_flag, reason) for code, reason in FLAG_REASONS.items()},
    "gate.files_skipped": _format_skipped,
    "gate.no_bead_gate": lambda: "No gate for counting beads is suggested.",
    "gate.no_singlet_gate": lambda: (
        "Doublets stay in: that needs a scatter's area with its height or width."
    ),
    "gate.no_viability_gate": lambda: (
        t"Dead cells are told by scatter alone. Name their dye with {Setting('viability')}."
    ),
    "gate.unsupported_gates": lambda gates: (
        f"Gates of a kind that cannot be reproduced are left out: {format_truncated_list(gates)}."
    ),
    "gate.unused_overrides": lambda files: (
        f"Some adjustments are for none of these files: {format_truncated_list(files)}."
    ),
    "gate.reader_note": lambda file, note: f"{file}: {note}",
    "gate.provenance": format_facts,
    # From `gating.checks`, for the analyses that read gated events.
    "gate.ungated": format_ungated_evidence,
    "gate.count_mismatch": format_count_mismatch,
}
