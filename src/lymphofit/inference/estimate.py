"""The estimates and uncertainty of one condition, in the parameters' own units."""

from dataclasses import dataclass
from typing import NamedTuple

from lymphofit.arrays import Bools, Floats
from lymphofit.measurement.error_model import ErrorModel

OK, LOCKED, AT_BOUND, UNIDENTIFIED = "ok", "locked", "at-bound", "unidentified"


class Interval(NamedTuple):
    """95% limits. A limit that the data do not set is open, and equals the bound."""

    lower: float
    upper: float
    lower_open: bool = False
    upper_open: bool = False

    @property
    def open_sides(self) -> str:
        if self.lower_open:
            return "both" if self.upper_open else "below"
        return "above" if self.upper_open else ""

    @property
    def ends_at_one(self) -> bool:
        """Whether the only open limit is an upper one of 1, which for a fraction is closed."""
        return self.open_sides == "above" and self.upper == 1


class CovarianceFactors(NamedTuple):
    """Low-rank factors of the covariance between one condition's estimates and another's."""

    fit_index: int  # equal for conditions that were fitted jointly
    sensitivity: Floats  # [parameter, shared coefficient]: R of `InverseCurvature.compute_factors`
    cross_term: Floats  # the same shape: its P
    common_loadings: Floats  # [parameter, source]: the shift by each source of the common error


@dataclass(frozen=True)
class Uncertainty:
    intervals: tuple[Interval, ...]  # by parameter
    has_rival: Bools  # a separate optimum fits as well with another value
    covariance: Floats
    factors: CovarianceFactors
    error_model: ErrorModel
    expected_sd: Floats  # by sample
    profiles: Floats | None  # [parameter, (value, cost increase / threshold), step]

    def compute_cross_covariance(self, other: Uncertainty) -> Floats:
        """Return `[parameter of self, parameter of other]`, for two conditions of one run."""
        if other is self:
            return self.covariance
        left, right = self.factors, other.factors
        covariance = left.common_loadings @ right.common_loadings.T
        if left.fit_index == right.fit_index:
            product = left.cross_term @ right.sensitivity.T
            covariance += product + left.sensitivity @ right.cross_term.T
        return covariance


@dataclass(frozen=True)
class Estimate:
    condition: str
    values: Floats  # every parameter of the model, in its order
    bounds: Floats  # [side, parameter]
    status: tuple[str, ...]
    expected: Floats  # by sample
    dispersion: float
    start_count: int
    agreed_count: int
    converged: bool
    uncertainty: Uncertainty | None
