"""Choosing the matches of a round, and replacing them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from loom.dialects.hypergraph._diagram import Diagram
from loom.dialects.hypergraph._match import LeftSide, Match
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph
from loom.dialects.hypergraph._order import entangled
from loom.dialects.hypergraph._structure import Structure, atomic

Site = tuple[LeftSide, Match]


def compatible(host: OpenHypergraph, candidates: Iterable[Site]) -> list[Site]:
    """Valid matches that share no edge, and close no cycle together."""
    used: set[int] = set()
    chosen = []
    for lhs, match in candidates:
        # Only a match's own edges touch its interior, so matches with different edges keep apart.
        if used.isdisjoint(match.edges.values()) and lhs.fault(host, match) is None:
            used.update(match.edges.values())
            chosen.append((lhs, match))
    if len(chosen) < 2 or all(lhs.connected for lhs, _ in chosen):
        return chosen
    risky = [index for index, (lhs, _) in enumerate(chosen) if not lhs.connected]
    groups = [list(chosen[index][1].edges.values()) for index in risky]
    dropped = {risky[group] for group in entangled(host._structure.diagram(), groups)}
    return [site for index, site in enumerate(chosen) if index not in dropped]


@atomic
def replace(host: Structure, sites: Sequence[Site], replacements: Sequence[Diagram]) -> None:
    """Glue in each right-hand side and delete each match. All has been checked by now."""
    merges = []
    for (lhs, match), rhs in zip(sites, replacements, strict=True):
        glued: dict[int, int] = {}
        boundary = lhs.graph.sources + lhs.graph.targets
        for ours, theirs in zip(boundary, rhs.sources + rhs.targets, strict=True):
            node = match.nodes[ours]
            if glued.setdefault(theirs, node) != node:
                merges.append((glued[theirs], node))
        host.append(rhs, glued)
        for element in (*match.edges.values(), *(match.nodes[node] for node in lhs.interior)):
            host.remove(element)
    # Last, since one match's target may be the next one's source.
    host.merge(merges)
    # A valid rewrite leaves the host a valid program, so the next one need not check it again.
    host.program_version = host.version
