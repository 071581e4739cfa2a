"""One spelling for a call without a schema of its own, whichever keywords it was written with."""

from __future__ import annotations

import inspect
import re
from functools import cache
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Node

from loom.dialects.fx._arguments import Call, nodes_in
from loom.dialects.fx._targets import aten_overloads, attribute, is_hooked, library_name

# PyTorch's own functions take NumPy's names too.
_ALIASES = {
    "input": "self",
    "x": "self",
    "a": "self",
    "x1": "self",
    "x2": "other",
    "axis": "dim",
    "keepdims": "keepdim",
}


class _Signature(NamedTuple):
    names: tuple[str, ...]
    positional: int
    """How many of the names may be given by position."""
    required: frozenset[str]
    tensors: frozenset[str]
    """Those that may move from a keyword to their position without choosing another overload."""


def call_of(node: Node, root: torch.nn.Module) -> Call | None:
    """The arguments in the signature's order, with tensors by position as far as possible.

    None if the order of the operands depends on a signature that is not known.
    """
    written = Call(node.args, dict(node.kwargs))
    operands = [key for key, value in node.kwargs.items() if nodes_in(value)]
    if not operands or isinstance(node.target, OpOverload):
        return written
    fitting = (_arranged(written, signature) for signature in _signatures(node, root))
    calls = [call for call in fitting if call is not None]
    orders = {nodes_in(tuple(call)) for call in calls}
    if len(orders) == 1:
        return min(calls, key=lambda call: len(call.args))
    return written if len(operands) == 1 else None


def _arranged(call: Call, signature: _Signature) -> Call | None:
    """None if the call does not fit."""
    keys = {key if key in signature.names else _ALIASES.get(key, key): key for key in call.kwargs}
    rest = signature.names[min(len(call.args), signature.positional) :]
    if not set(keys) <= set(rest) or not signature.required.intersection(rest) <= set(keys):
        return None
    args = list(call.args)
    kwargs = {keys[name]: call.kwargs[keys[name]] for name in rest if name in keys}
    for name in signature.names[len(args) : signature.positional]:
        if name not in signature.tensors or not nodes_in(kwargs.get(keys.get(name, ""))):
            break
        args.append(kwargs.pop(keys[name]))
    return Call(tuple(args), kwargs)


def _signatures(node: Node, root: torch.nn.Module) -> list[_Signature]:
    target, name = node.target, str(node.target)
    if node.op == "call_module":
        module = attribute(root, name)
        # A hook is given only the arguments that are passed by position.
        return _of_python(module.forward, node, may_move=not is_hooked(module))
    if node.op == "call_method":
        own = _of_python(getattr(torch.Tensor, name, None), node)
        return own or [_of_schema(overload, is_method=True) for overload in aten_overloads(name)]
    if isinstance(target, OpOverloadPacket):
        return [_of_schema(getattr(target, overload)) for overload in target.overloads()]
    if (own := _of_python(target, node)) or library_name(target) is None:
        return own
    return [_of_schema(overload) for overload in aten_overloads(getattr(target, "__name__", ""))]


def _of_python(function: Any, node: Node, *, may_move: bool = True) -> list[_Signature]:
    """Empty for a builtin, or for a wrapper that only passes its arguments on."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return []
    every = inspect.signature(function).parameters.values()
    named = [own for own in every if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
    if not named:
        return []
    names = tuple(own.name for own in named)
    further = tuple(key for key in node.kwargs if key not in names)  # for `**kwargs`
    positional = sum(own.kind is not own.KEYWORD_ONLY for own in named)
    tensors = frozenset(names if may_move else ())
    return [_Signature(names + further, positional, frozenset(), tensors)]


@cache
def _of_schema(operator: OpOverload, *, is_method: bool = False) -> _Signature:
    arguments = list(operator._schema.arguments)
    if is_method:  # `x.where(condition, y)` is `where(condition, x, y)`
        arguments.sort(key=lambda own: own.name != "self")
    names = [own.name for own in arguments if not own.is_out]
    required = {own.name for own in arguments if not own.has_default_value() and not own.kwarg_only}
    # Python adds these to the schemas. It takes several results as one `out`.
    further = [name for name in ("out", "requires_grad") if name not in names]
    return _Signature(
        (*names, *further),
        sum(not own.kwarg_only for own in arguments),
        frozenset(required),
        frozenset(own.name for own in arguments if re.search("Tensor|number", str(own.type))),
    )
