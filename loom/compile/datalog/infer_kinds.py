"""The kind of each column of a stratum.

An expression such as `v.size[0]` may give any kind. Its column gets a guess, and its SQL raises
`Surprise` if the guess is wrong. The stratum is then computed again.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from loom.compile.datalog.kinds import (
    NUMBERS,
    SQL_TYPES,
    WORDS,
    Kind,
    Table,
    as_key,
    common_kind,
    facets,
)
from loom.compile.datalog.select_clause import Context, Rows, error_at
from loom.compile.expressions.formula import Maybe, exists, first, make, op, when
from loom.errors import QueryError
from loom.language.clauses import Clause, Datalog

_SURPRISE = re.compile(r"loom-surprise (\d+) (\d+) (\w+)")


class Surprise(NamedTuple):
    """A clause, by its number in the stratum, gave a column a value that it cannot hold."""

    clause: int
    column: int
    kind: str

    @staticmethod
    def within(error: Exception) -> Surprise | None:
        found = _SURPRISE.search(str(error))
        return Surprise(int(found[1]), int(found[2]), found[3]) if found else None


class Kinds:
    def __init__(self, program: Datalog, stratum: Sequence[str], context: Context) -> None:
        self._program = program
        # The kinds do not depend on the order of joins, so no statistics are gathered for them.
        self._context = replace(context, fan=lambda table, column: 1.0)
        self.clauses = [clause for key in stratum for clause in program.clauses[key]]
        self._seen: dict[tuple[str, int], Kind] = {}
        self._stratum = stratum
        self.of = self._infer()
        """For each relation, the kinds that its clauses give, before any aggregate."""

    def learn(self, surprise: Surprise) -> None:
        clause, column = self.clauses[surprise.clause], surprise.column
        if surprise.kind == "huge":
            raise error_at(
                clause.place, f"{self._name(clause, column)} gets an integer of over 64 bits"
            )
        if surprise.kind == "inexact":
            reason = f"{self._name(clause, column)} has floats, and an integer that no float equals"
            raise error_at(clause.place, f"mixed kinds: {reason}")
        kind = cast(Kind, surprise.kind)
        own = self.of[clause.relation][column]
        seen = self._seen.get((clause.relation, column), "none")
        if (both := common_kind(own, kind) or common_kind(seen, kind)) is None:
            raise self._mixed(clause, column, seen, kind)
        self._seen[clause.relation, column] = both
        self.of = self._infer()

    def head(self, clause: Clause, rows: Rows) -> list[Maybe]:
        """The clause's values, in the forms of their columns."""
        number, columns = self.clauses.index(clause), []
        for column, name in enumerate(clause.head.variables):
            kind, variable = self.of[clause.relation][column], rows.variables[name]

            def surprise(found: str, column: int = column) -> Maybe:
                return make(f"error('loom-surprise {number} {column} {found}')")

            if variable.column is not None and variable.kind in (kind, "none"):
                value = variable.column if variable.kind != "none" else None
            else:
                forms = facets(variable.value)
                value = as_key(variable.value, kind) if kind == "real" else forms.get(kind)
                forms.update({"whole": variable.value.whole} if "whole" in forms else {})
                for other, form in forms.items():
                    if other == kind == "whole":
                        value = first(value, when(exists(form), surprise("huge")))
                    elif (other, kind) == ("whole", "real"):
                        value = first(value, when(exists(form), surprise("inexact")))
                    elif common_kind(other, kind) != kind:
                        value = first(value, when(exists(form), surprise(other)))
            columns.append(op(f"CAST({{0}} AS {SQL_TYPES[kind]})", value or make("NULL")))
        return columns

    def _infer(self) -> dict[str, list[Kind]]:
        relations = self._program.relations
        kinds = {
            key: [self._seen.get((key, c), "none") for c in range(len(relations[key].columns))]
            for key in self._stratum
        }
        is_recursive = any(clause.calls(kinds) for clause in self.clauses)
        while True:
            before = {key: list(own) for key, own in kinds.items()}
            guesses = [guess for clause in self.clauses for guess in self._widen(clause, kinds)]
            if kinds == before or not is_recursive:
                for key, column, kind in guesses:
                    if kinds[key][column] == "none":
                        kinds[key][column] = kind
                        break
                else:
                    self._check_aggregates(kinds)
                    return kinds

    def _widen(
        self, clause: Clause, kinds: Mapping[str, list[Kind]]
    ) -> list[tuple[str, int, Kind]]:
        """Take in the kinds that the clause is sure to give. Give guesses for the others."""
        recursive = clause.calls(kinds)
        tables = {a: Table("", tuple(kinds[str(a.relation)]), 0) for a in recursive}
        rows, own, guesses = Rows(clause, self._context, tables), kinds[clause.relation], []
        for column, name in enumerate(clause.head.variables):
            possible = list(facets(rows.variables[name].value))
            fitting = [both for kind in possible if (both := common_kind(own[column], kind))]
            if possible and not fitting:
                raise self._mixed(clause, column, own[column], possible[0])
            if len(set(fitting)) == 1:
                own[column] = fitting[0]
            elif fitting:
                guesses.append((clause.relation, column, fitting[0]))
        return guesses

    def _check_aggregates(self, kinds: Mapping[str, list[Kind]]) -> None:
        for key, own in kinds.items():
            for column, aggregate in enumerate(self._program.relations[key].aggregates):
                cannot_add = aggregate == "sum" and own[column] not in ("none", *NUMBERS)
                if cannot_add or (aggregate in ("min", "max") and own[column] == "json"):
                    clause = self._program.clauses[key][0]
                    reason = f"{self._name(clause, column)} has {WORDS[own[column]]}"
                    raise error_at(clause.place, f"{reason}, which have no {aggregate}")

    def _mixed(self, clause: Clause, column: int, one: Kind, other: Kind) -> QueryError:
        reason = f"{self._name(clause, column)} would hold both {WORDS[one]} and {WORDS[other]}"
        return error_at(clause.place, f"mixed kinds: {reason}")

    def _name(self, clause: Clause, column: int) -> str:
        relation = self._program.relations[clause.relation]
        return f"the column {relation.columns[column]!r} of {relation.name}"
