"""Optimizing ONNX models from file to file, beside onnxscript and onnxslim."""

from __future__ import annotations

import compileall
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnx

import loom
from benchmarks import light_models, real_models
from benchmarks.options import Options
from benchmarks.report import Ratio, Report, milliseconds

LIMIT = 180.0
TOLERANCE = 1e-3
INPUT_SIZES = ((2, 7), (1, 12))
"""Batches and lengths."""
MODELS = (*real_models.MODELS, "densenet121", "inception_v2")
_ONNXSCRIPT = (
    "import sys, onnx_ir, onnxscript.optimizer; model = onnx_ir.load(sys.argv[1]); "
    "onnxscript.optimizer.optimize(model); onnx_ir.save(model, sys.argv[2])"
)
_ONNXSLIM = "import sys, onnxslim; onnxslim.slim(sys.argv[1], sys.argv[2])"
ENGINES = {
    "loom": lambda source, target: ["-m", "loom", "optimize", source, "-o", target],
    "onnxscript": lambda source, target: ["-c", _ONNXSCRIPT, source, target],
    "onnxslim": lambda source, target: ["-c", _ONNXSLIM, source, target],
}
CHOICES = (*dict.fromkeys((*MODELS, *light_models.NAMES)), *ENGINES)

NOTE = (
    "Each tool runs once with its defaults, in a new process that reads a file and writes one. "
    "A result that changes the opset counts as a failure. "
    "Nodes are those of the main graph, `Constant` included. Loom's result runs in onnxruntime, "
    "with its default optimizations, beside the original at two input sizes. The difference is "
    "the largest, relative to the largest value of its output. Latency is at the first size."
)


class _Result(NamedTuple):
    nodes: int
    seconds: float


def run(options: Options) -> Report:
    """Run every tool on every model."""
    compileall.compile_dir(Path(loom.__file__).parent, quiet=1)  # as the peers' installation did
    report, gains = Report("Optimizing ONNX models", NOTE), []
    asked = [name for name in light_models.NAMES if name in options.only and name not in MODELS]
    for name in [name for name in MODELS if name in options.only] + asked or MODELS:
        with TemporaryDirectory(prefix="loom-optimize-") as folder:
            source, results = _model_file(name, Path(folder)), {}
            row = {"Model": name, "Nodes": str(_count_nodes(source))}
            for engine in options.choose(ENGINES):
                target = Path(folder, f"{engine}.onnx")
                if result := _measure(report, name, engine, source, target, options.limit or LIMIT):
                    results[engine] = result
                row[engine] = f"{result.nodes} in {result.seconds:.1f} s" if result else "failed"
                if result and engine == "loom":
                    row |= _compare(report, name, source, target)
                target.unlink(missing_ok=True)
            print(row, file=sys.stderr)
            report.add_row("Nodes left, and the time of the process", row)
        if (own := results.pop("loom", None)) and results:
            fewest = min(result.nodes for result in results.values())
            report.add_target(
                f"{name}: nodes", str(own.nodes), f"at most {fewest}", own.nodes <= fewest
            )
            gains.append(min(result.seconds for result in results.values()) / own.seconds)
    if gains:
        report.at_least("faster peer / loom, geometric mean", Ratio(geometric_mean(gains)), 1)
    return report


def _measure(
    report: Report, name: str, engine: str, source: Path, target: Path, limit: float
) -> _Result | None:
    command = [sys.executable, *ENGINES[engine](source, target)]
    start = time.perf_counter()
    try:
        subprocess.run(command, capture_output=True, text=True, timeout=limit, check=True)
    except subprocess.SubprocessError as error:
        report.problems.append(f"{name} {engine}: {str(error.stderr or error).strip()[-300:]}")
        return None
    seconds = time.perf_counter() - start
    if _opset(target) != _opset(source):
        report.problems.append(f"{name} {engine}: the opset changed to {_opset(target)}")
        return None
    nodes = _count_nodes(target)
    report.measurements.append({"model": name, "engine": engine, "nodes": nodes, "time": seconds})
    return _Result(nodes, seconds)


def _compare(report: Report, name: str, source: Path, target: Path) -> dict[str, str]:
    (expected, before), (found, after) = _outputs(name, source), _outputs(name, target)
    gaps = [
        np.abs(old - new).max() / np.abs(old).max() if old.shape == new.shape else np.inf
        for old, new in zip(expected, found, strict=True)
    ]
    if not (gap := float(np.max(gaps))) <= TOLERANCE:
        report.problems.append(f"{name}: the outputs differ by {gap:.2g}")
    return {
        "Difference": f"{gap:.1e}",
        "Latency (ms)": f"{milliseconds(before)} to {milliseconds(after)}",
    }


def _outputs(name: str, path: Path) -> tuple[list[Any], float]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    if name in real_models.MODELS:
        inputs = [real_models.MODELS[name].inputs(*sizes) for sizes in INPUT_SIZES]
    else:  # these take only one size
        (value,), random = session.get_inputs(), np.random.default_rng(0)
        inputs = [{value.name: random.normal(size=value.shape).astype(np.float32)}]
    outputs, times = [array for feeds in inputs for array in session.run(None, feeds)], []
    while len(times) < 3 or (sum(times) < 1 and len(times) < 30):
        start = time.perf_counter()
        session.run(None, inputs[0])
        times.append(time.perf_counter() - start)
    return outputs, median(times)


def _model_file(name: str, folder: Path) -> Path:
    if name in real_models.MODELS:
        return real_models.model_file(name)
    onnx.save(light_models.with_weights(name), path := folder / "original.onnx")
    return path


def _opset(path: Path) -> int:
    imports = onnx.load(path, load_external_data=False).opset_import
    return max(entry.version for entry in imports if entry.domain in ("", "ai.onnx"))


def _count_nodes(path: Path) -> int:
    return len(onnx.load(path, load_external_data=False).graph.node)
