"""The Fit page's row of controls for each parameter: its slider and its rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import log

from htmltools import Tag, TagChild, tags

from lymphofit.app import controls, live_figures
from lymphofit.app.controls import LINK, build_id, render_button
from lymphofit.app.session import Session
from lymphofit.app.state.model import toggle_members
from lymphofit.app.state.rules import GLOBAL_SCOPE, ModelRules, RuleKind
from lymphofit.errors import InputError
from lymphofit.measurement.samples import Samples
from lymphofit.project.result import StepResult
from lymphofit.response import Parameter, ResponseModel

# Each scope has its own menu, so that cycling through one cannot change the other's rule.
_GLOBAL_CHOICES = {"fit": "Fit", "bound": "Bound", "lock": "Lock"}
_CONDITION_CHOICES = {"unset": "Same here", "bound": "Bound here", "lock": "Lock here"}


@dataclass(frozen=True)
class ParameterPanel:
    """The rows for the condition of `samples`. `result` is the displayed fit."""

    session: Session
    model: ResponseModel
    samples: Samples
    result: StepResult | None
    has_several_conditions: bool

    @cached_property
    def values(self) -> dict[str, float]:
        """Each slider's value: its lock, or else a manual value, the estimate or a guess."""
        values, condition = live_figures.guess_values(self.model, self.samples), self._condition
        fit = self.result and self.result.value
        if fit and fit.model is self.model and condition in fit.conditions:
            values |= fit.values(condition)
        rounded = {name: _round_significant(value, 4) for name, value in values.items()}
        return rounded | self._manual_values | self._rules.resolve_locks(self.model, condition)

    def render(self) -> list[Tag]:
        locks = self._rules.resolve_locks(self.model, self._condition)
        inactive = self.model.find_inactive_parameters(locks)
        spans = live_figures.compute_slider_ranges(self.model, self.samples)
        return [
            self._render_row(parameter, spans[parameter.name], parameter.name in inactive)
            for parameter in self.model.parameters
        ]

    @property
    def _condition(self) -> str:
        return self.samples.condition

    @property
    def _rules(self) -> ModelRules:
        return self.session.state.file.rules

    @property
    def _manual_values(self) -> dict[str, float]:
        """The values that the user has set since the last fit."""
        key = self.session.state.active_name, self.model.name, self._condition, self.result
        return self.session.view.setdefault(key, {})

    def _render_row(self, parameter: Parameter, span: tuple[float, float], is_hidden: bool) -> Tag:
        name, condition, value = parameter.name, self._condition, self.values[parameter.name]
        has_menu = (
            self.has_several_conditions or self._rules.get_rule(condition, name).kind != "unset"
        )
        meaning = f" {parameter.meaning}{parameter.unit and f' ({parameter.unit})'}"
        position, set_value = _compute_position(value, span), partial(self._set_value, parameter)
        return tags.div(
            tags.div(tags.strong(name), meaning, self._render_share(name)),
            tags.input(type="range", min=0, max=1, step=0.002, value=position, aria_label=name),
            self._render_number(f"Value of {name}", value, set_value, name="value"),
            self._render_menu(name, GLOBAL_SCOPE, span),
            self._render_menu(name, condition, span) if has_menu else None,
            self._render_limits(parameter, GLOBAL_SCOPE),
            self._render_limits(parameter, condition),
            id=f"parameter-{name}",
            class_="parameter",
            hidden=is_hidden,
            data_name=name,
            data_span="{:g} {:g}".format(*span),
        )

    def _render_menu(self, name: str, scope: str, span: tuple[float, float]) -> Tag:
        def set_kind(kind: RuleKind) -> None:
            rule, global_rule = (self._rules.get_rule(key, name) for key in (scope, GLOBAL_SCOPE))
            default_bounds = _round_significant(span[0], 3), _round_significant(span[1], 3)
            is_overridden = scope == GLOBAL_SCOPE and self._find_lock_scope(name) == self._condition
            keeps_value = rule.value is not None and (
                is_overridden or name not in self._manual_values
            )
            value = rule.value if keeps_value else self.values[name]
            bounds = rule.bounds or global_rule.bounds or default_bounds
            _update_rule(self.session, scope, name, kind=kind, value=value, bounds=bounds)

        if scope == GLOBAL_SCOPE:
            choices, kind = _GLOBAL_CHOICES, self._rules.resolve_rule(self.model, scope, name).kind
        else:
            choices, kind = _CONDITION_CHOICES, self._rules.get_rule(scope, name).kind
        label = f"Rule for {name}{scope and ' here'}"
        id = build_id(label)
        return controls.render_menu(self.session, id, choices, kind, set_kind, aria_label=label)

    def _render_limits(self, parameter: Parameter, scope: str) -> TagChild:
        """Return inputs for the numbers of a rule that the slider's own input does not display."""
        name, rule = parameter.name, self._rules.get_rule(scope, parameter.name)
        prefix, suffix = ("Here", " here") if scope else ("Everywhere", "")

        def set_bound(index: int, value: float) -> None:
            bounds = list(self._rules.get_rule(scope, name).bounds or ())
            bounds[index] = value
            _update_rule(self.session, scope, name, bounds=tuple(bounds))

        if rule.kind == "bound" and rule.bounds:
            low, high = (
                self._render_number(
                    f"{side} bound of {name}{suffix}", value, partial(set_bound, index)
                )
                for index, (side, value) in enumerate(
                    zip(("Lower", "Upper"), rule.bounds, strict=True)
                )
            )
            return tags.div(f"{prefix}, fit between", low, "and", high, class_="numbers")
        if rule.kind == "lock" and self._find_lock_scope(name) != scope:
            set_lock = partial(self._set_lock, parameter, scope)
            field = self._render_number(f"Value of {name} elsewhere", rule.value, set_lock)
            return tags.div("Elsewhere, locked at", field, class_="numbers")
        return None

    def _render_share(self, name: str) -> TagChild:
        def set_shared(is_shared: bool) -> None:
            shared = toggle_members(self._rules.shared, [name], is_shared)
            _commit_rules(self.session, name, self._rules.replace(shared=shared))

        is_locked = self._rules.resolve_rule(self.model, GLOBAL_SCOPE, name).kind == "lock"
        if is_locked or not self.has_several_conditions:
            return None
        checked, label = name in self._rules.shared, f"Share {name}"
        id = build_id(label)
        return controls.render_checkbox(
            self.session, id, "Share", checked, set_shared, aria_label=label
        )

    def _render_number(
        self, label: str, value: float | None, handler: Callable[[float], None], **attrs: str
    ) -> Tag:
        def require_number(number: float | None) -> None:
            if number is None:
                raise InputError(f"{label} cannot be left empty.")
            handler(number)

        attrs["aria_label"] = label
        return controls.render_number(self.session, build_id(label), value, require_number, **attrs)

    def _set_value(self, parameter: Parameter, value: float) -> None:
        self._manual_values[parameter.name] = parameter.validate_value(value)
        if (scope := self._find_lock_scope(parameter.name)) is not None:
            self._set_lock(parameter, scope, value)

    def _set_lock(self, parameter: Parameter, scope: str, value: float) -> None:
        value = parameter.validate_value(value)
        _update_rule(self.session, scope, parameter.name, kind="lock", value=value)

    def _find_lock_scope(self, name: str) -> str | None:
        """Return the scope of the lock that applies to this condition, or None if it is free."""
        condition = self._condition
        if self._rules.resolve_rule(self.model, condition, name).kind != "lock":
            return None
        return condition if self._rules.get_rule(condition, name).kind == "lock" else GLOBAL_SCOPE


def render_rule_list(session: Session) -> Tag:
    """Return a list of all rules, including those of conditions that the panel does not display."""

    def render_item(scope: str, name: str, text: str) -> Tag:
        remove, id = (
            partial(_update_rule, session, scope, name, kind="unset"),
            build_id(scope, name),
        )
        link = render_button(session, "×", remove, LINK, id, aria_label=f"Remove: {text}")
        return tags.li(text, " ", link)

    rules = session.state.file.rules
    limits = [render_item(*limit) for limit in rules.describe_limits()]
    shared = [tags.li(f"{name} is shared") for name in rules.shared]
    return tags.ul(limits, shared, class_="hint rule-list")


def _update_rule(session: Session, scope: str, name: str, **changes: object) -> None:
    rules = session.state.file.rules
    rule = rules.get_rule(scope, name).replace(**changes)
    _commit_rules(session, name, rules.set_rule(scope, name, rule))


def _commit_rules(session: Session, name: str, rules: ModelRules) -> None:
    session.commit_file(f"the rule for {name}", session.state.file.set_rules(rules))


def _compute_position(value: float, span: tuple[float, float]) -> float:
    """Return a slider position from 0 to 1. As in the search, a positive `span` is logarithmic."""
    low, high = span
    return log(max(value, low) / low) / log(high / low) if low > 0 else (value - low) / (high - low)


def _round_significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
