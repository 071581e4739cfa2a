"""Misses that have all that the pattern asks for, and are refused for something else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations

from loom.engine.bindings import Bindings
from loom.engine.rewrite_pass import RewritePass
from loom.engine.search import Search
from loom.engine.why_not.conditions import sifted
from loom.engine.why_not.probe import WINDOW, Candidate, Kind, Match, Probe
from loom.engine.why_not.reshape import is_connected, merged, spelled_out
from loom.engine.why_not.right_side import skipped
from loom.engine.why_not.wording import label
from loom.graph.bulk import integers
from loom.graph.host import Host
from loom.language.pattern import Edge, Pattern
from loom.language.selection import Condition

_MOST_PAIRS = 256


def filtered(
    probe: Probe, search: Search, rule: RewritePass | None, rows: list[Match]
) -> tuple[list[Match], list[Candidate]]:
    """The rows that pass all that the query leaves to others, and those that do not."""
    evaluator, names = search.evaluator(probe.host), search.names

    def bindings(rows: list[Match]) -> Bindings:
        return Bindings.of(names, [integers([match[name] for match in rows]) for name in names])

    conditions = [Condition(condition, {}) for condition in search.conditions]
    with probe.host.store.lock:
        passed, faults = sifted(search, evaluator, conditions, bindings(rows))
    rows, refused = _in_python(probe.host, search, passed.dicts(names))
    if rule and rows:
        faults += (more := skipped(rule, evaluator, bindings(rows)))
        unfit = {tuple(row.values()) for fault in more for row in fault.found.dicts(names)}
        rows = [row for row in rows if tuple(row.values()) not in unfit]
    for kind, found, reasons, _ in faults:
        if len(found := found.take(slice(probe.sample))):
            refused += map(partial(Candidate, kind), found.dicts(names), reasons(found))
    return rows, refused


def _in_python(
    host: Host, search: Search, rows: list[Match]
) -> tuple[list[Match], list[Candidate]]:
    """The rows that pass the policy's `check` and `where`, and those that do not."""
    if not search.filters_in_python or not rows:
        return rows, []
    passed, refused, graph = [], [], host.graph
    with host.transaction("properties"):
        was_read_only, graph.read_only = graph.read_only, True
        try:
            for row in host.visit([integers([match[name] for match in rows]) for name in rows[0]]):
                match = dict(zip(rows[0], row, strict=True))
                if search.checks and not search.policy.check(graph, search.pattern, dict(match)):
                    reason = f"{type(search.policy).__name__}.check refuses it"
                    refused.append(Candidate(Kind.FILTER, match, reason))
                elif search.where is not None and not search.where(graph, row):
                    refused.append(Candidate(Kind.FILTER, match, "where refuses it"))
                else:
                    passed.append(match)
        finally:
            graph.read_only = was_read_only
            host.exposed()
    return passed, refused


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
