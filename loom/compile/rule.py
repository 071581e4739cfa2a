"""`Rule`: what AQL and terms are lowered to. It has atoms and conditions, and then actions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

from loom.compile.resolve_pattern import Query, resolve_pattern
from loom.compile.resolve_rewrite import Rewrite, resolve_rewrite
from loom.compile.resolve_term import Component, Located, Variant, resolve_term
from loom.errors import ArgumentError, ArgumentTypeError
from loom.language.expression import Expression
from loom.language.read_options import (
    Select,
    rewrite_option,
    select_option,
    unless_option,
    where_option,
)
from loom.language.replacement import Replacement
from loom.language.selection import Condition, Selection

Actions: TypeAlias = Rewrite | Replacement
"""Edits of vertices and edges, or values to put in the place of others."""

_resolve_pattern_once = lru_cache(maxsize=512)(resolve_pattern)
_resolve_rewrite_once = lru_cache(maxsize=512)(resolve_rewrite)


class Strictness(NamedTuple):
    """What a pattern of vertices and edges asks for besides those."""

    induced: bool = True
    attributes: bool = True
    shared: frozenset[str] = frozenset()


class Agreement(NamedTuple):
    names: Sequence[str]
    on_outputs: bool
    """AQL binds vertices, whichever of their outputs an edge carries."""


@dataclass(frozen=True, eq=False)
class Body:
    """A rule's left side. A match is a way in which one of the variants fits."""

    source: Select
    """As it was written, for messages and callbacks."""
    names: tuple[str, ...]
    starred: tuple[str, ...]
    roots: tuple[str, ...]
    """The names that tell one match from another."""
    variants: Sequence[Variant]
    binds_values: bool
    """Whether a name stands for an output of a vertex, which other names may share."""
    where: Sequence[Expression] = ()
    """The conditions that hold for all variants."""
    unless: Sequence[Body] = ()
    """The negations, but for those that are part of a variant's query."""

    @property
    def query(self) -> Query:
        """The one query of a body that binds vertices."""
        assert not self.binds_values
        return self.variants[0].components[0].query

    @cached_property
    def conditions(self) -> list[Expression]:
        own = (test.expression for variant in self.variants for test in variant.conditions)
        return list(dict.fromkeys([*own, *self.where]))

    def conditions_of(self, variant: Variant) -> list[Condition]:
        return [*variant.conditions, *(Condition(condition, {}) for condition in self.where)]

    def with_query(self, query: Query) -> Body:
        return replace(self, variants=[_one_variant(query)])

    def agreement(self, other: Body) -> Agreement:
        """What a match of an `unless` must share with one of these, to rule it out."""
        names = [name for name in other.names if name in self.names]
        return Agreement(names, on_outputs=self.binds_values and other.binds_values)

    def parts(self, names: Collection[str]) -> Iterator[tuple[Query, list[int]]]:
        """Each of its queries, with the nodes that have these names."""
        for variant in self.variants:
            reads = [read for condition in variant.conditions for read in condition.reads]
            for part in variant.components:
                nodes = {place.node for name, place in part.values.items() if name in names}
                # No query has the operands that a starred name stands for, so they may be anywhere.
                reads_lists = part.starred and any(read.key for read in reads)
                yield part.query, [] if reads_lists else sorted(nodes)


@dataclass(frozen=True, eq=False)
class Rule:
    body: Body
    actions: Actions


def lower_body(
    select: Any,
    where: Any = None,
    unless: Any = None,
    params: Mapping[str, Any] | None = None,
    functions: Collection[str] = (),
    strictness: Strictness = Strictness(),  # noqa: B008 - it is immutable
) -> Body:
    """Each part is a text, or is read already."""
    if params is not None and not isinstance(params, Mapping):
        raise ArgumentTypeError(f"params must be a dict, not {type(params).__name__}")
    source, others = select_option(select), unless_option(unless)
    conditions = () if where is None else where_option(where, source, functions)
    if isinstance(source, Selection):
        body = Body(source, source.names, source.starred, source.roots, resolve_term(source), True)
    else:
        within = tuple(other for other in others if not isinstance(other, Selection))
        others = tuple(other for other in others if isinstance(other, Selection))
        options: dict[str, Any] = {**strictness._asdict(), "unless": within}
        if params:
            query = resolve_pattern(source, params, **options)
        else:
            query = _resolve_pattern_once(source, **options)
        body = Body(source, query.names, (), query.names, [_one_variant(query)], False)
    loose = Strictness(induced=False, attributes=strictness.attributes)
    negations = [lower_body(other, params=params, strictness=loose) for other in others]
    return replace(body, where=conditions, unless=negations)


def lower_rule(
    body: Body, rewrite: Any, params: Mapping[str, Any] | None, functions: Collection[str]
) -> Rule:
    right = rewrite_option(rewrite, body.source, functions)
    if isinstance(right, Replacement):
        return Rule(body, right)
    assert not isinstance(body.source, Selection)
    if body.query.shared:
        raise ArgumentError("matches with shared nodes cannot be rewritten")
    pattern, values = right
    if not (values or params):
        return Rule(body, _resolve_rewrite_once(body.source, pattern))
    known: Any = ChainMap(values, params or {})  # type: ignore[arg-type]
    return Rule(body, resolve_rewrite(body.source, pattern, known))


def _one_variant(query: Query) -> Variant:
    values = {name: Located(node, 0) for node, name in enumerate(query.names)}
    return Variant([Component(query, values, [])])
