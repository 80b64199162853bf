"""The Compare page: rank models, or test which timers differ between conditions."""

from htmltools import TagChild, tags

from lymphofit.app import labels, results, widgets
from lymphofit.app.controls import Form
from lymphofit.app.pages import counts
from lymphofit.app.session import Session
from lymphofit.app.state.selection import draft_compare
from lymphofit.response import MODELS

_MODES = {"models": "Which model fits best?", "timers": "Which timers differ?"}
_INTRODUCTION = (
    "Each candidate is fitted to the same wells, and ranked by a score of misfit with a charge for "
    "every parameter (AICc or BIC). A lead of 10 is clear."
)


def render_page(session: Session) -> TagChild:
    if not (draft := draft_compare(session.state, session.store)):
        return counts.render_welcome(session)
    form = Form(session, "comparing")
    candidates = [
        form.render_checklist("models", "Models", labels.MODEL_CHOICES),
        form.render_checklist("noises", "How wells scatter", labels.NOISE_CHOICES),
    ]
    sidebar = [
        counts.render_file_menu(session) if len(session.state.counts) > 1 else None,
        form.render_select("mode", "Question", _MODES),
        candidates if draft.choices.mode == "models" else None,
        widgets.render_hint(
            "The wells, conditions and rules are those of the Counts and Fit pages."
        ),
        results.render_run_button(session, "Compare", draft_compare),
    ]
    if status := session.editor.get_status(draft):
        content = results.render_result(session, status, "Compare", labels.FIT_TERMS)
    else:
        models = MODELS.values()
        entries = [tags.p(tags.strong(f"{model.title}. "), model.description) for model in models]
        content = widgets.render_placeholder("Let the data choose", _INTRODUCTION, entries)
    return widgets.render_panes(sidebar, content)
