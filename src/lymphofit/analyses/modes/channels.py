"""The outcome of a scan for one channel of one file."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.messages import MESSAGES
from lymphofit.analyses.modes.ratio import SHARPENS, RatioCheck
from lymphofit.errors import InputError
from lymphofit.events import Channel, EventProvenance
from lymphofit.findings import Finding
from lymphofit.report.verdict import Verdict, build_verdict


@dataclass(frozen=True)
class SkippedChannel:
    file: str
    channel: str  # empty if the whole file was skipped
    error: InputError

    def to_finding(self) -> Finding:
        origin = ", ".join(str(part) for part in (self.error.file, self.error.location) if part)
        values = {"origin": origin, "cause": self.error.cause, "remedy": self.error.remedy}
        return Finding("modes.skipped", "warning", **values)


@dataclass(frozen=True, eq=False)
class ChannelResult:
    file: str
    channel: Channel
    check: ModeCheck
    provenance: EventProvenance
    file_findings: tuple[Finding, ...] = ()  # from reading and gating
    reference: Channel | None = None
    ratio: RatioCheck | None = None
    references: pd.DataFrame | None = None  # as `rank_references` returns them

    @property
    def summaries(self) -> list[Verdict]:
        """The verdict on the channel, and then that on its ratio if it has one."""
        conclusion = self.check.conclusion
        summary = build_verdict([conclusion], self.collect_findings(), MESSAGES, conclusion.level)
        return [summary, self.ratio.summary] if self.ratio else [summary]

    def iterate_checks(self) -> Iterator[tuple[dict[str, str], ModeCheck]]:
        """Yield the checks of the channel and its ratio, each after its keys in a table."""
        channel, reference = self.channel, self.reference
        yield {"file": self.file, "channel": channel.detector, "marker": channel.marker}, self.check
        if self.ratio and reference:
            detector = f"{channel.detector}/{reference.detector}"
            marker = channel.marker and reference.marker and f"{channel.marker}/{reference.marker}"
            yield {"file": self.file, "channel": detector, "marker": marker}, self.ratio.after

    def collect_findings(self) -> Iterator[Finding]:
        yield from self.check.collect_findings()
        if self.references is not None and not self.references.empty:
            best = self.references.iloc[0]
            if best.effect == SHARPENS:
                values = {"log_depth": float(best.log_depth), "modality": best.verdict}
                yield Finding("modes.best_reference", "good", reference=best.reference, **values)
            else:
                yield Finding("modes.no_reference", "note")
        yield from self.file_findings
