"""The graphs and patterns that are measured: a real model, repeated to any size."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

# Hosts are imported where they are built, so that no engine's memory includes another's.
if TYPE_CHECKING:
    import pyarrow as pa
    from heterograph import HGraph

    from loom import Graph

Integers = NDArray[np.int64]

MODEL_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL_FILE = "onnx/model.onnx"

VARIANTS = ("plain", "shuffled", "hubs")

PATTERNS = {
    "chain": "a => b => c",
    "linear": "w {Initializer} => m {MatMul} => a {Add}; b {Initializer} => a",
    "gelu": "x => d {Div} => e {Erf} => p {Add} => m {Mul} => h {Mul}; x => m",
    "layernorm": (
        "x => m {ReduceMean} => s {Sub} => p {Pow} => v {ReduceMean} => e {Add} => q {Sqrt}"
        " => d {Div} => g {Mul} => b {Add}; x => s => d; two {Constant} => p;"
        " eps {Constant} => e; gw {Initializer} => g; bw {Initializer} => b"
    ),
}

FUSE_SELECT = "m {MatMul} => a {Add}"
FUSE_REWRITE = "a {Gemm, rewire_in: m}"
# graphite-ir cannot set a type on the right-hand side, so it is paired with `set_gemm`.
FUSE_REWIRE = "a {rewire_in: m}"


def set_gemm(graph: Any, a: int, **_: int) -> bool:
    """The `finalize` that completes `FUSE_REWIRE`."""
    graph.pmap[a]["_type"] = "Gemm"
    return True


@dataclass(frozen=True, eq=False)
class Arrays:
    """A simple digraph on the IDs 0 to n - 1. Edges into a vertex are in port order."""

    type_names: tuple[str, ...]
    types: Integers
    """For each vertex, an index into `type_names`."""
    src: Integers
    dst: Integers

    def __len__(self) -> int:
        return len(self.types)

    @property
    def ids(self) -> Integers:
        """The vertices."""
        return np.arange(len(self), dtype=np.int64)

    def type_list(self) -> list[str]:
        """The name of each vertex's type."""
        return [self.type_names[code] for code in self.types.tolist()]

    def edge_list(self) -> list[tuple[int, int]]:
        """The edges as pairs of Python integers."""
        return list(zip(self.src.tolist(), self.dst.tolist(), strict=True))

    def to_arrow(self) -> tuple[pa.Table, pa.Table]:
        """The vertex and edge tables that `Graph.from_arrow` takes."""
        import pyarrow as pa

        names = pa.array(self.type_names).take(self.types)
        vertices = pa.table({"id": self.ids, "_type": names})
        return vertices, pa.table({"src": self.src, "dst": self.dst})

    def to_graph(self) -> Graph:
        """A new `loom.Graph`."""
        from loom import Graph

        return Graph.from_arrow(*self.to_arrow())

    def to_hgraph(self) -> HGraph:
        """A new `heterograph.HGraph`, built through its public calls."""
        from heterograph import HGraph

        graph = HGraph()
        graph.add_vx(len(self))
        properties = graph.pmap
        for vertex, name in enumerate(self.type_list()):
            properties[vertex]["_type"] = name
        for source, target in self.edge_list():
            graph.add_edge(source, target)
        return graph


@dataclass(frozen=True, eq=False)
class Model:
    """One copy of a model's graph."""

    name: str
    graph: Arrays
    constants: Integers
    """For each `Constant` node, a number that equal constants share; -1 for other vertices."""

    def repeat(self, size: int, variant: str = "plain") -> Arrays:
        """As many whole copies as fit in `size` vertices, and at least one."""
        if variant == "plain":
            return _tile(self.graph, max(1, size // len(self.graph)))
        if variant == "shuffled":
            return _shuffle(_chain(self.graph, max(1, size // len(self.graph))))
        if variant == "hubs":
            return _merge_constants(self, size)
        raise ValueError(f"unknown variant {variant!r}: choose from {', '.join(VARIANTS)}")


def load_model(path: str | Path | None = None) -> Model:
    """Read an ONNX file, by default MiniLM from the model hub.

    Each input, initializer and node becomes a vertex that has a type and nothing else.
    """
    import onnx

    name = MODEL_REPOSITORY if path is None else Path(path).name
    if path is None:
        from huggingface_hub import hf_hub_download

        path = hf_hub_download(MODEL_REPOSITORY, MODEL_FILE)
    graph = onnx.load(path, load_external_data=False).graph

    weights = [tensor.name for tensor in graph.initializer]
    # Old models list their initializers among the inputs too.
    weight_names = set(weights)
    inputs = [value.name for value in graph.input if value.name not in weight_names]
    types = ["Input"] * len(inputs) + ["Initializer"] * len(weights)
    producers = {value: vertex for vertex, value in enumerate(inputs + weights)}
    nodes = dict(enumerate(graph.node, start=len(types)))
    types += [node.op_type for node in nodes.values()]
    producers |= {out: vertex for vertex, node in nodes.items() for out in node.output if out}
    edges = dict.fromkeys(
        (producers[value], vertex)
        for vertex, node in nodes.items()
        for value in node.input
        if value in producers
    )

    constants = np.full(len(types), -1, dtype=np.int64)
    numbers: dict[bytes, int] = {}
    for vertex, node in nodes.items():
        if node.op_type == "Constant":
            value = node.attribute[0]
            value.t.ClearField("name")
            constants[vertex] = numbers.setdefault(value.SerializeToString(), len(numbers))

    names, codes = np.unique(types, return_inverse=True)
    src, dst = np.array(list(edges), dtype=np.int64).reshape(-1, 2).T
    return Model(name, Arrays(tuple(names.tolist()), codes, src, dst), constants)


def _tile(one: Arrays, copies: int) -> Arrays:
    starts = np.arange(copies)[:, None] * len(one)
    src, dst = (starts + one.src).ravel(), (starts + one.dst).ravel()
    return Arrays(one.type_names, np.tile(one.types, copies), src, dst)


def _chain(one: Arrays, copies: int) -> Arrays:
    """Copies in which the last node of each feeds the first input of the next."""
    graph = _tile(one, copies)
    starts = np.arange(1, copies) * len(one)
    src, dst = np.append(graph.src, starts - 1), np.append(graph.dst, starts)
    return Arrays(graph.type_names, graph.types, src, dst)


def _shuffle(graph: Arrays) -> Arrays:
    new_id = np.random.default_rng(0).permutation(len(graph))
    types = np.empty_like(graph.types)
    types[new_id] = graph.types
    src, dst = new_id[graph.src], new_id[graph.dst]
    # Rows left in their old order would keep the locality that this variant takes away.
    order = np.argsort(dst, kind="stable")
    return Arrays(graph.type_names, types, src[order], dst[order])


def _merge_constants(model: Model, size: int) -> Arrays:
    """Copies that share one vertex for each constant value. Initializers stay apart."""
    shared = int(model.constants.max()) + 1
    copies = max(1, (size - shared) // int((model.constants < 0).sum()))
    graph = _tile(model.graph, copies)

    numbers = np.tile(model.constants, copies)
    is_constant = numbers >= 0
    _, first = np.unique(numbers[is_constant], return_index=True)
    survivor = graph.ids
    survivor[is_constant] = survivor[is_constant][first][numbers[is_constant]]
    kept = survivor == graph.ids
    new_id = (np.cumsum(kept) - 1)[survivor]

    src, dst = new_id[graph.src], new_id[graph.dst]
    # A node that read two equal constants now has the same edge twice.
    rows = np.sort(np.unique(dst * len(graph) + src, return_index=True)[1])
    return Arrays(graph.type_names, graph.types[kept], src[rows], dst[rows])
