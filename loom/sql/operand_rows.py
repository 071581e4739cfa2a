"""The rows of `operand` that a term's plan reads: those of operators that could be in a match."""

from __future__ import annotations

import numpy as np

from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Operand
from loom.graph.bulk import NO_IDS, NONE, Integers, among, distinct, positions_in, run_starts
from loom.graph.memory import MemoryStore
from loom.graph.operands import uses_into, widths
from loom.sql.mirror_rows import Columns, id_columns
from loom.sql.neighbourhood import Seeds, spanning_tree


def operand_rows(
    store: MemoryStore, plan: Plan, seeds: Seeds | None, operand_type: str | None
) -> Columns | None:
    """None if there can be no match. With `seeds`, none that binds one."""
    heads = store.ids(_operators(store, plan, seeds, exact_counts=operand_type is None))
    if not len(heads):
        return None
    uses = uses_into(store, heads, operand_type)
    uses = uses if operand_type is None else uses.take(uses.slots != NONE)
    lists = positions_in(heads, uses.targets)
    numbers = {
        "output": uses.outputs,
        "slot": uses.slots,
        "from_end": uses.slots - widths(uses, heads)[lists],
        "fan_in": np.bincount(lists, minlength=len(heads))[lists],
    }
    ends = id_columns(store, src=store.slots(uses.sources), dst=store.slots(uses.targets))
    return ends | {name: column.astype(np.int32) for name, column in numbers.items()}


def _operators(
    store: MemoryStore, plan: Plan, seeds: Seeds | None, *, exact_counts: bool
) -> Integers:
    """Semi-joins by type along a tree of the term: from the seeds to its root, down, and up again.

    Without seeds, they start at the operator whose types are rarest.
    """
    query = plan.query
    root, tree = spanning_tree(query)
    allowed = np.zeros((len(query.names), len(store.codes.by_text) + 2), bool)
    for node, domain in enumerate(plan.domains):
        allowed[node, list(domain)] = True
    operands: dict[int, list[Operand]] = {}
    for edge in query.edges:
        assert isinstance(edge, Operand)
        operands.setdefault(edge.target, []).append(edge)
    inner = {*operands, *(branch.parent for branch in tree)}

    def fitting(node: int, slots: Integers) -> Integers:
        slots = slots.compress(allowed[node][store.types[slots]])
        if exact_counts and node in operands and operands[node][0].count is not None:
            most = len({edge.source for edge in operands[node]})
            slots = slots.compress(store.ins.sizes[slots] <= most)
        return slots

    def step(slots: Integers, node: int, *, to_inputs: bool) -> Integers:
        side = store.ins if to_inputs else store.outs
        return distinct(fitting(node, side.pool[side.positions(slots)]))

    if seeds is None:
        start = min(operands, key=plan.sizes.__getitem__)
        found = [NO_IDS] * len(query.names)
        found[start] = fitting(start, store.slots_of(plan.domains[start]))
    else:
        changed = store.slots(seeds.vertices)
        found = [fitting(node, changed) for node in range(len(query.names))]
    for node, parent, is_input, _ in reversed(tree):
        if len(found[node]):
            above = step(found[node], parent, to_inputs=not is_input)
            found[parent] = distinct(found[parent], above)
    for node, parent, is_input, _ in tree if len(found[root]) else ():
        if node in inner:
            found[node] = step(found[parent], node, to_inputs=is_input)
    for node, parent, is_input, _ in reversed(tree):
        if len(found[parent]) and (node in inner or query.tests[node]):
            owners, others = (store.ins if is_input else store.outs).edges(found[parent])
            fits = (
                among(others, found[node]) if node in inner else allowed[node][store.types[others]]
            )
            found[parent] = owners[fits][run_starts(owners[fits])]
    return distinct(*(found[node] for node in operands)) if len(found[root]) else NO_IDS
