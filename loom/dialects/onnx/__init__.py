"""ONNX models as graphs: a vertex for each input, initializer, node and output."""

from loom.errors import MissingExtraError

try:
    import onnx  # noqa: F401
    import onnx_ir  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Reading ONNX models", "onnx") from error

from loom.dialects.onnx import _dialect  # noqa: F401 - defining it registers it
from loom.dialects.onnx._load import load
from loom.dialects.onnx._save import save
from loom.dialects.onnx._schema import SCHEMA
from loom.dialects.onnx.optimizer import RULES, Optimized, optimize

__all__ = ["RULES", "SCHEMA", "Optimized", "load", "optimize", "save"]
