"""The rules of onnx_rules.loom, for onnxscript's rewriter."""

from __future__ import annotations

from typing import Any

from onnxscript import ir
from onnxscript.rewriter.pattern import Constant, RewriteRule, RewriteRuleSet


def rule_set() -> RewriteRuleSet:
    """`commute` lets the operands of `Add` and `Mul` match either way round."""
    return RewriteRuleSet([RewriteRule(*parts) for parts in _RULES], commute=True)


def rewrite(rules: RewriteRuleSet, model: ir.Model) -> None:
    """To a fixed point."""
    while rules.apply_to_model(model):
        pass


def _same(op: Any, x: Any, **_: Any) -> Any:
    return x


def _zero() -> Constant:
    """By default a layer norm's epsilon would pass for zero."""
    return Constant(0.0, abs_tol=0.0)


def _gelu(op: Any, x: Any) -> Any:
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, 1.4142135)), 1.0)), 0.5)


def _are_matrices(_: Any, x: Any, w: Any, b: Any) -> bool:
    return all(value.shape is not None and len(value.shape) == 2 for value in (x, w))


_RULES: list[tuple[Any, ...]] = [
    (lambda op, x: op.Identity(x), _same),
    (lambda op, x: op.Neg(op.Neg(x)), _same),
    (lambda op, x: op.Reciprocal(op.Reciprocal(x)), _same),
    (lambda op, x: op.Log(op.Exp(x)), _same),
    (lambda op, x: op.Relu(op.Relu(x)), lambda op, x: op.Relu(x)),
    (lambda op, x: op.Abs(op.Abs(x)), lambda op, x: op.Abs(x)),
    (lambda op, x: op.Abs(op.Neg(x)), lambda op, x: op.Abs(x)),
    (lambda op, x: op.Abs(op.Relu(x)), lambda op, x: op.Relu(x)),
    (lambda op, x: op.Cos(op.Neg(x)), lambda op, x: op.Cos(x)),
    (lambda op, x, y: op.Add(x, op.Neg(y)), lambda op, x, y: op.Sub(x, y)),
    (lambda op, x, y: op.Sub(x, op.Neg(y)), lambda op, x, y: op.Add(x, y)),
    (lambda op, x, y: op.Neg(op.Sub(x, y)), lambda op, x, y: op.Sub(y, x)),
    (lambda op, x, y: op.Mul(op.Neg(x), op.Neg(y)), lambda op, x, y: op.Mul(x, y)),
    (lambda op, x, y: op.Mul(x, op.Reciprocal(y)), lambda op, x, y: op.Div(x, y)),
    (lambda op, x, y: op.Mul(op.Exp(x), op.Exp(y)), lambda op, x, y: op.Exp(op.Add(x, y))),
    (lambda op, x: op.Max(x, x), _same),
    (lambda op, x: op.Div(x, op.Add(op.Abs(x), 1.0)), lambda op, x: op.Softsign(x)),
    (lambda op, x: op.Log(op.Add(op.Exp(x), 1.0)), lambda op, x: op.Softplus(x)),
    (lambda op, x: op.Mul(x, op.Tanh(op.Softplus(x))), lambda op, x: op.Mish(x)),
    (lambda op, x: op.Add(x, _zero()), _same),
    (lambda op, x: op.Mul(x, 1.0), _same),
    (lambda op, x: op.Div(x, 1.0), _same),
    (lambda op, x: op.Max(x, _zero()), lambda op, x: op.Relu(x)),
    (lambda op, x: op.Pow(x, 2.0), lambda op, x: op.Mul(x, x)),
    (lambda op, x: op.Pow(x, 0.5), lambda op, x: op.Sqrt(x)),
    (_gelu, lambda op, x: op.Gelu(x)),
    (lambda op, x, to: op.Cast(x, to=to), _same, lambda _, x, to: x.dtype == to.value),
    (
        lambda op, x, axis: op.Log(op.Softmax(x, axis=axis)),
        lambda op, x, axis: op.LogSoftmax(x, axis=axis),
    ),
    (
        lambda op, x, inner, outer: op.Transpose(op.Transpose(x, perm=inner), perm=outer),
        lambda op, x, inner, outer: op.Transpose(x, perm=[inner.value[i] for i in outer.value]),
    ),
    (
        lambda op, x, w, b: op.Add(op.MatMul(x, w), b),
        lambda op, x, w, b: op.Gemm(x, w, b),
        _are_matrices,
    ),
]
