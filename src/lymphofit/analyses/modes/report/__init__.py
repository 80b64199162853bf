"""The report of a scan for modes."""

from collections.abc import Iterator
from os import fspath
from typing import Any

import numpy as np
import pandas as pd

from lymphofit import __version__
from lymphofit.analyses.modes.channels import ChannelResult
from lymphofit.analyses.modes.check import ModeCheck
from lymphofit.analyses.modes.report import overview, ratios
from lymphofit.analyses.modes.report.densities import build_density_figures
from lymphofit.analyses.modes.report.series import build_series_sections
from lymphofit.analyses.modes.result import Scan, format_headings
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.labels import Labels, format_python_label
from lymphofit.mixtures.criteria import margin
from lymphofit.mixtures.mixture import SCALES
from lymphofit.report import references
from lymphofit.report.blocks import Block, Section, Table
from lymphofit.report.page import Report, encode_result_json
from lymphofit.report.provenance import Provenance

_MAX_DETAILED_CHANNELS = 100  # each has five figures, and more would make the page too slow
_CLEAR_MODALITIES = ("unimodal", "bimodal", "multimodal")


def modes_report(scan: Scan, labels: Labels = format_python_label) -> Report:
    """Build the report of a scan: an overview, and the paper's figures for up to 100 channels.

    Parameters
    ----------
    scan
        The result of `scan_modes`.
    labels
        Names settings and commands in the text; by default, as in Python.

    Returns
    -------
    Report
        To display, or to `save` with `modes.csv`, `result.json` and the other tables.
    """
    has_overview = len(scan.results) > 1
    # If not all channels can be shown, those with a warning have priority.
    by_priority = sorted(scan.results, key=lambda result: result.check.verdict in _CLEAR_MODALITIES)
    sections = list(build_series_sections(scan.series)) if scan.series else []
    sections += [Section("Overview", list(_build_overview(scan)))] if has_overview else []
    for result in sorted(by_priority[:_MAX_DETAILED_CHANNELS], key=scan.results.index):
        sections += _build_channel_sections(result, has_overview, labels)
    verdict, methods = scan.verdict.relabel(labels), _format_methods(scan)
    provenance = Provenance(methods, [references.EREZ], scan.facts, inputs=scan.inputs)
    return Report("Are the peaks real?", verdict, sections, _encode_files(scan), provenance)


def _format_methods(scan: Scan) -> str:
    fit = "least squares on a histogram" if scan.settings["method"] == "histogram" else "likelihood"
    text = (
        f"A normal mixture was fitted to the log intensities by {fit}, and its modes were counted "
        "on the log and on the linear scale (Erez et al. 2018). The counts were checked against "
        f"richer mixtures, kernel estimates and up to {scan.settings['resamples']} bootstrap "
        "resamples. Events at or below zero, or piled at a detector's limit, were not fitted."
    )
    if scan.series:
        text += (
            " All tubes were gated alike, and a Hill curve was fitted to each measure against "
            "dose by least squares, with a profile interval for its EC50."
        )
    return text


def _encode_files(scan: Scan) -> dict[str, bytes | None]:
    tables = {"modes.csv": scan.table, "gates.csv": scan.gates, "references.csv": scan.references}
    tables |= {"tubes.csv": scan.doses, "ec50.csv": scan.ec50s}
    files = {name: None if table.empty else encode_csv(table) for name, table in tables.items()}
    record = {"lymphofit": __version__, **scan.to_dict()}
    return {"result.json": encode_result_json(record, _convert_for_json), **files}


def _convert_for_json(value: Any) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else fspath(value)


def _build_overview(scan: Scan) -> Iterator[Block]:
    table, gates = scan.table, scan.gates
    yield from overview.build_modality_figures(table)
    if len(table) <= overview.MAX_THUMBNAIL_COUNT:
        yield overview.build_thumbnails_figure(scan)
    if not scan.series and not gates.empty and gates.file.nunique() > 1:
        yield ratios.build_information_figure(gates)
    caption = "Support is the share of bootstrap resamples that repeat the fit's pattern."
    yield Table(format_headings(table.loc[:, :"support"]), caption)
    if len(scan.results) > (count := _MAX_DETAILED_CHANNELS):
        yield f"Details follow for {count} channels. Check a file alone for any other."


def _build_channel_sections(
    result: ChannelResult, has_overview: bool, labels: Labels
) -> Iterator[Section]:
    def build_section(check: ModeCheck, blocks: list[Block]) -> Section:
        return Section(f"{result.file}, {check.name}: {check.verdict}", blocks, has_overview)

    # Without an overview, the report's own verdict has these findings.
    findings = result.summaries[0].relabel(labels).findings if has_overview else ()
    blocks = [*(finding.text for finding in findings), *_build_fit_blocks(result.check)]
    if result.references is not None and not result.references.empty:
        caption = "The ratio to each other channel, best first, with the depth of its valley"
        blocks.append(Table(format_headings(result.references), f"{caption} (0 to 1)."))
    yield build_section(result.check, blocks)
    if ratio := result.ratio:
        texts = [finding.text for finding in ratio.verdict.relabel(labels).findings]
        figures = ratios.build_ratio_figures(ratio)
        yield build_section(ratio.after, [*texts, *figures, *_build_fit_blocks(ratio.after)])


def _build_fit_blocks(check: ModeCheck) -> list[Block]:
    mixture, pair = check.fit.mixture, check.two_components
    columns = {
        "component": np.arange(1, len(mixture) + 1).astype(str),
        "share of events": mixture.weights,
        "median intensity": np.exp(mixture.means),
        "width in ln I": mixture.widths,
    }
    margins = " and ".join(f"{margin(pair, scale):.2f} ({scale})" for scale in SCALES)
    caption = (
        "The main fit. Components describe the shape, and need not be populations. The exact test"
        f" on two components has margins of {margins}; a positive margin means two modes."
    ).replace("-inf", "−∞")
    return [*build_density_figures(check), Table(pd.DataFrame(columns), caption)]
