"""Tensor programs with a small core, and extension attributes for all that rules need to know."""

from loom.dialects.tensor._extensions import DEVICE, INDEX, POLYSIG
from loom.dialects.tensor._order_externals import OrderExternals
from loom.dialects.tensor._polysig import PolySig, Projection
from loom.dialects.tensor._program import TensorProgram
from loom.dialects.tensor._reader import Operation
from loom.dialects.tensor._remove_dead import RemoveDead
from loom.dialects.tensor._schedule import Step
from loom.dialects.tensor._schema import SCHEMA
from loom.dialects.tensor._shard import Shard
from loom.dialects.tensor._simplify_slices import SimplifySlices
from loom.ir import ScopedName

__all__ = [
    "DEVICE",
    "INDEX",
    "POLYSIG",
    "SCHEMA",
    "Operation",
    "OrderExternals",
    "PolySig",
    "Projection",
    "RemoveDead",
    "ScopedName",
    "Shard",
    "SimplifySlices",
    "Step",
    "TensorProgram",
]
