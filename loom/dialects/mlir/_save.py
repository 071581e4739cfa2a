"""From a graph to a module that has been verified, and to its text."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from loom import Graph
from loom.atomic import output_file
from loom.dialects.mlir._attributes import AttributeDecoder
from loom.dialects.mlir._context import class_named, definition_of, new_context
from loom.dialects.mlir._verify import Verifier
from loom.errors import GraphError

Props = dict[str, Any]


def save(graph: Any, path: str | os.PathLike[str] | None = None) -> ModuleOp:
    """The graph as xDSL's module. With a `path`, it is also written, in the generic syntax.

    If the module is not valid, this raises `GraphError` and writes nothing.
    """
    if graph.pmap.get("_type") != "mlir":
        raise GraphError("this graph did not come from MLIR")
    builder = _Builder(graph if isinstance(graph, Graph) else Graph.from_hgraph(graph))
    module = builder.module()
    if path is not None:
        with output_file(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
            printer = Printer(file, print_generic_format=True, print_debuginfo=builder.is_located)
            printer.print_op(module)
            file.write(graph.pmap.get("_resources", "") + "\n")
    return module


class _Builder:
    def __init__(self, graph: Graph) -> None:
        vertices, edges = graph.to_arrow()
        self._props = {row["id"]: row for row in _rows(vertices)}
        self.is_located = "_location" in vertices.column_names
        self._held: dict[int, list[int]] = defaultdict(list)
        self._uses: dict[int, list[Props]] = defaultdict(list)
        self._jumps: dict[int, list[Props]] = defaultdict(list)
        for edge in _rows(edges):
            source, target = edge["src"], edge["dst"]
            for use in (edge, *edge.get("_also", ())):
                if use.get("_type") == "holds":
                    self._held[source].append(target)
                elif use.get("_type") == "use":
                    self._uses[target].append(use | {"src": source})
                elif use.get("_type") == "flow":
                    self._jumps[source].append(use | {"dst": target})
        self._decoder = AttributeDecoder(new_context())
        self._operations: dict[int, Operation] = {}
        self._blocks: dict[int, Block] = {}
        self._values: dict[int, tuple[SSAValue, ...]] = {}

    def module(self) -> ModuleOp:
        held = {vertex for own in self._held.values() for vertex in own}
        tops = [vertex for vertex in self._props if vertex not in held]
        if not tops or self._props[tops[0]].get("_type") != "builtin.module":
            raise GraphError("this graph has lost its builtin.module")
        if len(tops) > 1:
            raise self._error(tops[1], "no block holds it")
        self._each(self._props, self._create)
        self._each(self._operations, self._fill_regions)
        self._each(self._blocks, self._fill_block)
        self._each(self._operations, self._set_operands)
        module = cast(ModuleOp, self._operations[tops[0]])
        verifier = Verifier(module)
        # Inner operations go first, since an outer one's verifier relies on them.
        vertex_of = {operation: vertex for vertex, operation in self._operations.items()}
        inner_first = [vertex_of[operation] for operation in module.walk(region_first=True)]
        self._each(inner_first, lambda vertex: verifier.verify(self._operations[vertex]))
        return module

    def _each(self, vertices: Iterable[int], step: Callable[[int], None]) -> None:
        for vertex in vertices:
            try:
                step(vertex)
            except ParseError as error:
                raise self._error(vertex, f"{error.msg} in {error.span.input.content!r}") from None
            except Exception as error:  # a dialect's own verifier may raise anything
                raise self._error(vertex, str(error)) from None

    def _error(self, vertex: int, reason: str) -> GraphError:
        props = self._props[vertex]
        where = f" in {props['function']}" if "function" in props else ""
        source = f", {props.get('file')}:{props['line']}" if "line" in props else ""
        return GraphError(
            f"vertex {vertex} ({props.get('_type')}{where}{source}) is not valid MLIR, "
            f"so nothing is written: {reason}"
        )

    def _create(self, vertex: int) -> None:
        props = self._props[vertex]
        if props.get("_type") == "block":
            block = self._blocks[vertex] = Block()
            block.name_hint = props.get("name")
        elif props.get("_type") != "argument":
            operation = self._operations[vertex] = self._operation(props)
            self._set_values(vertex, operation.results)

    def _operation(self, props: Props) -> Operation:
        name = props.get("_type", "")
        kind = class_named(name)
        definition = definition_of(kind)
        if definition is None and "_properties" not in props:
            dialect, dot, _ = name.partition(".")
            if not dot or dialect in get_all_dialects():
                raise ValueError("xDSL knows no operation of that name")
        inherent = {*props.get("_properties", ()), *(definition.properties if definition else ())}
        attributes = {
            key: self._decoder.attribute(key, value, props.get("type"))
            for key, value in props.get("attrs", {}).items()
        }
        types = [props["type"]] if "type" in props else []
        types += [result["type"] for result in props.get("_results", ())[len(types) :]]
        return kind.create(
            result_types=[self._decoder.parsed(own) for own in types],
            properties={key: own for key, own in attributes.items() if key in inherent},
            attributes={key: own for key, own in attributes.items() if key not in inherent},
            location=self._location(props),
            regions=[Region() for _ in range(props.get("regions", 0))],
        )

    def _location(self, props: Props) -> LocationAttr:
        return cast(LocationAttr, self._decoder.parsed(props.get("_location", "loc(unknown)")))

    def _set_values(self, vertex: int, values: tuple[SSAValue, ...]) -> None:
        self._values[vertex] = values
        name = self._props[vertex].get("name")
        if isinstance(name, str) and SSAValue.is_valid_name(name):
            for value in values:
                value.name_hint = name

    def _fill_regions(self, vertex: int) -> None:
        regions = self._operations[vertex].regions
        for block in self._held.get(vertex, ()):
            number = self._props[block].get("region", 0)
            if block not in self._blocks or number >= len(regions):
                raise ValueError(f"it holds vertex {block}, which is no block of its regions")
            regions[number].add_block(self._blocks[block])

    def _fill_block(self, vertex: int) -> None:
        block = self._blocks[vertex]
        for member in self._held.get(vertex, ()):
            props = self._props[member]
            if props.get("_type") == "argument":
                own_type = self._decoder.parsed(props["type"])
                argument = block.insert_arg(own_type, len(block.args), self._location(props))
                self._set_values(member, (argument,))
            else:
                block.add_op(self._operations[member])
        if vertex in self._jumps and block.last_op is not None:
            jumps = sorted(self._jumps[vertex], key=lambda jump: jump.get("index", 0))
            block.last_op.successors = [self._blocks[jump["dst"]] for jump in jumps]

    def _set_operands(self, vertex: int) -> None:
        operands: list[SSAValue] = []
        for use in sorted(self._uses.get(vertex, ()), key=lambda use: use.get("index", 0)):
            values, output = self._values.get(use["src"], ()), use.get("output", 0)
            if use.get("index", len(operands)) != len(operands):
                raise ValueError(f"it has no single operand {len(operands)}")
            if output >= len(values):
                raise ValueError(f"it uses result {output} of vertex {use['src']}, which has none")
            operands.append(values[output])
        self._operations[vertex].operands = operands


def _rows(table: pa.Table) -> list[Props]:
    rows: list[Props] = [{} for _ in range(len(table))]
    for key, column in zip(table.column_names, table.columns, strict=True):
        is_json = isinstance(column.type, pa.JsonType)
        for row, value in zip(rows, column.to_pylist(), strict=True):
            if value is not None:
                row[key] = json.loads(value) if is_json else value
    return rows
