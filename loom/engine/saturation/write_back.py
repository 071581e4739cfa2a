"""The chosen operators, as one edit of the user's graph."""

from __future__ import annotations

import numpy as np

from loom.engine.apply_delta import apply_edit
from loom.engine.bindings import Values
from loom.engine.rewrite_pass import tell_dialect
from loom.engine.saturation.extract import Choice
from loom.engine.saturation.load import Loaded
from loom.graph.assign import assigned
from loom.graph.bulk import NO_IDS, NONE, Integers, among, distinct
from loom.graph.column import Column
from loom.graph.dialect import Rewritten, dialect_of
from loom.graph.edit import Edit
from loom.graph.host import Host
from loom.graph.operands import new_uses
from loom.graph.reach import components
from loom.graph.substitution import Substitution, ValueIndex
from loom.values import operand_type, source_keys

_NO_VALUES = Values(NO_IDS, NO_IDS)


def write_back(host: Host, loaded: Loaded, choice: Choice, written: Column) -> bool:
    """`written` has the properties of all new operators. False if a cycle would be closed."""
    egraph, count = loaded.egraph, len(loaded.ids)
    kept, new = np.split(choice.operators, [choice.operators.searchsorted(count)])

    def chosen(classes: Integers) -> Values:
        values = choice.values[classes]
        owners = egraph.owners[values]
        return Values(owners, egraph.outputs_of(values, owners))

    values = egraph.values_of((~loaded.is_fixed).nonzero()[0])
    successors = choice.values[egraph.classes[values]]
    values = values[(successors != NONE) & (successors != values)]
    old = Values(egraph.owners[values], egraph.outputs_of(values, egraph.owners[values]))
    replacements = chosen(egraph.classes[values])
    operands = egraph.operands(new)
    sources = chosen(operands.classes)
    if _closes_cycle(loaded, choice, old, replacements, (sources.vertices, operands.operators)):
        return False

    ids = np.append(loaded.ids, np.full(egraph.size - count, NONE))
    ids[new] = np.arange(host.next_id, host.next_id + len(new))
    dead = loaded.ids[~among(np.arange(count), kept)]
    old, replacements, sources = (Values(ids[v], k) for v, k in (old, replacements, sources))
    props = _with_facts(loaded, new, written.take(new - count), operands.operators)
    edit = substituting(
        host, props, sources, ids[operands.operators], operands.slots, old, replacements, dead
    )

    dialect = dialect_of(host.graph)
    report = _report(host, edit, old, replacements, dead) if dialect else None
    with host.transaction("everything" if dialect or host.vinit or host.einit else "nothing"):
        apply_edit(host, edit)
        if dialect and report:
            tell_dialect(host, dialect, report)
    return True


def substituting(
    host: Host,
    props: Column,
    sources: Values,
    targets: Integers,
    slots: Integers,
    old: Values = _NO_VALUES,
    new: Values = _NO_VALUES,
    dead: Integers = NO_IDS,
) -> Edit:
    """Makes a vertex for each of `props`, with these operands, and puts `new` in place of `old`."""
    graph_props, index = host.graph.pmap, ValueIndex(*old)
    substitution = Substitution(
        old=index,
        new_vertices=new.vertices[index.order],
        new_outputs=new.outputs[index.order],
        operands=new_uses(graph_props, *sources, targets, slots),
        operand_type=operand_type(graph_props),
        operators=dead,
        released=dead,
    )
    return Edit(
        next_id=host.next_id + len(props),
        created=np.arange(host.next_id, host.next_id + len(props)),
        props=props,
        substitution=substitution,
        source_keys=[key for key in source_keys(graph_props) if key != "output"],
    )


def _with_facts(loaded: Loaded, new: Integers, props: Column, with_operands: Integers) -> Column:
    """A dialect computes its own, from the operands if there are any."""
    egraph = loaded.egraph
    dialect, classes = dialect_of(egraph.scratch.graph), egraph.class_of(Values.of(new))
    is_computed = among(new, distinct(with_operands))
    settings = []
    for key, facts in egraph.facts.items():
        leaves_it = dialect is not None and key in dialect.inferred_keys
        settings.append(((key,), facts.column(np.where(is_computed & leaves_it, NONE, classes))))
    return assigned(props, settings)[0]


def _closes_cycle(
    loaded: Loaded, choice: Choice, old: Values, new: Values, added: tuple[Integers, Integers]
) -> bool:
    """The choice knows only of operands, and not of those that were on a cycle already."""
    egraph, (uses, readers) = loaded.egraph, loaded.uses
    index = ValueIndex(*old)
    rows = index.find(*uses)
    moved = np.where(rows == NONE, uses.vertices, np.append(new.vertices[index.order], NONE)[rows])
    stays = among(readers, choice.operators)
    sources, targets = np.append(moved[stays], added[0]), np.append(readers[stays], added[1])
    after = components(egraph.size, sources, targets)
    was_on_cycle = np.append(loaded.is_on_cycle[stays], np.zeros(len(added[0]), bool))
    return bool(((after[sources] == after[targets]) & ~was_on_cycle).any())


def _report(host: Host, edit: Edit, old: Values, new: Values, dead: Integers) -> Rewritten:
    props = host.store.props(old.vertices).to_list()
    numbers = (column.tolist() for column in (old.outputs, *new))
    released = distinct(old.vertices, host.store.inputs(dead).neighbours)
    replaced = list(zip(props, *numbers, strict=True))
    return Rewritten(edit.created.tolist(), replaced, released[~among(released, dead)].tolist())
