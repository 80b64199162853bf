"""The part of the editing state on which one result depends, and its conversion to a `Step`.

Every page view builds drafts, so they are cheap and may be incomplete. A subclass's fields are
hashed under their encoded names, which saved work stores and the out-of-date notice displays:
changing a name or the form of a value makes saved results reopen as out of date.
"""

from pathlib import PurePosixPath
from typing import Any, ClassVar

from msgspec import field, structs

from lymphofit.analyses.count.settings import CountSettings
from lymphofit.analyses.fit.settings import Settings, read_settings
from lymphofit.app.state.grid import CellGrid
from lymphofit.app.state.model import CompareChoices, EventFile, Well
from lymphofit.counts import Wells
from lymphofit.errors import InputError, format_name, format_truncated_list
from lymphofit.gating import Gates
from lymphofit.project.records import InputFingerprint, Record, hash_values
from lymphofit.project.step import Step, prefix_file_name

ANALYSES_BY_KIND = {"groups": "study", "doses": "study"} | {
    name: name for name in ("combine", "fit", "compare", "count", "modes", "gate", "assay")
}
# The keywords of `study` that each kind of draft requires, with their descriptions.
_REQUIRED_KEYWORDS = {
    "groups": {"by": "the column that names the groups", "control": "the control group"},
    "doses": {"dose": "the column of doses"},
}
# The name of the file that is generated for each keyword.
_GENERATED_NAMES = {"config": "settings.toml", "design": "design.csv", "gates": "gates.toml"}


class StepDraft(Record, frozen=True, kw_only=True):
    """The fields of this base class affect no number, so they are not hashed."""

    progress_label: ClassVar[str]

    kind: str
    name: str
    bundled_files: tuple[str, ...]

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each source file, by name."""
        raise NotImplementedError

    @property
    def fingerprint(self) -> InputFingerprint:
        entries = zip(self.__struct_encode_fields__, structs.astuple(self), strict=True)
        unhashed = StepDraft.__struct_fields__
        hashes = {key: hash_values(value) for key, value in entries if key not in unhashed}
        return InputFingerprint(self.kind, tuple(sorted(self.digests)), hashes)

    def validate(self) -> None:
        """Raise an `InputError` that names the app's controls if the draft is incomplete."""

    def to_step(self) -> Step:
        inputs, files = self._build_inputs()
        settings = {
            key: value for key, value in self._build_settings().items() if value is not None
        }
        for keyword, file_name in _GENERATED_NAMES.items():
            if keyword in settings:
                name = prefix_file_name(self.name, file_name)
                files[name], settings[keyword] = settings[keyword], PurePosixPath(name)
        return Step(
            name=self.name,
            analysis=ANALYSES_BY_KIND[self.kind],
            inputs=inputs,
            settings=settings,
            digests=self.digests,
            generated_files=files,
            bundled_files=self.bundled_files,
            fingerprint=self.fingerprint,
        )

    def _build_inputs(self) -> tuple[tuple[str, ...], dict[str, bytes]]:
        """Return the names of the input files, and the content of any that is generated."""
        return tuple(self.digests), {}

    def _build_settings(self) -> dict[str, Any]:
        """Return the analysis's keywords, with None for a default and bytes for a file."""
        raise NotImplementedError


class FitDraft(StepDraft, frozen=True, kw_only=True):
    progress_label = "Fitting"

    counts: dict[str, str]
    conditions: tuple[str, ...] | None  # None for all
    excluded_wells: tuple[Well, ...] = field(name="wells")
    rules: dict[str, Any]
    settings: dict[str, Any]

    @property
    def digests(self) -> dict[str, str]:
        return self.counts

    @property
    def config(self) -> Settings:
        exclude = [Wells(*well) for well in self.excluded_wells]
        selection = {"condition": self.conditions, "exclude": exclude}
        return read_settings(None, **self.settings | self.rules | selection)

    def validate(self) -> None:
        if self.conditions == ():
            raise InputError("No condition is left to fit.", "Tick one on the Counts page.")

    def _build_settings(self) -> dict[str, Any]:
        return {"config": self.config.toml().encode()}


class CompareDraft(FitDraft, frozen=True, kw_only=True):
    progress_label = "Comparing"

    choices: CompareChoices = field(name="question")

    def validate(self) -> None:
        super().validate()
        if not (self.choices.models and self.choices.noises):
            raise InputError("Tick at least one model and one noise model.")

    def _build_settings(self) -> dict[str, Any]:
        candidates = {"models": self.choices.models, "noises": self.choices.noises}
        sharing = "auto" if self.choices.mode == "timers" else None
        return super()._build_settings() | candidates | {"sharing": sharing}


class DesignDraft(FitDraft, frozen=True, kw_only=True):
    """A study of groups or doses, or a prediction of combinations."""

    design_table: CellGrid
    keywords: dict[str, Any] = field(name="question")  # "adjust" is present only as "none"

    def validate(self) -> None:
        super().validate()
        required = _REQUIRED_KEYWORDS.get(self.kind, {})
        if missing := [text for keyword, text in required.items() if not self.keywords[keyword]]:
            raise InputError(f"First choose {' and '.join(missing)}.")

    def _build_settings(self) -> dict[str, Any]:
        keywords = {key: None if value == "" else value for key, value in self.keywords.items()}
        keywords["adjust"] = [] if "adjust" in keywords else None
        return super()._build_settings() | {"design": self.design_table.to_csv()} | keywords


class GateDraft(StepDraft, frozen=True, kw_only=True):
    progress_label = "Gating"

    files: dict[str, EventFile]
    gates: dict[str, Any]
    compensation: bool

    @property
    def digests(self) -> dict[str, str]:
        return {sample.file: sample.digest for sample in self.files.values()}

    def validate(self) -> None:
        if not self.files:
            raise InputError("No event file is chosen.")

    def _build_inputs(self) -> tuple[tuple[str, ...], dict[str, bytes]]:
        return tuple(self.files), {}

    def _build_settings(self) -> dict[str, Any]:
        gates = Gates(self.gates).to_toml() if self.gates else None
        return {"gates": gates, "compensate": None if self.compensation else False}


class SuggestionDraft(GateDraft, frozen=True, kw_only=True):
    progress_label = "Suggesting gates"

    viability: str
    beads: bool

    def _build_settings(self) -> dict[str, Any]:
        options = {"viability": self.viability or None, "beads": None if self.beads else False}
        return super()._build_settings() | options


class ModesDraft(GateDraft, frozen=True, kw_only=True):
    progress_label = "Checking"

    gate: str
    marker: str
    reference: str
    doses: dict[str, float]

    def _build_settings(self) -> dict[str, Any]:
        names = {"gate": self.gate, "channels": self.marker, "ratio_to": self.reference}
        settings = super()._build_settings() | {key: name or None for key, name in names.items()}
        if self.doses:
            rows = tuple((file, format_name(dose)) for file, dose in self.doses.items())
            settings |= {"design": CellGrid(("file", "dose"), rows).to_csv(), "dose": "dose"}
        return settings


class CountDraft(GateDraft, frozen=True, kw_only=True):
    progress_label = "Counting"

    sample_sheet: CellGrid
    settings: dict[str, Any]
    overrides: dict[str, dict[str, float]] = field(name="generation_0")

    def validate(self) -> None:
        # The app reads only uploads, never another path that a sample sheet names.
        names = filter(None, self.sample_sheet.get_column("file"))
        if unknown := format_truncated_list(repr(name) for name in names if name not in self.files):
            cause = f"The sample sheet names {unknown}, which is not among your files."
            raise InputError(cause, "Drop each, or correct or remove its row.")
        if not self.settings["dye"]:
            raise InputError("Choose the channel of the division dye, such as CTV or CFSE.")
        super().validate()

    def _build_inputs(self) -> tuple[tuple[str, ...], dict[str, bytes]]:
        name = prefix_file_name(self.name, "samples.csv")
        return (name,), {name: self.sample_sheet.to_csv()}

    def _build_settings(self) -> dict[str, Any]:
        gating = {"gates": self.gates or None, "compensate": self.compensation}
        overrides = {keyword: by_file or None for keyword, by_file in self.overrides.items()}
        settings = CountSettings().apply_overrides(**self.settings, **overrides, **gating)
        return {"config": settings.toml()}


class EventAssayDraft(CountDraft, frozen=True, kw_only=True):
    progress_label = "Analysing"

    populations: dict[str, Any]  # the keywords `gate`, `dye` and `viability`
    keywords: dict[str, Any] = field(name="comparison")

    def _build_settings(self) -> dict[str, Any]:
        return super()._build_settings() | self.populations | self.keywords


class TableAssayDraft(StepDraft, frozen=True, kw_only=True):
    progress_label = "Analysing"

    counts: dict[str, str]
    included_wells: bytes | None = field(name="wells")  # replaces the table, unless None
    design_table: CellGrid | None
    keywords: dict[str, Any] = field(name="comparison")

    @property
    def digests(self) -> dict[str, str]:
        return self.counts

    def _build_inputs(self) -> tuple[tuple[str, ...], dict[str, bytes]]:
        if self.included_wells is None:
            return super()._build_inputs()
        name = prefix_file_name(self.name, "included-wells.csv")
        return (name,), {name: self.included_wells}

    def _build_settings(self) -> dict[str, Any]:
        return {"design": self.design_table and self.design_table.to_csv()} | self.keywords
