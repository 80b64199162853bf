"""Figures of the noise between wells."""

import numpy as np
import pandas as pd

from lymphofit.analyses.variance.result import Variance
from lymphofit.measurement.variance.dataset import DatasetNoise
from lymphofit.measurement.variance.regression import LawFit
from lymphofit.report.figure import (
    Figure,
    Spec,
    build_data,
    build_layer,
    encode_category,
    encode_number,
)
from lymphofit.report.palette import BLUE, GREEN, GREY, INK, VERMILION

_MAX_POINT_COUNT = 3000
_SIZE = {"width": 480, "height": 340}
_DOTS = {"type": "circle", "size": 28, "opacity": 0.55}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plot_mean_variance(dataset: DatasetNoise) -> Figure:
    points = _subsample_points(dataset.points)
    columns = {name: points[name].astype(str).to_numpy(str) for name in ("condition", "group")}
    columns |= {name: points[name] for name in ("time", "mean", "variance")}
    tooltip = [encode_category(name, name) for name in ("condition", "time", "group")]
    tooltip += [encode_number(name, name) for name in ("mean", "variance")]
    dots = build_data(**columns) | {"mark": {**_DOTS, "color": BLUE}}
    dots["encoding"] = {"tooltip": tooltip}
    caption = (
        "Each point is one group of cells at one harvest, across its replicate wells. The band is "
        "the law's 95% interval. The grey lines have the slopes that the older models assume."
    )
    caption += _describe_subsampling(dataset.points)
    chart = _build_law_chart(dataset.fit, dots, points)
    return Figure(f"Variance against mean: {dataset.name}", chart, caption)


def plot_combined_law(result: Variance) -> Figure:
    all_points = result.samples.query("used")
    points = _subsample_points(all_points)
    names = points["dataset"].to_numpy(str)
    dots = build_data(file=names, mean=points["mean"], variance=points["variance"])
    dots |= build_layer(_DOTS, fill=encode_category("file", "File"))
    caption = "One law through the samples of every file. A fit uses its own file's law."
    caption += _describe_subsampling(all_points)
    chart = _build_law_chart(result.combined, dots, points)
    return Figure("Variance against mean: all files", chart, caption)


def plot_log_counts(result: Variance) -> Figure:
    points = _subsample_points(result.samples.query("used and log_variance > 1e-12"))
    names, variances = points["dataset"].to_numpy(str), points["log_variance"].to_numpy()
    x = encode_number("mean", "Mean of ln(count)")
    y = _encode_log_axis("variance", "Variance of ln(count)", np.append(variances, 0.01))
    chart = build_data(file=names, mean=points["log_mean"], variance=variances)
    chart |= build_layer(_DOTS, x=x, y=y, **_encode_file_colour(result)) | _SIZE
    caption = "The log-normal model assumes that taking logs makes this cloud level."
    return Figure("The same after taking logs", chart, caption)


def plot_exponents(result: Variance) -> Figure:
    table, title = result.exponents, "Exponent β"
    columns = {name: table[name] for name in ("time", "beta", "lower", "upper")}
    scale = {"domain": [-0.5, 3], "nice": False}
    lower, beta = (encode_number(field, title, scale=scale) for field in ("lower", "beta"))
    common = {"x": encode_number("time", "Time (h)"), **_encode_file_colour(result)}
    rule = {"type": "rule", "opacity": 0.5, "clip": True}
    intervals = build_layer(rule, y=lower, y2={"field": "upper"}, **common)
    dots = build_layer({**_DOTS, "size": 50, "opacity": 1, "clip": True}, y=beta, **common)
    by_time = build_data(file=table["dataset"].to_numpy(str), **columns)
    dashed = {"type": "rule", "color": INK, "strokeDash": [4, 4]}
    overall = build_data(beta=[result.beta]) | build_layer(dashed, y=encode_number("beta", title))
    chart = {"layer": [overall, by_time | {"layer": [intervals, dots]}]}
    caption = (
        "The law fitted to each time that has at least four samples, with 95% intervals cut at the "
        "edges of the plot. The dashed line is the exponent of all times together."
    )
    return Figure("The exponent over time", {**chart, **_SIZE, "height": 240}, caption)


def plot_correlations(result: Variance) -> Figure:
    table = result.correlations
    names = table["dataset"].to_numpy(str)
    x = encode_category("apart", "Generations apart", axis={"labelAngle": 0})
    x["sort"] = "ascending"
    y = encode_number("r", "Correlation", scale={"domain": [-1, 1]})
    lines = build_data(file=names, apart=table["apart"], r=table["correlation"])
    lines |= build_layer({"type": "line", "point": True}, x=x, y=y, **_encode_file_colour(result))
    zero = build_data(r=[0])
    zero |= build_layer({"type": "rule", "color": GREY}, y=encode_number("r", "Correlation"))
    caption = (
        "Whether a well that is above its replicates in one generation is above them in another. "
        "Errors of pipetting and bead counting move them together."
    )
    chart = {"layer": [zero, lines], **_SIZE, "height": 240}
    return Figure("Correlation between the generations of a well", chart, caption)


def _build_law_chart(fit: LawFit, dots: Spec, points: pd.DataFrame) -> Spec:
    means = np.exp(np.linspace(fit.log_means.min(), fit.log_means.max(), 24))
    law, lower, upper = fit.compute_band(means)
    centre = np.exp(fit.log_means.mean())
    height = fit.compute_band(centre)[0]
    lines = {  # label: variances, colour, dashes
        f"Fitted law, slope {fit.law.beta:.2f}": (law, VERMILION, [1, 0]),
        "Least squares, slope 0": (np.full(means.size, height), GREY, [1, 0]),
        "Linear scaling, slope 1": (height * means / centre, GREY, [7, 3]),
        "Log-normal, slope 2": (height * (means / centre) ** 2, GREY, [2, 2]),
        "Variance = mean²/9": (means**2 / 9, GREEN, [1, 0]),
    }
    variances, colours, dashes = zip(*lines.values(), strict=True)
    labels = list(lines)
    legend = {"symbolType": "stroke", "symbolSize": 500, "symbolStrokeWidth": 2}
    stroke = encode_category("line", scale={"domain": labels, "range": colours}, legend=legend)
    dash = encode_category("line", scale={"domain": labels, "range": dashes})
    line_labels, line_means = np.repeat(labels, means.size), np.tile(means, len(lines))
    curves = build_data(line=line_labels, mean=line_means, variance=variances)
    curves |= build_layer({"type": "line", "clip": True}, stroke=stroke, strokeDash=dash)
    area = {"type": "area", "color": VERMILION, "opacity": 0.25, "clip": True}
    band = build_data(mean=means, variance=lower, upper=upper)
    band |= build_layer(area, y2={"field": "upper"})
    observed = points["variance"].to_numpy()
    x = _encode_log_axis("mean", "Mean of the replicates (cells)", means)
    y = _encode_log_axis("variance", "Variance between replicates (cells²)", observed)
    return {"layer": [dots, band, curves], "encoding": {"x": x, "y": y}, **_SIZE}


def _encode_log_axis(field: str, title: str, values: np.ndarray) -> Spec:
    """Encode `field` on an axis of whole decades that spans `values`, labelled 10ⁿ."""
    first, last = int(np.floor(np.log10(values.min()))), int(np.log10(values.max()) // 1) + 1
    powers = range(first, last + 1, 1 + (last - first) // 12)
    labels = {str(power): "10" + str(power).translate(_SUPERSCRIPTS) for power in powers}
    axis = {
        "values": [10.0**power for power in powers],
        "labelExpr": f"{labels}[toString(round(log(datum.value) / LN10))]",
    }
    scale = {"type": "log", "domain": [10.0**first, 10.0**last], "nice": False}
    return encode_number(field, title, scale=scale, axis=axis)


def _encode_file_colour(result: Variance) -> Spec:
    if len(result.datasets) == 1:
        return {}
    names = [dataset.name for dataset in result.datasets]
    return {"color": encode_category("file", "File", scale={"domain": names})}


def _subsample_points(points: pd.DataFrame) -> pd.DataFrame:
    if len(points) <= _MAX_POINT_COUNT:
        return points
    return points.sample(_MAX_POINT_COUNT, random_state=0).sort_index()


def _describe_subsampling(points: pd.DataFrame) -> str:
    sentence = f" A random {_MAX_POINT_COUNT:,} of the {len(points):,} samples are drawn."
    return sentence if len(points) > _MAX_POINT_COUNT else ""
