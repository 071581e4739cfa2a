"""Finding gelu in many imported ONNX models with one query."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import model_collection
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import (
    Report,
    cell,
    match_count,
    megabytes,
    milliseconds,
    outcome,
    peaks,
    ratio,
)
from benchmarks.workload import PATTERNS

LIMIT = 300.0
IMPORT_LIMIT = 3600.0
CHOICES = ("loom", "onnxscript", "onnxscript-mul")

NOTE = (
    f"{model_collection.NOTE} "
    "onnxscript loops over models that are already loaded, and parses each distinct file once. "
    "It tries every node, as its rewriter does; onnxscript-mul tries only `Mul` nodes."
)


def run(options: Options) -> Report:
    """Import the models, then measure each engine in a new process."""
    report = Report("gelu in many models", NOTE, not options.size)
    results, loading = {}, {}
    with TemporaryDirectory(prefix="loom-models-") as folder:
        count = len(paths := model_collection.link_models(Path(folder), options.size))
        file = Path(folder, "models.duckdb")
        for engine in options.choose(CHOICES):
            if engine == "loom":
                set_up = partial(model_collection.import_models, Path(folder), file)
                imported = options.measure(report, set_up, IMPORT_LIMIT, work="import")
                loading[engine] = outcome(imported)
                if imported.median is None:
                    continue
                row = {name.title(): f"{value:,}" for name, value in imported.counts.items()}
                report.add_row("The database", row | {"MB": megabytes(file.stat().st_size)})
                set_up = partial(_loom, file)
            else:
                set_up = partial(_onnxscript, paths, by_root=engine == "onnxscript-mul")
            results[engine] = options.measure(report, set_up, LIMIT, models=count, engine=engine)
            loading.setdefault(engine, milliseconds(results[engine].load))

    report.check_counts("gelu", {engine: result.counts for engine, result in results.items()})
    loom, memory = results.get("loom"), peaks(results)
    for engine, result in results.items():
        row = {
            "Engine": engine,
            "Matches": match_count([result]),
            "Import or load": loading[engine],
            "First call": milliseconds(result.first),
            "Median": outcome(result),
            "Median / loom": cell(None if result is loom else ratio(result, loom)),
            "Peak memory (MB)": memory[engine],
        }
        report.add_row("Time (ms)", row)
    report.at_least("onnxscript / loom", ratio(results.get("onnxscript"), loom), 50)
    return report


def _loom(file: Path) -> Trial:
    from loom import Database

    db = Database(file, read_only=True)
    return Trial(lambda _: len(db.match(PATTERNS["gelu"])), _matches, warm_up=True)


def _onnxscript(paths: list[Path], by_root: bool) -> Trial:
    from benchmarks.peers import onnxscript_gelu as peer

    models, count = peer.load(paths), peer.count_by_root if by_root else peer.count
    return Trial(lambda _: count(models), _matches, warm_up=True)


def _matches(_: None, matches: int) -> dict[str, int]:
    return {"matches": matches}
