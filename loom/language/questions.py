"""Relations in a rule's `if`. What needs them becomes a clause, which is asked about each match."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loom.language.clauses import Atom, mentions, variable
from loom.language.expression import Expression, FunctionCall, Given
from loom.language.inner_bodies import add_clauses
from loom.language.read_body import bodies_of
from loom.language.read_expression import Scope, read_conditions
from loom.language.split_body import (
    Vocabulary,
    alternatives,
    calls_in,
    conjuncts,
    has_bracketed_parts,
    has_edge,
    is_atom,
    is_condition,
    is_inner_aggregate,
    is_membership,
    is_variable,
    levels,
)
from loom.language.tokens import Span

ANSWER = "#answer"
"""Starts the key of each question."""
WHETHER = "?"
"""Ends the key of a question for whether there is a row."""


class Question(NamedTuple):
    """The first columns of `relation` are those of `asked`. The others have the names it binds."""

    relation: str
    asked: str
    column: int | None
    """The value that is wanted, or None for whether there is a row."""


def asks_relations(expression: Expression) -> bool:
    calls = (input for input in expression.all_inputs() if isinstance(input, FunctionCall))
    return any(call.function.startswith(ANSWER) for call in calls)


class Asker:
    """Reads conditions. Each question stands in an expression as a function, under its key."""

    def __init__(self, vocabulary: Vocabulary, questions: dict[str, Question]) -> None:
        self._vocabulary, self.questions = vocabulary, questions

    def conditions(self, span: Span, scope: Scope) -> tuple[list[Expression], Scope]:
        """With the scope of the right side, which has the names that the conditions bind."""
        if not (self._needs_clause(span) or self._generates(span, scope)):
            return read_conditions(span, scope), scope
        parts = conjuncts(span, self._vocabulary)
        bodies = bodies_of(parts, self._scratch())
        new = {name for body in bodies for name in body.names if name not in scope.names}
        conditions, joint = [], []
        for part in parts:
            is_plain = is_condition(part, self._vocabulary) and not self._needs_clause(part)
            if new & set(part.names()) or not (is_plain or _is_negation_of_a_join(part)):
                joint.append(part)
            elif is_plain:
                conditions += read_conditions(part, scope)
            else:  # asked without the `not`, through which demand could not pass
                call = self._ask([part[1:]], scope)[""]
                conditions.append(
                    Expression(ast.UnaryOp(ast.Not(), Given(call)), part.one_line, part)
                )
        if not joint:
            return conditions, scope
        calls, text = self._ask(joint, scope), ", ".join(part.one_line for part in joint)
        conditions.append(Expression(Given(calls.pop("")), text, joint[0]))
        return conditions, replace(scope, values=calls)

    def _needs_clause(self, span: Span) -> bool:
        relations = self._vocabulary.program.relations
        asks = any(own.word(0) in relations or is_inner_aggregate(own) for own in calls_in(span))
        return asks or any(map(has_edge, levels(span))) or has_bracketed_parts(span)

    def _generates(self, span: Span, scope: Scope) -> bool:
        bound = {*scope.names, *scope.starred}
        if span.find("in") is None and span.kind(0) != "(":
            return False
        ways = alternatives(conjuncts(span, self._vocabulary), self._vocabulary)
        return any(is_membership(part) and part.word(0) not in bound for part in ways[0])

    def _scratch(self) -> Vocabulary:
        """For a trial reading, which must add no relations to the program."""
        return self._vocabulary._replace(program=self._vocabulary.program.copy())

    def _ask(self, parts: Sequence[Span], scope: Scope) -> dict[str, FunctionCall]:
        """A call for each name that the parts bind, and under "" one for whether they hold."""
        number, place, program = len(self.questions), parts[0], self._vocabulary.program
        relation, asked = f"{ANSWER}{number}", f"#asked{number}"
        trial = bodies_of(parts, self._scratch(), (Atom(asked, tuple(scope.names), place),))
        items = (item for body in trial for way in body.ways() for item in way[1:])
        used = {name for item in items for name in mentions(item)}
        given = tuple(name for name in scope.names if name in used)
        common = (n for n in trial[0].names if all(n in body.names for body in trial))
        new = tuple(name for name in common if name not in (*scope.names, *trial[0].edges))

        columns = given or ("#any",)
        program.declare(asked, columns, place, "the match")
        program.declare(relation, (*columns, *new), place, "the condition")
        bodies = bodies_of(parts, self._vocabulary, (Atom(asked, columns, place),))
        ways = [way for body in bodies for way in body.ways()]
        add_clauses(program, Atom(relation, (*columns, *new), place), ways, place)

        trees = [variable(name) for name in given] or [ast.Constant(0)]
        arguments = tuple(Expression(tree, "the match", place) for tree in trees)
        calls = {}
        for name, column in {"": None, **{n: i for i, n in enumerate(new, len(columns))}}.items():
            self.questions[key := f"{relation} {name or WHETHER}"] = Question(
                relation, asked, column
            )
            calls[name] = FunctionCall(key, arguments)
        return calls


def _is_negation_of_a_join(part: Span) -> bool:
    """`not r(x)` is not, if `x` may be None: that joins with nothing, yet `r` may have the row."""
    arguments = part.inside(2).split(",") if is_atom(part[1:]) else []
    is_known = (is_variable(own) or (len(own) == 1 and own.kind(0) != "name") for own in arguments)
    return part.word(0) == "not" and part.find("or", "and") is None and all(is_known)
