"""Invariants of the editing state under random sequences of actions."""

import json
import re
import tomllib
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import lymphofit as lf
from lymphofit.app import layout
from lymphofit.app.session import Session
from lymphofit.app.state import selection
from lymphofit.app.state.archive import encode_archive
from lymphofit.app.state.drafts import ANALYSES_BY_KIND
from lymphofit.app.state.editor import ProjectEditor
from lymphofit.app.state.rules import GLOBAL_SCOPE, Rule
from lymphofit.app.state.selection import draft_count, draft_fit, iterate_drafts
from lymphofit.errors import InputError
from lymphofit.project.file_store import FileStore
from lymphofit.project.result import StepResult
from tests.app.editing import import_files

COUNTS = lf.example_counts().query("time in (0, 40, 64) and replicate < 3")
CONDITIONS = list(COUNTS["condition"].unique())
WELLS = [
    (name, time, replicate) for name in CONDITIONS for time in (0.0, 40.0) for replicate in "12"
]
RAW_FILES = lf.raw_experiment(
    COUNTS.query("condition == 'Control' and replicate == 1"), most_events=300
)
FCS_NAMES = [name for name in RAW_FILES if name.endswith(".fcs")]
PAGES = [page for group in layout.PAGE_GROUPS for page in group]
DRAFT_BUILDERS = [
    *(draft_fit, selection.draft_compare, selection.draft_gate, selection.draft_modes, draft_count),
    *(partial(selection.draft_study, kind) for kind in ("groups", "doses", "combine")),
]
CONTROL_PATTERN = re.compile(
    r"<(select|input|button)([^>]*data-action[^>]*)>(.*?)(?=</select|<input|<button|<select|$)",
    re.S,
)

counts_files = st.builds(
    lambda name, factor: {
        name: COUNTS.assign(count=COUNTS["count"] * factor).to_csv(index=False).encode()
    },
    st.sampled_from(["a.csv", "b.csv"]),
    st.sampled_from([1, 2]),
)
other_files = st.sampled_from(
    [
        {FCS_NAMES[0]: RAW_FILES[FCS_NAMES[0]]},
        {FCS_NAMES[0]: RAW_FILES[FCS_NAMES[1]]},  # different content under an existing name
        {name: RAW_FILES[name] for name in FCS_NAMES},
        {"samples.csv": RAW_FILES["samples.csv"]},
        {"gates.toml": RAW_FILES["gates.toml"]},
        {"design.csv": b"condition,group\nControl,x\nLonger life,y\n"},
        {"notes.pdf": b"%PDF"},
        {"broken.csv": b"time,generation,count\n24,0,-5\n"},
    ]
)


@dataclass
class ExpectedChoices:
    """The choices made for one file, recorded independently of the state."""

    excluded_conditions: set = field(default_factory=set)
    excluded_wells: set = field(default_factory=set)
    locks: dict = field(default_factory=dict)  # by scope
    control: str = ""


def serialise_step(draft):
    """Encode everything that the command of `draft` reads, except the generated files' names."""
    try:
        step = draft.to_step()
    except InputError as error:
        return json.dumps([str(error), draft.digests], sort_keys=True).encode()
    files = [
        tomllib.loads(content.decode()) if name.endswith(".toml") else content.hex()
        for name, content in step.generated_files.items()
    ]
    arguments = sorted(argument.removeprefix(step.name) for argument in step.build_command())
    return json.dumps([arguments, files, step.digests], sort_keys=True).encode()


def summarise_statuses(editor):
    statuses = map(editor.get_status, iterate_drafts(editor.state, editor.store))
    return [status and (status.result.files["step"], status.changes) for status in statuses]


class EditingMachine(RuleBasedStateMachine):
    """No analysis runs: a result's file "step" holds what the analysis would have received."""

    def __init__(self):
        super().__init__()
        self.directory = TemporaryDirectory()
        self.session = Session(FileStore(Path(self.directory.name)), "route?")
        self.session.start_job = lambda *_: None
        self.editor, self.store = self.session.editor, self.session.store
        self.running, self.finished = [], []
        self.expected = {}  # by file name
        self.history = [(self.state, {})]  # an entry for each state that undo must reach

    def teardown(self):
        self.directory.cleanup()

    @property
    def state(self):
        return self.editor.state

    @property
    def active_choices(self):
        return self.expected.get(self.state.active_name, ExpectedChoices())

    def has_counts(self):
        return bool(self.state.active_name)

    def record_state(self):
        if self.state == self.history[-1][0]:
            self.history.pop()
        self.history.append((self.state, deepcopy(self.expected)))

    def commit_file(self, file):
        self.session.commit_file("", file)
        self.record_state()

    def render_page(self):
        html = str(layout.render_page(self.session))
        assert "This page cannot be shown" not in html
        return html

    @initialize(files=counts_files, has_events=st.booleans())
    def load_project(self, files, has_events):
        self.upload_files(files | (RAW_FILES if has_events else {}))
        for build_draft in DRAFT_BUILDERS:
            self.start_step(build_draft, finishes=True)

    @rule(files=counts_files | other_files)
    def upload_files(self, files):
        previous = self.state.counts.keys()
        batch = import_files(self.editor, files)
        assert batch.messages or batch.errors
        assert previous <= self.state.counts.keys()
        self.expected |= {name: ExpectedChoices() for name in self.state.counts.keys() - previous}
        self.record_state()

    @precondition(has_counts)
    @rule(name=st.sampled_from(CONDITIONS), is_included=st.booleans())
    def include_condition(self, name, is_included):
        excluded = self.active_choices.excluded_conditions
        (excluded.discard if is_included else excluded.add)(name)
        self.commit_file(self.state.file.include_conditions([name], is_included))

    @precondition(has_counts)
    @rule(well=st.sampled_from(WELLS), is_included=st.booleans())
    def include_well(self, well, is_included):
        excluded = self.active_choices.excluded_wells
        (excluded.discard if is_included else excluded.add)(well)
        self.commit_file(self.state.file.include_well(well, is_included))

    @precondition(has_counts)
    @rule(scope=st.sampled_from([GLOBAL_SCOPE, *CONDITIONS]), value=st.sampled_from([30.0, 40.0]))
    def lock_parameter(self, scope, value):
        file = self.state.file
        if "div0_median" in lf.response.MODELS[file.fitting.model].names:
            self.active_choices.locks[scope] = value
            rules = file.rules.set_rule(scope, "div0_median", Rule("lock", value))
            self.commit_file(file.set_rules(rules))

    @precondition(has_counts)
    @rule(model=st.sampled_from(["cyton2-plus", "cyton2", "cyton"]))
    def set_model(self, model):
        self.commit_file(self.state.file.set_model(model))

    @precondition(has_counts)
    @rule(name=st.sampled_from(CONDITIONS))
    def set_control(self, name):
        self.active_choices.control = name
        self.commit_file(self.state.set_choice("fitting", "control", name).file)

    @rule(page=st.sampled_from(PAGES), data=st.data())
    def use_random_control(self, page, data):
        """Any action must leave the page renderable, and be at most one undoable edit."""
        self.session.open_page(page)
        if not (controls := CONTROL_PATTERN.findall(self.render_page())):
            return
        tag, attributes, content = data.draw(st.sampled_from(controls))
        options = list(map(unescape, re.findall(r'<option value="([^"]*)"', content)))
        inputs = [True, False] if "checkbox" in attributes else ["", "-1", "3", "2.5"]
        values = {"select": options, "input": inputs, "button": [None]}[tag]
        previous, id = self.state.counts, re.search(r'\bid="([^"]+)"', attributes)[1]
        self.session.dispatch_action(id, data.draw(st.sampled_from(values)))
        assert not [notice for notice in self.session.notices if "itself failed" in notice.text]
        for name in list(self.expected):
            if self.state.counts.get(name) != previous.get(name):
                del self.expected[name]  # the effect of an arbitrary control is not modelled
        self.record_state()
        self.render_page()

    @rule(build_draft=st.sampled_from(DRAFT_BUILDERS), finishes=st.booleans())
    def start_step(self, build_draft, finishes):
        if draft := build_draft(self.state, self.store):
            files = {"step": serialise_step(draft), "report.html": b""}
            files["counts.csv"] = files["fractions.csv"] = COUNTS.to_csv(index=False).encode()
            self.running.append(StepResult(draft.fingerprint, draft.name, "", {}, files))
            if finishes:
                self.finish_step()
                assert self.editor.get_status(draft).result is self.finished[-1]

    @precondition(lambda self: self.running)
    @rule()
    def finish_step(self):
        """The step's inputs may have changed since it started."""
        self.finished.append(self.running.pop())
        self.editor.results.append(self.finished[-1])

    @rule(count_first=st.booleans())
    def send_counts(self, count_first):
        if count_first:
            self.start_step(draft_count, finishes=True)
        draft = draft_count(self.state, self.store)
        try:
            self.editor.send_counts()
        except InputError:
            return
        assert self.editor.get_status(draft).result.files["step"] == serialise_step(draft)
        self.record_state()
        self.start_step(draft_fit, finishes=True)

    @precondition(lambda self: len(self.history) > 1)
    @rule(redo=st.booleans())
    def undo_edit(self, redo):
        self.editor.undo()
        assert self.state == self.history[-2][0]
        if redo:
            self.editor.redo()
        else:
            self.history.pop()
            self.expected = deepcopy(self.history[-1][1])

    @rule()
    def save_and_reopen(self):
        archive = encode_archive(*self.editor.snapshot, self.store)
        with TemporaryDirectory() as directory:
            reopened = ProjectEditor(FileStore(Path(directory)))
            # `compare` has no saved form, so only the files of each result are restored.
            with patch.dict(ANALYSES_BY_KIND, dict.fromkeys(ANALYSES_BY_KIND, "compare")):
                assert not import_files(reopened, {"x.lymphofit": archive}).errors
            assert reopened.state == self.state
            assert summarise_statuses(reopened) == summarise_statuses(self.editor)

    @invariant()
    def check_current_results_match_their_inputs(self):
        for draft in iterate_drafts(self.state, self.store):
            if result := self.editor.get_current_result(draft):
                assert result.files["step"] == serialise_step(draft)

    @invariant()
    def check_current_fits_of_sent_counts_match_the_count_inputs(self):
        count = draft_count(self.state, self.store)
        for name, file in self.state.counts.items():
            fit = draft_fit(self.state.replace(active_name=name), self.store)
            if self.editor.get_current_result(fit) and file.origin and count:
                sent = next(result for result in self.finished if result.fingerprint == file.origin)
                is_unrelated = set(file.origin.file_names).isdisjoint(count.digests)
                assert is_unrelated or sent.files["step"] == serialise_step(count)

    @invariant()
    def check_history_and_results_are_retained(self):
        states = [entry.state for entry in self.editor.undo_stack]
        assert [*states, self.state] == [state for state, _ in self.history]
        assert self.editor.results == self.finished

    @invariant()
    def check_choices_reach_the_settings_file(self):
        for name, choices in self.expected.items():
            if not (
                included := [key for key in CONDITIONS if key not in choices.excluded_conditions]
            ):
                continue
            step = draft_fit(self.state.replace(active_name=name), self.store).to_step()
            (toml,) = step.generated_files.values()
            settings = tomllib.loads(toml.decode())
            assert (settings["condition"] or CONDITIONS) == included
            assert {tuple(well.values()) for well in settings["exclude"]} == choices.excluded_wells
            has_control = choices.control in included and len(included) > 1
            assert settings.get("control") == (choices.control if has_control else None)
            for condition in included:
                locks = settings["lock"] | settings["per_condition"].get(condition, {}).get(
                    "lock", {}
                )
                expected = choices.locks.get(condition, choices.locks.get(GLOBAL_SCOPE))
                assert locks.get("div0_median") == expected


TestEditing = EditingMachine.TestCase
TestEditing.settings = settings(max_examples=25, stateful_step_count=40, phases=[Phase.generate])
