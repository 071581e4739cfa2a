"""A rule as lines of text: its atoms, its conditions and its actions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from loom.compile.resolve_pattern import Field, Link, Operand, Path, Query, Test
from loom.compile.resolve_rewrite import Assignment, Rewrite
from loom.compile.resolve_term import Component, Variant
from loom.compile.rule import Body, Rule, Strictness, lower_body
from loom.language import clauses
from loom.language.braces import SUBJECT
from loom.language.expression import Expression
from loom.language.replacement import Origin, Replacement


def print_rule(rule: Rule) -> list[str]:
    if isinstance(rule.actions, Replacement):
        actions = _replacing(rule.actions, rule.body)
    else:
        actions = _editing(rule.actions)
    return [*print_body(rule.body), "then", *_indented(actions)]


def print_clause(
    clause: clauses.Clause, program: clauses.Datalog, params: Mapping[str, Any] | None
) -> list[str]:
    items = (line for item in clause.body for line in _item(item, program, params))
    aggregates = program.relations[clause.relation].aggregates
    columns = (
        f"{aggregate}({name})" if aggregate else name
        for name, aggregate in zip(clause.head.variables, aggregates, strict=True)
    )
    action = f"derive {program.relations[clause.relation].name}({', '.join(columns)})"
    return ["match", *_indented(items), "then", *_indented([action])]


def _item(
    item: clauses.Item, program: clauses.Datalog, params: Mapping[str, Any] | None
) -> list[str]:
    if isinstance(item, Expression):
        return [f"if {item.text or item.place.one_line}"]
    if isinstance(item, clauses.Assignment):
        sign = "in" if isinstance(item, clauses.Generator) else "="
        return [f"let {item.variable} {sign} {item.expression.text}"]
    variables = ", ".join(item.variables)
    if isinstance(item.relation, str):
        lines = [f"row {program.relations[item.relation].name}({variables})"]
    elif isinstance(item.relation, clauses.Uses):
        lines = ["edge {} => {} as {}".format(*item.variables)]
    else:
        names = item.relation.names
        loose = Strictness(induced=False, shared=frozenset(names))
        body = lower_body(item.relation, params=params, strictness=loose)
        lines = print_body(body, f"with {variables} as {', '.join(names)}")
    return ["not", *_indented(lines)] if item.is_negated else lines


def print_body(body: Body, heading: str = "match") -> list[str]:
    lines = []
    for number, variant in enumerate(body.variants):
        lines.append(heading if not number else f"or {heading}")
        lines += _indented(_variant(variant, body))
    return lines


def _variant(variant: Variant, body: Body) -> Iterator[str]:
    for part in variant.components:
        yield from _atoms(part.query, _node_names(part, body.roots))
        for rest in part.starred:
            operator = _node_names(part, body.roots)[part.values[rest.value].node]
            yield f"operands *{rest.name} of {operator}"
    for expression, names in body.conditions_of(variant):
        if SUBJECT in names:
            yield f"if {_name_of(names[SUBJECT], variant, body)} {{{expression.text}}}"
        else:
            yield f"if {expression.text}"
    for other in body.unless:
        yield from print_body(other, "not")


def _atoms(query: Query, names: Sequence[str]) -> Iterator[str]:
    for name, tests in zip(names, query.tests, strict=True):
        yield f"vertex {name}{_braces(tests, names)}"
    for link in (*query.edges, *query.paths):
        yield _link(link, names)
    if len(query.shared) < len(names) > 1:
        yield "if the vertices differ"
    if query.induced:
        yield "if no other edge joins them"
    for other in query.unless:
        yield "not"
        yield from _indented(_atoms(other.query, other.query.names))


def _link(link: Link, names: Sequence[str]) -> str:
    source, target = names[link.source], names[link.target]
    if isinstance(link, Operand):
        slot = "0 or 1" if link.slot is None else link.slot
        output = f"[{link.output}]" if link.output else ""
        total = "" if link.count is None else f", which has {link.count}"
        return f"operand {source}{output} in slot {slot} of {target}{total}"
    if isinstance(link, Path):
        via = f" via{_braces(link.via, names)}" if link.via else ""
        return f"path {source} =>+ {target}{_braces(link.tests, names)}{via}"
    return f"edge {source} => {target}{_braces(link.tests, names)}"


def _braces(tests: Sequence[Test], names: Sequence[str]) -> str:
    parts = []
    for test in tests:
        subject = f"@{test.subject}" if isinstance(test.subject, str) else _key(test.subject)
        sign = ":" if test.operator == ":" else f" {test.operator}"
        choices = (own if isinstance(own, str) else _value(own, names) for own in test.operands)
        parts.append(f"{subject}{sign} {' | '.join(choices)}")
    return f" {{{', '.join(parts)}}}" if parts else ""


def _editing(rewrite: Rewrite) -> Iterator[str]:
    names = rewrite.names

    def settings(owner: str, assignments: Iterable[Assignment]) -> Iterator[str]:
        return (f"set {owner}.{_key(key)} = {_value(value, names)}" for key, value in assignments)

    def edge(source: int, target: int) -> str:
        return f"({names[source]} => {names[target]})"

    yield from (f"make {names[node]}" for node in rewrite.created)
    for node, assignments in rewrite.node_assignments.items():
        yield from settings(names[node], assignments)
    for pair, assignments in rewrite.edge_assignments.items():
        yield from settings(edge(*pair), assignments)
    for link in rewrite.links:
        yield f"add {edge(link.tail.node, link.head.node)}"
        yield from settings(edge(link.tail.node, link.head.node), link.assignments)
    for side, heirs in ("inputs", rewrite.in_heirs), ("uses", rewrite.out_heirs):
        for node, ends in heirs.items():
            yield from (f"redirect the {side} of {names[node]} to {names[e.node]}" for e in ends)
    yield from (f"remove {edge(*pair)}" for pair in rewrite.cut_edges)
    yield from (f"remove {names[node]}" for node in rewrite.deleted)


def _replacing(right: Replacement, body: Body) -> Iterator[str]:
    def value(origin: Origin) -> str:
        name = origin.origin if isinstance(origin.origin, str) else f"new{origin.origin}"
        if origin.is_starred:
            return f"*{name}"
        return name if origin.output is None else f"{name}[{origin.output}]"

    for number, vertex in enumerate(right.vertices):
        yield f"make new{number} = {vertex.type or '_'}({', '.join(map(value, vertex.operands))})"
        yield from (f"set new{number}.{_key(key)} = {own.text}" for key, own in vertex.values)
    for root, result in zip(body.roots, right.results, strict=True):
        name = _name_of(root, body.variants[0], body) if body.variants else root
        yield f"redirect the uses of {name} to {value(result)}"
    yield "remove each matched operator that nothing uses"


def _node_names(part: Component, roots: Sequence[str]) -> list[str]:
    """The user's name for each node, if it has one."""
    names = [f"_{node}" for node in range(len(part.query.names))]
    for number, root in enumerate(roots):
        if root in part.values:
            names[part.values[root].node] = f"_root{number or ''}"
    for name, place in reversed(part.values.items()):
        if not name.startswith("#"):
            names[place.node] = name
    return names


def _name_of(value: str, variant: Variant, body: Body) -> str:
    for part in variant.components:
        if value in part.values:
            return _node_names(part, body.roots)[part.values[value].node]
    return value


def _value(value: Any, names: Sequence[str]) -> str:
    if isinstance(value, Field):
        return f"{names[value.node]}.{_key(value.key)}"
    return value.text if isinstance(value, Expression) else repr(value)


def _key(key: Sequence[str | int]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in key)
    return "".join(steps).removeprefix(".")


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
