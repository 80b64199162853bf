from lymphofit.analyses.gate.messages import MESSAGES
from lymphofit.labels import Setting
from tests.assertions import assert_messages_render

FLAGGED = {"files_by_gate": {"live": ["a.fcs", "b.fcs"]}}
ERROR = {"error_code": "input", "cause": "No scatter.", "remedy": t"Give {Setting('gates')}."}
EXAMPLES = [
    ("gate.applied", {"file_count": 1, "flagged_count": 0}, "Gated 1 file."),
    ("gate.applied", {"file_count": 1, "flagged_count": 1}, "; it needs a look"),
    ("gate.suggested", {"file_count": 3, "flagged_count": 2}, "3 files; 2 of them need a look"),
    ("gate.live_fraction", {"median": 0.5, "minimum": 0.2, "maximum": 0.6}, "(20% to 60%)"),
    ("gate.live_fraction", {"median": 0.5, "minimum": 0.5, "maximum": 0.5}, "50% of the events."),
    ("gate.beads_not_found", FLAGGED, "Gate 'live' in a.fcs, b.fcs. No cloud of beads"),
    ("gate.few_beads", FLAGGED, "too few beads"),
    ("gate.beads_overlap", FLAGGED, "among other events"),
    ("gate.cells_not_found", FLAGGED, "another file's gate"),
    ("gate.few_cells", FLAGGED, "small cloud"),
    ("gate.wide_cluster", FLAGGED, "is wide"),
    ("gate.cells_overlap", FLAGGED, "run into"),
    ("gate.small_cells_excluded", FLAGGED, "resting cells"),
    ("gate.scatter_saturated", FLAGGED, "beyond the top"),
    ("gate.many_doublets", FLAGGED | {"min_fraction": 0.3}, "Over 30%"),
    ("gate.no_stained_peak", FLAGGED | {"dye": "PI-A"}, "stands out in PI-A"),
    ("gate.all_stained", FLAGGED, "Nearly all cells"),
    ("gate.mostly_stained", FLAGGED, "Most events"),
    ("gate.limit_within_cells", FLAGGED, "through many cells"),
    ("gate.far_from_flowjo", FLAGGED, "far from FlowJo's"),
    ("gate.files_skipped", ERROR | {"files": ["a.fcs"]}, "a.fcs: No scatter. Give --gates."),
    ("gate.no_bead_gate", {}, "counting beads"),
    ("gate.no_singlet_gate", {}, "Doublets stay in"),
    ("gate.no_viability_gate", {}, "--viability"),
    ("gate.unsupported_gates", {"gates": ["Q1", "Q2"]}, "left out: Q1, Q2."),
    ("gate.unused_overrides", {"files": ["c.fcs"]}, "none of these files: c.fcs."),
    ("gate.reader_note", {"file": "a.fcs", "note": "Cut short."}, "a.fcs: Cut short."),
    ("gate.provenance", {"facts": {"Gates": "a.wsp"}}, "Gates: a.wsp."),
    ("gate.ungated", {"population": "dead", "fraction": 0.4}, "40% of the events have the scatter"),
    ("gate.ungated", {"population": "debris", "fraction": 0.02}, "as small as debris"),
    ("gate.ungated", {"population": "beads", "fraction": 0.02}, "look like beads"),
    ("gate.count_mismatch", {"gate": "Live", "count": 9, "stored_count": 1200}, "counted 1,200"),
]


def test_every_code_renders():
    assert_messages_render(MESSAGES, ("gate.",), EXAMPLES)
