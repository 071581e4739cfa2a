"""The test of a recursive aggregate: its final rows must derive exactly themselves.

If a better value in a body gives a worse one in the head, a row stays that only an earlier round
could derive. The answer would then depend on the order of rounds.
"""

from __future__ import annotations

from loom.compile.datalog.infer_kinds import Kinds
from loom.compile.datalog.select_clause import Context, error_at
from loom.compile.datalog.select_relation import select_relation
from loom.errors import QueryError
from loom.language.clauses import AGREED, Clause, Relation


def select_underived(relation: Relation, key: str, kinds: Kinds, context: Context) -> str:
    """The rows of the relation's table that its clauses do not give."""
    clauses = [clause for clause in kinds.clauses if clause.relation == key]
    derived, _ = select_relation(relation, clauses, kinds, context)
    return f"FROM {context.tables[key].name} EXCEPT ({derived})"


def select_rivals(
    relation: Relation, clause: Clause, underived: str, kinds: Kinds, context: Context
) -> str:
    """The rows that the clause now gives in place of the underived ones."""
    derived, _ = select_relation(relation, [clause], kinds, context)
    same_key = " AND ".join(f"new.c{c} IS NOT DISTINCT FROM old.c{c}" for c in relation.keys)
    return f"FROM ({derived}) AS new SEMI JOIN {underived} AS old ON {same_key or 'TRUE'}"


def not_monotone(relation: Relation, clause: Clause) -> QueryError:
    aggregate = next(filter(None, relation.aggregates))
    if aggregate == AGREED:
        return error_at(
            clause.place,
            f"this clause is not monotone: where its body gets None, it must give {relation.name} "
            "None or the same value. Write `None if x is None else ...`",
        )
    return error_at(
        clause.place,
        f"this clause is not monotone: a better {aggregate} in its body gives {relation.name} a "
        "worse value, or none. Compute that part in a relation of its own, after the recursion",
    )
