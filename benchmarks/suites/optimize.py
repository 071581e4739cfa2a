"""Optimizing ONNX models from file to file, beside onnxscript and onnxslim."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from benchmarks import light_models
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.workload import MODEL_FILE, MODEL_REPOSITORY

LIMIT = 120.0
MODELS = ("minilm", *light_models.NAMES)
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
CHOICES = (*MODELS, *ENGINES)

NOTE = (
    "Each tool runs once with its defaults, in a new process that reads a file and writes one. "
    "Nodes are those of the main graph, `Constant` included. "
    f"minilm is {MODEL_REPOSITORY}; the others are onnx's `light` models with random weights."
)


def run(options: Options) -> Report:
    """Run every tool on every model."""
    report, limit = Report("Optimizing ONNX models", NOTE), options.limit or LIMIT
    for name in options.choose(MODELS):
        with TemporaryDirectory(prefix="loom-optimize-") as folder:
            source = _model_file(name, Path(folder))
            row = {"Model": name, "Nodes": str(_count_nodes(source))}
            for engine in options.choose(ENGINES):
                target = Path(folder, f"{engine}.onnx")
                row[engine] = _measure(report, name, engine, source, target, limit)
                print(f"{name} {engine}: {row[engine]}", file=sys.stderr)
            report.add_row("Nodes left, and the time of the process", row)
    return report


def _measure(
    report: Report, name: str, engine: str, source: Path, target: Path, limit: float
) -> str:
    command = [sys.executable, *ENGINES[engine](source, target)]
    start = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return f"over {limit:g} s"
    seconds = time.perf_counter() - start
    if done.returncode:
        report.problems.append(f"{name} {engine}: {done.stderr.strip()[-300:]}")
        return "failed"
    nodes = _count_nodes(target)
    report.measurements.append({"model": name, "engine": engine, "nodes": nodes, "time": seconds})
    return f"{nodes} in {seconds:.1f} s"


def _model_file(name: str, folder: Path) -> Path:
    if name == "minilm":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(MODEL_REPOSITORY, MODEL_FILE))
    onnx.save(light_models.with_weights(name), path := folder / "original.onnx")
    return path


def _count_nodes(path: Path) -> int:
    return len(onnx.load(path, load_external_data=False).graph.node)
