"""The result of gating files: the events in each gate, and the quality flags."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Self

import pandas as pd

from lymphofit.analyses.gate.messages import FLAG_REASONS, MESSAGES
from lymphofit.errors import InputError
from lymphofit.events import EventProvenance, describe_provenance
from lymphofit.events.files import group_files_by_error
from lymphofit.findings import Finding
from lymphofit.gating import DensityPlot, Gates, GateTree
from lymphofit.gating.checks import is_count_mismatch
from lymphofit.gating.suggestion.chain import LIVE_GATE, NOT_BEADS_GATE
from lymphofit.grouping import group_by
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

_MAX_GATE_COLUMNS = 6  # of the summary table; more gates get one row each
_MISSING_STEP_FINDINGS = {
    "beads": Finding("gate.no_bead_gate", "note"),
    "singlets": Finding("gate.no_singlet_gate", "note"),
    "unstained": Finding("gate.no_viability_gate", "note"),
}


@dataclass(frozen=True)
class GateQualityFlag:
    """A gate that needs a check on one file. `reason` is the text of `finding`."""

    file: str
    gate: str
    reason: str
    finding: Finding = field(repr=False, compare=False)

    @classmethod
    def from_finding(cls, file: str, gate: str, finding: Finding) -> Self:
        return cls(file, gate, FLAG_REASONS[finding.code].format(**finding.values), finding)


@dataclass(frozen=True, eq=False)
class GatedSample:
    """One file's gates in `tree`, with the number of events in each in `counts`."""

    path: Path
    provenance: EventProvenance
    event_count: int
    tree: GateTree
    counts: Mapping[str, int]
    plots: tuple[DensityPlot, ...]
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.provenance.name

    def compute_percent_of_parent(self, gate: str) -> float:
        parent = self.tree[gate].parent
        total = self.counts[parent] if parent else self.event_count
        return round(100 * self.counts[gate] / total, 2) if total else float("nan")


@dataclass(frozen=True, repr=False, eq=False)
class GatingResult(Result):
    """Gates as applied to files. It can be passed wherever gates are expected.

    Attributes
    ----------
    gates
        The gates that were given or suggested.
    populations
        The number of events for each file and gate.
    doubts
        The gates that need a check, each with a `file`, a `gate` and a `reason`.
    files
        The counts and plots of each file that was gated.
    skipped
        The error of each other file.
    suggestion_flags
        Those of `doubts` that arose in suggesting the gates.
    suggested_steps
        Those of "beads", "cells", "singlets" and "unstained" that were suggested.
    """

    gates: Gates
    files: tuple[GatedSample, ...]
    skipped: tuple[InputError, ...] = ()
    suggestion_flags: tuple[GateQualityFlag, ...] = ()
    suggested_steps: tuple[str, ...] = ()

    @property
    def doubts(self) -> list[GateQualityFlag]:
        """The flags from suggesting the gates, then those of counts that differ from FlowJo's."""
        mismatch = Finding("gate.far_from_flowjo", "warning")
        return list(self.suggestion_flags) + [
            GateQualityFlag.from_finding(file.name, gate, mismatch)
            for file in self.files
            for gate, count in file.counts.items()
            if is_count_mismatch(count, file.tree.stored_counts.get(gate))
        ]

    @property
    def populations(self) -> pd.DataFrame:
        """One row per file and gate. `flowjo_events` is the count stored in a workspace."""
        flags = group_by(self.doubts, lambda flag: (flag.file, flag.gate))
        table = pd.DataFrame(
            {
                "file": file.name,
                "gate": gate,
                "events": count,
                "flowjo_events": file.tree.stored_counts.get(gate),
                "parent": file.tree[gate].parent or "",
                "percent_of_parent": file.compute_percent_of_parent(gate),
                "doubt": ". ".join(flag.reason for flag in flags.get((file.name, gate), ())),
            }
            for file in self.files
            for gate, count in file.counts.items()
        ).astype({"flowjo_events": "Int64"})
        return table.drop(columns="flowjo_events") if table.flowjo_events.isna().all() else table

    @property
    def facts(self) -> dict[str, str]:
        """Descriptions of the source of the gates and of the compensation, by heading."""
        source = self.gates.file.name if self.gates.file else "as given"
        source = "suggested by lymphofit" if self.suggested_steps else source
        compensation = describe_provenance(file.provenance for file in self.files)["Compensation"]
        return {"Gates": source, "Compensation": compensation}

    @property
    def verdict(self) -> Verdict:
        """The headline and findings, as printed."""
        code = "gate.suggested" if self.suggested_steps else "gate.applied"
        flagged_count = len({flag.file for flag in self.doubts})
        headline = Finding(code, "answer", file_count=len(self.files), flagged_count=flagged_count)
        return build_verdict([headline], self.collect_findings(), MESSAGES)

    def build_summary_table(self) -> pd.DataFrame:
        table = self.populations
        if "flowjo_events" in table or table.gate.nunique() > _MAX_GATE_COLUMNS:
            columns = table.filter(["file", "gate", "events", "flowjo_events"])
            return columns.rename(columns={"flowjo_events": "in FlowJo"})
        return pd.DataFrame(
            {"file": file.name, "all events": file.event_count}
            | {gate: count for gate, count in file.counts.items() if gate != NOT_BEADS_GATE}
            for file in self.files
        )

    def collect_findings(self) -> Iterator[Finding]:
        """Yield the findings of `verdict`, apart from its headline."""
        if steps := self.suggested_steps:
            live = [file.counts[LIVE_GATE] / file.event_count for file in self.files]
            summary = {"median": median(live), "minimum": min(live), "maximum": max(live)}
            yield Finding("gate.live_fraction", "answer", **summary)
        for flags in group_by(self.doubts, lambda flag: flag.reason).values():
            finding, flags_by_gate = flags[0].finding, group_by(flags, lambda flag: flag.gate)
            files = {gate: [flag.file for flag in group] for gate, group in flags_by_gate.items()}
            yield Finding(finding.code, "warning", files_by_gate=files, **finding.values)
        for error, names in group_files_by_error(self.skipped).items():
            details = {"error_code": error.code, "cause": error.cause, "remedy": error.remedy}
            yield Finding("gate.files_skipped", "warning", files=names, **details)
        for step, finding in _MISSING_STEP_FINDINGS.items():
            if steps and step not in steps:
                yield finding
        if unsupported := self.gates.unsupported_gates:
            yield Finding("gate.unsupported_gates", "note", gates=unsupported)
        unused = self.gates.find_unused_entries([file.tree for file in self.files])
        if unused and self.gates.shared:
            yield Finding("gate.unused_overrides", "note", files=unused)
        for file in self.files:
            for note in file.notes:
                yield Finding("gate.reader_note", "note", file=file.name, note=note)
        yield Finding("gate.provenance", "note", facts=self.facts)
