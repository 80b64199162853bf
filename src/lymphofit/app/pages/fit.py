"""The Fit page: choose a model, try values on sliders, set each parameter's rule, and fit."""

from collections.abc import Mapping
from functools import lru_cache, partial

import msgspec
from htmltools import Tag, TagChild, tags

from lymphofit.analyses.fit.observations import Observations
from lymphofit.analyses.fit.settings import Settings
from lymphofit.app import controls, labels, live_figures, results, widgets
from lymphofit.app.controls import Form, render_button, render_select
from lymphofit.app.pages import counts
from lymphofit.app.pages.parameters import ParameterPanel, render_rule_list
from lymphofit.app.session import Session
from lymphofit.app.state.model import Well
from lymphofit.app.state.selection import draft_fit
from lymphofit.app.widgets import render_hint, render_placeholder
from lymphofit.counts import Experiment, Wells
from lymphofit.errors import format_truncated_list
from lymphofit.measurement.samples import Samples
from lymphofit.report.blocks import Section
from lymphofit.response import find_model

_TABS = {"try": "Try values", "result": "Result"}
_POOLING_CHOICES = {"auto": "As the data show", "yes": "Yes", "no": "No, they were left out"}


def render_page(session: Session) -> TagChild:
    state = session.state
    if not (draft := draft_fit(state, session.store)):
        return counts.render_welcome(session)
    experiment = state.read_experiment(session.store)
    if not (usable := state.file.list_usable_conditions(experiment)):
        button = controls.render_page_button(session, "Counts", "Go to Counts")
        return render_placeholder("No condition is left to fit", "Tick one, and a well.", button)

    form, status = Form(session, "fitting"), session.editor.get_status(draft)
    model, set_model = find_model(state.file.fitting.model), partial(_set_model, session)
    condition, view_menu = controls.render_view_select(session, "Sliders show", "condition", usable)
    samples = _build_samples(experiment, draft.excluded_wells, condition)
    fit = status.result if status else None
    panel = ParameterPanel(session, model, samples, fit, len(usable) > 1)
    model_menu = render_select(session, "Model", labels.MODEL_CHOICES, model.name, set_model)
    control_menu = form.render_select("control", "Control condition", experiment.conditions, "None")
    sidebar = [
        counts.render_file_menu(session) if len(state.counts) > 1 else None,
        tags.div(
            model_menu, results.render_run_button(session, "Fit", draft_fit), class_="lead-row"
        ),
        render_hint(model.description),
        tags.div(control_menu, view_menu, class_="pair"),
        _render_unused_control(state.file.fitting.control, draft.settings),
        _render_advanced_settings(form),
        render_rule_list(session),
        panel.render(),
        render_hint(labels.RULES_HELP),
    ]
    figures = _render_live_figures(panel, (state.file.digest, draft.excluded_wells, condition))
    if status:
        result = results.render_result(session, status, "Fit", labels.FIT_TERMS)
    else:
        result = render_placeholder("No fit yet", "Press Fit. It needs no starting values.")
    tab, tabs = controls.render_tabs(session, _TABS)
    try_panel = tags.div(figures, hidden=tab != "try", id="try-panel")
    result_panel = tags.div(result, hidden=tab != "result", id="result-panel")
    return widgets.render_panes(sidebar, tabs, try_panel, result_panel, wide=True)


@lru_cache(8)
def _build_samples(experiment: Experiment, excluded: tuple[Well, ...], condition: str) -> Samples:
    wells = [Wells(*well) for well in excluded if well[0] == condition]
    included = experiment.only([condition]).without(wells)
    return Observations(included, Settings()).conditions[condition]


def _set_model(session: Session, name: str) -> None:
    previous = session.state.file
    session.commit_file("the change of model", previous.set_model(name))
    if dropped := sorted(previous.rules.parameters - session.state.file.rules.parameters):
        names, title = format_truncated_list(dropped), find_model(previous.fitting.model).title
        text = f"The rules for {names} do not apply to this model. They are kept for {title}."
        session.show_notice(text)


def _render_unused_control(control: str, settings: Mapping[str, object]) -> TagChild:
    if not control or "control" in settings:
        return None
    missing = "intervals" if settings["intervals"] == "none" else "it and another condition ticked"
    return widgets.render_warning(f"Nothing will be compared with {control}. That needs {missing}.")


def _render_advanced_settings(form: Form) -> Tag:
    def clear_extra_settings() -> None:
        state = session.state.set_choice("fitting", "extra_settings", {})
        session.editor.commit("forgetting settings", state)

    session, entries = form.session, form.session.state.file.fitting.extra_settings
    extras = ", ".join(f"{name} = {value}" for name, value in entries.items())
    clear = render_button(session, "Forget", clear_extra_settings)
    starts = form.render_number("starts", "Random starts (optional)")
    return widgets.render_details(
        "more",
        "Noise model, intervals and search",
        form.render_select("noise", "How wells scatter", labels.NOISE_CHOICES),
        form.render_select("last_pooled", "The last generation holds later ones", _POOLING_CHOICES),
        form.render_checkbox("share_n0", "Share n0 where the time-0 wells are the same"),
        form.render_select("intervals", "95% intervals", labels.INTERVAL_CHOICES),
        tags.div(starts, form.render_number("seed", "Random seed"), class_="pair"),
        extras and render_hint(f"From your settings file: {extras}. ", clear),
    )


def _render_live_figures(panel: ParameterPanel, inputs: object) -> Tag:
    """Return the figures, refetched when `inputs` or the model change. Sliders only update them."""
    session, model, samples, initial_values = (
        panel.session,
        panel.model,
        panel.samples,
        panel.values,
    )

    def render_figures() -> TagChild:
        if not samples.mean.any():
            return render_hint("Every count of this condition is zero.")
        section = Section(
            samples.condition, live_figures.plot_values(model, samples, initial_values)
        )
        hint = render_hint(labels.SLIDERS_HELP)
        return hint, widgets.render_error(None), widgets.render_sections(section)

    def encode_updates(query: Mapping[str, str]) -> bytes:
        values = msgspec.json.decode(query["values"], type=dict[str, float])
        figures = live_figures.plot_values(model, samples, values)
        return msgspec.json.encode(list(map(live_figures.extract_update, figures)))

    fragment = session.defer_fragment("live", (inputs, model.name), render_figures)
    return tags.div(fragment, data_curves=session.register_resource("curves", encode_updates))
