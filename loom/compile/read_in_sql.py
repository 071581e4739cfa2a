"""How a query over many graphs reads the values that expressions name. This is DuckDB's way."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from loom.codec import escaped
from loom.compile.expressions import formula
from loom.compile.expressions.spellings import DUCKDB, Spellings
from loom.compile.json_layout import SCHEMA, extract
from loom.compile.layout import Layout, Relation
from loom.compile.scans import scan
from loom.compile.syntax import Sql, column, written
from loom.compile.walk_between import Maps
from loom.values import RESULTS

UNTAGGED = "untagged"
"""A table that the caller lends: for each `tagged` text of `tagged_values`, its `plain` JSON."""


class Reading:
    spellings: ClassVar[Spellings] = DUCKDB
    lends_maps: ClassVar[bool] = True
    documents: ClassVar[tuple[str, ...]] = ("props", "exact")
    """The columns of `vertex` that `value` reads."""
    words: ClassVar[Mapping[str, str]] = {
        "rows_of": "unnest({0})",
        "by_slot": "list({0} ORDER BY slot)",
        "no_ids": "CAST([] AS BIGINT[])",
        "list": "[{0}]",
        "has": "list_contains({0}, {1})",
        "output_keys": "(SELECT graph, json_extract_string(props, '$._output_keys[*]') "
        f"AS output_keys FROM {SCHEMA}.graph)",
    }

    def __init__(self, layout: Layout) -> None:
        self.maps: Maps | None = {} if self.lends_maps else None
        """Those that the queries made so far must be lent."""
        self.layout = layout
        self.reads_uses = False
        """Whether `value` is also read of the rows of `edge_use`."""
        self._keys: dict[tuple[str, ...], None] = {}

    def table(self, name: str) -> str:
        return name

    def text(self, tree: Sql) -> str:
        return written(tree)

    def value(self, key: tuple[str, ...], output: str | None) -> str:
        """The JSON at the key, or NULL: the vertex's own, or that of the output in this column."""
        self._keys[key] = None
        props, exact = (
            name if output is None else f"json_extract({name}, '/{RESULTS}/' || {output})"
            for name in self.documents
        )
        # Unlike `props`, `exact` tells 2.0 from 2 and holds infinity.
        exact = self._at(exact, tuple(map(escaped, key)))
        untagged = f"(SELECT plain FROM {UNTAGGED} WHERE tagged = {exact})"
        return f"coalesce({untagged}, {exact}, {self._at(props, key)})"

    def tagged_values(self) -> str | None:
        """A query for the values at the keys read so far that only Python can turn into JSON."""
        if not self._keys:
            return None
        owners: list[Relation] = ["vertex", "edge_use"] if self.reads_uses else ["vertex"]
        scans = (scan(self.layout, owner, {"exact": column("exact")}) for owner in owners)
        rows = " UNION ALL ".join(map(self.text, scans))
        documents = f"list_append(json_extract(exact, '$.{RESULTS}[*]'), exact)"
        values = ", ".join(self._at("document", tuple(map(escaped, key))) for key in self._keys)
        return f"""SELECT DISTINCT tagged FROM (SELECT unnest([{values}]) AS tagged FROM (
            SELECT unnest({documents}) AS document FROM ({rows}) WHERE contains(exact, '"$')
        )) WHERE contains(tagged, '"$')"""

    def _at(self, document: str, key: tuple[str, ...]) -> str:
        text = formula.op("text", extract(formula.column(document), key))
        return formula.inline(text, self.spellings)
