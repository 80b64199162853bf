"""The figures of fractions and of markers by generation."""

from collections.abc import Iterator

import pandas as pd

from lymphofit.analyses.count.result import GenerationCounts
from lymphofit.counts.cohorts import WELL_COLUMNS
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.palette import INK, MAX_DISTINCT_COLOURS, assign_colours
from lymphofit.report.shortening import shorten_labels, split_into_batches

_SIZE = {"width": 300, "height": 190}
_MAX_LINEAR_RATIO = 10  # marker levels that span a larger ratio get a logarithmic axis


def plot_fractions(result: GenerationCounts) -> Iterator[Figure]:
    """Yield bar charts of one harvest's cells and precursors, with conditions side by side."""
    stimulated = result.wells[[not well.sample.is_undivided for well in result.assessed_wells]]
    fractions = result.shares.merge(stimulated[WELL_COLUMNS])
    encoding = {"x": _encode_generation(result), "xOffset": encode_category("series")}
    caption = (
        "Lines span the 95% interval of each tube. A single tube's is that of counting alone, and "
        "says nothing of how tubes differ."
    )
    for batch, labels, suffix in _split_conditions(fractions):
        groups = batch.groupby(["condition", "group"], sort=False)
        colour = encode_colour("series", assign_colours([*labels.values()]))
        for name in ("cells", "founders"):
            limits = {"low": (f"{name}_lower", "min"), "high": (f"{name}_upper", "max")}
            rows = (100 * groups.agg(y=(name, "mean"), **limits)).reset_index()
            y, low = (encode_number(field, f"% of {name}") for field in ("y", "low"))
            rule = build_layer({"type": "rule", "color": INK}, y=low, y2={"field": "high"})
            marks = [build_layer("bar", y=y, color=colour), rule]
            data = build_data(series=rows["condition"].map(labels), **rows[["group", "y", *limits]])
            chart = {**_SIZE, **data, "encoding": encoding, "layer": marks}
            yield Figure(f"Share of {name} in each generation{suffix}", chart, caption)


def plot_markers(result: GenerationCounts) -> Iterator[Figure]:
    """Yield charts with a line per condition of a single harvest, or else per time."""
    columns = {"median": "y", "lower_quartile": "low", "upper_quartile": "high"}
    caption = "Medians and quartiles, averaged over the replicates."
    for marker, levels in result.markers.groupby("marker", sort=False):
        for rows, colours, suffix in split_series(result, levels):
            means = rows.groupby(["series", "group"])[list(columns)].mean().rename(columns=columns)
            is_log = 0 < means["low"].min() * _MAX_LINEAR_RATIO < means["high"].max()
            chart = plot_levels(
                result, means, colours, str(marker), {"type": "log"} if is_log else {}
            )
            yield Figure(f"{marker} by generation{suffix}", chart, caption)


def split_series(
    result: GenerationCounts, table: pd.DataFrame
) -> Iterator[tuple[pd.DataFrame, dict[str, str], str]]:
    """Yield each figure's rows of `table` with their `series`, its colours and its title's suffix.

    A series is a condition of a single harvest, or else a time of one condition.
    """
    if result.is_single_harvest:
        for batch, labels, suffix in _split_conditions(table):
            rows = batch.assign(series=batch["condition"].map(labels))
            yield rows, assign_colours([*labels.values()]), suffix
        return
    times = {time: f"{time:g} h" for time in sorted(table["time"].unique())}
    colours = assign_colours([*times.values()], ordered=True)
    for condition, rows in table.groupby("condition", sort=False):
        yield rows.assign(series=rows["time"].map(times)), colours, f": {condition}"


def _split_conditions(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, str], str]]:
    """Yield the rows of `table` for each figure, their short labels, and its title's suffix."""
    for names, suffix in split_into_batches(table["condition"].unique(), MAX_DISTINCT_COLOURS):
        yield table[table["condition"].isin(names)], shorten_labels(names), suffix


def plot_levels(
    result: GenerationCounts, levels: pd.DataFrame, colours: dict[str, str], title: str, scale: Spec
) -> Spec:
    """Return a chart of `levels`, which has y, low and high for each series and group."""
    rule, line = {"type": "rule", "opacity": 0.4}, {"type": "line", "point": True}
    ranges = build_layer(rule, y=encode_number("low", title), y2={"field": "high"})
    colour = encode_colour("series", colours, legend={"symbolOpacity": 1})
    encoding = {"x": _encode_generation(result), "color": colour}
    layers = [ranges, build_layer(line, y=encode_number("y", title, scale=scale))]
    return {**_SIZE, **build_data(**levels.reset_index()), "encoding": encoding, "layer": layers}


def _encode_generation(result: GenerationCounts) -> Spec:
    last = result.last_generation
    axis = {"labelAngle": 0, "labelExpr": f"datum.value + (datum.value == {last} ? '+' : '')"}
    channel = {"field": "group", "type": "ordinal", "title": "Generation"}
    return {**channel, "axis": axis, "scale": {"domain": list(range(last + 1))}}
