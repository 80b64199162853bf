"""Write output files atomically, and never at the cost of a user's file.

A file is replaced or removed only if a manifest lists it, its digest is unchanged, and it is not an
input of the run.
"""

import os
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from lymphofit.errors import InputError, format_truncated_list
from lymphofit.files.output_directory import manifest
from lymphofit.files.output_directory.manifest import DigestsByKind, ManifestKind
from lymphofit.files.output_directory.transaction import replace_files
from lymphofit.labels import Setting

type Paths = Iterable[str | PathLike[str]]
type _FileId = tuple[int, int]  # device and inode


def write_directory(
    directory: Path,
    files: Mapping[str, bytes],
    overwrite: bool = False,
    inputs: Paths = (),
    kind: ManifestKind = "results",
) -> None:
    """Write `files`, by relative path, into `directory`, and remove earlier output of `kind`."""
    recorded, input_ids = manifest.find_unmodified_files(directory), _get_file_ids(inputs)
    # A protected file that already has the new content is no conflict.
    protected = _find_protected_names(directory, files, recorded, input_ids)
    files = {
        name: content
        for name, content in files.items()
        if name not in protected or not _has_content(directory / name, content)
    }
    _validate_targets(directory, files, recorded, input_ids, overwrite, kind)

    earlier = recorded[kind]
    kept = {name: earlier[name] for name in earlier if _get_file_id(directory / name) in input_ids}
    digests = kept | {name: manifest.compute_digest(content) for name, content in files.items()}
    files = {manifest.get_file_name(kind): manifest.encode_entries(digests)} | files
    replace_files(directory, files, [name for name in earlier if name not in kept])


def validate_directory(
    directory: Path, names: Iterable[str], overwrite: bool = False, inputs: Paths = ()
) -> None:
    """Raise before an analysis the `InputError` that `write_directory` would raise after it."""
    recorded = manifest.find_unmodified_files(directory)
    _validate_targets(directory, list(names), recorded, _get_file_ids(inputs), overwrite, "results")


def write_file(
    path: str | PathLike[str], content: bytes, overwrite: bool = True, inputs: Paths = ()
) -> None:
    """Write one file, which `write_directory` does not remove when it overwrites results."""
    directory, name = Path(path).parent, Path(path).name
    if overwrite and _has_content(directory / name, content):
        return
    recorded = manifest.find_unmodified_files(directory, name)
    _validate_targets(directory, [name], recorded, _get_file_ids(inputs), overwrite, kind=None)
    replace_files(directory, {name: content})
    manifest.append_entry(directory, name, content)


def _validate_targets(
    directory: Path,
    names: Iterable[str],
    recorded: DigestsByKind,
    input_ids: set[_FileId],
    overwrite: bool,
    kind: ManifestKind | None,
) -> None:
    """Raise `InputError` unless all `names` can be written. `kind` is None for a single file."""
    for parent in {directory, *directory.parents, *((directory / name).parent for name in names)}:
        if parent.exists() and not parent.is_dir():
            cause, remedy = "This is a file, not a folder.", "Choose another folder."
            raise InputError(cause, remedy, code="output.not_directory", file=parent)
    existing_ancestor = next(filter(Path.exists, (directory, *directory.parents)), directory)
    if not os.access(existing_ancestor, os.W_OK):
        cause = "You may not write in this folder."
        raise InputError(cause, "Choose another.", code="output.read_only", file=directory)
    choice = t"Choose another {Setting('folder') if kind else 'name'}"
    if protected := _find_protected_names(directory, names, recorded, input_ids):
        path, code = directory / protected[0], "output.foreign_file"
        cause = "lymphofit did not write this file, or it has been edited since, so it is kept."
        if _get_file_id(path) in input_ids:
            code, cause = "output.input", "The results would replace this file, which is an input."
        elif path.is_dir():
            code, cause = "output.is_directory", "This is a folder, where a file would go."
        if protected[1:]:
            cause += f" The same goes for {format_truncated_list(protected[1:])}."
        raise InputError(cause, t"{choice}, or move it away.", code=code, file=path)
    earlier = {name for name in names if (directory / name).exists()}
    earlier.update(recorded[kind] if kind else ())
    if earlier and not overwrite:
        cause = f"Earlier results are here ({format_truncated_list(sorted(earlier))})."
        advice = t"{choice}, or add {Setting('overwrite', True)} to replace them."
        raise InputError(cause, advice, code="output.exists", file=directory)


def _find_protected_names(
    directory: Path, names: Iterable[str], recorded: DigestsByKind, input_ids: set[_FileId]
) -> list[str]:
    """Return those of `names` that exist, and are either inputs or not in `recorded`."""
    # File ids are compared too, since Windows and macOS treat `WT.svg` and `wt.svg` as one file.
    recorded_names = (name for digests in recorded.values() for name in digests)
    replaceable = {(name.casefold(), _get_file_id(directory / name)) for name in recorded_names}
    return [
        name
        for name in dict.fromkeys(names)
        if (file_id := _get_file_id(directory / name))
        and (file_id in input_ids or (name.casefold(), file_id) not in replaceable)
    ]


def _get_file_id(path: Path) -> _FileId | None:
    """Return an id that is the same for all spellings of `path`. Links are not followed."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _get_file_ids(paths: Paths) -> set[_FileId]:
    return {file_id for path in paths if (file_id := _get_file_id(Path(path).resolve()))}


def _has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
