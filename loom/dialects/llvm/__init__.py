"""LLVM IR as a graph, to be matched, analysed and rewritten. It needs the `llvm` extra."""

from loom.errors import MissingExtraError

try:
    import llvmlite  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Reading LLVM IR", "llvm") from error

from loom.dialects.llvm._dialect import LlvmDialect  # noqa: F401 - which registers it
from loom.dialects.llvm._load import load
from loom.dialects.llvm._save import save

__all__ = ["load", "save"]
