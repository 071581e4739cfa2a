"""A parsed query graph: immutable, hashable and free of any host."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

Key: TypeAlias = tuple[str | int, ...]
"""The way to a value inside a property dict: `attrs.perm[0]` is `("attrs", "perm", 0)`."""

Degree: TypeAlias = Literal["in", "out", "operands", "uses"]
"""The first two count neighbours. The others count uses, of which an edge may stand for several."""

Operator: TypeAlias = Literal[":", "!=", "<", "<=", ">", ">="]

TYPE_KEY: Key = ("_type",)
MAX_NODES = 256


@dataclass(frozen=True)
class Constant:
    """A literal: a string, number, bool or None, or a tuple of them for a list."""

    value: Any = field(compare=False)
    # Python holds 1, 1.0 and True equal; patterns that differ in them must not share a plan.
    _spelling: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spelling", repr(self.value))

    def with_lists(self) -> Any:
        """The value as a graph would hold it."""
        return _as_lists(self.value)


@dataclass(frozen=True)
class Reference:
    """Another node's property."""

    node: str
    key: Key


@dataclass(frozen=True)
class Parameter:
    """A value that the caller supplies."""

    name: str


Operand: TypeAlias = Constant | Reference | Parameter


@dataclass(frozen=True)
class Attribute:
    """`subject operator operand`, where several operands are alternatives.

    The subject is a property's key, or a word that began with `@`, given without it.
    """

    subject: Key | Degree | Literal["via"]
    operator: Operator
    operands: tuple[Operand, ...]


@dataclass(frozen=True, kw_only=True)
class Element:
    """What nodes and edges share: the contents of their braces."""

    positional: tuple[tuple[Operand, ...], ...] = ()
    attributes: tuple[Attribute, ...] = ()

    @property
    def args(self) -> tuple[Any, ...]:
        """The positional values, as Python values where they are plain literals."""
        return tuple(_readable(operands) for operands in self.positional)

    @property
    def kwargs(self) -> dict[str, Any]:
        """The `key: value` pairs whose key is one name."""
        return {
            str(attribute.subject[0]): _readable(attribute.operands)
            for attribute in self.attributes
            if attribute.operator == ":"
            and isinstance(attribute.subject, tuple)
            and len(attribute.subject) == 1
        }

    def clauses(self) -> Iterator[Attribute]:
        """The attributes, led by the first positional value as an attribute on `_type`."""
        if self.positional:
            yield Attribute(TYPE_KEY, ":", self.positional[0])
        yield from self.attributes


@dataclass(frozen=True, kw_only=True)
class Node(Element):
    """A named vertex of a pattern."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Edge(Element):
    """An edge between two nodes or, with `is_path`, a path of one or more edges."""

    source: str
    target: str
    is_path: bool = False


@dataclass(frozen=True)
class Pattern:
    """A query graph. Nodes and edges are in order of first appearance."""

    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()
    text: str = field(default="", compare=False)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the nodes."""
        return tuple(node.name for node in self.nodes)

    def node(self, name: str) -> Node:
        """The node of this name, or a `KeyError`."""
        return self._by_name[name]

    def edge(self, source: str, target: str, *, is_path: bool = False) -> Edge:
        """The edge, or the path, from one node to another, or a `KeyError`."""
        for edge in self.edges:
            if (edge.source, edge.target, edge.is_path) == (source, target, is_path):
                return edge
        raise KeyError((source, target))

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    def __repr__(self) -> str:
        return f"Pattern({self.text!r})"

    def __str__(self) -> str:
        return self.text


def spelt_steps(key: Key) -> str:
    """As the key follows a name in an expression."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in key)


def up_to_last_index(key: Key) -> Key:
    """The part of a key that can be out of range.

    >>> up_to_last_index(("pads", 0, "low")), up_to_last_index(("pads",))
    (('pads', 0), ())
    """
    return key[: max((i for i, step in enumerate(key, 1) if isinstance(step, int)), default=0)]


def split_at_index(key: Key) -> tuple[tuple[str, ...], Key]:
    """The names before the first index, and the steps from there on.

    >>> split_at_index(("attrs", "pads", 0, "low"))
    (('attrs', 'pads'), (0, 'low'))
    """
    count = next((i for i, step in enumerate(key) if isinstance(step, int)), len(key))
    return tuple(map(str, key[:count])), key[count:]


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value


def _readable(operands: tuple[Operand, ...]) -> Any:
    values = tuple(item.value if isinstance(item, Constant) else item for item in operands)
    return values[0] if len(values) == 1 else values
