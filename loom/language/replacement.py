"""The right side of a term rule: the vertices to make, and the value that replaces each root."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from loom.errors import did_you_mean
from loom.language.braces import read_values
from loom.language.expression import Expression
from loom.language.read_expression import Scope
from loom.language.terms import Operator, Rest, Term, Variable, read_terms
from loom.language.tokens import Span


class Origin(NamedTuple):
    """A name of the left side, or the number of a new vertex; and an output other than its own."""

    origin: str | int
    output: int | None = None
    is_starred: bool = False


@dataclass(frozen=True)
class NewVertex:
    type: str | None
    operands: tuple[Origin, ...]
    values: tuple[tuple[tuple[str, ...], Expression], ...] = ()


@dataclass
class Replacement:
    """Each new vertex comes after its operands."""

    vertices: list[NewVertex] = field(default_factory=list)
    results: list[Origin] = field(default_factory=list)
    names: dict[str, Origin] = field(default_factory=dict)
    """Those that `as` gives."""

    @property
    def expressions(self) -> list[Expression]:
        return [value for vertex in self.vertices for _, value in vertex.values]


def read_replacement(span: Span, scope: Scope, roots: int) -> Replacement:
    terms, replacement = read_terms(span), Replacement()
    if len(terms) != roots:
        raise span.error(
            f"the left side has {roots} root{'s' * (roots > 1)}, and this has {len(terms)}"
        )
    replacement.results = [_source(term, scope, replacement) for term in terms]
    for vertex in replacement.vertices:
        if vertex.type is None and all(key != ("_type",) for key, _ in vertex.values):
            raise span.error("a new vertex `_(...)` needs a type, as in `{_type: a._type}`")
    return replacement


def _source(term: Term | Rest, scope: Scope, made: Replacement) -> Origin:
    if isinstance(term, Rest):
        if term.name not in scope.starred:
            raise term.place.error(
                f"{term.place.text!r} is not bound by a starred name on the left"
            )
        return Origin(str(term.name), is_starred=True)
    if isinstance(term, Variable):
        if term.name not in made.names and term.name not in scope.names:
            advice = did_you_mean(term.name, [*scope.names, *made.names])
            advice = f"; write *{term.name}" if term.name in scope.starred else advice
            raise term.place.error(f"{term.name!r} is not bound{advice}")
        return made.names.get(term.name, Origin(term.name))
    if isinstance(term, Operator):
        if len(term.types) > 1:
            raise term.place.error("a new vertex has one type")
        operands = tuple(_source(operand, scope, made) for operand in term.operands)
        made.vertices.append(NewVertex(term.types[0] if term.types else None, operands))
        return Origin(len(made.vertices) - 1)
    source = _source(term.term, scope, made)
    if term.name is not None:
        if term.name in made.names or term.name in (*scope.names, *scope.starred):
            raise term.place.error(f"{term.name!r} is bound already")
        made.names[term.name] = source
    if term.braces is not None:
        if isinstance(source.origin, str):
            raise term.place.error("only a new vertex takes values; make one, or use an AQL rule")
        vertex = made.vertices[source.origin]
        values = (*vertex.values, *read_values(term.braces, scope))
        made.vertices[source.origin] = replace(vertex, values=values)
    return source if term.output is None else source._replace(output=term.output)
