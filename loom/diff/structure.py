"""A graph as it is compared: with its names apart, and with a row for each use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from loom.graph.bulk import NONE, positions_in
from loom.graph.host import host_of
from loom.graph.operands import uses_into
from loom.values import Props, operand_type
from loom.view.caption import type_and_name


class Use(NamedTuple):
    """The ends are positions in the structure."""

    source: int
    target: int
    content: Props


@dataclass
class Structure:
    """Each list but `uses` has an item for each vertex. Content is what gets compared."""

    ids: list[int] = field(default_factory=list)
    props: list[Props] = field(default_factory=list)
    contents: list[Props] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    own_content: Props = field(default_factory=dict)
    own_count: int = 0
    """How many vertices are the graph's own. Those of its bodies follow them."""

    def caption(self, vertex: int) -> str:
        words = type_and_name(self.props[vertex], self.ids[vertex])
        return " ".join(words).strip() or f"#{self.ids[vertex]}"

    def append(self, other: Structure) -> int:
        """Gives the position of the other's first vertex."""
        first = len(self.ids)
        self.ids += other.ids
        self.props += other.props
        self.contents += other.contents
        self.uses += [Use(s + first, t + first, content) for s, t, content in other.uses]
        return first

    def ignore(self, keys: Collection[str]) -> None:
        """Leave these properties out. A key may be nested, as `attrs.axis` is."""
        for path in (path for key in keys for path in ([key], key.split("."))):
            self.contents = [_without(content, path) for content in self.contents]
            self.uses = [use._replace(content=_without(use.content, path)) for use in self.uses]
            self.own_content = _without(self.own_content, path)


def structure_of(graph: Any, *, with_data: bool = True) -> Structure:
    """`with_data` adds the data of a model's tensors, for which its files are read."""
    own, store = dict(graph.pmap), host_of(graph).store
    kind, ids = own.get("_type"), store.vertex_ids()
    props = store.props(ids).to_list()
    uses = uses_into(store, ids, operand_type(own))
    ends = (positions_in(ids, column).tolist() for column in (uses.sources, uses.targets))
    contents = map(_use_content, uses.props.to_list(), uses.slots.tolist())
    structure = Structure(ids.tolist(), props, list(map(_content, props)), own_count=len(ids))
    structure.uses, structure.own_content = list(map(Use, *ends, contents)), _content(own)
    if kind == "onnx":
        if with_data:
            _add_data(structure, graph)
        _as_model(structure)
    elif kind in ("llvm", "mlir"):
        _as_code(structure)
    return structure


def _content(props: Mapping[Any, Any]) -> Props:
    """Names do not count, and nor do Loom's own records."""
    return {
        key: value
        for key, value in props.items()
        if key == "_type" or not (key == "name" or (isinstance(key, str) and key.startswith("_")))
    }


def _use_content(props: Props, slot: int) -> Props:
    content = _content(props)
    return content if slot == NONE else {"index": slot} | content


def _add_data(model: Structure, graph: Any) -> None:
    from loom.dialects.onnx._data import TensorData

    data = TensorData(graph)
    for props, content in zip(model.props, model.contents, strict=True):
        content.update(data.of(props))


def _as_model(model: Structure) -> None:
    """Inferred types are left out, since one edit changes them all the way to the outputs."""
    model.own_content = {"opsets": model.own_content.get("opsets")}
    counts = Counter[str]()
    for content in model.contents:
        if (kind := content.get("_type")) in ("Input", "Output"):
            # Without their names, only the order tells the inputs of `a - b` apart.
            content["position"] = counts[kind]
            counts[kind] += 1
        elif kind != "Initializer":
            for key in ("dtype", "shape", "items", "value", "scalar"):
                content.pop(key, None)
            content["outputs"] = [bool(name) for name in content.get("outputs", [True])]
            if isinstance(attrs := content.get("attrs"), dict):
                content["attrs"] = {key: _without_name(value) for key, value in attrs.items()}
        for key in ("items", "scalar"):  # which only repeat `value`
            content.pop(key, None)
    for use in model.uses:
        use.content.pop("captured", None)


def _without_name(attribute: Any) -> Any:
    """Of a body, or of a list of them."""
    if isinstance(attribute, list):
        return list(map(_without_name, attribute))
    return _without(attribute, ["name"])


def _as_code(code: Structure) -> None:
    """A constant is its name, and so is a function or global that is only declared."""
    for props, content in zip(code.props, code.contents, strict=True):
        for key in ("function", "block", "callee", "file", "line", "column"):
            content.pop(key, None)
        if props.get("_type") in ("constant", "asm") or props.get("defined") is False:
            content["name"] = props.get("name")
    ids = np.array(code.ids)
    for _, target, content in list(code.uses):
        if (block := content.pop("incoming", None)) is not None:
            (position,) = positions_in(ids, np.array([block])).tolist()
            if position != NONE:
                code.uses.append(Use(position, target, content | {"_type": "incoming"}))
    # Instructions have effects, so their order within a block is part of the structure.
    last: dict[int, int] = {}
    for source, target, content in list(code.uses):
        if content.get("_type") == "holds" and code.props[source].get("_type") == "block":
            if source in last:
                code.uses.append(Use(last[source], target, {"_type": "follows"}))
            last[source] = target


def _without(value: Any, path: list[str]) -> Any:
    if not isinstance(value, dict) or path[0] not in value:
        return value
    if len(path) == 1:
        return {key: item for key, item in value.items() if key != path[0]}
    return value | {path[0]: _without(value[path[0]], path[1:])}
