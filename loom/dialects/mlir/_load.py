"""From a module to a graph that holds all of it."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import pyarrow as pa
from xdsl.context import Context
from xdsl.dialects.builtin import (
    Builtin,
    FileLineColLoc,
    ModuleOp,
    StringAttr,
    UnknownLoc,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.irdl import OptionalDef
from xdsl.traits import IsolatedFromAbove

from loom import Graph
from loom.dialects.mlir._attributes import AttributeEncoder
from loom.dialects.mlir._context import definition_of, effect_marks, new_context
from loom.dialects.mlir._parse import parse_file
from loom.errors import ArgumentTypeError, GraphError

Props = dict[str, Any]

_NESTED_KEYS = ("attrs", "_results")


def load(path_or_module: str | os.PathLike[str] | ModuleOp) -> Graph:
    """The graph of a `.mlir` file, or of xDSL's `ModuleOp`, which is left as it is."""
    if isinstance(path_or_module, ModuleOp):
        context = Context()
        context.load_dialect(Builtin)
        return _Loader({}, None).graph(path_or_module, context)
    if not isinstance(path_or_module, str | os.PathLike):
        raise ArgumentTypeError(f"give a path or a ModuleOp, not {type(path_or_module).__name__}")
    context = new_context()
    module, lines = parse_file(Path(path_or_module), context)
    return _Loader(lines, os.fspath(path_or_module)).graph(module, context)


class _Loader:
    def __init__(self, lines: dict[Operation, int], file: str | None) -> None:
        self._lines, self._file = lines, file
        self._encoder = AttributeEncoder()
        self._ids: dict[Operation | Block | SSAValue, int] = {}
        self._vertices: list[Props] = []
        self._edges: list[Props] = []

    def graph(self, module: ModuleOp, context: Context) -> Graph:
        self._add_operation(module, None, None)
        for operation in module.walk():
            self._add_uses(operation)
        # A block may jump to itself.
        graph = Graph.from_arrow(_table(self._vertices), _table(self._edges), loops=True)
        graph.pmap.update(_type="mlir", _operand_type="use", _output_keys=["type"])
        names = {props["_type"] for props in self._vertices}
        graph.pmap["_dialects"] = sorted({name.split(".")[0] for name in names if "." in name})
        if resources := self._encoder.resources(context):
            graph.pmap["_resources"] = resources
        return graph

    def _add(self, node: Operation | Block | SSAValue, holder: int | None, props: Props) -> int:
        vertex = self._ids[node] = len(self._vertices)
        self._vertices.append({"id": vertex, **props})
        if holder is not None:
            self._edges.append({"src": holder, "dst": vertex, "_type": "holds"})
        return vertex

    def _add_operation(self, op: Operation, holder: int | None, function: str | None) -> None:
        props = self._operation_props(op)
        vertex = self._add(op, holder, props | {"function": function})
        if "function_type" in props["attrs"]:
            function = props.get("name")
        for number, region in enumerate(op.regions):
            for block in region.blocks:
                self._add_block(block, vertex, number, function)

    def _add_block(self, block: Block, holder: int, region: int, function: str | None) -> None:
        shared = {"effect": True, "function": function}
        props = {"_type": "block", "name": block.name_hint, "region": region}
        vertex = self._add(block, holder, props | shared)
        for argument in block.args:
            own: Props = {"_type": "argument", "name": argument.name_hint}
            own.update(position=argument.index, type=self._encoder.text(argument.type))
            self._add(argument, vertex, own | shared | self._place(argument.location))
        for operation in block.ops:
            self._add_operation(operation, vertex, function)

    def _operation_props(self, op: Operation) -> Props:
        props: Props = {"_type": op.name, **effect_marks(type(op))}
        attributes = dict(op.attributes)
        if isinstance(op, UnregisteredOp):
            props["_type"] = op.op_name.data
            del attributes["op_name__"]
        properties = _stated_properties(op)
        if twice := attributes.keys() & properties.keys():
            raise GraphError(f"{props['_type']} has {min(twice)} as a property and as an attribute")
        attributes = properties | attributes

        if op.results:
            types = [self._encoder.text(result.type) for result in op.results]
            props.update(type=types[0], name=op.results[0].name_hint)
            if len(types) > 1:
                props["_results"] = [{"type": own} for own in types]
        if isinstance(symbol := attributes.get("sym_name"), StringAttr):
            props["name"] = symbol.data
        props["_properties"] = list(properties)
        props["attrs"] = {
            key: self._encoder.value(key, attribute, props.get("type"))
            for key, attribute in attributes.items()
        }
        if op.regions:
            props.update(regions=len(op.regions), effect=True, pinned="it holds regions")
            # An unknown operation may be isolated, so it counts as such.
            if op.has_trait(IsolatedFromAbove):
                props["isolated"] = True
        if op.successors:
            props.update(effect=True, pinned="it jumps to other blocks")
        if op in self._lines:
            props.update(file=self._file, line=self._lines[op])
        return props | self._place(op.location)

    def _place(self, location: Attribute) -> Props:
        if isinstance(location, UnknownLoc):
            return {}
        props: Props = {"_location": self._encoder.text(location)}
        if isinstance(location, FileLineColLoc):
            props["file"] = location.filename.data
            props.update(line=location.line.data, column=location.column.data)
        return props

    def _add_uses(self, op: Operation) -> None:
        for index, value in enumerate(op.operands):
            edge: Props = {"dst": self._ids[op], "_type": "use", "index": index}
            if isinstance(value, OpResult):
                edge.update(src=self._ids[value.op], output=value.index or None)
            else:
                edge.update(src=self._ids[value])
            self._edges.append(edge)
        for index, successor in enumerate(op.successors):
            assert op.parent is not None
            ends = {"src": self._ids[op.parent], "dst": self._ids[successor]}
            self._edges.append({**ends, "_type": "flow", "index": index})


def _stated_properties(op: Operation) -> dict[str, Attribute]:
    """Without those that xDSL fills in, so that a loaded operation equals one that a rule makes."""
    properties = dict(op.properties)
    if definition := definition_of(type(op)):
        for key, own in definition.properties.items():
            is_filled_in = own.default_value is not None and not isinstance(own, OptionalDef)
            if is_filled_in and properties.get(key) == own.default_value:
                del properties[key]
    return properties


def _table(rows: list[Props]) -> pa.Table:
    columns = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(key) for row in rows]
        if key in _NESTED_KEYS:
            texts = [None if value is None else json.dumps(value) for value in values]
            columns[key] = pa.array(texts, pa.json_())
        else:
            columns[key] = pa.array(values)
    return pa.table(columns)
