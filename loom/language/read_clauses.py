"""A rule file's clauses, facts and inputs to a `Datalog` program, and a goal to a clause."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from loom.language.clauses import (
    AGGREGATES,
    GRAPH_AGGREGATES,
    INPUT_TYPES,
    MAY_RECURSE,
    Assignment,
    Atom,
    Clause,
    Datalog,
    Relation,
    constant,
)
from loom.language.inner_bodies import add_clauses, untangle_guards
from loom.language.read_body import Body, bodies_of, check_arity, relation_at
from loom.language.selection import Definitions
from loom.language.split_body import (
    MAX_ITEMS,
    Vocabulary,
    conjuncts,
    is_atom,
    is_inner_aggregate,
    is_variable,
)
from loom.language.tokens import Span

GOAL = "#goal"
MAX_RELATIONS = 1000


def is_datalog(statement: Span) -> bool:
    return is_atom(statement[:2]) or statement.word(0) == "input"


def declare_relations(statements: Sequence[Span]) -> Datalog:
    """The relations with their columns, and no clauses yet."""
    program = Datalog()
    for statement in statements:
        is_input = not is_atom(statement[:2])
        head = statement[1:] if is_input else statement[:2]
        if not is_atom(head):
            raise head.expected("a relation and its columns, as in `input edge(a, b)`")
        if not is_input and len(statement) > 2 and statement.word(2) != ":-":
            raise statement[2:].expected("':-' or a full stop")
        if (second := statement[3:].find(":-")) is not None:
            raise statement[max(3, second + 1) :].expected("a full stop to end the statement")
        name, spans = head.word(0), head.inside(1).split(",")
        if len(spans) > MAX_ITEMS or len(program.relations) >= MAX_RELATIONS:
            raise head.error(f"at most {MAX_RELATIONS:,} relations, of {MAX_ITEMS} columns each")
        types = _declared_types(spans) if is_input else {}
        spans = [span[:1] if i in types else span for i, span in enumerate(spans)]
        if name in program.relations:
            check_arity(program, head, len(spans))
        relation = _with_head(program.relations.get(name), head, spans, is_input)
        program.relations[name] = replace(relation, types={**relation.types, **types})
    return program


def read_clauses(statements: Sequence[Span], vocabulary: Vocabulary) -> None:
    """Add the clauses and facts to the program."""
    program = vocabulary.program
    for statement in (statement for statement in statements if is_atom(statement[:2])):
        relation, spans = program.relations[statement.word(0)], statement.inside(1).split(",")
        if len(statement) == 2 and (row := _plain_values(statement.inside(1))):
            relation.facts.append(row)
            continue
        parts = conjuncts(statement[3:], vocabulary) if len(statement) > 2 else []
        bodies = bodies_of(parts, vocabulary)
        spans = [span.inside(1) if _aggregate(span) else span for span in spans]
        for span in (span for span in spans if span.text == "_"):
            raise span.error("`_` cannot stand in a head, where it would have no value")
        (variables,) = {body.arguments(spans, statement, bound=True) for body in bodies}
        ways = [way for body in bodies for way in body.ways()]
        add_clauses(program, Atom(relation.name, variables, statement[:2]), ways, statement)
    for name, relation in list(program.relations.items()):
        _complete(program, name, relation)
    untangle_guards(program)


def add_goal(program: Datalog, span: Span, functions: Collection[str]) -> str:
    """Add a relation that answers a goal such as `reach(17, v)`. Gives its key."""
    key = f"{GOAL} {span.text}."
    if is_variable(span):
        columns = relation_at(program, span).columns
        program.declare(key, columns, span, span.text)
        variables = tuple(f"#{position}" for position in range(len(columns)))
        body = (Atom(span.text, variables, span),)
        program.add(Clause(Atom(key, variables, span), body, span))
    elif is_atom(span):
        own = Body(Vocabulary(program, Definitions(), functions))
        own.add(span)
        program.declare(key, own.names or ["#"], span, span.word(0))
        variables = tuple(own.names) or own.arguments([], span[1:], bound=True)
        add_clauses(program, Atom(key, variables, span), own.ways(), span)
    else:
        raise span.expected("a relation, such as `reach` or `reach(17, v)`")
    return key


def _declared_types(columns: Sequence[Span]) -> dict[int, str]:
    types = {}
    for position, span in enumerate(columns):
        has_type = span.word(1) == ":"
        if not is_variable(span[:1] if has_type else span):
            raise span.expected("a column's name")
        if has_type and span[2:].text not in INPUT_TYPES:
            raise span[2:].expected("int, float, str or bool")
        if has_type:
            types[position] = span[2:].text
    return types


def _with_head(known: Relation | None, head: Span, spans: list[Span], is_input: bool) -> Relation:
    """A column is named by the first head that has a variable there."""
    names = [span.inside(1) if _aggregate(span) else span for span in spans]
    columns = [span.text if is_variable(span) else f"c{i}" for i, span in enumerate(names)]
    aggregates = list(map(_aggregate, spans))
    for i, aggregate in enumerate(known.aggregates if known and spans else ()):
        if aggregate and aggregates[i] and aggregate != aggregates[i]:
            raise spans[i].error(f"this column of {head.word(0)} had the aggregate {aggregate}")
        aggregates[i] = aggregates[i] or aggregate
        if known and known.columns[i] != f"c{i}":
            columns[i] = known.columns[i]
    for i in (i for i, aggregate in enumerate(aggregates) if aggregate in GRAPH_AGGREGATES):
        if i == 0 or any(aggregates[:i]) or i != len(spans) - 1:
            raise spans[i].error(f"{aggregates[i]} stands last, after the vertex and other keys")
    for i, column in enumerate(columns):
        while columns[i] in columns[:i]:
            columns[i] = column = f"{column}_{i}"
    if known is None:
        known = Relation(head.word(0), (), (), head)
    own = {"columns": tuple(columns) or ("#",), "aggregates": tuple(aggregates) or ("",)}
    return replace(known, is_input=known.is_input or is_input, **own)  # type: ignore[arg-type]


def _aggregate(span: Span) -> str:
    """`max(a, b)` is no aggregate, but the function."""
    is_one = is_atom(span) and len(span.inside(1).split(",")) == 1 and not is_inner_aggregate(span)
    return span.word(0) if is_one and span.word(0) in AGGREGATES else ""


def _plain_values(span: Span) -> tuple[Any, ...]:
    """A fact's values if all are plain literals, which need no SQL; or else none."""
    if all(token.kind in ("string", "number", "name", "symbol") for token in span.tokens):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            row = tuple(ast.literal_eval(f"[{span.text}\n]"))
            if all(value is None or type(value) in (str, int, float, bool) for value in row):
                return row
    return ()


def _complete(program: Datalog, name: str, relation: Relation) -> None:
    """Add the clauses that a relation needs besides those that the file has.

    If its rows come from more than one of clauses, facts and an input, the facts and the input move
    to relations of their own. A new clause copies each of those in.
    """
    variables, place = tuple(f"#{i}" for i in range(len(relation.columns))), relation.place
    head = Atom(name, variables, place)
    if (name in program.clauses) + bool(relation.facts) + relation.is_input > 1:
        program.relations[name] = bare = replace(relation, facts=[], is_input=False)
        bare = replace(bare, aggregates=("",) * len(variables))
        parts = {f"{name}#facts": replace(bare, facts=relation.facts)} if relation.facts else {}
        parts |= {f"{name}#input": replace(bare, is_input=True)} if relation.is_input else {}
        program.relations |= parts
        for key in parts:
            program.add(Clause(head, (Atom(key, variables, place),), place))
    if not relation.keys and not set(relation.aggregates) & set(MAY_RECURSE):
        # Aggregates pass over None, so this only makes sure of a row: a count of 0, say.
        nothing = tuple(Assignment(variable, constant(None, place)) for variable in variables)
        program.add(Clause(head, nothing, place))
