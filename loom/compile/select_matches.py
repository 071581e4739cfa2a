"""A `Plan` to the SELECT that gives its matches, with columns `n0`, `n1`, ... for the nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator
from functools import partial
from itertools import pairwise

from sqlglot import exp

from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.layout import Layout
from loom.compile.plan import (
    EdgeScan,
    GivenScan,
    Join,
    NoInput,
    OperandScan,
    Plan,
    PlanStep,
    Siblings,
    VertexScan,
    Walk,
)
from loom.compile.resolve_pattern import Pair, Test
from loom.compile.scans import GRAPH, FromClause, has_type
from loom.compile.select_scans import Scans, same_if
from loom.compile.select_tests import (
    may_fail,
    node_condition,
    node_failure,
    raising,
)
from loom.compile.syntax import Sql, column, compare, integer, join, none_of, select, subquery
from loom.compile.walk_between import Ends, Maps, add_map, walk_between, with_places
from loom.compile.walk_paths import walk


def node_columns(count: int) -> list[str]:
    return [f"n{node}" for node in range(count)]


def select_matches(
    plan: Plan, layout: Layout, limit: int = 0, *, sort: bool = True, maps: Maps | None = None
) -> Sql:
    """The query for a plan's matches.

    Given `maps`, the query may read path maps, which are added there for the caller to supply.
    Without `maps`, it needs no such tables.
    """
    columns = [GRAPH] * layout.many_graphs + node_columns(plan.query.width)
    if plan.tree is None:
        nulls = {name: syntax.cast(exp.Null(), "BIGINT") for name in columns or ["n0"]}
        return select(nulls, where=[exp.false()])
    query = _Builder(plan, layout, maps).select(plan.tree)
    if plan.deduplicate:
        vertex_set = layout.sorted_list([column(name) for name in columns if name != GRAPH])
        rank = syntax.row_number(columns, [column(GRAPH)] * layout.many_graphs + [vertex_set])
        ranked = select({**{n: column(n) for n in columns}, "nth": rank}, subquery(query, "every"))
        first = compare(column("nth"), "=", integer(1))
        query = select(columns, subquery(ranked, "ranked"), where=[first])
    if sort or limit:
        query.set("order", exp.Order(expressions=[integer(i + 1) for i in range(len(columns))]))
    if limit:
        query.set("limit", exp.Limit(expression=integer(limit)))
    return query


def select_step(plan: Plan, step: PlanStep, layout: Layout, maps: Maps) -> Sql:
    """The rows that one step of the plan yields, unsorted. For the last, they are matches."""
    builder = _Builder(plan, layout, maps)
    return builder.select(step) if step is plan.tree else builder.select_part(step)


class _Builder:
    """Builds the joins, and puts each check at the first one that has all its columns."""

    def __init__(
        self, plan: Plan, layout: Layout, maps: Maps | None, tables: dict[str, Sql] | None = None
    ) -> None:
        self.plan, self.query, self.layout = plan, plan.query, layout
        self.tables = {} if tables is None else tables
        """The query's common table expressions, which an `unless` pattern adds to."""
        self.scans = Scans(plan, layout)
        self.maps, self.given = maps, ""
        self.distinct, self.ordered = list(plan.distinct), list(plan.ordered)
        self.unranked = {node: own for own in plan.siblings for node in own.nodes}
        self.waiting: list[tuple[set[Hashable], Callable[[FromClause], Sql]]] = []
        for check in plan.no_inputs:
            needs: set[Hashable] = {("peer", check.target), *check.sources}
            self.waiting.append((needs, partial(_no_input, check)))
        for facet, sign, pairs in (
            ("slot", "<>", self.query.swaps),
            ("output", "=", [pair for links in self.query.carriers for pair in pairwise(links)]),
        ):
            for one, other in (((facet, a), (facet, b)) for a, b in pairs):
                self.waiting.append(({one, other}, partial(_compared, sign, one, other)))
        for node, tests in enumerate(self.query.tests):
            for test in tests:
                if test.fields:
                    needs = {("text", f.node, f.key) for f in test.fields}
                    needs.add(("text", node, test.subject))
                    self.waiting.append((needs, partial(self._cross_test, node, test)))

    def select(self, tree: PlanStep) -> Sql:
        rows = self._matches(tree)
        if any(other.tree for other in self.plan.unless):
            rows = self._without_excluded(rows)
        return syntax.with_tables(rows, self.tables, recursive=self.query.has_paths)

    def select_part(self, step: PlanStep) -> Sql:
        rows = self._project(self._part(step), step)
        return syntax.with_tables(rows, self.tables, recursive=self.query.has_paths)

    def _matches(self, tree: PlanStep) -> exp.Select:
        """A match for which a test is undecided raises."""
        part = self._candidates(tree)
        rows = self._project(part, tree)
        failure = formula.first(*self._failures(part))
        return rows if failure is None else raising(rows, failure, self.layout)

    def _failures(self, part: FromClause) -> Iterator[formula.Maybe]:
        for node, (name, tests) in enumerate(zip(self.query.names, self.query.tests, strict=True)):
            if ("failure", node) in part.columns:
                yield formula.column(".".join(part.columns["failure", node]))
            for test in tests:
                if test.fields and may_fail(test):
                    subject = part.value(node, test.subject)
                    yield node_failure(name, test, subject, self.layout, part.field)

    def _candidates(self, tree: PlanStep) -> FromClause:
        part = self._part(tree)
        for edge in self.query.edges:
            if any(test.fields for test in edge.tests):
                self.scans.require_values(part, edge)
        for check in self.plan.no_edges:
            stray, on = self.scans.stray_edges(part, check)
            part.joins.append(join(stray.source, on, "ANTI"))
        return part

    def _without_excluded(self, rows: Sql) -> exp.Select:
        """Each `unless` pattern starts from the vertices that it shares with the matches."""
        nodes, graph = range(len(self.query.names)), [GRAPH] * self.layout.many_graphs
        found = self._table("found", rows)
        names: dict[Hashable, str] = {node: f"n{node}" for node in nodes}
        part = self.scans.named(
            "f", select(graph + node_columns(len(nodes)), syntax.table(found)), names
        )
        for (query, outer), plan in zip(
            ((other.query, other.outer) for other in self.query.unless),
            self.plan.unless,
            strict=True,
        ):
            if plan.tree is None:
                continue
            builder = _Builder(plan, self.layout, self.maps, self.tables)
            if outer:
                shared = {GRAPH: column(GRAPH)} if graph else {}
                shared |= {f"n{node}": column(f"n{same}") for node, same in enumerate(outer)}
                builder.given = self._table(
                    "given", select(shared, syntax.table(found), distinct=exp.Distinct())
                )
            fresh = [("new", node) for node in range(len(outer), len(query.names))]
            columns = dict(zip([*outer, *fresh], node_columns(len(query.names)), strict=True))
            excluded = self.scans.named("u", builder._matches(plan.tree), columns)
            others = [node for node in nodes if node not in outer]
            apart = [none_of(excluded[new], [part[n] for n in others]) for new in fresh if others]
            part.joins.append(join(excluded.source, part.meets(excluded) + apart, "ANTI"))
        columns_out = {GRAPH: part[GRAPH]} if graph else {}
        return select(columns_out | {f"n{n}": part[n] for n in nodes}, part.source, part.joins)

    def _walk(self, step: Walk) -> FromClause:
        base, path = self._part(step.base), step.path
        start, end = (path.source, path.target) if step.forward else (path.target, path.source)
        names = {thing: f"c{i}" for i, thing in enumerate(base.columns) if thing != GRAPH}
        columns = {names.get(thing, GRAPH): base[thing] for thing in base.columns}
        stage = self._table(
            "stage", select(columns, base.source, base.joins, self._ready_checks(base))
        )
        name, via = f"walk{len(self.tables)}", self.plan.via[self.query.paths.index(path)]
        if end in names and self.maps is not None:
            ends = Ends(stage, names[path.source], names[path.target])
            map_name = add_map(self.maps, path, via, self.layout)
            rows = self._connected(ends, list(columns), map_name, step.forward)
            return self.scans.named("b", rows, names)
        goal = names.get(end) if self.plan.ascending else None
        self.tables[name] = walk(
            name, (stage, names[start]), path, via, self.layout, forward=step.forward, goal=goal
        )
        part = self.scans.named("b", select(list(columns), syntax.table(stage)), names)
        rows = select(
            [GRAPH] * self.layout.many_graphs + ["start", "reached"],
            syntax.table(name),
            where=has_type("reached_type", self.plan.types[end])
            + same_if(start == end, "start", "reached"),
        )
        reached = self.scans.named("w", rows, {start: "start", end: "reached"})
        on = part.meets(reached)
        part.columns = reached.columns | part.columns
        part.joins.append(join(reached.source, on + self._ready_checks(part)))
        return part

    def _connected(self, ends: Ends, columns: list[str], map_name: str, forward: bool) -> Sql:
        """The rows in which a path leads from the one end to the other."""
        placed = self._table("placed", with_places(ends, columns, map_name, self.layout))
        name = f"walk{len(self.tables)}"
        self.tables[name] = walk_between(name, placed, map_name, forward=forward)
        keys = ("start", "reached") if forward else ("reached", "start")
        sides = zip(("leaves", "enters"), keys, strict=True)
        on = [compare(column(side), "=", column(key)) for side, key in sides]
        return select(columns, syntax.table(placed), [join(syntax.table(name), on, "SEMI")])

    def _table(self, prefix: str, rows: Sql) -> str:
        name = f"{prefix}{len(self.tables)}"
        self.tables[name] = rows
        return name

    def _project(self, part: FromClause, step: PlanStep) -> exp.Select:
        columns = {GRAPH: part[GRAPH]} if self.layout.many_graphs else {}
        columns |= {f"n{node}": part[node] for node in sorted(step.fans)}
        if step is self.plan.tree:
            extras = [("output", links[0]) for links in self.query.carriers]
            extras += [("slot", first) for first, _ in self.query.swaps]
            columns |= {f"n{i}": part[thing] for i, thing in enumerate(extras, len(step.fans))}
        return select(columns, part.source, part.joins, self._ready_checks(part))

    def _part(self, step: PlanStep) -> FromClause:
        spine = []
        while isinstance(step, Join):
            spine.append(step)
            step = step.probe
        part = self._leaf(step)
        for node in step.fans if self.unranked else ():
            if node in self.unranked and self.unranked[node].hub in (None, *step.fans):
                self._require_room(part, node, self.unranked.pop(node))
        for stage in reversed(spine):
            build = self._part(stage.build)
            keys = part.meets(build)
            part.columns = build.columns | part.columns
            part.joins.append(join(build.as_source(), keys + self._ready_checks(part)))
        return part

    def _require_room(self, part: FromClause, node: int, siblings: Siblings) -> None:
        """Keep the rows in which the list has enough vertices before the node's, and after it."""
        name, graph = f"ranks{siblings.nodes[0]}", [GRAPH] * self.layout.many_graphs
        provided: dict[Hashable, str] = {node: "n0"}
        provided |= {} if siblings.hub is None else {siblings.hub: "n1"}
        keys = [*graph, *provided.values()]
        if name not in self.tables:
            assert siblings.listing.tree
            builder, tree = _Builder(siblings.listing, self.layout, None), siblings.listing.tree
            rows = builder._project(builder._candidates(tree), tree)
            listed = select(keys, subquery(rows, "found"), distinct=exp.Distinct())
            group = [key for key in keys if key != "n0"]
            size = exp.Window(this=exp.Count(this=exp.Star()), partition_by=[*map(column, group)])
            ranks = {"place": syntax.row_number(["n0"], [*map(column, group)]), "size": size}
            self.tables[name] = select(
                {k: column(k) for k in keys} | ranks, subquery(listed, "own")
            )
        before = siblings.nodes.index(node)
        last = syntax.plus(column("place"), integer(len(siblings.nodes) - before - 1))
        fits = [compare(column("place"), ">", integer(before)), compare(last, "<=", column("size"))]
        room = self.scans.named("r", select(keys, syntax.table(name), where=fits), provided)
        part.joins.append(join(room.source, part.meets(room), "SEMI"))

    def _leaf(self, step: PlanStep) -> FromClause:
        if isinstance(step, EdgeScan):
            return self.scans.edge(step)
        if isinstance(step, OperandScan):
            return self.scans.operand(step.number)
        if isinstance(step, VertexScan):
            return self.scans.vertex(step.node)
        if isinstance(step, Walk):
            return self._walk(step)
        assert isinstance(step, GivenScan)
        names = node_columns(step.count)
        rows = select([GRAPH] * self.layout.many_graphs + names, syntax.table(self.given))
        return self.scans.named("g", rows, dict(enumerate(names)))

    def _ready_checks(self, part: FromClause) -> list[Sql]:
        bound = part.columns.keys()
        others = defaultdict(list)
        for first, second in self.distinct:
            if first in bound and second in bound:
                others[second].append(part[first])
        checks = [none_of(part[node], columns) for node, columns in others.items()]
        ready = [(a, b) for a, b in self.ordered if a in bound and b in bound]
        checks += [compare(part[a], "<", part[b]) for a, b in self._unimplied(ready, bound)]
        checks += [check(part) for needs, check in self.waiting if needs <= bound]
        self.distinct = [(a, b) for a, b in self.distinct if a not in bound or b not in bound]
        self.ordered = [(a, b) for a, b in self.ordered if a not in bound or b not in bound]
        self.waiting = [item for item in self.waiting if not item[0] <= bound]
        return checks

    def _unimplied(self, pairs: list[Pair], bound: Container[Hashable]) -> Iterator[Pair]:
        """Leave out `a < b` where `a < n` and `n < b` imply it, for a node `n` that is bound."""
        known = self.plan.ordered_set
        for a, b in pairs:
            if not any(n in bound and (a, n) in known and (n, b) in known for n in range(a + 1, b)):
                yield a, b

    def _cross_test(self, node: int, test: Test, part: FromClause) -> Sql:
        return node_condition(test, part.value(node, test.subject), self.layout, part.field)


def _compared(sign: str, first: Hashable, second: Hashable, part: FromClause) -> Sql:
    return compare(part[first], sign, part[second])


def _no_input(check: NoInput, part: FromClause) -> Sql:
    return none_of(part["peer", check.target], [part[source] for source in check.sources])
