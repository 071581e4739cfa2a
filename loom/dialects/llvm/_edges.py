"""A module's edges, as columns: `use`, `flow`, `call` and `holds`."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.dialects.llvm import _native as native
from loom.dialects.llvm._vertices import Vertices
from loom.dialects.llvm._walk import NONE, Integers, Members, Values, listed


def all_uses(values: Values, vertices: Vertices) -> Members:
    """Those of instructions, of constants and of globals: by reader, and then in order."""
    own = _in_written_order(values.operands, vertices)
    uses = Members(*map(np.append, own, vertices.unheld.uses.T))
    order = np.argsort(uses.owners, kind="stable")
    return Members(*(column[order] for column in uses))


def edge_table(values: Values, vertices: Vertices, uses: Members) -> pa.Table:
    is_phi = vertices.kinds.among("phi")
    incoming = np.full(len(uses.ids), NONE)
    incoming[is_phi[uses.owners]] = _incoming_blocks(values, np.flatnonzero(is_phi))
    jumps = vertices.kinds.among("block")[uses.ids]
    calls = np.flatnonzero(vertices.callees != NONE)
    held = values.arguments, values.blocks, values.instructions
    tables = [
        _edges("use", uses.ids, uses.owners)
        .append_column("index", pa.array(uses.places))
        .append_column("incoming", pa.array(incoming, mask=incoming == NONE)),
        _edges("flow", *_distinct(vertices.blocks[uses.owners[jumps]], uses.ids[jumps])),
        _edges("call", *_distinct(vertices.functions[calls], vertices.callees[calls])),
        *(_edges("holds", members.owners, members.ids) for members in held),
    ]
    edges = pa.concat_tables(tables, promote_options="default")
    # A block may be an operand of its own jump. The one edge for both must be in the order of what
    # the block holds, so those rows go first. Among a vertex's inputs, the operands still do.
    edges = edges.append_column("_in_port", pa.array(np.arange(len(edges))))
    others = len(edges) - sum(len(members.ids) for members in held)
    return pa.concat_tables([edges.slice(others), edges.slice(0, others)])


def _edges(kind: str, sources: Integers, targets: Integers) -> pa.Table:
    kinds = pa.DictionaryArray.from_arrays(np.zeros(len(sources), np.int32), [kind])
    return pa.table({"src": sources, "dst": targets, "_type": kinds})


def _in_written_order(operands: Members, vertices: Vertices) -> Members:
    """LLVM stores the two targets of a conditional branch the other way round."""
    (last,) = (vertices.kinds.among("br")[operands.owners] & (operands.places == 2)).nonzero()
    ids = operands.ids.copy()
    ids[last - 1], ids[last] = ids[last], ids[last - 1]
    return operands._replace(ids=ids)


def _incoming_blocks(values: Values, phis: Integers) -> Integers:
    found = listed(values.addresses, phis, native.incoming_blocks_of)[0]
    blocks = [values.addresses[block] for block in values.blocks.ids.tolist()]
    places = pc.index_in(pa.array(found, pa.uint64()), pa.array(blocks, pa.uint64()))
    return np.asarray(values.blocks.ids[places.to_numpy()])


def _distinct(sources: Integers, targets: Integers) -> tuple[Integers, Integers]:
    """Each pair once, where it first appears."""
    keys = sources * (targets.max(initial=0) + 1) + targets
    rows = np.sort(np.unique(keys, return_index=True)[1])
    return sources[rows], targets[rows]
