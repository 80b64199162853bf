"""How an `Experiment` was read, as findings with their text, for any analysis of counts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from lymphofit.counts.experiment import Experiment
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Finding, Messages
from lymphofit.metadata.count_units import SMALL_COUNTS_NOTE
from lymphofit.metadata.covariates import add_condition_factor

_OMITTED_NOUNS = {
    "excluded": ("excluded row", "excluded rows"),
    "excluded_in_design": ("excluded condition", "excluded conditions"),
    "summary": ("summary row", "summary rows"),
    "missing": ("missing count", "missing counts"),
    "empty": ("condition without counts", "conditions without counts"),
    "not_in_design": ("condition without a design row", "conditions without a design row"),
}


def describe_experiment(experiment: Experiment, dataset: str = "") -> list[Finding]:
    """Return the design line of an analysis that compares no conditions, and the reader's notes."""
    wells = experiment.counts[["condition", "time", "replicate"]].drop_duplicates()
    replicate_counts = wells.groupby(["condition", "time"]).size()
    covariates = add_condition_factor(experiment.covariates)
    design = Finding(
        "counts.design",
        "design",
        dataset=dataset,
        condition_count=len(experiment.conditions),
        factors=[name for name, column in covariates.items() if column.nunique(dropna=False) > 1],
        harvest_count=wells["time"].nunique(),
        replicate_counts=sorted({int(replicate_counts.min()), int(replicate_counts.max())}),
        **summarise_reading(experiment),
    )
    return [design, *convert_reader_notes(experiment, dataset)]


def summarise_reading(experiment: Experiment) -> dict[str, Any]:
    """Return the arguments of `format_reading`, to add to the values of a design line."""
    sizes: Counter[str] = Counter()
    for omission in experiment.omissions:
        sizes[omission.reason] += omission.size
    return {"pooled_columns": list(experiment.pooled_columns), "omitted": dict(sizes)}


def convert_reader_notes(experiment: Experiment, dataset: str = "") -> list[Finding]:
    """Return a finding for each note. Those that leave data out have the value `is_exclusion`."""
    exclusions = {omission.note for omission in experiment.omissions}
    return [
        Finding(
            "counts.reader_note",
            "warning" if note.endswith(SMALL_COUNTS_NOTE) else "note",
            text=f"{dataset}: {note}" if dataset else note,
            is_exclusion=note in exclusions,
        )
        for note in experiment.notes
    ]


def format_reading(pooled_columns: Sequence[str], omitted: Mapping[str, int]) -> str:
    """Return the sentences on what was pooled and left out, or "" if nothing was."""
    pooled = format_truncated_list(map(repr, pooled_columns))
    sizes = format_omissions(omitted)
    sentences = [pooled and f"Pooled across {pooled}.", sizes and f"Left out: {sizes}."]
    return " ".join(filter(None, sentences))


def format_omissions(omitted: Mapping[str, int]) -> str:
    return ", ".join(_format_count(size, *_OMITTED_NOUNS[key]) for key, size in omitted.items())


def _format_design(
    dataset: str,
    condition_count: int,
    factors: Sequence[str],
    harvest_count: int,
    replicate_counts: Sequence[int],
    **reading: Any,
) -> str:
    conditions = _format_count(condition_count, "condition", "conditions")
    conditions += f" (by {format_truncated_list(factors)})" if factors else ""
    noun = "well" if max(replicate_counts) == 1 else "replicate wells"
    text = (
        f"{conditions} at {_format_count(harvest_count, 'harvest', 'harvests')}, with "
        f"{'–'.join(map(str, replicate_counts))} {noun} each. {format_reading(**reading)}"
    )
    return (f"{dataset}: " if dataset else "") + text.strip()


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"


MESSAGES: Messages = {
    "counts.design": _format_design,
    "counts.reader_note": lambda text, is_exclusion: text,
}
