"""How a `Graph` is drawn: Graphviz attributes, each a value or a function of the element."""

from __future__ import annotations

from typing import Any

from loom.errors import GraphError


class _StyleTable:
    """A dict that assignment adds to, and that None empties, as on an `HGraph`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, graph: Styled, owner: type | None = None) -> dict[str, Any]:
        return graph._styles[self._name] if graph is not None else self

    def __set__(self, graph: Styled, style: dict[str, Any] | None) -> None:
        if style is None:
            graph._styles[self._name] = {}
        elif isinstance(style, dict):
            graph._styles[self._name].update(style)
        else:
            raise GraphError(f"{self._name} must be a dict or None, not {type(style).__name__}")


class Styled:
    """The drawing half of `Graph`."""

    style = _StyleTable()
    vstyle = _StyleTable()
    estyle = _StyleTable()

    def _reset_styles(self) -> None:
        self._styles: dict[str, dict[str, Any]] = {
            "style": {"layout": "dot", "rankdir": "TD"},
            "vstyle": {
                "shape": "Mrecord",
                "style": "filled",
                "fillcolor": "#99CCFF",
                "label": _label_with_id,
            },
            "estyle": {"color": "#777777", "arrowhead": "open"},
        }


def copy_styles(source: Any, target: Any) -> None:
    """Give one graph, of either kind, the styles of another."""
    for name in ("style", "vstyle", "estyle"):
        setattr(target, name, None)
        setattr(target, name, dict(getattr(source, name)))


def _label_with_id(graph: Any, vertex: int) -> str:
    return str(vertex)
