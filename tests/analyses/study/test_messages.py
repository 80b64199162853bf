from math import inf, nan

from lymphofit.analyses.multifit.measures import Measure
from lymphofit.analyses.study.messages import MESSAGES
from lymphofit.stats.contrast import ContrastSettings
from tests.assertions import assert_messages_render

GROUPS = {"settings": ContrastSettings("genotype", "WT", unit="mouse", within="medium")}
DOSES = {"settings": ContrastSettings(dose="dex", within="rapa", dose_unit="nM")}
GENERIC = {"settings": ContrastSettings(dose="dose (nM)", dose_unit="nM")}
DEATH = Measure("die_median", "time to death", "h", "cells die later", "cells die earlier")
CLAIM = {"measure": DEATH, "parameter": "die_median", "within": "", "increases": False}
CLAIM |= {"ratio": 0.63, "lower": 0.57, "upper": 0.74, "p": 0.01, "p_adjusted": 0.04, "units": 6}
CLAIM |= {
    "value": 57.0,
    "value_is": "",
    "control_value": 91.0,
    "control_is": "",
    "has_values": True,
}
GROUP_CLAIM = GROUPS | CLAIM | {"level": "ko"}
DOSE_CLAIM = DOSES | CLAIM | {"level": "10", "dose": 10.0, "is_top_dose": True, "units": 1}
DIFFERENCE = GROUP_CLAIM | {"levels": ["WT", "ko"], "other_strata": []}
TREND = DOSE_CLAIM | {"other_strata": []}
EC50 = {"label": "time to death", "unit": "nM"}
UNDETERMINED = GROUPS | {"label": "time to death", "within": "", "count": 2, "total": 6}
NAMES = {"conditions": ["a", "b"]}

# fmt: off
EXAMPLES = [
    ("study.fit_failed", NAMES, "could not be fitted: 'a', 'b'."),
    ("study.non_dividing", NAMES, "No cell divides in 'a', 'b'"),
    ("study.division_untested", {}, "timers of division were not tested"),
    ("study.group_difference", DIFFERENCE, "Ko against WT: cells die earlier, 57 h against 91 h "
     "(ratio 0.63, 95% limits 0.57 to 0.74; adjusted p = 0.04; 6 mice)."),
    ("study.group_difference", DIFFERENCE | {"levels": ["Ko", "ko"], "within": "x"},
     "ko against WT in x:"),
    ("study.group_difference", DIFFERENCE | {"value_is": "at most", "lower": 0},
     "at most 57 h against 91 h (ratio at most 0.74;"),
    ("study.dose_trend", TREND, "Dex makes cells die earlier: 57 h against 91 h at the top dose"),
    ("study.dose_trend", TREND | {"is_top_dose": False}, "against 91 h at 10 nM ("),
    ("study.dose_trend", TREND | {"has_values": False}, "0.74 at dex 10 nM; adjusted"),
    ("study.dose_trend", TREND | {"ratio": nan}, "(by the trend alone; adjusted p = 0.04 for the"),
    ("study.dose_trend", TREND | {"ec50": 3.0, "ec50_lower": 2.0, "ec50_upper": 5.0},
     "The EC50 is 3.0 nM (2.0 to 5.0)."),
    ("study.dose_trend", TREND | {"other_strata": ["0", "158"]},
     "Likewise without rapa and with rapa 158."),
    ("study.bump", DOSE_CLAIM, "At dex 10 nM, cells die earlier (ratio 0.63"),
    ("study.no_change", GROUPS | {"levels": ["KO"], "unit_count": 6},
     "No difference between KO and WT is established in these 6 mice."),
    ("study.no_change", DOSES | {"levels": ["10"], "unit_count": None}, "of dex is established."),
    ("study.other_changes", {"claims": [GROUP_CLAIM], "names_levels": True},
     "Also changed: the time to death in ko (× 0.63)."),
    ("study.possible_change", GROUP_CLAIM | {"test_count": 9},
     "Possibly, cells die earlier in ko:"),
    ("study.possible_change", DOSE_CLAIM | {"test_count": 9},
     "for the trend, p = 0.01 alone, but p = 0.04 as one of 9 tests"),
    ("study.unconfirmed_trends", DOSES | {"trends": [("time to death", "", 0.01)]},
     "a trend in the time to death (adjusted p = 0.01)."),
    ("study.change_bounds", {"max_changes": [("time to death", 0.071)]}, "under 8% in the time"),
    ("study.single_experiment", {}, "This is one experiment."),
    ("study.group_difference", DIFFERENCE | {"cluster_column": "day"}, "; 6 days)."),
    ("study.dose_trend", TREND | GENERIC, "A higher dose makes cells die earlier"),
    ("study.no_change", GENERIC | {"levels": ["10"], "unit_count": None}, "with the dose is"),
    ("study.few_units", GROUPS, "Two mice give very wide limits."),
    ("study.ec50_few_doses", {}, "at least four doses"),
    ("study.ec50_not_monotonic", {"label": "time to death"}, "does not move steadily"),
    ("study.ec50_undetermined", EC50 | {"lower": 30.0, "upper": inf}, "above 30 nM. Add higher"),
    ("study.undetermined", UNDETERMINED | {"is_unbounded": True}, "2 of 6 cultures, so it cannot"),
]
# fmt: on


def test_every_message_renders():
    assert_messages_render(MESSAGES, "study.", EXAMPLES)
