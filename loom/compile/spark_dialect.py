"""How compiled queries read a corpus's properties, and how they are written as Spark SQL."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from sqlglot import exp

from loom.compile import syntax
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import without_zero_fractions
from loom.compile.expressions.formula import Maybe
from loom.compile.expressions.spark_spellings import SPARK
from loom.compile.flat_props import EXACT, step_text
from loom.compile.layout import Layout
from loom.compile.read_in_sql import Reading
from loom.compile.syntax import Sql, call, cast, string
from loom.values import OPAQUE, RESULTS

_PLAIN_TEXT = re.compile(r'[\w"/#.<> \[\]-]*', re.ASCII)


@dataclass(frozen=True)
class SparkLayout(Layout):
    """A corpus, whose rows hold their properties in the map `flat`; see `flat_props`."""

    spellings = SPARK
    inlines_columns = True

    @property
    def many_graphs(self) -> bool:
        return True

    def text_at(self, key: tuple[str, ...]) -> Maybe:
        """What holds infinity, or is opaque, has only an exact entry."""
        path = "".join(map(step_text, key))
        exact = without_zero_fractions(_at(path + EXACT))
        exact = formula.op("replace({0}, {1}, {2})", exact, OPAQUE.replace("0.0", "0"), OPAQUE)
        return formula.first(_at(path), exact)

    def sorted_list(self, items: list[Sql]) -> Sql:
        return call("sort_array", call("array", *items))


class SparkReading(Reading):
    spellings, documents, lends_maps = SPARK, ("flat",), False
    words: ClassVar[Mapping[str, str]] = {
        "rows_of": "explode({0})",
        "by_slot": "transform(sort_array(collect_list(struct(slot AS at, {0} AS item))), "
        "_entry -> _entry.item)",
        "no_ids": "CAST(array() AS ARRAY<BIGINT>)",
        "list": "array({0})",
        "has": "array_contains({0}, {1})",
        "output_keys": "{output_keys}",
    }

    def table(self, name: str) -> str:
        return f"{{{name}}}"

    def text(self, tree: Sql) -> str:
        return spark_sql(tree)

    def value(self, key: tuple[str, ...], output: str | None) -> str:
        path = "".join(map(step_text, key))
        start = f"{SPARK.string(step_text(RESULTS))} || string({output}) || '/' || " * bool(output)
        texts = (f"try_element_at(flat, {start}{SPARK.string(path + end)})" for end in (EXACT, ""))
        return f"coalesce({', '.join(texts)})"


def spark_sql(query: Sql) -> str:
    """The text, in which each table is a `{name}` for `SparkSession.sql` to fill."""

    def respell(node: Sql) -> Sql:
        if isinstance(node, exp.Table):
            return exp.Alias(this=exp.Var(this=f"{{{node.name}}}"), alias=syntax.name(node.name))
        # Spark expands ${...} even inside quotes, and a setting changes what a backslash means.
        if node.is_string and not _PLAIN_TEXT.fullmatch(node.name):
            return cast(call("unhex", string(node.name.encode().hex())), "TEXT")
        return node

    return query.transform(respell).sql("spark", identify=True, copy=False)


def _at(path: str) -> Maybe:
    return formula.op("try_element_at(flat, {0})", path)
