"""AQL in a clause's body, as atoms. Each edge is one, so that demand can pass along the pattern."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from loom.language.clauses import Atom, Clause, Datalog, name_at
from loom.language.pattern import TYPE_KEY, Attribute, Edge, Node, Pattern, Reference
from loom.language.read_aql import is_spare, new_spare_names, read_aql
from loom.language.tokens import Span

PATH = "#path"
"""Starts the key of the relation that a path stands for."""

EDGES = Pattern((Node(name="a"), Node(name="b")), (Edge(source="a", target="b"),), "a => b")


class NamedEdge(NamedTuple):
    ends: tuple[str, ...]
    tests: list[Attribute]
    tests_ends: bool


def read_edge(span: Span) -> NamedEdge:
    """The pattern before `as`."""
    pattern = read_aql(span, new_spare_names())
    edges = pattern.edges
    if (
        len(edges) != 1
        or edges[0].is_path
        or {*pattern.names} != {edges[0].source, edges[0].target}
    ):
        raise span.error("`as` follows a single edge, as in `a => b as e`")
    variables = _variables(pattern, span)
    ends = variables[edges[0].source], variables[edges[0].target]
    tests_ends = any(any(node.clauses()) for node in pattern.nodes)
    return NamedEdge(ends, list(edges[0].clauses()), tests_ends)


def read_fragment(span: Span, program: Datalog, *, is_whole: bool = False) -> list[Atom]:
    """With `is_whole`, one atom. Paths become relations of the program."""
    pattern = read_aql(span, new_spare_names())
    variables = _variables(pattern, span)
    if not pattern.nodes:
        raise span.expected("a pattern with a node")
    pieces = list(_pieces(pattern))
    if (is_whole and len(pieces) > 1) or _is_indivisible(pattern):
        pieces = [(pattern, pattern.names)]
    atoms = [Atom(piece, tuple(variables[n] for n in names), span) for piece, names in pieces]
    return [_as_recursion(atom, program) if _is_lone_path(atom) else atom for atom in atoms]


def _variables(pattern: Pattern, place: Span) -> dict[str, str]:
    numbered = enumerate(pattern.names)
    return {name: name_at(place, f"{n}_") if is_spare(name) else name for n, name in numbered}


def _is_indivisible(pattern: Pattern) -> bool:
    """Whether nodes refer to one another, or the pattern's edges tie the ends of its paths."""
    clauses = (c for element in (*pattern.nodes, *pattern.edges) for c in element.clauses())
    if any(isinstance(operand, Reference) for clause in clauses for operand in clause.operands):
        return True
    parts = {name: {name} for name in pattern.names}
    for edge in (edge for edge in pattern.edges if not edge.is_path):
        joined = parts[edge.source] | parts[edge.target]
        parts |= dict.fromkeys(joined, joined)
    return any(edge.is_path and edge.target in parts[edge.source] for edge in pattern.edges)


def _pieces(pattern: Pattern) -> Iterator[tuple[Pattern, tuple[str, ...]]]:
    """Their nodes are named alike, so that equal pieces are one relation."""
    on_edges: set[str] = set()
    for edge in pattern.edges:
        ends = tuple(dict.fromkeys((edge.source, edge.target)))
        nodes = (Node(name="") if edge.is_path else pattern.node(end) for end in ends)
        named = tuple(replace(node, name=name) for node, name in zip(nodes, "ab", strict=False))
        if not edge.is_path:
            on_edges.update(ends)
        yield Pattern(named, (replace(edge, source="a", target=named[-1].name),)), ends
    on_paths = {end for edge in pattern.edges for end in (edge.source, edge.target)}
    for node in pattern.nodes:
        if node.name not in on_edges and (node.name not in on_paths or any(node.clauses())):
            yield Pattern((replace(node, name="a"),)), (node.name,)


def _is_lone_path(atom: Atom) -> bool:
    piece = atom.relation
    return (
        isinstance(piece, Pattern)
        and piece.nodes == EDGES.nodes
        and [(e.source, e.is_path) for e in piece.edges] == [("a", True)]
    )


def _as_recursion(atom: Atom, program: Datalog) -> Atom:
    assert isinstance(atom.relation, Pattern)
    (path,) = atom.relation.edges
    place = atom.place
    tests = tuple(test for test in path.attributes if test.subject != "via")
    via = tuple(replace(t, subject=TYPE_KEY) for t in path.attributes if t.subject == "via")
    step = replace(EDGES, edges=(replace(path, is_path=False, attributes=tests),))
    further = replace(step, nodes=(Node(name="a", attributes=via), Node(name="b")))
    key = f"{PATH}{path!r}"
    if key not in program.relations:
        program.declare(key, "ab", place, place.one_line)
        program.add(Clause(Atom(key, ("a", "b"), place), (Atom(step, ("a", "b"), place),), place))
        body = Atom(key, ("a", "b"), place), Atom(further, ("b", "c"), place)
        program.add(Clause(Atom(key, ("a", "c"), place), body, place))
    return replace(atom, relation=key)
