"""Runs a model before and after a change, for the commands that write only if the two agree."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from loom.errors import RewriteError

if TYPE_CHECKING:
    from loom.dialects.onnx._save import Built


def comparison(
    original: Path, tolerance: float, sizes: Mapping[str, int] | None = None
) -> Callable[[Built], None]:
    """Called before the work, in case onnxruntime is missing."""
    from loom.dialects.onnx.optimizer.compare import compare
    from loom.engine.progress import Progress

    def require_agreement(built: Built) -> None:
        try:
            with Progress() as progress:
                progress.status = "running both models"
                difference = compare(original, built.serialized(), tolerance, sizes or {})
        except RewriteError as error:
            raise RewriteError(f"{error}\nNothing was written.") from error
        print(f"Outputs agree in onnxruntime: the largest difference is {difference:.2g}.")

    return require_agreement
