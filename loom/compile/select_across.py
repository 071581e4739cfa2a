"""A `match` over many graphs as one query, with its terms, conditions and `unless` patterns.

It gives the rows that the engine's searches give for each graph alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations, count
from typing import Any, NamedTuple

from loom.compile.bound_rows import FIRST, BoundRows, Operands
from loom.compile.plan_match import can_match, plan_match
from loom.compile.read_in_sql import Reading
from loom.compile.resolve_pattern import Query
from loom.compile.resolve_term import Component, Variant
from loom.compile.rule import Body, Strictness, lower_body
from loom.compile.scans import has_type, scan
from loom.compile.select_matches import select_matches
from loom.compile.statistics import Statistics
from loom.compile.syntax import Sql, column
from loom.errors import ArgumentError
from loom.language.expression import DERIVED_KEYS, Parameter
from loom.language.read_options import Select
from loom.language.selection import Condition
from loom.values import canonical

_ABSENT = "-1"


class Namespace(NamedTuple):
    """A vertex of one of these types is another maker's if it has a text under the key."""

    key: str
    types: frozenset[str]


class Setting(NamedTuple):
    """What the caller and the graphs' dialect add to a query."""

    params: Mapping[str, Any]
    namespace: Namespace | None = None


class Across:
    """A checked request. `plain` is its query if the planner alone can answer it."""

    def __init__(
        self, select: Any, where: Any, unless: Any, params: Mapping[str, Any] | None, induced: bool
    ) -> None:
        if callable(where):
            raise ArgumentError(
                "cannot use where: Python callbacks cannot run in a query over many graphs; "
                'give the condition as text, such as "len(a.shape) == 2"'
            )
        self.params = params or {}
        self.main = main = lower_body(select, where, unless, params, (), Strictness(induced))
        self.names = [*main.names, *main.starred] or ["_root"] * main.binds_values
        is_plain = not (main.binds_values or main.where or main.unless)
        self.plain: Query | None = main.query if is_plain else None
        tests = [test for body in (main, *main.unless) for test in body.conditions]
        inputs = (input for test in tests for input in test.inputs)
        self.wanted = {input.name for input in inputs if isinstance(input, Parameter)}
        """The parameters that its expressions use."""
        for test in tests:
            for key in {read.key[0] for read in test.reads if read.key} & {*DERIVED_KEYS}:
                raise ArgumentError(f"a query over many graphs cannot read {key}")

    def compiled(
        self, reading: Reading, statistics: Statistics, setting: Setting, *, deduplicate: bool
    ) -> tuple[dict[str, Sql], str, list[str]]:
        """The planned queries by name, the query that reads them, and the columns to sort it by.

        It has the columns `graph`, and `n0`, `n1`, ... for the names.
        """
        for name in sorted(self.wanted.difference(setting.params)):
            raise ArgumentError(f"an expression uses ${name}, but params has no {name!r}")
        builder, main = _Builder(reading, statistics, setting), self.main
        if deduplicate and not main.binds_values:
            main = self._with_roles()
        found, ranks = builder.ways(main)
        for other in main.unless:
            names, on_outputs = main.agreement(other)
            shared = [(main.names.index(name), other.names.index(name)) for name in names]
            facets = "vo" if on_outputs else "v"
            on = "".join(f" AND a.{f}{i} = b.{f}{j}" for i, j in shared for f in facets)
            vetoes, _ = builder.ways(other)
            found = f"SELECT a.* FROM ({found}) a ANTI JOIN ({vetoes}) b ON a.graph = b.graph{on}"
        numbers = range(len(main.roots))
        order = [f"root_{facet}{i}" for i in numbers for facet in "vo"]
        if main.binds_values:
            found = _first_of_each(found, order, ranks, "nth_way")
        if deduplicate and len(main.roots) > 1:
            text, sort = (reading.spellings.operations[name].format for name in ("text", "sort"))
            values = (f"{text(f'root_v{i}')} || ':' || {text(f'root_o{i}')}" for i in numbers)
            as_set = sort(reading.words["list"].format(", ".join(values)))
            found = _first_of_each(found, [as_set], order, "nth_order")
        shown = [f"nullif(v{i}, {_ABSENT})" for i in range(len(main.names))]
        shown += [f"list{i}" for i in range(len(main.starred))]
        columns = [f"{text} AS n{i}" for i, text in enumerate(shown or order[:1])]
        final = f"SELECT {', '.join(['graph', *columns, *order])} FROM ({found}) r"
        return builder.tables, final, ["graph", *order]

    def _with_roles(self) -> Body:
        """The main pattern, in which nodes that no filter reads may be put in order."""
        main = self.main
        read = {name for test in main.where for name in test.names}
        read.update(name for other in main.unless for name in other.names)
        nodes = [node for node, name in enumerate(main.names) if name in read]
        return main.with_query(main.query.read_by_filter(nodes))


def select_every_way(
    pattern: Select, setting: Setting, reading: Reading, statistics: Statistics
) -> str:
    """A plain join, neither injective nor induced: `graph`, and `n0`, `n1`, ... for the names."""
    loose = Strictness(induced=False, shared=frozenset(pattern.names))
    side = lower_body(pattern, params=setting.params, strictness=loose)
    builder = _Builder(reading, statistics, setting)
    found, _ = builder.ways(side)
    common = ", ".join(f"{name} AS ({reading.text(tree)})" for name, tree in builder.tables.items())
    columns = "".join(f", nullif(v{i}, {_ABSENT}) AS n{i}" for i in range(len(side.names)))
    rows = f"SELECT {'DISTINCT ' * side.binds_values}graph{columns} FROM ({found})"
    return f"WITH {common} " * bool(common) + rows


class _Builder:
    def __init__(self, reading: Reading, statistics: Statistics, setting: Setting) -> None:
        self.reading = reading
        self.statistics = statistics
        self.params, self.namespace = setting
        self.tables: dict[str, Sql] = {}
        self.numbers = count()

    def ways(self, side: Body) -> tuple[str, list[str]]:
        """Every way in which it fits, and the columns that put a root's ways in order."""
        possible = [
            self._variant(side, variant, side.conditions_of(variant))
            for variant in side.variants
            if all(can_match(part.query, self.statistics) for part in variant.components)
        ]
        width = max((len(swaps) for _, swaps in possible), default=0)
        ranks = ["form", *(f"swap{i}" for i in range(width))]
        nothing = "SELECT CAST(0 AS BIGINT) AS graph WHERE false"
        selects = []
        for number, (rows, swaps) in enumerate(
            possible or [(BoundRows(self.reading, self.numbers, nothing, [], {}), [])]
        ):
            columns = dict(zip(ranks, [str(number), *swaps, *"0" * width], strict=False))
            for prefix, names in (("root_", side.roots), ("", side.names)):
                for i, name in enumerate(names):
                    vertex, output = rows.values.get(name, (_ABSENT, FIRST))
                    columns[f"{prefix}v{i}"] = f"CAST({vertex} AS BIGINT)"
                    columns[f"{prefix}o{i}"] = output
            for i, name in enumerate(side.starred):
                operands = rows.lists.get(name)
                columns[f"list{i}"] = (
                    rows.ids(operands) if operands else self.reading.words["no_ids"]
                )
            listed = ", ".join(f"{text} AS {name}" for name, text in columns.items())
            selects.append(f"SELECT graph, {listed} FROM ({rows.sql}) r")
        return _union(selects), ranks

    def _variant(
        self, side: Body, variant: Variant, conditions: list[Condition]
    ) -> tuple[BoundRows, list[str]]:
        parts, swaps = [], []
        for part in variant.components:
            rows, columns = self._component(part)
            self._without_namesakes(rows, part, variant, conditions)
            parts.append(rows)
            swaps += columns[len(columns) - len(part.query.swaps) :]
        bound = [{*rows.values, *rows.lists} for rows in parts]
        later = list(conditions)
        for rows, known in zip(parts, bound, strict=True):
            elsewhere = set().union(*bound) - known
            own = [c for c in later if not elsewhere & {c.values.get(n, n) for n in c[0].names}]
            rows.require(own, self.params)
            later = [condition for condition in later if condition not in own]
        rows = reduce(BoundRows.join, parts)
        for one, other in combinations(side.roots if side.binds_values else (), 2):
            (first, output), (second, other_output) = rows.values[one], rows.values[other]
            rows.keep(f"{first} <> {second} OR {output} <> {other_output}")
        rows.require(later, self.params)
        return rows, swaps

    def _without_namesakes(
        self, rows: BoundRows, part: Component, variant: Variant, conditions: list[Condition]
    ) -> None:
        """Keep the rows whose operators are the dialect's own, or have their namespace read."""
        if self.namespace is None:
            return
        key, names = self.namespace
        reads = (read for test in conditions for read in test.reads if read.key == (key,))
        exempt = {part.values[read.name].node for read in reads if read.name in part.values}
        values = (fact.value for fact in variant.applied if fact.value in part.values)
        operators = {part.values[value].node: value for value in values}
        codes = {self.statistics.codes.get(str(canonical(name))) for name in names}
        domains = plan_match(part.query, self.statistics, False).domains
        for node, value in operators.items():
            types = sorted(domains[node] & codes)
            if types and node not in exempt:
                rows.without_text_at(value, key, tuple(types))

    def _component(self, part: Component) -> tuple[BoundRows, list[str]]:
        reading, plan = (
            self.reading,
            plan_match(part.query, self.statistics, bool(part.query.roles)),
        )
        self.tables[name := f"part{len(self.tables)}"] = select_matches(
            plan, reading.layout, sort=False, maps=reading.maps
        )
        table, columns = reading.table(name), [f"{name}_{i}" for i in range(part.query.width)]
        renamed = "".join(f", n{i} AS {own}" for i, own in enumerate(columns))
        values = {
            value: (columns[node], columns[output] if is_column else str(output))
            for value, (node, output, is_column) in part.values.items()
        }
        rows = BoundRows(
            reading, self.numbers, f"SELECT graph{renamed} FROM {table} p", columns, values
        )
        for rest in part.starred:
            node = part.values[rest.value].node
            wanted = {key: column(key) for key in ("dst", "slot", "src", "output")}
            typed = has_type("dst_type", plan.types[node])
            uses = reading.text(scan(reading.layout, "operand", wanted, typed))
            matched = f"SEMI JOIN {table} p ON p.graph = u.graph AND p.n{node} = u.dst"
            widths = f"SELECT graph, dst, max(slot) + 1 AS width FROM ({uses}) u {matched}"
            slots = reading.spellings.operations["range"].format(
                rest.before, f"(width - {rest.after})", 1
            )
            # Every slot gets a row, whether or not it is filled.
            every = f"SELECT graph, dst, {reading.words['rows_of'].format(slots)} AS slot"
            every += f" FROM ({widths} GROUP BY graph, dst) w"
            items = f"SELECT * FROM ({every}) s LEFT JOIN ({uses}) u USING (graph, dst, slot)"
            operands = Operands(columns[node], items)
            if (known := rows.lists.setdefault(rest.name, operands)) is not operands:
                rows.keep(f"{rows.spelt(known)} = {rows.spelt(operands)}")
        return rows, columns


def _union(selects: Sequence[str]) -> str:
    """Balanced, since a parser's depth is limited."""
    half = len(selects) // 2
    return (
        f"({_union(selects[:half])}) UNION ALL ({_union(selects[half:])})" if half else selects[0]
    )


def _first_of_each(rows: str, keys: Sequence[str], order: Sequence[str], name: str) -> str:
    window = f"PARTITION BY graph, {', '.join(keys)} ORDER BY {', '.join(order)}"
    ranked = f"SELECT *, row_number() OVER ({window}) AS {name} FROM ({rows}) r"
    return f"SELECT * FROM ({ranked}) r WHERE {name} = 1"
