"""Types and keys that a pattern names and the graph lacks altogether."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import takewhile
from typing import Any, Literal, TypeAlias

from loom.compile.resolve_pattern import value_of
from loom.engine.why_not.wording import key_text
from loom.errors import did_you_mean
from loom.graph.host import Host
from loom.graph.uses import unfolded
from loom.language.expression import Expression
from loom.language.pattern import TYPE_KEY, Attribute, Constant, Key, Node, Pattern, Reference
from loom.language.read_expression import LAZY_KEY
from loom.language.selection import Selection
from loom.sql.query import query
from loom.values import ALSO

Table: TypeAlias = Literal["vertices", "edges"]
_NOUN = {"vertices": "vertex", "edges": "edge"}


def words_of(source: Pattern | Selection | Expression) -> Pattern:
    """A pattern that names the same types and keys."""
    if isinstance(source, Pattern):
        return source
    if isinstance(source, Selection):
        clauses = [Attribute(TYPE_KEY, ":", (Constant(name),)) for name in source.types]
    else:
        keys = [read.key for read in source.reads if read.kind == "value"]
        clauses = [Attribute(key, ":", ()) for key in keys if key[:1] != (LAZY_KEY,)]
    return Pattern((Node(name="any", attributes=tuple(clauses)),))


def unknown_words(
    host: Host, patterns: Iterable[Pattern], params: Mapping[str, Any] | None
) -> Iterator[str]:
    @cache
    def known(table: Table, inside: Key | None) -> list[str]:
        read = _stored_words if host.tables else _words
        return sorted(word for word in read(host, table, inside) if isinstance(word, str))

    def check_key(table: Table, key: Key) -> Iterator[str]:
        for depth, step in enumerate(takewhile(lambda step: isinstance(step, str), key)):
            if key != TYPE_KEY and step not in (keys := known(table, key[:depth])):
                missing = key_text(key[: depth + 1])
                yield f"no {_NOUN[table]} has the key {missing!r}{did_you_mean(step, keys)}"
                return

    for pattern in patterns:
        for element in (*pattern.nodes, *pattern.edges):
            for clause in element.clauses():
                on_vertex = isinstance(element, Node) or clause.subject == "via"
                table: Table = "vertices" if on_vertex else "edges"
                if isinstance(clause.subject, tuple):
                    yield from check_key(table, clause.subject)
                for operand in clause.operands:
                    if isinstance(operand, Reference):
                        yield from check_key("vertices", operand.key)
                    elif clause.subject in (TYPE_KEY, "via") and clause.operator in (":", "!="):
                        word, types = value_of(operand, params), known(table, None)
                        if isinstance(word, str) and word not in types:
                            advice = did_you_mean(word, types)
                            yield f"no {_NOUN[table]} has the type {word!r}{advice}"


def _words(host: Host, table: Table, inside: Key | None) -> set[Any]:
    """The keys of the dicts at `inside`, or with None the types."""
    store = host.store
    ids = store.vertex_ids()
    props = store.props(ids) if table == "vertices" else unfolded(store.inputs(ids).props)[1]
    values, _ = props.get(TYPE_KEY if inside is None else inside).distinct()
    if inside is None:
        return {kind for kind in values if isinstance(kind, str)}
    return {key for value in values if isinstance(value, dict) for key in value}


def _stored_words(host: Host, table: Table, inside: Key | None) -> set[Any]:
    """Like `_words`, without bringing the graph's rows into Python."""
    rows = f"SELECT type, props FROM {table}"
    if table == "edges":
        also = f"SELECT unnest(json_extract(props, '$.{ALSO}[*]')) AS one FROM edges"
        rows += f" UNION ALL SELECT one ->> '_type', one FROM ({also})"
    if inside is None:
        found = query(host.graph, f"SELECT DISTINCT type FROM ({rows})")
    else:
        pointer = "".join("/" + str(s).replace("~", "~0").replace("/", "~1") for s in inside)
        text = f"SELECT DISTINCT unnest(json_keys(props, ?)) FROM ({rows})"
        found = query(host.graph, text, [pointer or "$"])
    return set(found.to_arrow_table().column(0).to_pylist())
