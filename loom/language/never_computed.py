"""Refuses what no graph could give a value, so that a rule does not silently never apply."""

from __future__ import annotations

import ast
from collections.abc import Iterator

_NUMBERS_ONLY = (ast.Sub, ast.Div, ast.FloorDiv, ast.Pow, ast.LShift, ast.RShift, ast.BitAnd)
_DIVISIONS = (ast.Div, ast.FloorDiv, ast.Mod)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def never_computed(tree: ast.expr) -> str | None:
    """Why the expression has no value, whatever its names stand for."""
    return next(filter(None, map(_fault, _always_reached(tree))), None)


def _always_reached(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    match node:
        case ast.BoolOp(values=[head, *_]) | ast.IfExp(test=head):
            children: list[ast.AST] = [head]
        case ast.Compare(left, _, [right, *_]):
            children = [left, right]
        case ast.ListComp(generators=[loop, *_]) | ast.GeneratorExp(generators=[loop, *_]):
            children = [loop.iter]
        case _:
            children = list(ast.iter_child_nodes(node))
    for child in children:
        yield from _always_reached(child)


def _fault(node: ast.AST) -> str | None:
    match node:
        case ast.BinOp(ast.Constant(None), _, _) | ast.BinOp(_, _, ast.Constant(None)):
            return "None is no number"
        case ast.BinOp(left, ast.Mod(), _) if _is_sequence(left):
            return "`%` formats no text; use an f-string"
        case ast.BinOp(_, operator, ast.Constant(0)) if isinstance(operator, _DIVISIONS):
            return "it divides by zero"
        case ast.BinOp(left, operator, right) if isinstance(operator, _NUMBERS_ONLY):
            if _is_sequence(left) or _is_sequence(right):
                return "this operator takes only numbers"
        case ast.Compare(left, [sign, *_], [right, *_]) if isinstance(sign, _ORDERINGS):
            if any(isinstance(s, ast.Constant) and s.value is None for s in (left, right)):
                return "None has no order; test it with `is None`"
    return None


def _is_sequence(node: ast.expr) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_text or isinstance(node, ast.List | ast.JoinedStr | ast.ListComp)
