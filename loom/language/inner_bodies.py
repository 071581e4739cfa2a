"""A body within a body, as in `count(b: edge(a, b))` or `not (a(x), b(x))`, becomes a relation.

Its key has the names that it shares with the outer body. Where it cannot give those their values
itself, as in `count(b: node(b), b < a)`, a guard lists the values that the outer body has.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loom.language.clauses import (
    EXTREMES,
    Assignment,
    Atom,
    Clause,
    Datalog,
    Generator,
    Item,
    Relation,
    Way,
    binds,
    computable,
    constant,
    mentions,
    name_at,
    variable,
)
from loom.language.expression import Expression
from loom.language.tokens import Span

INNER = "#inner"
"""Starts the key of such a relation."""
GUARD = "#guard"
"""Ends the key of its guard."""


class Inner(NamedTuple):
    place: Span
    ways: Sequence[Way]
    aggregate: str = ""
    """Empty for a negation."""
    value: str = ""
    """The variable that is aggregated."""
    number: int = 0
    """Each alternative of a negated body is negated on its own."""


def shared_names(inner: Inner, outer: Sequence[str]) -> list[str]:
    mentioned = {name for way in inner.ways for item in way for name in mentions(item)}
    return [name for name in outer if name in mentioned or name == inner.value]


def add_inner(program: Datalog, inner: Inner, shared: Sequence[str], outer: Way) -> list[Way]:
    """Gives the alternatives that stand for it in the outer body, whose other items are `outer`."""
    place = inner.place
    joined = [n for n in shared if all(n in _bound_by_atoms(way) for way in inner.ways)]
    guarded = [name for name in shared if name not in joined]
    key = f"{INNER} {place.start} {place.one_line} {inner.number} by {joined} and {guarded}."

    # An outer None joins with nothing, so it must not meet a row that the inner body has for None.
    own_items: list[Item] = [_is_known(name, place) for name in joined]
    outer_items: list[Item] = []
    columns = list(joined)
    if guarded:
        guard = Atom(key + GUARD, tuple(shared), place)
        program.declare(key + GUARD, shared, place, place.one_line)
        program.add(Clause(guard, computable(outer), place))
        # As a text, the values join even if one is None.
        text = ast.Call(ast.Name("as key"), [ast.List(list(map(variable, guarded)))], [])
        values = Expression(text, "the shared names", place)
        outer_items.append(Assignment(name_at(place, "key"), values))
        own_items += [guard, *outer_items]
        columns.append(name_at(place, "key"))
    if not columns:
        outer_items.append(Assignment(name_at(place, "key"), constant(True, place)))
        own_items += outer_items
        columns.append(name_at(place, "key"))

    if key not in program.relations:
        results = [inner.value] if inner.aggregate else []
        aggregates = (*[""] * len(columns), *[inner.aggregate] * len(results))
        names = (*columns, *(["value"] * len(results)))
        program.relations[key] = Relation(place.one_line, names, aggregates, place)
        head = Atom(key, (*columns, *results), place)
        add_clauses(program, head, [(*own_items, *way) for way in inner.ways], place)
    return [(*outer_items, *way) for way in _readings(key, columns, inner)]


def add_clauses(program: Datalog, head: Atom, ways: Sequence[Way], place: Span) -> None:
    """A clause for each way. A `sum` counts a binding once, however many ways give it."""
    if len(ways) > 1 and "sum" in program.relations[str(head.relation)].aggregates:
        chosen = [item for way in ways for item in way if isinstance(item, Atom | Generator)]
        names = dict.fromkeys([*head.variables, *(name for item in chosen for name in binds(item))])
        bound = [{name for item in way for name in binds(item)} for way in ways]
        common = tuple(name for name in names if all(name in own for own in bound))
        bindings = Atom(
            f"{INNER} {place.start} {place.one_line} of {head.relation}.", common, place
        )
        program.declare(str(bindings.relation), common, place, "a binding")
        add_clauses(program, bindings, ways, place)
        ways = [(bindings,)]
    for way in ways:
        program.add(Clause(head, way, place))


def untangle_guards(program: Datalog) -> None:
    """A guard may list too many values. So it does without atoms that depend on its own rows."""
    for key in [key for key in program.clauses if key.endswith(GUARD)]:
        read = {atom.relation for clause in program.clauses[key] for atom in clause.atoms}
        tangled = {
            k for k in program.clauses if k in read and key in program.needed_by(k).relations
        }
        bodies = [_without(clause, tangled) for clause in program.clauses[key]]
        bound = [{name for item in body for name in binds(item)} for body in bodies]
        relation, owner = program.relations[key], key.removesuffix(GUARD)
        kept = tuple(name for name in relation.columns if all(name in own for own in bound))
        for name in relation.columns:
            if name not in (*kept, *program.relations[owner].columns):
                raise relation.place.error(
                    f"only the recursion gives {name!r} its values, and this must be known before "
                    f"that starts. Add an atom here that gives {name!r} too"
                )
        guard = Atom(key, kept, relation.place)
        program.declare(key, kept, relation.place, relation.name)
        program.clauses[key] = [Clause(guard, body, relation.place) for body in bodies]
        for clauses in program.clauses.values():
            clauses[:] = (_with_atom(clause, guard) for clause in clauses)


def _without(clause: Clause, relations: set[str]) -> Way:
    return computable([item for item in clause.body if item not in clause.calls(relations)])


def _with_atom(clause: Clause, atom: Atom) -> Clause:
    """With this atom in place of those of its relation."""
    old = clause.calls([atom.relation])
    return replace(clause, body=tuple(atom if item in old else item for item in clause.body))


def _readings(key: str, columns: Sequence[str], inner: Inner) -> list[Way]:
    place = inner.place
    if not inner.aggregate:
        return [(Atom(key, tuple(columns), place, is_negated=True),)]
    result = name_at(place, "result")
    found: Way = (Atom(key, (*columns, result), place),)
    if inner.aggregate in EXTREMES:
        return [found]
    no_row = Atom(key, (*columns, name_at(place, "any")), place, is_negated=True)
    nothing = constant([] if inner.aggregate == "list" else 0, place)
    return [found, (no_row, Assignment(result, nothing))]


def _bound_by_atoms(way: Way) -> set[str]:
    return {name for item in way if isinstance(item, Atom) for name in binds(item)}


def _is_known(name: str, place: Span) -> Expression:
    tree = ast.Compare(variable(name), [ast.IsNot()], [ast.Constant(None)])
    return Expression(tree, "", place)
