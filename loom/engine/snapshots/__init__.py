"""The states that a graph went through: recorded at once, and laid out only when viewed."""

from loom.engine.snapshots.edit_recorder import EditRecorder
from loom.engine.snapshots.history import History

__all__ = ["EditRecorder", "History"]
