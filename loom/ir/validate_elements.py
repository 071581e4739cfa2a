"""Validating the properties of all vertices and edges, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from loom.graph.bulk import Integers, collector_paused
from loom.graph.host import Host
from loom.ir.element_types import ElementTypes
from loom.ir.report import Issue, error_at
from loom.values import Element

# Small enough for a chunk's dicts to stay in the processor's cache.
_CHUNK = 1024


def validate_elements(host: Host, vertex: ElementTypes, edge: ElementTypes) -> list[Issue]:
    """The faults of the vertices, then those of the edges, each in ascending order."""
    vertices, edges = host.topology()
    with collector_paused():
        vertex_chunks = (part.tolist() for part in _parts(vertices))
        edge_chunks = (list(zip(*part.T.tolist(), strict=True)) for part in _parts(edges))
        return [
            *_issues(vertex, host, vertex_chunks),
            *_issues(edge, host, edge_chunks),
        ]


def _parts(rows: Integers) -> Iterator[Integers]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


def _issues(types: ElementTypes, host: Host, chunks: Iterable[list[Any]]) -> list[Issue]:
    found: list[tuple[Element, str]] = []
    for elements in chunks:
        chunk = list(map(host.props, elements))
        found += [(elements[position], message) for position, message in types.problems(chunk)]
    found.sort(key=itemgetter(0))  # hosts list their edges in different orders
    return [error_at(element, message) for element, message in found]
