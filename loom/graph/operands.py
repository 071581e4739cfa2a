"""Uses as operands, the way terms see them, and port lists made anew from such rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from loom.graph.assemble import fold_repeats
from loom.graph.assign import assigned
from loom.graph.bulk import (
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    positions_in,
    run_starts,
    sort_order,
    sorted_rows,
)
from loom.graph.column import Column
from loom.graph.delta import Ports, Store
from loom.graph.uses import unfolded
from loom.graph.wiring import Edges
from loom.values import Props, operand_type, source_keys

_MOST_SLOTS = 1 << 20


class Uses(NamedTuple):
    """A row for each use, by target and then in port order."""

    sources: Integers
    targets: Integers
    outputs: Integers
    slots: Integers
    """NONE for a use that is no operand."""
    props: Column

    def take(self, rows: Integers | Flags) -> Uses:
        ends = self.sources[rows], self.targets[rows]
        return Uses(*ends, self.outputs[rows], self.slots[rows], self.props.take(rows))

    def followed_by(self, more: Uses) -> Uses:
        sources, targets, outputs, slots = map(np.append, self[:4], more[:4])
        return Uses(sources, targets, outputs, slots, Column.concat([self.props, more.props]))


def uses_into(store: Store, vertices: Integers, edge_type: str | None) -> Uses:
    """A slot is the use's `index`, or else its place. Where two would clash, all go by place.

    With an `edge_type`, only edges of that type are operands; with "", only those without a type.
    """
    ports = store.inputs(vertices)
    edges, props = unfolded(ports.props)
    targets, slots, rows = ports.owners[edges], np.full(len(edges), NONE), np.arange(len(edges))
    if edge_type is not None:
        kinds, choice = props.get(("_type",)).distinct()
        rows = rows[
            np.array([(k if type(k) is str else "") == edge_type for k in kinds], bool)[choice]
        ]
    is_first = run_starts(targets[rows])
    lists = is_first.cumsum() - 1
    places = np.arange(len(rows)) - is_first.nonzero()[0][lists]
    indices = positions_at(props, "index")[rows]
    wanted = np.where(indices == NONE, places, indices)
    if (wanted != places).any():
        keys = np.sort(lists * (most := wanted.max() + 1) + wanted)
        wanted = np.where(among(lists, distinct(keys[~run_starts(keys)] // most)), places, wanted)
    slots[rows] = wanted
    return Uses(
        ports.neighbours[edges], targets, positions_at(props, "output").clip(0), slots, props
    )


def positions_at(props: Column, key: str) -> Integers:
    """Each dict's value for the key, if that is a position, or else NONE."""
    values, choice = props.get((key,)).distinct()
    is_number = (int, float, np.integer, np.floating)
    positions = [
        v
        if isinstance(v, is_number) and type(v) is not bool and 0 <= v < _MOST_SLOTS and v == int(v)
        else NONE
        for v in values
    ]
    return np.array(positions, np.int64)[choice]


def widths(uses: Uses, vertices: Integers) -> Integers:
    """For each of the ascending vertices, how many slots it has up to its last operand."""
    np.maximum.at(
        most := np.zeros(len(vertices), np.int64),
        positions_in(vertices, uses.targets),
        uses.slots + 1,
    )
    return most


def degrees(store: Store, vertices: Integers, degree: str) -> Integers:
    """For ascending vertices, one of `in`, `out`, `operands` and `uses`."""
    if degree in ("in", "out"):
        return (store.inputs if degree == "in" else store.outputs)(vertices).sizes
    heads = vertices if degree == "operands" else distinct(store.outputs(vertices).neighbours)
    ports = store.inputs(heads)
    ends = positions_in(vertices, ports.owners if degree == "operands" else ports.neighbours)
    edges, _ = unfolded(ports.props.take(ends != NONE))
    return np.bincount(ends[ends != NONE][edges], minlength=len(vertices))


def new_uses(
    graph_props: Props, sources: Integers, outputs: Integers, targets: Integers, slots: Integers
) -> Uses:
    """With the properties that make them these operands."""
    kind, names_outputs = operand_type(graph_props), "output" in source_keys(graph_props)

    def props(key: int) -> Props:
        slot, output = divmod(key, _MOST_SLOTS)
        own: Props = {"_type": kind, "index": slot} if kind else {"index": slot}
        return own | {"output": output} if output or names_outputs else own

    known = distinct(keys := slots * _MOST_SLOTS + outputs)
    column = Column.of(list(map(props, known.tolist()))).take(positions_in(known, keys))
    return Uses(sources, targets, outputs, slots, column)


def with_outputs(uses: Uses, outputs: Integers) -> Uses:
    (rows,) = (uses.outputs != outputs).nonzero()
    return uses._replace(outputs=outputs, props=_with_number(uses.props, rows, "output", outputs))


def pinned(uses: Uses) -> Uses:
    """With an `index` wherever folding a repeated operand into its edge would move another."""
    if not len(heads := _repeating(uses)):
        return uses
    (rows,) = (among(uses.targets, heads) & (uses.slots != NONE)).nonzero()
    rows = rows[positions_at(uses.props.take(rows), "index") != uses.slots[rows]]
    return uses._replace(props=_with_number(uses.props, rows, "index", uses.slots))


def _repeating(uses: Uses) -> Integers:
    """The targets that use one vertex more than once."""
    targets, sources = sorted_rows([uses.targets, uses.sources])
    return distinct(targets[~run_starts(targets, sources)])


def _with_number(props: Column, rows: Integers, key: str, numbers: Integers) -> Column:
    if not len(known := distinct(numbers[rows])):
        return props
    values = Column.of(known.tolist()).take(positions_in(known, numbers[rows]))
    return props.replaced(rows, assigned(props.take(rows), [((key,), values)])[0])


def relisted(
    store: Store, heads: Integers, uses: Uses, tails: Integers, dead: Integers
) -> tuple[Ports, Ports, Edges]:
    """The port lists, and the new edges, if `uses` are all the inputs of `heads` and `dead` goes.

    `tails` has each living vertex that gains or loses a use. A new edge is last among its outputs.
    """
    rows, props = np.arange(len(uses.sources)), uses.props
    if len(_repeating(uses)):
        rows, props = fold_repeats(uses.sources, uses.targets, props)
    sizes = np.bincount(positions_in(heads, uses.targets[rows]), minlength=len(heads))
    inputs, old = Ports(heads, sizes, uses.sources[rows], props), store.outputs(tails)
    (asked,) = among(old.neighbours, heads).nonzero()
    stays, is_new = ~among(old.neighbours, dead), among(inputs.neighbours, tails)
    found = inputs.find(old.neighbours[asked], old.owners[asked])
    stays[asked], is_new[found[found != NONE]] = found != NONE, False
    added = inputs.neighbours[is_new], inputs.owners[is_new]
    lists = positions_in(tails, np.concatenate([old.owners[stays], added[0]]))
    targets = np.concatenate([old.neighbours[stays], added[1]])[sort_order(lists)]
    return inputs, Ports(tails, np.bincount(lists, minlength=len(tails)), targets), added
