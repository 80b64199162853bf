"""The declaration of `gate` for the registry."""

from typing import Any

from lymphofit.analyses.base import Analysis
from lymphofit.analyses.gate.report import gates_report
from lymphofit.analyses.gate.result import GatingResult
from lymphofit.analyses.gate.run import apply_gates, suggest_gates
from lymphofit.errors import InputError
from lymphofit.events import EventFiles
from lymphofit.gating import GatesSource
from lymphofit.labels import Setting


def _apply_or_suggest_gates(
    files: EventFiles,
    gates: GatesSource | None = None,
    viability: str | None = None,
    beads: bool = True,
    **options: Any,
) -> GatingResult:
    if gates is None:
        return suggest_gates(files, viability, beads=beads, **options)
    if viability:
        raise InputError(
            t"{Setting('viability')} is for suggesting gates, and {Setting('gates')} gives them.",
            "Leave out one of the two.",
            code="gate.conflicting_settings",
        )
    return apply_gates(files, gates, **options)


ANALYSIS = Analysis(
    compute_result=_apply_or_suggest_gates,
    build_report=gates_report,
    output_files=("gates.toml", "populations.csv"),
)
