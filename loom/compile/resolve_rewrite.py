"""Two patterns to a `Rewrite`: what each match loses, gains and hands on. Bad rules stop here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from loom.compile.resolve_pattern import Field, Pair, reachable, value_of
from loom.errors import RewriteError
from loom.language.expression import Expression
from loom.language.pattern import Attribute, Constant, Element, Pattern, Reference, up_to_last_index

NONE = -1
"""In place of a node, a vertex or a rank that a link does not have."""

_DIRECTIONS = {("rewire",): ("in", "out"), ("rewire_in",): ("in",), ("rewire_out",): ("out",)}
_AFTER_INHERITED = 256


class Assignment(NamedTuple):
    """A property that the right-hand side sets, to a Python value or from a `Field`."""

    key: tuple[str, ...]
    value: Any


class End(NamedTuple):
    """One end of a new edge, and its place in that node's ports.

    The edge goes right after the port of `anchor`, or last. Edges with one anchor sort by `rank`.
    """

    node: int
    anchor: int = NONE
    rank: int = NONE


class InnerLink(NamedTuple):
    """A new edge between nodes of the rule. It starts with the properties of `origin`."""

    tail: End
    head: End
    origin: Pair | None
    assignments: tuple[Assignment, ...] = ()


@dataclass(frozen=True)
class Rewrite:
    """A checked rule. Nodes are numbered as in the left-hand side, and created ones follow."""

    names: tuple[str, ...]
    matched: int
    deleted: tuple[int, ...]
    kept_edges: tuple[Pair, ...]
    cut_edges: tuple[Pair, ...]
    """Edges that go although both their ends stay."""
    in_heirs: Mapping[int, tuple[End, ...]]
    """For a deleted node, the nodes that take over its edges from outside the match."""
    out_heirs: Mapping[int, tuple[End, ...]]
    links: tuple[InnerLink, ...]
    node_assignments: Mapping[int, tuple[Assignment, ...]]
    edge_assignments: Mapping[Pair, tuple[Assignment, ...]]

    @property
    def created(self) -> range:
        return range(self.matched, len(self.names))

    @property
    def expressions(self) -> list[Expression]:
        """The values that must be computed for each match."""
        return list(dict.fromkeys(v for v in self._values() if isinstance(v, Expression)))

    @property
    def items(self) -> list[Field]:
        """The items of lists that it reads, which a match must have."""
        fields = (value for value in self._values() if isinstance(value, Field))
        items = (Field(field.node, up_to_last_index(field.key)) for field in fields)
        return list(dict.fromkeys(item for item in items if item.key))

    def _values(self) -> list[Any]:
        groups = [*self.node_assignments.values(), *self.edge_assignments.values()]
        groups += (link.assignments for link in self.links)
        return [value for group in groups for _, value in group]

    @property
    def makes_loop(self) -> bool:
        return any(link.tail.node == link.head.node for link in self.links)

    @property
    def always_changes(self) -> bool:
        """False for a rule that only sets properties or adds edges, which a match may have."""
        return bool(self.deleted or self.created or self.cut_edges)


def resolve_rewrite(lhs: Pattern, rhs: Pattern, params: Mapping[str, Any] | None = None) -> Rewrite:
    """Compare the two sides, or raise a `RewriteError` that says what is wrong with the right."""
    return _Resolver(lhs, rhs, params).resolve()


class _Resolver:
    def __init__(self, lhs: Pattern, rhs: Pattern, params: Mapping[str, Any] | None) -> None:
        self.lhs, self.rhs, self.params = lhs, rhs, params
        self.names = tuple(dict.fromkeys(lhs.names + rhs.names))
        self.number = {name: number for number, name in enumerate(self.names)}
        self.deleted = tuple(self.number[name] for name in lhs.names if name not in rhs.names)
        self.old_edges = [self._pair(e) for e in lhs.edges if not e.is_path]
        self.reach = reachable(len(self.names), self.old_edges)
        self.heirs: dict[str, dict[int, list[End]]] = {"in": {}, "out": {}}

    def resolve(self) -> Rewrite:
        paths = {self._pair(edge) for edge in self.lhs.edges if edge.is_path}
        for edge in self.rhs.edges:
            if edge.is_path and self._pair(edge) not in paths:
                raise RewriteError(
                    f"a rewrite cannot make the path {edge.source} =>+ {edge.target}"
                )
        for node in self.rhs.nodes:
            self._collect_heirs(self.number[node.name], node)
        new_edges = {
            self._pair(edge): self._assignments(edge, f"edge {edge.source} => {edge.target}")
            for edge in self.rhs.edges
            if not edge.is_path
        }
        node_assignments = {
            self.number[node.name]: self._assignments(node, f"node {node.name!r}")
            for node in self.rhs.nodes
        }
        kept = [edge for edge in self.old_edges if edge in new_edges]
        return Rewrite(
            self.names,
            len(self.lhs.nodes),
            self.deleted,
            kept_edges=tuple(kept),
            cut_edges=tuple(
                edge
                for edge in self.old_edges
                if edge not in new_edges and not set(edge) & set(self.deleted)
            ),
            in_heirs={node: tuple(ends) for node, ends in self.heirs["in"].items()},
            out_heirs={node: tuple(ends) for node, ends in self.heirs["out"].items()},
            links=tuple(self._links(new_edges)),
            node_assignments={node: values for node, values in node_assignments.items() if values},
            edge_assignments={edge: new_edges[edge] for edge in kept if new_edges[edge]},
        )

    def _collect_heirs(self, heir: int, element: Element) -> None:
        for direction in ("in", "out"):
            sources = [
                source
                for attribute in element.attributes
                if direction in _DIRECTIONS.get(attribute.subject, ())  # type: ignore[arg-type]
                for source in self._rewire_sources(heir, attribute)
            ]
            for rank, source in enumerate(dict.fromkeys(sources)):
                if direction == "out":
                    anchor = self._carrier(heir, source)
                else:
                    anchor = source if (source, heir) in self.old_edges else NONE
                self.heirs[direction].setdefault(source, []).append(End(heir, anchor, rank))

    def _rewire_sources(self, heir: int, attribute: Attribute) -> Iterator[int]:
        place = f"{attribute.subject[0]} on {self.names[heir]!r}"
        for operand in attribute.operands:
            if attribute.operator != ":" or not isinstance(operand, Constant):
                raise RewriteError(f"{place} takes the names of nodes, as in `rewire: b`")
            name = str(operand.value)
            if name not in self.lhs.names:
                raise RewriteError(f"{place} names {name!r}, which is not a node of select")
            if self.number[name] not in self.deleted:
                raise RewriteError(
                    f"{place} names {name!r}, which the rewrite keeps; "
                    "only a deleted node can hand on its edges"
                )
            yield self.number[name]

    def _carrier(self, node: int, towards: int | None) -> int:
        """The deleted node through which `node` fed the one that it now stands in for."""
        fed = [t for s, t in self.old_edges if s == node and t in self.deleted]
        return min(fed, key=lambda t: (t != towards, towards not in self.reach[t]), default=NONE)

    def _links(self, new_edges: dict[Pair, tuple[Assignment, ...]]) -> Iterator[InnerLink]:
        unplaced = {
            edge: values for edge, values in new_edges.items() if edge not in self.old_edges
        }
        replaced = set()
        for link in self._implied_links():
            edge = (link.tail.node, link.head.node)
            if edge not in new_edges:
                assert link.origin
                raise RewriteError(
                    f"rewiring {self._spell(link.origin)} implies the edge {self._spell(edge)}, "
                    "which the rewrite lacks; an edge inside the match must be written out"
                )
            replaced.add((link.origin, link.head.node))
            yield link._replace(assignments=unplaced.pop(edge, ()))
        for position, edge in enumerate(new_edges):
            if edge in unplaced:
                source, target = edge
                rank = _AFTER_INHERITED + position
                lost = [e for e in self.old_edges if e[1] == target and e not in new_edges]
                origin = lost[0] if len(lost) == 1 and (lost[0], target) not in replaced else None
                tail = End(source, self._carrier(source, origin[0] if origin else None), rank)
                head = End(target, origin[0]) if origin else End(target, NONE, rank)
                yield InnerLink(tail, head, origin, unplaced[edge])

    def _implied_links(self) -> Iterator[InnerLink]:
        for source, target in self.old_edges:
            if source in self.deleted or target in self.deleted:
                for tail in self._ends("out", source, target):
                    for head in self._ends("in", target, source):
                        if tail.node != head.node:
                            yield InnerLink(tail, head, (source, target))

    def _ends(self, direction: str, node: int, neighbour: int) -> list[End]:
        if node in self.deleted:
            return self.heirs[direction].get(node, [])
        return [End(node, neighbour)]

    def _assignments(self, element: Element, place: str) -> tuple[Assignment, ...]:
        assignments = []
        for clause in element.clauses():
            key = clause.subject
            if key in _DIRECTIONS:
                if place.startswith("edge"):
                    raise RewriteError(f"{key[0]} belongs on a node, not on {place}")
                continue
            if isinstance(key, str) or clause.operator != ":" or len(clause.operands) != 1:
                raise RewriteError(
                    f"{place} of the rewrite has a test; a rewrite takes only `key: value`"
                )
            if not all(isinstance(step, str) for step in key):
                raise RewriteError(f"{place} of the rewrite sets a list item; set the whole list")
            assignments.append(Assignment(tuple(map(str, key)), self._value(clause, place)))
        return tuple(assignments)

    def _value(self, clause: Attribute, place: str) -> Any:
        (operand,) = clause.operands
        if not isinstance(operand, Reference):
            return value_of(operand, self.params)
        if operand.node not in self.lhs.names:
            raise RewriteError(
                f"{place} reads from {operand.node!r}, which is not a node of select"
            )
        return Field(self.number[operand.node], operand.key)

    def _pair(self, edge: Any) -> Pair:
        return self.number[edge.source], self.number[edge.target]

    def _spell(self, edge: Pair) -> str:
        return f"{self.names[edge[0]]} => {self.names[edge[1]]}"
