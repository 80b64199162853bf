"""Each unit as a point at each group or dose, with the mean and its interval."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.report import panels
from lymphofit.analyses.assay.report.strata import BACKGROUND_POSITION, Stratum
from lymphofit.analyses.assay.report.titration import DoseAxis, iterate_curve_rows
from lymphofit.analyses.assay.settings import DYE_LOW, STATISTICS
from lymphofit.arrays import Floats
from lymphofit.formatting import format_p_value
from lymphofit.report.figure import Figure, Spec, build_layer, encode_number
from lymphofit.report.jitter import compute_jitter
from lymphofit.report.palette import GREY, INK

_MAX_ANNOTATED_LEVEL_COUNT = 8  # more p values would overlap
_MAX_LARGE_POINT_COUNT = 12  # units
_DOSE_PANEL_WIDTH, _MAX_BAR_WIDTH = 300, 34  # pixels
_DODGE, _MAX_DODGE = 0.1, 0.45  # for each unit and in all, on the scale of `compute_jitter`


def plot_parameter(strata: Sequence[Stratum], parameter: str) -> Figure | None:
    """Plot `parameter` against the levels, with a panel for each of `strata` that has it."""
    strata = [stratum for stratum in strata if (stratum.means["parameter"] == parameter).any()]
    if not strata:
        return None
    is_dose = all(stratum.is_titration for stratum in strata)
    rows = pd.concat(
        part.assign(panel=stratum.label)
        for stratum in strata
        for part in _iterate_rows(stratum, parameter, is_dose)
        if len(part)
    )
    if is_dose:
        axis = DoseAxis(strata)
        rows = rows[rows["position"] != BACKGROUND_POSITION]
        rows = rows.assign(dose=axis.locate_doses(rows["position"], rows["offset"].fillna(0)))
        x, width, extras = axis.encode_x(), _DOSE_PANEL_WIDTH, axis.build_parameters()
        position = {"x": x}
    else:
        rows, x, width = panels.encode_levels(strata, rows)
        offset = encode_number("offset", scale={"domain": [-1.5, 1.5]})
        position, extras = {"x": x, "xOffset": offset}, {}
    rows = panels.convert_to_percent(rows, parameter)
    is_rare = not is_dose and parameter == DYE_LOW and panels.has_rare_response(strata[0].result)
    values = rows[["estimate", "lower", "upper"]].to_numpy(float)
    scale = panels.build_symlog_scale(values) if is_rare else _build_linear_scale(values, parameter)
    y = encode_number("estimate", panels.TITLES[parameter], **scale)
    bar_width = min(_MAX_BAR_WIDTH, 0.45 * width / rows["level"].nunique())
    layers = [*_build_point_layers(strata, position, y), *_build_mean_layers(x, y, bar_width)]
    if is_dose:
        layers = [*axis.build_layers(y), *layers]
    key = _format_key(strata) + "; curve, Hill fit" * bool((rows["kind"] == "curve").any())
    chart = panels.build_panels(strata, rows, layers, width) | extras | {"title": key}
    return Figure(panels.NAMES[parameter], chart, _format_caption(strata))


def _iterate_rows(stratum: Stratum, parameter: str, is_dose: bool) -> Iterator[pd.DataFrame]:
    """Yield the parts of a panel, each with its `kind`."""
    points = stratum.select_points(parameter)[["level", "position", "unit", "estimate"]]
    means = stratum.means[stratum.means["parameter"] == parameter]
    is_joined = stratum.is_paired and len(stratum.units) > 1
    points = points.assign(kind="joined" if is_joined else "point", offset=0.0)
    if is_joined:  # each unit keeps its offset, so that equal values do not hide each other
        offsets = np.linspace(-1, 1, len(stratum.units)) * min(
            _DODGE * len(stratum.units), _MAX_DODGE
        )
        points["offset"] = points["unit"].map(dict(zip(stratum.units, offsets, strict=True)))
    elif points["level"].duplicated().any():
        points["offset"] = points.groupby("level")["estimate"].transform(compute_jitter)
    yield points
    yield means[["level", "position", "estimate", "lower", "upper"]].assign(kind="mean")
    if is_dose:
        yield from iterate_curve_rows(stratum, parameter)
    elif not stratum.is_titration and len(stratum.levels) <= _MAX_ANNOTATED_LEVEL_COUNT:
        tests = [row for row in stratum.select_tests(parameter) if np.isfinite(row["p_adjusted"])]
        texts = [format_p_value(row["p_adjusted"]) for row in tests]
        yield pd.DataFrame({"kind": "p", "level": [row["level"] for row in tests], "text": texts})


def _build_linear_scale(values: Floats, parameter: str) -> Spec:
    """Return a scale that includes 0, and 100% for suppression."""
    values = values[np.isfinite(values)]
    high = 100 if parameter == "percent_suppression" else values.max() or 1
    # A margin keeps points at 0 off the axis.
    low = min(values.min(), 0)
    if parameter in STATISTICS:
        step = 10 ** np.floor(np.log10(high)) / 2
        high = step * np.ceil(high / step)
    scale = {"domain": [low - 0.03 * (high - low), high], "nice": False}
    return {"scale": scale, "axis": {"tickCount": 5}}


def _build_point_layers(strata: Sequence[Stratum], position: Spec, y: Spec) -> list[Spec]:
    units = panels.list_units(strata)
    is_joined = len(units) > 1 and all(stratum.is_paired for stratum in strata)
    colour = panels.encode_unit_colour(strata) if is_joined else {"value": GREY}
    size = 32 if len(units) <= _MAX_LARGE_POINT_COUNT else 20
    line = {"type": "line", "strokeWidth": 0.8, "opacity": 0.55}
    point = {"type": "circle", "size": size, "opacity": 0.9}
    tooltip = [{"field": "unit"}, {"field": "estimate", "format": ".3~r"}]
    encoding = position | {"y": y, "color": colour}
    return [
        build_layer(line, "datum.kind == 'joined'", **encoding, detail={"field": "unit"}),
        build_layer(
            point, "datum.kind == 'joined' || datum.kind == 'point'", **encoding, tooltip=tooltip
        ),
    ]


def _build_mean_layers(x: Spec, y: Spec, bar_width: float) -> list[Spec]:
    tick = {"type": "tick", "orient": "horizontal", "color": INK, "opacity": 1}
    is_mean = "datum.kind == 'mean'"
    has_limits = f"{is_mean} && datum.lower < datum.upper"
    lower, upper = (y | {"field": field} for field in ("lower", "upper"))
    note = {"type": "text", "y": -6, "baseline": "bottom", "fontSize": 10, "color": INK}
    cap = tick | {"size": bar_width / 3, "thickness": 1}
    return [
        build_layer(
            {"type": "rule", "color": INK}, has_limits, x=x, y=lower, y2={"field": "upper"}
        ),
        build_layer(cap, has_limits, x=x, y=lower),
        build_layer(cap, has_limits, x=x, y=upper),
        build_layer(tick | {"size": bar_width, "thickness": 1.6}, is_mean, x=x, y=y),
        build_layer(note, "datum.kind == 'p'", x=x, text={"field": "text"}),
    ]


def _format_key(strata: Sequence[Stratum]) -> str:
    """Return the subtitle, which an exported figure needs for lack of its caption."""
    if len(panels.list_units(strata)) == 1:
        return "Mean and 95% CI within one experiment"
    counts = pd.concat(stratum.estimates.groupby("level")["unit"].nunique() for stratum in strata)
    count = "–".join(map(str, sorted({counts.min(), counts.max()})))
    noun = strata[0].result.contrast_settings.units_noun
    return f"Mean and 95% CI; n = {count} {noun}{'' if strata[0].is_paired else ' per group'}"


def _format_caption(strata: Sequence[Stratum]) -> str:
    settings = strata[0].result.contrast_settings
    if len(panels.list_units(strata)) == 1:
        text = (
            "Points are wells or, for suppression, their mean. The CIs leave out how donors differ."
        )
    else:
        text = f"Each point is one {settings.unit or 'culture'}, averaged over replicate wells."
    return text + " Any p values are adjusted, and compare with the control." * bool(settings.by)
