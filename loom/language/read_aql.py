"""AQL to a `Pattern`: repeated names become one node, and groups fan out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, product
from typing import Any, NamedTuple, Protocol, TypeAlias

from loom.errors import ArgumentTypeError
from loom.language.pattern import MAX_NODES, Attribute, Edge, Element, Node, Operand, Pattern
from loom.language.read_braces import Entry, Owner, read_braces
from loom.language.read_operands import read_operands
from loom.language.tokens import Source, Span, quote, tokenize

ReadValue: TypeAlias = Callable[[Entry], tuple[Operand, ...]]

_BARE = Element()


class QGraphLike(Protocol):
    """What identifies heterograph's `QGraph`, which Loom cannot count on importing."""

    pattern: str
    graph_def: Any


def parse(source: str | Pattern | QGraphLike) -> Pattern:
    """The pattern that AQL text describes. A `QGraph` stands for the text it was made from.

    >>> parse("q => (a | b) => d").names
    ('q', 'a', 'b', 'd')
    """
    if isinstance(source, Pattern):
        return source
    text = getattr(source, "pattern", None) if hasattr(source, "graph_def") else source
    if not isinstance(text, str):
        raise ArgumentTypeError(
            f"a pattern must be AQL text, a Pattern or a QGraph, not {type(source).__name__}"
        )
    return _parse_text(text)


def read_aql(
    span: Span, spare_names: Iterator[str] | None = None, read_value: ReadValue | None = None
) -> Pattern:
    """A rule file gives `spare_names`. There a node may be `_`, and its braces may be empty."""
    reader = _Reader(spare_names, read_value or _plain_value)
    for chain in span.split(";"):
        if chain.tokens:
            reader.chain(chain, "';' or the end of the pattern")
    nodes = tuple(
        Node(name=name, positional=braces.positional, attributes=braces.attributes)
        for name, braces in reader.nodes.items()
    )
    return Pattern(nodes, _edges(reader.arrows), span.text)


def new_spare_names() -> Iterator[str]:
    """A name for each `_` of one rule. No text can give a node such a name."""
    return (f"_{number}" for number in count(1))


def is_spare(name: str) -> bool:
    return name.startswith("_")


@lru_cache(maxsize=256)
def _parse_text(text: str) -> Pattern:
    return replace(read_aql(tokenize(Source(text))), text=text)


def _plain_value(entry: Entry) -> tuple[Operand, ...]:
    return read_operands(entry.value)


class _Ends(NamedTuple):
    """The nodes of a fragment that an arrow before it reaches, and that one after it leaves."""

    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()


@dataclass
class _Arrow:
    place: Span
    braces: Element
    is_path: bool
    sources: tuple[str, ...]
    targets: tuple[str, ...] = ()


class _Reader:
    """Collects nodes and arrows in the text's order. It recurses only into parentheses."""

    def __init__(self, spare_names: Iterator[str] | None, read_value: ReadValue) -> None:
        self._spare_names = spare_names
        self._read_value = read_value
        self.nodes: dict[str, Element] = {}
        self.arrows: list[_Arrow] = []

    def chain(self, span: Span, ending: str) -> _Ends:
        """`ending` says, for an error, what may follow the chain."""
        (first, last), position = self._part(span, 0)
        while position < len(span):
            arrow, position = self._arrow(span, position, last, ending)
            self.arrows.append(arrow)  # before the arrows inside the next part
            (arrow.targets, last), position = self._part(span, position)
        return _Ends(first, last)

    def _part(self, span: Span, position: int) -> tuple[_Ends, int]:
        """A node, a group or `0`, and the position after it."""
        if span.kind(position) == "(":
            return self._group(span.inside(position)), position + 1
        if span.word(position) == "0":
            return _Ends(), position + 1
        place = span[position : position + 1]
        name = self._node(place)
        position += 1
        if span.kind(position) == "{":
            self._set_braces(name, place, span.inside(position))
            position += 1
        return _Ends((name,), (name,)), position

    def _group(self, inside: Span) -> _Ends:
        branches = [self.chain(part, "'|' or ')'") for part in inside.split("|") or [inside]]
        return _Ends(
            tuple(dict.fromkeys(name for branch in branches for name in branch.first)),
            tuple(dict.fromkeys(name for branch in branches for name in branch.last)),
        )

    def _node(self, place: Span) -> str:
        name = place.word(0)
        if name == "_" and self._spare_names is not None:
            name = next(self._spare_names)
        elif place.kind(0) != "name" or is_spare(name):
            raise place.expected("a name, '(' or '0'")
        self.nodes.setdefault(name, _BARE)
        if len(self.nodes) > MAX_NODES:
            raise place.error(f"a pattern has at most {MAX_NODES} nodes")
        return name

    def _set_braces(self, name: str, place: Span, inside: Span) -> None:
        if not inside.tokens and self._spare_names is not None:
            return
        if self.nodes[name] is not _BARE:
            raise _given_twice(place, f"node {quote(name)}")
        self.nodes[name] = self._element(inside, "node")

    def _arrow(
        self, span: Span, position: int, sources: tuple[str, ...], ending: str
    ) -> tuple[_Arrow, int]:
        """An arrow, and the position after it."""
        place = span[position : position + 1]
        if place.text in ("=>", "=>+"):
            return _Arrow(place, _BARE, place.text == "=>+", sources), position + 1
        if place.text != "=" or span.kind(position + 1) != "{":
            braces = "'{', " if span.kind(position - 1) == "name" else ""
            raise place.expected(f"'=>', '={{', {braces}{ending}")
        if span.word(position + 2) != ">":
            raise span[position + 2 :].expected("'>' to end the arrow")
        is_path = span.word(position + 3) == "+"
        element = self._element(span.inside(position + 1), "path" if is_path else "edge")
        return _Arrow(place, element, is_path, sources), position + (4 if is_path else 3)

    def _element(self, inside: Span, owner: Owner) -> Element:
        positional = []
        attributes = []
        for entry in read_braces(inside, owner):
            operands = self._read_value(entry)
            if entry.subject is None:
                positional.append(operands)
            else:
                attributes.append(Attribute(entry.subject, entry.operator, operands))
        return Element(positional=tuple(positional), attributes=tuple(dict.fromkeys(attributes)))


def _edges(arrows: list[_Arrow]) -> tuple[Edge, ...]:
    edges: dict[tuple[str, str, bool], Element] = {}
    for arrow in arrows:
        for source, target in product(arrow.sources, arrow.targets):
            known = edges.setdefault((source, target, arrow.is_path), _BARE)
            if arrow.braces is _BARE:
                continue
            if known is not _BARE:
                kind, symbol = ("path", "=>+") if arrow.is_path else ("edge", "=>")
                raise _given_twice(arrow.place, f"{kind} {quote(f'{source} {symbol} {target}')}")
            edges[source, target, arrow.is_path] = arrow.braces
    return tuple(
        Edge(
            source=source,
            target=target,
            positional=braces.positional,
            attributes=braces.attributes,
            is_path=is_path,
        )
        for (source, target, is_path), braces in edges.items()
    )


def _given_twice(place: Span, what: str) -> Exception:
    return place.error(f"{what} already has arguments: give them all in one place")
