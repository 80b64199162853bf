"""The result of `count`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from lymphofit.analyses.cohort.result import Cohort
from lymphofit.analyses.count import messages, overrides
from lymphofit.analyses.count.checks import check_wells
from lymphofit.analyses.count.conclusions import summarise_count
from lymphofit.analyses.count.design import summarise_design
from lymphofit.analyses.count.settings import CountSettings
from lymphofit.analyses.count.subsets import (
    build_named_groups,
    build_subset_table,
    check_subsets,
    drop_sparse_generations,
    summarise_subsets,
)
from lymphofit.counts import mark_pooled
from lymphofit.counts.cohorts import (
    ABSOLUTE_STATISTICS,
    RESPONDER_STATISTICS,
    WELL_COLUMNS,
    compute_well_statistics,
)
from lymphofit.dye.indices import (
    INDICES,
    INTERVAL_COLUMNS,
    FractionEstimates,
    average_replicates,
    estimate_fractions,
)
from lymphofit.dye.markers import QUARTILES, compute_cell_probabilities, compute_marker_quartiles
from lymphofit.dye.quality.assessment import AssessedWell, assess_wells
from lymphofit.dye.quality.flags import WellQualityFlag as Flag
from lymphofit.dye.wells import Well
from lymphofit.errors import InputError, find_name
from lymphofit.findings import Finding
from lymphofit.labels import Labels, Text, format_python_label, render_text
from lymphofit.metadata.covariates import join_covariates
from lymphofit.parallel import Progress, ignore_progress, run_tasks
from lymphofit.report.result import Result
from lymphofit.report.verdict import Verdict, build_verdict
from lymphofit.sample_sheet.reading import SampleSheet

_CANDIDATE_COLUMNS = ["generation0", "chosen", "undivided", "never_divided", "mean_generation"]
_MAX_POOLED_FRACTION = 0.03  # of the cells beyond the last generation; fewer bias an index by 1%


@dataclass(frozen=True, repr=False, eq=False)
class GenerationCounts(Result):
    """The cells in each generation of every well.

    Attributes
    ----------
    wells
        Each well's verdict and its reason, events, labelled cells, unlabelled fraction, generation
        0, peak CV and misfit, in the sheet's order.
    fractions
        The tidy fraction of each counted well's cells in each generation.
    counts
        Tidy cell numbers, as `fit` takes them, for the counted wells whose total is known.
    shares
        Each generation's fraction of a well's `cells` and `founders`, with 95% intervals.
    indices, mean_indices
        The dye-low fraction, the precursor frequency and the proliferation indices, with 95%
        intervals: of each well, and of each condition and time.
    markers
        The quartiles of each marker in each generation of each well. This reads the files again.
    subsets
        The fraction of each generation of each well in each subset's gate, with 95% intervals.
    subset_counts
        The cells of each subset as a named group, in the layout of `counts`.
    cohort
        The cohort statistics of the counted wells, if any. Fractions give all but the totals.
    verdict
        The findings, as text.
    last_generation
        The generation that pools all later ones.
    sheet, settings
        The sample sheet and the settings that were used.
    assessed_wells, uncorrected_wells
        Each well's peaks and quality flag, with and without the overrides of generation 0.
    """

    sheet: SampleSheet
    settings: CountSettings
    assessed_wells: tuple[AssessedWell, ...]
    last_generation: int
    uncorrected_wells: tuple[AssessedWell, ...]

    @classmethod
    def from_wells(
        cls, sheet: SampleSheet, wells: Sequence[Well], settings: CountSettings, progress: Progress
    ) -> GenerationCounts:
        """Fit and number `wells`, and do so again if `settings` override generation 0."""
        intensities = overrides.resolve_overrides(wells, settings)
        options = settings.last_generation, settings.insist, progress
        uncorrected, last = assess_wells(wells, {}, (), *options)
        if not intensities:
            return cls(sheet, settings, uncorrected, last, uncorrected)
        isolated = overrides.find_isolated_overrides(uncorrected, settings)
        corrected, last = assess_wells(wells, intensities, isolated, *options)
        return cls(sheet, settings, corrected, last, uncorrected)

    def recount(
        self,
        *,
        generation0: float | Mapping[str, float] | None = None,
        generation0_alone: Mapping[str, float] | None = None,
        last_generation: int | None = None,
        insist: bool | None = None,
    ) -> GenerationCounts:
        """Count again with changed settings, without reading the files again.

        Parameters
        ----------
        generation0, generation0_alone, last_generation, insist
            As in `count`. None keeps the current value.

        Returns
        -------
        GenerationCounts
            A new result.
        """
        settings = self.settings.apply_overrides(
            generation0=generation0,
            generation0_alone=generation0_alone,
            last_generation=last_generation,
            insist=insist,
        )
        return self.from_wells(self.sheet, self.assessed_wells, settings, ignore_progress)

    @cached_property
    def verdict(self) -> Verdict:
        wells, last = self.assessed_wells, self.last_generation
        mean_indices = self.mean_indices if self.is_single_harvest else None
        conclusions, findings = summarise_count(wells, last, self.cohort, mean_indices)
        findings.append(summarise_design(self.sheet))
        findings += check_wells(wells, self.settings, self.changes())
        findings += summarise_subsets(self.subsets, last)
        findings += check_subsets([*self._counted.values()], self.settings)
        # Unlike a table of counts, the peaks show whether the last generation holds later ones.
        fitted = [well.peaks for well in self._counted.values() if not well.sample.is_undivided]
        pooled = [peaks.fractions[last + 1 :].sum() for peaks in fitted if peaks]
        if self.cohort and max(pooled, default=0) > _MAX_POOLED_FRACTION:
            findings += self.cohort.check_pooling()
        findings += [Finding("count.reader_note", "note", text=note) for note in self.sheet.notes]
        texts = {**messages.MESSAGES, Flag.UNREADABLE.code: self._format_unreadable}
        return build_verdict(conclusions, findings, texts)

    def _format_unreadable(self, files: Sequence[str], reason: str) -> Text:
        """Replace `reason` by the error's own template, whose settings can still be relabelled."""
        template = messages.format_reason(self._find_well(files[0]))
        return messages.format_flag(Flag.UNREADABLE, files, template)

    def build_summary_table(self) -> pd.DataFrame | None:
        has_indices = self.is_single_harvest and self._estimated
        return messages.build_index_table(self.mean_indices) if has_indices else None

    @property
    def is_single_harvest(self) -> bool:
        """Whether all stimulated wells have one time."""
        samples = (well.sample for well in self.assessed_wells if not well.sample.is_unlabelled)
        return len({sample.time for sample in samples if not sample.is_undivided}) == 1

    @cached_property
    def wells(self) -> pd.DataFrame:
        return self.build_wells_table(format_python_label)

    def build_wells_table(self, labels: Labels) -> pd.DataFrame:
        """Return `wells`, with `labels` for the settings that the reasons name."""
        wells = self.assessed_wells
        has_times = any(well.sample.has_time and not well.sample.is_undivided for well in wells)
        table = pd.DataFrame(
            {
                "file": well.file,
                "condition": well.sample.condition,
                "time": well.sample.time if has_times or well.sample.has_time else np.nan,
                "replicate": well.sample.replicate,
                "verdict": well.status,
                "events": well.event_count,
                "beads": well.bead_count,
                "cells": well.labelled_cell_count,
                "unlabelled": well.unlabelled_fraction if well.peaks else np.nan,
                "stain": well.sample.stain or well.staining,
                "generation0": well.generation0,
                "peak_cv": well.peaks.cv if well.peaks else np.nan,
                "misfit": well.peaks.misfit if well.peaks else np.nan,
                "reason": render_text(messages.format_reason(well), labels),
            }
            for well in wells
        )
        return table.astype({"beads": float, "cells": float})

    @cached_property
    def fractions(self) -> pd.DataFrame:
        return mark_pooled(join_covariates(self._tidy.drop(columns="count"), self.sheet.covariates))

    @cached_property
    def counts(self) -> pd.DataFrame:
        counts = self._tidy.drop(columns="fraction").dropna(subset="count").reset_index(drop=True)
        return mark_pooled(join_covariates(counts, self.sheet.covariates))

    @cached_property
    def shares(self) -> pd.DataFrame:
        table = self._tidy[[*WELL_COLUMNS, "group"]].copy()
        table[["cells", "cells_lower", "cells_upper"]] = self._estimates.cells
        table[["founders", "founders_lower", "founders_upper"]] = self._estimates.precursors
        return table

    @cached_property
    def indices(self) -> pd.DataFrame:
        table = self.wells.iloc[np.repeat(list(self._estimated), len(INDICES))]
        table = table[["file", *WELL_COLUMNS]].reset_index(drop=True)
        table = table.assign(statistic=[*INDICES] * len(self._estimated))
        table[INTERVAL_COLUMNS] = self._estimates.indices
        return table

    @cached_property
    def mean_indices(self) -> pd.DataFrame:
        return average_replicates(self.indices)

    @cached_property
    def cohort(self) -> Cohort | None:
        if not self._counted:
            return None
        wells = compute_well_statistics(self._tidy.assign(count=self._tidy["fraction"]))
        cells = self._repeat_counted(1)["cells"]
        wells[ABSOLUTE_STATISTICS] = wells[ABSOLUTE_STATISTICS].mul(cells, axis=0)
        is_control = [well.sample.is_control for well in self._counted.values()]
        wells.loc[is_control, RESPONDER_STATISTICS] = np.nan
        return Cohort(wells if cells.notna().any() else wells.drop(columns=ABSOLUTE_STATISTICS))

    @cached_property
    def markers(self) -> pd.DataFrame:
        reader = self.settings.build_reader()
        task = partial(compute_marker_quartiles, reader, self.last_generation)
        by_well = run_tasks(task, list(self._counted.values()) if reader.markers else [], jobs=1)
        columns = ["marker", "group", "events", *QUARTILES]
        table = pd.DataFrame([row for rows in by_well for row in rows], columns=columns)
        return self._repeat_counted([len(rows) for rows in by_well] or 0)[WELL_COLUMNS].join(table)

    @cached_property
    def subsets(self) -> pd.DataFrame:
        return drop_sparse_generations(self._subset_fractions)

    @cached_property
    def subset_counts(self) -> pd.DataFrame:
        if self._subset_fractions.empty:
            return self.counts[:0]
        counts = self.counts[[*WELL_COLUMNS, "group", "count"]]
        table = build_named_groups(counts, self._subset_fractions)
        return join_covariates(table, self.sheet.covariates)

    def probabilities(self, file: str) -> pd.DataFrame:
        """Return the probability of each generation for every cell of one well.

        Parameters
        ----------
        file
            The well's file, as the sample sheet names it.

        Returns
        -------
        DataFrame
            A row for each cell, indexed by its row in the file from 0, and a column per generation.
        """
        if not (well := self._find_well(file)).is_counted:
            cause, remedy = f"This well is {well.status}.", messages.format_reason(well)
            raise InputError(cause, remedy, code="count.not_counted", file=file)
        reader = self.settings.build_reader()
        return compute_cell_probabilities(reader, self.last_generation, well)

    def candidates(self, file: str) -> pd.DataFrame:
        """Return the peaks that could be generation 0 in one well.

        Parameters
        ----------
        file
            The well's file, as the sample sheet names it.

        Returns
        -------
        DataFrame
            Each peak's intensity (`generation0`), whether it is `chosen`, and its consequences: the
            fractions of cells (`undivided`) and of precursors (`never_divided`) in generation 0,
            the `mean_generation`, and the `meaning` in words.
        """
        well = self._find_well(file)
        peaks = None if well.flag in (Flag.WIDE_PEAKS, Flag.NO_SEPARATE_PEAKS) else well.peaks
        rows = [
            (
                candidate.position,
                well.is_counted and candidate.shift == 0,
                candidate.fractions[0],
                candidate.undivided_precursor_fraction,
                candidate.mean_generation,
            )
            for candidate in (peaks.list_candidates() if peaks else [])
        ]
        table = pd.DataFrame(rows, columns=_CANDIDATE_COLUMNS)
        return table.assign(meaning=table["never_divided"].map(messages.format_candidate))

    def changes(self, earlier: GenerationCounts | None = None) -> pd.DataFrame:
        """Return the wells whose numbering differs from that of another result.

        Parameters
        ----------
        earlier
            A result for the same wells. The default is this count without its overrides.

        Returns
        -------
        DataFrame
            Each `file`, with its mean generation `before` and `after`; NaN if it is not counted.
        """
        before = earlier.assessed_wells if earlier else self.uncorrected_wells
        return overrides.find_renumbered_wells(before, self.assessed_wells, self.last_generation)

    def _find_well(self, file: str) -> AssessedWell:
        by_file = {well.file: well for well in self.assessed_wells}
        return by_file[find_name("file in the sheet named", file, by_file)]

    @cached_property
    def _counted(self) -> dict[int, AssessedWell]:
        return {row: well for row, well in enumerate(self.assessed_wells) if well.is_counted}

    @cached_property
    def _estimated(self) -> dict[int, AssessedWell]:
        wells = enumerate(self.assessed_wells)
        return {row: well for row, well in wells if well.is_counted or well.has_dye_low_only}

    @cached_property
    def _estimates(self) -> FractionEstimates:
        return estimate_fractions(list(self._estimated.values()), self.last_generation)

    @cached_property
    def _subset_fractions(self) -> pd.DataFrame:
        wells = self.wells.loc[list(self._counted), WELL_COLUMNS]
        counted = [*self._counted.values()]
        return build_subset_table(counted, wells, self.settings, self.last_generation)

    def _repeat_counted(self, repeats: int | list[int]) -> pd.DataFrame:
        """Return the counted rows of `wells`, each `repeats` times."""
        return self.wells.iloc[np.repeat(list(self._counted), repeats)].reset_index(drop=True)

    @cached_property
    def _tidy(self) -> pd.DataFrame:
        last, counted = self.last_generation, self._counted.values()
        wells = self._repeat_counted(last + 1)
        fractions = np.ravel([well.compute_fractions(last) for well in counted]).round(7)
        table = wells[WELL_COLUMNS].assign(group=np.tile(np.arange(last + 1), len(counted)))
        return table.assign(fraction=fractions, count=fractions * wells["cells"])
