"""The report of `cohort`, whose sections the report of `count` also shows."""

import numpy as np
import pandas as pd

from lymphofit.analyses.cohort.result import COLUMN_TITLES, Cohort
from lymphofit.counts.cohorts import NOTATION, STATISTICS, Trend, predict_mean_division
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.labels import Labels, format_python_label
from lymphofit.report.blocks import Section, Table
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_colour,
    encode_number,
)
from lymphofit.report.page import Report, encode_result_json
from lymphofit.report.palette import MAX_DISTINCT_COLOURS, assign_colours
from lymphofit.report.provenance import Provenance
from lymphofit.report.references import HAWKINS_PROTOCOL
from lymphofit.report.shortening import split_into_batches

_SIZE = {"width": 290, "height": 230}
_MAX_BAR_COUNT = 40  # in one figure
_EXPANDED_SECTION_COUNT = 2  # further batches of conditions start collapsed
_MAX_ROW_COUNT = 1_000  # of a table in the page; its CSV file has all rows


def cohort_report(result: Cohort, labels: Labels = format_python_label) -> Report:
    """Build the report of `cohort`.

    Parameters
    ----------
    result
        What `cohort` returned.
    labels
        The function that names settings and commands in the text.

    Returns
    -------
    Report
        The page, with its figures and CSV files.
    """
    verdict = result.verdict.relabel(labels)
    content = {
        "kind": "cohort",
        "settings": {"data": result.source},
        "verdict": verdict.to_dict(),
        "formulas": {name: statistic.formula for name, statistic in STATISTICS.items()},
        "trends": result.trends.to_dict("records"),
    }
    files = {
        "result.json": encode_result_json(content),
        "cohort.csv": encode_csv(result.wells),
        "cohort-means.csv": encode_csv(result.means),
        "cohort-trends.csv": encode_csv(result.trends),
    }
    title = f"Cohort statistics: {result.source}".removesuffix(": ")
    methods = (
        "The founders behind each generation g were taken as its cells divided by 2 to the power "
        "g. Their sum, the total cohort, follows survival, and their mean generation division."
    )
    provenance = Provenance(methods, [HAWKINS_PROTOCOL])
    return Report(title, verdict, build_cohort_sections(result), files, provenance)


def build_cohort_sections(result: Cohort) -> list[Section]:
    """Return a section of figures for each batch of conditions, and one of tables."""
    means = result.means
    is_time_course = means.groupby("condition").size().max() > 1
    batch_size = MAX_DISTINCT_COLOURS if is_time_course else _MAX_BAR_COUNT
    sections: list[Section] = []
    for names, suffix in split_into_batches(means["condition"].unique(), batch_size):
        batch = means[means["condition"].isin(names)]
        figures = _plot_time_course(batch, result.trends) if is_time_course else _plot_bars(batch)
        collapsed = len(sections) >= _EXPANDED_SECTION_COUNT
        sections.append(Section(f"Survival and division{suffix}", figures, collapsed))
    return [*sections, Section("Cohort statistics", _build_tables(result))]


def _build_tables(result: Cohort) -> list[Table]:
    caption = (
        "Mean division number = ½ + (time − time to first division) / division time, held between "
        "0 and the destiny, by least squares. Founders that stop or never start lengthen this "
        "division time. The destiny is blank until two harvests lie on the plateau."
    )
    trends = result.trends.dropna(subset="division_time").rename(columns=COLUMN_TITLES)
    names = [name for name in STATISTICS if name in result.means]
    formulas = pd.DataFrame([STATISTICS[name] for name in names])
    formulas.columns = ["Statistic", "Formula", "Also"]
    means = result.means[["condition", "time", "wells", *names]].rename(columns=COLUMN_TITLES)
    return [
        *([Table(trends, caption)] if len(trends) else []),
        Table(formulas, f"{NOTATION} Programs give the same names to different formulas."),
        Table(means.head(_MAX_ROW_COUNT), "Means of the replicates. cohort.csv has every well."),
    ]


def _format_caption(*columns: str) -> str:
    statistics = [STATISTICS[column] for column in columns if column in STATISTICS]
    formulas = "; ".join(f"{statistic.title} = {statistic.formula}" for statistic in statistics)
    return f"{formulas}. {NOTATION} Bars are standard errors of the mean."


def _build_points(means: pd.DataFrame, y: str, x: str = "time") -> Spec:
    mean, error = means[y], means[f"{y}_sem"].fillna(0)
    columns = {"condition": means["condition"], "time": means["time"], "x": means[x]}
    return build_data(**columns, y=mean, low=mean - error, high=mean + error)


def _plot_time_course(means: pd.DataFrame, trends: pd.DataFrame) -> list[Figure]:
    figures = [_plot_scatter(means, "time", "mean_division", _build_trend_layer(means, trends))]
    axes = [("time", "total_cohort"), ("mean_division", "total_cohort"), ("time", "total_cells")]
    return figures + [_plot_scatter(means, x, y) for x, y in axes if y in means]


def _plot_scatter(means: pd.DataFrame, x: str, y: str, trend_layer: Spec | None = None) -> Figure:
    x_title, y_title = COLUMN_TITLES[x], COLUMN_TITLES[y]
    colours = assign_colours(list(means["condition"].unique()))
    encoding = {"x": encode_number("x", x_title), "color": encode_colour("condition", colours)}
    point = {"type": "circle", "size": 45, "opacity": 1, "tooltip": True}
    marks = [
        build_layer("rule", y=encode_number("low", y_title), y2={"field": "high"}),
        build_layer(point, y=encode_number("y", y_title)),
    ]
    layers, caption = [{**_build_points(means, y, x), "layer": marks}], _format_caption(y, x)
    if trend_layer:
        layers.append(trend_layer)
        caption += " Dashed: the fitted line with its plateau."
    else:
        marks.append(
            build_layer("line", y=encode_number("y", y_title), order=encode_number("time"))
        )
    title = f"{y_title} against {x_title.lower().removesuffix(' (h)')}"
    return Figure(title, {**_SIZE, "encoding": encoding, "layer": layers}, caption)


def _build_trend_layer(means: pd.DataFrame, trends: pd.DataFrame) -> Spec | None:
    spans = means.groupby("condition")["time"].agg(["min", "max"])
    fitted = trends.dropna(subset="division_time").join(spans, on="condition", how="inner")
    if fitted.empty:
        return None
    times = np.linspace(fitted["min"], fitted["max"], 100, axis=1)
    lines = predict_mean_division(times, *fitted[list(Trend._fields)].to_numpy().T[..., None])
    # Without a plateau, a line would extend far above the data.
    lines = np.where(lines <= means["mean_division"].max() * 1.05, lines, np.nan)
    mark = {"type": "line", "strokeDash": [5, 3], "strokeWidth": 1.3}
    data = build_data(condition=fitted["condition"].repeat(times.shape[1]), x=times, y=lines)
    return data | build_layer(mark, y=encode_number("y", COLUMN_TITLES["mean_division"]))


def _plot_bars(means: pd.DataFrame) -> list[Figure]:
    bar, rule = {"type": "bar", "opacity": 0.6, "tooltip": True}, {"type": "rule", "color": "black"}
    error_bars = build_layer(rule, x=encode_number("low"), x2={"field": "high"})
    figures = []
    for name in ("fraction_divided", "mean_division", "fold_expansion", "total_cohort"):
        if name in means:
            marks = [build_layer(bar, x=encode_number("y", COLUMN_TITLES[name])), error_bars]
            chart = {"width": _SIZE["width"], "encoding": {"y": encode_category("condition")}}
            chart |= {**_build_points(means, name), "layer": marks}
            figures.append(Figure(COLUMN_TITLES[name], chart, _format_caption(name)))
    return figures
