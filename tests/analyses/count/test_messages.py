from lymphofit.analyses.count.messages import MESSAGES
from tests.assertions import assert_messages_render

FILES = {"files": ["a.fcs", "b.fcs", "c.fcs", "d.fcs"]}
PHRASES_WITH_FILES = {
    "count.too_few_events": "Too few events, so no counts: a.fcs, b.fcs, c.fcs, d.fcs. Hardly",
    "count.no_signal": "Unresolved, so no counts: a.fcs, b.fcs, c.fcs and 1 more. Hardly any cell",
    "count.off_scale": "give --generation0 for that file",
    "count.wide_peaks": "--insist counts them",
    "count.no_separate_peaks": "no well shows separate peaks",
    "count.conflicting_anchors": "not to be where the control",
    "count.unanchored": "not certain which peak is generation 0",
    "count.misaligned": "do not line up",
    "count.replicate_outlier": "a whole generation brighter or dimmer",
    "count.poor_fit": "Check the gates and --dye.",
    "count.too_early": "dimmer than division could have made them",
    "count.broad_single_peak": "one generation or two",
    "count.lost_in_background": "Choose a lower --last-generation.",
    "count.insisted": "Insisted: a.fcs",
    "count.early_dye_loss": "taken as loss of dye",
    "count.assumed_generation0": "all are one too low",
    "count.divided_control": "peaks on both sides",
    "count.no_dye_in_well": "Unlabelled, so no counts: a.fcs",
    "count.uncertain_unlabelled": "The intervals allow for both",
    "count.unlabelled": "never stained",
    "count.unlabelled_control": "where cells without dye lie",
    "count.overlapping_peaks": "Approximate: a.fcs",
    "count.near_background": "merge with the background",
    "count.override_numbered": "also numbered a.fcs, b.fcs, c.fcs, d.fcs.",
    "count.override_too_bright": "brighter than every event of a.fcs",
    "count.untimed_control": "may be from time 0: a.fcs",
    "count.no_anchor": "no early well and no undivided control",
    "count.no_control": "the main peak of a.fcs",
    "count.more_events_than_cells": "More events than cells",
}
RARE = 0.00012, 0.00008, 0.00017
RESPONSE = {"dye_low": (0.8, 0.7, 0.9), "condition": "PHA", "divided": (0.6, 0.55, 0.65)}
RANGE = {"conditions": ["a", "b"], "divisions": [(1, 0.9, 1.1), (2, 1.8, 2.2)], "divided": [0.5, 1]}
MISMATCH = {"gate": "live", "count": 1200, "stored_count": 2400}
DESIGN = {"well_count": 8, "conditions": ["a", "b"], "level_counts": {"IL2": 2}, "harvest_count": 1}
DESIGN |= {"replicate_range": (3, 5), "pooled_columns": ["note"], "controls": ["u.fcs"]}
DESIGN |= {"unlabelled": [], "excluded": ["x.fcs"]}
EXAMPLES = [
    (
        "count.design",
        DESIGN,
        "8 wells of 2 conditions (2 levels of 'IL2') at 1 harvest. The 3 to 5 wells of each "
        "condition and time are pooled as replicates, across 'note' (--factor keeps a column's "
        "values apart). Undivided control: u.fcs. Left out: x.fcs.",
    ),
    *((code, FILES, phrase) for code, phrase in PHRASES_WITH_FILES.items()),
    ("count.unreadable", FILES | {"reason": "The file is empty."}, "d.fcs. The file is empty."),
    (
        "count.nothing_counted",
        {"statuses": ["unnumbered"], "has_controls": True},
        "No stimulated well could be counted: unnumbered. It is not certain",
    ),
    (
        "count.nothing_counted",
        {"statuses": ["unresolved", "unreadable"], "has_controls": False},
        "No well could be counted: unresolved, unreadable.",
    ),
    ("count.well_count", {"counted": 9, "total": 9, "last_generation": 6}, "6+ in all 9 wells."),
    ("count.well_count", {"counted": 1, "total": 2, "last_generation": 6}, "in 1 of 2 wells."),
    ("count.division_range", RANGE | {"total": 3}, "from 1.00 (0.90 to 1.10) times in a to 2.00"),
    ("count.division_range", RANGE | {"total": 2}, "times in b, where 50% and 100% of them"),
    ("count.response", RESPONSE | {"divisions": (1.7, 1.6, 1.8)}, "PHA: 60% (55 to 65) of"),
    ("count.response", RESPONSE | {"divisions": None}, "may all be stray events"),
    ("count.no_replicates", {}, "one tube each"),
    ("count.ungated", {"file": "a", "population": "beads", "fraction": 0.3}, "`lymphofit gate`"),
    (
        "count.candidates",
        {"file": "a.fcs", "candidates": [(50_000.0, 0.4), (100_000.0, 0.0)]},
        "at 50,000 (then 40% of the founders never divided) or at 100,000 (then every founder has "
        "divided). The report draws each. If you know which it is, give it with --generation0",
    ),
    ("count.overrides", {"intensities": {"a.fcs": 100_000.0}}, "100,000 in a.fcs"),
    (
        "count.override_renumbered",
        {"shifts": [("a.fcs", 1.02), ("b.fcs", None)]},
        "a.fcs (+1.0), b.fcs (no longer counted). If it holds for its own well only, give it with "
        "--generation0-alone.",
    ),
    ("count.times_may_be_days", {"latest": 4.0}, "The latest time is 4 h."),
    ("count.misdated", {"delays": [("a.fcs", -96.0)]}, "a.fcs was acquired 96 h earlier"),
    ("count.voltage_change", {"examples": [(450.0, "a"), (500.0, "b")]}, "450 (as in a), 500"),
    ("count.stainings", {"count": 2}, "2 separate stainings"),
    ("count.assumed_staining", {"conditions": ["b"]}, "together with the undivided wells: b."),
    ("count.impure_control", FILES | {"limit": 0.2}, "Over 20% of an undivided control"),
    ("count.unstained_events", FILES | {"largest": 0.41}, "Up to 41% of the events are unlabelled"),
    (
        "count.dye_low_only",
        {"fractions": {"a": (0.97, 0.95, 0.98)}, "total": 1},
        "97% (95 to 98) in a.",
    ),
    (
        "count.dye_low_only",
        {"fractions": {"a": RARE, "b": RARE}, "total": 5},
        "from 0.012% (0.008 to 0.017) in a to",
    ),
    ("count.no_total", FILES | {"cause": "empty_bead_gate"}, "There are no beads"),
    ("count.no_total", FILES | {"cause": "no_bead_count"}, "add beads_counted"),
    ("count.no_total", FILES | {"cause": "no_acquired_volume"}, "($VOL)"),
    ("count.no_total", FILES | {"cause": "no_amounts"}, "or --whole-wells if"),
    ("count.fit_takes_fractions", {}, "`lymphofit fit` takes fractions.csv"),
    ("count.few_beads", FILES | {"limit": 400}, "Under 400 beads"),
    (
        "count.subset_range",
        {
            "subset": "IgG1",
            "file": "a",
            "points": [(0, 0.1, 0.1, 0.2), (7, 0.6, 0.5, 0.7)],
            "last": 7,
        },
        "of generation 7+, where it changes most (a)",
    ),
    ("count.subset_missing", FILES | {"subset": "IgG1"}, "No fractions of IgG1 in a.fcs"),
    ("count.flowjo_mismatch", FILES | MISMATCH, "So too in b.fcs, c.fcs, d.fcs."),
    ("count.reader_note", {"text": "A note."}, "A note."),
]


def test_messages_render_every_code():
    assert_messages_render(MESSAGES, ("count.",), EXAMPLES)
