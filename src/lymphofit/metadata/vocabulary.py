"""The known headings of columns, and the known names of controls, groups and channels."""

import re
from typing import Literal

type SheetRole = Literal["", "undivided", "unlabelled"]
type ControlKind = Literal["untreated", "reference", "unstimulated"]


def split_words(spellings: str) -> tuple[str, ...]:
    return tuple(spellings.split())


# Headings, as `normalise_heading` returns them. If a table has several, the first is used.
GENERATION = split_words(
    "generation generations gen division divisions div generationnumber divisionnumber genno divno"
)
GROUP = (*GENERATION, "group", "population")
COUNT = split_words(
    "count counts cellcount cellcounts countcells cellnumber cellnumbers numberofcells cells "
    "livecells ncells live viablecells livecellcount livecellnumber livecount viablecount "
    "viablecellcount absolutecount absolutecellcount absolutenumber absolutecellnumber abscount "
    "cellconc cellconcentration cellularity"
)
MELTED_GROUP = split_words("variable name key gate")  # as `melt` and `pivot_longer` name it
MELTED_COUNT = split_words("value mean average n number events")  # only beside a group column
FRACTION_WORDS = split_words("fraction frac percent percentage pct freq frequency proportion share")
REPLICATE = split_words(
    "replicate replicates rep replicatenumber replicateno replicateid repno technicalreplicate "
    "techrep repeat duplicate triplicate"
)
WELL = split_words("well wellid wellname wellposition tube tubeid tubename")
CONDITION = split_words("condition conditions conditionname cond")
FACTORS = split_words("genotype strain celltype treatment stimulus stimulation drug")
SAMPLE = split_words("sample samplename samplenames sampleid")
EVENT_FILE = split_words("file filename files fcs fcsfile path")  # in a sample sheet
SOURCE_FILE = split_words("file files filename fcsfile workbook")  # in a design table
STAIN = split_words("stain staining")
TOTAL_CELLS = split_words("totalcells totalcellnumber totalcellcount")
VOLUME = ("volume_ul", "volume µl", "sample volume ul", "sample volume µl")  # the unit is required
BEADS_ADDED = split_words(
    "beadsadded addedbeads beadsperwell beadswell beadspertube beadspersample beadsin beadinput "
    "inputbeads beadsspiked totalbeads"
)
BEADS_COUNTED = split_words(
    "beadscounted countedbeads beadevents beadsacquired acquiredbeads beadsrecovered "
    "beadscollected beadcount beadscount countbeads countingbeads beadnumber countbright beads"
)
MULTIPLIER = split_words(
    "df multiplier multiplicationfactor correctionfactor scalefactor scalingfactor passagefactor"
)
BIOLOGICAL_REPLICATE = split_words("biologicalreplicate biologicalrepeat biorep")
EXCLUDE = split_words("exclude excluded exclusion excl omit omitted discard skip ignore")
INCLUDE = split_words("include included use keep")
COUNT_UNIT = "count_unit"

# Single words within a heading, as `split_heading` returns them.
ANIMAL_WORDS = {"mouse", "mice", "animal", "rat"}
PERSON_WORDS = {"donor", "patient", "subject", "participant", "individual"}
EXPERIMENT_WORDS = {"experiment", "expt", "exp"}
BATCH_WORDS = EXPERIMENT_WORDS | {"day", "date", "batch", "run", "plate"}
FACTOR_WORDS = {*FACTORS, "condition", "group", "dose", "conc", "concentration", "medium"}
FACTOR_WORDS |= {"cytokine", "inhibitor", "subset", "disease"}
MEASURE_WORDS = {*FRACTION_WORDS, "bead", "beads", "viability", "viable", "volume", "events"}
MEASURE_WORDS |= {"cells", "count", "mfi", "gmfi", "mean", "median", "index", "sd", "sem", "cv"}

# Names of conditions, as `normalise_word` returns them.
# These lack a treatment, but may lack the stimulus too, or control just one of several treatments.
AMBIGUOUS_CONTROLS = {"medium", "media", "mock", "pbs", "nil"}
_CONTROLS: dict[ControlKind, set[str]] = {
    "untreated": AMBIGUOUS_CONTROLS
    | {"control", "ctrl", "ctl", "untreated", "vehicle", "veh", "dmso", "none", "nodrug"},
    "reference": {"wt", "wildtype", "controls"},
    "unstimulated": {"us", "resting"},
}
_UNSTIMULATED = re.compile(r"(?:un|(?<![a-z])(?:un|no[nt]?).?)stim(?:ulated)?", re.IGNORECASE)
_UNSTAINED = re.compile(
    r"compensation controls|unstained|unlabell?ed|(?<![a-z])no[ _-]?(stain|dye|ctv|cfse)", re.I
)
_GROUP_NAMES = {*_CONTROLS["reference"], "ko", "het", "healthy"}
# Before a number, as in `KO 2` or `Donor 3`, these label an experimental unit, not a dose.
GROUP_PREFIXES = _GROUP_NAMES | {"hc", "hd", "patient", "pt", "p", "young", "old"}
UNIT_COLUMNS_BY_PREFIX = {"donor": "donor", "d": "donor", "subject": "donor", "mouse": "mouse"}
UNIT_COLUMNS_BY_PREFIX |= {"m": "mouse"} | dict.fromkeys(EXPERIMENT_WORDS, "experiment")

# Names of channels and of gates.
DYE_NAME = re.compile(r"ctv|cfse|cty|ctfr|cpd|cell.?trace|proliferation", re.IGNORECASE)
VIABILITY_NAME = re.compile(r"\bpi\b|7.?aad|live.?dead|\bl/d\b|zombie|viability|sytox", re.I)
CELL_GATE_NAME = re.compile(r"^(live|viable|single)", re.IGNORECASE)

# Values of a boolean column, in lower case.
TRUE_VALUES, FALSE_VALUES = {"yes", "true"}, {"no", "false"}


def normalise_word(word: str) -> str:
    """Remove letter case and inner punctuation: `IL-2` is `il2`, and `No drug` is `nodrug`."""
    return re.sub(r"(?<=\w)[-.'_\s]+(?=\w)", "", word.strip().casefold())


def classify_control(name: str) -> ControlKind | None:
    """Return the kind of control that the whole of `name` denotes, or None.

    An "untreated" culture is stimulated, and has dose 0 of every treatment. A "reference" is the
    level of a factor with which the other levels are compared, such as `WT`. An "unstimulated"
    culture lacks the stimulus too, so it is no control for a treatment.
    """
    key = normalise_word(name)
    if _UNSTIMULATED.fullmatch(key):
        return "unstimulated"
    return next((kind for kind, names in _CONTROLS.items() if key in names), None)


def is_condition_name(name: str) -> bool:
    """Return whether `name` is a control or a group, such as `KO`, and cannot be a type of cell."""
    key = normalise_word(name)
    return key in _GROUP_NAMES or (key not in ("resting", "none") and bool(classify_control(key)))


def has_unstimulated_label(text: str) -> bool:
    """Return whether `text` contains `unstim` or a variant. `US` and `resting` are too vague."""
    return bool(_UNSTIMULATED.search(text))


def has_unstained_label(text: str) -> bool:
    """Return whether `text` names an unstained or a compensation control."""
    return bool(_UNSTAINED.search(text))


def parse_sheet_role(role: str) -> SheetRole | None:
    """Return the role that the normalised `role` denotes: "" for a sample, None if unknown."""
    if has_unstained_label(role):
        return "unlabelled"
    if role in ("undivided", "undividedcontrol") or classify_control(role) == "unstimulated":
        return "undivided"
    return "" if role in ("", "sample", "stim", "stimulated", "test") else None
