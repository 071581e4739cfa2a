"""Which matches of a pass would close a cycle, alone or after the matches before them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from loom.compile.resolve_pattern import Pair, Query, reachable
from loom.compile.resolve_rewrite import Rewrite
from loom.graph.bulk import NO_IDS, Integers, among, distinct
from loom.graph.host import Host
from loom.graph.reach import cyclic_components, on_cycles
from loom.graph.walk import reached_from
from loom.thresholds import EDGES_PER_MATCH


def may_close_cycle(query: Query, rewrite: Rewrite) -> bool:
    """False if every way through the right-hand side was a way through the left already.

    Any cycle after such a pass follows one that was there before, so the graph need not be read.
    """
    count = len(rewrite.names)
    before = reachable(count, ((link.source, link.target) for link in (*query.edges, *query.paths)))
    after = reachable(count, _new_edges(rewrite) + list(rewrite.kept_edges))
    kept = {node: [node] for node in range(rewrite.matched) if node not in rewrite.deleted}
    entries, exits = (
        kept | {node: [end.node for end in ends] for node, ends in heirs.items()}
        for heirs in (rewrite.in_heirs, rewrite.out_heirs)
    )
    return any(node in after[node] for node in range(count)) or any(
        first != last
        and last not in before[first]
        and any(a == b or b in after[a] for a in entries[first] for b in exits[last])
        for first in entries
        for last in exits
    )


def closing_matches(host: Host, rewrite: Rewrite, vertices: Sequence[Integers]) -> list[int]:
    """Take the matches in order, and give those that cannot join the ones taken so far."""
    are_many = EDGES_PER_MATCH * len(vertices[0]) > host.store.edge_count
    if are_many and not on_cycles(*_old_and_new_edges(host, rewrite, vertices)).any():
        return []
    model = _Model(host, rewrite, list(zip(*(c.tolist() for c in vertices), strict=True)))
    # A cycle under any choice of matches is also one where all old and new edges stand together.
    loops = cyclic_components(model.heads(), lambda port: model.after(port, everything=True))
    old_loops = cyclic_components(loops, lambda port: filter(loops.__contains__, model.after(port)))
    closing = []
    for match, edges in enumerate(model.added):
        if rewrite.makes_loop:
            closing.append(match)
            continue
        model.applied.add(match)
        for tail, head in edges:
            if tail in loops and loops[tail] == loops.get(head):
                cycle = _cycle_through(tail, head, model.after, loops)
                old = {old_loops.get(port) for port in cycle if port < host.next_id}
                if cycle and (len(old) != 1 or None in old):
                    model.applied.remove(match)
                    closing.append(match)
                    break
    return closing


def _old_and_new_edges(
    host: Host, rewrite: Rewrite, vertices: Sequence[Integers]
) -> tuple[Integers, Integers]:
    """Those of `_Model`, with the ports of the vertex v numbered 2v and 2v + 1."""
    old, deleted = host.topology()[1], distinct(NO_IDS, *(vertices[n] for n in rewrite.deleted))
    ins = [(n, end.node) for n, ends in rewrite.in_heirs.items() for end in ends]
    outs = [(end.node, n) for n, ends in rewrite.out_heirs.items() for end in ends]
    edges = [
        (2 * old[:, 0] + among(old[:, 0], deleted), 2 * old[:, 1]),
        (2 * deleted, 2 * deleted + 1),
    ]
    edges += [(2 * vertices[s], 2 * vertices[t]) for s, t in (*_new_edges(rewrite), *ins)]
    edges += [(2 * vertices[s], 2 * vertices[t] + 1) for s, t in outs]
    sources, targets = map(np.concatenate, zip(*edges, strict=True))
    return sources, targets


class _Model:
    """The graph under any choice of matches.

    A vertex that a match deletes is split in two ports: `v` takes its inputs and `~v` has its
    outputs. Heirs are joined to those, so what one match does never depends on another.
    """

    def __init__(self, host: Host, rewrite: Rewrite, rows: list[tuple[int, ...]]) -> None:
        self.host, self.rows = host, rows
        self.applied: set[int] = set()
        self.deleted_by = {row[n]: match for match, row in enumerate(rows) for n in rewrite.deleted}
        self.cut_by = {
            (row[s], row[t]): match for match, row in enumerate(rows) for s, t in rewrite.cut_edges
        }
        inner = _new_edges(rewrite)
        self.added = [
            [(row[s], row[t]) for s, t in inner]
            + [(row[n], row[end.node]) for n, ends in rewrite.in_heirs.items() for end in ends]
            + [(row[end.node], ~row[n]) for n, ends in rewrite.out_heirs.items() for end in ends]
            for row in rows
        ]
        self.added_from: defaultdict[int, list[Pair]] = defaultdict(list)
        for match, edges in enumerate(self.added):
            for tail, head in edges:
                self.added_from[tail].append((match, head))

    def heads(self) -> Iterable[int]:
        return (head for edges in self.added for _, head in edges)

    def after(self, port: int, *, everything: bool = False) -> list[int]:
        added = self.added_from.get(port, ())
        heads = [head for match, head in added if everything or match in self.applied]
        if port in self.deleted_by:
            return heads if self.deleted_by[port] in self.applied else [*heads, ~port]
        vertex = max(port, ~port)
        return heads + [t for t in self.host.targets(vertex) if not self._gone(vertex, t)]

    def _gone(self, source: int, target: int) -> bool:
        """Whether an applied match removes this edge inside it."""
        return bool(self.applied) and (
            self.cut_by.get((source, target)) in self.applied
            or any(
                (match := self.deleted_by.get(end, -1)) in self.applied
                and other in self.rows[match]
                for end, other in ((source, target), (target, source))
            )
        )


def _cycle_through(
    tail: int, head: int, after: Callable[[int], list[int]], loops: dict[int, int]
) -> set[int]:
    """The ports on cycles through this edge."""

    def within(port: int) -> list[int]:
        return [other for other in after(port) if loops.get(other) == loops[tail]]

    if tail not in reached_from(head, within):
        return set()
    components = cyclic_components([head], within)
    return {port for port, component in components.items() if component == components[head]}


def _new_edges(rewrite: Rewrite) -> list[Pair]:
    return [(link.tail.node, link.head.node) for link in rewrite.links]
