"""A recursion that only follows edges, as the query for those edges.

`live(v) :- v => w, live(w)` is reachability, and `d(b, min(y)) :- d(a, x), e(a, b, w), y = x + w`
is shortest paths. An algorithm on the edges needs no round for each level.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from loom.compile.datalog.kinds import SQL_TYPES, as_key
from loom.compile.datalog.select_clause import Rows
from loom.compile.datalog.select_in_order import carriers_of
from loom.compile.datalog.select_recursion import Recursion
from loom.compile.expressions.formula import make, op
from loom.language.clauses import EXTREMES, Assignment, Clause, binds, computable, constant
from loom.language.expression import Expression, Given, Read


def select_paths(recursion: Recursion) -> str | None:
    """Each row is a head whose value is the edge's length, and then the key that leads to it."""
    key, *others = recursion.stratum
    relation, kinds = recursion.program.relations[key], recursion.kinds.of[key]
    values = [column for column, aggregate in enumerate(relation.aggregates) if aggregate]
    is_length = all(relation.aggregates[c] in EXTREMES and kinds[c] == "whole" for c in values)
    if others or len(values) > 1 or not (is_length and relation.keys and recursion.is_linear):
        return None

    selects = []
    for clause in (clause for clause in recursion.kinds.clauses if clause.calls([key])):
        if (step := _without_recursion(clause, values)) is None:
            return None
        (atom,) = clause.calls([key])
        rows = Rows(step, recursion.context, kept=atom.variables)
        sources = []
        for column in relation.keys:
            source = as_key(rows.variables[atom.variables[column]].value, kinds[column])
            sources.append(op(f"CAST({{0}} AS {SQL_TYPES[kinds[column]]})", source or make("NULL")))
        selects.append(rows.select([*recursion.kinds.head(clause, rows), *sources]))
    joining = [*values, *range(len(kinds), len(kinds) + len(relation.keys))]
    known = " AND ".join(f"c{column} IS NOT NULL" for column in joining)
    return f"FROM ({' UNION ALL '.join(f'({own})' for own in selects)}) WHERE {known}"


def _without_recursion(clause: Clause, values: list[int]) -> Clause | None:
    """The clause as it is for a recursive row whose value is 0, if the rest gives all keys."""
    (atom,) = clause.calls([clause.relation])
    rest = [item for item in clause.body if item is not atom]
    if any(expression.calls_python for expression in clause.expressions):
        return None  # a function must not see rows that the recursion never reaches
    for column in values:
        carriers = carriers_of(clause, column)
        steps = [own for own in rest if isinstance(own, Assignment) and own.variable in carriers]
        only_adds = all(_adds_to(step.expression.tree, carriers, step) for step in steps)
        if clause.head.variables[column] not in carriers or not only_adds:
            return None
        rest.append(Assignment(atom.variables[column], constant(0, atom.place)))
    usable = computable(rest)
    known = {name for item in usable for name in binds(item)}
    waits = any(isinstance(own, Assignment) and own not in usable for own in rest)
    if waits or not known.issuperset(atom.variables):
        return None
    return replace(clause, body=tuple(rest))


def _adds_to(tree: ast.expr, carriers: set[str], step: Assignment) -> bool:
    """Whether the value is one carrier, plus or minus what does not depend on any."""

    def is_free(side: ast.expr) -> bool:
        return carriers.isdisjoint(Expression(side, "", step.expression.place).names)

    match tree:
        case Given(input=Read(name, (), "value")):
            return name in carriers
        case ast.BinOp(left, ast.Add() | ast.Sub(), right) if is_free(right):
            return _adds_to(left, carriers, step)
        case ast.BinOp(left, ast.Add(), right) if is_free(left):
            return _adds_to(right, carriers, step)
    return False
