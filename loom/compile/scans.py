"""The pieces of a FROM clause."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from sqlglot import exp

from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.layout import Layout, Relation, Value
from loom.compile.plan import Plan, Types
from loom.compile.resolve_pattern import Field, Subject
from loom.compile.syntax import Sql, column, compare, integer, select

GRAPH = "graph"


def scan(
    layout: Layout, relation: Relation, columns: dict[str, Sql], conditions: Iterable[Sql] = ()
) -> exp.Select:
    source, chosen = layout.source(relation)
    graph = {GRAPH: column(GRAPH)} if layout.many_graphs else {}
    return select(graph | columns, source, where=[*chosen, *conditions])


def use_counts(layout: Layout, degree: str) -> exp.Join:
    """Gives a scan of `vertex` the column `fan_operands` or `fan_uses`, which is NULL for none."""
    rows = scan(layout, "edge_use", {"id": column("dst" if degree == "operands" else "src")})
    keys = [GRAPH] * layout.many_graphs + ["id"]
    columns = {f"{degree}_{key}": column(key) for key in keys}
    columns[f"fan_{degree}"] = exp.Count(this=exp.Star())
    counts = select(columns, syntax.subquery(rows, "counted"), group=syntax.group_by(keys))
    on = [compare(column(key), "=", column(f"{degree}_{key}")) for key in keys]
    return syntax.join(syntax.subquery(counts, f"{degree}_counts"), on, "LEFT")


def has_type(name: str, types: Types) -> list[Sql]:
    return [] if types is None else [syntax.one_of(column(name), list(map(integer, types)))]


def in_range(plan: Plan, layout: Layout, node: int, name: str) -> list[Sql]:
    if not plan.bounded:
        return []
    graph = _between(GRAPH, GRAPH) if layout.many_graphs else []
    return _between(f"n{node}", name) + graph


def _between(result: str, name: str) -> list[Sql]:
    """For the column `name`, which becomes the column `result` of a match."""
    low, high = (exp.Placeholder(this=f"{end}_{result}") for end in ("low", "high"))
    return [compare(column(name), ">=", low), compare(column(name), "<=", high)]


@dataclass
class FromClause:
    """Tables joined so far. `columns` has the table and column of each thing that they provide."""

    source: Sql
    joins: list[exp.Join]
    columns: dict[Hashable, tuple[str, str]]

    @staticmethod
    def of(alias: str, rows: Sql, provided: dict[Hashable, str]) -> FromClause:
        columns = {thing: (alias, name) for thing, name in provided.items()}
        return FromClause(syntax.subquery(rows, alias), [], columns)

    def __getitem__(self, thing: Hashable) -> Sql:
        table, name = self.columns[thing]
        return column(name, table)

    def value(self, node: int, subject: Subject) -> Value:
        places = (self.columns[facet, node, subject] for facet in Value._fields)
        return Value(*(formula.column(f"{table}.{name}") for table, name in places))

    def field(self, field: Field) -> Value:
        return self.value(field.node, field.key)

    def meets(self, other: FromClause) -> list[Sql]:
        """The conditions that both agree on all that they both provide."""
        return [compare(self[k], "=", other[k]) for k in other.columns if k in self.columns]

    def as_source(self) -> Sql:
        if not self.joins:
            return self.source
        self.source.set("joins", self.joins)
        return exp.Subquery(this=self.source)
