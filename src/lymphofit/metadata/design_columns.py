"""The columns of a design table: labels, treatments, experimental units and batches."""

from collections.abc import Callable

import pandas as pd

from lymphofit.errors import InputError, format_name
from lymphofit.files.tables import normalise_heading, split_heading
from lymphofit.metadata.column_roles import infer_column_role
from lymphofit.metadata.covariates import ALLELES, BASE_CONDITION, FILE, join_factors
from lymphofit.metadata.doses import Doses, parse_doses
from lymphofit.metadata.vocabulary import ANIMAL_WORDS, BATCH_WORDS, PERSON_WORDS, REPLICATE, WELL

_COUNTABLE_NOUNS = BATCH_WORDS - {"exp", "expt"}
_COUNTABLE_NOUNS |= {"donor", "patient", "subject", "animal", "rat", "culture", FILE}
_COUNTABLE_NOUNS |= {"litter", "cage", "site", "week", "participant"}
_QUANTITY_WORDS = {"dose", "conc", "concentration", "amount", "ratio", "dilution"}


def normalise_labels(column: pd.Series) -> pd.Series:
    """Return `column` as text, with "" where missing.

    Labels that differ only in letter case or spacing take the spelling that occurs first.
    """
    spellings: dict[str, str] = {}

    def normalise_cell(cell: object) -> str:
        text = "" if pd.isna(cell) else " ".join(format_name(cell).split())
        return text if ALLELES.fullmatch(text) else spellings.setdefault(text.casefold(), text)

    return pd.Series([*map(normalise_cell, column)], column.index, object, name=column.name)


def join_labels(table: pd.DataFrame) -> pd.Series:
    """Return one label for each row of `table`. A number is prefixed with its column's heading."""
    parts = [
        normalise_labels(column).map(lambda text, heading=heading: text and f"{heading} {text}")
        if column.dtype.kind == "f"
        else normalise_labels(column)
        for heading, column in table.items()
    ]
    labels = list(map(join_factors, zip(*parts, strict=True))) if parts else ""
    return pd.Series(labels, table.index, object)


def select_varying_columns(covariates: pd.DataFrame, *excluded: str | None) -> pd.DataFrame:
    """Return the columns of `covariates` that differ between conditions, other than `excluded`."""
    columns = covariates.drop(columns=[BASE_CONDITION, *filter(None, excluded)], errors="ignore")
    return columns.loc[:, columns.nunique(dropna=False) > 1]


def is_batch_heading(heading: str) -> bool:
    return heading == FILE or not BATCH_WORDS.isdisjoint(split_heading(heading))


def is_unit_heading(heading: str) -> bool:
    """Return whether `heading` names units, as `PBMC donor` does and `donor age` does not."""
    role = infer_column_role(heading)
    nouns = [word for word in split_heading(heading) if word not in ("id", "no", "number", "code")]
    has_unit_noun = not (ANIMAL_WORDS | PERSON_WORDS).isdisjoint(nouns[-1:])
    return role == "unit" or (role is None and has_unit_noun and "of" not in nouns)


def is_factor_heading(heading: str) -> bool:
    return infer_column_role(heading) == "factor"


def is_treatment_heading(heading: str) -> bool:
    """Return whether `heading` names a factor more specific than `group`."""
    return is_factor_heading(heading) and "group" not in split_heading(heading)


def is_generic_dose_heading(heading: str) -> bool:
    """Return whether `heading` ends in a quantity, as `dose` and `Treg ratio` do."""
    return not _QUANTITY_WORDS.isdisjoint(split_heading(heading)[-1:])


def is_remark_heading(heading: str) -> bool:
    return infer_column_role(heading) == "remark"


def is_replicate_heading(heading: str) -> bool:
    """Return whether `heading` numbers technical replicates or wells."""
    key = normalise_heading(heading)
    is_numbering = key in (*REPLICATE, *WELL, "row", "col", "column", "position", "index")
    return is_numbering or ("replicate" in split_heading(heading) and not is_unit_heading(heading))


def is_replication_heading(heading: str) -> bool:
    """Return whether `heading` names a batch, an experimental unit or a replicate."""
    return is_batch_heading(heading) or is_unit_heading(heading) or is_replicate_heading(heading)


def find_treatments(
    covariates: pd.DataFrame, is_excluded: Callable[[str], bool] = is_replication_heading
) -> dict[str, Doses]:
    """Return the dose columns of `covariates` that are zero in some rows and positive in others."""
    treatments = {}
    for heading, column in covariates.items():
        if is_excluded(heading):
            continue
        try:
            doses = parse_doses(column)
        except InputError:
            if normalise_labels(column).str.fullmatch(r"0( .*)?").any():
                raise  # a column that contains 0 is meant as a treatment
            continue
        amounts = doses.amounts.fillna(0)
        if (amounts == 0).any() and (amounts > 0).any():
            treatments[heading] = doses
    return treatments


def is_bare_replication_heading(heading: str) -> bool:
    """Like `is_replication_heading`, but False for `plate-bound aCD3` or a drug `D`."""
    words = set(split_heading(heading)) - {FILE, *BATCH_WORDS, *REPLICATE, *WELL}
    is_bare = words <= {"id", "no", "nr", "number", "technical"}
    return (is_bare and is_replication_heading(heading)) or is_unit_heading(heading)


def pluralise_heading(heading: str) -> str:
    """Return the plural of the countable noun in `heading`, or "units" if it has none."""
    words = split_heading(heading)
    if "mouse" in words or "mice" in words:
        return "mice"
    noun = next((word for word in words if word in _COUNTABLE_NOUNS), "unit")
    return f"{noun}es" if noun == "batch" else f"{noun}s"
