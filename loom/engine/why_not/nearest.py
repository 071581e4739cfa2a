"""Puts misses in order. A place is a set of root vertices, and only its nearest miss is shown."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from loom.compile.rule import Body
from loom.engine.bindings import Bindings
from loom.engine.request import Request
from loom.engine.terms.search import ROOT
from loom.engine.why_not.faults import Faults
from loom.engine.why_not.probe import Match
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Integers,
    among,
    distinct,
    row_ranks,
    run_starts,
    sort_order,
)

_MOST_REASONS = 3


def nearest(
    faults: list[Faults], matches: Bindings, body: Body, sample: int
) -> list[tuple[Match, str]]:
    """So many misses with their reasons, at places that do not match in another way."""
    faults = [fault for fault in faults if len(fault.found)]
    if not faults:
        return []
    matched, *numbers = _places([matches, *(fault.found for fault in faults)], body)
    sizes, places = list(map(len, numbers)), np.concatenate(numbers)
    groups, starts = np.arange(len(faults)).repeat(sizes), np.cumsum([0, *sizes])
    ranks = _ranks(faults, matches, body)

    order = sort_order(places, ranks)
    best = order[run_starts(places[order])]
    best = best[~among(places[best], distinct(matched))]
    # Put rare faults first. One that occurs everywhere is unlikely to be the mistake.
    frequencies = np.bincount(groups[best], minlength=len(faults))[groups[best]]
    best = best[sort_order(ranks[best], frequencies)[:sample]]

    # If several ways of matching one place get equally far, report the reason of each.
    wanted = np.full(places.max() + 1, NONE)
    wanted[places[best]] = ranks[best]
    chosen = (wanted[places] == ranks).nonzero()[0] if body.binds_values else np.sort(best)
    reasons: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for group in distinct(groups[chosen]).tolist():
        rows, fault = chosen[groups[chosen] == group], faults[group]
        texts = fault.reasons(fault.found.take(rows - starts[group]))
        for place, text in zip(places[rows].tolist(), texts, strict=True):
            reasons[place][text] += 1
    return [
        (
            _match(faults[groups[row]].found, row - starts[groups[row]], body),
            "; or ".join(list(reasons[places[row]])[:_MOST_REASONS]),
        )
        for row in best.tolist()
    ]


def count_places(search: Request, matches: Bindings) -> int:
    """How many matches the search would give without `max_n`."""
    return len(distinct(*_places([matches], search.body))) if search.deduplicate else len(matches)


def without_places(matches: Bindings, faults: Sequence[Faults], body: Body) -> Bindings:
    own, *refused = _places([matches, *(fault.found for fault in faults)], body)
    return matches.take(~among(own, distinct(NO_IDS, *refused)))


def _roots(tables: Sequence[Bindings], body: Body) -> Integers:
    """A row for each root, with its vertex in each row of the tables, or NONE."""
    return np.array(
        [np.concatenate([t.value(root).vertices for t in tables]) for root in body.roots]
    )


def _places(tables: Sequence[Bindings], body: Body) -> list[Integers]:
    """For each table's rows, numbers that those of one place share."""
    roots = _roots(tables, body)
    numbers = row_ranks(*np.sort(roots + 1, axis=0)) if roots.size else NO_IDS
    return np.split(numbers, np.cumsum([len(table) for table in tables])[:-1])


def _ranks(faults: Sequence[Faults], matches: Bindings, body: Body) -> Integers:
    """For each row of each fault, a number that is lower for a nearer miss."""
    roots = _roots([fault.found for fault in faults], body)
    unbound = (roots == NONE).sum(0)
    # A miss whose vertices are mostly in true matches is probably one of those with a vertex
    # swapped, and not the place that the user means.
    taken = np.isin(roots, _roots([matches], body)).sum(0)
    is_echo = 2 * taken > len(roots) - unbound
    kinds = np.concatenate([np.full(len(fault.found), fault.kind) for fault in faults])
    distances = np.concatenate([np.broadcast_to(own.distance, len(own.found)) for own in faults])
    return row_ranks(is_echo.astype(np.int64), unbound, kinds, distances - distances.min())


def _match(found: Bindings, row: int, body: Body) -> Match:
    """A root that the pattern does not name gets a name."""

    def bound(names: Sequence[str]) -> Match:
        vertices = {name: int(found.value(name).vertices[row]) for name in names}
        return {name: vertex for name, vertex in vertices.items() if vertex != NONE}

    named = bound(body.names)
    unnamed = {}
    for root, vertex in bound(body.roots).items():
        if vertex not in named.values():
            number = body.roots.index(root) + 1 if len(body.roots) > 1 else ""
            unnamed[f"{ROOT}{number}"] = vertex
    return unnamed | named
