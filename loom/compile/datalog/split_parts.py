"""A part of a body that shares no variable with the rest becomes a relation of its own.

In `p(x) :- a(x), b(y, z), c(z)`, it matters only that some `y` and `z` exist, not how many do.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from loom.compile.datalog.groups import Groups
from loom.language.clauses import Assignment, Atom, Clause, Datalog, Item, binds, constant, mentions


def split_parts(program: Datalog) -> Datalog:
    result = Datalog(dict(program.relations))
    for number, clause in enumerate(program.all_clauses()):
        parts = _parts(clause)
        counts_bindings = "sum" in program.relations[clause.relation].aggregates
        if counts_bindings or sum(map(_has_rows, parts)) < 2:
            result.add(clause)
            continue
        body: list[Item] = []
        for position, part in enumerate(parts):
            body += _projected(result, f"#part{number}.{position}", part, clause)
        result.add(replace(clause, body=tuple(body)))
    return result


def _parts(clause: Clause) -> list[list[Item]]:
    groups = Groups()
    for item in clause.body:
        groups.join(item, *mentions(item))
    parts: dict[Hashable, list[Item]] = {}
    for item in clause.body:
        parts.setdefault(groups.leader(item), []).append(item)
    return list(parts.values())


def _has_rows(part: list[Item]) -> bool:
    return any(isinstance(item, Atom) and not item.is_negated for item in part)


def _projected(program: Datalog, key: str, part: list[Item], clause: Clause) -> list[Item]:
    """The part, or an atom in its place that has only the head's variables."""
    constants = {i.variable for i in part if isinstance(i, Assignment) and i.is_constant}
    joined = {name for item in part if isinstance(item, Atom) for name in binds(item)} - constants
    if joined <= set(clause.head.variables):
        return part
    bound = dict.fromkeys(name for item in part for name in binds(item))
    kept = tuple(name for name in bound if name in clause.head.variables)
    if not kept:
        kept = (key,)
        part = [*part, Assignment(key, constant(True, clause.place))]
    program.declare(key, kept, clause.place, program.relations[clause.relation].name)
    program.add(Clause(Atom(key, kept, clause.place), tuple(part), clause.place))
    return [Atom(key, kept, clause.place)]
