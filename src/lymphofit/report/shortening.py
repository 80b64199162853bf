"""Shortening of long names for figures, and splitting of many names over several figures."""

from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix

from lymphofit.grouping import group_by

_MAX_LABEL_LENGTH = 36  # characters; a longer legend is wider than its plot


def shorten_labels(names: Iterable[str], max_length: int = _MAX_LABEL_LENGTH) -> dict[str, str]:
    """Map `names` to distinct labels of about `max_length` characters."""
    labels = {name: _elide_middle(name, max_length) for name in names}
    for colliding in _find_collisions(labels):
        first_difference = len(commonprefix(colliding))  # noqa: RUF071  # of text, not of paths
        labels |= {name: _elide_around(name, first_difference, max_length) for name in colliding}
    for colliding in _find_collisions(labels):
        labels |= {name: name for name in colliding}
    return labels


def split_into_batches(names: Sequence[str], size: int) -> Iterator[tuple[Sequence[str], str]]:
    """Yield `names` in batches of `size`, each with a suffix that identifies it in a title."""
    for start in range(0, len(names), size):
        batch = names[start : start + size]
        yield batch, f": {batch[0]} to {batch[-1]}" if len(names) > size else ""


def _elide_middle(name: str, max_length: int) -> str:
    """Drop the middle of `name`: its end, such as a dose or a well, often matters most."""
    return (
        name
        if len(name) <= max_length
        else f"{name[: max_length // 2]}…{name[-(max_length // 2 - 1) :]}"
    )


def _elide_around(name: str, index: int, max_length: int) -> str:
    prefix_length = max_length // 4
    start = max(prefix_length, index - prefix_length)
    end = start + max_length - prefix_length
    before, after = "…" if start > prefix_length else "", "…" if end < len(name) else ""
    return f"{name[:prefix_length]}{before}{name[start:end]}{after}"


def _find_collisions(labels: dict[str, str]) -> list[list[str]]:
    return [
        colliding
        for colliding in group_by(labels, labels.__getitem__).values()
        if len(colliding) > 1
    ]
