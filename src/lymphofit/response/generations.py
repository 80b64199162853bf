"""The class of the built-in models, which predict live, quiescent and dead cells by generation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lymphofit.arrays import Floats, Group, Ints, select_generations
from lymphofit.errors import InputError
from lymphofit.response.components import DIE0, N0, Component
from lymphofit.response.model import DEAD, LIVE, QUIESCENT, STATES, Parameter, ResponseModel
from lymphofit.response.parameter_groups import ParameterGroup

_STATE_BY_GROUP = {"total": LIVE, "quiescent": QUIESCENT, "dead": DEAD}

# (values, times, last generation, state count) -> [row, state, time, generation, 1 + parameter]
type Kernel = Callable[[Floats, Floats, int, int], Floats]


@dataclass(frozen=True, repr=False)
class GenerationModel(ResponseModel):
    name: str
    title: str
    components: tuple[Component, ...]  # after n0, in the order of the kernel's columns
    kernel: Kernel
    start_count: int
    description: str
    response_parameter: str = "activated"
    extended_model: str | None = None

    is_lymphocyte_model = True

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        components = map(self._mark_inactive, self.components)
        return (N0, *(parameter for component in components for parameter in component.parameters))

    @cached_property
    def parameter_groups(self) -> tuple[ParameterGroup, ...]:
        return tuple(component.parameter_group for component in self.components)

    def predict_states(self, values: Floats, times: Floats, last_generation: int) -> Floats:
        return self.kernel(values[None], times, last_generation, len(STATES))[0, ..., 0]

    def predict_batch(
        self, values: Floats, times: Floats, groups: Sequence[Group], free: Ints
    ) -> Floats:
        if groups[-1] == len(groups) - 1:  # the common case: all generations and no named group
            return self.kernel(values, times, len(groups) - 1, 1)[:, 0]
        generations = select_generations(groups)
        states = [self._get_state(group) for group in groups if isinstance(group, str)]
        last_generation = max(generations, default=0)
        cells = self.kernel(values, times, last_generation, 1 + max(states, default=0))
        sums = [cells[:, state].sum(axis=2, keepdims=True) for state in states]
        return np.concatenate([cells[:, 0][:, :, generations], *sums], axis=2)

    def _mark_inactive(self, component: Component) -> Component:
        """Set `idle_at`: if no cell responds, only the death of undivided cells has an effect."""
        if component.parameter_group.name in (self.response_parameter, DIE0.parameter_group.name):
            return component
        return component.replace_fields(idle_at=(self.response_parameter, 0.0))

    def _get_state(self, group: str) -> int:
        if group not in _STATE_BY_GROUP:
            raise InputError(
                f"{self.title} does not predict the group {group!r}.",
                "It knows generations, total, quiescent and dead. Others need your own model. "
                "If these are conditions, give them in a column 'condition'.",
                code="response.unknown_group",
            )
        return _STATE_BY_GROUP[group]
