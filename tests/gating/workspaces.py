"""The XML of small workspaces, as FlowJo 10 writes it."""

from urllib.parse import quote
from xml.sax.saxutils import quoteattr

_ISAC = "http://www.isac-net.org/std/Gating-ML/v2.0"
_NAMESPACES = (
    f'xmlns:gating="{_ISAC}/gating" xmlns:transforms="{_ISAC}/transformations"'
    f' xmlns:data-type="{_ISAC}/datatypes"'
)
_format_parameter = '<data-type:parameter data-type:name="{}"/>'.format
_format_coordinate = '<gating:coordinate data-type:value="{}"/>'.format
_format_cell = '<transforms:coefficient data-type:parameter="{}" transforms:value="{}"/>'.format


def _build_dimension(name, limits=""):
    channel = f"<data-type:fcs-dimension data-type:name={quoteattr(name)}/>"
    return f"<gating:dimension {limits}>{channel}</gating:dimension>"


def build_range_gate(channel, low, high):
    limits = f'gating:min="{low}" gating:max="{high}"'
    return f"<gating:RectangleGate>{_build_dimension(channel, limits)}</gating:RectangleGate>"


def build_polygon_gate(x, y, points, tag="PolygonGate"):
    coordinates = ("".join(map(_format_coordinate, point)) for point in points)
    vertices = "".join(f"<gating:vertex>{pair}</gating:vertex>" for pair in coordinates)
    return f"<gating:{tag}>{_build_dimension(x)}{_build_dimension(y)}{vertices}</gating:{tag}>"


def build_population(name, gate, *children, count=-1):
    body = f"<Gate>{gate}</Gate><Subpopulations>{''.join(children)}</Subpopulations>"
    return f'<Population name={quoteattr(name)} count="{count}" owningGroup="">{body}</Population>'


def build_boolean_node(kind, name, *paths):
    terms = "".join(f'<Dependent name="{path}"/>' for path in paths)
    return f'<{kind}Node name="{name}" owningGroup=""><Dependents>{terms}</Dependents></{kind}Node>'


def build_scale(kind, channel, **settings):
    attributes = " ".join(f'transforms:{key}="{value}"' for key, value in settings.items())
    return f"<transforms:{kind} {attributes}>{_format_parameter(channel)}</transforms:{kind}>"


def build_matrix(detectors, rows):
    parameters = "".join(map(_format_parameter, detectors))
    cells = ("".join(map(_format_cell, detectors, row, strict=True)) for row in rows)
    body = "".join(f"<transforms:spillover>{row}</transforms:spillover>" for row in cells)
    return (
        '<transforms:spilloverMatrix name="Custom" prefix="Comp-" suffix="">'
        f"<data-type:parameters>{parameters}</data-type:parameters>{body}"
        "</transforms:spilloverMatrix>"
    )


def build_sample(path, *populations, scales="", spillover="", **keywords):
    pairs = "".join(f'<Keyword name="${key}" value="{value}"/>' for key, value in keywords.items())
    return (
        f'<Sample><DataSet uri="file:/C:/Users/someone/{quote(path)}"/>{spillover}'
        f"<Transformations>{scales}</Transformations><Keywords>{pairs}</Keywords>"
        f'<SampleNode name="{path.rpartition("/")[2]}" sampleID="{path}">'
        f"<Subpopulations>{''.join(populations)}</Subpopulations></SampleNode></Sample>"
    )


def build_workspace(*samples, groups=""):
    body = f"<Groups>{groups}</Groups><SampleList>{''.join(samples)}</SampleList>"
    return f'<Workspace flowJoVersion="10.9.0" {_NAMESPACES}>{body}</Workspace>'
