"""A graph to an e-graph. Each vertex becomes an operator, numbered in the order of the IDs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from loom.engine.bindings import Values
from loom.engine.saturation.egraph import HEAD, EGraph
from loom.engine.terms.firing import fixed_among
from loom.graph import Graph
from loom.graph.bulk import NONE, Flags, Integers, among, positions_in
from loom.graph.delta import Delta, Ports, Store
from loom.graph.dialect import Dialect, dialect_of
from loom.graph.host import Host, host_of
from loom.graph.operands import uses_into
from loom.graph.reach import components
from loom.values import RESULTS, canonical, operand_type, output_keys


class Loaded(NamedTuple):
    egraph: EGraph
    ids: Integers
    is_fixed: Flags
    """The operators that are never merged, copied or dropped."""
    needed: Values
    """The values that must be computed, though no operand needs them."""
    uses: tuple[Values, Integers]
    """Each value that is read, and its reader, whether or not it is an operand."""
    is_on_cycle: Flags
    """For each use."""


def load(
    host: Host, inferred: Sequence[str], effects: Integers, leaf_types: Collection[str]
) -> Loaded:
    """`leaf_types` are those that the rules write as operators without operands."""
    store, dialect = host.store, dialect_of(host.graph)
    ids = store.vertex_ids()
    egraph = EGraph(_scratch_copy(host, ids, with_edges=dialect is not None), inferred)
    uses = uses_into(store, ids, operand_type(host.graph.pmap))
    sources, targets = positions_in(ids, uses.sources), positions_in(ids, uses.targets)
    is_operand = uses.slots != NONE
    groups = components(len(ids), sources, targets)
    is_on_cycle = groups[sources] == groups[targets]

    is_fixed = among(ids, effects) | among(ids, fixed_among(store, dialect, ids))
    is_fixed[targets[~is_operand | is_on_cycle]] = True
    props = store.props(ids)
    if dialect and dialect.pinned_key:
        reasons, choice = props.get((dialect.pinned_key,)).distinct()
        is_fixed |= np.array([isinstance(reason, str) for reason in reasons])[choice]
    if not knows_contents(dialect):
        # Nothing but its name may tell one parameter from another, so such a leaf is an input.
        codes = [store.codes.by_text.get(str(canonical(name)), NONE) for name in leaf_types]
        is_constant = props.get(("value",)).present() | np.isin(store.types_of(ids), codes)
        is_fixed |= (np.bincount(targets, minlength=len(ids)) == 0) & ~is_constant

    is_kept = is_operand & ~is_on_cycle
    outputs = np.ones(len(ids), np.int64)
    np.maximum.at(outputs, sources, uses.outputs + 1)
    if dialect:
        lists, choice = props.get((RESULTS,)).distinct()
        outputs = outputs.clip(np.array([len(n) if type(n) is list else 0 for n in lists])[choice])
    widths = np.full(len(ids), HEAD)
    np.maximum.at(widths, targets[is_kept], HEAD + uses.slots[is_kept] + 1)
    starts, firsts = widths.cumsum() - widths, outputs.cumsum() - outputs
    cells = np.full(int(widths.sum()), NONE, np.int32)
    cells[starts + 1] = outputs
    places = starts[targets[is_kept]] + HEAD + uses.slots[is_kept]
    cells[places] = firsts[sources[is_kept]] + uses.outputs[is_kept]
    operators = egraph.append(cells, widths)

    egraph.relabel(operators[is_fixed], egraph.labels.unique(int(is_fixed.sum())))
    plain = operators[~is_fixed]
    egraph.relabel(plain, labels_of(egraph, plain))
    learn_from_scratch(egraph, operators)
    (sinks,) = (np.bincount(sources, minlength=len(ids)) == 0).nonzero()
    needed = Values.concat([Values.of(sinks), Values(sources, uses.outputs).take(~is_kept)])
    return Loaded(
        egraph, ids, is_fixed, needed, (Values(sources, uses.outputs), targets), is_on_cycle
    )


def knows_contents(dialect: Dialect | None) -> bool:
    return dialect is not None and type(dialect).content is not Dialect.content


def labels_of(egraph: EGraph, operators: Integers) -> Integers:
    dialect = dialect_of(egraph.scratch.graph)
    if dialect is None or not knows_contents(dialect):
        return egraph.labels.of_props(egraph.scratch.store.props(operators))
    contents = map(dialect.content, operators.tolist())
    return egraph.labels.of_contents(text and (Dialect, text) for text in contents)


def learn_from_scratch(egraph: EGraph, operators: Integers) -> None:
    """Take the operators' inferred properties for facts about their classes."""
    values = egraph.values_of(operators)
    owners = operators.repeat(egraph.output_counts(operators))
    outputs, props = egraph.outputs_of(values, owners), egraph.scratch.store.props(owners)
    for key, facts in egraph.facts.items():
        numbers = np.where(outputs == 0, facts.numbered(props.get((key,))), NONE)
        is_per_output = key in output_keys(egraph.scratch.graph.pmap)
        for output in range(1, int(outputs.max(initial=0)) + 1 if is_per_output else 0):
            (rows,) = (outputs == output).nonzero()
            numbers[rows] = facts.numbered(props.take(rows).get((RESULTS, output, key)))
        egraph.learn(key, egraph.classes[values], numbers)


def _scratch_copy(host: Host, ids: Integers, *, with_edges: bool) -> Host:
    """Only a dialect looks at its edges."""
    store: Store = host.store
    scratch = Graph(loops=True)
    scratch.pmap.update({key: host.graph.pmap[key] for key in host.graph.pmap})
    places = np.arange(len(ids))
    delta = Delta(len(ids), places, store.props(ids))
    if with_edges:
        inputs, outputs = (
            Ports(places, own.sizes, positions_in(ids, own.neighbours), own.props)
            for own in (store.inputs(ids), store.outputs(ids))
        )
        delta = delta._replace(inputs=inputs, outputs=outputs)
    copy = host_of(scratch)
    copy.apply(delta)
    return copy
