"""`Match`, and the five conditions that make one valid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from loom.dialects.hypergraph._diagram import Diagram
from loom.dialects.hypergraph._labels import has_wildcard, same
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph
from loom.dialects.hypergraph._order import has_path, schedule
from loom.errors import ArgumentError, GraphError


@dataclass(frozen=True)
class Match:
    """Maps from a left-hand side's nodes and edges to a host's.

    `host` is set in the matches that `find` gives and that a right-hand side function gets.
    """

    nodes: Mapping[int, int]
    edges: Mapping[int, int]
    host: OpenHypergraph | None = field(default=None, compare=False, repr=False, kw_only=True)


def checked_side(side: Diagram, name: str) -> list[int]:
    """The schedule of one side of a rule, which must compute all its nodes from its sources."""
    try:
        order = schedule(side)
    except GraphError as error:
        raise ArgumentError(f"in the {name}, {error}") from None
    for node, producers in side.producers.items():
        if not producers and node not in side.sources:
            raise ArgumentError(f"in the {name}, node {node} has no producer and is not a source")
    return order


class LeftSide:
    """A checked left-hand side."""

    def __init__(self, graph: Diagram) -> None:
        if not graph.edges:
            raise ArgumentError("the left-hand side is empty or a bare wire: it needs an edge")
        order = checked_side(graph, "left-hand side")
        for node in graph.sources:
            if node in graph.targets or not graph.readers[node]:
                raise ArgumentError(f"node {node} of the left-hand side is a bare wire")
        self.graph = graph
        self.interior = [node for node in graph.types if node not in graph.boundary]
        feeds = {node: {node} for node in graph.sources}
        for edge in order:
            _, ins, outs = graph.edges[edge]
            feeds.update({out: {source for n in ins for source in feeds[n]} for out in outs})
        # If every source feeds every target, a path back would be a cycle in the host, and no
        # replacement can connect anything new. Most rules are like this, and need no search.
        self.connected = all(len(feeds[node]) == len(graph.sources) for node in graph.targets)

    def fault(self, host: OpenHypergraph, match: Match) -> str | None:
        """The first condition that the match breaks."""
        lhs, nodes, edges = self.graph, match.nodes, match.edges
        if nodes.keys() != lhs.types.keys() or edges.keys() != lhs.edges.keys():
            return "it must map exactly the nodes and edges of the left-hand side"
        for kind, images, known in (("node", nodes, host.nodes), ("edge", edges, host.edges)):
            for image in images.values():
                if image not in known:
                    return f"it is stale, or for another host: there is no {kind} {image!r}"
        if fault := self._structure_fault(host, match):
            return f"condition 1 (labels, types, arities and ports are kept): {fault}"
        matched, counts = set(edges.values()), Counter(nodes.values())
        if len(matched) < len(edges) or any(counts[nodes[n]] > 1 for n in self.interior):
            return "condition 2 (injective): only boundary nodes may coincide"
        for node in (nodes[n] for n in self.interior):
            users = host._structure.users(node)
            if users - matched - {None}:
                return f"condition 3 (no dangling edge): interior node {node} has an unmatched edge"
            if None in users:
                return f"condition 4: interior node {node} is on the host's boundary"
        if not self.connected and has_path(
            host._structure.diagram(),
            {nodes[n] for n in lhs.targets},
            {nodes[n] for n in lhs.sources},
        ):
            return "condition 5 (convex): a path from a target to a source could make a cycle"
        return None

    def _structure_fault(self, host: OpenHypergraph, match: Match) -> str | None:
        image = match.nodes.__getitem__
        for node, wanted in self.graph.types.items():
            if not same(wanted, found := host.nodes[image(node)], wildcards=True):
                return f"node {image(node)} has type {found!r}, not {wanted!r}"
        for edge, (label, ins, outs) in self.graph.edges.items():
            parts = host.edges[match.edges[edge]]
            if not same(label, parts.label, wildcards=True):
                return f"edge {match.edges[edge]} has label {parts.label!r}, not {label!r}"
            if parts[1:] != (tuple(map(image, ins)), tuple(map(image, outs))):
                return f"edge {match.edges[edge]} has other nodes on its ports"
        return None

    def check_replacement(self, rhs: Diagram, types: Mapping[int, object]) -> None:
        """Raise unless `rhs` can take this side's place, where our nodes have these `types`."""
        lhs = self.graph
        checked_side(rhs, "right-hand side")
        sides = (("sources", lhs.sources, rhs.sources), ("targets", lhs.targets, rhs.targets))
        for name, ours, theirs in sides:
            left, right = [types[n] for n in ours], [rhs.types[n] for n in theirs]
            # A wildcard on the left leaves the question to each match.
            if len(left) != len(right) or not all(
                same(b, a, wildcards=True) or same(a, b, wildcards=True)
                for a, b in zip(left, right, strict=True)
            ):
                raise ArgumentError(
                    f"type clash: {name} are {left} on the left, {right} on the right"
                )
        pairs = list(zip(lhs.sources + lhs.targets, rhs.sources + rhs.targets, strict=True))
        if len(set(pairs[len(lhs.sources) :])) > len(set(lhs.targets)):
            raise ArgumentError("a target that is repeated on the left would get two producers")
        first: dict[int, object] = {}
        for node, other in pairs:
            a, b = first.setdefault(other, types[node]), types[node]
            if not (same(a, b, wildcards=True) or same(b, a, wildcards=True)):
                raise ArgumentError(f"type clash: the rule would merge {a!r} with {b!r}")
        made = [t for n, t in rhs.types.items() if n not in rhs.boundary]
        if any(map(has_wildcard, made + [edge.label for edge in rhs.edges.values()])):
            raise ArgumentError("on the right, ANY may stand only in the types of boundary nodes")
