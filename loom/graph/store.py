"""The name under which the first release pickled the contents of a `Graph`."""

from loom.graph.overlay import Overlay as Store

__all__ = ["Store"]
