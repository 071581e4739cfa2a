"""The tables that queries read, and how a property's value is found in them.

Every layout has these relations, and a column `graph` in each if it holds several graphs:

    vertex(id, type, fan_in, fan_out)
    edge(src, dst, src_type, dst_type, fan_in, peer, peer_type)
    edge_use(src, dst, src_type, dst_type)
    operand(src, dst, src_type, dst_type, output, slot, from_end, fan_in)

An edge row repeats its ends' type codes and its target's number of inputs, so a typed pattern edge
is one scan. Where the target has exactly two inputs, `peer` is the other one; elsewhere it is -1.
`edge_use` has one row for each use, with its properties. `operand` has one for each use that
is an operand: the source's output, the slot counted from 0 and from -1, and how many there are.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.expressions.dynamic import constant, from_json
from loom.compile.expressions.formula import Maybe
from loom.compile.expressions.sequences import at_key, item_at
from loom.compile.expressions.spellings import DUCKDB, Spellings
from loom.compile.syntax import Sql, call
from loom.language.pattern import Key, split_at_index
from loom.values import OPAQUE

Relation: TypeAlias = Literal["vertex", "edge", "edge_use", "operand"]

UNREAD_ITEM = f'{{"$item":{OPAQUE}}}'
"""Stands for an item of what JSON cannot hold."""


class Value(NamedTuple):
    """A property as `loom.values.comparable_text` spells it, and what else is known of it.

    A missing key gives `null`. An index that is out of range gives NULL: it cannot be computed.
    """

    text: Maybe
    number: Maybe = None
    string: Maybe = None


@dataclass(frozen=True)
class Layout:
    """What all layouts share; the functions on values are DuckDB's."""

    spellings: ClassVar[Spellings] = DUCKDB
    inlines_columns: ClassVar[bool] = False
    """Whether the engine copies a column's expression to each place that names the column."""

    @property
    def many_graphs(self) -> bool:
        """Whether a query spans several graphs, and so must join on `graph` too."""
        return False

    @property
    def counts_uses(self) -> bool:
        """Whether `vertex` has `fan_operands` and `fan_uses` where a query tests those."""
        return False

    def source(self, relation: Relation) -> tuple[Sql, list[Sql]]:
        """What to read a relation from, and the conditions that pick its rows."""
        return syntax.table(relation), []

    def value(self, relation: Relation, key: Key) -> Value:
        names, steps = split_at_index(key)
        text = formula.first(self.text_at(names), formula.literal("null"))
        for step in steps:
            text = formula.let(text, partial(_text_after, step))
        return Value(text)

    def text_at(self, key: tuple[str, ...]) -> Maybe:
        """The row's property, or NULL."""
        raise NotImplementedError

    def literal(self, text: str) -> Maybe:
        """Canonical JSON, spelt as `value` spells it."""
        return formula.literal(text)

    def sorted_list(self, items: list[Sql]) -> Sql:
        return call("list_sort", call("list_value", *items))


@dataclass(frozen=True)
class ColumnLayout(Layout):
    """A mirror of one graph, in which each key that the query names has two typed columns."""

    vertex_keys: tuple[Key, ...] = ()
    edge_keys: tuple[Key, ...] = ()

    @property
    def counts_uses(self) -> bool:
        return True

    def value(self, relation: Relation, key: Key) -> Value:
        keys = self.vertex_keys if relation == "vertex" else self.edge_keys
        return Value(*map(formula.column, value_columns(keys.index(key))))


def _text_after(step: str | int, text: Maybe) -> Maybe:
    owner = from_json(text)
    item = at_key(owner, step) if isinstance(step, str) else item_at(owner, constant(step))
    is_opaque = formula.op("({0} IN ({1}, {2}))", text, OPAQUE, UNREAD_ITEM)
    return formula.when(is_opaque, formula.literal(UNREAD_ITEM), item.json)


def value_columns(position: int) -> tuple[str, str]:
    return f"key{position}", f"key{position}_number"
