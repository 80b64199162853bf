"""Reads panels, labels and marks from a rendered figure's Vega scenegraph."""

from typing import NamedTuple

import vl_convert


class Item(NamedTuple):
    """A scenegraph item, with `x` and `y` in the coordinates of the whole figure."""

    mark: dict
    properties: dict
    x: float
    y: float

    def find_items(self, **expected):
        """Return all descendants whose mark has the `expected` properties, such as `role`."""
        matches = []
        for mark in self.properties.get("items", []):
            for properties in mark["items"]:
                x, y = self.x + properties.get("x", 0), self.y + properties.get("y", 0)
                item = Item(mark, properties, x, y)
                if expected.items() <= mark.items():
                    matches.append(item)
                matches += item.find_items(**expected)
        return matches

    def find_marks(self, marktype):
        return self.find_items(role="mark", marktype=marktype)

    def find_cells(self):
        """Return the facet cells in reading order."""
        scopes = self.find_items(role="scope")
        cells = [scope for scope in scopes if scope.mark.get("name", "").endswith("cell")]
        return sorted(cells, key=lambda cell: (cell.y, cell.x))

    def get_title(self):
        (title,) = self.find_items(role="title-text")
        text = title.properties["text"]
        return text if isinstance(text, str) else " ".join(text)


def render_scenegraph(figure):
    root = vl_convert.vegalite_to_scenegraph(figure.to_json())["scenegraph"]
    return Item(root, root["items"][0], 0, 0)


def find_header(scene, cell, channel):
    """Return the label in line with `cell`. `channel` is "row" or "column"."""
    axis = "y" if channel == "row" else "x"
    (label,) = [
        header.get_title()
        for role in ("header", "footer")
        for header in scene.find_items(role=f"{channel}-{role}")
        if header.find_items(role="title-text")
        and abs(getattr(header, axis) - getattr(cell, axis)) < 1
    ]
    return label
