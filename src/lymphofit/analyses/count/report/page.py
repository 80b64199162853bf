"""The sections and files of the report of `count`."""

from collections.abc import Sequence

import pandas as pd

from lymphofit.analyses.cohort.report import build_cohort_sections
from lymphofit.analyses.count.checks import find_ambiguous_wells
from lymphofit.analyses.count.messages import GENERATION0_BY_FILE, build_index_table
from lymphofit.analyses.count.report.generations import plot_fractions, plot_markers
from lymphofit.analyses.count.report.peaks import plot_candidates, plot_well, plot_wells
from lymphofit.analyses.count.report.subsets import build_subset_sections
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.counts import label_pooled
from lymphofit.counts.cohorts import NOTATION, STATISTICS
from lymphofit.dye.indices import INDICES
from lymphofit.events import describe_provenance, get_container_file
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.formatting import capitalise
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.blocks import Facts, Section, Table
from lymphofit.report.page import Report, encode_result_json
from lymphofit.report.provenance import Provenance
from lymphofit.report.references import HAWKINS_PROTOCOL, ROEDERER

_MAX_LARGE_FIGURE_COUNT = 4  # with more wells, each gets a small panel
_PANELS_PER_FIGURE = 25  # as many as fit on a printed page
_MAX_ROW_COUNT = 2_000  # of a table in the page; its CSV file has all rows
_LEGEND = (
    "Grey is each well's histogram of the dye, scaled to its own height. The curves are the fitted "
    "peaks, labelled by generation; generation 0 is orange. Check that it sits on undivided cells. "
    "A black curve marks unlabelled events, which are left out."
)
_WELL_TITLES = {"condition": "Condition", "time": "Time (h)", "replicate": "Replicate"}


def count_report(result: GenerationCounts, labels: Labels = format_python_label) -> Report:
    """Build the report of `count`.

    Parameters
    ----------
    result
        What `count` returned.
    labels
        The function that names settings and commands in the text.

    Returns
    -------
    Report
        The page, with its figures, CSV files and settings file.
    """
    cohort, verdict = result.cohort, result.verdict.relabel(labels)
    wells, events = result.build_wells_table(labels), _describe_events([result])
    summary, marker_figures = [], list(plot_markers(result))
    if result.is_single_harvest and len(result.indices):
        summary = _build_assay_sections(result)
    elif cohort:
        summary = build_cohort_sections(cohort)
    sections = [
        *_build_candidate_sections(result, labels),
        *summary[:1],
        _build_peaks_section(result, labels),
        *([Section("Markers by generation", marker_figures)] if marker_figures else []),
        *build_subset_sections(result),
        *summary[1:],
        *([_build_fractions_section(result)] if cohort else []),
        _build_wells_section(wells),
    ]
    ratios = [well.peaks.ratio if well.peaks else None for well in result.assessed_wells]
    content = {
        "kind": "count",
        "settings": result.settings.to_dict(),
        "last_generation": result.last_generation,
        "verdict": verdict.to_dict(),
        "events": events,
        "wells": wells.assign(ratio=ratios).to_dict("records"),
    }
    files = {
        "result.json": encode_result_json(content),
        "settings.toml": result.settings.toml(),
        "cohort.csv": None,
        **{name: encode_csv(table) for name, table in collect_count_tables(result, labels).items()},
    }
    title = f"Cells per generation: {result.settings.dye}"
    return Report(title, verdict, sections, files, build_provenance([result]))


def collect_count_tables(result: GenerationCounts, labels: Labels) -> dict[str, pd.DataFrame]:
    """Return the tables that `count` writes, by file name, less any empty optional ones."""
    optional_tables = {
        "cohort.csv": result.cohort.wells if result.cohort else pd.DataFrame(),
        "counts.csv": label_pooled(result.counts),
        "shares.csv": result.shares,
        "indices.csv": result.indices,
        "markers.csv": result.markers,
        "subsets.csv": result.subsets,
        "subset_counts.csv": result.subset_counts,
    }
    return {
        "fractions.csv": label_pooled(result.fractions),
        "wells.csv": result.build_wells_table(labels),
        **{name: table for name, table in optional_tables.items() if len(table)},
    }


def build_well_sections(result: GenerationCounts, labels: Labels) -> list[Section]:
    """Return the sections in which to check each well, for an analysis that builds on `count`."""
    markers = list(plot_markers(result))
    return [
        *_build_candidate_sections(result, labels),
        _build_peaks_section(result, labels),
        *([Section("Markers by generation", markers)] if markers else []),
        *([_build_fractions_section(result)] if result.cohort else []),
        _build_wells_section(result.build_wells_table(labels)),
    ]


def _build_candidate_sections(result: GenerationCounts, labels: Labels) -> list[Section]:
    rows = map(result.assessed_wells.index, find_ambiguous_wells(result.assessed_wells))
    figures = [plot_candidates(result, row) for row in rows]
    advice = (
        "The files cannot tell which peak holds the undivided cells. If you know, give its "
        f"intensity with {labels(GENERATION0_BY_FILE)}, and the rest of its staining follows."
    )
    return [Section("Which peak is generation 0?", [advice, *figures])] if figures else []


def _build_assay_sections(result: GenerationCounts) -> list[Section]:
    caption = (
        "Dye-low cells are a percentage of the cells present; the precursor frequency (FlowJo's "
        "percent divided) is a percentage of the founders. "
        "With 95% intervals, over the replicates where there are any. Indices of the cells that "
        "divided are blank where those could all be stray events."
    )
    formulas = {
        index.title: STATISTICS[name].formula if name in STATISTICS else "Σ N(g ≥ 1) / Σ N(g)"
        for name, index in INDICES.items()
    }
    table = Table(build_index_table(result.mean_indices), caption)
    return [
        Section("Proliferation", [table, *(plot_fractions(result) if result.cohort else [])]),
        Section("Formulas", [f"The indices have FlowJo's names. {NOTATION}", Facts(formulas)]),
    ]


def _build_peaks_section(result: GenerationCounts, labels: Labels) -> Section:
    wells = result.wells
    if len(wells) <= _MAX_LARGE_FIGURE_COUNT:
        return Section("Peaks", [_LEGEND, *(plot_well(result, row, labels) for row in wells.index)])
    order = wells.assign(rank=wells["condition"].factorize()[0]).sort_values(["rank", "time"]).index
    figures = []
    for first in range(0, len(order), _PANELS_PER_FIGURE):
        rows = order[first : first + _PANELS_PER_FIGURE].tolist()
        figures.append(plot_wells(result, rows, f"Wells {first + 1} to {first + len(rows)}"))
    return Section("Peaks", [_LEGEND, *figures])


def _build_fractions_section(result: GenerationCounts) -> Section:
    fractions, last = result.shares, result.last_generation
    wells = fractions.loc[fractions["group"] == 0, list(_WELL_TITLES)].reset_index(drop=True)
    wells = wells.dropna(axis=1, how="all").rename(columns=_WELL_TITLES)
    headings = [*(f"Gen {generation}" for generation in range(last)), f"Gen {last}+"]
    tables = []
    for name in ("cells", "founders"):
        table = wells.copy()
        table[headings] = (100 * fractions[name].to_numpy().reshape(-1, last + 1)).round(1)
        caption = f"Per cent of each well's {name}. shares.csv adds their 95% intervals."
        tables.append(Table(table.head(_MAX_ROW_COUNT), caption))
    return Section("Shares of the generations", tables, collapsed=not result.is_single_harvest)


def _build_wells_section(wells: pd.DataFrame) -> Section:
    headings = {"time": "time (h)", "generation0": "undivided peak at", "stain": "staining"}
    percentages = {
        "unlabelled": "unlabelled (%)",
        "peak_cv": "CV of generation 0 (%)",
        "misfit": "misfit (%)",
    }
    wells = wells.assign(**(100 * wells[list(percentages)]).round(1)).rename(columns=percentages)
    table = wells.drop(columns="reason").dropna(axis=1, how="all").rename(columns=headings)
    caption = (
        "Events are counted after any gates, and cells exclude the unlabelled events. Wells of one "
        "staining were fitted together. The misfit is the percentage of events that lie off the "
        "fitted curve, beyond sampling noise."
    )
    return Section("Wells", [Table(table.rename(columns=capitalise), caption)])


def build_provenance(results: Sequence[GenerationCounts]) -> Provenance:
    """Describe `results`, which are of one sheet and differ in their populations."""
    result, settings = results[0], results[0].settings
    wells = [well for counts in results for well in counts.assessed_wells]
    excluded = dict.fromkeys(
        f"{well.file} ({well.status})"
        for well in wells
        if not (well.is_counted or well.has_dye_low_only)
    )
    facts = {**_describe_events(results), "Left out": ", ".join(excluded) or "no well"}
    applies = {
        " Generation 0 was set by hand.": settings.generation0 or settings.generation0_alone,
        " Unlabelled events beyond the last divided cells were excluded.": any(
            well.unlabelled_fraction for well in wells
        ),
        " Where peaks were not resolved, undivided cells were found by fitting the peak of the "
        "undivided control.": any(well.has_dye_low_only for well in wells),
    }
    details = "".join(sentence for sentence, is_used in applies.items() if is_used)
    dyes = " and ".join(dict.fromkeys(str(counts.settings.dye) for counts in results))
    last = " or ".join(dict.fromkeys(str(counts.last_generation) for counts in results))
    methods = (
        f"Cells per generation were found from the dilution of {dyes}, by fitting peaks "
        "that halve in brightness above a background to all wells of a staining together, and "
        f"pooling generation {last} and later ones.{details} "
        "Precursors are the cells of each generation g divided by 2 to the power g."
    )
    inputs = [result.sheet.file, *(get_container_file(well.sample.path) for well in wells)]
    references = [ROEDERER if result.is_single_harvest else HAWKINS_PROTOCOL]
    return Provenance(methods, references, facts, inputs=list(dict.fromkeys(filter(None, inputs))))


def _describe_events(results: Sequence[GenerationCounts]) -> dict[str, str]:
    wells = (well for result in results for well in result.assessed_wells)
    facts = describe_provenance(filter(None, (well.provenance for well in wells)))
    return facts | ({"Bead gate": gate} if (gate := results[0].settings.bead_gate) else {})
