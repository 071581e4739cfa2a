"""The options `select`, `where`, `unless` and `rewrite`: each is a text, or is read already."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import Any, TypeAlias

from loom.errors import ArgumentTypeError
from loom.language.expression import Expression
from loom.language.pattern import Pattern
from loom.language.read_aql import parse
from loom.language.read_expression import read_conditions
from loom.language.replacement import Replacement
from loom.language.selection import Definitions, Selection, spell_out
from loom.language.statements import read_right_side, scope_of
from loom.language.terms import has_term, read_terms
from loom.language.tokens import Source, tokenize

Select: TypeAlias = Pattern | Selection
RightSide: TypeAlias = tuple[Pattern, dict[str, Expression]] | Replacement


def select_option(select: Any) -> Select:
    if isinstance(select, Selection):
        return select
    return _read_select(select) if isinstance(select, str) else parse(select)


def unless_option(unless: Any) -> tuple[Select, ...]:
    """Nothing, a pattern, or a list of them."""
    several = unless if isinstance(unless, list | tuple) else [unless]
    return () if unless is None else tuple(map(select_option, several))


def where_option(where: Any, select: Select, functions: Collection[str] = ()) -> list[Expression]:
    """The conditions of a `where` that is no function."""
    if isinstance(where, str):
        return _read_where(where, select, frozenset(functions))
    if isinstance(where, list) and where and all(isinstance(part, Expression) for part in where):
        return where
    raise ArgumentTypeError(
        f"where must be a function or an expression, not {type(where).__name__}"
    )


def rewrite_option(rewrite: Any, select: Select, functions: Collection[str] = ()) -> RightSide:
    if isinstance(rewrite, Replacement | tuple) and rewrite:
        return rewrite
    if isinstance(rewrite, str):
        return _read_rewrite(rewrite, select, frozenset(functions))
    if isinstance(select, Selection):
        raise ArgumentTypeError(f"a term is rewritten to a term, as text, not {rewrite!r}")
    return parse(rewrite), {}


@lru_cache(maxsize=256)
def _read_select(text: str) -> Select:
    span = tokenize(Source(text))
    if has_term(span):
        return spell_out(read_terms(span), span.one_line, Definitions())
    return parse(text)


@lru_cache(maxsize=256)
def _read_where(text: str, select: Select, functions: frozenset[str]) -> list[Expression]:
    return read_conditions(tokenize(Source(text)), scope_of(select, functions))


@lru_cache(maxsize=256)
def _read_rewrite(text: str, select: Select, functions: frozenset[str]) -> RightSide:
    span = tokenize(Source(text))
    arrow = span.find("=>", "=>+", ";")
    if isinstance(select, Selection) and arrow is not None:
        raise span[arrow:].error("a term is rewritten to a term, such as Gemm(x, w, b)")
    return read_right_side(span, select, scope_of(select, functions))
