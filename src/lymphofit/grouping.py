"""Grouping by key, in order of first occurrence. Unlike `itertools.groupby`, it needs no sort."""

from collections.abc import Callable, Hashable, Iterable


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
