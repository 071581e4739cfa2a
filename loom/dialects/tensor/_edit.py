"""The changes of one round, gathered while the graph is only read, then made all or none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from loom.dialects.tensor._core import (
    HAPPENS_BEFORE,
    Operands,
    Props,
    TensorType,
    connect,
    operation_edges,
    parallel_edges,
)
from loom.dialects.tensor._extensions import CONCAT, SLICE, Box
from loom.dialects.tensor._forms import RESULT, SOURCES, find_signature, signature_props
from loom.dialects.tensor._reader import Reader
from loom.engine import Processor
from loom.ir import ScopedName

_DOOMED = "_doomed"


class Edit:
    """A vertex that is yet to be made has a negative ID."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._vertices: list[Props] = []
        self._edges: list[tuple[int, int, Props]] = []
        self._removed: set[int] = set()
        self._heirs: dict[int, list[int]] = {}
        self._merged: dict[int, int] = {}
        self._signatures: dict[ScopedName, int] = {}
        self._ids: list[int] = []

    def tensor(self, tensor: TensorType) -> int:
        names = {"input_name": None, "output_name": None}
        props = {"shape": list(tensor.shape), "dtype": tensor.dtype}
        return self._vertex({"_type": "tensor", **props, **names, "ext": {}})

    def operation(self, signature: int, inputs: Operands, results: Operands, ext: Props) -> int:
        vertex = self._vertex({"_type": "operation", "ext": ext})
        self._edges += operation_edges(vertex, signature, inputs, results)
        return vertex

    def slice(self, source: int, box: Box, result: int, ext: Mapping[str, Any]) -> None:
        self._form(SLICE, [source], result, {**ext, str(SLICE): box.model_dump()})

    def concat(self, pieces: list[int], axis: int, result: int, ext: Mapping[str, Any]) -> None:
        self._form(CONCAT, pieces, result, {**ext, str(CONCAT): {"axis": axis}})

    def order(self, first: int, second: int) -> None:
        self._edges.append((first, second, {"_type": HAPPENS_BEFORE}))

    def remove(self, vertices: Iterable[int]) -> None:
        self._removed.update(vertices)

    def replace(self, operation: int, heirs: list[int]) -> None:
        """Remove an operation, and give its ordering edges to each of its heirs."""
        self._heirs[operation] = heirs
        self._removed.add(operation)

    def merge(self, tensor: int, into: int) -> None:
        """Remove a tensor, and let all that read it, old or new, read another."""
        self._merged[tensor] = into
        self._removed.add(tensor)

    def commit(self) -> bool:
        """Make the changes, and say whether there were any."""
        if not (self._vertices or self._edges or self._removed):
            return False
        self._edges += [*self._inherited_order(), *self._redirected_reads()]
        # A pass is the engine's transaction: this one keeps a signature and edits in `finalize`.
        result = Processor(snapshot=False).run(
            self.reader.graph, "s {signature}", rewrite="s", finalize=self._write, max_n=1
        )
        return bool(result["modified"])

    def id_of(self, vertex: int) -> int:
        """A vertex's ID in the graph, once the changes are made."""
        return vertex if vertex >= 0 else self._ids[~vertex]

    def _vertex(self, props: Props) -> int:
        self._vertices.append(props)
        return -len(self._vertices)

    def _form(self, name: ScopedName, sources: list[int], result: int, ext: Props) -> None:
        if name not in self._signatures:
            found = find_signature(self.reader, name)
            self._signatures[name] = self._vertex(signature_props(name)) if found is None else found
        self.operation(self._signatures[name], {SOURCES: sources}, {RESULT: [result]}, ext)

    def _inherited_order(self) -> Iterator[tuple[int, int, Props]]:
        pairs = {(first, old) for old in self._heirs for first in self.reader.before(old)}
        pairs |= {(old, second) for old in self._heirs for second in self.reader.after(old)}
        for pair in sorted(pairs):
            for first, second in product(*(self._heirs.get(end, [end]) for end in pair)):
                yield first, second, {"_type": HAPPENS_BEFORE}

    def _redirected_reads(self) -> Iterator[tuple[int, int, Props]]:
        graph = self.reader.graph
        for tensor in self._merged:
            for operation in graph.out_vx(tensor):
                if operation not in self._removed:
                    for use in parallel_edges(graph.pmap[tensor, operation]):
                        yield tensor, operation, dict(use)

    def _survivor(self, vertex: int) -> int:
        passed = []
        while vertex in self._merged:
            passed.append(vertex)
            vertex = self._merged[vertex]
        self._merged.update(dict.fromkeys(passed, vertex))
        return vertex

    def _write(self, graph: Any) -> bool:
        for props in self._vertices:
            self._ids.append(vertex := graph.add_vx())
            graph.pmap[vertex] = props
        for source, target, props in self._edges:
            connect(graph, self.id_of(self._survivor(source)), self.id_of(target), props)
        # `rm_vx` would search the signature's edges for each operation; a pass does so once.
        for vertex in sorted(self._removed):
            graph.pmap[vertex] = {"_type": _DOOMED}
        if self._removed:
            Processor(snapshot=False).run(graph, f'v {{"{_DOOMED}"}}', rewrite="0")
        return True
