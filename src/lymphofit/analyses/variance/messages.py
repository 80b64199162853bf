"""The text of each finding of `variance`. `fit` uses those on suspect wells too."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lymphofit.counts import summary
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import format_p_value
from lymphofit.measurement.variance.checks import ASSUMED_EXPONENTS, TEST_LEVEL
from lymphofit.measurement.variance.suspects import SuspectWell, WellKey

_ASSUMPTIONS = {
    "ssr": "Least squares (ssr) assumes the same variance for every count",
    "lvs": "Linear variance scaling (lvs) assumes a variance in proportion to the mean",
    "lognormal": "The log-normal model assumes the same relative error for every count",
}


def format_evidence(suspect: SuspectWell) -> str:
    """Return the sentence that says why `suspect` was flagged."""
    return _FORMATTERS[suspect.evidence.code](**suspect.evidence.values)


def _format_assumption(model: str, outcome: str) -> str:
    return f"{_ASSUMPTIONS[model]}, or an exponent of {ASSUMED_EXPONENTS[model]}: {outcome}"


def _format_ruled_out(model: str, beta: float) -> str:
    size = "large" if beta > ASSUMED_EXPONENTS[model] else "small"
    return _format_assumption(model, f"ruled out. It would trust {size} counts too much.")


def _format_ruled_out_in_files(model: str, exceptions: Sequence[str]) -> str:
    clause = f" but {format_truncated_list(exceptions)}" if exceptions else ""
    return _format_assumption(model, f"ruled out in every file{clause}.")


def _format_kruskal_test(outcome: str, p: float) -> str:
    test = f"Kruskal–Wallis {format_p_value(p)}"
    return f"The scatter about each file's law {outcome} between files ({test})."


def _format_sign_test(outcome: str, fraction: float, expected: float) -> str:
    fractions = f"{fraction:.0%} lie above it, and {expected:.0%} should"
    return f"Samples scatter {outcome} about the law: {fractions}."


def _format_normality_test(outcome: str, tested_count: int, failed_count: int) -> str:
    test = f"Lilliefors' test at the {TEST_LEVEL:.0%} level"
    return f"Replicates {outcome}: {failed_count} of {tested_count} samples fail {test}."


def _format_wells(wells: Sequence[Sequence[Any]], problem: str, advice: str) -> str:
    names = format_truncated_list((f"({WellKey(*well)})" for well in wells), 3)
    return f"Wells that {problem} ({len(wells):,}): {names}. {advice}"


def _format_total_ratio(ratio: float) -> str:
    multiple = f"{ratio:.2g} times" if ratio > 1 else f"1/{1 / ratio:.2g} of"
    return f"Its total is {multiple} its replicate's."


def _format_in_dataset(code: str, dataset: str = "", **values: Any) -> str:
    """Render `code`, prefixed with the `dataset` that findings name when there are several."""
    return (f"{dataset}: " if dataset else "") + _FORMATTERS[code](**values)


_FORMATTERS: dict[str, Callable[..., str]] = {
    "variance.law": lambda alpha, beta, lower, upper: (
        f"The variance between replicate wells is {alpha:.3g} × mean^{beta:.2f} "
        f"(95% interval of the exponent: {lower:.2f} to {upper:.2f})."
    ),
    "variance.laws": lambda betas: (
        "The variance between replicate wells is mean^β, "
        f"with β from {min(betas):.2f} to {max(betas):.2f} in {len(betas)} files."
    ),
    "variance.only_3f": lambda: (
        "None of the older noise models allows for this; 3F, the default, does."
    ),
    "variance.any_exponent": lambda: "3F, the default noise model, allows for any exponent.",
    "variance.model_allowed": partial(_format_assumption, outcome="the data do not rule this out."),
    "variance.model_ruled_out": _format_ruled_out,
    "variance.model_ruled_out_in_files": _format_ruled_out_in_files,
    "variance.files_agree": partial(_format_kruskal_test, "is alike"),
    "variance.files_differ": partial(_format_kruskal_test, "differs"),
    "variance.imprecise_exponent": lambda sample_count: (
        f"The exponent is poorly determined by {sample_count} samples. "
        "Add wells, or counts of other sizes."
    ),
    "variance.signs_balanced": partial(_format_sign_test, "evenly"),
    "variance.signs_unbalanced": partial(_format_sign_test, "unevenly"),
    "variance.normal": partial(_format_normality_test, "look normal"),
    "variance.not_normal": partial(_format_normality_test, "are not always normal"),
    "variance.correlated": lambda r: (
        f"Neighbouring generations of a well rise and fall together (r = {r:.2f}), "
        "as when pipetting or bead counts vary."
    ),
    "variance.uncorrelated": lambda r: (
        f"Neighbouring generations of a well do not clearly rise and fall together (r = {r:.2f})."
    ),
    "variance.copied_wells": lambda wells: _format_wells(
        wells, "repeat another well's numbers exactly", "Check for a pasting slip."
    ),
    "variance.outlying_wells": lambda wells: _format_wells(
        wells, "lie far from their replicates", "Check their gates and beads."
    ),
    "variance.empty_wells": lambda wells: _format_wells(
        wells, "hold no cells at all", "If a well was lost, leave it empty."
    ),
    "variance.shared_wells": lambda wells: _format_wells(
        wells,
        "also stand under an earlier condition",
        "They count once in the noise law and in a joint fit.",
    ),
    # The evidence against one well, for the column `detail` of the suspect wells.
    "variance.well_empty": lambda: "Every count is 0.",
    "variance.well_repeated": lambda original: f"The same as {WellKey(*original)}.",
    "variance.well_distance": lambda sd_count: (
        f"{sd_count:.0f} standard deviations from its replicates' median."
    ),
    "variance.well_generation": lambda shift: (
        f"Its mean generation is {abs(shift):.1f} {'above' if shift > 0 else 'below'} "
        "its replicates'."
    ),
    "variance.well_total": _format_total_ratio,
}
MESSAGES: Messages = {
    **summary.MESSAGES,
    **{code: partial(_format_in_dataset, code) for code in _FORMATTERS},
}
