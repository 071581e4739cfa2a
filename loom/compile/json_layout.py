"""The layout of a database file, whose rows hold their properties as JSON."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from sqlglot import exp

from loom.codec import escaped
from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.formula import Maybe, op
from loom.compile.layout import Layout, Relation
from loom.compile.syntax import Sql, call, cast, column, compare, integer, select, string
from loom.values import ALSO, OPAQUE, OPERAND_TYPE

SCHEMA = "_loom"

_NON_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}
_FLAT_TUPLE = r'\{"\$tuple":(\[[^{}]*\])\}'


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
        ends = ["graph", "src", "dst", "src_type", "dst_type"]
        documents = ["props", "exact"]
        own = select(ends + documents, self.table("edge"))
        uses = {name: column(name) for name in ends}
        uses |= {name: self.further_uses(name) for name in documents}
        has_also = call("contains", column("props"), string(f'"{ALSO}"'))
        also = select(uses, self.table("edge"), where=[has_also])
        is_dict = compare(call("left", column("props"), integer(1)), "=", string("{"))
        further = select(ends + documents, syntax.subquery(also, "also"), where=[is_dict])
        return syntax.subquery(syntax.union([own, further]), "edge_use"), chosen

    def table(self, relation: str) -> Sql:
        return exp.Table(this=syntax.name(relation), db=syntax.name(SCHEMA))

    def further_uses(self, document: str) -> Sql:
        """One row for each further use, as JSON text."""
        uses = call("json_extract", column(document), string(f"$.{ALSO}[*]"))
        return cast(call("unnest", uses), "TEXT")

    def text_at(self, key: tuple[str, ...]) -> Maybe:
        """`props` has all that can be compared, but for infinities and NaN."""
        props = formula.column("props")
        visible = op("normal", extract(props, key))
        exact = normal_json(extract(formula.column("exact"), tuple(map(escaped, key))))
        for tag, number in _NON_FINITE.items():
            exact = op("replace({0}, {1}, {2})", exact, f'{{"$float":"{tag}"}}', number)
        exact = op("substitute", exact, _FLAT_TUPLE, r"\1")
        untagged = formula.when(formula.negation(op("contains", exact, '"$')), exact)
        is_opaque = formula.both(op("contains", props, OPAQUE), op("contains", visible, OPAQUE))
        return formula.first(formula.when(is_opaque, untagged), visible)

    def literal(self, text: str) -> Maybe:
        return op("normal", text)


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


def extract(document: Maybe, key: tuple[str, ...]) -> Maybe:
    """The JSON at a key, or NULL. Unlike a JSON pointer, it never takes a name for an index."""
    for step in key:
        if step.isdigit() or step == "-":
            path = f'$."{step}"'
        else:
            path = "/" + step.replace("~", "~0").replace("/", "~1")
        document = op("json_extract({0}, {1})", document, path)
    return document
