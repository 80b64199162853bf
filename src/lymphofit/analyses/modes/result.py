"""The result of a scan of files and channels."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lymphofit.analyses.modes.channels import ChannelResult, SkippedChannel
from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.messages import MESSAGES
from lymphofit.analyses.modes.ratio import IMPORTS_PEAKS
from lymphofit.analyses.modes.series import DoseSeries
from lymphofit.events import describe_provenance
from lymphofit.findings import Finding
from lymphofit.formatting import format_facts
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict

_MAX_FULL_SUMMARIES = 3  # with more channels, the summary is a table and not every finding
_MAX_ANSWERS = 8  # dose curves that the verdict describes
_KEY_COLUMNS = ["file", "channel", "marker", "events_used", "log_modes", "linear_modes", "verdict"]


@dataclass(frozen=True, repr=False, eq=False)
class Scan(Result):
    """The mode checks of several files and channels.

    Attributes
    ----------
    verdict
        The `headline` and `findings`.
    table
        One row per file and channel, and one more for each ratio.
    gates
        The vertical and diagonal gates of each ratio, with their `information` in bits.
    references
        The ranked reference channels of each channel that has them.
    doses
        In a dose series, each tube's percentage positive and information, for each gate.
    ec50s
        In a dose series, the EC50 of each curve, with its limits.
    results, skipped
        The channels that were checked; the files and channels that were not, with their errors.
    facts
        The compensation and the gate that were used.
    inputs
        The design table, if it was a file.
    """

    results: tuple[ChannelResult, ...]
    skipped: tuple[SkippedChannel, ...]
    settings: dict[str, Any]
    series: DoseSeries | None = None
    inputs: tuple[Path, ...] = ()

    @property
    def checks(self) -> list[tuple[dict[str, str], ModeCheck]]:
        """The check of every channel and ratio, each after its keys in `table`."""
        return [pair for result in self.results for pair in result.iterate_checks()]

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame([keys | check.to_row() for keys, check in self.checks])
        table.insert(6, "marker", table.pop("marker"))
        return table

    @property
    def gates(self) -> pd.DataFrame:
        return pd.DataFrame(
            _get_keys(result) | {"gate": gate, **split.to_dict()}
            for result in self.results
            if result.ratio
            for gate, split in result.ratio.splits.items()
        )

    @property
    def references(self) -> pd.DataFrame:
        return pd.DataFrame(
            _get_keys(result) | row
            for result in self.results
            if result.references is not None
            for row in result.references.to_dict("records")
        )

    @property
    def doses(self) -> pd.DataFrame:
        return self.series.table if self.series else pd.DataFrame()

    @property
    def ec50s(self) -> pd.DataFrame:
        return self.series.ec50s if self.series else pd.DataFrame()

    @property
    def facts(self) -> dict[str, str]:
        return describe_provenance(result.provenance for result in self.results)

    @property
    def verdict(self) -> Verdict:
        is_single = len(self.results) == 1
        conclusion, *findings = self._describe_channel() if is_single else self._describe_channels()
        findings.append(Finding("modes.provenance", "note", facts=self.facts))
        if not self.series or not (answers := self.series.collect_answers()):
            level = conclusion.level if is_single else None
            return build_verdict([conclusion], findings, MESSAGES, level)
        answers[_MAX_ANSWERS:] = [Finding(conclusion.code, "answer", **conclusion.values)]
        findings = [*answers[1:], *self.series.collect_findings(), *findings]
        return build_verdict(answers[:1], findings, MESSAGES)

    def build_summary_table(self) -> pd.DataFrame:
        return format_headings(self.table[_KEY_COLUMNS])

    def format_summary(self, labels: Labels = format_python_label) -> str:
        if len(self.results) > _MAX_FULL_SUMMARIES or self.series:
            return super().format_summary(labels)
        paragraphs = [
            f"{result.file}, {summary.relabel(labels)}"
            for result in self.results
            for summary in result.summaries
        ]
        paragraphs += [f"Skipped {skipped.error.render(labels)}" for skipped in self.skipped]
        return "\n\n".join([*paragraphs, format_facts(self.facts)])

    def to_dict(self) -> dict[str, Any]:
        """Return the entries of `result.json`."""
        provenances = dict.fromkeys(result.provenance for result in self.results)
        ratios = [(_get_keys(result), result.ratio) for result in self.results]
        return {
            "settings": self.settings,
            "seed": self.settings["seed"],
            "files": list(map(vars, provenances)),
            "checks": [keys | check.to_dict() for keys, check in self.checks],
            "ratios": [keys | ratio.to_dict() for keys, ratio in ratios if ratio],
            "references": self.references.to_dict("records"),
            "doses": self.doses.to_dict("records"),
            "ec50s": self.ec50s.to_dict("records"),
            "skipped": [vars(skipped) | {"error": str(skipped.error)} for skipped in self.skipped],
        }

    def _describe_channel(self) -> Iterator[Finding]:
        """Yield the conclusion on the only channel, and then the findings."""
        (result,) = self.results
        yield result.check.conclusion
        if result.ratio:
            verdict = result.ratio.verdict
            modality, effect = verdict.conclusions[0].values, verdict.findings[0].values
            yield Finding("modes.ratio_summary", verdict.level, modality=modality, effect=effect)
        yield from result.collect_findings()
        yield from map(SkippedChannel.to_finding, self.skipped)

    def _describe_channels(self) -> Iterator[Finding]:
        """Yield the conclusion on several channels, and then the findings."""
        findings_by_file = {result.file: result.file_findings for result in self.results}
        counts = dict(Counter(check.verdict for _, check in self.checks).most_common())
        yield Finding("modes.scan_totals", "note", counts=counts, file_count=len(findings_by_file))
        channels = defaultdict(list)
        for keys, check in self.checks:
            channels[check.verdict].append((keys["file"], check.name))
        for result in self.results:
            if result.ratio:
                channels[result.ratio.effect].append((result.file, result.ratio.after.name))
        for outcome in ("log-only", "linear-only", "borderline", IMPORTS_PEAKS):
            if names := channels[outcome]:
                yield Finding("modes.channel_warning", "warning", outcome=outcome, channels=names)
        yield from map(SkippedChannel.to_finding, self.skipped)
        for file, findings in findings_by_file.items():
            for note in findings:
                yield Finding("modes.file_note", "note", file=file, code=note.code, **note.values)


def format_headings(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.replace("_", " "))


def _get_keys(result: ChannelResult) -> dict[str, Any]:
    return {"file": result.file, "channel": result.channel.detector}
