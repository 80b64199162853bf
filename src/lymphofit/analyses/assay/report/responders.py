"""Each unit's response above its own background, with the responders marked."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lymphofit.analyses.assay.report import panels
from lymphofit.analyses.assay.report.strata import Stratum
from lymphofit.arrays import Floats
from lymphofit.report.figure import GUIDE, Figure, Spec, build_layer, encode_number
from lymphofit.report.palette import INK

INDEX, SUBTRACTED = "stimulation_index", "background_subtracted"
_UNIT_WIDTH = 12  # pixels
_CAPTIONS = {
    SUBTRACTED: "The axis is linear within ±1%, and logarithmic beyond.",
    INDEX: "An arrowhead marks a CI that extends further. An index of 0 is drawn on the x axis.",
}


def plot_responses(strata: Sequence[Stratum], parameter: str) -> Figure | None:
    """Plot `parameter`, which is `INDEX` or `SUBTRACTED`, with a panel for each stratum."""
    parts = {stratum: _select_rows(stratum, parameter) for stratum in strata}
    if not (strata := [stratum for stratum, part in parts.items() if len(part)]):
        return None
    rows = panels.convert_to_percent(pd.concat(map(parts.get, strata)), parameter)
    rule, units = strata[0].result.rule, panels.list_units(strata)
    threshold = rule.min_stimulation_index if parameter == INDEX else 100 * rule.min_dye_low
    values = np.append(rows[["estimate", "lower", "upper"]], threshold)
    scale = (
        _build_log_scale(np.append(rows["estimate"], threshold))
        if parameter == INDEX
        else panels.build_symlog_scale(values)
    )
    low, high = scale["scale"]["domain"]
    rows = rows.assign(is_low=rows["lower"] < low, is_high=rows["upper"] > high)
    rows = rows.assign(**rows[["estimate", "lower", "upper"]].clip(low, high))
    rows, x, width = panels.encode_levels(strata, rows, _UNIT_WIDTH * len(units))
    y = encode_number("estimate", panels.TITLES[parameter], **scale)
    layers = _build_layers(x, y, panels.encode_unit_colour(strata), threshold)
    key = [f"Each {strata[0].result.contrast_settings.unit or 'culture'} with its 95% CI"]
    key[0] += f"; dashed, threshold of {threshold:g}{'%' * (parameter != INDEX)}" * bool(threshold)
    key.append(f"Filled, responders{' (counted above)' * (len(units) > 1)}; open, non-responders")
    chart = panels.build_panels(strata, rows, layers, width) | {"title": key}
    return Figure(panels.NAMES[parameter], chart, _CAPTIONS[parameter])


def _select_rows(stratum: Stratum, parameter: str) -> pd.DataFrame:
    if stratum.responses.empty:
        return stratum.responses
    columns = {parameter: "estimate", f"{parameter}_lower": "lower", f"{parameter}_upper": "upper"}
    responses = stratum.responses.dropna(subset="responder").rename(columns=columns)
    calls, levels = responses["responder"].astype(bool), responses["level"]
    rows = responses[["level", "unit", *columns.values()]]
    by_level = calls.groupby(levels)
    sizes, is_paired = by_level.transform("size"), stratum.is_paired
    ranks = rows["unit"].map(stratum.units.index) if is_paired else by_level.cumcount()
    counts = by_level.transform("sum").astype(str) + "/" + sizes.astype(str)
    return rows.assign(
        panel=stratum.label,
        is_first=np.arange(len(rows)) == 0,
        is_responder=calls,
        offset=(ranks + 0.5) / (len(stratum.units) if is_paired else sizes),
        text=counts.mask(levels.duplicated() | (len(stratum.units) == 1), ""),
    )


def _build_log_scale(values: Floats) -> Spec:
    """Return the scale and axis over whole decades around 1 and the positive `values`."""
    values = np.append(values[(values > 0) & np.isfinite(values)], 1)
    low, high = np.log10([values.min() / 2, values.max() * 2])
    ticks = (10.0 ** np.arange(np.floor(low), np.ceil(high) + 1)).tolist()
    scale = {"type": "log", "domain": [ticks[0], ticks[-1]], "nice": False}
    return {"scale": scale, "axis": {"values": ticks, "format": ",~f"}}


def _build_layers(x: Spec, y: Spec, colour: Spec, threshold: float) -> list[Spec]:
    colour = colour if "field" in colour else {"value": INK}
    unit = {"x": x, "xOffset": encode_number("offset", scale={"domain": [-0.25, 1.25]})}
    unit |= {"color": colour, "tooltip": {"field": "unit"}}
    point = {"type": "point", "size": 48, "strokeWidth": 1.2, "opacity": 1}
    arrow = {"type": "point", "filled": True, "size": 24, "opacity": 1}
    lower, upper = (y | {"field": field} for field in ("lower", "upper"))
    count = {"type": "text", "y": -8, "baseline": "bottom", "color": INK}
    guide = GUIDE if threshold else GUIDE | {"strokeDash": [], "strokeWidth": 0.6}
    return [
        build_layer(guide, "datum.is_first", y={"datum": threshold, "type": y["type"]}),
        build_layer("rule", **unit, y=lower, y2={"field": "upper"}),
        build_layer(arrow | {"shape": "triangle-down"}, "datum.is_low", **unit, y=lower),
        build_layer(arrow | {"shape": "triangle-up"}, "datum.is_high", **unit, y=upper),
        build_layer(point | {"fill": "white"}, "!datum.is_responder", **unit, y=y),
        build_layer(point | {"filled": True, "size": 62}, "datum.is_responder", **unit, y=y),
        build_layer(count, "datum.text", x=x, text={"field": "text"}),
    ]
