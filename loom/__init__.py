"""Loom matches and rewrites typed graph IRs with SQL."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loom.errors import LoomError

if TYPE_CHECKING:
    from loom.graph import Graph
    from loom.ir import IRSchema, Issue, Severity, ValidationReport

__all__ = ["Graph", "IRSchema", "Issue", "LoomError", "Severity", "ValidationReport"]

# Loaded on first use, so that the command starts quickly.
_HOMES = {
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
