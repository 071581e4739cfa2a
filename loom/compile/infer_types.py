"""The first pass of the planner: what a query and a graph's statistics imply for each node."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from loom.compile.plan import Types
from loom.compile.resolve_pattern import Link, Pair, Query, Test, reachable
from loom.compile.statistics import Statistics
from loom.errors import ArgumentError
from loom.thresholds import FEW_TYPES


class Facts:
    """What later passes go by. `domains` has the types that each node can have."""

    def __init__(
        self, query: Query, statistics: Statistics, given: Sequence[frozenset[int]] = ()
    ) -> None:
        """For an `unless` pattern, `given` has the types of the nodes that it shares."""
        _refuse_second_types(query, statistics)
        self.query, self.statistics, self.given = query, statistics, given
        self.nodes = range(len(query.names))
        self.inputs: list[list[Link]] = [[] for _ in self.nodes]
        outputs: list[list[int]] = [[] for _ in self.nodes]
        for edge in query.edges:
            self.inputs[edge.target].append(edge)
            outputs[edge.source].append(edge.target)
        self.fan_in = [self._fewest_vertices([e.source for e in edges]) for edges in self.inputs]
        self.fan_out = list(map(self._fewest_vertices, outputs))
        self.linked = {(link.source, link.target) for link in (*query.edges, *query.paths)}
        self.below = reachable(len(self.nodes), self.linked if statistics.ascending else ())
        """For each node, those that are sure to have a greater ID."""
        self.domains = self._infer_types()

    @property
    def can_match(self) -> bool:
        has_loop = any(edge.source == edge.target for edge in self.query.edges)
        if has_loop and not self.statistics.loops:
            return False
        is_cyclic = any(node in self.below[node] for node in self.nodes)
        return bool(self.nodes) and all(self.domains) and not is_cyclic

    def type_filter(self, node: int) -> Types:
        """Types that are only inferred need no test, but a few of them prune a scan well."""
        domain = self.domains[node]
        declared = any(test.is_on_type for test in self.query.tests[node])
        prunes = len(domain) <= min(FEW_TYPES, len(self.statistics.vertices) // 2)
        return tuple(sorted(domain)) if declared or prunes else None

    def via_types(self) -> tuple[Types, ...]:
        paths = self.query.paths
        return tuple(tuple(sorted(self._passing_types(p.via))) if p.via else None for p in paths)

    def pairs(self, source: int, target: int) -> list[Pair]:
        """The types that an edge between these nodes can join."""
        return self._pairs(self.domains[source], self.domains[target])

    def max_inputs(self, node: int) -> int:
        return max(self.statistics.max_inputs.get(code, 0) for code in self.domains[node])

    def _fewest_vertices(self, nodes: list[int]) -> int:
        own = sum(node not in self.query.shared for node in nodes)
        return own + (own < len(nodes))

    def _infer_types(self) -> list[frozenset[int]]:
        """From each node's tests and degrees, and then from its neighbours' types."""
        statistics = self.statistics
        domains = []
        for node in self.nodes:
            tests = (test for test in self.query.tests[node] if test.is_on_type)
            domain = {
                code
                for code in self._passing_types(tests)
                if statistics.max_inputs.get(code, 0) >= self.fan_in[node]
                and statistics.max_outputs.get(code, 0) >= self.fan_out[node]
            }
            domains.append(
                frozenset(domain & self.given[node] if node < len(self.given) else domain)
            )
        # Stopping early only leaves domains wider than they need be.
        for edge in (*self.query.edges, *reversed(self.query.edges)):
            pairs = self._pairs(domains[edge.source], domains[edge.target])
            domains[edge.source] = frozenset(source for source, _ in pairs)
            domains[edge.target] = frozenset(target for _, target in pairs)
        return domains

    def _passing_types(self, tests: Iterable[Test]) -> set[int]:
        codes = set(self.statistics.vertices)
        for test in tests:
            named = {self.statistics.codes.get(str(text)) for text in test.operands}
            codes = {code for code in codes if (code in named) == (test.operator == ":")}
        return codes

    def _pairs(self, sources: frozenset[int], targets: frozenset[int]) -> list[Pair]:
        edges = self.statistics.edges
        if len(sources) * len(targets) < len(edges):
            return [(s, t) for s in sources for t in targets if (s, t) in edges]
        return [(s, t) for s, t in edges if s in sources and t in targets]


def _refuse_second_types(query: Query, statistics: Statistics) -> None:
    """In `{Relu, MatMul}`, an annotation that is a type of the graph is likely a slip."""
    for word, name in query.annotations.items():
        if statistics.codes.get(word) in statistics.vertices:
            raise ArgumentError(
                f"node {name!r} has the type {json.loads(word)!r} after a comma, where it tests "
                "nothing; to match either type, put `|` in place of the comma"
            )
