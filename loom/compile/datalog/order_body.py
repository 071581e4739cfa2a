"""The order in which a body's items are taken: each test and assignment as soon as it can run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from loom.compile.datalog.per_graph import GRAPH
from loom.language.clauses import Assignment, Atom, Generator, Item, binds, variable
from loom.language.expression import Expression, Given, Read


def order_body(
    body: Sequence[Item], position: Callable[[Atom], int], bound: Iterable[str] = ()
) -> list[Item]:
    """Atoms go by `position`, but those that join with what is bound go first."""
    waiting, ordered, known = list(body), list[Item](), set(bound)
    ever = known.union(*map(binds, body))

    def is_ready(item: Item) -> bool:
        if isinstance(item, Atom):
            return item.is_negated and ever.intersection(item.variables) <= known
        return needs(_expression(item), ever) <= known

    def rank(atom: Atom) -> tuple[bool, bool]:
        own = set(atom.variables)
        is_joined = bool(own & known) or any(equal_sides(item, known, own) for item in waiting)
        return not own <= known, not is_joined

    while waiting:
        ready = list(filter(is_ready, waiting))
        quick = [i for i in ready if isinstance(i, Atom) or not _expression(i).calls_python]
        atoms = [item for item in waiting if isinstance(item, Atom) and not item.is_negated]
        atoms.sort(key=lambda atom: (rank(atom), position(atom)))
        item = (quick or atoms or ready)[0]
        waiting.remove(item)
        ordered.append(item)
        known.update(binds(item))
    return ordered


def needs(expression: Expression, names: Collection[str]) -> set[str]:
    """Among many graphs, a property can be read only once its graph is known."""
    needs_graph = GRAPH in names and any(read.key for read in expression.reads)
    return {*expression.names, *[GRAPH] * needs_graph}


def equal_sides(
    item: Item, known: Collection[str], others: Collection[str]
) -> tuple[Expression, Expression] | None:
    """If the item says that a value of the `known` names equals one of the `others`, those two."""
    if isinstance(item, Atom | Generator):
        return None
    whole = _expression(item)
    if whole.calls_python:
        return None
    match item:
        case Assignment(name, expression):
            trees = variable(name), expression.tree
        case Expression(ast.Compare(left, [ast.Eq()], [right])):
            trees = left, right
        case _:
            return None
    sides = [Expression(tree, whole.text, whole.place) for tree in trees]
    for one, other in (sides, sides[::-1]):
        is_known = one.names and one.names.issubset(known)
        if is_known and other.names.issubset(others) and not other.names.issubset(known):
            return one, other
    return None


def solved_for(side: Expression, value: Expression) -> tuple[str, Expression] | None:
    """If `side` is a variable plus or minus an integer, that variable and what it must be."""
    match side.tree:
        case ast.BinOp(
            Given(input=Read(name, ())), ast.Add() | ast.Sub() as sign, ast.Constant(int()) as step
        ):
            inverse = ast.Sub() if isinstance(sign, ast.Add) else ast.Add()
            return name, replace(value, tree=ast.BinOp(value.tree, inverse, step))
    return None


def _expression(item: Assignment | Expression) -> Expression:
    return item.expression if isinstance(item, Assignment) else item
