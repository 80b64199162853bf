"""Replace several files of a directory, with rollback on failure."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lymphofit.errors import InputError
from lymphofit.files.output_directory.staging import open_staging_directory

type _Move = tuple[Path, Path]  # source and target
_REMEDY = "Check that the disk has room, that you may write there, and that no program holds it."


def replace_files(directory: Path, files: Mapping[str, bytes], stale: Iterable[str] = ()) -> None:
    """Write `files` and remove those named in `stale`. Any error leaves `directory` unchanged."""
    paths = [directory / name for name in dict.fromkeys([*files, *stale])]
    journal: list[_Move] = []
    try:
        with open_staging_directory(directory) as staging:
            outgoing = [(path, staging / f"old-{index}") for index, path in enumerate(paths)]
            incoming = [(staging / f"new-{index}", paths[index]) for index in range(len(files))]
            for (staged_path, _), content in zip(incoming, files.values(), strict=True):
                staged_path.write_bytes(content)
            # Reversed, so that the manifest, which comes first, exists as long as any of its files.
            removals = [move for move in reversed(outgoing) if move[0].exists()]
            _apply_moves([*removals, *incoming], journal)
    except OSError as error:  # a full disk, or a file that Excel holds open
        file = next((path for move in journal[-1:] for path in move if path in paths), directory)
        cause = f"Nothing was saved: {error.strerror or error}."
        raise InputError(cause, _REMEDY, code="output.write_failed", file=file) from None
    finally:
        for subdirectory in {path.parent for path in paths} - {directory}:
            with suppress(OSError):  # it is not empty
                subdirectory.rmdir()


def _apply_moves(moves: Iterable[_Move], journal: list[_Move]) -> None:
    """Rename each source to its target and append it to `journal`; roll back on any exception."""
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            journal.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(journal):
            if target.exists() and not source.exists():
                target.rename(source)
        raise
