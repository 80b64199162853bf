"""The Counts page: inspect an experiment, and select the conditions and wells to fit."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache, partial

from htmltools import Tag, TagChild, tags

import lymphofit as lf
from lymphofit.analyses.registry import get_analysis
from lymphofit.analyses.variance.messages import format_evidence
from lymphofit.app import controls, widgets
from lymphofit.app.controls import LINK, build_id, render_button
from lymphofit.app.examples import render_example_button
from lymphofit.app.jobs import format_error
from lymphofit.app.labels import format_app_label
from lymphofit.app.live_figures import plot_wells
from lymphofit.app.session import Session
from lymphofit.app.state.model import WELL_COLUMNS, CountFile, Well, list_wells
from lymphofit.app.widgets import render_group, render_hint, render_warning
from lymphofit.counts import Experiment
from lymphofit.errors import InputError, format_truncated_list
from lymphofit.measurement.sample_builder import build_samples
from lymphofit.measurement.variance.suspects import SuspectWell
from lymphofit.report.blocks import Section

_MAX_LISTED_WELLS = 12
_MAX_ROW_COUNT = 500


def render_page(session: Session) -> TagChild:
    if not (name := session.state.active_name):
        return render_welcome(session)
    file, experiment = session.state.file, session.state.read_experiment(session.store)
    usable = file.list_usable_conditions(experiment)
    condition, menu = controls.render_view_select(
        session, "Show", "condition", experiment.conditions
    )

    def remove_file() -> None:
        session.editor.commit(f"removing {name}", session.state.remove_counts(name))
        session.show_notice(f"{name} was put away.", undoable=True)

    remove = render_hint(render_button(session, "Put it away", remove_file, LINK))
    sidebar = [
        render_group("Files of counts", render_file_menu(session), remove),
        widgets.render_drop_zone("Drop more here", "Each keeps its own wells, rules and fit."),
        render_group(
            "Choose the conditions to fit", _render_conditions(session, experiment, usable)
        ),
        render_group("Leave out bad wells", _render_excluded_wells(session, experiment)),
        controls.render_page_button(session, "Fit", "Next: fit a model"),
    ]
    inputs = file.digest, file.excluded_wells
    render_figure = partial(_render_figure, file, experiment, condition)
    render_summaries = partial(_render_summaries, file, experiment, usable)
    return widgets.render_panes(
        sidebar,
        tags.h1(name),
        render_hint(" ".join([_describe_experiment(experiment), *experiment.notes])),
        tags.div(menu, class_="inline"),
        session.defer_fragment("counts", (inputs, condition), render_figure),
        _render_well_table(session, experiment, condition),
        session.defer_fragment("summaries", (inputs, usable), render_summaries),
    )


def render_file_menu(session: Session) -> Tag:
    state, handler = session.state, partial(activate_file, session)
    return controls.render_select(session, "File", list(state.counts), state.active_name, handler)


def activate_file(session: Session, name: str) -> None:
    session.editor.commit("opening another file", session.state.replace(active_name=name))


def render_welcome(session: Session) -> Tag:
    return widgets.render_placeholder(
        "From cell counts to division and death times",
        "A Cyton Solver, cohort or 2014 fitter workbook opens as it is. So does a table of live "
        "cells like this one, with times in hours:",
        tags.pre(
            "condition   time   replicate   gen 0   gen 1   gen 2   gen 3+\n"
            "Control       48           1    5210    2480     630       40\n"
            "Control       48           2    4990    2610     702       55"
        ),
        widgets.render_drop_zone("Drop your counts here", "Excel or CSV, or a saved result.json."),
        render_example_button(session, "Counts"),
    )


def _render_conditions(session: Session, experiment: Experiment, usable: list[str]) -> TagChild:
    def include_conditions(names: Collection[str], is_included: bool) -> None:
        file = session.state.file.include_conditions(names, is_included)
        session.commit_file("the choice of conditions", file)

    names, excluded = experiment.conditions, session.state.file.excluded_conditions
    included = [name for name in names if name not in excluded]
    empty = format_truncated_list(name for name in included if name not in usable)
    return (
        controls.render_checklist(session, "condition", names, included, include_conditions),
        empty and render_warning(f"Not fitted, since every well is left out: {empty}."),
    )


def _render_excluded_wells(session: Session, experiment: Experiment) -> TagChild:
    def include_all_wells() -> None:
        session.commit_file("using every well again", session.state.file.replace(excluded_wells=()))

    excluded = set(session.state.file.excluded_wells)
    names = [_format_well(well) for well in list_wells(experiment) if well in excluded]
    by_well = _find_suspects(experiment)
    suspects = [f"({suspect})" for well, suspect in by_well.items() if well not in excluded]
    warning = suspects and render_warning(f"Worth a look: {format_truncated_list(suspects, 3)}.")
    if not names:
        return warning, render_hint("Every well is used. To leave one out, untick it in the table.")
    listed, unlisted = names[:_MAX_LISTED_WELLS], names[_MAX_LISTED_WELLS:]
    items = tags.ul([tags.li(name) for name in listed], class_="hint")
    remainder = unlisted and render_hint(f"and {len(unlisted)} more")
    link = render_button(session, "Use every well again", include_all_wells, LINK)
    return warning, render_hint("Left out:"), items, remainder, link


def _render_well_table(session: Session, experiment: Experiment, condition: str) -> Tag:
    counts = experiment.counts[experiment.counts["condition"] == condition].astype(
        {"replicate": str}
    )
    table = counts.pivot(index=WELL_COLUMNS, columns="group", values="count")
    wells = [well for well in list_wells(experiment) if well[0] == condition]
    excluded, suspects = set(session.state.file.excluded_wells), _find_suspects(experiment)

    def include_well(well: Well, is_included: bool) -> None:
        file = session.state.file.include_well(well, is_included)
        session.commit_file(f"the tick of {_format_well(well)}", file)

    def render_well(well: Well) -> Tag:
        _, time, replicate = well
        binding = session.bind(build_id(well), partial(include_well, well))
        label = f"Use {time:g} h, replicate {replicate}"
        box = tags.input(binding, type="checkbox", checked=well not in excluded, aria_label=label)
        numbers = (f"{count:,.0f}" if count >= 100 else f"{count:.3g}" for count in table.loc[well])
        suspect = suspects.get(well)
        remark = f"Check: {suspect.kind}. {format_evidence(suspect)}" if suspect else ""
        return tags.tr(
            [tags.td(cell) for cell in (box, f"{time:g} h", replicate)],
            [tags.td(text.replace("nan", ""), class_="number") for text in numbers],
            tags.td(remark, class_="suspect"),
        )

    groups = [group if isinstance(group, str) else f"Gen {group}" for group in table]
    headings = [tags.th(name) for name in ("Use", "Time", "Replicate")]
    headings += [tags.th(group, class_="number") for group in groups]
    head = tags.thead(tags.tr(headings, tags.th()))
    caption = wells[_MAX_ROW_COUNT:] and tags.caption(
        f"The first {_MAX_ROW_COUNT:,} wells are shown."
    )
    body = tags.tbody(*map(render_well, wells[:_MAX_ROW_COUNT]))
    return tags.div(tags.table(caption, head, body), class_="grid wells", id="wells")


@lru_cache(8)
def _find_suspects(experiment: Experiment) -> dict[Well, SuspectWell]:
    try:
        suspects = lf.variance(experiment.frame).datasets[0].suspects
    except InputError:
        return {}
    wells = (suspect for suspect in suspects if suspect.kind != "shared")
    return {(well.condition, well.time, str(well.replicate)): well for well in wells}


def _format_well(well: Well) -> str:
    return "{}, {:g} h, replicate {}".format(*well)


def _describe_experiment(experiment: Experiment) -> str:
    times = experiment.counts["time"]
    return (
        f"Conditions: {len(experiment.conditions)}. Wells: {len(list_wells(experiment)):,}. "
        f"Harvests: {times.nunique()}, from {times.min():g} to {times.max():g} h."
    )


def _render_figure(file: CountFile, experiment: Experiment, condition: str) -> TagChild:
    included = file.drop_excluded_wells(experiment)
    if condition not in included.conditions:
        return render_hint("Every well of this condition is left out.")
    (samples,) = build_samples(included.only([condition]).counts)
    figure = plot_wells(samples, samples.mean, "their mean")
    return widgets.render_sections(Section("The counts", [figure]))


def _render_summaries(file: CountFile, experiment: Experiment, usable: list[str]) -> TagChild:
    included = file.drop_excluded_wells(experiment)
    selected = included.only(usable) if usable else included
    return (
        _render_summary("Without a model: survival and division", "cohort", selected),
        _render_summary("Noise between replicate wells", "variance", included),
    )


def _render_summary(title: str, analysis_name: str, experiment: Experiment) -> Tag:
    """Return an analysis's report, or the reason why `experiment` does not support it."""
    analysis = get_analysis(analysis_name)
    try:
        report = analysis.build_report(analysis.compute_result(experiment.frame), format_app_label)
    except InputError as error:
        return tags.div(tags.h1(title), render_hint(format_error(error)), class_="summary")
    first, *rest = report.sections
    sections = widgets.render_sections(first, *(replace(part, collapsed=True) for part in rest))
    return tags.div(tags.h1(title), widgets.render_verdict(report), sections, class_="summary")
