"""Graphs in memory, and the one interface through which the engine reads and edits any graph."""

from loom.graph.graph import Graph

__all__ = ["Graph"]
