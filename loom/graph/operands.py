"""Uses as operands, the way terms see them, and port lists made anew from such rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from loom.graph.arrow_parts import ArrowPart, Records
from loom.graph.assemble import fold_repeats
from loom.graph.assign import assigned
from loom.graph.bulk import (
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    integers,
    positions_in,
    ranges,
    repeated,
    run_starts,
    sort_order,
    sorted_rows,
)
from loom.graph.column import Column
from loom.graph.delta import Ports, Reader, Store
from loom.graph.edit import Edges
from loom.graph.substitution import Uses
from loom.graph.uses import unfolded, with_further_uses
from loom.thresholds import SHORT_LIST
from loom.values import Props, operand_type, source_keys

MOST_SLOTS = 1 << 20
_NUMBERS = (int, float, np.integer, np.floating)


def uses_into(store: Store, vertices: Integers, edge_type: str | None) -> Uses:
    """A slot is the use's `index`, or else its place. Where two would clash, all go by place.

    With an `edge_type`, only edges of that type are operands; with "", only those without a type.
    """
    ports = store.inputs(vertices)
    edges, props = unfolded(ports.props)
    is_folded = len(edges) > len(ports.neighbours)
    sources = ports.neighbours[edges] if is_folded else ports.neighbours
    targets = ports.owners[edges] if is_folded else ports.owners
    indices, outputs = positions_at(props, "index", "output")
    outputs.clip(0, out=outputs)
    if edge_type is None:
        return Uses(sources, targets, outputs, _slots(targets, indices), props)
    kinds, choice = props.get(("_type",)).distinct()
    is_operand = np.array([(k if type(k) is str else "") == edge_type for k in kinds])[choice]
    slots = np.full(len(edges), NONE)
    slots[is_operand] = _slots(targets[is_operand], indices[is_operand])
    return Uses(sources, targets, outputs, slots, props)


def _slots(targets: Integers, indices: Integers) -> Integers:
    is_first = run_starts(targets)
    if indices.min(initial=0) >= 0 and (is_first[1:] | (indices[1:] > indices[:-1])).all():
        return indices
    lists = is_first.cumsum() - 1
    places = np.arange(len(targets)) - is_first.nonzero()[0][lists]
    wanted = np.where(indices == NONE, places, indices)
    # Slots can clash only in a list where they do not ascend.
    descends = ~is_first[1:] & (wanted[1:] <= wanted[:-1])
    (rows,) = among(lists, distinct(lists[1:][descends])).nonzero()
    keys = np.sort(lists[rows] * MOST_SLOTS + wanted[rows])
    clashing = rows[among(lists[rows], distinct(keys[~run_starts(keys)] // MOST_SLOTS))]
    wanted[clashing] = places[clashing]
    return wanted


def positions_at(props: Column, *keys: str) -> list[Integers]:
    """For each key, each dict's value if that is a position, or else NONE."""
    found = [np.full(len(props), NONE) for _ in keys]
    for part, positions, rows in props.groups():
        if isinstance(part, Records):
            for key, column in zip(keys, found, strict=True):
                if key in part.fields:
                    column[positions] = _in_arrow(part.fields[key], rows)
        else:
            dicts, choice = part.distinct(rows)
            for key, column in zip(keys, found, strict=True):
                column[positions] = integers([_position(own.get(key)) for own in dicts])[choice]
    return found


def _in_arrow(field: ArrowPart, rows: Integers) -> Integers:
    if pa.types.is_signed_integer(field.array.type) and not field.array.null_count:
        numbers = field.array.to_numpy()[rows].astype(np.int64, copy=False)
        numbers[numbers.view(np.uint64) >= MOST_SLOTS] = NONE
        return numbers  # type: ignore[no-any-return]
    values, choice = field.distinct(rows)
    return integers(list(map(_position, values)))[choice]


def _position(value: Any) -> int:
    is_number = isinstance(value, _NUMBERS) and type(value) is not bool
    return int(value) if is_number and 0 <= value < MOST_SLOTS and value == int(value) else NONE


def degrees(store: Reader, vertices: Integers, degree: str) -> Integers:
    """For ascending vertices, one of `in`, `out`, `operands` and `uses`."""
    own = store.outputs(vertices) if degree in ("out", "uses") else None
    if degree in ("in", "out"):
        return (own or store.sources(vertices)).sizes
    ports = store.inputs(vertices if own is None else distinct(own.neighbours))
    # Each edge is one use, but for the few that stand for several.
    several = with_further_uses(ports.props)
    edges, _ = unfolded(ports.props.take(several))
    further = several[edges.compress(~run_starts(edges))]
    ends = positions_in(vertices, (ports.owners if own is None else ports.neighbours)[further])
    return (own or ports).sizes + np.bincount(ends[ends != NONE], minlength=len(vertices))


def new_uses(
    graph_props: Props, sources: Integers, outputs: Integers, targets: Integers, slots: Integers
) -> Uses:
    """With the properties that make them these operands."""
    kind, names_outputs = operand_type(graph_props), "output" in source_keys(graph_props)

    def props(key: int) -> Props:
        slot, output = divmod(key, MOST_SLOTS)
        own: Props = {"_type": kind, "index": slot} if kind else {"index": slot}
        return own | {"output": output} if output or names_outputs else own

    known = distinct(keys := slots * MOST_SLOTS + outputs)
    column = Column.of(list(map(props, known.tolist()))).take(positions_in(known, keys))
    return Uses(sources, targets, outputs, slots, column)


def with_outputs(uses: Uses, outputs: Integers) -> Uses:
    (rows,) = (uses.outputs != outputs).nonzero()
    return uses._replace(outputs=outputs, props=_with_number(uses.props, rows, "output", outputs))


def _folded(uses: Uses) -> tuple[Integers, Column]:
    """The first use of each edge, and the edge's properties.

    Folding a repeated operand into its edge may move another, so those get an `index`.
    """
    heads = _repeating(uses)
    rows = np.arange(len(uses.sources))
    if not len(heads):
        return rows, uses.props
    (own,) = among(uses.targets, heads).nonzero()
    part = uses.take(own)
    (indices,) = positions_at(part.props, "index")
    (moved,) = ((part.slots != NONE) & (indices != part.slots)).nonzero()
    props = _with_number(part.props, moved, "index", part.slots)
    firsts, props = fold_repeats(part.sources, part.targets, props)
    is_kept = np.ones(len(rows), bool)
    is_kept[own] = False
    is_kept[own[firsts]] = True
    return rows.compress(is_kept), uses.props.replaced(own[firsts], props).take(is_kept)


def _repeating(uses: Uses) -> Integers:
    """The targets that use one vertex more than once."""
    targets, sources = uses.targets, uses.sources
    # In a short list, each use is compared with the few before it. Only long lists are sorted.
    repeating = []
    for distance in range(1, SHORT_LIST):
        is_beside = targets[distance:] == targets[:-distance]
        is_repeat = is_beside & (sources[distance:] == sources[:-distance])
        repeating.append(targets[distance:].compress(is_repeat))
    long = distinct(targets[SHORT_LIST:].compress(targets[SHORT_LIST:] == targets[:-SHORT_LIST]))
    if len(long):
        (rows,) = among(targets, long).nonzero()
        targets, sources = sorted_rows([targets[rows], sources[rows]])
        repeating.append(targets[~run_starts(targets, sources)])
    return distinct(*repeating)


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
    rows, props = _folded(uses)
    sizes = np.bincount(positions_in(heads, uses.targets[rows]), minlength=len(heads))
    inputs, old = Ports(heads, sizes, uses.sources[rows], props), store.outputs(tails)
    (asked,) = among(old.neighbours, heads).nonzero()
    stays, is_new = ~among(old.neighbours, dead), among(inputs.neighbours, tails)
    found = inputs.find(old.neighbours[asked], old.owners[asked])
    stays[asked], is_new[found.compress(found != NONE)] = found != NONE, False
    added = inputs.neighbours.compress(is_new), inputs.owners.compress(is_new)
    return inputs, _extended(old, stays, added), added


def _extended(old: Ports, stays: Flags, added: Edges) -> Ports:
    """Each list's rows that stay, and then its added edges. Only those need sorting."""
    count = len(old.vertices)
    kept_lists = repeated(np.arange(count), old.sizes).compress(stays)
    added_lists = positions_in(old.vertices, added[0])
    order = sort_order(added_lists)
    kept_sizes = np.bincount(kept_lists, minlength=count)
    added_sizes = np.bincount(added_lists, minlength=count)
    sizes = kept_sizes + added_sizes
    starts = sizes.cumsum() - sizes
    targets = np.empty(len(kept_lists) + len(added_lists), np.int64)
    targets[ranges(starts, kept_sizes)] = old.neighbours.compress(stays)
    targets[ranges(starts + kept_sizes, added_sizes)] = added[1].take(order)
    return Ports(old.vertices, sizes, targets)
