"""The current state, its undo history, and every result computed so far."""

from dataclasses import dataclass

from lymphofit.app.state.drafts import StepDraft
from lymphofit.app.state.model import ProjectState
from lymphofit.app.state.selection import draft_count, iterate_drafts
from lymphofit.errors import InputError
from lymphofit.project.file_store import FileStore
from lymphofit.project.result import StepResult


@dataclass(frozen=True)
class ResultStatus:
    """The result to display, and the names of the inputs that have changed since it was run."""

    result: StepResult
    changes: tuple[str, ...]

    @property
    def is_current(self) -> bool:
        return not self.changes


@dataclass(frozen=True)
class UndoEntry:
    """The description of an edit, and the state that undoing or redoing it restores."""

    description: str
    state: ProjectState


class ProjectEditor:
    """Assigning to `state` amends the last edit, so that one undo reverts both."""

    def __init__(self, store: FileStore) -> None:
        self.store = store
        self.state = ProjectState()
        self.results: list[StepResult] = []  # oldest first
        self.undo_stack: list[UndoEntry] = []
        self.redo_stack: list[UndoEntry] = []
        self.mark_saved()

    def commit(self, description: str, state: ProjectState) -> None:
        """Make `state` current as one undoable edit."""
        if state != self.state:
            self.undo_stack.append(UndoEntry(description, self.state))
            self.state, self.redo_stack = state, []

    def undo(self) -> str:
        """Revert the last edit, and return its description."""
        return self._restore_state(self.undo_stack, self.redo_stack)

    def redo(self) -> str:
        """Repeat the last undone edit, and return its description."""
        return self._restore_state(self.redo_stack, self.undo_stack)

    def get_status(self, draft: StepDraft | None) -> ResultStatus | None:
        """Return the result of `draft`, or else the latest of its kind for any of its files."""
        if draft is None:
            return None
        target = draft.fingerprint
        related = [result for result in self.results[::-1] if result.fingerprint.is_related(target)]
        if not related:
            return None
        result = next((result for result in related if result.fingerprint == target), related[0])
        upstream_changes = self.list_upstream_changes(target.file_names)
        return ResultStatus(result, result.fingerprint.list_changes(target) + upstream_changes)

    def get_current_result(self, draft: StepDraft | None) -> StepResult | None:
        status = self.get_status(draft)
        return status.result if status and status.is_current else None

    def list_upstream_changes(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Return the inputs of the count that have changed since it produced the files `names`."""
        files = (self.state.counts.get(name) for name in names)
        origins = [file.origin for file in files if file and file.origin]
        if not (origins and (draft := draft_count(self.state, self.store))):
            return ()
        current = draft.fingerprint
        related = filter(current.is_related, origins)
        return tuple(dict.fromkeys(name for old in related for name in old.list_changes(current)))

    def send_counts(self) -> None:
        """Add the current count's table as a file of counts, or update that file."""
        if not (result := self.get_current_result(draft_count(self.state, self.store))):
            raise InputError("These counts are out of date.", "Count the generations again.")
        table = result.files.get("counts.csv") or result.files["fractions.csv"]
        name, digest = f"{result.name}.csv", self.store.add_bytes(table)
        state = self.state.add_counts(name, digest, generated=True, origin=result.fingerprint)
        state.read_experiment(self.store)  # raises if the table cannot be fitted
        self.commit("sending the counts", state)

    @property
    def snapshot(self) -> tuple[ProjectState, list[StepResult]]:
        """The content of saved work: the state, and each result that a page displays."""
        statuses = map(self.get_status, iterate_drafts(self.state, self.store))
        return self.state, [status.result for status in statuses if status]

    def mark_saved(self) -> None:
        self._saved_snapshot = self.snapshot

    @property
    def has_unsaved_changes(self) -> bool:
        state, results = self._saved_snapshot
        return state != self.state or results != self.snapshot[1]

    def _restore_state(self, source: list[UndoEntry], target: list[UndoEntry]) -> str:
        entry = source.pop()
        target.append(UndoEntry(entry.description, self.state))
        self.state = entry.state
        return entry.description
