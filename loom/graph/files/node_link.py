"""NetworkX's node-link JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from loom.codec import untagged
from loom.errors import FileError
from loom.graph.files.build import ParsedTable, build
from loom.graph.files.columns import LINK, VERTEX, Layout, Roles, has_roles, layout_of
from loom.graph.files.disk import new_file, read_text
from loom.graph.files.json_text import dumps, loads
from loom.graph.files.text_rows import text_rows
from loom.graph.graph import Graph
from loom.graph.table_format import read_header
from loom.graph.to_arrow import Tables


def read(path: Path) -> Graph:
    document = loads(read_text(path), path)
    if not isinstance(document, dict):
        raise FileError(f"{path}: not node-link JSON, which is an object with 'nodes' and 'edges'")
    document = {key.lower(): value for key, value in document.items()}
    fields = document.get("graph") or {}
    header, ours = read_header(fields, path), "_loom" in fields
    node_key, nodes = _items(path, document, "nodes", "vertices")
    link_key, links = _items(path, document, "edges", "links")
    if not has_roles(_keys(nodes), VERTEX):  # as for D3, whose links give positions
        nodes = [{"id": position} | node for position, node in enumerate(nodes)]
    type_alias = not ours and not any(
        has_roles(_keys(items), (("type",), ("_type",))) for items in (nodes, links)
    )
    vertices = _table(path, node_key, nodes, VERTEX, ours, type_alias)
    edges = _table(path, link_key, links, LINK, ours, type_alias)
    if str(document.get("directed")).lower() in ("false", "0"):
        raise FileError(
            f'{path}: the graph is undirected; set "directed": true to read each edge '
            "from source to target"
        )
    _resolve_positions(vertices.ids[0], edges)
    return build(vertices, edges, header)


def write(tables: Tables, path: Path) -> None:
    with new_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        # Among the graph's properties, the header survives a trip through NetworkX.
        file.write(f'{{"directed": true, "multigraph": false, "graph": {tables.header}')
        for name, table in (
            ("nodes", tables.vertices()),
            ("edges", tables.edges("source", "target")),
        ):
            keys = [f"{dumps(key)}: " for key in table.column_names]
            file.write(f',\n"{name}": [')
            for row, texts in enumerate(text_rows(table, dumps)):
                members = ", ".join(k + text for k, text in zip(keys, texts, strict=True) if text)
                file.write(f"{',' if row else ''}\n  {{{members}}}")
            file.write("\n]")
        file.write("}\n")


def _items(path: Path, document: dict[str, Any], *names: str) -> tuple[str, list[dict[str, Any]]]:
    """The list of objects that has one of these names, and which."""
    present = [name for name in names if name in document]
    if not present:
        raise FileError(f"{path}: not node-link JSON: it has no {names[0]!r} or {names[1]!r}")
    if len(present) > 1:
        raise FileError(f"{path}: it has both {names[0]!r} and {names[1]!r}; keep one")
    items = document[name := present[0]]
    if not isinstance(items, list):
        raise FileError(f"{path}: {name!r} must be a list")
    for number, item in enumerate(items):
        if not isinstance(item, dict):
            raise FileError(f"{path}, {name}[{number}]: expected an object, not {dumps(item)[:40]}")
    return name, items


def _keys(items: list[dict[str, Any]]) -> list[str]:
    return list(set().union(*items))


def _table(
    path: Path, name: str, items: list[dict[str, Any]], roles: Roles, ours: bool, type_alias: bool
) -> ParsedTable:
    table = ParsedTable(path, name + "[{}]", len(roles))
    layouts: dict[tuple[str, ...], Layout] = {}
    for number, item in enumerate(items):
        try:
            if (keys := tuple(item)) not in layouts:
                layouts[keys] = layout_of(keys, roles, type_alias)
            values = list(item.values())
            table.add(number, layouts[keys], untagged(values) if ours else values)
        except FileError as error:
            raise table.fault_at(number, error) from None
    return table.finished()


def _resolve_positions(ids: list[Any], edges: ParsedTable) -> None:
    """Before version 2, NetworkX gave a link's ends as positions in the list of nodes."""
    if not all(type(end) is int and 0 <= end < len(ids) for ends in edges.ids for end in ends):
        return
    if any(str(vertex)[:1].isdigit() and str(vertex).strip("0123456789.") == "" for vertex in ids):
        edges.hint = (
            "; if the file links nodes by position, as NetworkX 1 did, "
            "give each link its nodes' IDs instead"
        )
    else:
        edges.ids = [[ids[position] for position in ends] for ends in edges.ids]
