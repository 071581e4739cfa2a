"""A scan, with its estimates, for each pattern edge and for each node that needs its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from loom.compile.infer_types import Facts
from loom.compile.plan import EdgeScan, OperandScan, VertexScan
from loom.compile.resolve_pattern import Link, Operand, Test
from loom.compile.statistics import EdgeCounts


def edge_scans(facts: Facts) -> Iterator[EdgeScan]:
    for node, edges in enumerate(() if facts.query.is_term else facts.inputs):
        scans = sorted((_edge_scan(facts, edge) for edge in edges), key=lambda scan: scan.rows)
        if len(scans) == facts.fan_in[node] == facts.max_inputs(node) == 2:
            # The node has just two inputs. An edge's row also names the other one, as `peer`, so
            # one scan covers both edges without a join.
            rare, other = scans
            fans = {**rare.fans, other.source: other.fans[other.source], node: 1.0}
            yield EdgeScan(
                source=rare.source, target=node, peer=other.source, rows=rare.rows, fans=fans
            )
        else:
            yield from scans


def operand_scans(facts: Facts) -> Iterator[OperandScan]:
    for number, edge in enumerate(facts.query.edges):
        if isinstance(edge, Operand):
            scan = _edge_scan(facts, edge)
            fans = scan.fans | {edge.target: 2.0 if edge.slot is None else 1.0}
            yield OperandScan(number=number, rows=scan.rows, fans=fans)


def vertex_scans(facts: Facts) -> Iterator[VertexScan]:
    for node in facts.query.scanned_nodes:
        tests = [test for test in facts.query.tests[node] if not test.is_on_type]
        rows = sum(facts.statistics.vertices[code] for code in facts.domains[node])
        yield VertexScan(node=node, rows=_passing(rows, tests), fans={node: 1.0})


def _edge_scan(facts: Facts, edge: Link) -> EdgeScan:
    pairs = facts.pairs(edge.source, edge.target)
    counts = [facts.statistics.edges[pair] for pair in pairs] or [EdgeCounts(1, 1, 1)]
    rows = sum(c.rows for c in counts)
    fans = {
        edge.source: sum(c.rows * c.source_fan for c in counts) / rows,
        edge.target: sum(c.rows * c.target_fan for c in counts) / rows,
    }
    rows = _passing(rows, edge.tests)
    return EdgeScan(source=edge.source, target=edge.target, rows=rows, fans=fans)


def _passing(rows: float, tests: Iterable[Test]) -> float:
    """A guess at how many rows pass; values have no statistics."""
    for test in tests:
        if not test.fields:
            rows *= 0.25 if test.operator == ":" else 0.75
    return max(1.0, rows)
