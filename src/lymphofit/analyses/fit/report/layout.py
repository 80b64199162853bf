"""Assignment of conditions to panels, colours and line styles."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, cycle

from lymphofit.grouping import group_by
from lymphofit.metadata.factors import Factor
from lymphofit.report.figure import Spec, encode_category, encode_colour
from lymphofit.report.palette import MAX_DISTINCT_COLOURS, PALETTE, assign_colours
from lymphofit.report.shortening import shorten_labels

DASHES = [[1, 0], [5, 3], [2, 2], [7, 2, 2, 2]]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-left"]
_MAX_DOSE_COUNT = 9  # shades of one ramp that can be distinguished in a panel
_MAX_PANEL_COUNT = 5  # side by side, across two columns of print
_MAX_LEGEND_SIZE = 3 * MAX_DISTINCT_COLOURS  # lines that colour and dash can distinguish


@dataclass(frozen=True)
class PanelLayout:
    series: dict[str, str]  # each condition's entry in the legend
    colours: dict[str, str]  # by entry, in the order of the legend
    panels: dict[str, list[str]]  # the conditions under each heading
    legend_title: str | None = None
    factors: Sequence[Factor] = ()  # of a grid: the factor of the colours, then those of the panels
    lines_only: bool = False  # there are too many curves to show wells and bands

    @property
    def colour(self) -> Spec:
        columns = 4 if max(map(len, self.colours)) > 12 else _MAX_DOSE_COUNT
        options = {"orient": "top", "columns": columns, "symbolOpacity": 1, "titleOrient": "left"}
        legend = options if len(self.colours) > 1 else None
        return encode_colour("series", self.colours, self.legend_title, legend=legend)

    @property
    def shape(self) -> Spec:
        """A second encoding of the series, for greyscale printing."""
        return self._encode_series(_SHAPES)

    @property
    def dash(self) -> Spec:
        """A new dash pattern each time that the colours repeat."""
        hues = list(self.colours.values())
        repeats = [hues[:index].count(hue) for index, hue in enumerate(hues)]
        return self._encode_series([DASHES[count] for count in repeats])

    @property
    def panel_conditions(self) -> list[tuple[str, str]]:
        """Every pair of a panel's heading and one of its conditions."""
        return [(panel, name) for panel, names in self.panels.items() for name in names]

    def _encode_series(self, styles: list) -> Spec:
        scale, legend = {"domain": list(self.colours), "range": styles}, self.colour["legend"]
        return encode_category("series", self.legend_title, scale=scale, legend=legend)


def build_layout(
    conditions: Sequence[str], factors: Sequence[Factor], control: str | None
) -> PanelLayout:
    """Return a grid if `factors` are crossed; otherwise one panel, with `control` first."""
    if grid := _build_grid_layout(conditions, factors, control):
        return grid
    doses = factors[0].doses if len(factors) == 1 else {}
    is_series = len(set(doses.values())) == len(conditions)
    names = sorted(conditions, key=lambda name: (name != control, doses[name] if is_series else 0))
    if len(names) > (_MAX_DOSE_COUNT if is_series else MAX_DISTINCT_COLOURS):
        return _build_line_layout(names, factors)
    labels = shorten_labels(names)
    colours = assign_colours(list(labels.values()), is_series, labels.get(control or ""))
    return PanelLayout(labels, colours, {"": names})


def _build_grid_layout(
    conditions: Sequence[str], factors: Sequence[Factor], control: str | None
) -> PanelLayout | None:
    """Colour by one factor, a dose if there is one, with a panel per level of the others."""
    if len(factors) < 2:
        return None
    factors = sorted(factors, key=lambda factor: (not factor.doses, -len(factor.ordered_levels)))
    inner, *outer = factors
    indices = {
        name: [factor.ordered_levels.index(factor.levels[name]) for factor in outer]
        for name in conditions
    }
    panels = group_by(
        sorted(conditions, key=indices.__getitem__),
        lambda name: ", ".join(dict.fromkeys(factor.format_level(name) for factor in outer)),
    )
    if (
        len(panels) > _MAX_PANEL_COUNT
        or len(inner.ordered_levels) > (_MAX_DOSE_COUNT if inner.doses else MAX_DISTINCT_COLOURS)
        or len({(inner.levels[name], *indices[name]) for name in conditions}) < len(conditions)
        or len(panels) == len(conditions)  # the factors only repeat one another
        or (len(conditions) <= MAX_DISTINCT_COLOURS and not _is_crossed(inner, panels.values()))
    ):
        return None
    headings = shorten_labels(panels)
    panels = {headings[heading]: names for heading, names in panels.items()}
    return PanelLayout(*_colour_by_level(inner, control), panels, inner.name, tuple(factors))


def _is_crossed(factor: Factor, panels: Iterable[list[str]]) -> bool:
    """Return whether two `panels` share two levels of `factor`: a complete 2 by 2 design."""
    levels = [{factor.levels[name] for name in names} for names in panels]
    return any(len(first & second) > 1 for first, second in combinations(levels, 2))


def _colour_by_level(
    factor: Factor, control: str | None = None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the `series` and `colours` of a layout with a legend entry per level of `factor`."""
    labels = shorten_labels(factor.ordered_levels)
    series = {name: labels[level] for name, level in factor.levels.items()}
    control_label = series.get(control or "")
    return series, assign_colours(list(labels.values()), bool(factor.doses), control_label)


def _build_line_layout(names: list[str], factors: Sequence[Factor]) -> PanelLayout:
    """Colour thin lines by the most balanced factor with few levels, or else by condition."""

    def count_largest_level(factor: Factor) -> int:
        return max(Counter(factor.levels.values()).values())

    small = [factor for factor in factors if len(factor.ordered_levels) <= MAX_DISTINCT_COLOURS]
    factor = min(small, key=count_largest_level, default=None)
    # A factor that separates only one condition would leave all the others unnamed.
    if factor and count_largest_level(factor) < len(names) - 1:
        return PanelLayout(*_colour_by_level(factor), {"": names}, factor.name, lines_only=True)
    series = shorten_labels(names) if len(names) <= _MAX_LEGEND_SIZE else dict.fromkeys(names, "")
    hues = zip(dict.fromkeys(series.values()), cycle(PALETTE[:MAX_DISTINCT_COLOURS]), strict=False)
    return PanelLayout(series, dict(hues), {"": names}, lines_only=True)
