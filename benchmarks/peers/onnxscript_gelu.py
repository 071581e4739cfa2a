"""Finding gelu with onnxscript's matcher."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
from onnxscript import ir
from onnxscript.rewriter import pattern


def _gelu(op: Any, x: Any, root_two: Any, one: Any, half: Any) -> Any:
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, root_two)), one)), half)


GELU = pattern.Pattern(_gelu)


def load(paths: Sequence[Path]) -> list[ir.Model]:
    """A model for each path. Copies have nodes of their own, and share only their weights."""
    protos = {path: onnx.load(path) for path in {path.resolve() for path in paths}}
    return [ir.from_proto(protos[path.resolve()]) for path in paths]


def count(models: Sequence[ir.Model]) -> int:
    """Try the pattern at each node, as onnxscript's rewriter does."""
    # Loom is not asked whether the nodes could be removed, so neither is onnxscript.
    return sum(
        bool(GELU.match(model, model.graph, node, check_nodes_are_removable=False))
        for model in models
        for node in model.graph
    )


def count_by_root(models: Sequence[ir.Model]) -> int:
    """The same with a shortcut that a user could write: try only where the pattern can end."""
    return sum(
        bool(GELU.match(model, model.graph, node, check_nodes_are_removable=False))
        for model in models
        for node in model.graph
        if node.op_type == "Mul"
    )
