"""Misses that fail one attribute or lack one edge.

Each query also demands that its clause fails, so true matches cannot use up the limit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loom.engine.why_not.probe import Candidate, Kind, Probe
from loom.engine.why_not.reshape import alone, is_connected, with_clauses
from loom.engine.why_not.wording import element_text, failure
from loom.language.pattern import TYPE_KEY, Attribute, Edge, Node, Pattern


def wrong_attributes(
    probe: Probe, pattern: Pattern, unless: Sequence[Pattern]
) -> Iterator[Candidate]:
    elements: tuple[Node | Edge, ...] = (*pattern.nodes, *pattern.edges)
    for element in elements:
        for clause in dict.fromkeys(element.attributes):
            others = [other for other in element.attributes if other != clause]
            # An edge is refused as a whole: a parallel edge may pass this clause and fail the rest.
            if isinstance(element, Node) and (opposite := _opposite(clause)):
                found = probe.find(with_clauses(pattern, element, *others, *opposite), unless)
            else:
                relaxed = with_clauses(pattern, element, *others)
                found = probe.find(relaxed, [*unless, alone(element)])
            is_type = isinstance(element, Node) and clause.subject == TYPE_KEY
            for match in found:
                reason = failure(probe, replace(element, attributes=(clause,)), match)
                yield Candidate(Kind.TYPE if is_type else Kind.VALUE, match, reason)


def missing_edges(probe: Probe, pattern: Pattern, unless: Sequence[Pattern]) -> Iterator[Candidate]:
    for edge in pattern.edges:
        relaxed = Pattern(pattern.nodes, tuple(other for other in pattern.edges if other != edge))
        if not is_connected(relaxed):  # its two sides would be paired in every way
            continue
        bare = replace(edge, attributes=())
        reason = f"the {'path' if edge.is_path else 'edge'} {element_text(bare)} is missing"
        # An induced match has no edge but the pattern's, so it lacks this one already.
        absent = [] if probe.policy.induced and not edge.is_path else [alone(bare)]
        for match in probe.find(relaxed, [*unless, *absent]):
            yield Candidate(Kind.MISSING_EDGE, match, reason)


def _opposite(clause: Attribute) -> list[Attribute]:
    """Clauses that hold where this one fails. An ordering has none: an absent key fails both."""
    if clause.operator == ":":
        return [Attribute(clause.subject, "!=", (operand,)) for operand in clause.operands]
    return [replace(clause, operator=":")] if clause.operator == "!=" else []
