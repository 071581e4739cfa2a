"""The rules of the `mlir` suite as one pattern, under xDSL's greedy driver."""

from __future__ import annotations

from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.ir import Operation, SSAValue
from xdsl.parser import Parser
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.printer import Printer


def _number(value: SSAValue) -> int | None:
    return value.owner.value.value.data if isinstance(value.owner, arith.ConstantOp) else None


class _Simplify(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if len(op.operands) != 2:
            return
        kind, (left, right) = type(op), op.operands
        if (kind, _number(right)) in ((arith.AddiOp, 0), (arith.MuliOp, 1)):
            rewriter.replace_op(op, [], [left])
        elif kind is arith.MuliOp and _number(right) == 2:
            one = arith.ConstantOp.from_int_and_width(1, 32)
            rewriter.replace_op(op, [one, arith.ShLIOp(left, one)])
        elif (kind, type(left.owner)) in ((arith.SubiOp, arith.AddiOp), (arith.XOrIOp,) * 2):
            first, second = left.owner.operands
            if second is right:
                rewriter.replace_op(op, [], [first])


def parse(path: Path) -> builtin.ModuleOp:
    context = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith):
        context.load_dialect(dialect)
    return Parser(context, path.read_text()).parse_module()


def rewrite(module: builtin.ModuleOp) -> None:
    """The driver also removes the operations that lose their last use."""
    PatternRewriteWalker(GreedyRewritePatternApplier([_Simplify()])).rewrite_module(module)


def write(module: builtin.ModuleOp, path: Path) -> None:
    module.verify()
    with path.open("w") as file:
        Printer(file, print_generic_format=True).print_op(module)
