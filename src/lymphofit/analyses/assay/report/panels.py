"""The names, axes and facets that the figures of units share."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lymphofit.analyses.assay.messages import LABELS, PERCENT_FACTORS
from lymphofit.analyses.assay.report.strata import Stratum
from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.assay.settings import DYE_LOW
from lymphofit.formatting import capitalise
from lymphofit.metadata.doses import split_dose_heading
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import Spec, build_data, encode_category, encode_colour
from lymphofit.report.palette import GREY, MAX_DISTINCT_COLOURS, assign_colours
from lymphofit.report.shortening import shorten_labels

NAMES = {parameter: capitalise(label) for parameter, label in LABELS.items()}
TITLES = {key: f"{name} (%)" if key in PERCENT_FACTORS else name for key, name in NAMES.items()}
NAMES["background_subtracted"] = "Background-subtracted dye-low cells"
TITLES["background_subtracted"] = "Δ dye-low cells (%)"

# In pixels. The page is two columns of print.
_PAGE_WIDTH, _PANEL_HEIGHT, _MIN_PANEL_WIDTH, _LEVEL_WIDTH, _LETTER_WIDTH = 800, 200, 130, 68, 6
_MIN_LEVEL_WIDTH = 16  # for a slanted label
_MAX_LABEL_WIDTH = 90  # a longer label is slanted
_MAX_RARE_FRACTION = 0.15  # fewer dye-low cells are hard to see on a linear scale
_SYMLOG_TICKS = np.array([-100, -30, -10, -3, -1, 0, 1, 3, 10, 30, 100])  # percent
_VALUE_COLUMNS = ["estimate", "lower", "upper"]


def list_units(strata: Sequence[Stratum]) -> list[str]:
    return list(dict.fromkeys(unit for stratum in strata for unit in stratum.units))


def has_rare_response(result: AssayResult) -> bool:
    """Return whether a responder has few dye-low cells, in an assay without suppression."""
    responses = result.unit_responses
    if responses.empty or responses["percent_suppression"].notna().any():
        return False
    return bool((responses["responder"].eq(True) & (responses[DYE_LOW] < _MAX_RARE_FRACTION)).any())


def format_level_title(stratum: Stratum, levels: Iterable[str]) -> str | None:
    """Return the heading of the compared column, if any of `levels` is a number that needs it."""
    settings, numbers = stratum.result.contrast_settings, [x for x in levels if x[:1].isdigit()]
    if not (numbers and settings.column):
        return None
    name = split_dose_heading(settings.column)[0]
    name = capitalise(name) if name.isalpha() and name.islower() else name
    is_ratio = settings.dose and any(":" in level for level in numbers)
    return f"{name} ratio" if is_ratio and not re.search("(?i)ratio|:", name) else name


def build_symlog_scale(values: ArrayLike) -> Spec:
    """Return the scale and axis of percentages, linear within ±1 and logarithmic beyond."""
    values = np.append(np.asarray(values, float), [0, 1]).clip(-100, 100)
    first = np.searchsorted(_SYMLOG_TICKS, np.nanmin(values), "right") - 1
    ticks = _SYMLOG_TICKS[first : np.searchsorted(_SYMLOG_TICKS, np.nanmax(values)) + 1].tolist()
    scale = {"type": "symlog", "domain": [ticks[0] or -0.1, ticks[-1]], "nice": False}
    return {
        "scale": scale,
        "axis": {"values": ticks, "format": "d", "tickCount": len(ticks), "labelOverlap": False},
    }


def convert_to_percent(rows: pd.DataFrame, parameter: str) -> pd.DataFrame:
    """Return `rows` with their values in the unit that `TITLES` gives for `parameter`."""
    values = rows.reindex(columns=_VALUE_COLUMNS).astype(float)
    return rows.assign(**values * PERCENT_FACTORS.get(parameter, 1))


def encode_levels(
    strata: Sequence[Stratum], rows: pd.DataFrame, min_level_width: int = 0
) -> tuple[pd.DataFrame, Spec, int]:
    """Return `rows` with shortened levels, the channel of those levels, and a panel's width."""
    present = set(rows["level"])
    names = (level for stratum in strata for level in stratum.levels if level in present)
    labels = shorten_labels(dict.fromkeys(names))
    label_width = (max(map(len, labels.values())) + 1) * _LETTER_WIDTH
    width = max(_LEVEL_WIDTH, min_level_width, min(label_width, _MAX_LABEL_WIDTH)) * len(labels)
    width = max(min(width, _PAGE_WIDTH), _MIN_PANEL_WIDTH, _MIN_LEVEL_WIDTH * len(labels))
    is_slanted = label_width > width / len(labels)
    x = encode_category(
        "level",
        format_level_title(strata[0], labels),
        scale={"type": "band", "domain": [*labels.values()], "paddingInner": 0, "paddingOuter": 0},
        axis={"labelAngle": -45 if is_slanted else 0, "labelOverlap": False},
    )
    return rows.assign(level=rows["level"].map(labels)), x, width


def encode_unit_colour(strata: Sequence[Stratum]) -> Spec:
    """Return a colour for each unit, or grey if they are too many to tell apart."""
    units = list_units(strata)
    if not 1 < len(units) < MAX_DISTINCT_COLOURS:  # black is for the mean
        return {"value": GREY}
    title = capitalise(strata[0].result.contrast_settings.unit or "")
    return encode_colour("unit", assign_colours(units), title, legend={"symbolOpacity": 1})


def build_panels(
    strata: Sequence[Stratum], rows: pd.DataFrame, layers: list[Spec], width: int
) -> Spec:
    """Repeat `layers` for each stratum, whose label is in the column `panel` of `rows`."""
    texts = rows.select_dtypes(exclude=["number", "bool"]).astype(object).fillna("")
    data = build_data(**rows.assign(**texts))
    plot = {"width": width, "height": _PANEL_HEIGHT, "layer": layers}
    if not any(labels := [stratum.label for stratum in strata]):
        return data | plot
    field = FacetField("panel", labels, line_length=width // 7)
    chart = facet_wrap(data, plot, field, max(_PAGE_WIDTH // width, 1))
    return chart | {"resolve": {"axis": {"x": "independent"}}}
