"""The text of each finding of `modes`."""

from collections.abc import Mapping, Sequence
from typing import Any

from lymphofit.analyses.gate import messages as gate_messages
from lymphofit.errors import format_truncated_list
from lymphofit.findings import Messages
from lymphofit.formatting import format_count, format_facts, format_list
from lymphofit.labels import Setting, Text, join_text
from lymphofit.mixtures.dip import MIN_DIP_P

type Pairs = Sequence[tuple[float, float]]

_REJECTIONS = {
    "small": "too few events for so shallow a valley",
    "shallow": "a valley under 5% deep",
    "unconfirmed": "only hinted at by the events",
    "noise": "within the noise around zero",
    "unseen": "in the fit, but not in the events",
}
_EXCLUSION_CAUSES = {
    "not_positive": "at or below zero",
    "at_floor": "piled at the detector's floor",
    "at_ceiling": "piled at its ceiling",
    "missing": "with no usable value",
}
_CHANNEL_WARNINGS = {
    "log-only": "The log axis makes the valley",
    "linear-only": "The log axis hides a valley",
    "borderline": "The data do not settle it",
    "imports peaks": "The ratio brings in the reference's own peaks",
}
_THRESHOLD_SOURCES = {
    "setting": "as given",
    "antimodes": "at their median valley",
    "background": "above 99% of the dimmer end's cells, since no tube has a valley",
}


def format_intensity(intensity: float) -> str:
    """Return `intensity` to three significant digits."""
    rounded = float(f"{intensity:.3g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e12 else f"{rounded:g}"


def _format_peak_counts(log: int, linear: int) -> str:
    return f"{format_count(log, 'peak')} on the log axis and {linear} on the linear scale"


def format_modality(name: str, modality: str, counts: tuple[int, int]) -> str:
    meanings = {
        "unimodal": "One peak on both the log and the linear scale: there is no valley to gate on.",
        "bimodal": "Two peaks on both the log and the linear scale: the valley is real.",
        "log-only": "Two peaks on the log axis, one on the linear scale: the axis made the valley.",
        "linear-only": "Two peaks on the linear scale, which the log axis merges into one.",
        "multimodal": f"There are {_format_peak_counts(*counts)}.",
        "borderline": f"The fit has {_format_peak_counts(*counts)}, but the data do not settle it.",
    }
    return (f"{name}: " if name else "") + f"{modality}. {meanings[modality]}"


def format_shape(scale: str, modes: Pairs, valleys: Pairs) -> str:
    peaks = [f"{format_intensity(intensity)} ({fraction:.0%})" for intensity, fraction in modes]
    depths = [f"{format_intensity(intensity)} ({depth:.0%} deep)" for intensity, depth in valleys]
    return (
        f"{scale.capitalize()} scale: peaks at {format_truncated_list(peaks, 10)};"
        f" {'valleys' if len(depths) > 1 else 'valley'} at {format_truncated_list(depths, 10)}."
    )


def format_event_counts(used: int, excluded: Mapping[str, int], concern: str | None) -> str:
    text = f"{used:,} events were used."
    if total := sum(excluded.values()):
        causes = (f"{count:,} {_EXCLUSION_CAUSES[key]}" for key, count in excluded.items() if count)
        text += f" Set aside ({total / (total + used):.1%}): {', '.join(causes)}."
    if concern == "hidden_population":
        return f"{text} They look like a population of their own, which is off this scale."
    return f"{text} The verdict says nothing about them." if concern else text


def format_minor_modes(scale: str, modes: Sequence[tuple[float, float, float, str]]) -> str:
    texts = (
        f"{format_intensity(intensity)} ({fraction:.1%}; {_REJECTIONS[reason]})"
        for intensity, fraction, _, reason in modes
    )
    return f"Minor {scale} modes, not counted: {format_truncated_list(texts)}."


def format_dip_tests(log: float, linear: float) -> str:
    texts = [f"p < {MIN_DIP_P:g}" if p <= MIN_DIP_P else f"p = {p:.2g}" for p in (log, linear)]
    caveat = " A large p does not prove one peak." if max(log, linear) > 0.05 else ""
    return f"Dip test of one peak: {texts[0]} (log), {texts[1]} (linear).{caveat}"


def format_ratio_effect(
    reference: str, effect: str, retained: float, depths: Mapping[str, tuple[float, float]]
) -> str:
    change = ", and ".join(
        f"from {before:.0%} to {after:.0%} on the {scale} scale"
        for scale, (before, after) in depths.items()
    )
    predicates = {
        "imports peaks": "brings in that channel's own peaks: do not gate on this ratio",
        "loses events": f"keeps only {retained:.0%} of the events",
        "sharpens": f"sharpens the marker: the valley's depth goes {change}",
        "no gain": f"gains little or nothing: the valley's depth goes {change}",
    }
    return f"Dividing by {reference} {predicates[effect]}."


def _format_ec50(ec50: Sequence[float], unit: str) -> str:
    estimate, lower, upper = map(format_intensity, ec50)
    return f"EC50 of {f'{estimate} {unit}'.strip()} ({lower} to {upper})"


def format_dose_response(
    curve: Sequence[str],
    dose_name: str,
    unit: str,
    ends: tuple[float, float],
    extremum: tuple[float, float] | None,
    is_fitted: bool,
    ec50: Sequence[float] | None,
) -> str:
    text = f"{_format_curve(*curve)}: positive cells go from {ends[0]:.0f}% to {ends[1]:.0f}%"
    text += f" as {dose_name} rises"
    if extremum:
        text += f", by way of {extremum[1]:.0f}% at {format_intensity(extremum[0])}"
    if ec50:
        return f"{text}, with an {_format_ec50(ec50, unit)}."
    if is_fitted:
        return f"{text}; these doses do not determine an EC50."
    return f"{text}; an EC50 needs 5 tubes of 4 doses or more."


def _format_curve(channel: str, series: str, gate: str) -> str:
    return ", ".join(filter(None, [channel, series, gate and f"{gate} gate"]))


def format_scan_totals(counts: Mapping[str, int], file_count: int) -> str:
    checks = format_count(sum(counts.values()), "check")
    totals = ", ".join(f"{count} {modality}" for modality, count in counts.items())
    return f"{checks} in {format_count(file_count, 'file')}: {totals}."


def format_channel_warning(outcome: str, channels: Sequence[tuple[str, str]]) -> str:
    names = format_truncated_list(f"{name} in {file}" for file, name in channels)
    return f"{_CHANNEL_WARNINGS[outcome]}: {names}."


def format_file_note(file: str, code: str, **values: Any) -> Text:
    """Prefix the text of the finding `code` with the name of its `file`."""
    return t"{file}: {MESSAGES[code](**values)}"


MESSAGES: Messages = {
    **gate_messages.MESSAGES,
    # One channel
    "modes.modality": format_modality,
    "modes.shape": format_shape,
    "modes.weak_valley": lambda scale, intensity, z, min_z: (
        f"The {scale} valley at {format_intensity(intensity)} is weak: the fit has it, but the"
        f" events could as well form a shelf ({z:.1f} standard errors; {min_z:g} are needed)."
    ),
    "modes.overlap": lambda: (
        "There may still be two populations, but they overlap: any gate misplaces cells."
    ),
    "modes.support": lambda support, resample_count, component_count: (
        f"{support:.0%} of {format_count(resample_count, 'resample')} repeat the fit's pattern"
        f" ({format_count(component_count, 'component')})."
    ),
    "modes.count_range": lambda min_counts, max_counts: (
        f"More components and a kernel estimate confirm {_format_peak_counts(*min_counts)},"
        f" and allow up to {max_counts[0]} and {max_counts[1]}."
    ),
    "modes.consistent": lambda: "Neither more components nor a kernel estimate contradict it.",
    "modes.event_counts": format_event_counts,
    "modes.minor_modes": format_minor_modes,
    "modes.dip_tests": format_dip_tests,
    # Ratios
    "modes.ratio_effect": format_ratio_effect,
    "modes.ratio_summary": lambda modality, effect: (
        f"{format_modality(**modality)} {format_ratio_effect(**effect)}"
    ),
    "modes.gate_split": lambda gate, reference, threshold, share_active, information: (
        f"The {gate} gate at {format_intensity(threshold)} calls {share_active:.1%} of cells"
        f" active, and shares {information:.3f} bits with {reference}."
    ),
    "modes.best_reference": lambda reference, log_depth, modality: (
        t"Dividing by {reference} deepens the log valley to {log_depth:.0%}, and that ratio is"
        t" {modality}. See it with {Setting('ratio_to')}."
    ),
    "modes.no_reference": lambda: "Dividing by another channel does not sharpen it.",
    # Dose series
    "modes.dose_response": format_dose_response,
    "modes.flat_response": lambda curve, dose_name, percent: (
        f"{_format_curve(*curve)}: {percent:.0f}% of cells are positive at every {dose_name}."
    ),
    "modes.information_ec50": lambda curve, ec50, unit: (
        f"{_format_curve(*curve)}: what the gate tells of the reference has an"
        f" {_format_ec50(ec50, unit)}."
    ),
    "modes.common_threshold": lambda channel, gate, value, source: (
        f"The {gate} gate on {channel} is at {format_intensity(value)} in all tubes,"
        f" {_THRESHOLD_SOURCES[source]}."
    ),
    "modes.doses_from_names": lambda: "The doses were read from the files' names: check them.",
    "modes.missing_doses": lambda files: (
        f"These tubes have no dose, and are not in the series: {format_truncated_list(files)}."
    ),
    "modes.design": lambda tube_count, dose_count, dose_name, series, omitted: (
        f"{tube_count} tubes at {dose_count} doses of {dose_name!r}"
        f"{f', in {len(series)} series ({format_list(series)})' if series[1:] else ''}. Each EC50 "
        "is of one experiment, and its interval rests on the tubes. "
        f"Left out: {format_list(omitted) or 'nothing'}."
    ),
    # Scans
    "modes.scan_totals": format_scan_totals,
    "modes.channel_warning": format_channel_warning,
    "modes.skipped": lambda origin, cause, remedy: join_text(
        ["Skipped", origin and f"{origin}:", cause, remedy]
    ),
    "modes.reader_note": lambda note: note,
    "modes.file_note": format_file_note,
    "modes.provenance": format_facts,
}
