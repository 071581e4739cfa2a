"""Keeps a result from sharing memory that it did not share before, since a caller may write it."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import torch
from torch import fx
from torch.utils._pytree import tree_map_only

from loom.dialects.fx._effects import effects_of
from loom.dialects.fx._targets import aten_overloads

_OUTER = ("placeholder", "get_attr")


class Result(NamedTuple):
    node: fx.Node
    memory: set[Hashable]
    """The calls whose memory it may have. An input or an attribute is its `op` and `target`."""


def results_of(
    output: fx.Node, module: torch.nn.Module, stand_ins: Mapping[fx.Node, fx.Node]
) -> list[Result]:
    nodes: list[fx.Node] = []
    fx.map_arg(output.args, nodes.append)
    return [Result(stand_ins.get(n, n), _memory(n, module, stand_ins)) for n in nodes]


def keep_apart(output: fx.Node, module: torch.nn.Module, before: list[Result]) -> None:
    """Copy each result that has come to share an input, an attribute or an earlier result."""
    results = results_of(output, module, {})
    if len(results) != len(before):  # an edit has chosen other results
        return
    holders: dict[Hashable, list[Result]] = {}
    copies: dict[fx.Node, fx.Node] = {}
    nodes = []
    for old, (node, memory) in zip(before, results, strict=True):
        shares_outer = any(isinstance(part, tuple) for part in memory - old.memory)
        others = (other for part in memory for other in holders.get(part, ()))
        if shares_outer or any(old.memory.isdisjoint(other.memory) for other in others):
            with output.graph.inserting_before(output):
                nodes.append(_apart(node, old.node, module, copies))
            continue
        nodes.append(node)
        for part in memory:
            holders.setdefault(part, []).append(old)
    remaining = iter(nodes)
    output.args = fx.map_arg(output.args, lambda _: next(remaining))
    for node, _ in results:
        while not node.users and not node._erased:
            base = _base(node, module)
            if base is None:
                break
            output.graph.erase_node(node)
            node = base


def copied(value: Any) -> Any:
    """For a result that need not be a tensor."""
    return tree_map_only(torch.Tensor, torch.clone, value)


def _memory(
    result: fx.Node, module: torch.nn.Module, stand_ins: Mapping[fx.Node, fx.Node]
) -> set[Hashable]:
    found: set[Hashable] = set()
    waiting = [result]
    while waiting:
        node = stand_ins.get(waiting[-1], waiting[-1])
        waiting.pop()
        key = (node.op, node.target) if node.op in _OUTER else node
        if key not in found:
            found.add(key)
            if not _is_arithmetic(node):
                shared = effects_of(node, module).shares
                waiting += [value for value in shared if isinstance(value, fx.Node)]
    return found


def _is_arithmetic(node: fx.Node) -> bool:
    """`+` and `*` give new memory, unless they join or repeat tuples."""
    if node.target not in (operator.add, operator.mul):
        return False
    return not any(isinstance(own, tuple | list) or _gives_list(own) for own in node.args)


def _gives_list(value: Any) -> bool:
    return isinstance(value, fx.Node) and "List[Tensor]" in _result_types(value)


def _apart(
    node: fx.Node, old: fx.Node, module: torch.nn.Module, copies: dict[fx.Node, fx.Node]
) -> fx.Node:
    """Views are taken again from one copy, so results that did share their memory still do."""
    views = []
    while node.target == old.target:
        base, old_base = _base(node, module), _base(old, module)
        if base is None or old_base is None:
            break
        views.append((node, old))
        node, old = base, old_base
    if old not in copies:
        copies[old] = _copy(node, old)
    result = copies[old]
    for view, old_view in reversed(views):
        if old_view not in copies:
            copies[old_view] = node.graph.node_copy(
                view, {view.all_input_nodes[0]: result}.__getitem__
            )
        result = copies[old_view]
    return result


def _base(node: fx.Node, module: torch.nn.Module) -> fx.Node | None:
    """Its only operand, if it is a pure call that may give a view of that."""
    if node.op not in ("call_function", "call_method") or len(node.all_input_nodes) != 1:
        return None
    effects = effects_of(node, module)
    is_view = effects.shares and not (effects.is_ordered or effects.writes or _is_arithmetic(node))
    return node.all_input_nodes[0] if is_view else None


def _copy(node: fx.Node, old: fx.Node) -> fx.Node:
    example = old.meta.get("val", old.meta.get("example_value"))
    if isinstance(example, int | float | torch.SymInt | torch.SymFloat | torch.SymBool):
        return node
    function: Any = copied
    if isinstance(example, torch.Tensor) and "val" in old.meta:
        function = torch.ops.aten.clone.default
    elif isinstance(example, torch.Tensor) or _result_types(old) == {"Tensor"}:
        function = torch.clone
    copy = node.graph.call_function(function, (node,))
    copy.meta = dict(old.meta)
    return copy


def _result_types(node: fx.Node) -> set[str]:
    """Those of ATen's operators of its name. Python's operators also take other values."""
    name = node.target if node.op == "call_method" else getattr(node.target, "__name__", "")
    if node.target is getattr(operator, str(name), None):
        return set()
    schemas = (overload._schema for overload in aten_overloads(str(name)))
    return {", ".join(str(own.type) for own in schema.returns) for schema in schemas}
