"""Which columns may hold None. Demand joins on values, so it cannot ask for such a row."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from loom.language.clauses import AGREED, Assignment, Atom, Clause, Column, Datalog, Generator, Item
from loom.language.selection import Selection


def columns_with_none(program: Datalog, given: Iterable[Column]) -> set[Column]:
    """`given` are the columns of given relations that do hold None."""
    found = set(given)
    for key, relation in program.relations.items():
        found.update((key, n) for n, own in enumerate(relation.aggregates) if own == AGREED)
    while True:
        size = len(found)
        for clause in program.all_clauses():
            names = enumerate(clause.head.variables)
            found.update((clause.relation, n) for n, v in names if _may_be_none(v, clause, found))
        if len(found) == size:
            return found


def _may_be_none(name: str, clause: Clause, found: set[Column]) -> bool:
    return not any(_rules_out_none(name, item, found) for item in clause.body)


def _rules_out_none(name: str, item: Item, found: set[Column]) -> bool:
    match item:
        case Generator():
            return False
        case Assignment(variable, expression) if variable == name:
            tree = expression.tree
            is_literal = isinstance(tree, ast.Constant) and tree.value is not None
            return is_literal or isinstance(tree, ast.BinOp)
        case Atom(relation, variables, is_negated=False) if name in variables:
            if isinstance(relation, str):
                return (relation, variables.index(name)) not in found
            # An optional operand may be absent.
            return not isinstance(relation, Selection) or len(relation.forms) == 1
    return False
