"""One browser tab: its editor, its view state and its running jobs.

A page is a function of the session. It registers each control's handler with `bind` as it renders
the control, and is rendered again after every action. No control holds a value of its own, so none
can disagree with the state.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from htmltools import Tag, TagAttrs, TagChild, TagList

from lymphofit.app.jobs import Handler, Job, Task, format_error
from lymphofit.app.labels import format_app_label
from lymphofit.app.state.drafts import StepDraft
from lymphofit.app.state.editor import ProjectEditor
from lymphofit.app.state.model import CountFile, ProjectState
from lymphofit.parallel import Progress
from lymphofit.project.file_store import FileStore
from lymphofit.project.records import hash_values
from lymphofit.project.result import StepResult, run_step

type Resource = Callable[[Mapping[str, str]], bytes]  # from a request's query to the response body


@dataclass(frozen=True)
class Notice:
    """The outcome of the last action, displayed until the next one."""

    text: str
    is_error: bool = False
    undoable: bool = False


class Session:
    def __init__(self, store: FileStore, route: str) -> None:
        self.editor, self.store = ProjectEditor(store), store
        self.page = "Start"
        self.view: dict[Any, Any] = {}  # the displayed tab, condition or file: not saved or undone
        self.notices: list[Notice] = []
        self.jobs: dict[str, Job] = {}
        self.upload_count = 0
        self.resources: dict[str, Resource] = {}
        self._handlers: dict[str, Handler] = {}
        self._route = route

    @property
    def state(self) -> ProjectState:
        return self.editor.state

    def bind(self, id: str, handler: Handler) -> TagAttrs:
        """Return the attributes of a control that calls `handler` with its value."""
        self._handlers[id] = handler
        return {"id": id, "data-action": True}

    def commit_file(self, description: str, file: CountFile) -> None:
        """Replace the active file of counts, as the edit `description`."""
        self.editor.commit(description, self.state.set_file(file))

    def make_view_handler(self, key: Any) -> Handler:
        return lambda value: self.view.update({key: value})

    def open_page(self, page: str) -> None:
        self.page = page

    def dispatch_action(self, id: str, value: Any) -> None:
        self.notices = []
        with self._report_errors():
            self._handlers[id](value)

    def show_notice(self, text: str, undoable: bool = False) -> None:
        self.notices.append(Notice(text, undoable=undoable))

    def show_error(self, text: str) -> None:
        self.notices.append(Notice(text, is_error=True))

    def start_job(self, id: str, stage: str, task: Task, on_done: Handler) -> None:
        """Run `task` in a thread, cancelling any job with the same `id`."""
        self.cancel_job(id)
        self.jobs[id] = Job(stage, task, on_done)

    def run_draft(self, draft: StepDraft, on_done: Callable[[StepResult], object]) -> None:
        def compute_result(progress: Progress) -> StepResult:
            return run_step(draft.to_step(), self.store, format_app_label, progress)

        draft.validate()
        self.store.require_files(draft.digests)
        id = hash_values(draft.kind, draft.name)
        self.start_job(id, draft.progress_label, compute_result, on_done)

    def cancel_job(self, id: str) -> None:
        if job := self.jobs.pop(id, None):
            job.is_cancelled = True

    def collect_jobs(self) -> bool:
        """Call `on_done` of each finished job, and return whether there was any."""
        finished = [id for id, job in self.jobs.items() if job.future.done()]
        for job in [self.jobs.pop(id) for id in finished]:
            with self._report_errors():
                job.on_done(job.future.result())
        return bool(finished)

    def register_resource(self, name: str, resource: Resource, **query: str) -> str:
        """Return the URL of `resource`, which is called in a thread for each request."""
        self.resources[name] = resource
        return f"{self._route}&{urlencode({'name': name} | query)}"

    def defer_fragment(self, id: str, inputs: object, render: Callable[[], TagChild]) -> Tag:
        """Return a placeholder for slow content without controls, refetched if `inputs` change."""
        version = hash_values(inputs)
        url = self.register_resource(id, lambda _: str(TagList(render())).encode(), version=version)
        return Tag("page-fragment", id=id, src=url, data_self_rendered=True)

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        """Display an exception as a notice. Shiny would end the session, and lose its state."""
        try:
            yield
        except Exception as error:
            self.show_error(format_error(error))
