"""FlowJo 10 workspaces: their samples, and each one's gates, scales, matrix and counts.

FlowKit parses one sample at a time. Given a whole workspace, it keeps only the last of the samples
that have the same name, and fails on all of them for one unsupported gate or scale.
"""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from os import PathLike
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import msgspec

from lymphofit.errors import InputError, attach_error_path
from lymphofit.events import Keywords, Matrix
from lymphofit.files.paths import shorten_paths
from lymphofit.files.text import MEGABYTE, validate_file_size
from lymphofit.gating.axes import NO_MATRIX, import_flowkit
from lymphofit.gating.file_entries import FileEntry, build_file_entry
from lymphofit.gating.gates import Gates
from lymphofit.gating.importers import preprocessing
from lymphofit.gating.importers.conversion import GatePath, StrategyConverter, convert_matrix
from lymphofit.gating.importers.preprocessing import Element
from lymphofit.gating.shapes import serialise_gate
from lymphofit.gating.tree import GateTree

_MAX_XML_BYTES = 300 * MEGABYTE
MAX_XML_TAGS = 4_000_000  # FlowJo writes about 1,400 per sample, and 3 million in 300 MB


@dataclass(frozen=True)
class WorkspaceSample:
    name: str
    path: PurePosixPath  # on the computer where the workspace was saved
    groups: tuple[str, ...]
    keywords: Keywords  # the file's, and those added in FlowJo


class Workspace:
    """The `samples` and `gates` of the XML `root`, each parsed on first use."""

    def __init__(self, root: Element, file: Path) -> None:
        major_version = root.get("flowJoVersion", "").partition(".")[0]
        self.file, self._root = file, root
        self._elements = [element for element in root.iterfind("SampleList/Sample") if len(element)]
        if not major_version.isdigit() or int(major_version) < 10:
            cause, remedy = "This is no workspace of FlowJo 10.", "Save it as one (.wsp) in FlowJo."
            raise InputError(cause, remedy, code="gating.unsupported_format")
        if not self._elements:
            raise InputError("The workspace lists no samples.", "Add and gate them in FlowJo.")

    def __repr__(self) -> str:
        return f"Workspace({self.file.name!r}, {len(self.samples)} samples)"

    @cached_property
    def samples(self) -> list[WorkspaceSample]:
        groups: dict[str, list[str]] = {}  # by sample ID
        for group in self._root.iterfind("Groups/GroupNode"):
            for member in group.iterfind("Group/SampleRefs/SampleRef"):
                if group.get("name") != "All Samples":
                    groups.setdefault(member.get("sampleID"), []).append(group.get("name", ""))
        return [_parse_sample(element, groups) for element in self._elements]

    @cached_property
    def gates(self) -> Gates:
        names = shorten_paths([Path(sample.path) for sample in self.samples])
        matrices: dict[str, Matrix] = {}
        rows = zip(names, self.samples, self._elements, strict=True)
        entries = [self._build_entry(*row, matrices) for row in rows]
        return Gates.build({}, entries, matrices.values(), self.file)

    def _build_entry(
        self, name: str, sample: WorkspaceSample, element: Element, matrices: dict[str, Matrix]
    ) -> FileEntry:
        build = partial(build_file_entry, name, Keywords({"$FIL": sample.name, **sample.keywords}))
        try:
            element = deepcopy(element)
            unsupported = preprocessing.remove_unsupported_gates(element)
            tree = _import_tree(self._root, element, matrices)
        except Exception as error:  # FlowKit raises many types
            problem = f"Its gates cannot be read from the workspace ({str(error).strip('. ')})."
            return build(matrix=NO_MATRIX, problem=problem)
        gates = {key: serialise_gate(gate) for key, gate in tree.items()}
        counts = dict(tree.stored_counts)
        return build(matrix=tree.matrix, gates=gates, left_out=unsupported, stored_counts=counts)


def read_workspace(path: str | PathLike[str]) -> Workspace:
    with attach_error_path(file := Path(path)):
        return Workspace(read_xml(file), file)


def read_xml(path: Path) -> Element:
    """Parse the XML file at `path`, after checking its size and its number of tags."""
    validate_file_size(path, _MAX_XML_BYTES)
    with path.open("rb") as stream:
        tag_count = sum(block.count(b"<") for block in iter(partial(stream.read, MEGABYTE), b""))
    if tag_count > MAX_XML_TAGS:
        cause = f"The file has {tag_count:,} XML tags; the limit is {MAX_XML_TAGS:,}."
        remedy = "Save a workspace with only the samples that you need."
        raise InputError(cause, remedy, code="gating.too_many_tags")
    import_flowkit()  # raises an `InputError` if the extra that provides lxml is missing
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        return etree.fromstring(path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        cause = f"This is neither a FlowJo 10 workspace nor Gating-ML ({error.msg})."
        remedy = "Save it again as a workspace (.wsp)."
        raise InputError(cause, remedy, code="gating.invalid_xml") from None


def serialise_xml(root: Element) -> BytesIO:
    from lxml import etree

    return BytesIO(etree.tostring(root))


def _parse_sample(element: Element, groups: dict[str, list[str]]) -> WorkspaceSample:
    name, sample_id = (element.xpath(f"string(SampleNode/@{key})") for key in ("name", "sampleID"))
    uri_path = unquote(element.xpath("string(DataSet/@uri)")).removeprefix("file:")
    nodes = element.iterfind("Keywords/Keyword")
    keywords = Keywords({node.get("name", ""): node.get("value", "") for node in nodes})
    path = PurePosixPath(uri_path.replace("\\", "/") or name)
    return WorkspaceSample(str(name), path, tuple(groups.get(sample_id, ())), keywords)


def _import_tree(root: Element, sample: Element, matrices: dict[str, Matrix]) -> GateTree:
    """Import the gates of `sample`, and add its matrix to `matrices`."""
    nodes = dict(preprocessing.iterate_populations(sample.find("SampleNode")))
    prefix, suffix = preprocessing.strip_matrix_affixes(sample)
    workspace = root.makeelement(root.tag, root.attrib, root.nsmap)
    workspace.extend([workspace.makeelement("Groups"), workspace.makeelement("SampleList")])
    workspace[1].append(sample)
    (parsed,) = import_flowkit().parse_wsp(serialise_xml(workspace))["samples"].values()
    name_counts = Counter(path[-1] for path in nodes)

    def get_gate_name(path: GatePath) -> str:
        return path[-1] if name_counts[path[-1]] == 1 else "/".join(path)

    def resolve_axis(name: str, reference: str | None) -> tuple[str, str | None]:
        # A detector of the matrix is uncompensated unless its name has the matrix's affixes.
        is_raw = reference is not None and bool(prefix or suffix)
        return name.removeprefix(prefix).removesuffix(suffix), NO_MATRIX if is_raw else None

    converter = StrategyConverter(parsed["gating_strategy"], get_gate_name, resolve_axis)
    gates, matrix_name = dict(converter.convert_gates()), NO_MATRIX
    texts = {get_gate_name(path): node.get("count", "") for path, node in nodes.items()}
    stored_counts = {name: int(text) for name, text in texts.items() if text.isdigit()}
    if compensation := parsed["compensation"]:
        matrix = convert_matrix(compensation["matrix_name"], compensation["matrix"])
        matrix_name = _register_matrix(matrix, matrices)
    return GateTree(gates, matrices, matrix_name, stored_counts)


def _register_matrix(matrix: Matrix, matrices: dict[str, Matrix]) -> str:
    """Add `matrix` to `matrices` under a unique name, and return that name.

    FlowJo calls each day's matrix "Acquisition-defined".
    """
    for number in range(1, len(matrices) + 2):
        name = matrix.name if number == 1 else f"{matrix.name} ({number})"
        renamed = msgspec.structs.replace(matrix, name=name)
        if matrices.setdefault(name, renamed) == renamed:
            break
    return name
