"""How compiled queries read a corpus's properties, and how they are written as Spark SQL."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from sqlglot import exp

from loom.compile import syntax
from loom.compile.expressions.spark_spellings import SPARK
from loom.compile.flat_props import EXACT, LENGTH, RESULTS, step_text
from loom.compile.layout import Layout, Relation, Value
from loom.compile.read_in_sql import Reading
from loom.compile.syntax import Sql, call, cast, column, integer, string
from loom.language.pattern import Key

_MOST_DIGITS = 4300
_PLAIN_TEXT = re.compile(r'[\w"/#.<> \[\]-]*', re.ASCII)


@dataclass(frozen=True)
class SparkLayout(Layout):
    """A corpus, whose rows hold their properties in the map `flat`; see `flat_props`."""

    @property
    def many_graphs(self) -> bool:
        return True

    def value(self, relation: Relation, key: Key) -> Value:
        path, steps = string(""), ""
        for step in key:
            if isinstance(step, str) or step >= 0:
                steps += step_text(step)
            else:
                path, steps = _from_end(call("concat", path, string(steps)), step), ""
        text = _at(call("concat", path, string(steps)))
        return Value(text, cast(text.copy(), "DOUBLE", safe=True))

    def unquoted(self, text: Sql) -> Sql:
        items = call("concat", string("["), text.copy(), string("]"))
        first = call("get", call("from_json", items, string("array<string>")), integer(0))
        return syntax.when(call("startswith", text, string('"')), first)

    def exact_integer(self, text: Sql) -> Sql:
        """Spark's integers end at 38 digits, so this is text that sorts as those of one sign do."""
        digits = call("replace", text.copy(), string("-"), string(""))
        padded = call("lpad", digits, integer(_MOST_DIGITS), string("0"))
        reverse = call("translate", padded.copy(), string("0123456789"), string("9876543210"))
        return syntax.when(call("startswith", text, string("-")), reverse, padded)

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


def _at(path: Sql) -> Sql:
    return call("try_element_at", column("flat"), path)


def _from_end(list_path: Sql, index: int) -> Sql:
    """The path of an item counted from the end. A lambda names the list's, which is used twice."""
    length = cast(_at(call("concat", column("list_path"), string(LENGTH))), "BIGINT")
    position = cast(syntax.plus(length, integer(max(index, -(2**31)))), "TEXT")
    item_path = call("concat", column("list_path"), position, string("/"))
    function = exp.Lambda(this=item_path, expressions=[syntax.name("list_path")])
    return call("get", call("transform", call("array", list_path), function), integer(0))
