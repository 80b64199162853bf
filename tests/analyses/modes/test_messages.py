from lymphofit.analyses.modes.messages import MESSAGES
from lymphofit.labels import Setting
from tests.assertions import assert_messages_render

MODALITY = {"name": "ppERK", "modality": "log-only", "counts": (2, 1)}
DEPTHS = {"log": (0.1, 0.9), "linear": (0, 0.5)}
EFFECT = {"reference": "ERK1", "effect": "sharpens", "retained": 0.5, "depths": DEPTHS}
EVENT_COUNTS = {"used": 7000, "excluded": {"not_positive": 3000, "missing": 0}}
CURVE = {"curve": ("pSTAT5", "WT", "diagonal"), "unit": "nM", "ec50": (5.0, 4.0, 6.0)}
RESPONSE = CURVE | {"dose_name": "IL2", "ends": (1, 80), "extremum": None, "is_fitted": True}
THRESHOLD = {"channel": "pSTAT5", "gate": "vertical", "value": 1234.0}
SPLIT = {"threshold": 3.0, "share_active": 0.4, "information": 0.01}
NOTE = {"note": "Some events were dropped."}

EXAMPLES = [
    ("modality", MODALITY, "ppERK: log-only. Two peaks on the log axis"),
    ("modality", MODALITY | {"modality": "borderline"}, "The fit has 2 peaks on the log axis"),
    (
        "shape",
        {"scale": "log", "modes": ((100, 0.5), (1000, 0.5)), "valleys": ((316.2, 0.4),)},
        "peaks at 100 (50%), 1,000 (50%); valley at 316 (40% deep)",
    ),
    ("weak_valley", {"scale": "linear", "intensity": 0.5, "z": 1.2, "min_z": 2}, "0.5 is weak"),
    ("overlap", {}, "two populations"),
    ("support", {"support": 1, "resample_count": 50, "component_count": 2}, "100% of 50 resamples"),
    ("count_range", {"min_counts": (1, 1), "max_counts": (3, 2)}, "allow up to 3 and 2"),
    ("consistent", {}, "Neither more components"),
    ("event_counts", EVENT_COUNTS | {"concern": None}, "(30.0%): 3,000 at or below zero."),
    ("event_counts", EVENT_COUNTS | {"concern": "many_excluded"}, "says nothing about them"),
    ("event_counts", EVENT_COUNTS | {"concern": "hidden_population"}, "population of their own"),
    ("minor_modes", {"scale": "log", "modes": [(50, 0.002, 1, "small")]}, "Minor log modes"),
    ("dip_tests", {"log": 1e-4, "linear": 0.5}, "p < 0.0001 (log), p = 0.5 (linear). A large p"),
    ("ratio_effect", EFFECT, "sharpens the marker: the valley's depth goes from 10% to 90%"),
    ("ratio_effect", EFFECT | {"effect": "no gain"}, "gains little or nothing"),
    ("ratio_effect", EFFECT | {"effect": "loses events"}, "keeps only 50%"),
    ("ratio_effect", EFFECT | {"effect": "imports peaks"}, "do not gate on this ratio"),
    ("ratio_summary", {"modality": MODALITY, "effect": EFFECT}, "valley. Dividing by ERK1"),
    ("gate_split", SPLIT | {"gate": "diagonal", "reference": "ERK1"}, "0.010 bits with ERK1"),
    ("best_reference", {"reference": "A", "log_depth": 1, "modality": "bimodal"}, "--ratio-to"),
    ("no_reference", {}, "does not sharpen"),
    ("dose_response", RESPONSE, "80% as IL2 rises, with an EC50 of 5 nM (4 to 6)"),
    ("dose_response", RESPONSE | {"extremum": (3, 95)}, "by way of 95% at 3"),
    ("dose_response", RESPONSE | {"ec50": None}, "do not determine"),
    ("dose_response", RESPONSE | {"ec50": None, "is_fitted": False}, "needs 5 tubes"),
    ("flat_response", {"curve": ("A", "", ""), "dose_name": "IL2", "percent": 1}, "at every IL2"),
    ("information_ec50", CURVE, "pSTAT5, WT, diagonal gate: what the gate tells"),
    ("common_threshold", THRESHOLD | {"source": "setting"}, "1,230 in all tubes, as given"),
    ("common_threshold", THRESHOLD | {"source": "antimodes"}, "median valley"),
    ("common_threshold", THRESHOLD | {"source": "background"}, "no tube has a valley"),
    ("doses_from_names", {}, "files' names"),
    ("missing_doses", {"files": ("a.fcs",)}, "not in the series: a.fcs"),
    (
        "design",
        {
            "tube_count": 8,
            "dose_count": 4,
            "dose_name": "IL-2",
            "series": ["WT", "KO"],
            "omitted": [],
        },
        "8 tubes at 4 doses of 'IL-2', in 2 series (WT and KO). Each EC50",
    ),
    (
        "scan_totals",
        {"counts": {"bimodal": 2, "log-only": 1}, "file_count": 1},
        "3 checks in 1 file",
    ),
    ("channel_warning", {"outcome": "borderline", "channels": [("a.fcs", "CD8")]}, "CD8 in a.fcs"),
    (
        "skipped",
        {"origin": "a.fcs", "cause": "No channel.", "remedy": t"Use {Setting('channels')}."},
        "Skipped a.fcs: No channel. Use --channel.",
    ),
    ("reader_note", NOTE, "Some events"),
    ("file_note", {"file": "a.fcs", "code": "modes.reader_note", **NOTE}, "a.fcs: Some"),
    ("provenance", {"facts": {"Gate": "live"}}, "Gate: live."),
]


def test_every_code_renders():
    examples = [(f"modes.{code}", values, phrase) for code, values, phrase in EXAMPLES]
    assert_messages_render(MESSAGES, "modes.", examples)
