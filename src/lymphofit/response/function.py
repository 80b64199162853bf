"""A user's plain function as a response model."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lymphofit.arrays import Floats, Group, Ints, select_generations
from lymphofit.errors import InputError, build_unknown_name_error
from lymphofit.response.model import Parameter, ResponseModel

type Function = Callable[..., Mapping[Group, ArrayLike]]
_RELATIVE_STEP = 1e-7  # of finite differences: about the root of machine epsilon


@dataclass(frozen=True, repr=False)
class FunctionModel(ResponseModel):
    name: str
    title: str
    parameters: tuple[Parameter, ...]
    function: Function
    start_count: int = 32

    def predict_batch(
        self, values: Floats, times: Floats, groups: Sequence[Group], free: Ints
    ) -> Floats:
        cells = np.zeros((len(values), times.size, len(groups), 1 + len(self.parameters)))
        for row, vector in zip(cells, values, strict=True):
            row[..., 0] = self._call_function(vector, times, groups)
            for index in free:
                low, high = self.parameters[index].bounds
                step = _RELATIVE_STEP * (abs(vector[index]) if low > 0 else high - low)
                shifted = vector.copy()
                shifted[index] += step if vector[index] + step <= high else -step
                change = self._call_function(shifted, times, groups) - row[..., 0]
                row[..., 1 + index] = change / (shifted[index] - vector[index])
        return cells

    def __getstate__(self) -> dict[str, Any]:
        # Pickle looks a function up by its name, which the decorator has bound to this model.
        owner = getattr(sys.modules.get(self.function.__module__), self.name, None)
        if isinstance(owner, FunctionModel) and owner.function is self.function:
            self.function.__qualname__ = f"{self.name}.function"
        return self.__dict__

    def _call_function(self, vector: Floats, times: Floats, groups: Sequence[Group]) -> Floats:
        with np.errstate(all="ignore"):  # the optimiser rejects steps that overflow
            output = self.function(times.copy(), **dict(zip(self.names, vector, strict=True)))
        if not isinstance(output, Mapping):
            cause = f"The model {self.name} returned a {type(output).__name__}."
            remedy = "Return a dictionary from each group to its counts."
            raise InputError(cause, remedy, code="response.output_not_mapping")
        generations = {g: cells for g, cells in output.items() if not isinstance(g, str)}
        last = max(select_generations(groups), default=None)
        counts = np.zeros((times.size, len(groups)))
        for index, group in enumerate(groups):
            if group == "total" and generations and group not in output:
                terms = list(generations.values())
            elif group not in output:
                kind = f"group in the model {self.name} called"
                raise build_unknown_name_error(kind, group, output)
            elif group == last:
                terms = [cells for g, cells in generations.items() if g >= last]
            else:
                terms = [output[group]]
            for term in terms:
                if np.shape(term) not in ((), times.shape):
                    sizes = f"{np.size(term)} counts for {times.size} times"
                    cause = f"The model {self.name} gave {sizes}."
                    remedy = "Return one count per time in each group."
                    raise InputError(cause, remedy, code="response.output_length")
                counts[:, index] += np.asarray(term)
        return counts


def response_model(*parameters: Parameter) -> Callable[[Function], FunctionModel]:
    """Turn `function(times, **parameters) -> {group: expected counts}` into a response model.

    Generations beyond the data's last are pooled into it, and `total` defaults to their sum.
    Derivatives are taken by finite differences.

    Parameters
    ----------
    *parameters
        One declaration for each keyword argument of the function.

    Returns
    -------
    callable
        A decorator. The model that it returns keeps the function as `.function`.
    """

    def build_model(function: Function) -> FunctionModel:
        return FunctionModel(function.__name__, function.__name__, parameters, function)

    return build_model
