"""The query for a relation that is not recursive."""

from __future__ import annotations

from dataclasses import replace

from loom.compile.datalog.infer_kinds import Kinds
from loom.compile.datalog.kinds import SQL_TYPES, WORDS, Kind, common_kind, value_of
from loom.compile.datalog.select_clause import Context, Rows, error_at
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.spellings import DUCKDB
from loom.language.clauses import AGREED, EXTREMES, Clause, Generator, Relation, binds


def select_relation(
    relation: Relation, clauses: list[Clause], kinds: Kinds, context: Context
) -> tuple[str, tuple[Kind, ...]]:
    """The relation's query, and the kinds of its columns."""
    parts = []
    for clause in clauses:
        rows = Rows(clause, context, counts_bindings="sum" in relation.aggregates)
        parts.append(rows.select(kinds.head(clause, rows)))
    union, own = " UNION ALL ".join(f"({part})" for part in parts), kinds.of[clauses[0].relation]
    if not any(relation.aggregates):
        joined = {name for atom in clauses[0].atoms for name in binds(atom)}
        generates = any(isinstance(item, Generator) for item in clauses[0].body)
        is_set = len(clauses) == 1 and not generates and joined.issubset(clauses[0].head.variables)
        return parts[0] if is_set else f"SELECT DISTINCT * FROM ({union})", tuple(own)
    columns = [
        aggregated(f"c{column}", aggregate, kind)
        for column, (aggregate, kind) in enumerate(zip(relation.aggregates, own, strict=True))
    ]
    texts = [f"{text} AS c{column}" for column, (text, _) in enumerate(columns)]
    groups = ", ".join(f"c{column}" for column in relation.keys) or "()"
    extremes = [columns[c][0] for c, name in enumerate(relation.aggregates) if name in EXTREMES]
    has_value = " OR ".join(f"{text} IS NOT NULL" for text in extremes) or "TRUE"
    if AGREED in relation.aggregates:
        has_value = "count(*) > 0"
    query = f"SELECT {', '.join(texts)} FROM ({union}) GROUP BY {groups} HAVING {has_value}"
    return query, tuple(kind for _, kind in columns)


def select_edges(
    relation: Relation, kinds: Kinds, context: Context
) -> tuple[str, tuple[Kind, ...]]:
    """The rows from which a graph aggregate is computed, and the kinds of their columns."""
    plain = replace(relation, aggregates=("",) * len(relation.columns))
    rows, (*keys, vertex, other) = select_relation(plain, kinds.clauses, kinds, context)
    if (kind := common_kind(vertex, other)) is None:
        reason = f"{relation.aggregates[-1]} would join {WORDS[vertex]} with {WORDS[other]}"
        raise error_at(relation.place, f"mixed kinds: {reason}")
    ends = [f"c{len(keys)}", f"c{len(keys) + 1}"]
    alike = ", ".join(f"CAST({end} AS {SQL_TYPES[kind]}) AS {end}" for end in ends)
    query = f"SELECT * REPLACE ({alike}) FROM ({rows}) WHERE {ends[0]} IS NOT NULL"
    return query, (*keys, kind, kind)


def aggregated(column: str, aggregate: str, kind: Kind) -> tuple[str, Kind]:
    """The SQL for an aggregate, and the kind of its result.

    Only `agreed` takes note of None. Only `sum` counts a repeated value more than once.
    """
    if aggregate == AGREED:
        agree = f"count({column}) = count(*) AND min({column}) = max({column})"
        return f"CASE WHEN {agree} THEN min({column}) END", kind
    if aggregate == "count":
        return f"count(DISTINCT {column})", "whole"
    if aggregate == "sum" and kind == "real":  # in order, so that each run rounds alike
        return f"coalesce(sum({column} ORDER BY {column}), 0)", kind
    if aggregate == "sum":
        return f"CAST(coalesce(sum({column}), 0) AS {SQL_TYPES['whole']})", "whole"
    if aggregate == "list":
        values = formula.column(f"list_sort(list(DISTINCT {column}) FILTER ({column} IS NOT NULL))")
        texts = formula.each(
            values, lambda item: item if kind == "json" else normal_json(value_of(item, kind).json)
        )
        items = formula.inline(formula.op("join", texts, ","), DUCKDB)
        return f"'[' || coalesce({items}, '') || ']'", "json"
    return f"{aggregate}({column})", kind
