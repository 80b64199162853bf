"""The figures of dye histograms with their fitted peaks. A `row` indexes `result.wells`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.analyses.count.messages import format_candidate, format_reason
from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.arrays import Floats
from lymphofit.dye.quality.peaks import Candidate, Peaks
from lymphofit.formatting import format_number
from lymphofit.labels import Labels, format_python_label, render_text
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_number,
)
from lymphofit.report.palette import BLUE, GREEN, GREY, INK, VERMILION
from lymphofit.report.shortening import shorten_labels

_COLUMN_COUNT = 5  # small panels across two columns of print
_Y_LIMIT = 1.35  # relative to the tallest peak, leaving space for its label and a remark
_CANDIDATE_MARGIN = 1.4  # the axis limit over the brightest candidate, so that its label shows
_AXIS_QUANTILES = 0.005, 0.998  # events beyond these do not extend the axis
_AXIS_MARGINS = -5, 8  # bins shown below and above those quantiles
_MIN_SHOWN_FRACTION = 0.005  # a smaller generation gets no curve or label
_UNLABELLED_SHADE = 3
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"


def plot_wells(result: GenerationCounts, rows: Sequence[int], title: str) -> Figure:
    """Plot a small panel for each of `rows`, all on one axis."""
    names = {row: format_well_label(result, row) for row in rows}
    short_names = shorten_labels(names.values(), max_length=32)
    panels = [(short_names[names[row]], _build_well_traces(result, row)) for row in rows]
    spec = {"width": 172, "height": 80, **_build_panel(result, rows, font_size=9)}
    return Figure(title, _build_grid(panels, spec, _COLUMN_COUNT))


def plot_well(result: GenerationCounts, row: int, labels: Labels = format_python_label) -> Figure:
    """Plot one well at full size. The x scale is in the file's units, as `recount` takes them."""
    data = _flatten_traces(_build_well_traces(result, row))
    chart = {"width": 420, "height": 200, **data, **_build_panel(result, [row], font_size=13)}
    caption = render_text(format_reason(result.assessed_wells[row]), labels)
    return Figure(format_well_label(result, row), chart, caption)


def plot_candidates(result: GenerationCounts, row: int) -> Figure:
    """Plot one well under each of its plausible numberings, side by side."""
    well = result.assessed_wells[row]
    assert well.peaks
    panels = [
        (_format_title(candidate), _build_candidate_traces(well.peaks, candidate))
        for candidate in well.peaks.plausible_candidates
    ]
    chart = _build_grid(panels, _build_candidate_panel(result, row, well.peaks), column_count=3)
    return Figure(f"Choices of generation 0 in {well.file}", chart)


def plot_candidate(result: GenerationCounts, row: int, generation0: float) -> Figure:
    """Plot one well under the candidate nearest to the intensity `generation0`."""
    peaks = result.assessed_wells[row].peaks
    assert peaks
    nearest = min(peaks.list_candidates(), key=lambda choice: abs(choice.position - generation0))
    data = _flatten_traces(_build_candidate_traces(peaks, nearest))
    return Figure(_format_title(nearest), data | _build_candidate_panel(result, row, peaks))


def format_well_label(result: GenerationCounts, row: int) -> str:
    """Return the condition, time and replicate of one well."""
    sample = result.assessed_wells[row].sample
    time = f"{sample.time:g} h · " if sample.has_time else ""
    return f"{sample.condition} · {time}{sample.replicate}"


def _format_title(candidate: Candidate) -> str:
    return f"Generation 0 at {format_number(candidate.position)}"


def _build_candidate_panel(result: GenerationCounts, row: int, peaks: Peaks) -> Spec:
    axis = _build_axis([peaks], _CANDIDATE_MARGIN * peaks.list_candidates()[-1].position)
    return {"width": 270, "height": 130, **_build_panel(result, [row], font_size=11, axis=axis)}


def _build_grid(
    panels: Sequence[tuple[str, Iterable[Spec]]], spec: Spec, column_count: int
) -> Spec:
    # The hidden index before each name keeps the panels in order.
    header = {"labelFontSize": 10, "labelPadding": 1, "labelExpr": "substring(datum.value, 5)"}
    data = _flatten_traces(
        {"panel": f"{index:04} {name}", **trace}
        for index, (name, traces) in enumerate(panels)
        for trace in traces
    )
    facet = {"field": "panel", "type": "nominal", "header": header}
    layout = {"columns": column_count, "spacing": 10, "resolve": {"axis": {"x": "independent"}}}
    return {**data, "facet": facet, **layout, "spec": spec}


def _build_panel(
    result: GenerationCounts, rows: Sequence[int], font_size: int, axis: Spec | None = None
) -> Spec:
    """Return the layers of a panel. By default its `axis` spans all stainings of `rows`."""
    stainings = {result.assessed_wells[row].staining for row in rows}
    wells = (well for well in result.assessed_wells if well.staining in stainings)
    axis = axis or _build_axis([well.peaks for well in wells if well.peaks])
    x = encode_number("x", None if len(rows) > 1 else str(result.settings.dye), **axis)
    y = encode_number("y", scale={"domain": [0, _Y_LIMIT]}, axis=None, stack=None)
    palette = {"domain": [0, 1, 2, _UNLABELLED_SHADE], "range": [VERMILION, BLUE, GREEN, INK]}
    colour, text = encode_category("shade", scale=palette, legend=None), {"field": "text"}
    area = {"type": "area", "interpolate": "step", "color": GREY, "opacity": 0.45, "clip": True}
    curve = {"type": "line", "interpolate": "monotone", "strokeWidth": 1.2, "clip": True}
    label = {"type": "text", "dy": -font_size * 0.7, "fontSize": font_size, "fontWeight": "bold"}
    remark = {"type": "text", "align": "left", "baseline": "top", "fontSize": font_size}
    remark |= {"x": 2, "y": 0, "color": INK}
    alarm = {**remark, "color": VERMILION, "fontWeight": "bold"}
    layers = [
        build_layer(area, "datum.kind == 'histogram'", x=x, y=y),
        build_layer(curve, "datum.kind == 'curve'", x=x, y=y, color=colour, detail=text),
        build_layer(label, "datum.kind == 'label'", x=x, y=y, color=colour, text=text),
        build_layer(remark, "datum.kind == 'remark'", text=text),
        build_layer(alarm, "datum.kind == 'alarm'", text=text),
    ]
    return {"layer": layers}


def _build_axis(wells: Sequence[Peaks], min_high: float = -np.inf) -> Spec:
    """Return a symmetric-log axis that spans `wells`, and extends at least to `min_high`."""
    if not wells:
        return {"axis": None}
    spans = np.array([find_span(peaks) for peaks in wells])
    low, high = float(spans.min()), max(float(spans.max()), min_high)
    linear = min(peaks.linear_width for peaks in wells)
    powers = 10.0 ** np.arange(np.ceil(np.log10(max(low, linear))), np.log10(high))
    digit = "floor(log(datum.value) / LN10 + 0.5)"
    power = f"inrange({digit}, [2, 9]) ? '10' + slice('{_SUPERSCRIPTS}', {digit}, {digit} + 1)"
    return {
        "scale": {"type": "symlog", "constant": linear / 2, "domain": [low, high], "nice": False},
        "axis": {
            "values": [0, *powers.tolist()] if low < 0 else powers.tolist(),
            "labelExpr": f"{power} : format(datum.value, '~g')",
            "labelOverlap": False,
        },
    }


def find_span(peaks: Peaks) -> Floats:
    """Return the intensities at `_AXIS_QUANTILES`, widened by `_AXIS_MARGINS`."""
    counts = peaks.histogram[1:-1]
    indices = np.searchsorted(np.cumsum(counts), np.array(_AXIS_QUANTILES) * counts.sum())
    return peaks.edges.take(indices + _AXIS_MARGINS, mode="clip")


def _flatten_traces(traces: Iterable[Spec]) -> Spec:
    return {"data": {"values": list(traces)}, "transform": [{"flatten": ["x", "y"]}]}


def _build_candidate_traces(peaks: Peaks, candidate: Candidate) -> Iterator[Spec]:
    x, counts = (peaks.edges[:-1] + peaks.edges[1:]) / 2, peaks.histogram[1:-1]
    heights = counts / max(counts.max(), 1)
    remark = format_candidate(candidate.undivided_precursor_fraction).capitalize()
    yield _build_trace("remark", [0], [0], remark)
    yield _build_trace("histogram", x, heights)
    yield _build_trace("curve", [candidate.position] * 2, [0, 1.05], "0")
    yield _build_trace("label", [candidate.position], [1.05], "0")
    for generation, fraction in enumerate(candidate.fractions[1:-1], start=1):
        if fraction >= _MIN_SHOWN_FRACTION:
            centre = peaks.locate_peak(generation - candidate.shift)
            height = np.interp(centre, x, heights)
            yield _build_trace("label", [centre], [height], str(generation), generation)


def _build_well_traces(result: GenerationCounts, row: int) -> Iterator[Spec]:
    well, last = result.assessed_wells[row], result.last_generation
    remark = well.status if well.flag else f"{well.event_count:,} events"
    yield _build_trace("remark" if well.is_counted else "alarm", [0], [0], remark)
    if not (peaks := well.peaks):
        return
    x, counts = (peaks.edges[:-1] + peaks.edges[1:]) / 2, peaks.histogram[1:-1]
    curves = peaks.pool_curves(last)[:, 1:-1]
    scale = max(counts.max(), curves.max(), 1)
    yield _build_trace("histogram", x, counts / scale)
    if well.unlabelled_fraction:
        curve = peaks.unlabelled_curves[:, 1:-1].sum(axis=0) / scale
        is_shown, shade = curve >= 0.01 * curve.max(), {"shade": _UNLABELLED_SHADE}
        yield _build_trace("curve", x[is_shown], curve[is_shown], "unlabelled") | shade
    for generation, curve in enumerate(
        curves[: last + 1 if well.is_counted else well.has_dye_low_only]
    ):
        if generation == 0 or curve.sum() >= _MIN_SHOWN_FRACTION * counts.sum():
            name = f"{last}+" if generation == last else str(generation)
            is_shown, centre = curve >= 0.01 * curve.max(), peaks.positions[generation]
            height = max(np.interp(centre, x, counts), curve.max())
            yield _build_trace("curve", x[is_shown], curve[is_shown] / scale, name, generation)
            yield _build_trace("label", [centre], [height / scale], name, generation)


def _build_trace(
    kind: str, x: ArrayLike, y: ArrayLike, text: str = "", generation: int = 0
) -> Spec:
    """Return one trace. Generation 0 has its own colour; later ones alternate between two."""
    (points,) = build_data(x=x, y=np.asarray(y).round(3))["data"]["values"]
    shade = 2 - generation % 2 if generation else 0
    return {"kind": kind, "text": text, "shade": shade, **points}
