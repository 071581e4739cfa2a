"""Misses that bind only a connected part of the pattern."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from loom.engine.why_not.probe import Candidate, Kind, Match, Probe
from loom.engine.why_not.reshape import alone, neighbours, part
from loom.engine.why_not.wording import actual, actual_on_edge, element_text, label
from loom.language.pattern import TYPE_KEY, Edge, Pattern

_SHOWN = 3


def largest_parts(probe: Probe, pattern: Pattern) -> Iterator[Candidate]:
    """For a pattern without matches. A part grows a node at a time for as long as it matches."""
    grown: list[set[str]] = []
    # A node that asks for much is the likeliest to start at the place that the user means.
    for start in sorted(pattern.nodes, key=lambda node: -len(node.attributes)):
        if not any(start.name in names for names in grown):
            grown.append(_grow(probe, pattern, start.name))
    # A part that constrains nothing matches anywhere, and so says nothing.
    parts = [part(pattern, names) for names in grown if 0 < len(names) < len(pattern.nodes)]
    parts = [found for found in parts if _clauses(found) or not _clauses(pattern)]
    most = max((len(found.nodes) for found in parts), default=0)
    for found in parts:
        if len(found.nodes) == most:
            for match in probe.find(found):
                reasons = [
                    _stop(probe, pattern, name, match) for name in neighbours(pattern, match)
                ]
                yield Candidate(Kind.PART, match, "; ".join(reasons[:_SHOWN]))


def loose_ends(probe: Probe, pattern: Pattern) -> Iterator[Candidate]:
    """Misses that match all but one leaf of the pattern, because the leaf's edge is missing."""
    for name in pattern.names:
        edges = [edge for edge in pattern.edges if name in (edge.source, edge.target)]
        rest = part(pattern, set(pattern.names) - {name})
        if len(edges) == 1 and (_clauses(rest) or not _clauses(pattern)):
            for match in probe.find(rest, [alone(replace(edges[0], attributes=()))]):
                yield Candidate(Kind.PART, match, _stop(probe, pattern, name, match))


def _grow(probe: Probe, pattern: Pattern, start: str) -> set[str]:
    if not probe.find(part(pattern, {start}), most=1):
        return set()
    names = {start}
    refused: set[str] = set()
    while near := [name for name in neighbours(pattern, names) if name not in refused]:
        name = max(near, key=lambda name: len(pattern.node(name).attributes))
        # A larger part only asks for more, so a node that fails once need not be tried again.
        fits = probe.find(part(pattern, names | {name}), most=1)
        (names if fits else refused).add(name)
    return names


def _clauses(pattern: Pattern) -> int:
    return sum(len(element.attributes) for element in (*pattern.nodes, *pattern.edges))


def _stop(probe: Probe, pattern: Pattern, name: str, match: Match) -> str:
    """Why a part ends before this node, with what the graph has there."""
    edges = [
        edge
        for edge in pattern.edges
        if (edge.source == name and edge.target in match)
        or (edge.target == name and edge.source in match)
    ]
    wanted = f"{element_text(pattern.node(name))} with {' and '.join(map(element_text, edges))}"
    return f"nothing fits {wanted}: {_instead(probe, pattern, name, edges[0], match)}"


def _instead(probe: Probe, pattern: Pattern, name: str, edge: Edge, match: Match) -> str:
    host, outward = probe.host, edge.target == name
    anchor = edge.source if outward else edge.target
    around = (host.targets if outward else host.sources)(match[anchor])
    free = [vertex for vertex in around if vertex not in match.values()]
    if not free:
        return f"{anchor} has no {'other ' * bool(around)}{'out' if outward else 'in'}-edge"
    shown = []
    for vertex in free[:_SHOWN]:
        facts = []
        if not edge.is_path:
            ends = (match[anchor], vertex) if outward else (vertex, match[anchor])
            clauses = pattern.node(name).attributes
            facts += [actual(host, vertex, c) for c in clauses if c.subject != TYPE_KEY]
            facts += [f"on the edge, {actual_on_edge(host, ends, c)}" for c in edge.attributes]
        shown.append(label(host, vertex) + f" ({', '.join(facts)})" * bool(facts))
    more = f" and {len(free) - _SHOWN:,} more" * (len(free) > _SHOWN)
    return f"{anchor} {'leads to' if outward else 'comes from'} {', '.join(shown)}{more}"
