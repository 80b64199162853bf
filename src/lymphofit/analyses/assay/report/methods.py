"""The paragraph of methods for an assay, true to its run."""

from collections.abc import Iterator
from dataclasses import replace

from lymphofit import __version__
from lymphofit.analyses.assay.messages import LABELS
from lymphofit.analyses.assay.result import AssayResult
from lymphofit.analyses.assay.settings import DYE_LOW
from lymphofit.analyses.count.report import page as count_page
from lymphofit.analyses.gate import report as gate_report
from lymphofit.counts import Experiment
from lymphofit.formatting import format_list
from lymphofit.report.provenance import Provenance
from lymphofit.report.references import BELL, ROEDERER

_REGRESSION = "by regression with cluster-robust standard errors (Bell and McCaffrey 2002)"
_ERRORS_BY_SOURCE = {
    "units": "with {noun} as the independent units, " + _REGRESSION,
    "wells": "with the wells of one experiment as the units, " + _REGRESSION,
    "residuals": "with the scatter of one experiment's wells about a smooth curve as the error",
}


def build_provenance(result: AssayResult) -> Provenance:
    sentences = [f"Proliferation was analysed with lymphofit {__version__}."]
    if isinstance(source := result.source, Experiment):
        provenance = Provenance(inputs=list(source.files))
    else:
        provenance = count_page.build_provenance([*result.counts.values()])
        sentences += [gate_report.format_methods(source.suggestion)] if source.suggestion else []
        if gates := [name for name, counts in result.counts.items() if counts.settings.gate]:
            sentences.append(f"Events were gated on {format_list(gates, None)}.")
        sentences.append(provenance.methods)
    sentences += [
        *_describe_statistics(result),
        *_describe_responses(result),
        *_describe_tests(result),
    ]
    methods = " ".join(sentences)
    references = [ROEDERER, *[BELL] * (_REGRESSION in methods)]
    return replace(provenance, methods=methods, references=references)


def _describe_statistics(result: AssayResult) -> Iterator[str]:
    yield "Dye-low cells are those beyond generation 0, as a percentage of the cells present."
    indices, means = result.indices, result.means
    if indices.loc[indices["statistic"] != DYE_LOW, "estimate"].notna().any():
        yield "The precursor frequency and the indices follow Roederer (2011), as in FlowJo."
    if len(result.subsets):
        yield (
            "The percentage of each generation within a subset's gate was corrected for the "
            "overlap of neighbouring peaks."
        )
    if (result.estimates["wells"] > 1).any():
        yield "Replicate wells were averaged."
    if (means["units"] > 1).any():
        noun = result.contrast_settings.units_noun
        yield f"Means over {noun} are arithmetic, with 95% CIs from Student's t distribution."


def _describe_responses(result: AssayResult) -> Iterator[str]:
    responses, rule = result.responses, result.rule
    owner = f"the same {result.contrast_settings.unit or 'experiment'}"
    if responses["percent_suppression"].notna().any():
        name = LABELS[result.statistic]
        yield f"Suppression is 100 × (1 − {name} / {name} in the control of {owner})."
        if result.titrations["dose_50"].notna().any():
            yield (
                "The dose or ratio for 50% suppression was interpolated on a log scale from the "
                "mean suppression, and its CI from the CIs of the means."
            )
    elif responses["responder"].notna().any():
        excess = f", at least {100 * rule.min_dye_low:g}% dye-low cells above the background,"
        yield (
            "The stimulation index is the percentage of dye-low cells divided by that in the "
            "matching unstimulated wells, which was also subtracted as the background. A responder "
            f"had an index of at least {rule.min_stimulation_index:g}"
            f"{excess * bool(rule.min_dye_low)} and a 95% CI above 1, allowing for the Poisson "
            "variation of the number of dividing clones."
        )


def _describe_tests(result: AssayResult) -> Iterator[str]:
    if result.results.empty or (tests := result.results.dropna(subset="p")).empty:
        return
    settings = result.contrast_settings
    errors = ", or ".join(_ERRORS_BY_SOURCE[name] for name in tests["error_source"].unique())
    yield (
        "Percentages were compared on the logit scale and indices on the log scale, "
        f"{errors.format(noun=settings.units_noun)}."
    )
    yield "Up to half a clone was first added to each culture's dividing cells."
    cultures = result.cultures.drop_duplicates(["unit", "level"])
    if (
        (tests["error_source"] == "units").all()
        and settings.unit
        and cultures["unit"].duplicated().any()
    ):
        yield f"Comparisons were paired by {settings.unit}."
    if settings.dose:
        yield "The trend was tested on the ranks of the doses."
        if tests["midpoint"].notna().any():
            yield "Curves, and any IC50 or EC50, are Hill fits with a weak prior on the slope."
    count = int((tests["parameter"] == result.statistic).sum())
    correction = f", and its {count} p values were adjusted by Holm's method" * (count > 1)
    yield f"The primary statistic was {LABELS[result.statistic]}{correction}. Tests were two-sided."
    if len(tests) > count:
        yield (
            "The other statistics were adjusted by Holm's method as one family, and were held to "
            "a stricter level where the primary one was not significant."
        )
