"""Graphs that several modules store, and a comparison that tells all values apart."""

import numpy as np
import pyarrow as pa

from loom import Graph
from tests.support.graphs import build

VALUES = {
    "numbers": [1, 1.0, True, "1", None, -0.0, 2**70, 1e300, 5e-324],
    "text": 'it\'s "é" \\ \n \0 😀',
    "bytes": b"\0\xff",
    "tuple": (1, (2.0, []), ()),
    "non-finite": [float("nan"), float("inf"), -float("inf")],
    "array": np.arange(6, dtype=np.float16).reshape(2, 3),
    "empty array": np.empty((0, 2), np.int8),
    "like a tag": {"$tuple": [1], "$$bytes": {"$float": "nan"}},
}


def sample():
    """Has gaps in its IDs, one of them at the end, and ports that are not in ID order."""
    types = ["Input", "Gone", "MatMul", "Add", {"_type": "Initializer", **VALUES}, {}, "Gone"]
    edges = [(4, 3, {"_type": "data", **VALUES}), (2, 3), (4, 2), (0, 2), (3, 5), (0, 1)]
    graph = build(Graph, types, edges, _type="sample", values=VALUES)
    graph.rm_vx([1, 6])
    return graph


def exact(value):
    """A form on which `==` tells 1 from 1.0 and a tuple from a list, and NaN equals itself."""
    if isinstance(value, np.ndarray):
        return "array", value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return "tuple" if isinstance(value, tuple) else "list", [exact(item) for item in value]
    return repr(value)


def contents(graph):
    return {
        "vertices": {
            v: (graph.in_vx(v), graph.out_vx(v), exact(graph.pmap[v])) for v in graph.vertices
        },
        "edges": {edge: exact(graph.pmap[edge]) for edge in graph.edges},
        "own": exact(dict(graph.pmap.items())),
    }


def layers(count):
    """Tables for `count` separate chains Input, MatMul, Add, with names that compress badly."""
    ids = np.arange(3 * count)
    types = pa.array(["Input", "MatMul", "Add"]).take(ids % 3)
    names = np.random.default_rng(0).integers(2**62, size=len(ids))
    sources = ids[ids % 3 < 2]
    vertices = pa.table({"id": ids, "_type": types, "name": names})
    return vertices, pa.table({"src": sources, "dst": sources + 1})


FUSE = {"select": "m {MatMul} => a {Add}", "rewrite": "a {Gemm, rewire_in: m}"}
