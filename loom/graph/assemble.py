"""Rows of vertices and edges to the contents of a store."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from loom.graph.bulk import NO_IDS, Integers, positions_in, run_starts, sort_order
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports
from loom.graph.uses import folded
from loom.values import Props


def assemble(
    ids: Integers,
    props: Column,
    sources: Integers,
    targets: Integers,
    edge_props: Column,
    in_ports: Integers | None = None,
    next_id: int = 0,
) -> Delta:
    """`ids` ascend and hold every end. Rows are in port order, unless `in_ports` orders inputs.

    A pair that is repeated becomes one edge, at the place of its first row.
    """
    tails, heads = positions_in(ids, sources), positions_in(ids, targets)
    pairs = np.sort(heads * len(ids) + tails)
    if not run_starts(pairs).all():
        rows, edge_props = _fold_repeats(tails, heads, edge_props)
        sources, targets, tails, heads = sources[rows], targets[rows], tails[rows], heads[rows]
        in_ports = None if in_ports is None else in_ports[rows]
    by_head = sort_order(heads) if in_ports is None else sort_order(heads, in_ports)
    fan_in, fan_out = (np.bincount(ends, minlength=len(ids)) for ends in (heads, tails))
    return Delta(
        max(next_id, int(ids[-1]) + 1 if len(ids) else 0),
        ids,
        props,
        NO_IDS,
        Ports(ids, fan_in, sources[by_head], edge_props.take(by_head)),
        Ports(ids, fan_out, targets[sort_order(tails)]),
    )


def _fold_repeats(tails: Integers, heads: Integers, props: Column) -> tuple[Integers, Column]:
    """The first row of each pair, and the properties of the edge that stands for all its rows."""
    order = sort_order(heads, tails)
    is_first = run_starts(heads[order], tails[order])
    leaders = order[is_first][is_first.cumsum() - 1]
    others: defaultdict[int, list[Props]] = defaultdict(list)
    repeats = props.take(order[~is_first]).to_list()
    for leader, use in zip(leaders[~is_first].tolist(), repeats, strict=True):
        others[leader].append(use)
    several = np.fromiter(others, np.int64, len(others))
    firsts = props.take(several).to_list()
    merged = [folded(first, *uses) for first, uses in zip(firsts, others.values(), strict=True)]
    rows = np.sort(order[is_first])
    return rows, props.replaced(several, Column.of(merged)).take(rows)
