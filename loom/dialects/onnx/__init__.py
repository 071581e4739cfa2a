"""ONNX models as graphs: a vertex for each input, initializer, node and output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loom.errors import MissingExtraError

try:
    import onnx  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Reading ONNX models", "onnx") from error

from loom.dialects.onnx import _dialect  # noqa: F401 - defining it registers it
from loom.dialects.onnx._bodies import visit_bodies
from loom.dialects.onnx._load import load
from loom.dialects.onnx._save import save

if TYPE_CHECKING:
    from loom.dialects.onnx._schema import SCHEMA
    from loom.dialects.onnx.optimizer import RULES, Optimized, optimize

__all__ = ["RULES", "SCHEMA", "Optimized", "load", "optimize", "save", "visit_bodies"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `load` waits for neither the rule files nor pydantic."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "_schema" if name == "SCHEMA" else "optimizer"
    return getattr(import_module(f"{__name__}.{module}"), name)
