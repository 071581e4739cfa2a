"""MLIR as a graph, to be matched, analysed and rewritten. It needs the `mlir` extra."""

from loom.errors import MissingExtraError

try:
    import xdsl  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Reading MLIR", "mlir") from error

from loom.dialects.mlir._dialect import MlirDialect  # noqa: F401 - which registers it
from loom.dialects.mlir._load import load
from loom.dialects.mlir._save import save

__all__ = ["load", "save"]
