"""The scans of a `Plan`, each with the tests that need no other table."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.layout import Layout, Relation, Value
from loom.compile.plan import (
    EdgeScan,
    NoEdge,
    Plan,
)
from loom.compile.resolve_pattern import Link, Operand, Subject
from loom.compile.scans import GRAPH, FromClause, has_type, in_range, scan, use_counts
from loom.compile.select_edges import select_edges
from loom.compile.select_tests import (
    as_sql,
    edge_condition,
    for_many_tests,
    may_fail,
    node_condition,
    node_failure,
)
from loom.compile.syntax import Sql, column, compare, integer, join


class Scans:
    """Gives each scan of one SELECT an alias of its own."""

    def __init__(self, plan: Plan, layout: Layout) -> None:
        self.plan, self.query, self.layout = plan, plan.query, layout
        self.links = {(edge.source, edge.target): edge for edge in self.query.edges}
        self.aliases = 0

    def edge(self, step: EdgeScan) -> FromClause:
        part = self.named("e", *select_edges(step, self.plan, self.layout))
        for link in (self.links[source, step.target] for source in step.sources):
            if link.tests and not any(test.fields for test in link.tests):
                self.require_values(part, link)
        return part

    def operand(self, number: int) -> FromClause:
        link = self.query.edges[number]
        assert isinstance(link, Operand)
        conditions = same_if(link.source == link.target, "src", "dst")
        conditions += self._end_types(link.source, link.target)
        place = "from_end" if link.slot and link.slot < 0 else "slot"
        for name, sign, value in (
            (place, "=", link.slot),
            ("slot", "<", 2 if link.slot is None else None),
            ("from_end", "<", -link.before_last or None),
            ("fan_in", "=", link.count),
            ("output", "=", link.output),
        ):
            conditions += [] if value is None else [compare(column(name), sign, integer(value))]
        provided: dict[Hashable, str] = {link.source: "src", link.target: "dst"}
        provided |= {("slot", number): "slot", ("output", number): "output"}
        columns = {name: column(name) for name in provided.values()}
        return self.named("o", scan(self.layout, "operand", columns, conditions), provided)

    def vertex(self, node: int) -> FromClause:
        tests = [test for test in self.query.tests[node] if not test.is_on_type]
        conditions = has_type("type", self.plan.types[node])
        conditions += in_range(self.plan, self.layout, node, "id")
        conditions += [
            node_condition(test, self._value("vertex", test.subject), self.layout)
            for test in tests
            if not test.fields
        ]
        subjects: list[Subject] = [field.key for field in self.query.fields if field.node == node]
        subjects += [test.subject for test in tests if test.fields]
        columns, provided = self._value_columns("vertex", node, subjects)
        name, value = self.query.names[node], partial(self._value, "vertex")
        failures = [
            node_failure(name, test, value(test.subject), self.layout)
            for test in tests
            if may_fail(test) and not test.fields
        ]
        if failures:
            columns["failure"] = as_sql(formula.first(*failures), self.layout)
            provided["failure", node] = "failure"
        rows = scan(self.layout, "vertex", {"id": column("id"), **columns}, conditions)
        for degree in () if self.layout.counts_uses else dict.fromkeys(t.subject for t in tests):
            if degree in ("operands", "uses"):
                rows.append("joins", use_counts(self.layout, degree))
        return self.named("v", rows, {node: "id", **provided})

    def require_values(self, part: FromClause, edge: Link) -> None:
        """Keep the rows where the edge, or one of its parallel edges, passes all its tests."""
        crossing = [test for test in edge.tests if test.fields]
        conditions = same_if(edge.source == edge.target, "src", "dst")
        conditions += self._end_types(edge.source, edge.target) + [
            edge_condition(test, self._value("edge_use", test.subject), self.layout)
            for test in edge.tests
            if not test.fields
        ]
        columns, provided = self._value_columns("edge_use", -1, [t.subject for t in crossing])
        columns |= {"src": column("src"), "dst": column("dst")}
        rows = scan(self.layout, "edge_use", columns, conditions)
        values = self.named("p", rows, {edge.source: "src", edge.target: "dst", **provided})
        on = part.meets(values)
        for test in crossing:
            on.append(edge_condition(test, values.value(-1, test.subject), self.layout, part.field))
        part.joins.append(join(values.source, on, "SEMI"))

    def stray_edges(self, part: FromClause, check: NoEdge) -> tuple[FromClause, list[Sql]]:
        """The edges that could break "induced", and the conditions on which one does."""
        types = [self.plan.types[source] for source in check.sources]
        codes = None if None in types else tuple(sorted({c for t in types for c in t or ()}))
        conditions = has_type("dst_type", check.types)
        conditions += same_if(check.is_loop, "src", "dst") or has_type("src_type", codes)
        conditions.append(compare(column("fan_in"), ">", integer(check.fan_in)))
        rows = scan(self.layout, "edge", {"src": column("src"), "dst": column("dst")}, conditions)
        stray = self.named("x", rows, {"target": "dst", "source": "src"})
        target = part[check.target]
        if check.types and ("type", check.target) in part.columns:  # a NULL key is not even hashed
            codes_of_target = list(map(integer, check.types))
            target = syntax.when(syntax.one_of(part["type", check.target], codes_of_target), target)
        on = [compare(target, "=", stray["target"]), *part.meets(stray)]
        on.append(syntax.one_of(stray["source"], [part[source] for source in check.sources]))
        return stray, on

    def _value(self, relation: Relation, subject: Subject) -> Value:
        if isinstance(subject, tuple):
            return self.layout.value(relation, subject)
        count: formula.Maybe = formula.column(f"fan_{subject}")
        if subject in ("operands", "uses") and not self.layout.counts_uses:
            count = formula.first(count, formula.literal(0))
        return Value(formula.op("text", count), count)

    def _value_columns(
        self, relation: Relation, node: int, subjects: list[Subject]
    ) -> tuple[dict[str, Sql], dict[Hashable, str]]:
        columns: dict[str, Sql] = {}
        provided: dict[Hashable, str] = {}
        for position, subject in enumerate(dict.fromkeys(subjects)):
            own = for_many_tests(self._value(relation, subject))
            for facet, value in own._asdict().items():
                columns[f"{facet}{position}"] = as_sql(value, self.layout)
                provided[facet, node, subject] = f"{facet}{position}"
        return columns, provided

    def _end_types(self, source: int, target: int) -> list[Sql]:
        types = self.plan.types
        return has_type("src_type", types[source]) + has_type("dst_type", types[target])

    def named(self, prefix: str, rows: Sql, provided: dict[Hashable, str]) -> FromClause:
        alias = f"{prefix}{self.aliases}"
        self.aliases += 1
        if self.layout.many_graphs:
            provided = {**provided, GRAPH: GRAPH}
        return FromClause.of(alias, rows, provided)


def same_if(condition: bool, first: str, second: str) -> list[Sql]:
    """If `condition` holds, a test that the columns are equal, as a self-loop's ends must be."""
    return [compare(column(first), "=", column(second))] if condition else []
