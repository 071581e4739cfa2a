"""rustworkx's VF2, a general subgraph matcher written in Rust."""

from __future__ import annotations

import rustworkx

from benchmarks.peers.shape import Shape
from benchmarks.workload import Arrays


class VF2:
    """A `PyDiGraph` whose payloads are the types."""

    def __init__(self, graph: Arrays) -> None:
        self._graph = rustworkx.PyDiGraph()
        self._graph.add_nodes_from(graph.type_list())
        self._graph.add_edges_from_no_data(graph.edge_list())

    def match(self, select: str) -> list[rustworkx.NodeMap]:
        """The induced matches, one for each set of vertices."""
        shape = Shape.parse(select)
        query = rustworkx.PyDiGraph()
        query.add_nodes_from(shape.types)
        query.add_edges_from_no_data(shape.edges)
        mappings = rustworkx.digraph_vf2_mapping(
            self._graph,
            query,
            node_matcher=_has_type if any(shape.types) else None,
            subgraph=True,
            induced=True,
            # Its own ordering heuristic is the faster choice on typed patterns.
            id_order=False,
        )
        return list({frozenset(mapping.keys()): mapping for mapping in mappings}.values())


def _has_type(actual: str, wanted: str | None) -> bool:
    return wanted is None or actual == wanted
