"""A `Pattern` and its parameters to a `Query`: numbered nodes, and tests on canonical values."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from loom.errors import ArgumentError
from loom.language.pattern import (
    TYPE_KEY,
    Constant,
    Degree,
    Edge,
    Element,
    Key,
    Node,
    Operator,
    Parameter,
    Pattern,
    Reference,
)
from loom.language.pattern import Operand as Value
from loom.values import OPAQUE, canonical, comparable_text

Subject: TypeAlias = Key | Degree
Pair: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Field:
    """A property of a pattern node."""

    node: int
    key: Key


@dataclass(frozen=True)
class Test:
    """A condition on a property or a degree. An operand is canonical JSON, or a field."""

    subject: Subject
    operator: Operator
    operands: tuple[str | Field, ...]

    @property
    def fields(self) -> list[Field]:
        return [operand for operand in self.operands if isinstance(operand, Field)]

    @property
    def is_on_type(self) -> bool:
        """Whether the types' codes alone can answer it. None also stands for a missing type."""
        is_equality = self.subject == TYPE_KEY and self.operator in (":", "!=")
        return is_equality and not self.fields and "null" not in self.operands


@dataclass(frozen=True)
class Link:
    """A pattern edge."""

    source: int
    target: int
    tests: tuple[Test, ...] = ()


@dataclass(frozen=True)
class Path(Link):
    """One or more edges that each pass `tests`, through vertices whose types pass `via`."""

    via: tuple[Test, ...] = ()


@dataclass(frozen=True)
class Operand(Link):
    """A term's operand: one use, whichever others the same vertices have."""

    slot: int | None = None
    """A negative one counts from the end. None is either of the two."""
    before_last: int = 0
    """How many slots must follow it."""
    count: int | None = None
    """How many operands its target has, if that is fixed."""
    output: int | None = None


@dataclass(frozen=True)
class Exclusion:
    """An `unless` pattern. Its first nodes are these nodes of the main one."""

    query: Query
    outer: tuple[int, ...]


@dataclass(frozen=True)
class Query:
    """What to match. `tests` has an entry for each node."""

    names: tuple[str, ...]
    tests: tuple[tuple[Test, ...], ...]
    edges: tuple[Link, ...]
    induced: bool = True
    paths: tuple[Path, ...] = ()
    unless: tuple[Exclusion, ...] = ()
    shared: frozenset[int] = frozenset()
    """Nodes that may bind one vertex together."""
    swaps: tuple[Pair, ...] = ()
    """By their places in `edges`, the operands that may stand either way round."""
    carriers: tuple[tuple[int, ...], ...] = ()
    """For each of a term's variables, the operands that must have the same output."""
    roles: tuple[int, ...] = ()
    """If a filter follows, a number for each node. Only nodes with equal ones are put in order,
    and a set of vertices that is still found twice is left for the filter to choose from.
    """
    annotated: tuple[Node, ...] = ()
    """The nodes that have further positional values after their type."""

    @cached_property
    def annotations(self) -> dict[str, str]:
        """The canonical text of each word that follows a node's type, with that node's name."""
        words = {
            str(canonical(word)): node.name
            for node in self.annotated
            for word in node.args[1:]
            if isinstance(word, str)
        }
        for other in self.unless:
            words |= other.query.annotations
        return words

    def read_by_filter(self, apart: Collection[int], alike: Collection[int] = ()) -> Query:
        """With roles. The nodes `alike` are ordered among themselves, and those `apart` never."""
        nodes = range(len(self.names))
        return replace(self, roles=tuple(n if n in apart else -1 - (n in alike) for n in nodes))

    @property
    def width(self) -> int:
        """A match has each node's vertex, each variable's output, and each swap's first slot."""
        return len(self.names) + len(self.carriers) + len(self.swaps)

    @cached_property
    def is_term(self) -> bool:
        return any(isinstance(edge, Operand) for edge in self.edges)

    @cached_property
    def fields(self) -> list[Field]:
        """The properties that tests refer to by a node's name."""
        groups = (*self.tests, *(edge.tests for edge in self.edges))
        return list(dict.fromkeys(f for tests in groups for test in tests for f in test.fields))

    @cached_property
    def vertex_keys(self) -> tuple[Key, ...]:
        own = _keys(test for tests in self.tests for test in tests if not test.is_on_type)
        excluded = (key for other in self.unless for key in other.query.vertex_keys)
        return tuple(dict.fromkeys([*own, *(field.key for field in self.fields), *excluded]))

    @cached_property
    def edge_keys(self) -> tuple[Key, ...]:
        own = _keys(test for link in (*self.edges, *self.paths) for test in link.tests)
        excluded = (key for other in self.unless for key in other.query.edge_keys)
        return tuple(dict.fromkeys([*own, *excluded]))

    @property
    def has_paths(self) -> bool:
        return bool(self.paths) or any(other.query.paths for other in self.unless)

    @cached_property
    def degrees(self) -> frozenset[Subject]:
        """Those that it tests."""
        own = (t.subject for tests in self.tests for t in tests if isinstance(t.subject, str))
        return frozenset(own).union(*(other.query.degrees for other in self.unless))

    @cached_property
    def scanned_nodes(self) -> tuple[int, ...]:
        """The nodes for which edge rows are not enough."""
        on_edges = {node for edge in self.edges for node in (edge.source, edge.target)}
        referred_to = {field.node for field in self.fields}
        return tuple(
            node
            for node, tests in enumerate(self.tests)
            if node in referred_to or node not in on_edges or not all(t.is_on_type for t in tests)
        )

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(
            (self.names, self.tests, self.edges, self.induced, self.paths, self.unless, self.shared)
        )


def resolve_pattern(
    pattern: Pattern,
    params: Mapping[str, Any] | None = None,
    *,
    induced: bool = True,
    attributes: bool = True,
    unless: tuple[Pattern, ...] = (),
    shared: frozenset[str] = frozenset(),
) -> Query:
    """Number the nodes, fill in the parameters, and turn attributes into tests."""
    numbers = {name: number for number, name in enumerate(pattern.names)}

    def operand(value: Value) -> str | Field:
        if isinstance(value, Reference):
            if value.node not in numbers:
                raise ArgumentError(f"the pattern refers to {value.node!r}, which is not its node")
            return Field(numbers[value.node], value.key)
        text = comparable_text(value_of(value, params))
        if OPAQUE in text:
            what = f"${value.name}" if isinstance(value, Parameter) else repr(value.value)
            raise ArgumentError(f"cannot match on {what}: JSON cannot hold its value")
        return text

    def tests(element: Element) -> tuple[Test, ...]:
        return tuple(
            Test(clause.subject, clause.operator, tuple(map(operand, clause.operands)))
            for clause in (element.clauses() if attributes else ())
            if clause.subject != "via"
        )

    def path(edge: Edge) -> Path:
        via = tuple(
            Test(TYPE_KEY, clause.operator, tuple(map(operand, clause.operands)))
            for clause in edge.attributes
            if clause.subject == "via" and attributes
        )
        return Path(numbers[edge.source], numbers[edge.target], tests(edge), via)

    def exclusion(other: Pattern) -> Exclusion:
        named = {*other.names, *_referred_to(other)}
        common = [name for name in pattern.names if name in named]
        nodes = [other.node(name) if name in other.names else Node(name=name) for name in common]
        nodes += [node for node in other.nodes if node.name not in numbers]
        query = resolve_pattern(
            replace(other, nodes=tuple(nodes)),
            params,
            induced=False,
            attributes=attributes,
            shared=shared,
        )
        return Exclusion(query, tuple(numbers[name] for name in common))

    return Query(
        pattern.names,
        tuple(map(tests, pattern.nodes)),
        tuple(
            Link(numbers[edge.source], numbers[edge.target], tests(edge))
            for edge in pattern.edges
            if not edge.is_path
        ),
        induced,
        tuple(path(edge) for edge in pattern.edges if edge.is_path),
        tuple(exclusion(other) for other in unless if other.nodes),
        frozenset(numbers[name] for name in shared if name in numbers),
        annotated=tuple(node for node in pattern.nodes if attributes and len(node.positional) > 1),
    )


def value_of(operand: Constant | Parameter, params: Mapping[str, Any] | None) -> Any:
    """The Python value of a literal or a parameter."""
    if isinstance(operand, Constant):
        return operand.with_lists()
    if not params or operand.name not in params:
        raise ArgumentError(f"the pattern uses ${operand.name}, but params has no {operand.name!r}")
    return params[operand.name]


def reachable(count: int, edges: Iterable[Pair]) -> list[set[int]]:
    """For each node of a pattern, the nodes that one or more of these edges lead to."""
    reach: list[set[int]] = [set() for _ in range(count)]
    for source, target in edges:
        reach[source].add(target)
    for middle in range(count):
        for found in reach:
            if middle in found:
                found |= reach[middle]
    return reach


def _referred_to(pattern: Pattern) -> Iterator[str]:
    for element in (*pattern.nodes, *pattern.edges):
        for clause in element.clauses():
            yield from (value.node for value in clause.operands if isinstance(value, Reference))


def _keys(tests: Iterable[Test]) -> Iterator[Key]:
    return (test.subject for test in tests if isinstance(test.subject, tuple))
