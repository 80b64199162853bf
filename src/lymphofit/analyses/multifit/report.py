"""The parts that the reports of `study` and `combine` have in common."""

from collections.abc import Mapping, Sequence

from lymphofit import __version__
from lymphofit.analyses.fit.report import methods
from lymphofit.analyses.multifit.result import MultiFitResult
from lymphofit.errors import format_truncated_list
from lymphofit.labels import Command, Labels
from lymphofit.report import references
from lymphofit.report.blocks import Block, Facts, Section
from lymphofit.report.provenance import Provenance
from lymphofit.report.verdict import build_message

# In the order of Prism's "mean with upper and lower limits".
PRISM_COLUMNS_BY_SUFFIX = {"": "estimate", " upper": "upper", " lower": "lower"}


def format_sources(result: MultiFitResult) -> str:
    names = dict.fromkeys(fit.experiment.source or "Counts" for fit in result.fits)
    return format_truncated_list(names, 3)


def build_provenance(
    result: MultiFitResult,
    labels: Labels,
    statistics: str,
    citations: Sequence[str],
    facts: Mapping[str, str],
) -> Provenance:
    """Describe the fits and the exclusions, and add the caller's `statistics` and `facts`."""
    first_fit, (citation, papers) = result.fits[0], methods.get_citation(result.fits[0])
    fitting = (
        f"Each culture was fitted in lymphofit {__version__} with {result.model.title} "
        f"({citation}) under the {first_fit.noise.title} measurement model (Kan et al. 2016)."
    )
    sources = "\n".join(fit.experiment.source or "A table" for fit in result.fits)
    findings = (finding for finding in result.findings if finding.values.get("is_exclusion"))
    exclusions = [build_message(finding, result.messages, labels).text for finding in findings]
    exclusions += [
        f"Wells excluded by the settings: {wells}."
        for settings in (result.settings, *(fit.settings for fit in result.fits))
        for wells in settings.exclude
    ]
    return Provenance(
        f"{fitting} {statistics}",
        [*dict.fromkeys([*papers, references.KAN, *citations])],
        {"Data": sources, **facts, "Left out": "\n".join(exclusions) or "Nothing."},
        result.settings.toml(),
        inputs=[path for fit in result.fits for path in fit.experiment.files],
    )


def build_fits_section(result: MultiFitResult, labels: Labels, *blocks: Block) -> Section:
    """Return a collapsed section with the warnings of each fit, followed by `blocks`."""
    warnings = {}
    for number, fit in enumerate(result.fits, start=1):
        messages = fit.verdict.relabel(labels).findings
        if texts := [message.text for message in messages if message.level == "warning"]:
            warnings[fit.experiment.source or f"Table {number}"] = "\n".join(texts)
    opening = f"{labels(Command('fit'))} on a file draws each of its cultures beside its counts."
    return Section("The fits", [opening, *([Facts(warnings)] if warnings else []), *blocks], True)
