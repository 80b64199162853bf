"""A study of one harvest, which cannot determine timers, and so is analysed as an assay."""

from dataclasses import replace
from typing import Any

from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.assay.run import assay
from lymphofit.counts.design_table import DesignSource
from lymphofit.findings import Finding
from lymphofit.stats.contrast import ContrastSettings

_KEYWORDS = "by", "control", "dose", "unit", "within", "adjust", "paired", "ignore", "factor"


def analyse_harvest(data: Any, design: DesignSource | None, roles: ContrastSettings) -> AssayResult:
    """Return the `assay` of `data` under `roles`, with a note that no timers were fitted."""
    keywords = {name: getattr(roles, name) for name in _KEYWORDS}
    result = assay(data, design=design, **keywords)
    return replace(result, findings=(Finding("assay.from_study", "answer"), *result.findings))
