"""How much a whole model may grow while it is optimized."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from loom import Graph
from loom.dialects.onnx._constants import is_constant
from loom.dialects.onnx._fixed import MOST_GROWTH, stored_size
from loom.dialects.onnx._load import BOUNDARY_TYPES
from loom.dialects.onnx._protos import IS_CAPTURED

_VERTEX_BYTES = 32
"""About what a node or a constant takes in a file, without its data and with short names."""
_SPARE_SHARE = 0.01
_SPARE_BYTES = 1 << 10

GROWTH_LIMITS = (MOST_GROWTH, 1 << 12, _VERTEX_BYTES)
"""What one rewrite may add, in bytes, tried in turn. The last is paid for by the node that goes."""


class Budget:
    def __init__(self, graph: Graph) -> None:
        self._before = _weight(graph)
        self._bodies_after = 0.0

    @contextmanager
    def counting(self, body: Graph) -> Iterator[None]:
        """Count a body or a function, which the block changes."""
        self._before += _weight(body)
        yield
        self._bodies_after += _weight(body)

    def excuse(self, old: Graph, new: Graph) -> None:
        """What comes out of a body into the main graph is no growth."""
        self._before += _weight(new) - _weight(old)

    def allows(self, graph: Graph) -> bool:
        after = _weight(graph) + self._bodies_after
        return after <= self._before * (1 + _SPARE_SHARE) + _SPARE_BYTES


def count_nodes(graph: Graph) -> int:
    return sum(graph.pmap[vertex]["_type"] not in BOUNDARY_TYPES for vertex in graph.vertices)


def _weight(graph: Graph) -> float:
    """In bytes. Constants of the types that are never folded are left out."""
    total = 0.0
    for vertex in graph.vertices:
        props = graph.pmap[vertex]
        total += _VERTEX_BYTES
        if is_constant(props) and IS_CAPTURED not in props:
            size = stored_size(graph, props)
            total += size if math.isfinite(size) else 0
    return total
