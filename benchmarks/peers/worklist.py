"""The rules of `algebra.loom` written by hand, and a worklist that applies them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Node:
    __slots__ = ("args", "kind", "users", "value")

    def __init__(self, kind: str, args: list[Node], value: Any = 0) -> None:
        self.kind, self.args, self.value = kind, args, value
        self.users: list[Node] = []
        for arg in args:
            arg.users.append(self)


def build(dag: Any) -> list[Node]:
    nodes: list[Node] = []
    for kind, value, operands in dag.rows():
        nodes.append(Node(kind, [nodes[operand] for operand in operands], value))
    return nodes


def rewrite(nodes: list[Node], rules: Callable[..., Any] | None = None) -> None:
    """Operands first. A replaced node goes, and so do its own operators if nothing uses them."""
    simplify, waiting = rules or simplified, nodes[::-1]
    while waiting:
        node = waiting.pop()
        if not node.args or (new := simplify(node, Node)) is None:
            continue
        for user in node.users:
            user.args[user.args.index(node)] = new
            waiting.append(user)
            waiting += user.users
        new.users += node.users
        waiting.append(new)
        for arg in node.args:
            arg.users.remove(node)
            if not arg.users:
                for inner in arg.args:
                    inner.users.remove(arg)
                arg.args = []
        node.args, node.users = [], []


def simplified(node: Any, make: Callable[..., Any]) -> Any:
    """What replaces the node, or None."""
    kind, args = node.kind, node.args
    if len(args) == 1:
        return _unary(kind, args[0], make)
    x, y = args
    if kind == "Add":
        return _add(x, y, make) or _add(y, x, make)
    if kind == "Mul":
        return _mul(x, y, make) or _mul(y, x, make)
    if kind == "Sub":
        return _sub(x, y, make)
    if x is y:
        return make("Const", [], 0) if kind == "Xor" else x
    if kind == "Xor":
        return make("Xor", [x.args[0], y.args[0]]) if x.kind == y.kind == "Not" else None
    dual = "Or" if kind == "And" else "And" if kind == "Or" else None
    return x if y.kind == dual and x in y.args else y if x.kind == dual and y in x.args else None


def _unary(kind: str, x: Any, make: Callable[..., Any]) -> Any:
    if x.kind == kind:
        return x if kind == "Abs" else x.args[0]
    if kind == "Neg" and x.kind == "Sub":
        return make("Sub", x.args[::-1])
    if kind == "Neg" and x.kind == "Const":
        return make("Const", [], -x.value)
    return make("Abs", x.args[:]) if kind == "Abs" and x.kind == "Neg" else None


def _add(x: Any, y: Any, make: Callable[..., Any]) -> Any:
    if y.kind == "Const":
        if y.value == 0:
            return x
        if x.kind == "Const":
            return make("Const", [], x.value + y.value)
        for inner, other in (x.args, x.args[::-1]) if x.kind == "Add" else ():
            if other.kind == "Const":
                return make("Add", [inner, make("Const", [], other.value + y.value)])
    elif y.kind == "Neg":
        return make("Sub", [x, y.args[0]])
    return x.args[0] if x.kind == "Sub" and x.args[1] is y else None


def _mul(x: Any, y: Any, make: Callable[..., Any]) -> Any:
    if y.kind == "Const":
        if -1 <= y.value <= 1:
            return x if y.value == 1 else y if y.value == 0 else make("Neg", [x])
        if x.kind == "Const":
            return make("Const", [], x.value * y.value)
        for inner, other in (x.args, x.args[::-1]) if x.kind == "Mul" else ():
            if other.kind == "Const":
                return make("Mul", [inner, make("Const", [], other.value * y.value)])
    return make("Mul", [x.args[0], y.args[0]]) if x.kind == y.kind == "Neg" else None


def _sub(x: Any, y: Any, make: Callable[..., Any]) -> Any:
    if y.kind == "Const" and y.value == 0:
        return x
    if x.kind == "Const" and x.value == 0:
        return make("Neg", [y])
    if x is y:
        return make("Const", [], 0)
    if y.kind == "Neg":
        return make("Add", [x, y.args[0]])
    if x.kind == "Add" and y in x.args:
        return x.args[x.args[0] is y]
    return None
