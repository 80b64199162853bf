"""The design as it was understood: the finding `stats.design`, and its text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from lymphofit.errors import format_truncated_list
from lymphofit.findings import Finding
from lymphofit.formatting import format_list
from lymphofit.labels import Setting, Text, join_text
from lymphofit.metadata.design_columns import pluralise_heading
from lymphofit.stats.contrast import ContrastSettings, PlannedContrast


def describe_contrasts(
    settings: ContrastSettings,
    contrasts: Sequence[PlannedContrast],
    conditions: Iterable[str],
    control_names: pd.Series | None,
    scopes: Sequence[str],
) -> Finding:
    """Return the design line of `contrasts`, which use some of `conditions`."""
    rows = pd.concat([contrast.rows.assign(within=contrast.within) for contrast in contrasts])
    rows = rows.rename_axis("condition").reset_index().drop_duplicates(["condition", "within"])
    used = set(rows["condition"])
    clusters: dict[str, set[str]] = {}
    for contrast in contrasts:
        if contrast.cluster_column and contrast.independent_units is not None:
            clusters.setdefault(contrast.cluster_column, set()).update(contrast.independent_units)
    if control_names is not None and (names := set(control_names.dropna().filter(used))):
        settings = settings._replace(control=" or ".join(sorted(names)))
    pooled = (name for contrast in contrasts for name in contrast.pooled_columns)
    return describe_design(
        settings,
        rows,
        is_single=all(contrast.independent_units is None for contrast in contrasts),
        scopes=list(scopes),
        clusters={name: len(labels) for name, labels in clusters.items()},
        adjusted=sorted({name for contrast in contrasts for name in contrast.batches}),
        pooled=sorted({*pooled, *settings.ignore}),
        left_out=[name for name in conditions if name not in used],
    )


def describe_design(settings: ContrastSettings, cultures: pd.DataFrame, **details: Any) -> Finding:
    """Return the design line of `cultures`, which has `within`, `level`, `position` and `unit`."""
    cultures = cultures.sort_values("position", kind="stable")
    levels = cultures.groupby(["within", "unit"])["level"].agg(["nunique", "size"])
    control = settings.control
    if settings.dose and control in (None, "0"):
        control = f"{settings.column_name} {settings.format_dose(cultures['level'].iloc[0])}"
    counts = cultures.groupby("level", sort=False)["unit"].nunique()
    return Finding(
        "stats.design",
        "design",
        unit=settings.unit,
        unit_count=cultures["unit"].nunique(),
        counts_by_level=counts.to_dict() if settings.by else {},
        paired_units=levels[levels["nunique"] > 1].index.unique("unit").tolist(),
        has_repeats=bool((levels["size"] > levels["nunique"]).any()),
        control=control,
        within=settings.within,
        **details,
    )


def format_design(
    control: str,
    within: str | None,
    has_repeats: bool,
    adjusted: Sequence[str] = (),
    pooled: Sequence[str] = (),
    left_out: Sequence[str] = (),
    omitted: str = "",
    **units: Any,
) -> Text:
    sentences = [_format_units(**units), f"The control is {control}."]
    if within:
        sentences.append(f"Each {within} has its own comparison.")
    if adjusted:
        sentences.append(f"Compared within each {format_list(adjusted)}, then combined.")
    repeats = [f"repeats of one {units['unit']}"] if has_repeats else []
    pooled_parts = [*repeats, *(f"values of {name!r}" for name in pooled)]
    sentences.append(f"Pooled: {format_list(pooled_parts, None) if pooled_parts else 'nothing'}.")
    exclusions = filter(None, [format_truncated_list(map(repr, left_out)), omitted])
    sentences.append(f"Left out: {'; '.join(exclusions) or 'nothing'}.")
    return join_text(sentences)


def _format_units(
    unit: str | None,
    unit_count: int,
    counts_by_level: Mapping[str, int],
    paired_units: Sequence[str],
    is_single: bool,
    scopes: Sequence[str] = (),
    clusters: Mapping[str, int] | None = None,
) -> Text:
    if is_single:
        if unit and unit_count > 1:
            return f"{unit_count} {pluralise_heading(unit)}, each as one experiment."
        return f"One {unit or 'experiment'}."
    noun = pluralise_heading(unit or "culture")
    text = f"{unit_count} {noun}"
    if unit and unit.casefold() not in (noun[:-1], "mouse", "batch"):
        text += f" (column {unit!r})"
    if not paired_units:
        sizes = [f"{count} {level}" for level, count in counts_by_level.items()]
        text += f", unpaired: {format_list(sizes)}" if sizes else ", unpaired"
    elif len(paired_units) == unit_count:
        text += ", paired: each is compared with itself"
    elif len(paired_units) == 1:  # probably a mistake in the design
        text += f", of which only {paired_units[0]!r} is paired"
    else:
        text += f", of which {len(paired_units)} are paired"
    sentences: list[Text] = [f"{text}."]
    if scopes:
        sentences.append(f"Each {format_list(scopes)} numbers its {noun} anew.")
    for name, count in (clusters or {}).items():
        sentences.append(
            f"The evidence is the {count} values of {name!r}, since few of them hold both sides "
            "of a comparison."
        )
    if not unit and not clusters:
        sentences.append(t"Each counts as one donor or mouse; if not so, give {Setting('unit')}.")
    return join_text(sentences)
