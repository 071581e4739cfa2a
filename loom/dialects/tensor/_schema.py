"""The schema of tensor programs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from loom.dialects.tensor._check import require_well_formed
from loom.dialects.tensor._core import (
    HAPPENS_BEFORE,
    OperandEdge,
    SignatureVertex,
    TensorVertex,
    Typed,
)
from loom.dialects.tensor._extensions import BUILT_IN
from loom.ir import IRSchema, require_acyclic


class TensorSchema(IRSchema):
    """Has a registry of its own, which starts with these extensions."""

    def __init__(self, extensions: Mapping[Any, type[BaseModel]]) -> None:
        super().__init__(
            "tensor-program",
            vertex={"tensor": TensorVertex, "operation": Typed, "signature": SignatureVertex},
            edge={
                "input": OperandEdge,
                "result": OperandEdge,
                "signature": Typed,
                HAPPENS_BEFORE: Typed,
            },
            rules=[require_acyclic, require_well_formed],
            extensions=dict(extensions),
        )

    def new_graph(self, /, host: Callable[[], Any] | None = None, **props: Any) -> Any:
        # So that a user's rewrite keeps both operands when they come to be one tensor.
        return super().new_graph(host, **{"_parallel": True, **props})


SCHEMA: IRSchema = TensorSchema(BUILT_IN)
