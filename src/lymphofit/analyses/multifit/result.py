"""The base of the results that are derived from several fits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import pandas as pd

from lymphofit.analyses.fit.diagnostics import check_reliability, list_suspect_wells
from lymphofit.analyses.fit.result import FitResult
from lymphofit.analyses.fit.settings import Settings
from lymphofit.files.output_directory import write_file
from lymphofit.findings import Finding, Messages
from lymphofit.labels import Labels, format_python_label
from lymphofit.measurement.variance.suspects import build_suspect_findings
from lymphofit.metadata.covariates import join_factors
from lymphofit.report.result import Result
from lymphofit.report.verdict import build_message
from lymphofit.response import ResponseModel
from lymphofit.storage.studies import SavedFinding, SavedMultiFit, restore_table, store_table


@dataclass(frozen=True, repr=False, eq=False)
class MultiFitResult(Result, ABC):
    """Each DataFrame field of a subclass is saved under its own name."""

    messages: ClassVar[Messages]
    settings: Settings
    fits: tuple[FitResult, ...]  # one for each source
    findings: tuple[Finding, ...]  # on the design; exclusions have the value `is_exclusion`

    @property
    def model(self) -> ResponseModel:
        return self.fits[0].model

    @abstractmethod
    def to_saved(self, labels: Labels = format_python_label) -> SavedMultiFit: ...

    def to_json(self, labels: Labels = format_python_label) -> bytes:
        return self.to_saved(labels).to_json()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole result as plain JSON, which `load` opens.

        Parameters
        ----------
        path
            The file to write.
        """
        write_file(Path(path), self.to_json())

    def _collect_run_findings(self) -> Iterator[Finding]:
        """Yield `findings`, then the gravest warnings of the fits, whose verdicts have the rest."""
        yield from self.findings
        for fit in self.fits:
            yield from check_reliability(fit.plan, fit.estimates)
        yield from self._check_wells()
        if any(fit.plan.observations.relative_total for fit in self.fits):
            yield Finding("multifit.relative_counts", "answer")
        count = sum(len(fit.estimates) for fit in self.fits)
        yield Finding("multifit.fitted", "good", count=count, model=self.model.title)

    def _check_wells(self) -> Iterator[Finding]:
        """Yield the warnings of all fits on their wells. `drop_copies` reports shared harvests."""
        names = [name for fit in self.fits for name in fit.conditions]
        is_ambiguous = len(set(names)) < len(names)  # saved fits keep their own names
        suspects = [
            replace(well, condition=join_factors([well.condition, fit.experiment.source]))
            if is_ambiguous
            else well
            for fit in self.fits
            for well in list_suspect_wells(fit.plan)
            if well.kind != "shared"
        ]
        yield from build_suspect_findings(suspects)

    @classmethod
    def _list_table_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.type is pd.DataFrame]

    def _store_fields(self, labels: Labels) -> dict[str, Any]:
        return {name: store_table(getattr(self, name)) for name in self._list_table_names()} | {
            "verdict": str(self.summary.relabel(labels)),
            "seed": self.settings.seed,
            "settings": msgspec.to_builtins(self.settings),
            "findings": [SavedFinding(**vars(finding)) for finding in self.findings],
            "fits": [fit.to_saved(labels) for fit in self.fits],
        }

    @classmethod
    def _restore_fields(cls, saved: SavedMultiFit, model: ResponseModel | None) -> dict[str, Any]:
        findings = tuple(Finding(row.code, row.level, **row.values) for row in saved.findings)
        for finding in findings:  # an unknown code or value must fail now, not on display
            build_message(finding, cls.messages)
        return {name: restore_table(getattr(saved, name)) for name in cls._list_table_names()} | {
            "settings": msgspec.convert(saved.settings, Settings),
            "findings": findings,
            "fits": tuple(FitResult.from_saved(fit, model) for fit in saved.fits),
        }
