"""A model's bodies and functions are stored graphs that belong to it, named `model::path`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from loom.codec import from_row
from loom.graph.dialect import dialect_of
from loom.graph.graph import Graph
from loom.graph.host import Host, host_of
from loom.sql.session import Session
from loom.sql.stored.packed import Packed, encoded_own, pack
from loom.sql.stored.schema import GRAPH_ROWS

TYPES_WITH_BODIES = ("If", "Loop", "Scan", "SequenceMap")

_UNSURE = f"""
SELECT name, props, graph IN (
    SELECT graph FROM _loom.vertex_counts JOIN _loom.type ON code = type
    WHERE rows > 0 AND (text ->> '$') IN {TYPES_WITH_BODIES}
)
FROM {GRAPH_ROWS} WHERE model IS NULL AND (props ->> '_type') = 'onnx'
    AND (props ->> '_source') <> ''
    AND name NOT IN (SELECT model FROM {GRAPH_ROWS} WHERE model IS NOT NULL)
ORDER BY name
"""


class LackingBodiesWarning(UserWarning):
    """Of a database or a corpus that an earlier Loom wrote."""


class SourceWithBodies(str):
    """A loaded model's `_source`. Copies of the graph share it, and so they keep the bodies."""

    bodies: Mapping[str, Graph]


def attach_bodies(graph: Graph, bodies: Mapping[str, Graph]) -> None:
    source = SourceWithBodies(graph.pmap.get("_source", ""))
    source.bodies = bodies
    graph.pmap["_source"] = source


def detach_model(graph: Graph) -> None:
    """Let a graph from a model's file keep its bodies and the file's path, but not the weights."""
    bodies = _bodies_of(graph)
    graph.pmap["_source"] = str.__str__(graph.pmap["_source"])
    attach_bodies(graph, bodies or {})


def body_name(model: str, path: str) -> str:
    return f"{model}::{path}"


def lacking_bodies(session: Session) -> list[str]:
    """The models that were stored without their bodies, and seem to have some."""
    rows = session.execute(_UNSURE)
    return [name for name, props, has_owner in rows if has_owner or may_have_functions(props)]


def may_have_functions(own_props: str) -> bool:
    """A main graph has no sign of a function but the domain of its calls."""
    domains = json.loads(own_props).get("opsets") or ()
    return any(own and not own.startswith(("ai.onnx", "com.microsoft")) for own in domains)


def warn_of_lacking(names: Sequence[str], place: str, remedy: str) -> None:
    if names:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        warnings.warn(
            f"{place} lacks any bodies and functions of {names[0]!r}{more}, so those are skipped; "
            + remedy,
            LackingBodiesWarning,
            stacklevel=3,
        )


def pack_model(host: Host) -> Packed:
    """The rows of a graph that enters a database, and of its bodies. The graph stays as it is."""
    host = host.in_memory()
    source, bodies = host.graph.pmap.get("_source"), _bodies_of(host.graph)
    if bodies:
        host = host_of(host.graph.copy())
        bodies = {path: body.copy() for path, body in bodies.items()}
        bodies = {path: bodies[path] for path in settle_bodies(host.graph, bodies)}
    rows = pack(host)
    checksums = {}
    if source and hasattr(source, "checksums"):
        checksums = source.checksums(from_row(*rows.header.own_props))
    rows = _with_props(rows, checksums)
    if bodies is None:
        return rows._replace(bodies=None)
    packed = {path: _with_props(pack(host_of(own)), checksums) for path, own in bodies.items()}
    return rows._replace(bodies=packed)


def settle_bodies(main: Graph, bodies: Mapping[str, Graph]) -> list[str]:
    """Bring a model's graphs into step with each other, and give the bodies that remain."""
    dialect = dialect_of(main)
    return dialect._settle(bodies) if dialect else list(bodies)


def _bodies_of(graph: Any) -> Mapping[str, Graph] | None:
    """None if the graph has only the path of its model."""
    if "_source" not in graph.pmap:
        return {}
    source = graph.pmap.get("_source")
    bodies: Mapping[str, Graph] | None = getattr(source, "bodies", None)
    if bodies is None and hasattr(source, "model") and (dialect := dialect_of(graph)):
        return dialect._bodies()
    return bodies


def _with_props(rows: Packed, props: Mapping[str, Any]) -> Packed:
    if not props:
        return rows
    own = from_row(*rows.header.own_props) | dict(props)
    return rows._replace(header=rows.header._replace(own_props=encoded_own(own)))
