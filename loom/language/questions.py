"""Relations in a rule's `if`. What needs them becomes a clause, which is asked about each match."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loom.language.clauses import Atom, Clause, Datalog, mentions, variable
from loom.language.expression import Expression, FunctionCall, Given
from loom.language.read_body import Body, conjuncts, is_atom, is_variable
from loom.language.read_expression import Scope, read_conditions
from loom.language.selection import Definitions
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

    def __init__(
        self, program: Datalog, definitions: Definitions, questions: dict[str, Question]
    ) -> None:
        self._program, self._definitions, self.questions = program, definitions, questions

    def conditions(self, span: Span, scope: Scope) -> tuple[list[Expression], Scope]:
        """With the scope of the right side, which has the names that the conditions bind."""
        if not self._names_a_relation(span):
            return read_conditions(span, scope), scope
        parts, body = conjuncts(span), self._body(scope)
        for part in parts:
            body.add(part)
        new = {name for name in body.names if name not in scope.names}
        conditions, joint = [], []
        for part in parts:
            words = set(part.names())
            is_plain = body.is_condition(part) and not self._names_a_relation(part)
            if words & new or not (is_plain or _is_negation_of_a_join(part)):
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

    def _names_a_relation(self, span: Span) -> bool:
        return any(
            is_atom(part[i : i + 2]) and part.word(i) in self._program.relations
            for part in span.walk()
            for i in range(len(part))
        )

    def _body(self, scope: Scope) -> Body:
        return Body(self._program, self._definitions, scope.functions)

    def _ask(self, parts: Sequence[Span], scope: Scope) -> dict[str, FunctionCall]:
        """A call for each name that the parts bind, and under "" one for whether they hold."""
        number, place, body = len(self.questions), parts[0], self._body(scope)
        relation, asked = f"{ANSWER}{number}", f"#asked{number}"
        body.add_item(Atom(asked, tuple(scope.names), place))
        for part in parts:
            body.add(part)
        _, *items = body.items()
        used = {name for item in items for name in mentions(item)}
        given = tuple(name for name in scope.names if name in used)
        new = tuple(name for name in body.names if name not in scope.names)
        columns = given or ("#any",)
        self._program.declare(asked, columns, place, "the match")
        self._program.declare(relation, (*columns, *new), place, "the condition")
        head = Atom(relation, (*columns, *new), place)
        self._program.add(Clause(head, (Atom(asked, columns, place), *items), place))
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
    return part.word(0) == "not" and all(is_known)
