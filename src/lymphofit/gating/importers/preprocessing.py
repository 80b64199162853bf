"""In-place edits of a workspace sample's XML, so that FlowKit interprets it as FlowJo does."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from lymphofit.gating.importers.conversion import GatePath

_POPULATION_TAGS = ("Population", "AndNode", "OrNode", "NotNode")
_SUPPORTED_SHAPES = ("RectangleGate", "PolygonGate", "EllipsoidGate")
_SUPPORTED_SCALES = ("linear", "log", "logicle", "biex", "fasinh")
Element = Any  # of lxml, which is installed with FlowKit


def iterate_populations(node: Element, path: GatePath = ()) -> Iterator[tuple[GatePath, Element]]:
    """Yield the path and element of each population below `node`, depth first."""
    for child in node.iterfind("Subpopulations/*"):
        if child.tag in _POPULATION_TAGS:
            child_path = (*path, child.get("name"))
            yield child_path, child
            yield from iterate_populations(child, child_path)


def remove_unsupported_gates(sample: Element) -> tuple[str, ...]:
    """Remove the gates that cannot be reproduced, and their dependants; return their names."""
    unsupported_axes = set()
    for scale in sample.findall("Transformations/*"):
        if _get_local_tag(scale) not in _SUPPORTED_SCALES:
            unsupported_axes |= set(map(_get_name, scale.iterfind("{*}parameter")))
            scale.getparent().remove(scale)
        elif _get_local_tag(scale) == "linear":  # FlowKit starts the axis at minus its minRange
            for key in [key for key in scale.attrib if key.endswith("minRange")]:
                scale.set(key, repr(-float(scale.get(key))))

    def is_supported(node: Element, paths: set[str]) -> bool:
        if node.tag != "Population":
            return all(term.get("name") in paths for term in node.iterfind("Dependents/Dependent"))
        shapes = [*map(_get_local_tag, node.iterfind("Gate/*"))]
        axes = map(_get_name, node.iterfind("Gate//{*}fcs-dimension"))
        has_usable_axes = shapes == ["RectangleGate"] or unsupported_axes.isdisjoint(axes)
        return len(shapes) == 1 and shapes[0] in _SUPPORTED_SHAPES and has_usable_axes

    original_paths = [path for path, _ in iterate_populations(sample.find("SampleNode"))]
    while True:
        nodes = dict(iterate_populations(sample.find("SampleNode")))
        paths = {"/".join(path) for path in nodes}
        if not (unsupported := [node for node in nodes.values() if not is_supported(node, paths)]):
            return tuple(path[-1] for path in original_paths if path not in nodes)
        for node in unsupported:
            node.getparent().remove(node)


def strip_matrix_affixes(sample: Element) -> tuple[str, str]:
    """Remove and return the matrix's prefix and suffix, such as "Comp-" and "".

    With them, FlowKit would treat Comp-PE-A and PE-A as one axis.
    """
    if (matrix := sample.find("{*}spilloverMatrix")) is None:
        return "", ""
    affixes = matrix.get("prefix", ""), matrix.get("suffix", "")
    matrix.attrib.update({"prefix": "", "suffix": ""})
    scales = {_get_name(node): node for node in sample.iterfind("Transformations/*/{*}parameter")}
    for detector in set(map(_get_name, matrix.iterfind(".//{*}parameter"))) & scales.keys():
        if (affixed := detector.join(affixes)) not in scales:  # so it has its detector's scale
            scale = scales[detector].getparent()
            copy = deepcopy(scale)
            parameter = copy.find("{*}parameter")
            keys = [key for key in parameter.attrib if key.endswith("name")]
            parameter.attrib.update(dict.fromkeys(keys, affixed))
            scale.addnext(copy)
    return affixes


def _get_name(element: Element) -> str:
    """Return the `name` attribute, in any namespace."""
    return str(element.xpath("string(@*[local-name()='name'])"))


def _get_local_tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
