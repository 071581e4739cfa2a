"""The states that a graph went through: recorded at once, and laid out only when viewed."""

from loom.engine.snapshots.history import History
from loom.engine.snapshots.step import Step

__all__ = ["History", "Step"]
