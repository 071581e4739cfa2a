"""The query for a relation that is not recursive."""

from __future__ import annotations

from loom.compile.datalog.infer_kinds import Kinds
from loom.compile.datalog.kinds import SQL_TYPES, Kind, value_of
from loom.compile.datalog.select_clause import Context, Rows
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.spellings import DUCKDB
from loom.language.clauses import EXTREMES, Clause, Relation, binds


def select_relation(
    relation: Relation, clauses: list[Clause], kinds: Kinds, context: Context
) -> tuple[str, tuple[Kind, ...]]:
    """The relation's query, and the kinds of its columns."""
    parts = []
    for clause in clauses:
        rows = Rows(clause, context)
        parts.append(rows.select(kinds.head(clause, rows)))
    union, own = " UNION ALL ".join(f"({part})" for part in parts), kinds.of[clauses[0].relation]
    if not any(relation.aggregates):
        joined = {name for atom in clauses[0].atoms for name in binds(atom)}
        is_set = len(clauses) == 1 and joined.issubset(clauses[0].head.variables)
        return parts[0] if is_set else f"SELECT DISTINCT * FROM ({union})", tuple(own)
    columns = [
        _aggregated(f"c{column}", aggregate, kind)
        for column, (aggregate, kind) in enumerate(zip(relation.aggregates, own, strict=True))
    ]
    texts = [f"{text} AS c{column}" for column, (text, _) in enumerate(columns)]
    groups = ", ".join(f"c{column}" for column in relation.keys) or "()"
    extremes = [columns[c][0] for c, name in enumerate(relation.aggregates) if name in EXTREMES]
    has_value = " OR ".join(f"{text} IS NOT NULL" for text in extremes) or "TRUE"
    query = f"SELECT {', '.join(texts)} FROM ({union}) GROUP BY {groups} HAVING {has_value}"
    return query, tuple(kind for _, kind in columns)


def _aggregated(column: str, aggregate: str, kind: Kind) -> tuple[str, Kind]:
    """The SQL for an aggregate, and the kind of its result.

    Every aggregate ignores None. Only `sum` counts a repeated value more than once.
    """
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
