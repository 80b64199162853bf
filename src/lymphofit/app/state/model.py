"""Every file and choice of the user. These records are also the schema of saved work."""
# ruff: noqa: RUF012  # msgspec copies empty defaults

import posixpath
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from msgspec import Meta, ValidationError, convert, field, json, structs

from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.rules import ModelRules
from lymphofit.counts import Experiment, Wells
from lymphofit.errors import InputError, format_validation_error
from lymphofit.gating import Gates
from lymphofit.project.file_store import FileStore
from lymphofit.project.records import InputFingerprint, Record
from lymphofit.response import DEFAULT_COMPARISON_MODELS, DEFAULT_MODEL, find_model

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]  # of a file in the `FileStore`
Well = tuple[str, float, str]
WELL_COLUMNS = ["condition", "time", "replicate"]
Pooling = Literal["auto", "yes", "no"]
POOLING_VALUES: dict[Pooling, bool | None] = {"auto": None, "yes": True, "no": False}
Section = Literal["fitting", "comparing", "gating", "counting", "peaks", "studying", "assaying"]


class FitChoices(Record, frozen=True):
    """`extra_settings` holds the entries of a settings file that have no control."""

    model: str = DEFAULT_MODEL
    noise: str = "3f"
    intervals: str = "default"
    control: str = ""
    starts: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0
    share_n0: bool = True
    last_pooled: Pooling = "auto"
    extra_settings: dict[str, Any] = field(name="others", default_factory=dict)


class CountFile(Record, frozen=True):
    """A file of counts, and the choices for its fit."""

    digest: Digest
    is_generated: bool = field(name="made", default=False)  # by the app: the user has no copy
    origin: InputFingerprint | None = None  # of the count of event files that produced it
    excluded_conditions: tuple[str, ...] = field(name="unticked", default=())
    excluded_wells: tuple[Well, ...] = field(name="left_out", default=())
    fitting: FitChoices = field(default_factory=FitChoices)
    rules_by_model: dict[str, ModelRules] = {}

    @property
    def rules(self) -> ModelRules:
        return self.rules_by_model.get(self.fitting.model, ModelRules())

    def set_rules(self, rules: ModelRules) -> CountFile:
        return self.replace(rules_by_model=self.rules_by_model | {self.fitting.model: rules})

    def set_model(self, name: str) -> CountFile:
        file = self.replace(fitting=self.fitting.replace(model=name))
        old, new = find_model(self.fitting.model), find_model(name)
        return file.set_rules(self.rules.transfer_to(file.rules, old, new))

    def include_conditions(self, names: Iterable[str], is_included: bool) -> CountFile:
        excluded = toggle_members(self.excluded_conditions, names, not is_included)
        return self.replace(excluded_conditions=excluded)

    def include_well(self, well: Well, is_included: bool) -> CountFile:
        excluded = toggle_members(self.excluded_wells, [well], not is_included)
        return self.replace(excluded_wells=excluded)

    def list_usable_conditions(self, experiment: Experiment) -> list[str]:
        """Return the included conditions of `experiment` that have an included well."""
        wells = set(list_wells(experiment)).difference(self.excluded_wells)
        usable = {condition for condition, _, _ in wells}.difference(self.excluded_conditions)
        return [name for name in experiment.conditions if name in usable]

    def drop_excluded_wells(self, experiment: Experiment) -> Experiment:
        wells = set(list_wells(experiment))
        return experiment.without(Wells(*well) for well in self.excluded_wells if well in wells)


class EventFile(Record, frozen=True):
    """One sample. The wells of a plate that is stored as one file have the same `file`."""

    file: str
    digest: Digest
    channels: dict[str, str]  # markers by detector, fluorescence channels first
    simulated: bool = False


class GateChoices(Record, frozen=True):
    gates: dict[str, Any] = {}  # the entries of a gates file
    gate: str = ""  # the gate of the cells; empty for all events
    viability: str = ""
    beads: bool = True  # whether to search for counting beads
    compensate: bool = True

    @property
    def parsed_gates(self) -> Gates | None:
        return _parse_gates(json.encode(self.gates)) if self.gates else None

    def set_gates(self, gates: Gates | None) -> GateChoices:
        """Store `gates` after a JSON round trip, so that reopened work compares equal."""
        return self.replace(gates=json.decode(json.encode(gates.to_dict())) if gates else {})


class CountChoices(Record, frozen=True):
    dye: str = ""
    bead_gate: str = ""
    whole_wells: bool = False
    insist: bool = False
    last_generation: Annotated[int, Meta(ge=1, le=100)] | None = None
    markers: tuple[str, ...] = ()
    subsets: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()  # this and `factor` name columns of the sample sheet
    factor: tuple[str, ...] = ()
    # Positions by dye and file, so that they persist while another dye is selected.
    generation0: dict[str, dict[str, float]] = {}
    generation0_alone: dict[str, dict[str, float]] = {}

    def get_overrides(self, files: Collection[str]) -> dict[str, dict[str, float]]:
        """Return this dye's generation-0 positions in `files`, by keyword of `count`."""
        keywords = "generation0", "generation0_alone"
        settings = {keyword: getattr(self, keyword).get(self.dye, {}) for keyword in keywords}
        return {
            keyword: {file: by_file[file] for file in by_file if file in files}
            for keyword, by_file in settings.items()
        }

    def set_override(self, file: str, position: float | None, alone: bool = False) -> CountChoices:
        """Set generation 0 of `file` to `position`, or remove its override if that is None."""

        def update_positions(by_dye: dict[str, dict[str, float]], applies: bool) -> dict[str, Any]:
            others = dict(by_dye.get(self.dye, {}))
            others.pop(file, None)
            return by_dye | {self.dye: others | ({file: position} if applies and position else {})}

        return self.replace(
            generation0=update_positions(self.generation0, not alone),
            generation0_alone=update_positions(self.generation0_alone, alone),
        )


class PeakChoices(Record, frozen=True):
    marker: str = ""  # empty for every fluorescence channel
    reference: str = ""
    excluded_files: tuple[str, ...] = field(name="unticked", default=())
    doses: dict[str, float] = {}  # by file


class CompareChoices(Record, frozen=True):
    mode: Literal["models", "timers"] = field(name="question", default="models")
    models: tuple[str, ...] = tuple(DEFAULT_COMPARISON_MODELS)
    noises: tuple[str, ...] = ("3f",)


class StudyChoices(Record, frozen=True):
    """The keywords of `study` that name columns and the control level, and the excluded files."""

    by: str = ""
    control: str = ""
    unit: str = ""
    within: str = ""
    dose: str = ""
    adjust: bool = True  # for days and batches
    excluded_files: tuple[str, ...] = field(name="unticked", default=())
    dose_control: str = ""
    paired: Pooling = "auto"
    ignore: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()


class AssayChoices(Record, frozen=True):
    """The keywords of `assay` for one source. Event files take the others from `CountChoices`."""

    by: str = ""  # at most one of `by` and `dose` is set
    dose: str = ""
    control: str = ""
    unit: str = ""
    within: str = ""
    paired: Pooling = "auto"
    adjust: bool = True  # for days and batches
    statistic: str = ""
    min_stimulation_index: Annotated[float, Meta(ge=1, le=1e9)] | None = None
    min_dye_low_percent: Annotated[float, Meta(ge=0, lt=100)] | None = None
    populations: tuple[str, ...] = ()
    dyes: dict[str, str] = {}  # by population; empty for the dye of `CountChoices`
    ignore: tuple[str, ...] = ()  # this and `factor` name columns of a `HarvestTable`
    factor: tuple[str, ...] = ()


class HarvestTable(Record, frozen=True):
    """A table of one harvest's generations, and the choices for its assay."""

    digest: Digest
    headings: tuple[str, ...] = ()  # other than those of generations
    design: CellGrid | None = None  # None while the table's own columns or names apply
    choices: AssayChoices = field(default_factory=AssayChoices)


class ProjectState(Record, frozen=True):
    """The whole editing state. Each editing method returns a new one."""

    name: str = ""
    counts: dict[str, CountFile] = {}
    active_name: str = field(name="open", default="")  # the file on Counts, Fit and Compare
    comparing: CompareChoices = field(default_factory=CompareChoices)
    design: CellGrid | None = None  # None while the drafted table applies
    studying: StudyChoices = field(default_factory=StudyChoices)
    events: dict[str, EventFile] = {}
    gating: GateChoices = field(default_factory=GateChoices)
    workspace: Digest | None = None  # its keywords contribute to `drafted_sheet`
    sheet: CellGrid | None = None  # None while `drafted_sheet` applies
    drafted_sheet: CellGrid = field(default_factory=CellGrid)
    counting: CountChoices = field(default_factory=CountChoices)
    peaks: PeakChoices = field(default_factory=PeakChoices)
    assaying: AssayChoices = field(default_factory=AssayChoices)  # for the event files
    tables: dict[str, HarvestTable] = {}
    active_table: str = ""  # the table on Assay; empty for the event files

    @property
    def table(self) -> HarvestTable:
        """The active table of a single harvest."""
        return self.tables[self.active_table]

    @property
    def file(self) -> CountFile:
        """The active file of counts."""
        return self.counts[self.active_name]

    @property
    def sample_sheet(self) -> CellGrid:
        return self.sheet or self.drafted_sheet

    @property
    def markers_by_detector(self) -> dict[str, str]:
        return {key: name for file in self.events.values() for key, name in file.channels.items()}

    @property
    def title(self) -> str:
        """`name`, or else the files' common directory, or else the common prefix of their names."""
        paths = [PurePosixPath(sample.file) for sample in self.events.values()]
        directory = posixpath.commonpath([str(path.parent) for path in paths] or [""])
        stems = [path.stem for path in paths or map(PurePosixPath, self.counts or self.tables)]
        prefix = posixpath.commonprefix(stems).strip(" -_.")
        return self.name or posixpath.basename(directory) or prefix or "experiment"

    def read_experiment(self, store: FileStore) -> Experiment:
        """Return the counts of the active file."""
        return store.read_experiment((self.active_name, self.file.digest))

    def get_choices(self, section: Section) -> Any:
        if section == "assaying" and self.active_table:
            return self.table.choices
        return self.file.fitting if section == "fitting" else getattr(self, section)

    def set_choice(self, section: Section, name: str, value: object) -> ProjectState:
        """Set field `name` of `section` to a control's `value`, after conversion and validation."""
        choices = self.get_choices(section)
        field_type = next(info.type for info in structs.fields(choices) if info.name == name)
        try:
            choices = choices.replace(**{name: convert(value, field_type, strict=False)})
        except ValidationError as error:
            cause = f"{value} cannot be used here."
            raise InputError(cause, format_validation_error(error)) from None
        if section == "fitting":
            return self.set_file(self.file.replace(fitting=choices))
        if section == "assaying" and self.active_table:
            return self.set_table(self.table.replace(choices=choices))
        return self.replace(**{section: choices})

    def set_table(self, table: HarvestTable) -> ProjectState:
        return self.replace(tables=self.tables | {self.active_table: table})

    def add_table(self, name: str, digest: str, headings: tuple[str, ...]) -> ProjectState:
        """Add and activate a table. A new version of `name` keeps the choices for the old one."""
        table = self.tables.get(name, HarvestTable(digest))
        table = table.replace(digest=digest, headings=headings)
        return self.replace(active_table=name).set_table(table)

    def remove_table(self, name: str) -> ProjectState:
        tables = {other: table for other, table in self.tables.items() if other != name}
        return self.replace(tables=tables)._resolve_active_table()

    def _resolve_active_table(self) -> ProjectState:
        """Activate the event files, or else the first table, if the active source is gone."""
        if self.active_table in self.tables:
            return self
        return self.replace(active_table="" if self.events else next(iter(self.tables), ""))

    def set_file(self, file: CountFile) -> ProjectState:
        return self.replace(counts=self.counts | {self.active_name: file})

    def add_counts(
        self,
        name: str,
        digest: str,
        generated: bool = False,
        origin: InputFingerprint | None = None,
    ) -> ProjectState:
        """Add and activate a file. A new version of `name` keeps the choices for the old one."""
        file = self.counts.get(name, CountFile(digest))
        file = file.replace(digest=digest, is_generated=generated, origin=origin)
        return self.replace(active_name=name).set_file(file)

    def remove_counts(self, name: str) -> ProjectState:
        counts = {other: file for other, file in self.counts.items() if other != name}
        active_name = self.active_name if self.active_name in counts else next(iter(counts), "")
        return self.replace(counts=counts, active_name=active_name).remove_table(name)

    def remove_events(self) -> ProjectState:
        """Remove the event files, and reset every choice that concerns them."""
        fields = "events", "gating", "workspace", "sheet", "drafted_sheet", "counting", "peaks"
        defaults = {name: getattr(ProjectState(), name) for name in (*fields, "assaying")}
        return self.replace(**defaults)._resolve_active_table()


@lru_cache(8)
def list_wells(experiment: Experiment) -> list[Well]:
    rows = experiment.counts[WELL_COLUMNS].drop_duplicates().itertuples(index=False)
    return [(condition, float(time), str(replicate)) for condition, time, replicate in rows]


def toggle_members[T](members: Iterable[T], changed: Iterable[T], present: bool) -> tuple[T, ...]:
    """Add or remove `changed`. The result is sorted, so it does not depend on the edit order."""
    updated = {*members, *changed} if present else set(members).difference(changed)
    return tuple(sorted(updated, key=repr))


@lru_cache(4)  # a workspace has thousands of gates, and every page reads them
def _parse_gates(encoded: bytes) -> Gates:
    return Gates(json.decode(encoded))
