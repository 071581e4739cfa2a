"""LLVM IR as a graph, to be matched and analysed. It needs the `llvm` extra."""

from loom.errors import MissingExtraError

try:
    import llvmlite  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Reading LLVM IR", "llvm") from error

from loom.dialects.llvm._load import load

__all__ = ["load"]
