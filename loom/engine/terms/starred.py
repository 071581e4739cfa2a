"""The operands that starred names stand for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Lists, Values
from loom.graph.bulk import Integers, distinct, positions_in
from loom.graph.host import Host
from loom.graph.region import Region
from loom.values import operand_type


def operand_lists(region: Region, places: Integers, before: int, after: int) -> Lists:
    """Each one's operands, but for so many first and last. A slot that is not filled is NONE."""
    known = distinct(places)
    sizes, slots = region.listed_slots(known, before, after)
    owners = known.repeat(sizes)
    items = Values(region.ids[region.sources(owners, slots)], region.outputs(owners, slots))
    return Lists.packed(sizes, items).take(positions_in(known, places))


def operands_of(host: Host, vertices: Integers) -> Lists:
    known = distinct(vertices)
    region = Region.under(host.store, operand_type(host.graph.pmap), known)
    return operand_lists(region, region.roots[positions_in(known, vertices)], 0, 0)


def list_numbers(tables: Sequence[Lists]) -> Integers:
    """For the lists of all the tables in turn, a number that equal ones share."""
    lists = Lists.concat(tables)
    pairs = np.stack(lists.items, axis=1)
    offsets = np.append(0, lists.sizes.cumsum()) * 2 * pairs.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(pairs.ravel())]
    spelt = pa.Array.from_buffers(pa.large_binary(), len(lists.sizes), buffers)
    return np.asarray(pc.dictionary_encode(spelt).indices, np.int64)
