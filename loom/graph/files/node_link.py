"""NetworkX's node-link JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from loom.codec import untagged
from loom.errors import FileError
from loom.graph.files.build import Rows, build, read_header
from loom.graph.files.columns import LINK, VERTEX, Layout, Roles, layout_of
from loom.graph.files.disk import new_file, read_text
from loom.graph.files.json_text import dumps, loads
from loom.graph.files.records import take_apart
from loom.graph.graph import Graph


def read(path: Path) -> Graph:
    document = loads(read_text(path), path)
    if not isinstance(document, dict):
        raise FileError(f"{path}: not node-link JSON, which is an object with 'nodes' and 'edges'")
    document = {key.lower(): value for key, value in document.items()}
    fields = document.get("graph") or {}
    own, next_id = read_header(fields, path)
    ours = "_loom" in fields
    vertices = _rows(path, document, ("nodes", "vertices"), VERTEX, ours)
    edges = _rows(path, document, ("edges", "links"), LINK, ours)
    if str(document.get("directed")).lower() in ("false", "0"):
        raise FileError(
            f'{path}: the graph is undirected; set "directed": true to read each edge '
            "from source to target"
        )
    return build(vertices, edges, own, next_id)


def write(graph: Any, path: Path) -> None:
    records = take_apart(graph, ("source", "target"))
    # Among the graph's properties, the header survives a trip through NetworkX.
    own = dumps(records.graph | {"_loom": records.header})
    with new_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(f'{{"directed": true, "multigraph": false, "graph": {own}')
        for name, rows in (("nodes", records.vertices), ("edges", records.edges)):
            file.write(f',\n"{name}": [')
            file.writelines(f"{',' if i else ''}\n  {dumps(row)}" for i, row in enumerate(rows))
            file.write("\n]")
        file.write("}\n")


def _rows(
    path: Path, document: dict[str, Any], names: tuple[str, str], roles: Roles, ours: bool
) -> Rows:
    present = [name for name in names if name in document]
    if not present:
        raise FileError(f"{path}: not node-link JSON: it has no {names[0]!r} or {names[1]!r}")
    if len(present) > 1:
        raise FileError(f"{path}: it has both {names[0]!r} and {names[1]!r}; keep one")
    items = document[present[0]]
    if not isinstance(items, list):
        raise FileError(f"{path}: {present[0]!r} must be a list")
    table = Rows(path, present[0] + "[{}]", [])
    layouts: dict[tuple[str, ...], Layout] = {}
    for number, item in enumerate(items):
        try:
            if not isinstance(item, dict):
                raise FileError(f"expected an object, not {dumps(item)[:40]}")
            if (keys := tuple(item)) not in layouts:
                layouts[keys] = layout_of(keys, roles, type_alias=not ours)
            values = list(item.values())
            table.add(number, layouts[keys], untagged(values) if ours else values)
        except FileError as error:
            raise table.fault(number, error) from None
    return table
