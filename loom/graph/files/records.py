"""A graph taken apart into rows, as every format writes it."""

from __future__ import annotations

from typing import Any, NamedTuple

from loom.codec import tagged
from loom.errors import FileError
from loom.graph.files.json_text import dumps
from loom.graph.host import host_of
from loom.values import Props

FORMAT_VERSION = 1
IN_PORT = "_in_port"
"""An edge's place among its target's inputs, written only where row order does not give it."""


class Records(NamedTuple):
    """Rows of encoded values, by column name."""

    vertices: list[Props]
    edges: list[Props]
    graph: Props
    header: Props


def take_apart(graph: Any, ends: tuple[str, str] = ("src", "dst")) -> Records:
    host = host_of(graph).in_memory()
    ids = host.topology()[0].tolist()
    vertices = [{"id": v, **_fields(host.props(v), f"vertex {v}", ("id",))} for v in ids]
    ports: dict[tuple[int, int], int] = {}
    for target in ids:
        sources = list(host.sources(target))
        if sources != sorted(sources):
            ports.update({(source, target): port for port, source in enumerate(sources)})
    edges = []
    for source in ids:
        for target in host.targets(source):
            edge = (source, target)
            row = {ends[0]: source, ends[1]: target}
            row |= _fields(host.props(edge), f"edge {edge}", (*ends, IN_PORT))
            if edge in ports:
                row[IN_PORT] = ports[edge]
            edges.append(row)
    own = _fields(dict(host.graph.pmap), "the graph", ("_loom",))
    return Records(vertices, edges, own, {"version": FORMAT_VERSION, "next_id": host.next_id})


def columns_of(rows: list[Props], leading: tuple[str, ...]) -> list[str]:
    # `_type` is always there, so that a property called `type` is not taken for it.
    return list(dict.fromkeys([*leading, "_type", *(name for row in rows for name in row)]))


def _fields(props: Props, owner: str, reserved: tuple[str, ...]) -> Props:
    fields = {}
    for key, value in props.items():
        try:
            if not isinstance(key, str):
                raise ValueError("a property's name must be a string")
            fields[_column_name(tagged(key), reserved)] = tagged(value)
        except ValueError as error:
            raise FileError(f"{owner}, property {key!r}: {error}") from None
    return fields


def _column_name(key: str, reserved: tuple[str, ...]) -> str:
    """The name, in quotes if a reader or a spreadsheet would take it for something else."""
    plain = (key[:1].isalpha() or key[:1] == "_") and key.isprintable() and key == key.strip()
    taken = key.lower() in reserved or (key.lower() == "_type" and key != "_type")
    return key if plain and not taken else dumps(key)
