"""The layout of a database file, whose rows hold their properties as JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache

from sqlglot import exp

from loom.compile import syntax
from loom.compile.layout import Layout, Relation, Value
from loom.compile.syntax import Sql, call, cast, column, compare, integer, select, string
from loom.language.pattern import Key
from loom.values import ALSO, OPAQUE, OPERAND_TYPE

SCHEMA = "_loom"


@dataclass(frozen=True)
class JsonLayout(Layout):
    """Reads the graphs with these numbers, or all. With `several`, rows say which is theirs."""

    graphs: tuple[int, ...] | None
    several: bool = False

    @property
    def many_graphs(self) -> bool:
        return self.several

    def source(self, relation: Relation) -> tuple[Sql, list[Sql]]:
        chosen = []
        if self.graphs is not None:
            chosen.append(syntax.one_of(column("graph"), list(map(integer, self.graphs))))
        if relation == "operand":
            return syntax.subquery(_operands().copy(), "operand"), chosen
        if relation != "edge_use":
            return self.table(relation), chosen
        ends = {name: column(name) for name in ("graph", "src", "dst", "src_type", "dst_type")}
        own = select({**ends, "props": column("props")}, self.table("edge"))
        ends = {name: column(name) for name in ends}
        has_also = call("contains", column("props"), string(f'"{ALSO}"'))
        also = select({**ends, "props": self.further_uses()}, self.table("edge"), where=[has_also])
        is_dict = compare(call("left", column("props"), integer(1)), "=", string("{"))
        further = select([*ends, "props"], syntax.subquery(also, "also"), where=[is_dict])
        return syntax.subquery(syntax.union([own, further]), "edge_use"), chosen

    def table(self, relation: str) -> Sql:
        return exp.Table(this=syntax.name(relation), db=syntax.name(SCHEMA))

    def further_uses(self) -> Sql:
        """One row for each further use, as JSON text."""
        return cast(
            call("unnest", call("json_extract", column("props"), string(f"$.{ALSO}[*]"))), "TEXT"
        )

    def value(self, relation: Relation, key: Key) -> Value:
        text = self.text_at(column("props"), key)
        holds_opaque = call("contains", text.copy(), string(OPAQUE))
        number = cast(text.copy(), "DOUBLE", safe=True)
        return Value(syntax.when(syntax.negate(holds_opaque), text), number)

    def text_at(self, document: Sql, key: Key) -> Sql:
        return call("json_normalize", extract(document, key))

    def literal(self, text: str) -> Sql:
        return call("json_normalize", string(text))


@cache
def _operands() -> Sql:
    """As `loom.graph.operands` has them. Each window is by type too, so filters get past it."""

    def position(key: str) -> str:
        text = f"CAST(json_extract(props, '/{key}') AS TEXT)"
        number = f"TRY_CAST({text} AS INTEGER)"
        fits = f"regexp_full_match({text}, '[0-9]+') AND {number} < {1 << 20}"
        return f"CASE WHEN {fits} THEN {number} END"

    ends, target = "graph, src, dst, src_type, dst_type", "PARTITION BY graph, dst_type, dst"
    uses = f"""
        SELECT {ends}, in_port, 0 AS further, props FROM {SCHEMA}.edge UNION ALL
        SELECT {ends}, in_port, unnest(range(1, len(also) + 1)), CAST(unnest(also) AS TEXT) FROM (
            SELECT *, json_extract(props, '$.{ALSO}[*]') AS also FROM {SCHEMA}.edge
            WHERE contains(props, '"{ALSO}"'))"""
    placed = f"""
        SELECT {ends}, coalesce({position("output")}, 0) AS output,
            row_number() OVER ({target} ORDER BY in_port, further) - 1 AS place,
            coalesce({position("index")}, place) AS wanted
        FROM ({uses}) JOIN (
            SELECT graph, json_extract_string(props, '/{OPERAND_TYPE}') AS kind FROM {SCHEMA}.graph
        ) USING (graph)
        WHERE starts_with(props, '{{')
            AND (kind IS NULL OR kind = coalesce(json_extract_string(props, '/_type'), ''))"""
    counted = f"""
        SELECT *, count(*) OVER ({target}) AS fan_in, max(wanted) OVER ({target}) AS highest,
            count(DISTINCT wanted) OVER ({target}) = fan_in AS fits FROM ({placed})"""
    return exp.Var(
        this=f"""SELECT {ends}, output, fan_in, if(fits, wanted, place) AS slot,
        slot - if(fits, highest + 1, fan_in) AS from_end FROM ({counted})"""
    )


def extract(document: Sql, key: Key) -> Sql:
    """The JSON at a key, or NULL. Unlike a JSON pointer, it never takes a name for an index."""
    for step in key:
        if isinstance(step, int):
            limited = max(-(2**31), min(step, 2**31))
            path = string(f"$[{limited}]" if step >= 0 else f"$[#{limited}]")
        else:
            path = string(f'$."{step}"') if step.isdigit() or step == "-" else pointer((step,))
        document = call("json_extract", document, path)
    return document


def pointer(key: tuple[str, ...]) -> Sql:
    text = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in key)
    if "\0" in text:  # which would end the statement
        return call("json_extract_string", string(json.dumps(text)), string("$"))
    return string(text)
