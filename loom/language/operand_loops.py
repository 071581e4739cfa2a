"""A loop over a starred name, rewritten so that its body reads no whole list.

SQL copies all that a loop's body reads for each item, which would take quadratic memory. So

    [x.k + xs[0].n for x in xs if x.m]

becomes `[k + n for (k, m) in zip(xs.k, xs.m, n=xs[0].n) if m]`. The keywords of `zip` are values
that are the same for all items.
"""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import Any, NamedTuple

from loom.language.expression import Given, Read

ZIP = "zip operands"
"""No text can name this function."""


class OperandLoop(NamedTuple):
    starred: str
    variable: str
    """Stands for the item's position, until the loop is rewritten."""
    position: int
    """Among the loops of its comprehension."""

    def item(self) -> ast.expr:
        return ast.Subscript(Given(Read(self.starred)), ast.Name(self.variable))


def zip_operands(
    comprehension: ast.ListComp | ast.GeneratorExp, own: OperandLoop, starred: Collection[str]
) -> None:
    """Rewrite one loop in place. Those inside it must have been rewritten."""
    loop, *inner_loops = comprehension.generators[own.position :]
    body = _Body(own, starred)
    loop.ifs = list(map(body.visit, loop.ifs))
    for inner in inner_loops:
        body.visit(inner)
    comprehension.elt = body.visit(comprehension.elt)
    columns = body.columns or {Read(own.starred): own.variable}
    loop.target = ast.Tuple([ast.Name(name) for name in columns.values()])
    loop.iter = ast.Call(ast.Name(ZIP), [Given(read) for read in columns], body.invariants)


class _Body(ast.NodeTransformer):
    """Puts a name in place of each part that reads a list."""

    def __init__(self, loop: OperandLoop, starred: Collection[str]) -> None:
        self._loop = loop
        self._starred = starred
        self.columns: dict[Read, str] = {}
        self.invariants: list[ast.keyword] = []

    def visit(self, node: ast.AST) -> Any:
        index = self._loop.variable
        match node:
            case ast.Subscript(Given(input=Read() as read), ast.Name(name)) if name == index:
                return ast.Name(self.columns.setdefault(read, f"{index} key {len(self.columns)}"))
            case ast.Call(ast.Name(function)) if function == ZIP:
                pass
            case ast.Subscript() | ast.Call() if self._reads_list(node) and not _variables(node):
                name = f"{index} value {len(self.invariants)}"
                self.invariants.append(ast.keyword(name, node))
                return ast.Name(name)
        return self.generic_visit(node)

    def _reads_list(self, tree: ast.AST) -> bool:
        inputs = (node.input for node in ast.walk(tree) if isinstance(node, Given))
        reads = (input for input in inputs if isinstance(input, Read))
        return any(read.name in self._starred and read.kind == "value" for read in reads)


def _variables(node: ast.AST) -> set[str]:
    """Those that it takes from the loops around it."""
    match node:
        case ast.Name(name):
            return {name}
        case ast.Call(_, arguments, keywords):
            return set().union(*map(_variables, [*arguments, *keywords]))
        case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
            names = _variables(item)
            for loop in reversed(loops):
                names = names.union(*map(_variables, loop.ifs))
                names -= _variables(loop.target) | {own.arg for own in invariants_of(loop)}
                names |= _variables(loop.iter)
            return names
    return set().union(*map(_variables, ast.iter_child_nodes(node)))


def invariants_of(loop: ast.comprehension) -> list[ast.keyword]:
    is_zipped = isinstance(loop.target, ast.Tuple)
    return loop.iter.keywords if is_zipped and isinstance(loop.iter, ast.Call) else []
