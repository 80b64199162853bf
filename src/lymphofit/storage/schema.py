"""A saved fit, in the current format. Any change here needs a new version and a migration."""

from typing import Any

from msgspec import Struct

from lymphofit.files.tables import Omission
from lymphofit.storage.documents import Document

Array = list[Any]  # nested lists of numbers, with null for each one that is not finite
Columns = dict[str, list[int | float | str | None]]


class SavedExperiment(Struct):
    source: str | None
    notes: list[str]
    columns: Columns  # the tidy counts
    covariates: Columns = {}  # the unnamed column holds the conditions
    unmeasured: Columns = {}  # the design's rows that have no counts
    units: dict[str, str] = {}
    pooled: list[str] = []
    origins: dict[str, tuple[int, str]] = {}
    pooled_columns: tuple[str, ...] = ()
    omissions: tuple[Omission, ...] = ()


class SavedParameterDeclaration(Struct):
    """A parameter of a user's own model."""

    name: str
    bounds: tuple[float, float]
    unit: str
    meaning: str
    start: tuple[float, float] | None
    positive: bool
    fraction: bool
    founders: bool
    default: float | None
    idle_at: tuple[str, float] | None
    advice: str
    label: str = ""
    refinement: bool = False
    prior: tuple[float, float] | None = None  # centre and SD
    neutral: float | None = None
    possible: tuple[float, float] | None = None


class SavedPowerLaw(Struct):
    alpha_ols: float
    alpha_corrected: float
    beta: float
    samples_used: int


class SavedInterval(Struct):
    lower: float
    upper: float
    lower_open: bool
    upper_open: bool
    rival: bool


class SavedParameter(Struct):
    name: str
    estimate: float
    status: str
    bounds: tuple[float, float]
    interval: SavedInterval | None


class SavedCovarianceFactors(Struct):
    fit: int
    response: Array
    pull: Array
    common: Array


class SavedUncertainty(Struct):
    covariance: Array
    ties: SavedCovarianceFactors
    freedom: float
    kappa: float
    well_variance: float
    expected_sd: Array
    profiles: Array | None
    followed: float = 0.0


class SavedEstimate(Struct):
    condition: str
    parameters: list[SavedParameter]
    expected: Array  # by time, then group, for the samples that hold a count
    dispersion: float
    starts: int
    agreed: int
    converged: bool
    uncertainty: SavedUncertainty | None


class SavedFit(Document, kw_only=True):
    n: int
    k: int
    log_likelihood: float
    aicc: float | None
    bic: float
    scored_as: str
    seed: int
    settings: dict[str, Any]  # every option, under its documented name
    own_model: list[SavedParameterDeclaration] | None  # unless the response model is built in
    own_noise: str | None = None  # its title, unless the measurement model is built in
    power_law: SavedPowerLaw
    estimates: list[SavedEstimate]
    failures: dict[str, str]
    data: SavedExperiment
    found_pooled: bool | None = None  # whether the counts show a pooled last generation
    resting: tuple[str, ...] = ()  # the conditions in which no cell divides
