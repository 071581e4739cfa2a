"""A left-hand side as an AQL query on a hypergraph's graph."""

from __future__ import annotations

from collections.abc import Iterator

from loom.aql import parse
from loom.dialects.hypergraph._diagram import Diagram
from loom.dialects.hypergraph._labels import has_head, op_type, wire_type
from loom.dialects.hypergraph._match import Match
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph
from loom.engine import IsoMatchPolicy, Processor
from loom.errors import ArgumentError

MAX_PATTERN_NODES = 256


class Query:
    """Finds what meets conditions 1 to 4, with labels and types compared by their heads."""

    def __init__(self, lhs: Diagram) -> None:
        self._nodes, self._edges = list(lhs.types), list(lhs.edges)
        self._params: dict[str, str] = {}
        parts = []
        for node, node_type in lhs.types.items():
            tests = [self._param(wire_type(node_type))] if has_head(node_type) else []
            if node not in lhs.boundary:
                uses = sum(lhs.edges[edge].sources.count(node) for edge in lhs.readers[node])
                tests.append(f"@out: {uses}")
            parts.append(f"v{node} {{{', '.join(tests)}}}" if tests else f"v{node}")
        for edge, (label, ins, outs) in lhs.edges.items():
            tests = [self._param(op_type(label))] if has_head(label) else []
            tests += [f"@in: {len(ins)}", f"@out: {len(outs)}"]
            if not (ins or outs or has_head(label)):
                tests.append("edge >= 0")  # nothing else tells it from a loose wire
            parts.append(f"v{edge} {{{', '.join(tests)}}}")
            parts += [f'v{n} => i{edge}_{i} {{"in:{i}"}} => v{edge}' for i, n in enumerate(ins)]
            parts += [f'v{edge} => o{edge}_{i} {{"out:{i}"}} => v{n}' for i, n in enumerate(outs)]
        if len(parts) > MAX_PATTERN_NODES:
            raise ArgumentError(
                f"the left-hand side has {len(parts)} nodes, edges and ports; "
                f"the most is {MAX_PATTERN_NODES}"
            )
        self._pattern = parse("; ".join(parts))
        # Only sources may share a vertex. A target that did would make the match non-injective or
        # non-convex.
        self._policy = IsoMatchPolicy(induced=False, shared=[f"v{n}" for n in lhs.sources])

    def candidates(self, host: OpenHypergraph) -> Iterator[Match]:
        """In order of their edges' IDs."""
        graph, count = host.__loom_graph__(), len(self._edges)
        table = Processor(self._policy, snapshot=False).match(
            graph, self._pattern, deduplicate=False, params=self._params
        )
        columns = [
            [graph.pmap[vertex][kind] for vertex in table[f"v{element}"].to_pylist()]
            for kind, elements in (("edge", self._edges), ("node", self._nodes))
            for element in elements
        ]
        for row in sorted(zip(*columns, strict=True)):
            nodes = dict(zip(self._nodes, row[count:], strict=True))
            yield Match(nodes, dict(zip(self._edges, row[:count], strict=True)), host=host)

    def _param(self, value: str) -> str:
        name = f"p{len(self._params)}"
        self._params[name] = value
        return f"${name}"
