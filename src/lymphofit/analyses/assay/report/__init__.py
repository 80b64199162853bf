"""The report of `assay`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lymphofit.analyses.assay.events import AssayEvents
from lymphofit.analyses.assay.report.files import encode_files
from lymphofit.analyses.assay.report.histograms import plot_histograms
from lymphofit.analyses.assay.report.levels import plot_parameter
from lymphofit.analyses.assay.report.methods import build_provenance
from lymphofit.analyses.assay.report.responders import INDEX, SUBTRACTED, plot_responses
from lymphofit.analyses.assay.report.strata import BACKGROUND_POSITION, Stratum, iterate_strata
from lymphofit.analyses.assay.report.tables import iterate_table_sections
from lymphofit.analyses.assay.report.titration import SUPPRESSION
from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.assay.settings import DYE_LOW, STATISTICS
from lymphofit.analyses.count.report.page import build_well_sections
from lymphofit.analyses.count.report.subsets import plot_dye_against_marker, plot_subset_fractions
from lymphofit.analyses.gate.report import gates_report
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.blocks import Section, Table
from lymphofit.report.figure import Figure
from lymphofit.report.page import Report
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL


def assay_report(result: AssayResult, labels: Labels = format_python_label) -> Report:
    """Build the report of `assay`.

    Parameters
    ----------
    result
        What `assay` returned.
    labels
        The function that names settings and commands in the text.

    Returns
    -------
    Report
        The page, with its figures, CSV files and workbook.
    """
    strata, summary = list(iterate_strata(result)), result.build_summary_table()
    figures = [figure for figure in _iterate_main_figures(result, strata) if figure]
    means = [] if summary is None else [Table(summary, "Means, with their 95% CIs.")]
    others = (name for name in STATISTICS if name not in (result.statistic, DYE_LOW))
    other_figures = [figure for name in others if (figure := plot_parameter(strata, name))]
    histograms = [figure for stratum in strata for figure in plot_histograms(stratum)]
    sections = [
        Section("Results", [*figures, *means]),
        Section("Subsets by generation", list(_iterate_subset_figures(strata))),
        Section("Histograms", histograms),
        _build_gates_section(result, labels),
        Section("Precursor frequency and indices", other_figures, collapsed=True),
        *iterate_table_sections(strata),
        *(_build_counts_section(result, population, labels) for population in result.counts),
    ]
    sections = [section for section in sections if section.blocks]
    files, verdict = encode_files(result, strata, labels), result.verdict.relabel(labels)
    return Report("Proliferation assay", verdict, sections, files, build_provenance(result))


def _iterate_main_figures(
    result: AssayResult, strata: Sequence[Stratum]
) -> Iterator[Figure | None]:
    """Yield the figures of the responses that the design asks about, then of the statistics."""
    tests = [row for stratum in strata for row in stratum.select_tests(result.statistic)]
    if not all(row["ratio"] > 1 and row["p_adjusted"] < SIGNIFICANCE_LEVEL for row in tests):
        yield plot_parameter(strata, SUPPRESSION)
    # Against a stimulated control, it is not the question who responds.
    has_calls = result.verdict.select("assay.responders")
    if has_calls or any(harvest.design.is_control_background for harvest in result.harvests):
        yield plot_responses(strata, SUBTRACTED)
        yield plot_responses(strata, INDEX)
    for name in dict.fromkeys([result.statistic, DYE_LOW]):
        yield plot_parameter(strata, name)


def _iterate_subset_figures(strata: Sequence[Stratum]) -> Iterator[Figure]:
    for stratum in strata:
        counts = stratum.result.counts.get(stratum.harvest.population)
        if not counts or counts.subsets.empty:
            continue
        cultures, wells = stratum.cultures, stratum.harvest.wells.table
        compared = cultures[cultures["position"] != BACKGROUND_POSITION]
        levels = dict(zip(compared["condition"], compared["level"], strict=True))
        rows = counts.wells[["file"]].reset_index().merge(wells[["file", "condition"]])
        rows = cultures.merge(rows).drop_duplicates(["level", "unit"])  # the first replicate
        titles = (rows["unit"] + " · " + rows["level"]).str.removeprefix(" · ")
        figures = [
            *plot_subset_fractions(counts, levels, files=wells["file"]),
            *plot_dye_against_marker(counts, dict(zip(rows["index"], titles, strict=True))),
        ]
        for figure in figures:
            is_named = stratum.label in ("", stratum.harvest.population)
            yield figure if is_named else replace(figure, title=f"{figure.title}: {stratum.label}")


def _build_gates_section(result: AssayResult, labels: Labels) -> Section:
    suggestion = result.source.suggestion if isinstance(result.source, AssayEvents) else None
    blocks = gates_report(suggestion, labels).sections if suggestion else []
    return Section("Suggested gates", blocks)


def _build_counts_section(result: AssayResult, population: str, labels: Labels) -> Section:
    """Return the section in which to check the peaks. It is open if a well was left out."""
    title = "Fitted peaks" + f": {population}" * (len(result.counts) > 1)
    counts = result.counts[population]
    is_complete = all(
        well.is_counted or well.sample.is_unlabelled for well in counts.assessed_wells
    )
    return Section(title, build_well_sections(counts, labels), collapsed=is_complete)
