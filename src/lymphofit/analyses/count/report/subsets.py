"""The figures of subsets: per cent positive by generation, and the dye against the marker."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched

import numpy as np

from lymphofit.analyses.count.report.generations import plot_levels, split_series
from lymphofit.analyses.count.report.peaks import format_well_label
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.analyses.gate.report import build_density_layer, encode_axis
from lymphofit.dye.quality.assessment import AssessedWell
from lymphofit.dye.subset_events import MarkerSample, SubsetEvents
from lymphofit.gating.plots import PlotAxis, build_plot_axis, count_in_bins
from lymphofit.report.blocks import Section
from lymphofit.report.figure import GUIDE, Figure, Spec, build_data, build_layer
from lymphofit.report.palette import INK
from lymphofit.report.shortening import shorten_labels

_MAX_INTERVAL_WIDTH = 0.5  # a less precise fraction is in subsets.csv, but not in the figure
_MIN_LABELLED_FRACTION = 0.005  # of a well's cells; a smaller generation gets no label
_PANEL_PIXELS, _COLUMN_COUNT, _PANELS_PER_FIGURE = 170, 4, 16
_FRACTION_CAPTION = (
    "Corrected for the overlap of neighbouring peaks, and averaged over replicates. Lines span the "
    "95% CI of each tube. Generations with too few events are left out."
)
_DENSITY_CAPTION = (
    "Darker is denser. Numbers mark the generations, and a dashed line the gate's limit. The "
    "percentage is of all events in the plot's population."
)


def build_subset_sections(result: GenerationCounts) -> list[Section]:
    """Return a section with both kinds of figure, or none if `result` has no subsets."""
    figures = [*plot_subset_fractions(result), *plot_dye_against_marker(result)]
    return [Section("Subsets by generation", figures)] if figures else []


def plot_subset_fractions(
    result: GenerationCounts,
    series: Mapping[str, str] | None = None,
    files: Iterable[str] | None = None,
) -> Iterator[Figure]:
    """Yield charts of each subset in `files`. Conditions of one value in `series` are averaged."""
    table = result.subsets.rename(columns={"generation": "group"})
    table = table[table["upper"] - table["lower"] < _MAX_INTERVAL_WIDTH]
    if files is not None:
        table = table[table["file"].isin(files)]
    if series is not None:
        table = table.assign(condition=table["condition"].map(series)).dropna(subset="condition")
    columns = {"y": ("estimate", "mean"), "low": ("lower", "min"), "high": ("upper", "max")}
    for (population, subset), fractions in table.groupby(["population", "subset"], sort=False):
        for rows, colours, suffix in split_series(result, fractions):
            levels = 100 * rows.groupby(["series", "group"]).agg(**columns)
            chart = plot_levels(result, levels, colours, f"% {subset}", scale={})
            yield Figure(
                f"{subset} by generation in {population}{suffix}", chart, _FRACTION_CAPTION
            )


def plot_dye_against_marker(
    result: GenerationCounts, titles: Mapping[int, str] | None = None
) -> Iterator[Figure]:
    """Yield a density plot of each well and subset, on common axes.

    `titles` selects, orders and names the wells, by their rows in `result.wells`.
    """
    wells = result.assessed_wells
    titles = titles or {row: format_well_label(result, row) for row in range(len(wells))}
    short_titles = shorten_labels(titles.values(), max_length=32)
    for name in result.settings.subsets:
        samples = {
            row: subset.sample
            for row in titles
            if (subset := wells[row].subsets.get(name)) and subset.sample
        }
        for rows in batched(samples, _PANELS_PER_FIGURE, strict=False):
            axes = _build_axes(str(result.settings.dye), [samples[row] for row in rows])
            panels = [
                _build_panel(
                    wells[row].subsets[name], samples[row], short_titles[titles[row]], axes
                )
                for row in rows
            ]
            for row, panel in zip(rows, panels, strict=True):
                panel["layer"] += _label_generations(wells[row], result.last_generation, axes[0])
            suffix = f", from well {rows[0] + 1}" if len(samples) > _PANELS_PER_FIGURE else ""
            population = f" in {result.settings.gate}" if result.settings.gate else ""
            title = f"{name} against {result.settings.dye}{population}{suffix}"
            yield Figure(title, {"concat": panels, "columns": _COLUMN_COUNT}, _DENSITY_CAPTION)


def _build_axes(dye: str, samples: Sequence[MarkerSample]) -> tuple[PlotAxis, PlotAxis]:
    dye_values = np.concatenate([sample.dye_values for sample in samples])
    marker_values = np.concatenate([sample.marker_values for sample in samples])
    thresholds = np.concatenate([sample.thresholds for sample in samples])
    first = samples[0]
    return (
        build_plot_axis(dye, dye_values, np.empty(0), is_fluorescence=True),
        build_plot_axis(first.marker, marker_values, thresholds, first.is_fluorescence),
    )


def _build_panel(
    subset: SubsetEvents, sample: MarkerSample, title: str, axes: tuple[PlotAxis, PlotAxis]
) -> Spec:
    x, y = axes
    counts = count_in_bins(x, y, sample.dye_values, sample.marker_values)
    # This invisible point carries the axes, whether or not the gate has limits to draw.
    frame = build_data(x=[x.low], y=[y.low]) | build_layer(
        {"type": "point", "opacity": 0}, x=encode_axis("x", x), y=encode_axis("y", y)
    )
    limits = build_data(y=y.to_display(sample.thresholds))
    limits |= build_layer({**GUIDE, "color": INK, "clip": True}, y=encode_axis("y", y))
    total, positive = int(subset.event_counts.sum()), int(subset.positive_counts.sum())
    subtitle = f"{100 * positive / max(total, 1):.3g}% of {total:,} events"
    return {
        "title": {"text": title, "subtitle": subtitle, "fontSize": 11, "frame": "group"},
        "width": _PANEL_PIXELS,
        "height": _PANEL_PIXELS,
        "layer": [build_density_layer(counts, _PANEL_PIXELS), frame, limits],
    }


def _label_generations(well: AssessedWell, last: int, x: PlotAxis) -> list[Spec]:
    if not well.is_counted or not well.peaks:
        return []
    generations = np.flatnonzero(well.compute_fractions(last) >= _MIN_LABELLED_FRACTION)
    texts = [f"{last}+" if generation == last else str(generation) for generation in generations]
    data = build_data(x=x.to_display(well.peaks.positions[generations]), text=texts)
    mark = {"type": "text", "y": 0, "baseline": "bottom", "fontSize": 9, "color": INK}
    return [data | build_layer(mark, x=encode_axis("x", x), text={"field": "text"})]
