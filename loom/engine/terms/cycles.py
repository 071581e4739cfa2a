"""Which matches of a rule with several roots would close a cycle.

A root's users come to depend on all that its replacement is made of. That is harmless for whatever
the root depended on already, so most rules are cleared without a look at the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from loom.compile.resolve_term import Variant
from loom.engine.bindings import Bindings
from loom.graph.bulk import NONE, Flags, Integers, distinct, positions_in, sort_order
from loom.graph.host import Host
from loom.graph.reach import cyclic_components, on_cycles
from loom.graph.walk import reached_from
from loom.language.replacement import Origin, Replacement
from loom.thresholds import EDGES_PER_MATCH

if TYPE_CHECKING:
    from loom.engine.terms.rewrite_pass import TermPass

_Node: TypeAlias = tuple[int, int] | str
"""A component and its node, or a starred name."""


def foreign_names(variant: Variant, roots: Sequence[str], right: Replacement) -> set[str]:
    """The names that some root is replaced by, or with, and that may come after that root."""
    nodes: dict[str, _Node] = {}
    for number, part in enumerate(variant.components):
        nodes |= {name: (number, place.node) for name, place in part.values.items()}
        nodes |= {rest.name: rest.name for rest in part.starred}
    inputs: defaultdict[_Node, list[_Node]] = defaultdict(list)
    whole = set()
    for fact in variant.applied:
        listed = (*fact.leading, *fact.trailing, fact.rest)
        inputs[nodes[fact.value]] += [nodes[name] for name in listed if name]
        whole |= {nodes[fact.value]} if fact.rest != "" else set()
    foreign = set()
    for root, result in zip(roots, right.results, strict=True):
        harmless = reached_from(nodes[root], inputs.__getitem__)
        while more := {node for node in whole - harmless if harmless.issuperset(inputs[node])}:
            harmless |= more
        foreign |= {
            name for name in made_of(result, right) if nodes.get(name, nodes[root]) not in harmless
        }
    return foreign


class Replaced(NamedTuple):
    """Rows of a match, one of its roots, and a vertex that the root's replacement is made of."""

    matches: Integers
    old: Integers
    new: Integers
    is_foreign: Flags
    """Whether that vertex may come after the root."""

    @staticmethod
    def concat(parts: Iterable[Replaced]) -> Replaced:
        return Replaced(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Flags) -> Replaced:
        return Replaced(self.matches[rows], self.old[rows], self.new[rows], self.is_foreign[rows])


def replaced_by(rule: TermPass, found: Bindings, first: int) -> Replaced:
    """The matches are numbered from `first`."""
    parts = []
    for root, result in zip(rule.roots, rule.right.results, strict=True):
        for name in made_of(result, rule.right):
            matches, vertices = bound_vertices(found, name)
            roots = found.values[root].vertices[matches]
            is_foreign = np.full(len(matches), name in rule.foreign)
            parts.append(Replaced(matches + first, roots, vertices, is_foreign))
    rows = Replaced.concat(parts)
    return rows.take(rows.old != rows.new)


def cyclic_groups(host: Host, rows: Replaced) -> list[list[int]]:
    """The matches that lie on common cycles, if all were applied."""
    starts = distinct(rows.new[rows.is_foreign])
    starts = starts[host.store.inputs(starts).sizes > 0]
    if not len(starts):
        return []
    matches, old, new, _ = rows
    are_many = EDGES_PER_MATCH * len(matches) > host.store.edge_count
    if are_many and not on_cycles(*_old_and_new_edges(host, matches, old, new)).any():
        return []
    # The vertex ~r stands for what replaces the root r. Old edges stay, which only adds cycles.
    parts_of: defaultdict[int, list[int]] = defaultdict(list)
    for root, part in zip(old.tolist(), new.tolist(), strict=True):
        parts_of[root].append(part)
    owners = dict(zip(old.tolist(), matches.tolist(), strict=True))

    def before(vertex: int) -> list[int]:
        sources = list(host.sources(vertex)) if vertex >= 0 else parts_of[~vertex]
        own = owners[~vertex] if vertex < 0 else NONE
        return sources + [~source for source in sources if owners.get(source, own) != own]

    groups: defaultdict[int, set[int]] = defaultdict(set)
    for vertex, component in cyclic_components(starts.tolist(), before).items():
        if vertex < 0:
            groups[component].add(owners[~vertex])
    return [sorted(matches) for matches in groups.values()]


def _old_and_new_edges(
    host: Host, matches: Integers, old: Integers, new: Integers
) -> tuple[Integers, Integers]:
    """The vertex v is numbered 2v, and what replaces it 2v + 1."""
    edges, order = host.topology()[1], sort_order(old)
    sources, targets = np.append(edges[:, 0], new), np.append(2 * edges[:, 1], 2 * old + 1)
    readers, rows = np.append(np.full(len(edges), NONE), matches), positions_in(old[order], sources)
    is_replaced = (rows != NONE) & (np.append(matches[order], NONE)[rows] != readers)
    both = np.append(2 * sources, 2 * sources[is_replaced] + 1)
    return both, np.append(targets, targets[is_replaced])


def made_of(result: Origin, right: Replacement) -> Iterator[str]:
    def operands(origin: str | int) -> list[str | int]:
        return (
            [] if isinstance(origin, str) else [s.origin for s in right.vertices[origin].operands]
        )

    return (origin for origin in reached_from(result.origin, operands) if isinstance(origin, str))


def bound_vertices(found: Bindings, name: str) -> tuple[Integers, Integers]:
    """The matches that have the name, and its vertices."""
    matches, values = (
        found.lists[name].flat()
        if name in found.lists
        else (np.arange(len(found)), found.value(name))
    )
    return matches[values.vertices != NONE], values.vertices[values.vertices != NONE]
