"""The hand-written rules of `worklist`, under xDSL's greedy driver and on its IR."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import IntAttr, ModuleOp, StringAttr, i64
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, result_def, var_operand_def
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)

from benchmarks.expression_dag import Dag
from benchmarks.peers.worklist import simplified


@irdl_op_definition
class Node(IRDLOperation):
    name = "algebra.node"
    inputs = var_operand_def()
    result = result_def()
    operator = prop_def(StringAttr)
    number = prop_def(IntAttr)

    kind = property(lambda self: self.operator.data)
    value = property(lambda self: self.number.data)
    args = property(lambda self: [operand.owner for operand in self.operands])


def _node(kind: str, args: list[Node], value: int = 0) -> Node:
    properties = {"operator": StringAttr(kind), "number": IntAttr(value)}
    operands = [arg.results[0] for arg in args]
    return Node.create(operands=operands, result_types=[i64], properties=properties)


class _Simplify(RewritePattern):
    def match_and_rewrite(self, op: Any, rewriter: PatternRewriter) -> None:
        made: list[Node] = []

        def make(*parts: Any) -> Node:
            made.append(_node(*parts))
            return made[-1]

        if op.operands and (new := simplified(op, make)) is not None:
            args = dict.fromkeys(op.args)
            rewriter.replace_op(op, made, [new.results[0]])
            for arg in args:
                if arg.results[0].first_use is None:
                    rewriter.erase_op(arg)


def build(dag: Dag) -> ModuleOp:
    nodes: list[Node] = []
    for kind, value, operands in dag.rows():
        nodes.append(_node(kind, [nodes[operand] for operand in operands], value))
    return ModuleOp(nodes)


def rewrite(module: ModuleOp) -> None:
    applier = GreedyRewritePatternApplier([_Simplify()], dce_enabled=False)
    PatternRewriteWalker(applier).rewrite_module(module)
