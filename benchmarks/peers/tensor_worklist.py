"""The rules of `tensors.loom` written by hand, for the worklist of `worklist.py`."""

from __future__ import annotations

from benchmarks.peers import worklist
from benchmarks.peers.worklist import Node

build = worklist.build


def rewrite(nodes: list[Node]) -> None:
    worklist.rewrite(nodes, simplified)


def simplified(node: Node, make: type[Node]) -> Node | None:
    """What replaces the node, or None."""
    kind, args = node.kind, node.args
    x = args[0]
    if kind == "Relu":
        if x.kind == "Relu":
            return x
        if x.kind == "Transpose" and len(x.users) == 1:
            return make("Transpose", [make("Relu", x.args[:])], x.value)
        if x.kind == "Gemm" and len(x.users) == 1:
            return make("FusedGemm", x.args[:], "Relu")
    elif kind == "Transpose":
        if node.value == [0, 1, 2]:
            return x
        if x.kind == "Transpose":
            return make("Transpose", x.args[:], [x.value[i] for i in node.value])
    elif kind == "Add":
        for product, bias in (args, args[::-1]):
            if product.kind == "MatMul" and len(product.users) == 1:
                return make("Gemm", [*product.args, bias])
    elif kind == "Cast":
        if x.kind == "Cast" and x.value.startswith("f"):
            return make("Cast", x.args[:], node.value)
    elif kind == "Sum":
        if x.kind == "Sum" and len(x.users) == 1:
            return make("Sum", x.args + args[1:])
    elif kind == "Where":
        _, then, otherwise = args
        if then is otherwise:
            return then
        if x.kind == "Not":
            return make("Where", [x.args[0], otherwise, then])
        if then.kind == "Where" and then.args[0] is x:
            return make("Where", [x, then.args[1], otherwise])
    elif kind == "Identity":
        return x
    return None
