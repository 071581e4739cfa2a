"""`HypergraphRule`: finding a left-hand side, and replacing it."""

from __future__ import annotations

from collections.abc import Callable

from loom.dialects.hypergraph._diagram import Diagram
from loom.dialects.hypergraph._labels import has_wildcard
from loom.dialects.hypergraph._match import LeftSide, Match
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph, diagram_of, structure_of
from loom.dialects.hypergraph._order import schedule
from loom.dialects.hypergraph._query import Query
from loom.dialects.hypergraph._rewrite import Site, compatible, replace
from loom.dialects.hypergraph._structure import Structure
from loom.engine import Rule
from loom.errors import ArgumentError, ArgumentTypeError, RewriteError


class HypergraphRule(Rule):
    """Replaces `lhs` with `rhs`, which may be a function of the match. It is checked when made."""

    def __init__(
        self,
        name: str,
        lhs: OpenHypergraph,
        rhs: OpenHypergraph | Callable[[Match], OpenHypergraph],
        *,
        description: str = "",
    ) -> None:
        super().__init__(name, description)
        self._rhs: Diagram | Callable[[Match], OpenHypergraph]
        try:
            self._lhs = LeftSide(diagram_of(lhs, "the left-hand side"))
            self._query = Query(self._lhs.graph)
            self._rhs = rhs if callable(rhs) else diagram_of(rhs, "the right-hand side")
            if isinstance(self._rhs, Diagram):
                self._lhs.check_replacement(self._rhs, self._lhs.graph.types)
        except ArgumentError as error:
            error.add_note(f"in rule {name!r}")
            raise
        self._generic = any(map(has_wildcard, self._lhs.graph.types.values()))

    def find(self, host: OpenHypergraph) -> list[Match]:
        """Every valid match, overlapping ones too, in order of their edges' IDs."""
        program_of(host)
        return [m for m in self._query.candidates(host) if self._lhs.fault(host, m) is None]

    def rewrite(self, host: OpenHypergraph, match: Match) -> None:
        """Replace one match in place. If this raises, the host is unchanged."""
        graph = program_of(host)
        if not isinstance(match, Match):
            raise ArgumentTypeError(f"expected a Match, not {type(match).__name__}")
        match = Match(dict(match.nodes), dict(match.edges), host=host)
        if fault := self._lhs.fault(host, match):
            raise RewriteError(f"rule {self.name!r} refuses the match: {fault}")
        self._replace(graph, [(self._lhs, match)])

    def apply(self, graph: OpenHypergraph) -> bool:
        """Replace all compatible matches, and say whether there were any."""
        host = program_of(graph)
        sites = compatible(graph, ((self._lhs, match) for match in self._query.candidates(graph)))
        if sites:
            self._replace(host, sites)
        return bool(sites)

    def _replace(self, host: Structure, sites: list[Site]) -> None:
        was_locked, host.locked = host.locked, True
        try:
            replacements = [self._replacement(host, match) for _, match in sites]
        finally:
            host.locked = was_locked
        replace(host, sites, replacements)

    def _replacement(self, host: Structure, match: Match) -> Diagram:
        rhs = self._rhs
        if not isinstance(rhs, Diagram):
            result = rhs(Match(dict(match.nodes), dict(match.edges), host=match.host))
            rhs = diagram_of(result, f"the right-hand side of rule {self.name!r}")
        elif not self._generic:
            return rhs
        try:
            self._lhs.check_replacement(
                rhs, {n: host.get("node", v) for n, v in match.nodes.items()}
            )
        except ArgumentError as error:
            raise RewriteError(f"rule {self.name!r} cannot replace {match}: {error}") from None
        return rhs


def program_of(host: OpenHypergraph) -> Structure:
    graph = structure_of(host, "the host")
    if graph.program_version != graph.version:
        schedule(graph.diagram())
        graph.program_version = graph.version
    return graph
