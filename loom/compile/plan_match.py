"""A `Query` and statistics to a `Plan`, leaving out each check that the statistics make idle."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from loom.compile.break_symmetry import Symmetry, break_symmetry
from loom.compile.follow_hops import follow_hops
from loom.compile.layout import SOURCE_INPUTS
from loom.compile.order_joins import order_joins
from loom.compile.plan import (
    EdgeScan,
    GivenScan,
    NoEdge,
    NoInput,
    Plan,
    SeedScan,
    Step,
    Types,
    VertexScan,
)
from loom.compile.resolve_pattern import Link, Pair, Query, Test, reachable
from loom.compile.statistics import EdgeCounts, Statistics

_CACHED_PLANS = 512
_FEW_TYPES = 4
_HUB_INPUTS = 64
"""Past this many inputs, a vertex's are not searched one by one for every match."""
_PAIRWISE_ANTI_JOINS = 64


@dataclass(frozen=True)
class Focus:
    """Confines one node: to the table of seeds or, with `window`, to the lowest IDs."""

    node: int
    rows: float
    window: bool = False


def plan_match(
    query: Query, statistics: Statistics, *, deduplicate: bool, focus: Focus | None = None
) -> Plan:
    """Choose the scans, their order, and the checks for injective and induced matching."""
    key = (query, deduplicate, focus)
    plan: Plan | None = statistics.plans.get(key)
    if plan is None:
        if len(statistics.plans) >= _CACHED_PLANS:
            statistics.plans.clear()
        plan = statistics.plans[key] = _Planner(query, statistics).plan(deduplicate, focus)
    return plan


def plan_without_types(query: Query, statistics: Statistics) -> Plan:
    """For the delta of matches whose vertices may have changed type since they were found."""
    via = _Planner(query, statistics).via_types()
    return Plan(query, None, types=(None,) * len(query.names), via=via)


class _Planner:
    def __init__(
        self, query: Query, statistics: Statistics, given: Sequence[frozenset[int]] = ()
    ) -> None:
        """For an `unless` pattern, `given` has the types of the nodes that it shares."""
        self.query, self.statistics, self.given = query, statistics, given
        self.nodes = range(len(query.names))
        self.adjacent = {(edge.source, edge.target) for edge in query.edges}
        self.inputs: list[list[Link]] = [[] for _ in self.nodes]
        outputs: list[list[int]] = [[] for _ in self.nodes]
        for edge in query.edges:
            self.inputs[edge.target].append(edge)
            outputs[edge.source].append(edge.target)
        self.fan_in = [self._fewest_vertices([e.source for e in edges]) for edges in self.inputs]
        self.fan_out = list(map(self._fewest_vertices, outputs))
        # Where IDs ascend along edges, so do they along the pattern's paths.
        self.joined = self.adjacent | {(path.source, path.target) for path in query.paths}
        self.below = reachable(len(self.nodes), self.joined if statistics.ascending else ())
        self.domains = self._infer_types()
        self.with_spare_outputs = [
            {code for code in domain if statistics.max_outputs.get(code, 0) > fan_out}
            for domain, fan_out in zip(self.domains, self.fan_out, strict=True)
        ]

    def plan(self, deduplicate: bool, focus: Focus | None, given_rows: float = 0) -> Plan:
        cyclic = any(node in self.below[node] for node in self.nodes)
        if not self.nodes or not all(self.domains) or cyclic:
            return Plan(self.query, None)
        symmetry = Symmetry((), may_repeat=False)
        if deduplicate:
            symmetry = break_symmetry(self.query, tuple(self.domains))
        edge_scans = list(self._edge_scans())
        siblings = {(scan.source, scan.peer) for scan in edge_scans}
        strays = self._strays() if self.query.induced else {}
        if hops := self.statistics.hops:
            edge_scans = follow_hops(edge_scans, hops, self._clear_hops, cross_forks=focus is None)
            edge_scans = _with_inputs(edge_scans, {n for n in strays if not self.inputs[n]})
        scans: list[Step] = [*edge_scans, *self._vertex_scans()]
        no_inputs, no_edges = self._induced_checks(strays, edge_scans)
        if count := len(self.given):
            fans = dict.fromkeys(range(count), 1.0)
            scans.append(GivenScan(count=count, rows=given_rows, fans=fans))
        tree = order_joins(self._focused(scans, focus) if focus else scans, self.query.paths)
        planners = [
            _Planner(other.query, self.statistics, [self.domains[node] for node in other.outer])
            for other in self.query.unless
        ]
        unless = tuple(planner.plan(False, None, tree.rows) for planner in planners)
        targets = [scan.edges[hop].target for scan in edge_scans for hop in (0, scan.fork)]
        read = [*map(self._type_filter, targets), *(check.types for check in no_edges)]
        return Plan(
            self.query,
            tree,
            via=self.via_types(),
            unless=unless,
            target_types=None if self.query.paths else _any_of(read, unless),
            types=tuple(map(self._type_filter, self.nodes)),
            distinct=tuple(self._could_coincide({*symmetry.ordered, *siblings, *self.adjacent})),
            ordered=symmetry.ordered,
            no_inputs=tuple(no_inputs),
            no_edges=tuple(no_edges),
            deduplicate=symmetry.may_repeat,
            focused=focus is not None,
            windowed=bool(focus and focus.window),
        )

    def via_types(self) -> tuple[Types, ...]:
        paths = self.query.paths
        return tuple(tuple(sorted(self._passing_types(p.via))) if p.via else None for p in paths)

    def _fewest_vertices(self, nodes: list[int]) -> int:
        own = sum(node not in self.query.shared for node in nodes)
        return own + (own < len(nodes))

    def _infer_types(self) -> list[frozenset[int]]:
        """The types that each node can have, given its tests and its neighbours' types."""
        statistics = self.statistics
        domains = []
        for node in self.nodes:
            domain = {
                code
                for code in self._passing_types(self.query.tests[node])
                if statistics.max_inputs.get(code, 0) >= self.fan_in[node]
                and statistics.max_outputs.get(code, 0) >= self.fan_out[node]
            }
            domains.append(
                frozenset(domain & self.given[node] if node < len(self.given) else domain)
            )
        # Stopping early only leaves domains wider than they need be.
        for edge in (*self.query.edges, *reversed(self.query.edges)):
            sources, targets = domains[edge.source], domains[edge.target]
            pairs = self._pairs(sources, targets)
            domains[edge.source] = frozenset(source for source, _ in pairs)
            domains[edge.target] = frozenset(target for _, target in pairs)
        return domains

    def _passing_types(self, tests: Iterable[Test]) -> set[int]:
        codes = set(self.statistics.vertices)
        for test in tests:
            if test.is_on_type:
                named = {self.statistics.codes.get(str(text)) for text in test.operands}
                codes = {code for code in codes if (code in named) == (test.operator == ":")}
        return codes

    def _type_filter(self, node: int) -> Types:
        """Types that are only inferred need no test, but a few of them prune a scan well."""
        domain = self.domains[node]
        declared = any(test.is_on_type for test in self.query.tests[node])
        prunes = len(domain) <= min(_FEW_TYPES, len(self.statistics.vertices) // 2)
        return tuple(sorted(domain)) if declared or prunes else None

    def _pairs(self, sources: frozenset[int], targets: frozenset[int]) -> list[Pair]:
        edges = self.statistics.edges
        if len(sources) * len(targets) < len(edges):
            return [(s, t) for s in sources for t in targets if (s, t) in edges]
        return [(s, t) for s, t in edges if s in sources and t in targets]

    def _max_inputs(self, node: int) -> int:
        return max(self.statistics.max_inputs.get(code, 0) for code in self.domains[node])

    def _counts(self, edge: Link) -> EdgeCounts:
        pairs = self._pairs(self.domains[edge.source], self.domains[edge.target])
        counts = [self.statistics.edges[pair] for pair in pairs] or [EdgeCounts(1, 1, 1)]
        rows = sum(c.rows for c in counts)
        return EdgeCounts(
            rows,
            sum(c.rows * c.source_fan for c in counts) / rows,
            sum(c.rows * c.target_fan for c in counts) / rows,
        )

    def _clear_hops(self, source: int, target: int) -> int:
        pairs = self._pairs(self.domains[source], self.domains[target])
        return min((self.statistics.clear_hops.get(pair, 0) for pair in pairs), default=0)

    def _edge_scans(self) -> Iterator[EdgeScan]:
        for node, edges in enumerate(self.inputs):
            scans = sorted(map(self._edge_scan, edges), key=lambda scan: scan.rows)
            if len(scans) == self.fan_in[node] == self._max_inputs(node) == 2:
                # The row of one input names the other, which saves a join.
                rare, other = scans
                fans = {**rare.fans, other.source: other.fans[other.source], node: 1.0}
                yield EdgeScan(
                    source=rare.source, target=node, peer=other.source, rows=rare.rows, fans=fans
                )
            else:
                yield from scans

    def _vertex_scans(self) -> Iterator[VertexScan]:
        for node in self.query.scanned_nodes:
            tests = [test for test in self.query.tests[node] if not test.is_on_type]
            rows = sum(self.statistics.vertices[code] for code in self.domains[node])
            yield VertexScan(node=node, rows=_passing(rows, tests), fans={node: 1.0})

    def _edge_scan(self, edge: Link) -> EdgeScan:
        counts = self._counts(edge)
        return EdgeScan(
            source=edge.source,
            target=edge.target,
            rows=_passing(counts.rows, list(edge.tests)),
            fans={edge.source: counts.source_fan, edge.target: counts.target_fan},
        )

    def _focused(self, scans: list[Step], focus: Focus) -> list[Step]:
        if not focus.window:
            return [*scans, SeedScan(node=focus.node, rows=focus.rows, fans={focus.node: 1.0})]
        share = min(1.0, focus.rows / sum(self.statistics.vertices.values()))
        return [
            replace(scan, rows=max(1.0, scan.rows * share)) if focus.node in scan.fans else scan
            for scan in scans
        ]

    def _could_coincide(self, apart: set[tuple[int, int | None]]) -> Iterator[Pair]:
        for second in self.nodes:
            for first in range(second):
                if not (
                    (first, second) in apart
                    or (second, first) in apart
                    or {first, second} <= self.query.shared
                    or first in self.below[second]
                    or second in self.below[first]
                    or self.domains[first].isdisjoint(self.domains[second])
                ):
                    yield first, second

    def _strays(self) -> dict[int, tuple[int, ...]]:
        """By target, the sources of edges that the pattern lacks. Both ends need a spare port."""
        return {
            target: sources
            for target, edges in enumerate(self.inputs)
            if (sources := self._stray_sources(target, self._types_beyond(target, len(edges))))
        }

    def _induced_checks(
        self, strays: dict[int, tuple[int, ...]], scans: list[EdgeScan]
    ) -> tuple[list[NoInput], list[NoEdge]]:
        """Rule those edges out: from the row if it names up to two inputs, or else by a join."""
        no_inputs: list[NoInput] = []
        no_edges: list[NoEdge] = []
        leading = {scan.source for scan in scans if scan.with_inputs}
        for target, sources in strays.items():
            fan_in, most = len(self.inputs[target]), self._max_inputs(target)
            if fan_in == 1 or target in leading:
                columns = ("peer",) if fan_in else SOURCE_INPUTS[:most]
                no_inputs += [NoInput(sources, target, column) for column in columns]
                fan_in = 2
            types = self._types_beyond(target, fan_in)
            if not (sources := self._stray_sources(target, types)):
                continue
            few = tuple(sorted(types)) if len(types) <= _FEW_TYPES else self._type_filter(target)
            if most > _HUB_INPUTS and len(no_edges) + len(sources) <= _PAIRWISE_ANTI_JOINS:
                no_edges += [NoEdge((source,), target, fan_in, few) for source in sources]
            else:
                no_edges.append(NoEdge(sources, target, fan_in, few))
        return no_inputs, no_edges

    def _types_beyond(self, node: int, inputs: int) -> set[int]:
        """Those of the node's types that can have more than so many inputs."""
        most = self.statistics.max_inputs
        return {code for code in self.domains[node] if most.get(code, 0) > inputs}

    def _stray_sources(self, target: int, types: set[int]) -> tuple[int, ...]:
        feeding = {s for s, t in self.statistics.edges if t in types} if types else set()
        return tuple(
            source
            for source in (self.nodes if feeding else ())
            if source != target
            and (source, target) not in self.joined
            and source not in self.below[target]
            and not feeding.isdisjoint(self.with_spare_outputs[source])
        )


def _with_inputs(scans: list[EdgeScan], wanted: set[int]) -> list[EdgeScan]:
    """Let each wanted node be the source of a scan that reads its inputs, where one can be."""
    marked = []
    for scan in scans:
        if (node := next((n for n in scan.sources if n in wanted), None)) is not None:
            wanted.remove(node)
            scan = replace(scan.starting_at(node), with_inputs=True)
        marked.append(scan)
    return marked


def _any_of(types: list[Types], others: Sequence[Plan]) -> frozenset[int] | None:
    groups = [*types, *(other.target_types for other in others)]
    return None if None in groups else frozenset(code for group in groups for code in group or ())


def _passing(rows: float, tests: list[Test]) -> float:
    """A guess at how many rows pass; values have no statistics."""
    for test in tests:
        if not test.fields:
            rows *= 0.25 if test.operator == ":" else 0.75
    return max(1.0, rows)
