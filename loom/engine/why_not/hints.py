"""Types and keys that a pattern names and the graph lacks altogether."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import takewhile
from typing import Any, Literal, TypeAlias

from loom.aql.pattern import TYPE_KEY, Key, Node, Pattern, Reference
from loom.compile.resolve_pattern import value_of
from loom.engine.why_not.wording import key_text
from loom.errors import did_you_mean
from loom.graph.host import Host
from loom.sql.query import query
from loom.sql.stored.graph import StoredHost
from loom.values import Props, lookup, parallel_props

Table: TypeAlias = Literal["vertices", "edges"]
_NOUN = {"vertices": "vertex", "edges": "edge"}


def unknown_words(
    host: Host, patterns: Iterable[Pattern], params: Mapping[str, Any] | None
) -> Iterator[str]:
    @cache
    def known(table: Table, inside: Key | None) -> list[str]:
        read = _stored_words if isinstance(host, StoredHost) else _words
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
    words: set[Any] = set()
    for props in _all_props(host, table):
        if inside is None:
            if isinstance(kind := props.get("_type"), str):
                words.add(kind)
        elif isinstance(found := lookup(props, inside), dict):
            words.update(found)
    return words


def _all_props(host: Host, table: Table) -> Iterator[Props]:
    vertices, edges = host.topology()
    if table == "vertices":
        yield from map(host.props, vertices.tolist())
        return
    for source, target in edges.tolist():
        props = host.props((source, target))
        yield props
        yield from parallel_props(props)


def _stored_words(host: Host, table: Table, inside: Key | None) -> set[Any]:
    """Like `_words`, without bringing the graph's rows into Python."""
    rows = f"SELECT type, props FROM {table}"
    if table == "edges":
        also = "SELECT unnest(json_extract(props, '$._also[*]')) AS one FROM edges"
        rows += f" UNION ALL SELECT one ->> '_type', one FROM ({also})"
    if inside is None:
        found = query(host.graph, f"SELECT DISTINCT type FROM ({rows})")
    else:
        pointer = "".join("/" + str(s).replace("~", "~0").replace("/", "~1") for s in inside)
        text = f"SELECT DISTINCT unnest(json_keys(props, ?)) FROM ({rows})"
        found = query(host.graph, text, [pointer or "$"])
    return set(found.to_arrow_table().column(0).to_pylist())
