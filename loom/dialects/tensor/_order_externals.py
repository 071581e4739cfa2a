"""Making the order of side effects explicit."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from loom.dialects.tensor._edit import Edit
from loom.dialects.tensor._order import in_order
from loom.dialects.tensor._reader import Reader
from loom.engine import Rule

_EXTERNAL = "o {operation} => s {signature, is_external: True}"


class OrderExternals(Rule):
    """Chains the external operations with happens-before edges, by age where data flow allows."""

    def __init__(self) -> None:
        super().__init__("order-externals", "Add happens-before edges between external operations")

    def apply(self, graph: Any) -> bool:
        edit = Edit(reader := Reader(graph))
        externals = {vertex for vertex, _ in reader.match(_EXTERNAL)}
        if len(externals) < 2:
            return False
        chain = [vertex for vertex in in_order(reader.graph, externals) if vertex in externals]
        # Even where data flow implies the edge: other rules may take that flow away.
        for pair in pairwise(chain):
            if not reader.graph.check_edge(pair):
                edit.order(*pair)
        return edit.commit()
