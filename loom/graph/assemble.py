"""Rows of vertices and edges to the contents of a store."""

from __future__ import annotations

from itertools import islice

import numpy as np

from loom.graph.bulk import (
    NO_IDS,
    Integers,
    places_of,
    ranges,
    run_starts,
    sort_order,
    sorted_rows,
)
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports
from loom.graph.uses import folded

NO_PORT = 2**62
"""For an edge that is given no place among its target's inputs, and so follows those that are."""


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
    tails, heads = places_of(ids, sources), places_of(ids, targets)
    pairs = sorted_rows([tails, heads])
    if not run_starts(*pairs).all():
        rows, edge_props = fold_repeats(tails, heads, edge_props)
        in_ports = None if in_ports is None else in_ports[rows]
        return assemble(ids, props, sources[rows], targets[rows], edge_props, in_ports, next_id)
    by_head = input_order(heads, in_ports)
    # Rows by target have each vertex's outputs in ascending order, as the sorted pairs do.
    outputs = ids[pairs[1]] if isinstance(by_head, slice) else targets[ascending(tails)]
    fan_in, fan_out = (np.bincount(ends, minlength=len(ids)) for ends in (heads, tails))
    return Delta(
        max(next_id, int(ids[-1]) + 1 if len(ids) else 0),
        ids,
        props,
        NO_IDS,
        Ports(ids, fan_in, sources[by_head], edge_props.take(by_head)),
        Ports(ids, fan_out, outputs),
    )


def ascending(values: Integers) -> Integers | slice:
    """The stable order of the rows: a slice, which copies nothing, if they are in it already."""
    if (values[1:] >= values[:-1]).all():
        return slice(None)
    values = values - values.min()
    # NumPy sorts 16 bits by radix.
    return (
        values.astype(np.uint16).argsort(kind="stable")
        if values.max() < 2**16
        else sort_order(values)
    )


def input_order(heads: Integers, ports: Integers | None) -> Integers | slice:
    """The order of edges by their target, and then by their place among its inputs."""
    if ports is None or not (is_given := ports != NO_PORT).any():
        return ascending(heads)
    given = ports[is_given]
    return sort_order(heads - heads.min(), np.minimum(ports, given.max() + 1) - given.min())


def fold_repeats(tails: Integers, heads: Integers, props: Column) -> tuple[Integers, Column]:
    """The first row of each pair, and the properties of the edge that stands for all its rows."""
    order = sort_order(heads, tails)
    is_first = run_starts(heads[order], tails[order])
    (starts,) = is_first.nonzero()
    sizes = np.diff(starts, append=len(order))
    # Pairs are the common case, and those that are alike share one dict.
    pairs = starts[sizes == 2]
    firsts, seconds = props.take(order[pairs]), props.take(order[pairs + 1])
    merged = props.replaced(order[pairs], firsts.map(folded, seconds))
    starts, sizes = starts[sizes > 2], sizes[sizes > 2]
    uses = iter(props.take(order[ranges(starts, sizes)]).to_list())
    longer = [folded(*islice(uses, size)) for size in sizes.tolist()]
    merged = merged.replaced(order[starts], Column.of(longer))
    rows = np.sort(order[is_first])
    return rows, merged.take(rows)
