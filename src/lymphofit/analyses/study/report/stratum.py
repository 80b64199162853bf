"""The rows that one set of figures shows: the whole study, or one value of `within`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lymphofit.analyses.multifit.measures import ConditionFit, Measure
from lymphofit.analyses.multifit.messages import capitalise_name
from lymphofit.analyses.study.messages import format_stratum
from lymphofit.analyses.study.result import StudyResult
from lymphofit.report.facets import FacetField, facet_wrap
from lymphofit.report.figure import Spec, build_data, encode_colour, encode_number
from lymphofit.report.palette import assign_colours
from lymphofit.report.shortening import shorten_labels
from lymphofit.stats.contrast import ContrastSettings
from lymphofit.stats.multiplicity import SIGNIFICANCE_LEVEL

_AXIS_MARGIN = 0.12  # of the determined values' range; undetermined values are clipped there


@dataclass(frozen=True)
class Stratum:
    study: StudyResult
    name: str
    results: pd.DataFrame
    points: pd.DataFrame
    cultures: pd.DataFrame

    @property
    def settings(self) -> ContrastSettings:
        return self.study.contrast_settings

    @property
    def title(self) -> str:
        return capitalise_name(format_stratum(self.settings, self.name).strip())

    def format_title(self, subject: str) -> str:
        return f"{subject} by {self.settings.column_name}{format_stratum(self.settings, self.name)}"

    @cached_property
    def level_labels(self) -> dict[str, str]:
        """The short label of each level, starting with the control or the lowest dose."""
        labels = shorten_labels(self.cultures.sort_values("position")["level"].unique(), 28)
        ratios = dict(self.settings.dose_labels)
        return {level: ratios.get(level, label) for level, label in labels.items()}

    @property
    def level_title(self) -> str:
        unit = self.settings.dose_unit
        return f"{self.settings.column_name} ({unit})" if unit else self.settings.column

    def encode_level_colour(self, **options: object) -> Spec:
        labels = list(self.level_labels.values())
        colours = assign_colours(labels, ordered=bool(self.settings.dose), control=labels[0])
        return encode_colour("level", colours, self.level_title, **options)

    @cached_property
    def measures(self) -> list[Measure]:
        """The timers, the responding fraction and any other measure that differs, by significance.

        Selected and ordered over the whole study, so that all strata have the same panels.
        """
        rows, headline = self.study.claims.notable_rows, self.study.claims.claimed_rows[:1]
        significant = rows[rows["p"] < SIGNIFICANCE_LEVEL].sort_values("p")
        ordered = [*headline["parameter"], *significant["parameter"], *rows["parameter"]]
        names = dict.fromkeys(name for name in ordered if name in set(self.results["parameter"]))
        return [self.study.measures[name] for name in names]

    @cached_property
    def condition_fits(self) -> list[ConditionFit]:
        fits = (self.study.fits[index] for index in self.cultures["fit"])
        pairs = zip(fits, self.cultures["fitted_as"], strict=True)
        return [ConditionFit(fit, fit.get_estimate(name)) for fit, name in pairs]

    def clip_points(self, measure: Measure, limits: tuple[str, ...] = ()) -> pd.DataFrame:
        """Return the points of `measure`, clipped to the determined ones and their `limits`."""
        rows = self.points[self.points["parameter"] == measure.name]
        is_open = (rows["lower"] == 0) | (rows["upper"] == np.inf)
        extent = rows[["estimate"]] if is_open.all() else rows.loc[~is_open, ["estimate", *limits]]
        # A level that is wholly undetermined still shows on which side of the others it lies.
        low = min(extent.min(axis=None), rows["upper"].min())
        high = max(extent.max(axis=None), rows["lower"].max())
        margin = _AXIS_MARGIN * (high - low)
        values = rows[["estimate", "lower", "upper"]].clip(max(low - margin, 0), high + margin)
        level = rows["level"].map(self.level_labels)
        cases = [~is_open, rows["lower"] > 0, rows["upper"] < np.inf]
        shape = np.select(cases, ["circle", "triangle-up", "triangle-down"], "cross")
        return rows.assign(**values, loose=is_open, shape=shape, level=level, panel=measure.heading)


def split_strata(study: StudyResult) -> list[Stratum]:
    tables = study.results, study.points, study.cultures
    groups = [dict(iter(table.groupby("within", sort=False))) for table in tables]
    return [Stratum(study, name, *(group[name] for group in groups)) for name in groups[0]]


def encode_estimate(padding: int) -> Spec:
    scale = {"zero": False, "padding": padding, "nice": False}
    return encode_number("estimate", scale=scale, axis={"tickCount": 5})


def build_panels(rows: pd.DataFrame, plot: Spec, max_column_count: int) -> Spec:
    """Repeat `plot` for each `panel` of `rows`, with its own vertical scale."""
    titles = list(rows["panel"].unique())
    row_count = int(np.ceil(len(titles) / max_column_count))
    field = FacetField("panel", titles, {"labelFontSize": 11})
    chart = facet_wrap(build_data(**rows), plot, field, int(np.ceil(len(titles) / row_count)))
    return chart | {"resolve": {"scale": {"y": "independent"}, "axis": {"x": "independent"}}}
