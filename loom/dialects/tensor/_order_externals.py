"""Making the order of side effects explicit."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from loom import edit
from loom.dialects.tensor._core import add_order
from loom.dialects.tensor._reader import Reader
from loom.engine import Rule

_EXTERNAL = "o {operation} => s {signature, is_external: True}"


class OrderExternals(Rule):
    """Chains the external operations with happens-before edges, by age where data flow allows."""

    def __init__(self) -> None:
        super().__init__("order-externals", "Add happens-before edges between external operations")

    def apply(self, graph: Any) -> bool:
        reader = Reader(graph)
        externals = {vertex for vertex, _ in reader.match(_EXTERNAL)}
        if len(externals) < 2:
            return False
        chain = [vertex for vertex in reader.in_order(externals) if vertex in externals]
        # Even where data flow implies the edge: other rules may take that flow away.
        missing = [pair for pair in pairwise(chain) if not reader.graph.check_edge(pair)]
        if not missing:
            return False
        with edit(graph):
            for pair in missing:
                add_order(reader.graph, *pair)
        return True
