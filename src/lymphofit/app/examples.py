"""A simulated example for each page, imported in the same way as uploads."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from htmltools import Tag, tags

import lymphofit as lf
from lymphofit.analyses.simulate.assays import ASSAY_EXAMPLES
from lymphofit.analyses.simulate.examples import simulate_example
from lymphofit.app.controls import LINK, render_button
from lymphofit.app.session import Session
from lymphofit.app.state.file_import import EXAMPLE_PREFIX
from lymphofit.app.uploads import start_import
from lymphofit.counts import label_pooled
from lymphofit.files.spreadsheets import encode_csv

_EVENTS_PER_WELL = 5_000
_TIME_COURSE_QUERY = "condition == 'Control'"


def render_example_button(session: Session, page: str) -> Tag:
    return _render_button(session, page, page, "Try a simulated example")


def render_assay_examples(session: Session) -> Tag:
    names = "suppression", "recall"
    suppression, recall = (_render_button(session, "Assay", name, name) for name in names)
    return tags.div("Try a simulated example: ", suppression, " or ", recall, class_="examples")


def _render_button(session: Session, page: str, name: str, label: str) -> Tag:
    """Return the button that opens `page` with the example `name`."""

    def apply_study_choices() -> None:
        if (choices := _STUDY_CHOICES.get(page)) is not None:
            if session.state.design:
                session.show_notice("Your design table was put away.", undoable=True)
            studying = session.state.studying.replace(**choices)
            session.editor.state = session.state.replace(design=None, studying=studying)

    def open_example() -> None:
        session.open_page(page)
        start_import(session, _GENERATORS[name], simulated=True, on_done=apply_study_choices)

    return render_button(session, label, open_example, LINK, f"example-{name}")


def _simulate_counts(name: str) -> dict[str, bytes]:
    return {f"{EXAMPLE_PREFIX}{name}.csv": encode_csv(label_pooled(simulate_example(name).table))}


def _simulate_wells(query: str, *omitted: str) -> dict[str, bytes]:
    files = lf.raw_experiment(lf.example_counts().query(query), most_events=_EVENTS_PER_WELL)
    return {f"simulated/{name}": content for name, content in files.items() if name not in omitted}


def _simulate_assay(name: str) -> dict[str, bytes]:
    files = ASSAY_EXAMPLES[name].simulate_files()
    return {f"simulated-{name}/{file}": content for file, content in files.items()}


def _simulate_tube() -> dict[str, bytes]:
    """Simulate responders and resting cells, whose separation is blurred by total protein."""
    rng, cell_count = np.random.default_rng(0), 30_000
    total = rng.lognormal(np.log(2000), 0.55, cell_count)
    active_fraction = rng.lognormal(np.where(rng.random(cell_count) < 0.45, -0.6, -2.2), 0.25)
    table = pd.DataFrame({"phospho-protein": total * active_fraction, "total protein": total})
    return {"simulated-tube.csv": encode_csv(table.round(2))}


_GENERATORS: dict[str, Callable[[], dict[str, bytes]]] = {
    "Gates": partial(_simulate_wells, _TIME_COURSE_QUERY, "gates.toml"),
    "Generations": partial(_simulate_wells, _TIME_COURSE_QUERY),
    "suppression": partial(_simulate_assay, "suppression"),
    "recall": partial(_simulate_assay, "recall"),
    "Peaks": _simulate_tube,
    "Counts": partial(_simulate_counts, "counts"),
    "Groups": partial(_simulate_counts, "donors"),
    "Doses": partial(_simulate_counts, "doses"),
    "Combinations": partial(_simulate_counts, "drugs"),
}
_STUDY_CHOICES: dict[str, dict[str, str]] = {
    "Groups": {"by": "group", "control": "healthy", "unit": "donor", "within": ""},
    "Doses": {"dose": "drug", "unit": ""},
    "Combinations": {},
}
