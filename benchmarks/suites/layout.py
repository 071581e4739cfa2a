"""Saturating ONNX models with loom/layout.loom: the Transposes left, and the latency."""

from __future__ import annotations

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from benchmarks import channels_last, real_models
from benchmarks.options import Options
from benchmarks.real_models import Feeds
from benchmarks.report import Report, milliseconds

CHOICES = ("resnet-channels-last", "piper", "wav2vec2")
TOLERANCE = 1e-3
RUNS = 15

NOTE = (
    "Each model goes through `loom optimize` first, and that result is the one before. "
    "Seconds are those of `saturate` alone. The two models take turns in onnxruntime, on one "
    f"thread, and the latency is the median of {RUNS} runs. By default, onnxruntime moves "
    "Transposes itself, so it also runs with its optimizations off. The difference is the "
    "largest, relative to the largest value of its output."
)


def run(options: Options) -> Report:
    """Optimize, saturate and run each model."""
    report = Report("Layout by equality saturation", NOTE)
    for name in options.choose(CHOICES):
        source, feeds = _model(name)
        with TemporaryDirectory(prefix="loom-layout-") as folder:
            before, after = Path(folder, "before.onnx"), Path(folder, "after.onnx")
            row = {"Model": name} | _saturate(source, before, after)
            report.add_row("Saturation", row)
            for is_optimizing in (True, False):
                _compare(report, name, [before, after], feeds, is_optimizing)
    return report


def _model(name: str) -> tuple[Path, Feeds]:
    if name in real_models.MODELS:
        return real_models.model_file(name), real_models.MODELS[name].inputs(1, 32)
    pictures = np.random.default_rng(0).normal(size=(1, 224, 224, 3))
    return channels_last.resnet_file(), {"pictures": pictures.astype(np.float32)}


def _saturate(source: Path, before: Path, after: Path) -> dict[str, str]:
    from loom import Program
    from loom.dialects.onnx import load, optimize, save

    graph = optimize(source).graph
    save(graph, before)
    graph = load(before)
    start = time.perf_counter()
    result = Program('use "loom/layout.loom".').saturate(graph)
    seconds = time.perf_counter() - start
    save(graph, after, check=True)
    return {
        "Transposes": f"{_count_transposes(before)} to {_count_transposes(after)}",
        "Cost": f"{result.cost[0]:,.0f} to {result.cost[1]:,.0f}",
        "Stop": result.stop,
        "E-nodes": f"{result.nodes:,}",
        "Seconds": f"{seconds:.1f}",
    }


def _compare(
    report: Report, name: str, paths: list[Path], feeds: Feeds, is_optimizing: bool
) -> None:
    sessions = [_session(path, is_optimizing) for path in paths]
    expected, found = (session.run(None, feeds) for session in sessions)
    gaps = [
        np.abs(old - new).max() / np.abs(old).max() if old.shape == new.shape else np.inf
        for old, new in zip(expected, found, strict=True)
    ]
    if not (gap := float(np.max(gaps))) <= TOLERANCE:
        report.problems.append(f"{name}: the outputs differ by {gap:.2g}")
    times = [[_seconds(session, feeds) for session in sessions] for _ in range(RUNS)]
    before, after = map(median, zip(*times, strict=True))
    report.measurements.append(
        {"model": name, "optimizing": is_optimizing, "before": before, "after": after}
    )
    row = {
        "Model": name,
        "onnxruntime's optimizations": "on" if is_optimizing else "off",
        "Before": milliseconds(before),
        "After": milliseconds(after),
        "Difference": f"{gap:.1e}",
    }
    report.add_row("Latency (ms)", row)


def _session(path: Path, is_optimizing: bool) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not is_optimizing:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def _seconds(session: Any, feeds: Feeds) -> float:
    start = time.perf_counter()
    session.run(None, feeds)
    return time.perf_counter() - start


def _count_transposes(path: Path) -> int:
    nodes = onnx.load(path, load_external_data=False).graph.node
    return sum(node.op_type == "Transpose" for node in nodes)
