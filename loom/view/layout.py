"""Lays a state out with Graphviz."""

from __future__ import annotations

from xml.etree import ElementTree

from loom.errors import ArgumentError, MissingExtraError
from loom.view.dot import to_dot
from loom.view.state import State

_SHAPES = frozenset({"g", "path", "polygon", "polyline", "ellipse", "text", "tspan"})
_PAINTS = frozenset({"defs", "linearGradient", "radialGradient", "stop"})


def lay_out(dot: str, format: str = "svg", engine: str = "dot") -> bytes:
    try:
        import pygraphviz
    except ImportError as error:
        raise MissingExtraError("Drawing a graph", "view") from error
    try:
        return bytes(pygraphviz.AGraph(string=dot).draw(format=format, prog=engine))
    except (ValueError, TypeError) as error:  # pygraphviz raises the latter for an unknown format
        raise ArgumentError(f"Graphviz cannot draw this graph as {format}: {error}") from error


def safe_svg(state: State) -> str:
    """SVG with shapes and text alone: styles cannot bring in a script, a link or an image."""
    try:
        root = ElementTree.fromstring(lay_out(to_dot(state)))
    except (ArgumentError, ElementTree.ParseError):  # one bad style should not hide the history
        root = ElementTree.fromstring(lay_out(to_dot(state, styled=False)))
    _clean(root)
    root.set("xmlns", "http://www.w3.org/2000/svg")
    return ElementTree.tostring(root, encoding="unicode")


def _clean(element: ElementTree.Element) -> None:
    element.tag = element.tag.rpartition("}")[2]
    if element.tag == "a":
        element.tag = "g"
    element.attrib = {
        name: value
        for name, value in element.attrib.items()
        if not name.lower().startswith(("on", "{", "href"))
    }
    for child in list(element):
        _clean(child)
        if child.tag not in _SHAPES and child.tag not in _PAINTS:
            element.remove(child)
