"""Patterns made from other patterns: parts, and copies with one element changed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from loom.language.pattern import Attribute, Edge, Element, Node, Pattern, Reference

E = TypeVar("E", bound=Element)


def spelled_out(pattern: Pattern, *, attributes: bool = True) -> Pattern:
    """The pattern with every constraint as an attribute, the type included."""

    def spell(element: E) -> E:
        clauses = tuple(element.clauses()) if attributes else ()
        return replace(element, positional=(), attributes=clauses)

    return Pattern(tuple(map(spell, pattern.nodes)), tuple(map(spell, pattern.edges)))


def referred_to(*clauses: Attribute) -> set[str]:
    return {o.node for clause in clauses for o in clause.operands if isinstance(o, Reference)}


def part(pattern: Pattern, names: Collection[str]) -> Pattern:
    """These nodes and the edges among them, without clauses that refer to other nodes."""

    def cut(element: E) -> E:
        kept = (c for c in element.attributes if referred_to(c).issubset(names))
        return replace(element, attributes=tuple(kept))

    return Pattern(
        tuple(cut(node) for node in pattern.nodes if node.name in names),
        tuple(cut(e) for e in pattern.edges if e.source in names and e.target in names),
    )


def with_clauses(pattern: Pattern, element: Node | Edge, *clauses: Attribute) -> Pattern:
    def swap(other: E) -> E:
        return replace(other, attributes=clauses) if other == element else other

    return Pattern(tuple(map(swap, pattern.nodes)), tuple(map(swap, pattern.edges)))


def alone(element: Node | Edge) -> Pattern:
    """A pattern of one element, with bare nodes for the other names that it uses."""
    names = referred_to(*element.attributes)
    if isinstance(element, Node):
        return Pattern((element, *(Node(name=name) for name in sorted(names - {element.name}))))
    names |= {element.source, element.target}
    return Pattern(tuple(Node(name=name) for name in sorted(names)), (element,))


def merged(first: Pattern, second: Pattern) -> Pattern:
    """The constraints of both. The nodes of the first keep their places."""
    clauses: dict[str, tuple[Attribute, ...]] = {}
    for node in first.nodes + second.nodes:
        clauses[node.name] = clauses.get(node.name, ()) + node.attributes
    nodes = tuple(Node(name=name, attributes=found) for name, found in clauses.items())
    return Pattern(nodes, first.edges + second.edges)


def neighbours(pattern: Pattern, names: Collection[str]) -> list[str]:
    """The other nodes that an edge or path joins to these, in the pattern's order."""
    near = {e.target for e in pattern.edges if e.source in names}
    near |= {e.source for e in pattern.edges if e.target in names}
    return [name for name in pattern.names if name in near and name not in names]


def components(pattern: Pattern) -> list[set[str]]:
    found: list[set[str]] = []
    for name in pattern.names:
        if not any(name in names for names in found):
            found.append({name})
            while more := neighbours(pattern, found[-1]):
                found[-1].update(more)
    return found


def is_connected(pattern: Pattern) -> bool:
    return len(components(pattern)) == 1
