"""The record that is needed to check a fit: its methods, exclusions, locks and bounds."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from lymphofit import __version__
from lymphofit.analyses.fit.diagnostics import compute_relative_error
from lymphofit.analyses.fit.estimate_text import format_heading, get_free_parameters
from lymphofit.analyses.fit.result import FitResult
from lymphofit.inference.estimate import LOCKED
from lymphofit.inference.intervals import METHODS
from lymphofit.report.blocks import Section, Table
from lymphofit.report.provenance import Provenance
from lymphofit.report.references import CHEON, HAWKINS, KAN, MARCHINGO

_CITATIONS = {  # by the first word of a model's name
    "cyton2": ("Cheon et al. 2021", [CHEON]),
    "cyton": ("Hawkins et al. 2007; Marchingo et al. 2014", [HAWKINS, MARCHINGO]),
    "admbp": ("as in Kan et al. 2016", []),
}


def build_provenance(result: FitResult) -> Provenance:
    methods, references = " ".join(_describe_methods(result)), [*get_citation(result)[1], KAN]
    settings, inputs = result.settings.toml(), result.experiment.files
    return Provenance(methods, references, collect_facts(result), settings, inputs=inputs)


def get_citation(result: FitResult) -> tuple[str, list[str]]:
    """Return the in-text citation of the response model, and its references."""
    family = result.model.name.partition("-")[0] if result.model.is_lymphocyte_model else ""
    return _CITATIONS.get(family, ("defined by the user", []))


def collect_facts(result: FitResult) -> dict[str, str]:
    """Return, by heading, what was read and what was left out."""
    experiment, settings = result.experiment, result.settings
    requested = result.plan.observations.conditions
    omitted = [f"Wells excluded by the settings: {wells or 'all'}." for wells in settings.exclude]
    if others := [name for name in experiment.conditions if name not in requested]:
        omitted.append(f"Conditions not asked for, or wholly excluded: {', '.join(others)}.")
    omitted += [f"{name} could not be fitted. {cause}" for name, cause in result.failures.items()]
    wells = experiment.counts[["condition", "time", "replicate"]].drop_duplicates()
    data = " ".join([f"{experiment.source or 'A table'}: {len(wells):,} wells.", *experiment.notes])
    return {"Data": data, "Left out": "\n".join(omitted) or "Nothing."}


def build_details_section(result: FitResult) -> Section:
    scores = result.scores
    rows = [
        {
            "Condition": estimate.condition,
            "Starts that agreed": f"{estimate.agreed_count} of {estimate.start_count}",
            "Cells missed (%)": 100 * compute_relative_error(samples, estimate.expected),
            result.noise.dispersion_name or "Scale": estimate.dispersion,
        }
        for estimate, samples in result.fitted_samples
    ]
    caption = (
        "Cells missed is Σ|fit − mean| / Σ mean. Under 3F, kappa is the model's own error in units "
        "of one well's variance."
    )
    blocks: list[str | Table] = [
        _build_limits_table(result),
        f"{scores.n:,} counts and {scores.k} estimated parameters: log-likelihood "
        f"{scores.log_likelihood:,.1f}, AICc {scores.aicc:,.1f}, BIC {scores.bic:,.1f} "
        f"(scored as {scores.scored_as}).",
        Table(pd.DataFrame(rows), caption),
    ]
    return Section("Locks, bounds and scores", blocks, collapsed=True)


def _describe_methods(result: FitResult) -> Iterator[str]:
    law, model = result.scale.law, result.model
    origin = "estimated from the replicates" if law.samples_used else "assumed"
    yield (
        f"Counts were fitted in lymphofit {__version__} with {model.title} "
        f"({get_citation(result)[0]}) under the {result.noise.title} measurement model (Kan et al. "
        f"2016). The variance between wells, {origin}, was {law.alpha_corrected:.3g} × "
        f"mean^{law.beta:.3g}."
    )
    if shared := [model.get_parameter(name).label for name in result.plan.shared]:
        yield f"Conditions were fitted jointly, sharing the {', '.join(shared)}."
    free = get_free_parameters(result.parameters)
    if priors := [p.label for p in model.parameters if p.prior and p.name in free]:
        yield f"Weak priors steadied the {', '.join(priors)}."
    yield (
        "The best fit was sought by Levenberg–Marquardt descent from "
        f"{result.estimates[0].start_count} random starts (seed {result.settings.seed})."
    )
    if method := METHODS[result.settings.intervals]:
        yield f"The 95% intervals come from {method}."
    if method and result.reference_ratios is not None:
        yield (
            f"Conditions were compared with {result.reference}, and p values were adjusted for all "
            "comparisons by Holm's method."
        )


def _build_limits_table(result: FitResult) -> Table:
    rows, active = [], set(result.parameters["parameter"])
    for index, parameter in enumerate(result.model.parameters):
        names_by_range = defaultdict(list)
        for estimate in result.estimates if parameter.name in active else ():
            text = "From {:.4g} to {:.4g}".format(*estimate.bounds[:, index])
            if estimate.status[index] == LOCKED:
                text = f"Locked at {estimate.values[index]:.6g}"
            names_by_range[text].append(estimate.condition)
        sharing = "Shared" if parameter.name in result.plan.shared else ""
        for text, names in names_by_range.items():
            conditions = "All" if len(names_by_range) == 1 else ", ".join(names)
            rows.append((format_heading(parameter), parameter.name, text, conditions, sharing))
    table = pd.DataFrame(rows, columns=["Parameter", "Name in options", "Range", "Conditions", ""])
    return Table(table, "Every lock and bound that was in force, given or default.")
