"""The part of an AQL pattern that every peer can express: edges and vertex types."""

from __future__ import annotations

from dataclasses import dataclass

from loom.aql import parse
from loom.language.pattern import TYPE_KEY, Constant, Node


@dataclass(frozen=True)
class Shape:
    """A pattern whose nodes are numbered in order of first appearance."""

    names: tuple[str, ...]
    types: tuple[str | None, ...]
    edges: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, select: str) -> Shape:
        """Read AQL, and refuse a constraint that a peer would otherwise ignore."""
        pattern = parse(select)
        if not pattern.nodes or any(edge.is_path or [*edge.clauses()] for edge in pattern.edges):
            raise ValueError(f"peers need at least one node, and plain edges: {select!r}")
        number = pattern.names.index
        return cls(
            pattern.names,
            tuple(_type_of(node) for node in pattern.nodes),
            tuple((number(edge.source), number(edge.target)) for edge in pattern.edges),
        )

    @property
    def nodes(self) -> range:
        """The numbers of the nodes."""
        return range(len(self.names))

    def compatible(self, a: int, b: int) -> bool:
        """Whether one vertex could have the types of both nodes."""
        return self.types[a] == self.types[b] or None in (self.types[a], self.types[b])

    def may_coincide(self, a: int, b: int) -> bool:
        """Whether only an inequality keeps two nodes apart, in a host without loops."""
        return self.compatible(a, b) and (a, b) not in self.edges and (b, a) not in self.edges


def _type_of(node: Node) -> str | None:
    match list(node.clauses()):
        case []:
            return None
        case [clause] if (clause.subject, clause.operator) == (TYPE_KEY, ":"):
            match clause.operands:
                case [Constant(value=str(name))]:
                    return name
    raise ValueError(f"peers can constrain node {node.name!r} only by a single type")
