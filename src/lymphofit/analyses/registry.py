"""Lookup of analyses by name, and of a saved result's analysis by its kind."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any

import msgspec

from lymphofit import analyses
from lymphofit.analyses.base import Analysis, SavedForm
from lymphofit.errors import InputError, build_unknown_name_error
from lymphofit.labels import Command
from lymphofit.storage import convert_load_errors, read_document
from lymphofit.storage.documents import resolve_result_file

if TYPE_CHECKING:
    from lymphofit.response import ResponseModel


def list_analyses() -> list[str]:
    """Return the name of each package in `analyses` that has a module `analysis`."""
    packages = [module.name for module in pkgutil.iter_modules(analyses.__path__) if module.ispkg]
    return [name for name in packages if find_spec(f"{analyses.__name__}.{name}.analysis")]


def get_analysis(name: str) -> Analysis[Any]:
    """Import the analysis `name`, and no other."""
    if name not in (names := list_analyses()):
        raise build_unknown_name_error("analysis", name, names)
    return import_module(f"{analyses.__name__}.{name}.analysis").ANALYSIS


def load(path: str | PathLike[str], model: ResponseModel | None = None) -> Any:
    """Open a saved result.

    Parameters
    ----------
    path
        A file from a result's `save`, or an output directory with a `result.json`.
    model
        Your own response model, if the result was fitted with one. New predictions need it.

    Returns
    -------
    FitResult, StudyResult or Combination
        The result, migrated if an earlier release saved it.
    """
    with convert_load_errors(file := resolve_result_file(path)):
        entries = read_document(file)
        form = _find_saved_form(entries.get("kind"))
        return form.restore_result(msgspec.convert(entries, form.schema), model)


def _find_saved_form(kind: object) -> SavedForm[Any]:
    # An analysis of that name is tried first, which usually spares importing the others.
    for name in sorted(list_analyses(), key=lambda name: name != kind):
        if (form := get_analysis(name).saved_form) and form.kind == kind:
            return form
    remedy = t"Open one that {Command('fit')}, {Command('study')} or {Command('combine')} wrote."
    raise InputError("This holds another kind of result.", remedy, code="storage.other_kind")
