"""Rules as a backend of `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch._guards import TracingContext
from torch._ops import HigherOrderOperator
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import guard_scalar

from loom import Program
from loom.dialects.fx._load import load

Backend: TypeAlias = Callable[[GraphModule, Sequence[Any]], Callable[..., Any]]
_AUTOGRAD_METHODS = ("register_hook", "retain_grad", "backward")


def backend(
    program: Program, params: Mapping[str, Any] | None = None, *, then: Backend | None = None
) -> Backend:
    """Rewrites each graph that `torch.compile` captures. `then` is a backend for the results."""
    # Dynamo is slow to import, and `load` does not need it.
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.aot_autograd import make_boxed_func

    def rewritten(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        graph = load(module)
        if program.rewrite(graph, params)["modified"]:
            module = graph.to_module()
        return then(module, inputs) if then else module.forward

    def after_autograd(module: GraphModule, inputs: Sequence[Any]) -> Any:
        return make_boxed_func(rewritten(module, inputs))

    def compile(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        if not any(map(_steers_autograd, module.graph.nodes)):
            return rewritten(_in_aten(module, inputs), inputs)
        compiled: Callable[..., Any] = aot_autograd(fw_compiler=after_autograd)(module, inputs)
        return compiled

    return compile


def _steers_autograd(node: Node) -> bool:
    """Whether it may have a backward pass of its own, which tracing its operators would lose."""
    if node.op == "call_module" or isinstance(node.target, HigherOrderOperator):
        return True
    if node.op != "call_function":
        return node.op == "call_method" and node.target in _AUTOGRAD_METHODS
    home = getattr(node.target, "__module__", None) or "torch"
    if home.startswith(("torch.autograd", "torch._dynamo")):
        return True
    return home.partition(".")[0] not in ("torch", "_operator", "math", "builtins")


def _in_aten(module: GraphModule, inputs: Sequence[Any]) -> GraphModule:
    """With the operators that `torch.export` would give, and the sizes that Dynamo has."""
    _fix_floats(module)
    context = TracingContext.get()
    mode = context.fake_mode
    assert mode is not None

    def fake(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return mode.from_tensor(value, symbolic_context=context.tensor_to_context.get(value))

    with mode:
        traced: GraphModule = make_fx(module, pre_dispatch=True)(*map(fake, inputs))
    return traced


def _fix_floats(module: GraphModule) -> None:
    """With `dynamic=True`, even a constant such as 0.5 arrives as an input, where no rule sees it.

    Each becomes a number again, with a guard that compiles the code anew if it changes.
    """
    for node in module.graph.find_nodes(op="call_method", target="item"):
        value = node.meta.get("example_value")
        if isinstance(value, torch.SymFloat) and value.node.hint is not None:
            number = guard_scalar(value)
            for user in list(node.users):
                user.args, user.kwargs = torch.fx.map_arg(
                    (user.args, user.kwargs),
                    lambda own: number if own is node else own,  # noqa: B023
                )
            module.graph.erase_node(node)
    module.recompile()
