"""What a node does besides computing its result. What is not known is taken to be the worst."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import nn
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Node, map_arg

from loom.dialects.fx._arguments import by_name
from loom.dialects.fx._targets import attribute, library_name

# A schema need not say that these return their input: any operator that is made of others may.
# So only these, of that kind, are taken to return new memory.
_FRESH_COMPOSITES = frozenset(
    """batch_norm conv1d conv2d conv3d group_norm instance_norm layer_norm linear log_softmax matmul
    max_pool2d relu6 rms_norm scaled_dot_product_attention softmax square""".split()  # noqa: SIM905
)
_FRESH_MODULES = (
    *(nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Embedding, nn.MaxPool2d),
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.GroupNorm, nn.LayerNorm),
    *(nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh, nn.Softmax),
)
_AUGMENTED = "add and concat floordiv lshift matmul mod mul or pow rshift sub truediv xor"
_ASSIGNMENTS = {"setitem", "delitem", *(f"i{name}" for name in _AUGMENTED.split())}
# `+` and `*` also work on tuples, whose items they share.
_SHARING_OPERATORS = {"getitem", "pos", "add", "mul", "concat"}
_SWITCHES = ("train", "training", "use_input_stats")


class Effects(NamedTuple):
    """`writes` and `shares` hold nodes, and a submodule's own tensors."""

    is_ordered: bool = False
    """Whether it matters that the node runs, and when, even if it writes nothing."""
    writes: tuple[Any, ...] = ()
    shares: tuple[Any, ...] = ()
    """The values whose memory its result may have."""
    state: tuple[torch.Tensor, ...] = ()
    """What it reads besides its operands."""


_PURE = Effects()


class _Traits(NamedTuple):
    """What an operator may do, whatever its arguments."""

    writes: tuple[str, ...]
    shares: tuple[str, ...]
    is_random: bool
    is_ordered: bool
    keeps_statistics: bool


def effects_of(node: Node, root: nn.Module) -> Effects:
    if node.op == "call_module":
        return _of_module(node, attribute(root, str(node.target)))
    if node.op == "call_method":
        name = str(node.target)
        is_known = hasattr(torch.Tensor, name) and name != "backward"
        return _of_name(node, name, node.kwargs) if is_known else _unknown(node)
    if node.op != "call_function":
        return _PURE
    if isinstance(node.target, OpOverload):
        return _of_operator(node, node.target)
    return _of_function(node, node.target)


def _of_operator(node: Node, target: OpOverload) -> Effects:
    if not any(traits := _traits(target)):
        return _PURE
    values = by_name(target, node.args, node.kwargs)
    writes = [values[name] for name in traits.writes]
    if traits.keeps_statistics and not _is_off(values):
        writes += [values["running_mean"], values["running_var"]]
    is_ordered = traits.is_ordered or (traits.is_random and not _is_off(values))
    return Effects(is_ordered, _nodes(writes), _nodes([values[name] for name in traits.shares]))


@cache
def _traits(target: OpOverload) -> _Traits:
    schema, name = target._schema, target.overloadpacket.__name__
    names = tuple(own.name for own in schema.arguments)
    aliased = [(own.name, own.alias_info) for own in schema.arguments if own.alias_info]
    is_composite = _is_dispatched(target) and target.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    )
    may_hide_sharing = (
        (is_composite and not aliased and name not in _FRESH_COMPOSITES)
        or "unsafe" in name
        or name in ("set_", "set_data", "lift")
    )
    gives_tensors = any("Tensor" in str(own.type) for own in schema.returns) or bool(aliased)
    return _Traits(
        writes=tuple(own for own, info in aliased if info.is_write),
        shares=names if may_hide_sharing and gives_tensors else tuple(own for own, _ in aliased),
        is_random=torch.Tag.nondeterministic_seeded in target.tags,
        is_ordered=not schema.returns or target.namespace == "profiler",
        keeps_statistics={"running_mean", "running_var"} <= set(names)
        and any(switch in names for switch in _SWITCHES),
    )


def _is_dispatched(target: OpOverload) -> bool:
    """Whether PyTorch's dispatcher runs it. TorchScript's list and number operators are not."""
    return bool(torch._C._dispatch_has_kernel(target.name()))


def _of_function(node: Node, function: Any) -> Effects:
    if function is getattr:
        is_size = node.args[1] in ("shape", "ndim", "dtype", "device")
        return _PURE if is_size else Effects(shares=_nodes(node.args))
    if isinstance(function, OpOverloadPacket):
        is_known = function is getattr(torch.ops.aten, function.__name__, None)
        return _of_name(node, function.__name__, node.kwargs) if is_known else _unknown(node)
    home, _, name = (library_name(function) or "").rpartition(".")
    if home == "math" or name.startswith("sym_"):
        return _PURE
    if home == "operator" and function is not operator.call:
        if name in _ASSIGNMENTS:
            # An item that is put into a list stays the same tensor.
            return Effects(writes=_nodes(node.args[0]), shares=_nodes(node.args))
        return Effects(shares=_nodes(node.args)) if name in _SHARING_OPERATORS else _PURE
    if not _overloads(name):
        return _unknown(node)
    if not inspect.isfunction(function):
        return _of_name(node, name, node.kwargs)
    positional = zip(inspect.signature(function).parameters, node.args, strict=False)
    return _of_name(node, name, {**dict(positional), **node.kwargs})


def _of_name(node: Node, name: str, values: Mapping[str, Any]) -> Effects:
    """A function or method does what any of ATen's operators of its name may do."""
    traits, operands = _overloads(name), tuple(node.all_input_nodes)
    is_special = name.startswith("__") and name.endswith("__")
    is_in_place = name[2:-2] in _ASSIGNMENTS if is_special else name.endswith("_")
    writes = _nodes(values.get("out"))
    if is_in_place or values.get("inplace"):
        writes += _nodes(node.args[0]) if node.args else operands
    if (
        values.get("max_norm") is not None
        or (any(own.keeps_statistics for own in traits) and not _is_off(values))
        or (any(own.writes for own in traits) and not is_in_place)
    ):
        writes = operands
    is_random = any(own.is_random for own in traits) and not _is_off(values)
    shared = {argument for own in traits for argument in own.shares}
    if traits and shared <= {"self"} and node.args:
        operands = _nodes(node.args[0]) if shared else ()
    is_ordered = is_random or any(own.is_ordered for own in traits)
    return Effects(is_ordered, writes, operands + writes)


@cache
def _overloads(name: str) -> list[_Traits]:
    """Without those that take `out`."""
    packet = getattr(torch.ops.aten, name, None)
    if not isinstance(packet, OpOverloadPacket):
        return []
    return [
        _traits(overload)
        for overload in (getattr(packet, own) for own in packet.overloads())
        if _is_dispatched(overload) and not any(own.is_out for own in overload._schema.arguments)
    ]


def _of_module(node: Node, module: nn.Module) -> Effects:
    if node.target == "_guards_fn":  # the checks of inputs that `ExportedProgram.module` adds
        return Effects(is_ordered=True)
    operands, parts = tuple(node.all_input_nodes), list(module.modules())
    state = (*module.parameters(), *module.buffers())
    if not all(map(_is_standard, parts)):
        return Effects(True, operands + state, operands + state, state)
    writes: tuple[Any, ...] = operands if any(getattr(p, "inplace", False) for p in parts) else ()
    for part in parts:
        if getattr(part, "max_norm", None) is not None:
            writes += tuple(part.parameters())
        if part.training:
            writes += tuple(part.buffers(recurse=False))
    is_fresh = type(module) in _FRESH_MODULES and not getattr(module, "inplace", False)
    return Effects(any(map(_is_random, parts)), writes, () if is_fresh else operands, state)


def _is_standard(module: nn.Module) -> bool:
    is_hooked = module._forward_hooks or module._forward_pre_hooks
    return type(module).__module__.startswith("torch.nn.modules.") and not is_hooked


def _is_random(module: nn.Module) -> bool:
    name = type(module).__name__
    drops = "Dropout" in name or name == "RReLU" or bool(getattr(module, "dropout", 0))
    return (module.training and drops) or name.startswith("Fractional")


def _unknown(node: Node) -> Effects:
    return Effects(True, tuple(node.all_input_nodes), tuple(node.all_input_nodes))


def _is_off(values: Mapping[str, Any]) -> bool:
    """Whether the arguments turn dropout, or the keeping of statistics, off."""
    return any(values.get(name) is False for name in _SWITCHES) or values.get("dropout_p") == 0


def _nodes(value: Any) -> tuple[Node, ...]:
    found: list[Any] = []
    map_arg(value, found.append)
    return tuple(found)
