"""Misses that have all that the pattern asks for, and an edge or an `unless` besides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

from loom.engine.why_not.probe import WINDOW, Candidate, Kind, Match, Probe
from loom.engine.why_not.reshape import is_connected, merged, spelled_out
from loom.engine.why_not.wording import label
from loom.graph.host import Host
from loom.language.pattern import Edge, Pattern

_MOST_PAIRS = 256


def extra_edges(probe: Probe, pattern: Pattern, unless: Sequence[Pattern]) -> Iterator[Candidate]:
    if not probe.policy.induced or not (pairs := _unjoined(pattern)):
        return
    rows = probe.find(pattern, unless, probe.sample + 1, loose=True)
    if len(rows) > probe.sample:
        # The sample may hold only true matches, so search for each forbidden edge directly.
        for source, target in pairs[:_MOST_PAIRS]:
            wider = Pattern(pattern.nodes, (*pattern.edges, Edge(source=source, target=target)))
            rows += probe.find(wider, unless, loose=True)
    for match in rows:
        if extra := _present(probe.host, pairs, match):
            edges = ", ".join(f"{source} => {target}" for source, target in extra)
            subject = f"edge {edges} breaks" if len(extra) == 1 else f"edges {edges} break"
            yield Candidate(Kind.EXTRA_EDGE, match, f'the extra {subject} "induced"')


def found_unless(probe: Probe, pattern: Pattern, unless: Sequence[Pattern]) -> Iterator[Candidate]:
    forbidden = _unjoined(pattern) if probe.policy.induced else []
    for number, veto in enumerate(unless):
        others = [*unless[:number], *unless[number + 1 :]]
        text = " ".join(veto.text.split()) or f"number {number + 1}"
        reason = f"unless {text} is found"
        both = merged(pattern, spelled_out(veto))
        new = both.names[len(pattern.names) :]
        repeats_an_edge = len({(e.source, e.target) for e in both.edges}) < len(both.edges)
        if is_connected(both) and not repeats_an_edge:
            # Matching both at once names the vertices at fault, and passes over true matches.
            for row in probe.find(both, loose=True):
                match = {name: row[name] for name in pattern.names}
                if not _present(probe.host, forbidden, match):
                    where = ", ".join(f"{name} = {label(probe.host, row[name])}" for name in new)
                    yield Candidate(Kind.UNLESS, match, reason + f", with {where}" * bool(new))
        else:
            # Both lists are sorted alike, so the second covers all of the first that passes.
            rows = probe.find(pattern, others, WINDOW)
            kept = {tuple(match.values()) for match in probe.find(pattern, unless, WINDOW)}
            for match in rows:
                if tuple(match.values()) not in kept:
                    yield Candidate(Kind.UNLESS, match, reason)


def _unjoined(pattern: Pattern) -> list[tuple[str, str]]:
    joined = {(edge.source, edge.target) for edge in pattern.edges}
    return [pair for pair in permutations(pattern.names, 2) if pair not in joined]


def _present(host: Host, pairs: list[tuple[str, str]], match: Match) -> list[tuple[str, str]]:
    targets = {name: host.targets(vertex) for name, vertex in match.items()}
    return [(source, target) for source, target in pairs if match[target] in targets[source]]
