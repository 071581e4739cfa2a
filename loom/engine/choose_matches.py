"""Picks matches that can be rewritten together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from loom.compile.resolve_pattern import Query
from loom.compile.resolve_rewrite import Rewrite
from loom.engine.result import Matches
from loom.errors import RewriteError
from loom.graph.bulk import NONE, Flags, Integers, distinct, run_starts, sort_order
from loom.thresholds import STALLED

_GOLDEN = 1_327_217_885
"""Odd, and the golden share of 2**31, so its multiples differ and neighbours land far apart."""


Group: TypeAlias = tuple[Integers, Integers, Integers, bool]


class Claims(NamedTuple):
    """A row for each vertex or edge that a match uses. `thing` numbers those, and ascends."""

    match: Integers
    thing: Integers
    writes: Flags
    vertex: Integers


def claims_of(
    query: Query,
    rewrite: Rewrite | None,
    matches: Matches,
    on_paths: Callable[[bool], list[Integers]],
) -> Claims:
    """The claims on each vertex or edge that one match changes and another uses.

    Without `rewrite`, every matched vertex counts as changed.
    """
    numbers, columns = np.arange(len(matches)), matches.columns
    nodes = {*rewrite.deleted, *rewrite.node_assignments} if rewrite else range(len(columns))
    edges = {*rewrite.cut_edges, *rewrite.edge_assignments} if rewrite else ()
    none = np.full(len(matches), NONE)
    groups = [(numbers, column, none, node in nodes) for node, column in enumerate(columns)]
    for pair in ((edge.source, edge.target) for edge in query.edges) if edges else ():
        groups.append((numbers, columns[pair[0]], columns[pair[1]], pair in edges))
    if rewrite and query.paths and (nodes or edges):
        groups.append((*on_paths(bool(edges)), False))  # type: ignore[arg-type]
    return contested(groups)


def contested(groups: Sequence[Group]) -> Claims:
    """Keep the claims on things that several matches use and at least one changes.

    A group is `(matches, vertices, keys, writes)`. A vertex and a key together name a thing.
    `writes` says whether the group's matches change their things.
    """
    match, first, second = (np.concatenate([group[i] for group in groups]) for i in range(3))
    writes = np.repeat([group[3] for group in groups], [len(group[0]) for group in groups])
    order = sort_order(first, second + 1) if len(second) and np.ptp(second) else sort_order(first)
    (starts,) = (is_new := run_starts(first[order], second[order])).nonzero()
    if len(starts) < len(order):
        match, writes = match[order], writes[order]
        several = np.minimum.reduceat(match, starts) < np.maximum.reduceat(match, starts)
        thing = is_new.cumsum() - 1
        rows = (several & np.logical_or.reduceat(writes, starts))[thing]
        return Claims(match[rows], thing[rows], writes[rows], first[order[rows]])
    return Claims(match[:0], match[:0], writes[:0], match[:0])


def overlap_error(claims: Claims, found: Matches, names: Sequence[str]) -> RewriteError:
    """The error for the first two matches that share a vertex."""
    row = claims.match.argmin()
    first, second = found.take(distinct(claims.match[claims.thing == claims.thing[row]])[:2]).dicts(
        names
    )
    return RewriteError(
        f"matches overlap: {first} and {second} share vertex "
        f'{claims.vertex[row]}. Pick matches with where or max_n, or pass overlap="skip".'
    )


def losers(claims: Claims, idle: Flags, ranks: Integers | None = None) -> Flags:
    """The matches that conflict with one that is kept, when each is kept if it can be.

    Matches take their turns in order, but the `idle` ones last: they would change nothing, and so
    must not keep out, pass after pass, one that would. Given `ranks`, only those keep their
    order: in long chains of conflicts, matches of one rank are shuffled, the same way each time.
    """
    count, lost = len(idle), np.zeros(len(idle), bool)
    match, thing, writes = claims[:3]
    turns = np.arange(count) + count * idle
    while len(match):
        # A match is kept once no match that is still undecided comes before it in any conflict.
        (starts,) = (is_new := run_starts(thing)).nonzero()
        thing, turn = is_new.cumsum() - 1, turns[match]
        first_user = np.minimum.reduceat(turn, starts)[thing]
        first_writer = np.minimum.reduceat(np.where(writes, turn, turn.max()), starts)[thing]
        waits = np.zeros(count, bool)
        waits[match[np.where(writes, first_user, first_writer) < turn]] = True
        is_kept = ~waits[match]
        is_used = np.logical_or.reduceat(is_kept, starts)[thing]
        is_written = np.logical_or.reduceat(is_kept & writes, starts)[thing]
        lost[match[~is_kept & np.where(writes, is_used, is_written)]] = True
        is_open = ~is_kept & ~lost[match]
        match, thing, writes = match[is_open], thing[is_open], writes[is_open]
        if STALLED * (len(is_open) - len(match)) < len(is_open):
            if ranks is None:
                lost[_in_turn(match, thing, writes, turns[match])] = True
                break
            turns = (ranks << 31) + turns % 2**31 * _GOLDEN % 2**31
    return lost


def _in_turn(match: Integers, thing: Integers, writes: Flags, turns: Integers) -> list[int]:
    """The losers, a match at a time: along a chain of conflicts, each waits for the last."""
    order = sort_order(turns)
    things, levels = thing[order].tolist(), (writes[order] + 1).tolist()  # 1 to read, 2 to write
    starts = run_starts(turns[order]).nonzero()[0].tolist()
    held, lost = bytearray(int(thing.max()) + 1), []
    for start, stop in zip(starts, [*starts[1:], len(order)], strict=True):
        rows = range(start, stop)
        if any(held[things[row]] + levels[row] > 2 for row in rows):
            lost.append(int(match[order[start]]))
        else:
            for row in rows:
                held[things[row]] = max(held[things[row]], levels[row])
    return lost
