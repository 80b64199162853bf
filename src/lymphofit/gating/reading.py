"""Reading of gates from TOML, a FlowJo workspace or Gating-ML."""

from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from lymphofit.errors import InputError, attach_error_path
from lymphofit.files.text import read_toml
from lymphofit.gating.axes import import_flowkit
from lymphofit.gating.gates import Gates
from lymphofit.gating.importers.conversion import convert_gating_ml
from lymphofit.gating.importers.workspace import Workspace, read_xml, serialise_xml


@runtime_checkable
class HasGates(Protocol):
    """An object with gates, such as the result of `suggest_gates`."""

    @property
    def gates(self) -> Gates: ...


type GatesSource = Gates | HasGates | str | PathLike[str]

_XML_SUFFIXES = (".wsp", ".xml", ".gml", ".gatingml")
_UNSUPPORTED_SUFFIXES = (".jo", ".wspt", ".acs", ".flowjo")
# FlowKit ignores these attributes, which would change the gates.
_UNSUPPORTED_XPATH = (
    "//@*[starts-with(local-name(), 'boundM')]"
    " | //@*[local-name()='matrix-inverted-already'][.='true']"
)


def read_gates(path: GatesSource) -> Gates:
    """Read gates from a file.

    Parameters
    ----------
    path
        A FlowJo 10 workspace (.wsp), a Gating-ML file (.xml), or TOML with a table per gate.
        `Gates` and the result of `suggest_gates` are accepted too.

    Returns
    -------
    Gates
        The gates, with any that belong to single files.
    """
    if isinstance(path, Gates | HasGates):
        return path if isinstance(path, Gates) else path.gates
    with attach_error_path(file := Path(path)):
        if file.suffix.lower() in _UNSUPPORTED_SUFFIXES:
            cause = f"FlowJo's {file.suffix} files cannot be read."
            remedy = "Open it in FlowJo 10 with its samples, and save it as a workspace (.wsp)."
            raise InputError(cause, remedy, code="gating.unsupported_format")
        if file.suffix.lower() not in _XML_SUFFIXES:
            return Gates(read_toml(file, dict[str, Any]), file)
        root = read_xml(file)
        if root.tag.endswith("Gating-ML"):
            return _import_gating_ml(root, file)
        return Workspace(root, file).gates


def _import_gating_ml(root: Any, file: Path) -> Gates:
    remedy = "Export the gates again as Gating-ML 2.0, or as a FlowJo workspace."
    if root.xpath(_UNSUPPORTED_XPATH):
        raise InputError("Bounded transforms and inverted matrices cannot be read.", remedy)
    try:
        gates, matrices = convert_gating_ml(import_flowkit().parse_gating_xml(serialise_xml(root)))
    except Exception as error:  # FlowKit raises many types
        cause = f"The gates cannot be read ({str(error).strip('. ')})."
        raise InputError(cause, remedy, code="gating.invalid_gating_ml") from None
    return Gates.build(gates, (), matrices, file)
