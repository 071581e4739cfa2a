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
from torch.fx import Node

from loom.dialects.fx._arguments import by_name, nodes_in
from loom.dialects.fx._targets import (
    aten_overloads,
    attribute,
    is_dispatched,
    is_hooked,
    library_name,
)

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
# Functions that are written in Python can do more than ATen's operator of their name, as
# `fractional_max_pool2d` does by drawing random numbers. These do not.
_LIKE_THEIR_OPERATOR = frozenset(
    """adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d
    adaptive_max_pool3d alpha_dropout atleast_1d atleast_2d atleast_3d batch_norm
    binary_cross_entropy binary_cross_entropy_with_logits block_diag broadcast_tensors
    cartesian_prod cdist celu chain_matmul cosine_embedding_loss ctc_loss dropout einsum elu
    embedding embedding_bag feature_alpha_dropout glu group_norm hardsigmoid hardswish hardtanh
    hinge_embedding_loss huber_loss instance_norm kl_div l1_loss layer_norm leaky_relu log_softmax
    margin_ranking_loss max_pool1d max_pool1d_with_indices max_pool2d max_pool2d_with_indices
    max_pool3d max_pool3d_with_indices max_unpool2d max_unpool3d meshgrid mish mse_loss
    multi_margin_loss multilabel_margin_loss nll_loss norm pad poisson_nll_loss relu relu6 rms_norm
    rrelu selu sigmoid silu smooth_l1_loss soft_margin_loss softmax split stft tanh tensordot
    threshold triplet_margin_loss unfold unique_consecutive""".split()  # noqa: SIM905
)
# The methods without an operator of their name that only compute a result.
_PLAIN_METHODS = frozenset(
    """bfloat16 bool byte cdouble cfloat char cpu cuda dim_order double element_size float half int
    long ndimension nelement new_tensor short tolist type unique xpu __abs__ __add__ __bool__
    __contains__ __div__ __eq__ __float__ __floordiv__ __ge__ __getitem__ __gt__ __index__ __int__
    __invert__ __le__ __len__ __lt__ __matmul__ __mod__ __mul__ __ne__ __neg__ __pos__ __pow__
    __radd__ __rand__ __rdiv__ __reversed__ __rfloordiv__ __rlshift__ __rmatmul__ __rmod__ __rmul__
    __ror__ __rpow__ __rrshift__ __rsub__ __rtruediv__ __rxor__ __sub__
    __truediv__""".split()  # noqa: SIM905
)
# A schema says what an operator writes. Only in these is that all that it may do, tags aside.
_KNOWN_NAMESPACES = ("aten", "quantized", "quantized_decomposed")
_PLAIN_ACTIVATIONS = (nn.functional.relu, nn.functional.gelu)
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
    is_unknown: bool = False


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
        return _of_name(node, name, node.kwargs) if _is_known_method(name) else _unknown(node)
    if node.op != "call_function":
        return _PURE
    if isinstance(node.target, OpOverload):
        return _of_operator(node, node.target)
    return _of_function(node, node.target)


def _is_known_method(name: str) -> bool:
    is_assignment = name.startswith("__") and name[2:-2] in _ASSIGNMENTS
    is_described = is_assignment or name in _PLAIN_METHODS or bool(aten_overloads(name))
    return is_described and hasattr(torch.Tensor, name)


def _of_operator(node: Node, target: OpOverload) -> Effects:
    if not any(traits := _traits(target)):
        return _PURE
    values = by_name(target, node.args, node.kwargs)
    writes = [values[name] for name in traits.writes]
    if traits.keeps_statistics and not _is_off(values):
        writes += [values["running_mean"], values["running_var"]]
    is_ordered = traits.is_ordered or (traits.is_random and not _is_off(values))
    return Effects(is_ordered, nodes_in(writes), nodes_in([values[name] for name in traits.shares]))


@cache
def _traits(target: OpOverload) -> _Traits:
    schema, name = target._schema, target.overloadpacket.__name__
    names = tuple(own.name for own in schema.arguments)
    aliased = [(own.name, own.alias_info) for own in schema.arguments if own.alias_info]
    is_composite = is_dispatched(target) and target.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    )
    may_hide_sharing = (
        (is_composite and not aliased and name not in _FRESH_COMPOSITES)
        or "unsafe" in name
        or name in ("set_", "set_data", "lift")
    )
    gives_tensors = any("Tensor" in str(own.type) for own in schema.returns) or bool(aliased)
    takes_generator = any("Generator" in str(own.type) for own in schema.arguments)
    is_uninitialized = "empty" in name.split("_")
    return _Traits(
        writes=tuple(own for own, info in aliased if info.is_write),
        shares=names if may_hide_sharing and gives_tensors else tuple(own for own, _ in aliased),
        is_random=takes_generator or torch.Tag.nondeterministic_seeded in target.tags,
        is_ordered=not schema.returns
        or is_uninitialized
        or target.namespace not in _KNOWN_NAMESPACES,
        keeps_statistics={"running_mean", "running_var"} <= set(names)
        and any(switch in names for switch in _SWITCHES),
    )


def _of_function(node: Node, function: Any) -> Effects:
    if function is getattr:
        is_size = node.args[1] in ("shape", "ndim", "dtype", "device")
        return _PURE if is_size else Effects(shares=nodes_in(node.args))
    if isinstance(function, OpOverloadPacket):
        name = function.__name__
        is_known = function is getattr(torch.ops.aten, name, None) and aten_overloads(name)
        return _of_name(node, name, node.kwargs) if is_known else _unknown(node)
    home, _, name = (library_name(function) or "").rpartition(".")
    if home == "math" or name.startswith("sym_"):
        return _PURE
    if home == "operator" and function is not operator.call:
        if name in _ASSIGNMENTS:
            # An item that is put into a list stays the same tensor.
            return Effects(writes=nodes_in(node.args[0]), shares=nodes_in(node.args))
        return Effects(shares=nodes_in(node.args)) if name in _SHARING_OPERATORS else _PURE
    if not aten_overloads(name):
        return _unknown(node)
    if not inspect.isfunction(function):
        return _of_name(node, name, node.kwargs)
    if name.startswith("fractional_max_pool"):
        return Effects(is_ordered=True)
    if name not in _LIKE_THEIR_OPERATOR:
        return _unknown(node)
    positional = zip(inspect.signature(function).parameters, node.args, strict=False)
    return _of_name(node, name, {**dict(positional), **node.kwargs})


def _of_name(node: Node, name: str, values: Mapping[str, Any]) -> Effects:
    """A function or method does what any of ATen's operators of its name may do."""
    traits, operands = list(map(_traits, aten_overloads(name))), tuple(node.all_input_nodes)
    is_special = name.startswith("__") and name.endswith("__")
    is_in_place = name[2:-2] in _ASSIGNMENTS if is_special else name.endswith("_")
    writes = nodes_in(values.get("out"))
    if is_in_place or values.get("inplace"):
        writes += nodes_in(node.args[0]) if node.args else operands
    if (
        values.get("max_norm") is not None
        or (any(own.keeps_statistics for own in traits) and not _is_off(values))
        or (any(own.writes for own in traits) and not is_in_place)
    ):
        writes = operands
    is_random = any(own.is_random for own in traits) and not _is_off(values)
    shared = {argument for own in traits for argument in own.shares}
    if traits and shared <= {"self"} and node.args:
        operands = nodes_in(node.args[0]) if shared else ()
    is_ordered = is_random or any(own.is_ordered for own in traits)
    return Effects(is_ordered, writes, operands + writes)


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
    """Whether it runs only PyTorch's own code. A transformer's layer may hold any function."""
    functions = filter(callable, vars(module).values())
    if is_hooked(module) or any(own not in _PLAIN_ACTIVATIONS for own in functions):
        return False
    return type(module).__module__.startswith("torch.nn.modules.")


def _is_random(module: nn.Module) -> bool:
    name = type(module).__name__
    drops = "Dropout" in name or name == "RReLU" or bool(getattr(module, "dropout", 0))
    return (module.training and drops) or name.startswith("Fractional")


def _unknown(node: Node) -> Effects:
    operands = tuple(node.all_input_nodes)
    return Effects(True, operands, operands, is_unknown=True)


def _is_off(values: Mapping[str, Any]) -> bool:
    """Whether the arguments turn dropout, or the keeping of statistics, off."""
    return any(values.get(name) is False for name in _SWITCHES) or values.get("dropout_p") == 0
