"""Stacked histograms of the dye, with a column for each unit and a row for each level."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from lymphofit.analyses.assay.messages import format_value
from lymphofit.analyses.assay.report.dye_axis import DyeAxis
from lymphofit.analyses.assay.report.panels import format_level_title, has_rare_response
from lymphofit.analyses.assay.report.strata import BACKGROUND_POSITION, Stratum
from lymphofit.analyses.assay.settings import DYE_LOW
from lymphofit.analyses.assay.wells import UNLABELLED, UNSTIMULATED
from lymphofit.arrays import Floats
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.report.facets import FacetField, facet_grid
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_layer,
    encode_colour,
    encode_number,
    stack_data,
)
from lymphofit.report.palette import BLUE, GREY, INK, ORANGE
from lymphofit.report.shortening import split_into_batches

_MAX_COLUMN_COUNT, _MAX_ROW_COUNT = 6, 12  # of one figure, which then fits on a printed page
_GRID_WIDTH, _MAX_PANEL_WIDTH, _PANEL_HEIGHT = 720, 220, 66  # pixels
_BIN_COUNT, _SMOOTHING_BINS = 160, 0.7
_GATE_HEIGHT, _Y_LIMIT = 1.08, 1.4  # relative to the mode
_MAX_UNLABELLED_HEIGHT = 3  # relative to the labelled mode; a taller peak is clipped
_GATE_QUANTILE = 0.002  # of the labelled cells, where the gate starts above unlabelled events
_STIMULATED = "stimulated"
_COLOURS = {_STIMULATED: BLUE, UNSTIMULATED: GREY, UNLABELLED: ORANGE}
_CAPTION = (
    "The bar spans the dye-low cells, and the number is their percentage of the labelled cells. It "
    "is from the fitted peaks, and so allows for their overlap at the dashed line. Replicate wells "
    "are averaged. An empty panel has no measured well."
)


class _Histogram(NamedTuple):
    """The mean of replicate wells, in fractions of the labelled cells."""

    labelled: Floats
    unlabelled: Floats
    boundary: float  # the intensity between generations 0 and 1


@dataclass(frozen=True, eq=False)
class _Plotter:
    """Draws the panels of `stratum` on the common bins `edges`."""

    stratum: Stratum
    wells: Mapping[str, Sequence[AssessedWell]]  # by condition
    edges: Floats
    exponent: float  # of the vertical scale

    def build_traces(self, cultures: pd.DataFrame, fraction: float, prefix: str) -> Iterator[Spec]:
        """Yield the histograms, the gate and the dye-low `fraction` of one panel."""
        histogram = self._average_wells(cultures["condition"].tolist())
        total = histogram.labelled + histogram.unlabelled
        mode = min(total.max(), _MAX_UNLABELLED_HEIGHT * histogram.labelled.max())
        design, position = self.stratum.harvest.design, cultures["position"].iloc[0]
        is_control = design.is_control_background and position == 0
        series = UNSTIMULATED if is_control or position == BACKGROUND_POSITION else _STIMULATED
        if backgrounds := sorted(set().union(*cultures["backgrounds"])):
            background = self._average_wells(backgrounds).labelled
            yield self._build_area(UNSTIMULATED, background / background.max())
        if histogram.unlabelled.any():
            yield self._build_area(UNLABELLED, histogram.unlabelled / mode)
        yield self._build_area(series, histogram.labelled / mode)
        boundary = histogram.boundary
        if self._is_unresolved:
            # Without a valley after generation 0, the line is the gate that gives `fraction`.
            boundary = float(np.interp(fraction, np.cumsum(histogram.labelled), self.edges[1:]))
        gate = {"x": [boundary], "y": [_GATE_HEIGHT], "start": min(self._gate_start, boundary)}
        yield gate | {"kind": "gate", "text": prefix + _format_percent(fraction)}

    @cached_property
    def _is_unresolved(self) -> bool:
        return any(well.has_dye_low_only for wells in self.wells.values() for well in wells)

    @cached_property
    def _gate_start(self) -> float:
        """The left end of all gates, so that they do not span the unlabelled events."""
        wells = (
            well for wells in self.wells.values() for well in wells if well.unlabelled_fraction
        )
        quantiles = [
            np.argmax(np.cumsum(self._build_histogram(well).labelled) > _GATE_QUANTILE)
            for well in wells
        ]
        return float(self.edges[min(quantiles, default=0)])

    def _build_area(self, series: str, heights: Floats) -> Spec:
        centres = (self.edges[:-1] + self.edges[1:]) / 2
        y = (heights.clip(0, 1) ** self.exponent).round(3)
        first, last = np.flatnonzero(y >= y.max() / 500)[[0, -1]]
        shown = slice(max(first - 1, 0), last + 2)
        return {"kind": "area", "series": series, "x": centres[shown], "y": y[shown]}

    def _average_wells(self, conditions: Sequence[str]) -> _Histogram:
        parts = [self._build_histogram(well) for name in conditions for well in self.wells[name]]
        labelled, unlabelled, boundaries = map(np.array, zip(*parts, strict=True))
        return _Histogram(labelled.mean(axis=0), unlabelled.mean(axis=0), boundaries.mean())

    def _build_histogram(self, well: AssessedWell) -> _Histogram:
        peaks = well.peaks
        assert peaks
        fitted = peaks.unlabelled_curves.sum(axis=0) * bool(well.unlabelled_fraction)
        unlabelled = peaks.histogram * fitted / (fitted + peaks.curves.sum(axis=0)).clip(1e-300)
        labelled = peaks.histogram - unlabelled

        def resample_counts(counts: Floats) -> Floats:
            cumulative = np.interp(self.edges, peaks.edges, np.cumsum(counts)[:-1])
            return gaussian_filter1d(np.diff(cumulative), _SMOOTHING_BINS) / labelled.sum()

        boundary = float(np.sqrt(peaks.positions[:2].prod()))
        return _Histogram(resample_counts(labelled), resample_counts(unlabelled), boundary)


def plot_histograms(stratum: Stratum) -> Iterator[Figure]:
    """Yield figures of the measured wells of `stratum`, or none if it came from a table."""
    if not (counts := stratum.result.counts.get(stratum.harvest.population)):
        return
    by_file, table = (
        {well.file: well for well in counts.assessed_wells},
        stratum.harvest.wells.table,
    )
    wells = {
        name: [by_file[file] for file in files]
        for name, files in table.groupby("condition")["file"]
    }
    peaks = [well.peaks for file in table["file"] if (well := by_file[file]).peaks]
    axis = DyeAxis.from_peaks(str(counts.settings.dye), peaks)
    exponent = 0.5 if has_rare_response(stratum.result) else 1
    plotter = _Plotter(stratum, wells, axis.build_edges(_BIN_COUNT), exponent)
    panels = dict(_iterate_panels(plotter))
    columns = stratum.units if stratum.is_paired else [*dict.fromkeys(key[1] for key in panels)]
    title = f"Dye dilution ({stratum.label})" if stratum.label else "Dye dilution"
    scale = "square root of the count" if plotter.exponent < 1 else "count"
    subtitle = f"Dye-low cells (%). Height: {scale}, scaled to the mode."
    for (levels, row_suffix), (units, column_suffix) in product(
        split_into_batches(stratum.levels, _MAX_ROW_COUNT),
        split_into_batches(columns, _MAX_COLUMN_COUNT),
    ):
        if any(key in panels for key in product(levels, units)):
            chart = _build_grid(stratum, panels, levels, units, axis) | {"title": subtitle}
            yield Figure(f"{title}{column_suffix}{row_suffix}", chart, _CAPTION)


def _format_percent(fraction: float) -> str:
    """Return a whole percentage, as in the other panels, unless it is small or nearly 100%."""
    return f"{fraction:.0%}" if 0.1 <= fraction < 0.995 else format_value(DYE_LOW, fraction)


def _iterate_panels(plotter: _Plotter) -> Iterator[tuple[tuple[str, str], list[Spec]]]:
    """Yield the traces of each level and column. Unpaired units are named in their panels."""
    stratum = plotter.stratum
    estimates = stratum.estimates[stratum.estimates["parameter"] == DYE_LOW]
    fractions = estimates.set_index(["level", "unit"])["estimate"].to_dict()
    for level, rows in stratum.cultures.groupby("level", sort=False):
        for number, (unit, cultures) in enumerate(rows.groupby("unit", sort=False), start=1):
            column, prefix = (unit, "") if stratum.is_paired else (str(number), f"{unit}: ")
            yield (level, column), [*plotter.build_traces(cultures, fractions[level, unit], prefix)]


def _build_grid(
    stratum: Stratum,
    panels: Mapping[tuple[str, str], list[Spec]],
    levels: Sequence[str],
    columns: Sequence[str],
    axis: DyeAxis,
) -> Spec:
    traces = [
        trace | {"level": level, "column": column}
        for level, column in product(levels, columns)
        for trace in panels.get((level, column), ())
    ]
    exponents, x = axis.build_exponent_traces(), axis.encode_x()
    traces += [
        trace | {"level": levels[-1], "column": column} for trace in exponents for column in columns
    ]
    shown = {trace.get("series") for trace in traces}
    colours = {series: colour for series, colour in _COLOURS.items() if series in shown}
    legend = {"orient": "bottom", "symbolType": "square", "symbolSize": 140, "offset": 8}
    colour = encode_colour("series", colours, legend=legend)
    y = encode_number("y", scale={"domain": [0, _Y_LIMIT]}, axis=None, stack=None)
    area = {"type": "area", "fillOpacity": 0.5, "opacity": 1, "clip": True}
    outline = {"type": "line", "strokeWidth": 0.9, "clip": True}
    rule = {"type": "rule", "color": INK, "strokeWidth": 0.8}
    note = {"type": "text", "align": "right", "baseline": "bottom", "dy": -2, "dx": -2}
    is_gate = "datum.kind == 'gate'"
    layers = [
        build_layer(mark, f"datum.series == '{series}'", x=x, y=y, color=colour)
        for series in (UNSTIMULATED, UNLABELLED, _STIMULATED)  # from back to front
        if series in shown
        for mark in (area, outline)
    ]
    layers += [
        axis.build_exponent_layer(),
        build_layer(rule, is_gate, y={"datum": 0, "type": y["type"], "axis": None}),
        build_layer(rule | {"strokeDash": [2, 2], "y2": "height"}, is_gate, x=x, y=y),
        build_layer(rule, is_gate, x=x, x2={"field": "start"}, y=y),
        build_layer(note | {"color": INK}, is_gate, x=x, y=y, text={"field": "text"}),
    ]
    width = min(_GRID_WIDTH // len(columns), _MAX_PANEL_WIDTH)
    row_header = {"labelAngle": 0, "labelAlign": "left", "labelFontWeight": "normal"}
    row_header |= {"title": format_level_title(stratum, levels)}
    has_names = stratum.is_paired and any(columns)
    chart = facet_grid(
        stack_data(traces),
        {"width": width, "height": _PANEL_HEIGHT, "layer": layers},
        row=FacetField("level", levels, row_header, line_length=20),
        column=FacetField("column", columns, {"labels": has_names}, line_length=width // 8),
    )
    return chart | {"bounds": "flush", "spacing": {"row": 4, "column": 18}}
