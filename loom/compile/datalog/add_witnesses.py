"""Relations that keep how each row was derived: for each clause, the bindings that it found."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from loom.compile.datalog.push_demand import WANTED
from loom.compile.datalog.stratify import is_recursive, strata
from loom.language.clauses import (
    EXTREMES,
    Assignment,
    Atom,
    Clause,
    Datalog,
    Item,
    binds,
    variable,
)
from loom.language.expression import Expression

HEIGHT = "#height"
"""How many recursive steps a derivation takes. Following the lowest never leads in a circle."""


class Witness(NamedTuple):
    """`relation` has the head's columns, then those of `variables`. The last is the height."""

    clause: Clause
    relation: str
    variables: tuple[str, ...]


def add_witnesses(program: Datalog) -> tuple[Datalog, list[Witness]]:
    result, plain, witnesses = program.copy(), Datalog(program.relations), list[Witness]()
    for clause in program.all_clauses():
        if not clause.relation.endswith(WANTED):
            plain.add(clause)
    for stratum in strata(plain):
        has_heights = is_recursive(plain, stratum)
        for key in stratum:
            relation = program.relations[key]
            is_extreme = any(relation.aggregates) and set(relation.aggregates) <= {"", *EXTREMES}
            if has_heights:
                aggregates = (*[""] * len(relation.columns), "min")
                columns = (*relation.columns, HEIGHT)
                result.relations[key + HEIGHT] = replace(
                    relation, columns=columns, aggregates=aggregates
                )
            for clause in program.clauses[key]:
                body, head = (
                    (*_with_height(clause, stratum), *[clause.head] * is_extreme),
                    clause.head,
                )
                if has_heights:
                    own = Atom(key + HEIGHT, (*head.variables, HEIGHT), head.place)
                    result.add(Clause(own, body, clause.place))
                names = (*dict.fromkeys(n for atom in clause.atoms for n in binds(atom)), HEIGHT)
                kept = Atom(f"#witness{len(witnesses)}", (*head.variables, *names), head.place)
                result.declare(str(kept.relation), kept.variables, head.place, relation.name)
                result.add(Clause(kept, body, clause.place))
                witnesses.append(Witness(clause, str(kept.relation), names))
    return result, witnesses


def _with_height(clause: Clause, stratum: list[str]) -> list[Item]:
    body, height = list(clause.body), list[ast.expr]()
    for atom in clause.calls(stratum):
        height.append(variable(name := f"{HEIGHT}{len(height)}"))
        own = Atom(f"{atom.relation}{HEIGHT}", (*atom.variables, name), atom.place)
        body[body.index(atom)] = own
    tree: ast.expr = ast.Constant(0)
    if height:
        highest = ast.Call(ast.Name("max"), height, []) if height[1:] else height[0]
        tree = ast.BinOp(highest, ast.Add(), ast.Constant(1))
    return [*body, Assignment(HEIGHT, Expression(tree, HEIGHT, clause.place))]
