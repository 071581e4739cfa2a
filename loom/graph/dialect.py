"""`Dialect`: what rules need to know about one kind of graph, and what it does after each pass."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

from loom.values import OPAQUE, Props, expression_text

_BUILT_IN = {kind: f"loom.dialects.{kind}" for kind in ("onnx", "llvm", "mlir")}
"""Imported once a graph of that kind is met."""

_by_graph_type: dict[str, type[Dialect]] = {}


class Rewritten(NamedTuple):
    """What one pass has done."""

    created: list[int]
    """The vertices that it made or gave new values, ascending."""
    replaced: list[tuple[Props, int, int, int]]
    """Each replaced value, as properties and output, and the vertex and output in its place."""
    released: list[int]
    """The vertices that remain, and have lost a consumer."""


class Placement(NamedTuple):
    """How a graph's edges put its operators in blocks.

    A new vertex of a term rule then goes just before its root, and a match is skipped if its result
    would use a value that does not dominate it. A vertex with the property `isolated: True` holds
    operators that see no value outside it.
    """

    holds: str = "holds"
    """The type of the edges from a block to its operators, and from a function to its arguments and
    then its blocks. Their order among the holder's outputs is that of the program."""
    flow: str = "flow"
    """The type of the edges from a block to those that it may jump to."""
    phi_types: tuple[str, ...] = ()
    """Operators that start a block, and take their operands at the ends of earlier blocks."""
    unplaced_types: tuple[str, ...] = ()
    """New vertices of these types, such as constants, go in no block."""
    location_keys: tuple[str, ...] = ()
    """The properties that a new vertex takes from its root."""
    type_key: str = ""
    """The property for a value's type. A new vertex has that of the root if it replaces the root,
    and otherwise that of its first operand."""
    choice_types: tuple[str, ...] = ()
    """Operators whose first operand is a condition, so that it gives no type."""


class Dialect:
    """A subclass serves each graph whose own `_type` is its `graph_type`."""

    graph_type: ClassVar[str] = ""
    fixed_types: ClassVar[Collection[str]] = ()
    """Vertices of these types are never replaced or removed by a term rule."""
    result_type: ClassVar[str] = ""
    """The type of the graph's outputs. An AQL rule removes such a vertex, or changes its type, name
    or inferred properties, only if its pattern gives this type."""
    interface_key: ClassVar[str] = ""
    """The property of a vertex that no AQL rule changes in that way, whatever its pattern."""
    output_keys: ClassVar[Collection[str]] = ()
    """The `_output_keys` of its graphs, for those that a rule file's tests build."""
    inferred_keys: ClassVar[Collection[str]] = ()
    """The properties that describe a value and not its operator. `after_pass` computes them."""
    namespace_key: ClassVar[str] = ""
    """The property that sets other makers' operators apart from the `known_types` of their name.

    A term matches such an operator only if a condition reads that property of it.
    """
    graph_keys: ClassVar[Collection[str] | None] = None
    """The graph's own properties that `params` and `after_pass` use.

    If they are given, stored graphs that agree on them are rewritten as parts of one graph.
    `after_pass` must then add no vertex, and look only at what is connected to the change.
    """
    pinned_key: ClassVar[str] = ""
    """The property that says why a vertex must stay as it is, such as an effect that it has.

    A term rule skips a match with such an operator or root. AQL in a rule file skips any with one.
    """

    effect_key: ClassVar[str] = ""
    """A matched operator in which this property is True stays, unless it is the root."""
    placement: ClassVar[Placement | None] = None

    def __init_subclass__(cls) -> None:
        if "graph_type" in vars(cls):
            _by_graph_type[cls.graph_type] = cls

    def __init__(self, graph: Any) -> None:
        self.graph = graph

    def params(self) -> Mapping[str, Any]:
        """The `$names` that expressions can read without being given them."""
        return {}

    def known_types(self) -> Collection[str]:
        """Types that are no misspelling, even if this graph has none of them."""
        return ()

    def tensor(self, vertex: int, output: int) -> Any:
        """What `x.tensor` is. Only registered functions are given it, as it may be large."""
        return self.graph.pmap[vertex].get("tensor")

    def content(self, vertex: int) -> str | None:
        """What `x._content` is: a text that is equal only for vertices that do the same."""
        props = self.graph.pmap[vertex]
        ignored = ("name", *(self.placement.location_keys if self.placement else ()))
        keys = sorted((key for key in props if key not in ignored), key=str)
        text = expression_text({key: props[key] for key in keys})
        return None if OPAQUE in text else text

    def after_pass(self, change: Rewritten) -> None:
        """Complete the new vertices, or tidy up. If this raises, the pass is undone."""

    def _bodies(self) -> Mapping[str, Any]:
        """The graphs inside this one, by path, for a database to store with it."""
        return {}

    def _settle(self, bodies: Mapping[str, Any]) -> list[str]:
        """Bring this graph and its stored bodies into step, and name the bodies that remain."""
        return list(bodies)


def register(dialects: Mapping[str, type[Dialect]]) -> None:
    """For another process, which has not run the code that defines them."""
    _by_graph_type.update(dialects)


def dialect_of(graph: Any) -> Dialect | None:
    dialect = dialect_type(graph.pmap.get("_type"))
    return dialect(graph) if dialect else None


def dialect_type(kind: Any) -> type[Dialect] | None:
    """For a graph's own `_type`."""
    if not isinstance(kind, str):
        return None
    if kind in _BUILT_IN and kind not in _by_graph_type:
        import_module(_BUILT_IN[kind])
    return _by_graph_type.get(kind)
