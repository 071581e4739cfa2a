"""Which matches of a rule with several roots would close a cycle.

A root's users come to depend on all that its replacement is made of. That is harmless for whatever
the root depended on already, so most rules are cleared without a look at the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from loom.compile.resolve_term import Variant
from loom.engine.bindings import Bindings
from loom.graph.bulk import NONE, Integers, distinct
from loom.graph.host import Host
from loom.graph.walk import cyclic_components, reached_from
from loom.language.replacement import Replacement, Source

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
            name for name in _made_of(result, right) if nodes.get(name, nodes[root]) not in harmless
        }
    return foreign


def cyclic_groups(
    host: Host, roots: Sequence[str], right: Replacement, found: Bindings, foreign: set[str]
) -> list[list[int]]:
    """The matches that lie on common cycles, if all were applied."""
    starts = distinct(*(_vertices(found, name)[1] for name in foreign))
    if not len(starts := starts[host.store.inputs(starts).sizes > 0]):
        return []
    # The vertex ~r stands for what replaces the root r. Old edges stay, which only adds cycles.
    made_of: defaultdict[int, list[int]] = defaultdict(list)
    owners: dict[int, int] = {}
    for root, result in zip(roots, right.results, strict=True):
        replaced = found.values[root].vertices
        for name in _made_of(result, right):
            matches, vertices = _vertices(found, name)
            for match, old, new in zip(
                matches.tolist(), replaced[matches].tolist(), vertices.tolist(), strict=True
            ):
                if old != new:
                    made_of[old].append(new)
                    owners[old] = match

    def before(vertex: int) -> list[int]:
        sources = list(host.sources(vertex)) if vertex >= 0 else made_of[~vertex]
        own = owners[~vertex] if vertex < 0 else NONE
        return sources + [~source for source in sources if owners.get(source, own) != own]

    groups: defaultdict[int, set[int]] = defaultdict(set)
    for vertex, component in cyclic_components(starts.tolist(), before).items():
        if vertex < 0:
            groups[component].add(owners[~vertex])
    return [sorted(matches) for matches in groups.values()]


def _made_of(result: Source, right: Replacement) -> Iterator[str]:
    def operands(origin: str | int) -> list[str | int]:
        return (
            [] if isinstance(origin, str) else [s.origin for s in right.vertices[origin].operands]
        )

    return (origin for origin in reached_from(result.origin, operands) if isinstance(origin, str))


def _vertices(found: Bindings, name: str) -> tuple[Integers, Integers]:
    """The matches that have the name, and its vertices."""
    matches, values = (
        found.lists[name].flat()
        if name in found.lists
        else (np.arange(len(found)), found.value(name))
    )
    return matches[values.vertices != NONE], values.vertices[values.vertices != NONE]
