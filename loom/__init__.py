"""Loom matches and rewrites typed graph IRs with SQL."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loom.errors import LoomError

if TYPE_CHECKING:
    from loom.engine.edit import edit
    from loom.engine.program import Program
    from loom.graph import Graph
    from loom.graph.files import read_graph, write_graph
    from loom.graph.order import topological_order
    from loom.ir import IRSchema, Issue, Severity, ValidationReport
    from loom.sql.database import Database
    from loom.sql.query import query

__all__ = [
    "Database",
    "Graph",
    "IRSchema",
    "Issue",
    "LoomError",
    "Program",
    "Severity",
    "ValidationReport",
    "edit",
    "query",
    "read_graph",
    "topological_order",
    "write_graph",
]

# Loaded on first use, so that the command starts quickly.
_HOMES = {
    "Database": "loom.sql.database",
    "edit": "loom.engine.edit",
    "Program": "loom.engine.program",
    "query": "loom.sql.query",
    "read_graph": "loom.graph.files",
    "topological_order": "loom.graph.order",
    "write_graph": "loom.graph.files",
    "Graph": "loom.graph",
    "IRSchema": "loom.ir",
    "Issue": "loom.ir",
    "Severity": "loom.ir",
    "ValidationReport": "loom.ir",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'loom' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
