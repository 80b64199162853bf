"""The relation between a population's gate and the gates of its subsets."""

from collections.abc import Sequence

from lymphofit.errors import InputError
from lymphofit.gating.gates import Gates
from lymphofit.gating.tree import GateTree


def find_subset_gate(gates: Gates, population: str | None, subset: str) -> str | None:
    """Return the gate that `subset` names within `population`, or None if it is in another branch.

    A workspace may repeat a name, as in CD4/IFNg and CD8/IFNg. The population's own gate takes
    precedence over one that is drawn on an ancestor of the population.
    """
    for tree in gates.trees:
        if population and len(tree.match_names(population)) != 1:
            continue
        lineage = tree.list_lineage(tree.resolve_name(population)) if population else []
        matches = [name for name in tree.match_names(subset) if name not in lineage]
        inside = [name for name in matches if set(lineage) <= set(tree.list_lineage(name))]
        beside = [name for name in matches if tree[name].parent in (None, *lineage)]
        if len(names := inside or beside) > 1:
            tree.resolve_name(subset)  # raises, since `subset` is ambiguous
        if names:
            return names[0]
    return None


def match_gates(gates: Gates, queries: Sequence[str]) -> set[str]:
    """Return all gates that match any of `queries`; raise for a query that matches none."""
    for query in queries:
        if not any(tree.match_names(query) for tree in gates.trees):
            gates.validate_names(query)  # raises, with the closest name
    return {name for tree in gates.trees for name in _match_all(tree, queries)}


def list_subset_parents(gates: Gates, subsets: Sequence[str]) -> list[str]:
    """Return the parents of `subsets`, except those that lie within one of `subsets`."""
    parents: dict[str, None] = {}
    for tree in gates.trees:
        names = _match_all(tree, subsets)
        for name in names:
            if (parent := tree[name].parent) and set(names).isdisjoint(tree.list_lineage(parent)):
                parents[parent] = None
    return list(parents)


def list_candidate_gates(gates: Gates, beads: str | None, subsets: Sequence[str]) -> list[str]:
    """Return the parents of `subsets` or else the leaf gates, apart from `beads` and `subsets`."""
    excluded = match_gates(gates, subsets)
    leaves = [name for name in gates.list_leaves(beads) if name not in excluded]
    return list_subset_parents(gates, subsets) or leaves


def validate_subsets(
    gates: Gates, populations: Sequence[str | None], subsets: Sequence[str]
) -> None:
    """Raise unless each of `subsets` is a gate within at least one of `populations`."""
    match_gates(gates, subsets)
    for subset in subsets:
        if not any(find_subset_gate(gates, population, subset) for population in populations):
            cause = f"The gate {subset!r} is no subset of {' or '.join(map(repr, populations))}."
            remedy = "Name a gate that is drawn inside it."
            raise InputError(cause, remedy, code="gating.not_a_subset", file=gates.file)


def _match_all(tree: GateTree, queries: Sequence[str]) -> list[str]:
    return [name for query in queries for name in tree.match_names(query)]
