"""Run a model and its rewritten form in onnxruntime, on the same seeded random inputs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from loom.errors import MissingExtraError, RewriteError

try:
    import onnxruntime
except ImportError as error:
    raise MissingExtraError("Comparing outputs", "check") from error

_FREE_SIZES = (3, 1)
"""Tried in turn for open sizes: 1 hides faults of broadcasting, but some models allow no other."""
_FATAL_ONLY = 4
_ROUNDING_ADVICE = {
    False: ". If that is only rounding, raise --tolerance",
    True: ". It is float16, which has only three digits: try --tolerance 1e-2",
}


def compare(original: Path, optimized: bytes, tolerance: float, sizes: Mapping[str, int]) -> float:
    """The largest difference between the outputs; `RewriteError` if it is beyond the tolerance.

    The tolerance is absolute up to 1 and relative above. Both models find their external weights
    in the folder of the original. `sizes` has the numbers for some of its open sizes.
    """
    feeds, expected = _run_original(original, sizes)
    try:
        found = _run(_session(optimized, original.parent), feeds)
    except Exception as error:  # onnxruntime's errors have no common base
        raise RewriteError(f"onnxruntime cannot run the new model: {error}") from error
    if list(found) != list(expected):
        raise RewriteError(f"the outputs changed from {list(expected)} to {list(found)}")
    return max((_difference(n, expected[n], found[n], tolerance) for n in expected), default=0.0)


def _run_original(path: Path, sizes: Mapping[str, int]) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        session = _session(str(path), path.parent)
    except Exception as error:
        raise RewriteError(f"cannot check: onnxruntime does not load {path}: {error}") from error
    for size in _FREE_SIZES:
        random = np.random.default_rng(0)
        feeds = {value.name: _sample(value, sizes, size, random) for value in session.get_inputs()}
        try:
            return feeds, _run(session, feeds)
        except Exception as error:
            failure = error
    raise RewriteError(f"cannot check: {path} fails on random inputs: {failure}") from failure


def _session(model: str | bytes, folder: Path) -> Any:
    options = onnxruntime.SessionOptions()
    # Its own fusions would make the two models alike.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(folder.absolute())
    )
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _run(session: Any, feeds: Mapping[str, Any]) -> dict[str, Any]:
    names = [value.name for value in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def _sample(
    value: Any, sizes: Mapping[str, int], free_size: int, random: np.random.Generator
) -> Any:
    element = value.type.removeprefix("tensor(").removesuffix(")").upper()
    if element == "STRING" or element not in dict(onnx.TensorProto.DataType.items()):
        raise RewriteError(f"cannot check: the input {value.name!r} is a {value.type}")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(element))
    bound = (sizes.get(size, size) for size in value.shape)
    shape = [size if isinstance(size, int) and size >= 0 else free_size for size in bound]
    # 0 and 1 are valid as token IDs, masks and most indices.
    numbers = random.integers(0, 2, shape) if dtype.kind in "biu" else random.normal(size=shape)
    return np.asarray(numbers).astype(dtype)


def _difference(name: str, expected: Any, found: Any, tolerance: float) -> float:
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() == found.keys():
        expected, found = list(expected.values()), [found[key] for key in expected]
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        pairs = zip(expected, found, strict=True)
        return max((_difference(name, *pair, tolerance) for pair in pairs), default=0.0)
    expected, found = np.asarray(expected), np.asarray(found)
    if (expected.dtype, expected.shape) != (found.dtype, found.shape):
        raise RewriteError(f"the output {name!r} changed its type or shape")
    if expected.dtype.kind != "f":
        if not np.array_equal(expected, found):
            raise RewriteError(f"the output {name!r} differs")
        return 0.0
    advice = _ROUNDING_ADVICE[expected.dtype == np.float16]
    same = (expected == found) | (np.isnan(expected) & np.isnan(found))
    expected, found = (array[~same].astype(np.float64) for array in (expected, found))
    gaps = np.abs(expected - found)
    largest = float(gaps.max(initial=0))
    if not np.isfinite(largest) or (gaps > tolerance * np.maximum(1, np.abs(expected))).any():
        raise RewriteError(f"the output {name!r} differs by up to {largest:.3g}{advice}")
    return largest
