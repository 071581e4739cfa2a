"""From a syntax tree to a `Pattern`: repeated names become one node, and groups fan out."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from lark import Token, Tree

from loom.aql.pattern import Edge, Element, Node, Pattern
from loom.aql.read_arguments import read_arguments
from loom.aql.source import error_at, quote

_BARE = Element()


class _Ends(NamedTuple):
    """The nodes of a fragment that an arrow before it reaches, and that one after it leaves."""

    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()


@dataclass
class _Arrow:
    token: Token
    braces: Element
    is_path: bool
    sources: tuple[str, ...]
    targets: tuple[str, ...] = ()


def build_pattern(text: str, tree: Tree[Any]) -> Pattern:
    """The pattern that a text's tree describes."""
    walk = _Walk(text)
    for chain in tree.children:
        walk.chain(chain)
    nodes = tuple(
        Node(name=name, positional=braces.positional, attributes=braces.attributes)
        for name, braces in walk.nodes.items()
    )
    return Pattern(nodes, _edges(text, walk.arrows), text)


class _Walk:
    """Collects nodes and arrows in the text's order. It recurses only into parentheses."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.nodes: dict[str, Element] = {}
        self.arrows: list[_Arrow] = []

    def chain(self, chain: Tree[Any]) -> _Ends:
        head, *rest = chain.children
        first, last = self._term(head)
        for edge, term in zip(rest[::2], rest[1::2], strict=True):
            arrow = self._arrow(edge, last)  # listed before the arrows inside the next term
            arrow.targets, last = self._term(term)
        return _Ends(first, last)

    def _term(self, term: Tree[Any]) -> _Ends:
        if term.data == "node":
            return self._node(*term.children)
        if term.data == "group":
            branches = [self.chain(chain) for chain in term.children]
            return _Ends(
                tuple(dict.fromkeys(name for branch in branches for name in branch.first)),
                tuple(dict.fromkeys(name for branch in branches for name in branch.last)),
            )
        return _Ends()

    def _node(self, token: Any, *arguments: Tree[Any]) -> _Ends:
        name = str(token)
        known = self.nodes.setdefault(name, _BARE)
        if arguments:
            if known is not _BARE:
                raise _given_twice(self._text, token, f"node {quote(name)}")
            self.nodes[name] = read_arguments(self._text, arguments[0], "node")
        return _Ends((name,), (name,))

    def _arrow(self, edge: Any, sources: tuple[str, ...]) -> _Arrow:
        token, *arguments = edge.children
        braces = read_arguments(self._text, arguments[0], edge.data) if arguments else _BARE
        self.arrows.append(_Arrow(token, braces, edge.data == "path", sources))
        return self.arrows[-1]


def _edges(text: str, arrows: list[_Arrow]) -> tuple[Edge, ...]:
    edges: dict[tuple[str, str, bool], Element] = {}
    for arrow in arrows:
        for source, target in product(arrow.sources, arrow.targets):
            known = edges.setdefault((source, target, arrow.is_path), _BARE)
            if arrow.braces is not _BARE:
                if known is not _BARE:
                    kind, symbol = ("path", "=>+") if arrow.is_path else ("edge", "=>")
                    what = f"{kind} {quote(f'{source} {symbol} {target}')}"
                    raise _given_twice(text, arrow.token, what)
                edges[source, target, arrow.is_path] = arrow.braces
    return tuple(
        Edge(
            source=s,
            target=t,
            positional=braces.positional,
            attributes=braces.attributes,
            is_path=is_path,
        )
        for (s, t, is_path), braces in edges.items()
    )


def _given_twice(text: str, token: Token, what: str) -> Exception:
    return error_at(text, token, f"{what} already has arguments: give them all in one place")
