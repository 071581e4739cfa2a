"""Whether a program reads the graph only by following edges from given vertices, and from which.

Then only what those vertices reach need be shown to it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeAlias

from loom.aql import Pattern
from loom.language.clauses import MAY_RECURSE, Assignment, Atom, Clause, Datalog, binds
from loom.language.expression import Expression

Origin: TypeAlias = Expression | tuple[str, int] | None
"""A constant, a column of a given relation, or None for a value that is computed."""


@dataclass
class Region:
    starts: set[Origin] = field(default_factory=set)
    forward: bool = False
    backward: bool = False


def find_region(program: Datalog) -> Region | None:
    """None if the program may read any part of the graph."""
    columns: defaultdict[tuple[str, int], set[Origin]] = defaultdict(set)
    for key, relation in program.relations.items():
        for column, aggregate in enumerate(relation.aggregates):
            if key not in program.clauses or aggregate not in ("", *MAY_RECURSE):
                columns[key, column].add(None if key in program.clauses else (key, column))
    size = -1
    while size < (size := sum(map(len, columns.values()))):
        for clause in program.all_clauses():
            origins = _origins(clause, columns)
            for column, name in enumerate(clause.head.variables):
                columns[clause.relation, column] |= origins.get(name, set())
    region = Region()
    if all(_follow(clause, _origins(clause, columns), region) for clause in program.all_clauses()):
        region.forward |= not region.backward
        return region
    return None


def _origins(
    clause: Clause, columns: defaultdict[tuple[str, int], set[Origin]]
) -> dict[str, set[Origin]]:
    """Where each variable's values come from. Those that only the graph binds are left out."""
    origins: defaultdict[str, set[Origin]] = defaultdict(set)
    for item in clause.body:
        if isinstance(item, Assignment):
            origins[item.variable].add(item.expression if item.is_constant else None)
        elif isinstance(item, Atom) and isinstance(item.relation, str):
            for column, name in enumerate(binds(item)):
                origins[name] |= columns[item.relation, column]
    return dict(origins)


def _follow(clause: Clause, origins: dict[str, set[Origin]], region: Region) -> bool:
    """Widen the region by what the clause reads. False if nothing bounds that."""
    inside = {name: own for name, own in origins.items() if None not in own}
    waiting = [atom for atom in clause.atoms if not isinstance(atom.relation, str)]
    while ready := [atom for atom in waiting if inside.keys() & atom.variables]:
        atom = max(ready, key=lambda atom: inside.keys() >= set(atom.variables))
        piece = atom.relation
        if not isinstance(piece, Pattern) or len(piece.edges) + 1 < len(piece.nodes):
            return False
        if len(piece.edges) > 1 or any(edge.is_path for edge in piece.edges):
            return False
        for edge in piece.edges:
            ends = (atom.variables[piece.names.index(end)] for end in (edge.source, edge.target))
            has_source, has_target = (end in inside for end in ends)
            region.forward |= not has_target
            region.backward |= not has_source
        region.starts.update(*(inside.get(name, ()) for name in atom.variables))
        inside = {name: set() for name in binds(atom)} | inside
        waiting.remove(atom)
    owners = {read.name for own in clause.expressions for read in own.reads if read.key}
    region.starts.update(*(inside.get(name, ()) for name in owners))
    return not waiting and owners <= inside.keys()
