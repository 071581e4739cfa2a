"""A `Query` and statistics to a `Plan`, by small passes that each have a file or a function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

from loom.compile.break_symmetry import Symmetry, break_symmetry
from loom.compile.choose_scans import edge_scans, operand_scans, vertex_scans
from loom.compile.infer_types import Facts
from loom.compile.order_joins import order_joins
from loom.compile.plan import EdgeScan, GivenScan, NoEdge, Plan, PlanStep, Reads, Siblings
from loom.compile.rank_siblings import rank_siblings
from loom.compile.resolve_pattern import Pair, Query
from loom.compile.rule_out_edges import rule_out_edges
from loom.compile.statistics import Statistics


@lru_cache(maxsize=1024)
def plan_match(query: Query, statistics: Statistics, deduplicate: bool) -> Plan:
    return _plan(Facts(query, statistics), deduplicate)


@lru_cache(maxsize=256)
def plan_range(
    query: Query, statistics: Statistics, deduplicate: bool, shares: tuple[float, ...]
) -> Plan:
    """For matches whose first nodes have these shares of their vertices; 0 stands for just one.

    It leaves repeated sets of vertices.
    """
    plan = _plan(Facts(query, statistics), deduplicate, shares=shares)
    return replace(plan, bounded=True, deduplicate=False)


@lru_cache(maxsize=4096)
def can_match(query: Query, statistics: Statistics) -> bool:
    """Quicker than planning."""
    return Facts(query, statistics).can_match


def plan_for_walks(query: Query, statistics: Statistics) -> Plan:
    """For walking the paths of matches whose vertices may have changed type since."""
    pairs = frozenset(statistics.edges)
    reads = Reads(pairs, pairs if query.edge_keys else frozenset())
    return Plan(query, None, via=Facts(query, statistics).via_types(), reads=reads)


def _plan(
    facts: Facts,
    deduplicate: bool,
    given_rows: float = 0,
    shares: Sequence[float] = (),
) -> Plan:
    query = facts.query
    if not facts.can_match:
        return Plan(query, None)
    symmetry = break_symmetry(query, tuple(facts.domains)) if deduplicate else Symmetry()
    siblings = tuple(
        Siblings(nodes, hub, listing)
        for nodes, hub, part in rank_siblings(query, symmetry)
        if (listing := _plan(Facts(part, facts.statistics), False)).tree
    )
    edges = list(edge_scans(facts))
    distinct = tuple(_keep_apart(facts, edges, symmetry.ordered))
    no_inputs, no_edges = rule_out_edges(facts) if query.induced else ([], [])
    scans: list[PlanStep] = [*edges, *operand_scans(facts), *vertex_scans(facts)]
    if count := len(facts.given):
        scans.append(GivenScan(count=count, rows=given_rows, fans=dict.fromkeys(range(count), 1.0)))
    scans = [_narrow_to_range(scan, shares) for scan in scans]
    tree = order_joins(scans, query.paths, _compared(query))
    excluded = (
        Facts(other.query, facts.statistics, [facts.domains[node] for node in other.outer])
        for other in query.unless
    )
    unless = tuple(_plan(other, False, given_rows=tree.rows) for other in excluded)
    others = [*unless, *(own.listing for own in siblings)]
    return Plan(
        query,
        tree,
        types=tuple(map(facts.type_filter, facts.nodes)),
        distinct=distinct,
        ordered=symmetry.ordered,
        siblings=siblings,
        no_inputs=tuple(no_inputs),
        no_edges=tuple(no_edges),
        via=facts.via_types(),
        ascending=bool(query.paths) and facts.statistics.ascending,
        unless=unless,
        deduplicate=symmetry.may_repeat and not query.roles,
        domains=tuple(facts.domains),
        reads=_list_reads(facts, edges, no_edges, [other.reads for other in others]),
    )


def _keep_apart(facts: Facts, scans: list[EdgeScan], ordered: Iterable[Pair]) -> Iterator[Pair]:
    """The nodes that could be bound to one vertex, were it not for a check."""
    apart = {*ordered, *((scan.source, scan.peer) for scan in scans)}
    if not facts.statistics.loops:
        apart.update((edge.source, edge.target) for edge in facts.query.edges)
    for first, second in sorted(combinations(facts.nodes, 2), key=lambda pair: pair[::-1]):
        if not (
            (first, second) in apart
            or (second, first) in apart
            or {first, second} <= facts.query.shared
            or first in facts.below[second]
            or second in facts.below[first]
            or facts.domains[first].isdisjoint(facts.domains[second])
        ):
            yield first, second


def _narrow_to_range(scan: PlanStep, shares: Sequence[float]) -> PlanStep:
    for node, wanted in enumerate(shares):
        if node in scan.fans:
            share = min(1.0, max(wanted, scan.fans[node] / scan.rows))
            fans = {n: fan if n == node else max(1.0, fan * share) for n, fan in scan.fans.items()}
            scan = replace(scan, rows=max(1.0, scan.rows * share), fans=fans)
    return scan


def _compared(query: Query) -> list[Pair]:
    """Each node with those whose properties its tests refer to."""
    tests = ((node, test) for node, own in enumerate(query.tests) for test in own)
    return [(node, field.node) for node, test in tests for field in test.fields]


def _list_reads(
    facts: Facts, scans: list[EdgeScan], checks: Sequence[NoEdge], others: list[Reads]
) -> Reads:
    query, every_pair = facts.query, facts.statistics.edges
    edges = {pair for scan in scans for pair in facts.pairs(scan.source, scan.target)}
    for check in checks:
        pairs = (pair for source in check.sources for pair in facts.pairs(source, check.target))
        pairs = (pair for pair in pairs if not check.is_loop or pair[0] == pair[1])
        edges.update(pair for pair in pairs if check.types is None or pair[1] in check.types)
    uses = {p for edge in query.edges if edge.tests for p in facts.pairs(edge.source, edge.target)}
    for path in query.paths:
        (uses if path.tests else edges).update(every_pair)
    types = frozenset().union(*(facts.domains[node] for node in query.scanned_nodes))
    return Reads(
        frozenset(edges).union(*(other.edges for other in others)),
        frozenset(uses).union(*(other.uses for other in others)),
        types.union(*(other.vertices for other in others)),
    )
