"""The interface of a measurement model, which is all that other packages use of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import ClassVar

from lymphofit.arrays import Floats
from lymphofit.errors import InputError
from lymphofit.measurement.power_law import PowerLaw
from lymphofit.measurement.samples import Samples

# Expected counts as [row, sample] -> the residuals, and their derivatives by those counts.
type Residuals = Callable[[Floats], tuple[Floats, Floats]]
type FittedSamples = Sequence[tuple[Samples, Floats]]  # samples with their expected counts


@dataclass(frozen=True)
class NoiseModel(ABC):
    """The base class of measurement models: the likelihood of wells, given the expected counts.

    To define one, override `residuals` and `log_likelihood`, and pass the class as `noise`. Beyond
    the power law, a model may estimate one number from the fit: its dispersion.

    Attributes
    ----------
    law
        The power law, variance = α · mean^β, of the data.
    epsilon
        The variance at zero cells.
    cell
        The count that represents one cell.
    name, title
        The identifier in tables and the title in reports. Both default to the name of the class.
    """

    law: PowerLaw
    epsilon: float
    cell: float = 1.0

    name: ClassVar[str]
    title: ClassVar[str]
    dispersion_name: ClassVar[str | None] = None
    dispersion_per_fit: ClassVar[bool] = False  # rather than one for the whole run
    law_parameter_count: ClassVar[int] = 0  # how many of α and β it uses
    smooth: ClassVar[bool] = True  # the cost has no plateaus, so local refits converge
    # Whether a sample's residual is independent of the rest of its condition, so that conditions
    # can be stacked, which is faster. It is not inherited.
    by_sample: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.by_sample = vars(cls).get("by_sample", False)
        cls.name = vars(cls).get("name", cls.__name__)
        cls.title = vars(cls).get("title", cls.name)

    @abstractmethod
    def residuals(self, samples: Samples, dispersion: float) -> Residuals:
        """Build the function that the fit minimises.

        Parameters
        ----------
        samples
            The observed wells.
        dispersion
            The current dispersion; 1 for a model that estimates none.

        Returns
        -------
        callable
            Maps expected counts, as `[row, sample]`, to the residuals and their derivatives by
            those counts. The sum of squared residuals must fall exactly as the likelihood rises.
        """

    @abstractmethod
    def log_likelihood(self, samples: Samples, expected: Floats, dispersion: float) -> Floats:
        """Compute the log-likelihood of each sample.

        Parameters
        ----------
        samples
            The observed wells.
        expected
            The expected count of each sample.
        dispersion
            The current dispersion; 1 for a model that estimates none.

        Returns
        -------
        ndarray
            One value per sample.
        """

    def estimate_dispersion(self, fitted: FittedSamples) -> float:
        """Return the maximum-likelihood estimate of the dispersion."""
        return 1.0

    def validate_dispersion(self, value: float) -> float:
        if not 0 < value < inf:
            cause = f"{self.dispersion_name} cannot be {value:g}."
            raise InputError(cause, "Give a positive number.", code="measurement.bad_dispersion")
        return value

    def get_initial_dispersion(self, conditions: Sequence[Samples]) -> float:
        """Return the dispersion that the search assumes before there is a fit."""
        return 1.0

    def get_cost_unit(self, dispersion: float) -> float:
        """Return the increase in the sum of squared residuals that lowers 2 ln L by one."""
        return 1.0

    @property
    def scorer(self) -> NoiseModel:
        """The model that scores its fits: another, if its likelihood is of transformed counts."""
        return self

    def needs_reweighting(self, conditions: Sequence[Samples]) -> bool:
        """Return whether the optimum depends on the dispersion, so that both must be iterated."""
        return False
