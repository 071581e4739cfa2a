"""PyTorch programs as graphs: a vertex for each node of `torch.fx`."""

from loom.errors import MissingExtraError

try:
    import torch  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Reading PyTorch programs", "fx") from error

from loom.dialects.fx import _dialect  # noqa: F401 - defining it registers it
from loom.dialects.fx._backend import backend
from loom.dialects.fx._load import load
from loom.dialects.fx._to_module import to_module

__all__ = ["backend", "load", "to_module"]
