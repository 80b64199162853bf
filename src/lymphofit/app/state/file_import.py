"""Import of uploaded files into the project, as one undoable edit."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import get_args

from lymphofit.analyses.assay.tables import has_single_harvest
from lymphofit.analyses.fit.result import FitResult
from lymphofit.app.labels import format_app_label
from lymphofit.app.state import assays, sample_sheets, settings_import
from lymphofit.app.state.editor import ProjectEditor
from lymphofit.app.state.file_detection import FileKind, UploadedFile
from lymphofit.app.state.model import EventFile, ProjectState
from lymphofit.app.state.selection import draft_fit
from lymphofit.counts import label_pooled
from lymphofit.errors import InputError, attach_error_path, format_truncated_list
from lymphofit.files.spreadsheets import encode_csv
from lymphofit.metadata.vocabulary import DYE_NAME, VIABILITY_NAME
from lymphofit.project.file_store import FileStore
from lymphofit.project.result import StepResult, build_step_result

EXAMPLE_PREFIX = "simulated-"  # of the names of the examples' files of counts
# A project has one file of any other kind.
_REPEATABLE_KINDS = "counts", "harvest", "result", "events", "output"
_PREFERRED_NAME = re.compile("sample|sheet|design|gates|settings", re.I)


def import_uploads(
    editor: ProjectEditor, outcomes: Sequence[UploadedFile | InputError], simulated: bool = False
) -> FileImport:
    """Apply the `outcomes` of `read_uploads` to `editor`. `simulated` marks an example's files."""
    batch = FileImport(editor.state, editor.store, simulated)
    batch.errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
    batch.import_files([outcome for outcome in outcomes if isinstance(outcome, UploadedFile)])
    editor.commit("opening the example" if simulated else "the last drop", batch.state)
    editor.results += batch.results
    if batch.kinds == ["archive"]:
        editor.mark_saved()
    return batch


@dataclass
class FileImport:
    """The state after the files imported so far, with the messages and errors to display."""

    state: ProjectState
    store: FileStore
    simulated: bool
    kinds: list[FileKind] = field(default_factory=list)
    results: list[StepResult] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)

    def import_files(self, uploads: Sequence[UploadedFile]) -> None:
        """Pass the `uploads` of each kind to the method `_import_<kind>`."""
        if any(upload.kind in ("events", "gates", "sheet") for upload in uploads):
            self._isolate_example_events()
        for kind in get_args(FileKind):
            if not (files := [upload for upload in uploads if upload.kind == kind]):
                continue
            if kind not in _REPEATABLE_KINDS and len(files) > 1:
                files.sort(key=lambda file: not _PREFERRED_NAME.search(file.name))
                first, *others = files
                files, names = [first], format_truncated_list(file.name for file in others)
                self.messages.append(f"Not used, being of the same kind as {first.name}: {names}.")
            try:
                with attach_error_path(files[0].name):
                    getattr(self, f"_import_{kind.replace(' ', '_')}")(*files)
                self.kinds.append(kind)
            except InputError as error:
                self.errors.append(error)
        if {"events", "sheet"} & set(self.kinds):
            unlisted = sample_sheets.find_unlisted_event_files(self.state)
            self._report_names("The sample sheet has no row for {}.", unlisted)

    def _report_names(self, template: str, names: Sequence[str], max_count: int = 6) -> None:
        if names:
            self.messages.append(template.format(format_truncated_list(names, max_count)))

    def _isolate_example_events(self) -> None:
        """Prevent an example's events, gates and sample sheet from mixing with the user's."""
        if any(self.simulated or file.simulated for file in self.state.events.values()):
            self.state = self.state.remove_events()
            self.messages.append(
                "The earlier event files were put away, with their gates and sheet."
            )

    def _import_archive(self, upload: UploadedFile) -> None:
        suffix = " It replaces the work that was open." if self.state != ProjectState() else ""
        self.state, results = upload.content
        self.results += results
        self.messages.append(f"Opened {upload.name}.{suffix}")

    def _import_counts(self, *uploads: UploadedFile) -> None:
        state, previous, names = self.state, self.state.counts, [file.name for file in uploads]
        for upload in reversed(uploads):  # leaves the first one active
            state = state.add_counts(upload.name, upload.digest, self.simulated)
        counts = {name: state.counts[name] for name in [*previous, *names]}
        # An example and other files are not included in one study by default.
        isolated = [name for name in previous if self.simulated or name.startswith(EXAMPLE_PREFIX)]
        excluded = {*state.studying.excluded_files, *isolated}.difference(names)
        excluded_files = [name for name in counts if name in excluded]
        state = state.replace(counts=counts)
        self.state = state.set_choice("studying", "excluded_files", excluded_files)
        if added := [name for name in names if name not in previous]:
            self._report_names("Opened {} as counts.", added)
            self._report_names("Your work on {} is kept, under “File”.", list(previous), 3)
        updated = [name for name in names if name in previous]
        self._report_names("Read {} anew, and kept the choices made for it.", updated)
        for upload in reversed(uploads):
            if has_single_harvest(upload.content):
                self._add_table(upload)
            else:  # its earlier version may have had a single harvest
                self.state = self.state.remove_table(upload.name)

    def _import_harvest(self, *uploads: UploadedFile) -> None:
        for upload in reversed(uploads):  # leaves the first one active
            self.state = (
                self.state.remove_counts(upload.name)
                if upload.name in self.state.counts
                else self.state
            )
            self._add_table(upload)
        self._report_names("Opened {} as a single harvest.", [upload.name for upload in uploads])

    def _add_table(self, upload: UploadedFile) -> None:
        headings = assays.read_label_headings(self.store.link_file(upload.name, upload.digest))
        self.state = self.state.add_table(upload.name, upload.digest, headings)

    def _import_result(self, *uploads: UploadedFile) -> None:
        for upload in uploads:
            fit, store = upload.content, self.store
            if not isinstance(fit, FitResult):
                cause = "Only the result of a fit opens by itself."
                raise InputError(cause, "Drop the counts that it came from.", file=upload.name)
            name = f"{PurePosixPath(fit.experiment.source or upload.name).stem} (saved).csv"
            digest = store.add_bytes(encode_csv(label_pooled(fit.experiment.table)))
            state = self.state.add_counts(name, digest, generated=True)
            self.state = settings_import.apply_fit_settings(state, store, fit.settings)
            if draft := draft_fit(self.state, store):
                self.results.append(
                    build_step_result(draft.to_step(), store, format_app_label, fit)
                )
            self.messages.append(f"Opened the fit in {upload.name}, with its counts.")

    def _import_events(self, *uploads: UploadedFile) -> None:
        events = self.state.events
        added: dict[str, EventFile] = {}
        for upload in uploads:
            copies = {file.file for file in events.values() if file.digest == upload.digest}
            was_missing = copies and not upload.was_stored  # saved work names it by digest
            if was_missing or sample_sheets.match_file_names([upload.name], copies)[0] in copies:
                continue
            for name, file in upload.content.items():
                added[name] = file.replace(simulated=self.simulated)
        if added:
            state = _infer_channels(self.state.replace(events=events | added, active_table=""))
            self.state = sample_sheets.redraft_sheet(state, self.store)
            replaced = [name for name in added if name in events]
            self._report_names("These differ from the files they replace: {}.", replaced)
        self._report_names("Took the events of {}.", [upload.name for upload in uploads], 3)

    def _import_gates(self, upload: UploadedFile) -> None:
        suffix = " in place of the earlier ones" if self.state.gating.gates else ""
        self.state = settings_import.apply_gates(self.state, upload.content)
        if upload.name.lower().endswith(".wsp"):
            state = self.state.replace(workspace=upload.digest)
            self.state = sample_sheets.redraft_sheet(state, self.store)
        self.messages.append(f"Took the gates of {upload.name}{suffix}.")

    def _import_sheet(self, upload: UploadedFile) -> None:
        def resolve_path(name: str) -> str:
            """Resolve `name` against the sample sheet's directory, if that gives an upload."""
            path = posixpath.normpath(posixpath.join(posixpath.dirname(upload.name), name))
            return path if path in self.state.events else name

        suffix = " in place of the earlier one" if self.state.sheet else ""
        paths = map(resolve_path, upload.content.get_column("file"))
        self.state = self.state.replace(sheet=upload.content.set_column("file", paths))
        self.messages.append(f"Took {upload.name} as the sample sheet{suffix}.")

    def _import_design(self, upload: UploadedFile) -> None:
        suffix = " in place of the earlier one" if self.state.design else ""
        state, conditions = self.state, set(upload.content.get_column("condition"))
        name = state.active_table
        if name and conditions.intersection(assays.list_conditions(name, state.table, self.store)):
            self.state = state.set_table(state.table.replace(design=upload.content))
            if name not in state.counts:  # no study can use this design table
                self.kinds.append("harvest")
                self.messages.append(f"Took {upload.name} as the design table of {name}.")
                return
        self.state = self.state.replace(design=upload.content)
        self.messages.append(f"Took {upload.name} as the design table{suffix}.")

    def _import_fit_settings(self, upload: UploadedFile) -> None:
        if not self.state.active_name:
            raise InputError(
                "These are the settings of a fit.", "Drop its counts first, or with it."
            )
        self.state = settings_import.apply_fit_entries(self.state, self.store, upload.content)
        self.messages.append(f"Applied the settings in {upload.name} to {self.state.active_name}.")

    def _import_count_settings(self, upload: UploadedFile) -> None:
        self.state = settings_import.apply_count_settings(self.state, *upload.content)
        self.messages.append(f"Applied the settings in {upload.name} to the count.")

    def _import_output(self, *uploads: UploadedFile) -> None:
        self._report_names("Passed over earlier results: {}.", [file.name for file in uploads], 3)


def _infer_channels(state: ProjectState) -> ProjectState:
    """Choose the dye and the viability stain from the channel names, unless already chosen."""
    markers = state.markers_by_detector

    def find_detector(pattern: re.Pattern[str]) -> str:
        return next((key for key, marker in markers.items() if pattern.search(marker or key)), "")

    only_detector = next(iter(markers)) if len(markers) == 1 else ""
    dye = state.counting.dye or find_detector(DYE_NAME) or only_detector
    viability = state.gating.viability or find_detector(VIABILITY_NAME)
    return state.set_choice("counting", "dye", dye).set_choice("gating", "viability", viability)
