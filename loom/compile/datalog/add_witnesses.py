"""Relations that keep how each row was derived: for each clause, the bindings that it found."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loom.compile.datalog.find_none import columns_with_none
from loom.compile.datalog.push_demand import WANTED
from loom.compile.datalog.stratify import is_recursive, strata
from loom.language.clauses import (
    AGREED,
    EXTREMES,
    Assignment,
    Atom,
    Clause,
    Column,
    Datalog,
    Item,
    binds,
    constant,
    variable,
)
from loom.language.expression import Expression
from loom.language.inner_bodies import GUARD

HEIGHT = "#height"
"""How many recursive steps a derivation takes. Following the lowest never leads in a circle."""
_NEEDED = "#needed"


class Witness(NamedTuple):
    """`relation` has the head's columns, then those of `variables`. The last is the height."""

    clause: Clause
    relation: str
    variables: tuple[str, ...]


def add_witnesses(
    program: Datalog, goal: str, with_none: set[Column]
) -> tuple[Datalog, list[Witness]]:
    """Only rows that the goal's shallowest derivations rest on get witnesses.

    `with_none` has the columns of given relations that hold None.
    """
    result, witnesses = program.copy(), list[Witness]()
    with_none = columns_with_none(program, with_none)
    shown = [key for key in program.clauses if not key.endswith((WANTED, GUARD))]
    # An agreed value rests on all its derivations, so no lowest one is sought.
    ranked = [key for key in shown if AGREED not in program.relations[key].aggregates]
    plain = Datalog(program.relations, {key: program.clauses[key] for key in ranked})
    recursions = {k: own for own in strata(plain) if is_recursive(plain, own) for k in own}

    def needed(atom: Atom) -> list[Item]:
        """The atom that marks its row as needed, and what gives that a column if it has none."""
        key, relation = str(atom.relation), program.relations[str(atom.relation)]
        names = tuple(atom.variables[c] for c in relation.keys if (key, c) not in with_none)
        mark = f"{_NEEDED} {key}"
        result.declare(key + _NEEDED, names or (mark,), atom.place, relation.name)
        own = Atom(key + _NEEDED, names or (mark,), atom.place)
        return [own] if names else [own, Assignment(mark, constant(True, atom.place))]

    def add_needed(atom: Atom, body: Sequence[Item]) -> None:
        head, *marks = needed(atom)
        assert isinstance(head, Atom)
        result.add(Clause(head, (*body, *marks), atom.place))

    for clause in (clause for key in shown for clause in program.clauses[key]):
        key, head, relation = clause.relation, clause.head, program.relations[clause.relation]
        body = _with_height(clause, recursions.get(key, []))
        if any(relation.aggregates) and set(relation.aggregates) <= {"", *EXTREMES}:
            open_keys = {(key, column) for column in relation.keys} & with_none
            body.append(_where_it_joins(head, open_keys))
        if key in recursions:
            aggregates = (*[""] * len(relation.columns), "min")
            columns = (*relation.columns, HEIGHT)
            result.relations[key + HEIGHT] = replace(
                relation, columns=columns, aggregates=aggregates, counts_steps=True
            )
            lowest = Atom(key + HEIGHT, (*head.variables, HEIGHT), head.place)
            result.add(Clause(lowest, tuple(body), clause.place))
            body.append(_where_it_joins(lowest, with_none, key))
        if key != goal:
            body.append(needed(head)[0])
        for atom in clause.calls(shown):
            if not atom.is_negated:
                add_needed(atom, body)
        names = (*dict.fromkeys(n for atom in clause.atoms for n in binds(atom)), HEIGHT)
        kept = Atom(f"#witness{len(witnesses)}", (*head.variables, *names), head.place)
        result.declare(str(kept.relation), kept.variables, head.place, relation.name)
        result.add(Clause(kept, tuple(body), clause.place))
        witnesses.append(Witness(clause, str(kept.relation), names))

    # Where only rows count, the relation of heights has them all, so one recursion is enough.
    for stratum in strata(program):
        is_plain = not any(any(program.relations[key].aggregates) for key in stratum)
        for key in stratum if is_plain and set(stratum) <= recursions.keys() else ():
            place = program.relations[key].place
            names = tuple(f"#{column}" for column in range(len(program.relations[key].columns)))
            heights = Atom(key + HEIGHT, (*names, HEIGHT), place)
            result.clauses[key] = [Clause(Atom(key, names, place), (heights,), place)]

    # A relation that is only negated is never needed.
    for key in (key for key in shown if key != goal and key + _NEEDED not in result.clauses):
        head = program.clauses[key][0].head
        add_needed(head, [head, constant(False, head.place)])
    return result, witnesses


def _where_it_joins(atom: Atom, with_none: set[Column], key: str = "") -> Atom:
    """Without the columns that may hold None, which would join with nothing."""
    key = key or str(atom.relation)
    is_open = ((key, column) in with_none for column in range(len(atom.variables)))
    numbered = enumerate(zip(atom.variables, is_open, strict=True))
    names = (f"#any {atom.relation} {n}" if is_left else name for n, (name, is_left) in numbered)
    return replace(atom, variables=tuple(names))


def _with_height(clause: Clause, stratum: list[str]) -> list[Item]:
    body, height = list(clause.body), list[ast.expr]()
    for atom in clause.calls(stratum):
        height.append(variable(name := f"{HEIGHT}{len(height)}"))
        own = Atom(f"{atom.relation}{HEIGHT}", (*atom.variables, name), atom.place)
        body[body.index(atom)] = own
    tree = ast.Call(ast.Name("one more"), height, []) if height else ast.Constant(0)
    return [*body, Assignment(HEIGHT, Expression(tree, HEIGHT, clause.place))]
