"""What `safe=True` skips: matches that lose a consumer, a result or an edge, or close a cycle."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loom.compile.resolve_pattern import Query
from loom.compile.resolve_rewrite import Rewrite
from loom.engine.find_cycles import closing_matches, may_close_cycle
from loom.engine.result import Matches
from loom.engine.rewrite_delta import RewriteDelta
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    joined,
    run_starts,
    sort_order,
)
from loom.graph.dialect import Dialect
from loom.graph.host import Host
from loom.graph.reach import reached
from loom.graph.uses import unfolded
from loom.values import canonical, source_keys

CUTS_OFF = "it would cut off a consumer outside the match"
MIXES = "it would take two different results of a vertex for one"
MERGES = "it would merge two edges whose properties differ"
CHANGES_OUTPUT = "it would change an output of the graph, and its pattern does not say so"
CHANGES_INTERFACE = "it would change an input or output of a body"
CLOSES_CYCLE = "it would close a cycle"


def cutting(host: Host, query: Query, rewrite: Rewrite, matches: Matches) -> Flags:
    """Flag the matches that delete a vertex whose consumer would be left without that input.

    A consumer that another match deletes needs no input, unless that match is flagged in its turn.
    """
    if not matches:
        return np.zeros(0, bool)
    columns = matches.columns
    cutters, consumers = [NO_IDS], [NO_IDS]
    for node in rewrite.deleted:
        inherited = node in rewrite.out_heirs
        if inherited and query.induced and not query.paths:
            continue
        named = {*rewrite.deleted, *(edge.target for edge in query.edges if edge.source == node)}
        outputs = host.store.outputs(distinct(columns[node]))
        numbers, rows = joined(outputs.owners, columns[node])
        is_lost = np.full(len(rows), not inherited)
        for other, vertices in enumerate(columns):
            is_lost[vertices[numbers] == outputs.neighbours[rows]] = other not in named
        cutters.append(numbers[is_lost])
        consumers.append(outputs.neighbours[rows[is_lost]])
    cutter, consumer = np.concatenate(cutters), np.concatenate(consumers)
    dropped = [columns[node] for node in rewrite.deleted if node not in rewrite.in_heirs]
    dying = np.concatenate([NO_IDS, *dropped])
    order = sort_order(dying)
    at, rows = joined(dying[order], consumer)
    fails = np.zeros(len(matches), bool)
    fails[cutter[~among(consumer, dying[order])]] = True
    deleters = order[rows] % len(matches)
    return reached(fails, deleters, cutter[at])


def changing_outputs(
    host: Host, dialect: Dialect, query: Query, rewrite: Rewrite, matches: Matches
) -> Flags:
    """The matches that change an output, by a node that could stand for any other vertex too."""
    fails, text = np.zeros(len(matches), bool), str(canonical(dialect.result_type))
    if (code := host.store.codes.by_text.get(text)) is None:
        return fails
    for node in _redefined(dialect, rewrite):
        types = (test for test in query.tests[node] if test.is_on_type and test.operator == ":")
        if not any(text in test.operands for test in types):
            fails |= host.store.types_of(matches.columns[node]) == code
    return fails


def changing_interface(host: Host, dialect: Dialect, rewrite: Rewrite, matches: Matches) -> Flags:
    fails = np.zeros(len(matches), bool)
    for node in _redefined(dialect, rewrite):
        fails |= host.store.props(matches.columns[node]).get((dialect.interface_key,)).present()
    return fails


def _redefined(dialect: Dialect, rewrite: Rewrite) -> set[int]:
    """The matched nodes that go, or get another type, name or inferred property."""
    keys = {"_type", "name", *dialect.inferred_keys}
    written = rewrite.node_assignments.items()
    changed = [node for node, own in written if any(key[0] in keys for key, _ in own)]
    return {*rewrite.deleted, *changed} - {*rewrite.created}


def mixing(host: Host, query: Query, rewrite: Rewrite, matches: Matches) -> Flags:
    """The matches in which a vertex gives several results, and the rule treats them as one."""
    fails, columns = np.zeros(len(matches), bool), matches.columns
    keys = source_keys(host.graph.pmap)
    if not keys or not matches:
        return fails
    for node in _dropping_uses(query, rewrite, keys):
        targets = [columns[edge.target] for edge in query.edges if edge.source == node]
        numbers = np.tile(np.arange(len(matches)), len(targets))
        fails[_differing(host, keys, numbers, columns[node], np.concatenate(targets))] = True
    for node, heirs in rewrite.out_heirs.items():
        if any(heir.anchor != NONE for heir in heirs):  # a bypass gives all readers one value
            outputs = host.store.outputs(distinct(columns[node]))
            numbers, rows = joined(outputs.owners, columns[node])
            fails[_differing(host, keys, numbers, columns[node], outputs.neighbours[rows])] = True
    return fails


def _dropping_uses(query: Query, rewrite: Rewrite, keys: Sequence[str]) -> set[int]:
    """The nodes that lose an edge and still feed the result, unless each edge names its result."""
    staying = {*rewrite.kept_edges}
    staying |= {k.origin for k in rewrite.links if k.origin and k.origin[0] == k.tail.node}
    losing = {edge.source for edge in query.edges if (edge.source, edge.target) not in staying}
    stated = [(key,) for key in keys]
    vague = {e.source for e in query.edges if not any(t.subject in stated for t in e.tests)}
    feeding = {source for source, _ in rewrite.kept_edges} | {k.tail.node for k in rewrite.links}
    feeding |= {heir.node for heirs in rewrite.out_heirs.values() for heir in heirs}
    return losing & vague & feeding


def _differing(
    host: Host, keys: Sequence[str], numbers: Integers, sources: Integers, targets: Integers
) -> Integers:
    """The matches whose edges differ in those keys. Each edge has a match's number and a target."""
    inputs = host.store.inputs(distinct(targets))
    edges, uses = unfolded(inputs.props.take(inputs.find(targets, sources[numbers])))
    order = sort_order(numbers[edges])
    owners, uses = numbers[edges][order], uses.take(order)
    (later,) = (~run_starts(owners)).nonzero()
    differs = np.zeros(len(later), bool)
    for values in (uses.get((key,)) for key in keys):
        is_stated = values.present()
        is_same = values.take(later).equals(values.take(later - 1))
        differs |= ~is_same & is_stated[later] & is_stated[later - 1]
    return owners[later[differs]]


def unsafe_together(
    host: Host, query: Query, rewrite: Rewrite, matches: Matches
) -> tuple[str, Flags]:
    """The matches that are unsafe beside earlier ones, by the first check that any fails."""
    if (fails := cutting(host, query, rewrite, matches)).any():
        return CUTS_OFF, fails
    change = RewriteDelta(host, rewrite, matches)
    if not change.keeps_parallel:
        fails[host.store.resolver(change.edit).lossy_merges()] = True
    if fails.any():
        return MERGES, fails
    if may_close_cycle(query, rewrite):
        fails[closing_matches(host, rewrite, change.bindings)] = True
    return CLOSES_CYCLE, fails
