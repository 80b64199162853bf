"""The log-likelihood as a plain function, for external samplers and optimisers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.analyses.fit.observation_flags import infer_observation_flags
from lymphofit.analyses.fit.run import Counts, Noise, build_plan, locate_error
from lymphofit.arrays import Floats
from lymphofit.errors import InputError, attach_error_path, format_truncated_list
from lymphofit.parameterisation import ParameterMap, Scale
from lymphofit.response import ResponseModel


class LogLikelihood:
    """The log-likelihood as a function of one vector of parameter values.

    At the estimates of `fit` it equals the `log_likelihood` of that fit. The measurement model's
    dispersion (κ, or the variance) is optimised for each vector, unless it is locked. The model's
    priors are not included.

    Parameters
    ----------
    counts, model, noise, **options
        As for `fit`.

    Attributes
    ----------
    names
        The entries of the vector. With several conditions, a parameter that they do not all share
        is named `parameter[condition]`, after the first condition that has it.
    bounds
        The lower and upper bound of each entry, as `[entry, 2]`.
    """

    def __init__(
        self,
        counts: Counts,
        model: str | ResponseModel | None = None,
        noise: Noise | None = None,
        **options: Any,
    ) -> None:
        plan = build_plan(counts, model, noise, **options)
        with attach_error_path(plan.source):
            self._plan = infer_observation_flags(plan)
            self._problems, failures = self._plan.build_problems()
            for name, error in failures.items():
                raise locate_error(error, name)

        self.names: list[str] = []
        bounds, condition_count = [], len(self._plan.observations.conditions)
        for problem in self._problems:
            mapping = problem.parameter_map
            for row, term in mapping.coefficient_indices:
                index = mapping.parameter_index[term]
                sharing_count = mapping.weight[:, term].sum() if mapping.region.shared[term] else 1
                name, first = problem.model.names[index], problem.conditions[row].condition
                self.names.append(f"{name}[{first}]" if sharing_count < condition_count else name)
                bounds.append((mapping.low[row, index], mapping.high[row, index]))
        self.bounds = np.array(bounds).reshape(-1, 2)

    def __call__(self, vector: ArrayLike) -> float:
        """Evaluate the log-likelihood.

        Parameters
        ----------
        vector
            The parameter values, in the order of `names`.

        Returns
        -------
        float
            The log-likelihood, or minus infinity outside `bounds`.
        """
        values = np.asarray(vector, float)
        if values.shape != (len(self.names),):
            cause = f"This vector has the shape {values.shape}."
            raise InputError(cause, f"Give {format_truncated_list(self.names)}.")
        if not np.all((self.bounds[:, 0] <= values) & (values <= self.bounds[:, 1])):
            return -np.inf
        ends = np.cumsum([problem.parameter_map.coefficient_count for problem in self._problems])
        fits = [
            problem.predict_samples(_build_point(problem.parameter_map, part))
            for problem, part in zip(self._problems, np.split(values, ends[:-1]), strict=True)
        ]
        return self._plan.compute_scores(fits, len(self.names)).log_likelihood


def _build_point(mapping: ParameterMap, values: Floats) -> Floats:
    """Return the point whose coefficients represent the parameter `values`."""
    indices = mapping.free_index[mapping.coefficient_indices[:, 1]]
    scale = Scale(mapping.scale.is_log[indices], mapping.scale.unit[indices])
    return mapping.build_point(scale.scale_values(values))
