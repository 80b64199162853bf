"""Which parameters are fitted, bounded, locked or shared, in all conditions or in one."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal

from msgspec import field

from lymphofit.errors import find_name
from lymphofit.project.records import Record
from lymphofit.response import ResponseModel

RuleKind = Literal["fit", "bound", "lock", "unset"]
GLOBAL_SCOPE = ""  # any other scope is the name of a condition, which cannot be empty


class Rule(Record, frozen=True):
    """`value` and `bounds` persist when `kind` changes, so cycling through kinds loses neither."""

    kind: RuleKind = "unset"
    value: float | None = None
    bounds: tuple[float, float] | None = None


class ModelRules(Record, frozen=True):
    """One model's rules, by scope and parameter. A condition's rule overrides the global one."""

    by_scope: dict[str, dict[str, Rule]] = field(name="places", default_factory=dict)
    shared: tuple[str, ...] = ()

    @classmethod
    def from_settings(
        cls, settings: Any, model: ResponseModel, conditions: Collection[str]
    ) -> ModelRules:
        """Convert fit `settings`, spelling each name as `model` and `conditions` do."""
        spellings = {name.lower(): name for name in model.names}

        def convert_limits(limits: Any) -> dict[str, Rule]:
            rules = {name: Rule("bound", bounds=bounds) for name, bounds in limits.bounds.items()}
            rules |= {name: Rule("lock", value) for name, value in limits.lock.items()}
            return {spellings.get(name.lower(), name): rule for name, rule in rules.items()}

        by_condition = {
            find_name("condition", name, conditions): convert_limits(limits)
            for name, limits in settings.per_condition.items()
        }
        shared = sorted(model.get_parameter(name).name for name in settings.share)
        return cls({GLOBAL_SCOPE: convert_limits(settings)} | by_condition, tuple(shared))

    @property
    def parameters(self) -> set[str]:
        """The parameters that are locked, bounded or shared."""
        return {name for _, name, _ in self.describe_limits()}.union(self.shared)

    def get_rule(self, scope: str, name: str) -> Rule:
        return self.by_scope.get(scope, {}).get(name, Rule())

    def set_rule(self, scope: str, name: str, rule: Rule) -> ModelRules:
        rules = self.by_scope.get(scope, {}) | {name: rule}
        return self.replace(by_scope=self.by_scope | {scope: rules})

    def resolve_rule(self, model: ResponseModel, condition: str, name: str) -> Rule:
        """Return the rule of `condition`, or else the global rule, or else the model's default."""
        for rule in (self.get_rule(condition, name), self.get_rule(GLOBAL_SCOPE, name)):
            if rule.kind != "unset":
                return rule
        default = model.get_parameter(name).default
        return Rule("fit") if default is None else Rule("lock", default)

    def resolve_locks(self, model: ResponseModel, condition: str) -> dict[str, float]:
        rules = {name: self.resolve_rule(model, condition, name) for name in model.names}
        return {name: rule.value or 0.0 for name, rule in rules.items() if rule.kind == "lock"}

    def transfer_to(self, rules: ModelRules, old: ResponseModel, new: ResponseModel) -> ModelRules:
        """Return the `rules` of model `new`, with these for parameters that `old` defines alike."""
        labels = {parameter.name: parameter.label for parameter in old.parameters}
        common = {name for name in new.names if labels.get(name) == new.get_parameter(name).label}

        def merge_entries[T](source: Mapping[str, T], target: Mapping[str, T]) -> dict[str, T]:
            retained = {name: value for name, value in target.items() if name not in common}
            return retained | {name: value for name, value in source.items() if name in common}

        by_scope = {
            scope: merge_entries(self.by_scope.get(scope, {}), rules.by_scope.get(scope, {}))
            for scope in rules.by_scope | self.by_scope
        }
        shared = merge_entries(dict.fromkeys(self.shared), dict.fromkeys(rules.shared))
        return ModelRules(by_scope, tuple(sorted(shared)))

    def to_options(self, model: ResponseModel, conditions: Collection[str]) -> dict[str, Any]:
        """Return the keywords of a fit of `conditions`, omitting rules that cannot affect it."""
        locks = {condition: self.resolve_locks(model, condition) for condition in conditions}
        inactive = {key: model.find_inactive_parameters(locks[key]) for key in conditions}
        limits: dict[str, dict[str, dict[str, Any]]] = {}
        for scope, name, rule in self._iterate_limits(model):
            in_scope = [condition for condition in conditions if scope in (condition, GLOBAL_SCOPE)]
            active = [condition for condition in in_scope if name not in inactive[condition]]
            if rule.kind == "bound" and active != in_scope:  # `fit` rejects an inactive bound
                targets = [key for key in active if self.get_rule(key, name).kind == "unset"]
            else:
                targets = [scope] if active else []
            option, value = ("lock", rule.value) if rule.kind == "lock" else ("bounds", rule.bounds)
            for target in targets:
                limits.setdefault(target, {}).setdefault(option, {})[name] = value
        unfitted = [{*locks[condition], *inactive[condition]} for condition in conditions]
        share = [name for name in self.shared if any(name not in names for names in unfitted)]
        return limits.pop(GLOBAL_SCOPE, {}) | {"per_condition": limits, "share": share}

    def describe_limits(self) -> Iterator[tuple[str, str, str]]:
        """Yield the scope, the parameter and a description of every lock and bound."""
        for scope, rules in self.by_scope.items():
            suffix = scope and f" in {scope}"
            for name, rule in rules.items():
                if rule.kind == "lock":
                    yield scope, name, f"{name} is locked at {rule.value:g}{suffix}"
                elif rule.kind == "bound" and rule.bounds:
                    low, high = rule.bounds
                    yield scope, name, f"{name} lies from {low:g} to {high:g}{suffix}"

    def _iterate_limits(self, model: ResponseModel) -> Iterator[tuple[str, str, Rule]]:
        for scope, rules in self.by_scope.items():
            for name, rule in rules.items():
                if rule.kind in ("lock", "bound"):
                    yield scope, name, rule
                elif rule.kind == "fit" and model.get_parameter(name).default is not None:
                    # Only explicit bounds free a parameter that is locked by default.
                    yield scope, name, Rule("bound", bounds=model.get_parameter(name).bounds)
