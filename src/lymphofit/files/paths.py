"""Convert between file names and the names that users see."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

_MAX_STEM_BYTES = 120  # of the 255 that file systems allow for a whole name


def build_file_stem(text: str) -> str:
    """Convert `text` to part of a file name that is valid on any system and has no separator."""
    stem = re.sub(r"[^\w+]+", "-", text).strip("-")
    return stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")


def shorten_paths(paths: Sequence[Path]) -> list[str]:
    """Return the shortest unique suffix of each of `paths`, whose prefixes may be private."""
    counts = Counter(path.parts[start:] for path in paths for start in range(len(path.parts)))

    def shorten_path(path: Path) -> str:
        suffixes = (path.parts[start:] for start in reversed(range(len(path.parts))))
        return Path(*next((end for end in suffixes if counts[end] == 1), path.parts)).as_posix()

    return [shorten_path(path) for path in paths]
