"""The operands that starred names stand for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Lists, Values
from loom.errors import QueryError
from loom.graph.bulk import NONE, Integers, distinct, positions_in
from loom.graph.host import Host
from loom.graph.operands import uses_into, widths
from loom.values import operand_type

_MOST_GAPS = 1 << 24


def operands_of(host: Host, vertices: Integers, before: int, after: int) -> Lists:
    """Each one's operands, but for so many first and last. A slot that is not filled is NONE."""
    known = distinct(vertices)
    uses = uses_into(host.store, known, operand_type(host.graph.pmap))
    uses = uses.take(uses.slots != NONE)
    sizes = widths(uses, known)
    if (total := int(sizes.sum())) > len(uses.slots) + _MOST_GAPS:
        raise QueryError(
            f"vertex {known[sizes.argmax()]} has an edge whose index is {sizes.max() - 1:,}; "
            "terms take `index` for the operand's slot, so rename it if it means something else"
        )
    starts, items = sizes.cumsum() - sizes, Values.of(np.full(total, NONE))
    places = starts[positions_in(known, uses.targets)] + uses.slots
    items.vertices[places], items.outputs[places] = uses.sources, uses.outputs
    rows = positions_in(known, vertices)
    return Lists(starts[rows] + before, (sizes[rows] - before - after).clip(0), items)


def list_numbers(tables: Sequence[Lists]) -> Integers:
    """For the lists of all the tables in turn, a number that equal ones share."""
    lists = Lists.concat(tables)
    pairs = np.stack(lists.items, axis=1)
    offsets = np.append(0, lists.sizes.cumsum()) * 2 * pairs.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(pairs.ravel())]
    spelt = pa.Array.from_buffers(pa.large_binary(), len(lists.sizes), buffers)
    return np.asarray(pc.dictionary_encode(spelt).indices, np.int64)
