"""What `safe=True` skips: matches that would cut off a consumer, merge edges or close a cycle."""

from __future__ import annotations

import numpy as np

from loom.compile.resolve_pattern import Query
from loom.compile.resolve_rewrite import Rewrite
from loom.engine.find_cycles import closing_matches, may_close_cycle
from loom.engine.result import Matches
from loom.engine.rewrite_delta import RewriteDelta
from loom.graph.bulk import NONE, Flags, distinct, joined, run_starts, sort_order
from loom.graph.column import Column
from loom.graph.host import Host

CUTS_OFF = "it would cut off a consumer outside the match"
MERGES = "it would merge two edges whose properties differ"
CLOSES_CYCLE = "it would close a cycle"


def cutting(host: Host, query: Query, rewrite: Rewrite, matches: Matches) -> Flags:
    """The matches with an edge out of a deleted vertex that nothing accounts for."""
    fails, columns = np.zeros(len(matches), bool), matches.columns
    for node in rewrite.deleted:
        inherited = node in rewrite.out_heirs
        if inherited and query.induced and not query.paths:
            continue
        named = {*rewrite.deleted, *(edge.target for edge in query.edges if edge.source == node)}
        outputs = host.store.outputs(distinct(columns[node]))
        numbers, rows = joined(outputs.owners, columns[node])
        is_lost = np.full(len(rows), not inherited)
        for other, vertices in enumerate(columns):
            is_lost[vertices[numbers] == outputs.neighbours[rows]] = other not in named
        fails[numbers[is_lost]] = True
    return fails


def unsafe_together(
    host: Host, query: Query, rewrite: Rewrite, matches: Matches
) -> tuple[str, Flags]:
    """The matches that are unsafe beside earlier ones, by the first check that any fails."""
    change, fails = RewriteDelta(host, rewrite, matches), np.zeros(len(matches), bool)
    if not change.keeps_parallel:
        _mark_merging(change, fails)
    if fails.any():
        return MERGES, fails
    if may_close_cycle(query, rewrite):
        fails[closing_matches(host, rewrite, change.bindings)] = True
    return CLOSES_CYCLE, fails


def _mark_merging(change: RewriteDelta, fails: Flags) -> None:
    """A rewired edge must equal the one that is there already, or that an earlier link makes."""
    wiring, links = change.wiring, change.wiring.links
    keys = (change.link_matches, change.inner_links + 1, links.old_src + 1, links.old_dst + 1)
    order = sort_order(links.src, links.dst, *keys)
    is_first = run_starts(links.src[order], links.dst[order])
    firsts, taken = order[is_first][is_first.cumsum() - 1], wiring.taken()[order]
    checked = (~is_first | (taken != NONE)) & (links.old_src[order] != NONE)
    if checked.any():
        props = Column.concat([wiring.ins.props, change.link_props])
        survivors = np.where(taken == NONE, firsts + len(wiring.ins.props), taken)[checked]
        same = props.take(survivors).equals(change.link_props.take(order[checked]))
        fails[change.link_matches[order[checked][~same]]] = True
