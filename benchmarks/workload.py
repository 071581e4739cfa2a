"""The graphs and patterns that are measured: a real model, repeated to any size."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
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
    described: tuple[dict[str, Any], ...] = ()
    """The `name`, `dtype`, `shape` and `attrs` of each vertex of the model that is repeated."""
    origins: Integers | None = None
    """For each vertex, its place in `described`."""
    index: Integers | None = None
    """For each edge, which operand of its target it is."""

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

    def to_arrow(self, first: int = 0) -> tuple[pa.Table, pa.Table]:
        """The vertex and edge tables that `Graph.from_arrow` takes, with IDs from `first` on."""
        import pyarrow as pa
        import pyarrow.compute as pc

        vertices = {"id": self.ids + first, "_type": pa.array(self.type_names).take(self.types)}
        edges = {"src": self.src + first, "dst": self.dst + first}
        if self.origins is not None:
            for key in ("name", "dtype", "shape", "attrs"):
                values = [props.get(key) for props in self.described]
                if key == "attrs":
                    values = pa.array([json.dumps(attrs) for attrs in values], pa.json_())
                vertices[key] = pa.array(values).take(self.origins)
            suffixes = pa.array(vertices["id"]).cast(pa.string())
            vertices["name"] = pc.binary_join_element_wise(vertices["name"], suffixes, "#")
            edges["index"] = self.index
        return pa.table(vertices), pa.table(edges)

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
        if self.origins is not None:
            for vertex, origin in enumerate(self.origins.tolist()):
                props = self.described[origin]
                properties[vertex].update(props, name=f"{props['name']}#{vertex}")
            for edge, index in zip(self.edge_list(), self.index.tolist(), strict=True):
                properties[edge]["index"] = index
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

    Each input, initializer and node becomes a vertex. A size that is not known is -1.
    """
    import onnx

    name = MODEL_REPOSITORY if path is None else Path(path).name
    if path is None:
        from huggingface_hub import hf_hub_download

        path = hf_hub_download(MODEL_REPOSITORY, MODEL_FILE)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False)).graph

    weights = [tensor.name for tensor in graph.initializer]
    # Old models list their initializers among the inputs too.
    weight_names = set(weights)
    inputs = [value.name for value in graph.input if value.name not in weight_names]
    types = ["Input"] * len(inputs) + ["Initializer"] * len(weights)
    producers = {value: vertex for vertex, value in enumerate(inputs + weights)}
    nodes = dict(enumerate(graph.node, start=len(types)))
    types += [node.op_type for node in nodes.values()]
    producers |= {out: vertex for vertex, node in nodes.items() for out in node.output if out}
    edges: dict[tuple[int, int], int] = {}
    for vertex, node in nodes.items():
        for index, value in enumerate(node.input):
            if value in producers:
                edges.setdefault((producers[value], vertex), index)
    described = tuple(_describe(graph, inputs + weights))

    constants = np.full(len(types), -1, dtype=np.int64)
    numbers: dict[bytes, int] = {}
    for vertex, node in nodes.items():
        if node.op_type == "Constant":
            value = node.attribute[0]
            value.t.ClearField("name")
            constants[vertex] = numbers.setdefault(value.SerializeToString(), len(numbers))

    names, codes = np.unique(types, return_inverse=True)
    src, dst = np.array(list(edges), dtype=np.int64).reshape(-1, 2).T
    details = described, np.arange(len(types)), np.array(list(edges.values()), dtype=np.int64)
    return Model(name, Arrays(tuple(names.tolist()), codes, src, dst, *details), constants)


def _describe(graph: Any, leaves: list[str]) -> Iterator[dict[str, Any]]:
    import onnx

    tensors = {
        value.name: (
            tensor.elem_type,
            [d.dim_value or -1 for d in tensor.shape.dim] if tensor.HasField("shape") else None,
        )
        for value in (*graph.input, *graph.value_info, *graph.output)
        if (tensor := value.type.tensor_type).elem_type
    }
    tensors |= {tensor.name: (tensor.data_type, list(tensor.dims)) for tensor in graph.initializer}
    values = [(name, name, ()) for name in leaves]
    values += [(node.name, node.output[0], node.attribute) for node in graph.node]
    for name, value, attributes in values:
        attrs = {item.name: onnx.helper.get_attribute_value(item) for item in attributes}
        props = {"name": name, "attrs": {k: v for k, v in attrs.items() if _is_numeric(v)}}
        if value in tensors:
            kind, props["shape"] = tensors[value]
            props["dtype"] = onnx.helper.tensor_dtype_to_np_dtype(kind).name
        yield {key: value for key, value in props.items() if value is not None}


def _is_numeric(value: Any) -> bool:
    return all(isinstance(n, int | float) for n in (value if isinstance(value, list) else [value]))


def _rearranged(
    graph: Arrays, vertices: Integers, edges: Integers, src: Integers, dst: Integers
) -> Arrays:
    """A graph whose vertices and edges are copies of these, with new ends."""
    graph = replace(graph, types=graph.types[vertices], src=src, dst=dst)
    if graph.origins is None:
        return graph
    return replace(graph, origins=graph.origins[vertices], index=graph.index[edges])


def _tile(one: Arrays, copies: int) -> Arrays:
    starts = np.arange(copies)[:, None] * len(one)
    src, dst = (starts + one.src).ravel(), (starts + one.dst).ravel()
    edges = np.tile(np.arange(len(one.src)), copies)
    return _rearranged(one, np.tile(one.ids, copies), edges, src, dst)


def _chain(one: Arrays, copies: int) -> Arrays:
    """Copies in which the last node of each feeds the first input of the next."""
    graph = _tile(one, copies)
    starts = np.arange(1, copies) * len(one)
    src, dst = np.append(graph.src, starts - 1), np.append(graph.dst, starts)
    edges = np.append(np.arange(len(graph.src)), np.zeros(len(starts), np.int64))
    return _rearranged(graph, graph.ids, edges, src, dst)


def _shuffle(graph: Arrays) -> Arrays:
    new_id = np.random.default_rng(0).permutation(len(graph))
    src, dst = new_id[graph.src], new_id[graph.dst]
    # Rows left in their old order would keep the locality that this variant takes away.
    order = np.argsort(dst, kind="stable")
    return _rearranged(graph, np.argsort(new_id), order, src[order], dst[order])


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
    return _rearranged(graph, np.flatnonzero(kept), rows, src[rows], dst[rows])
