"""Short ways to build sqlglot trees. Unlike sqlglot's own builders, they never parse or copy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from sqlglot import exp
from sqlglot.generator import Generator

Sql: TypeAlias = exp.Expr

COMPARISONS: Mapping[str, type[exp.Expr]] = {
    "=": exp.EQ,
    "<>": exp.NEQ,
    "<": exp.LT,
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
}


class _DuckDb(Generator):
    """Enough for Loom's trees. sqlglot's own dialect takes longer to load than most queries run."""

    NAMED_PLACEHOLDER_TOKEN = "$"


def written(tree: Sql, *, pretty: bool = False) -> str:
    """As DuckDB's SQL."""
    return _DuckDb(pretty=pretty).generate(tree, copy=False)


def name(text: str) -> exp.Identifier:
    """An identifier of Loom's own. Users' names never become identifiers."""
    return exp.Identifier(this=text, quoted=False)


def column(text: str, table: str | None = None) -> Sql:
    return exp.Column(this=name(text), table=name(table) if table else None)


def table(text: str, alias: str | None = None) -> Sql:
    return exp.Table(this=name(text), alias=exp.TableAlias(this=name(alias)) if alias else None)


def integer(value: int) -> Sql:
    return exp.Literal(this=str(value), is_string=False)


def string(value: str) -> Sql:
    return exp.Literal(this=value, is_string=True)


def cast(value: Sql, type_name: str, *, safe: bool = False) -> Sql:
    to = exp.DataType(this=exp.DataType.Type[type_name])
    return exp.TryCast(this=value, to=to, safe=True) if safe else exp.Cast(this=value, to=to)


def call(function: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=function, expressions=list(arguments))


def compare(left: Sql, operator: str, right: Sql) -> Sql:
    return COMPARISONS[operator](this=left, expression=right)


def plus(left: Sql, right: Sql) -> Sql:
    return exp.Add(this=left, expression=right)


def times(left: Sql, right: Sql) -> Sql:
    return exp.Mul(this=left, expression=right)


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def when(condition: Sql, then: Sql, otherwise: Sql | None = None) -> Sql:
    return exp.Case(ifs=[exp.If(this=condition, true=then)], default=otherwise)


def one_of(value: Sql, choices: Sequence[Sql]) -> Sql:
    if len(choices) < 2:
        return compare(value, "=", choices[0]) if choices else exp.false()
    return exp.In(this=value, expressions=list(choices))


def none_of(value: Sql, choices: Sequence[Sql]) -> Sql:
    if len(choices) < 2:
        return compare(value, "<>", choices[0]) if choices else exp.true()
    return exp.Not(this=exp.In(this=value, expressions=list(choices)))


def among(value: Sql, query: Sql) -> Sql:
    return exp.In(this=value, query=exp.Subquery(this=query))


def all_of(conditions: Iterable[Sql]) -> Sql:
    result: Sql | None = None
    for condition in conditions:
        result = condition if result is None else exp.And(this=result, expression=condition)
    return result or exp.true()


def subquery(query: Sql, alias: str) -> Sql:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=name(alias)))


def join(source: Sql, conditions: Sequence[Sql], kind: str = "") -> exp.Join:
    """An inner join, or one of the kind SEMI, ANTI, LEFT or RIGHT."""
    if kind in ("LEFT", "RIGHT"):
        return exp.Join(this=source, on=all_of(conditions), side=kind)
    if not conditions and not kind:
        return exp.Join(this=source, kind="CROSS")
    return exp.Join(this=source, on=all_of(conditions), kind=kind or None)


def select(
    columns: Mapping[str, Sql] | Sequence[str],
    source: Sql | None = None,
    joins: Sequence[exp.Join] = (),
    where: Sequence[Sql] = (),
    **clauses: Any,
) -> exp.Select:
    """A SELECT of these expressions under these names, or of the columns that have these names."""
    named = columns if isinstance(columns, Mapping) else {text: column(text) for text in columns}
    return exp.Select(
        expressions=[
            value
            if isinstance(value, exp.Column) and value.name == text
            else exp.Alias(this=value, alias=name(text))
            for text, value in named.items()
        ],
        from_=exp.From(this=source) if source else None,
        joins=list(joins),
        where=exp.Where(this=all_of(where)) if where else None,
        **clauses,
    )


def union(queries: Sequence[Sql], *, distinct: bool = False) -> Sql:
    result = queries[0]
    for query in queries[1:]:
        result = exp.Union(this=result, expression=query, distinct=distinct)
    return result


def order_by(columns: Iterable[str]) -> exp.Order:
    return exp.Order(expressions=[column(text) for text in columns])


def group_by(columns: Iterable[str]) -> exp.Group:
    return exp.Group(expressions=[column(text) for text in columns])


def row_number(order: Iterable[str], partition: Sequence[Sql] = ()) -> Sql:
    return exp.Window(this=exp.RowNumber(), partition_by=list(partition), order=order_by(order))


def with_tables(query: Sql, tables: Mapping[str, Sql], *, recursive: bool = False) -> Sql:
    if tables:
        named = [exp.CTE(this=q, alias=exp.TableAlias(this=name(n))) for n, q in tables.items()]
        query.set("with_", exp.With(expressions=named, recursive=recursive))
    return query
