"""The names that rules call functions by."""

from __future__ import annotations

import math
import operator
from functools import cache, reduce
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket

METHOD, MODULE = "Tensor.", "nn."
"""How the types of `call_method` and `call_module` start."""
STATE_TYPES = ("Parameter", "Buffer", "Attribute")

_NAMESPACES = {
    "torch": torch,
    "torch.nn.functional": torch.nn.functional,
    "torch.fft": torch.fft,
    "torch.linalg": torch.linalg,
    "torch.special": torch.special,
    "operator": operator,
    "math": math,
}


def function_name(function: Any) -> str:
    if isinstance(function, OpOverload | OpOverloadPacket):
        return str(function)
    if name := _library_names().get(id(function)):
        return name
    return f"{function.__module__}.{getattr(function, '__name__', type(function).__name__)}"


def library_name(function: Any) -> str | None:
    """The name of one of PyTorch's or Python's own functions."""
    return _library_names().get(id(function))


def function_named(name: str) -> Any:
    """None if there is no such function."""
    if name in _library():
        return _library()[name]
    try:
        found = reduce(getattr, name.split("."), torch.ops)
    except AttributeError:
        return None
    return found if isinstance(found, OpOverload | OpOverloadPacket) else None


def attribute(module: torch.nn.Module, target: str) -> Any:
    return reduce(getattr, target.split("."), module)


def is_hooked(module: torch.nn.Module) -> bool:
    """Whether calling it runs more than its class's `forward`."""
    every = torch.nn.modules.module
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or every._global_forward_hooks
        or every._global_forward_pre_hooks
        or "forward" in vars(module)
    )


@cache
def aten_overloads(name: str) -> list[OpOverload]:
    """ATen's operators of this name, without those that take `out`."""
    packet = getattr(torch.ops.aten, name, None)
    if not isinstance(packet, OpOverloadPacket):
        return []
    return [
        overload
        for overload in (getattr(packet, own) for own in packet.overloads())
        if is_dispatched(overload) and not any(own.is_out for own in overload._schema.arguments)
    ]


def is_dispatched(target: OpOverload) -> bool:
    """Whether PyTorch's dispatcher runs it. TorchScript's list and number operators are not."""
    return bool(torch._C._dispatch_has_kernel(target.name()))


@cache
def known_types() -> frozenset[str]:
    registered = (name.replace("::", ".") for name in torch._C._dispatch_get_all_op_names())
    return frozenset(
        [
            *(name if name.count(".") > 1 else f"{name}.default" for name in registered),
            *(METHOD + name for name in dir(torch.Tensor)),
            *(MODULE + name for name in dir(torch.nn)),
            *_library(),
            *STATE_TYPES,
        ]
    )


@cache
def _library() -> dict[str, Any]:
    return {
        f"{prefix}.{name}": value
        for prefix, namespace in _NAMESPACES.items()
        for name, value in vars(namespace).items()
        if not name.startswith("__") and callable(value)
    }


@cache
def _library_names() -> dict[int, str]:
    """Of a function's several names, the first."""
    return {id(function): name for name, function in reversed(_library().items())}
