"""Which nodes rules must leave alone, so that each read sees the same writes as before.

Values that may share memory form a group. A node is pinned if it has an effect, or if it makes or
reads a value whose group is written later. Any other node thus reads only final values, and may run
at any time after their last write.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from loom.dialects.fx._effects import Effects, effects_of
from loom.dialects.fx._targets import attribute
from loom.dialects.fx._unlift import Code

_INPUTS = "inputs"
_SWITCH_NAME = re.compile("_*(set|enter|exit|use)_")


class Pins(NamedTuple):
    """Nodes are given by position."""

    reasons: dict[int, str]
    last_writes: dict[int, int]


class _Groups:
    """Disjoint sets of values."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def of(self, value: Any) -> Hashable:
        key = _memory_of(value) if isinstance(value, torch.Tensor) else value
        while (parent := self._parents.get(key, key)) != key:
            self._parents[key] = self._parents.get(parent, parent)
            key = parent
        return key

    def join(self, first: Any, second: Any) -> None:
        self._parents[self.of(first)] = self.of(second)


def find_pins(code: Code) -> Pins:
    module, nodes, stand_ins = code
    effects = [effects_of(node, module) for node in nodes]
    pins = Pins({}, {})
    for place, own in enumerate(effects):
        if own.is_ordered or own.writes:
            pins.reasons[place] = "it may write in place" if own.writes else "it has an effect"
    for place in range(_last_switch(nodes, effects)):
        pins.reasons.setdefault(
            place, "a mode, such as autocast or gradients, may be switched later"
        )
    if not any(own.writes for own in effects):
        return pins

    groups = _Groups()
    for stand_in, node in stand_ins.items():
        groups.join(stand_in, node)
    outer: list[Any] = [_INPUTS, *(tensor for own in effects for tensor in own.state)]
    for node, own in zip(nodes, effects, strict=True):
        if node.op == "placeholder":  # a caller may pass one tensor twice
            groups.join(node, _INPUTS)
        elif node.op == "get_attr":
            value = attribute(module, str(node.target))
            outer.append(value if isinstance(value, torch.Tensor) else id(value))
            groups.join(node, outer[-1])
        for value in own.shares:
            groups.join(node, value)
    last = {groups.of(value): place for place, own in enumerate(effects) for value in own.writes}
    # What outlives the call is written again by the next one.
    until = last | {group: len(nodes) for group in map(groups.of, outer) if group in last}

    for place, (node, own) in enumerate(zip(nodes, effects, strict=True)):
        if (group := groups.of(node)) in last:
            pins.last_writes[place] = last[group]
        read = map(groups.of, (*node.all_input_nodes, *own.state))
        if until.get(group, -1) > place:
            pins.reasons.setdefault(place, "its result may be written in place")
        elif node.op != "output" and any(until.get(each, -1) > place for each in read):
            pins.reasons.setdefault(place, "it reads what may be written in place")
    return pins


def _last_switch(nodes: list[Node], effects: list[Effects]) -> int:
    """The position of the last call that may change how other calls work, or else 0.

    Such a call is unknown, and gives no tensor. It takes only what other such calls gave, as
    `_exit_inference_mode` does, or else its name shows what it is.
    """
    switches: set[Node] = set()
    last = 0
    for place, (node, own) in enumerate(zip(nodes, effects, strict=True)):
        result = node.meta.get("example_value", node.meta.get("val"))
        if not own.is_unknown or isinstance(result, torch.Tensor):
            continue
        name = getattr(node.target, "__name__", "")
        if switches.issuperset(node.all_input_nodes) or _SWITCH_NAME.match(name):
            switches.add(node)
            last = place
    return last


def _memory_of(tensor: torch.Tensor) -> Hashable:
    is_dense = tensor.layout == torch.strided
    return tensor.untyped_storage()._cdata if is_dense else id(tensor)
