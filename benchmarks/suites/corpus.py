"""Importing, rewriting, mining and costing many ONNX models."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import model_collection
from benchmarks.measure import Measurement, Trial
from benchmarks.options import Options
from benchmarks.report import Report, megabytes, outcome, ratio

LIMIT = 1800.0
RULES = Path(__file__).parent.parent / "onnx_rules.loom"
CHOICES = ("import", "rewrite", "mine", "cost", "loom", "peer")
NOTE = (
    f"{model_collection.NOTE} The import is the whole command, with a worker for each core. The "
    "thirty rules of onnx_rules.loom run to a fixed point. Loom's time has opening the database "
    "and the commit. onnxscript's models are loaded beforehand, with their shapes."
)
_NOT_OPERATORS = ("Input", "Initializer", "Output", "Constant")


def run(options: Options) -> Report:
    """Measure each piece of work in a new process."""
    report = Report("Many models", NOTE, not options.size)
    works, with_peers = options.choose(CHOICES[:4]), "peer" in options.choose(CHOICES[4:])

    def measure(work: str, engine: str, set_up: Callable[[], Trial]) -> Measurement:
        result = options.measure(report, set_up, LIMIT, work=work, engine=engine)
        row = {"Work": work, "Engine": engine, "Time (ms)": outcome(result)}
        if work not in ("import", "cost"):  # Loom's is in other processes
            row["Peak memory (MB)"] = megabytes(result.peak)
        report.add_row(f"{len(paths):,} models, {len({p.resolve() for p in paths})} distinct", row)
        return result

    with TemporaryDirectory(prefix="loom-corpus-") as name:
        paths = model_collection.link_models(folder := Path(name), options.size)
        file = folder / "models.duckdb"
        loom = measure("import", "loom", partial(model_collection.import_models, folder, file))
        if "import" in works and with_peers:
            peer = measure("import", "onnx-ir", partial(_load_one_by_one, paths))
            report.check_counts("import", {"loom": loom.counts, "onnx-ir": peer.counts})
            report.at_least("import: onnx-ir / loom", ratio(peer, loom), 1)
        if "rewrite" in works:
            loom = measure("rewrite", "loom", partial(_rewrite, file))
            if with_peers:
                peer = measure("rewrite", "onnxscript", partial(_rewrite_in_a_loop, paths))
                report.check_counts("rewrite", {"loom": loom.counts, "onnxscript": peer.counts})
                report.at_least("rewrite: onnxscript / loom", ratio(peer, loom), 20)
        if "mine" in works:
            loom = measure("mine", "loom", partial(_mine, file))
            if loom.median and loom.peak:
                report.add_target("mine", f"{loom.median:.1f} s", "under 60 s", loom.median < 60)
                report.add_target("mine", f"{loom.peak / 1e9:.2f} GB", "2 GB", loom.peak < 2e9)
        if "cost" in works:
            measure("cost", "loom", partial(_cost, file))
    return report


def _load_one_by_one(paths: list[Path]) -> Trial:
    import onnx_ir

    def load(_: None) -> int:
        return sum(bool(onnx_ir.load(path).graph) for path in paths)

    return Trial(load, lambda _, models: {"models": models}, runs=1)


def _rewrite(original: Path) -> Trial:
    from loom import Database, Program

    def rewrite(file: Path) -> None:
        with Database(file) as db:
            Program.read(RULES).rewrite(db)

    def count(file: Path, _: None) -> dict[str, int]:
        with Database(file, read_only=True) as db:
            rows = db.sql("SELECT type, count(*) FROM vertices GROUP BY ALL").fetchall()
        return {kind: number for kind, number in rows if kind not in _NOT_OPERATORS}

    return Trial(rewrite, count, partial(shutil.copy, original, original.with_stem("copy")), runs=1)


def _rewrite_in_a_loop(paths: list[Path]) -> Trial:
    import onnx
    from onnxscript import ir

    from benchmarks.peers import onnxscript_rules as peer

    distinct = {path.resolve() for path in paths}
    protos = {path: onnx.shape_inference.infer_shapes(onnx.load(path)) for path in distinct}
    models, rules = [ir.from_proto(protos[path.resolve()]) for path in paths], peer.rule_set()

    def rewrite(_: None) -> None:
        for model in models:
            peer.rewrite(rules, model)

    def count(*_: None) -> dict[str, int]:
        kinds = (node.op_type for model in models for node in model.graph)
        return dict(Counter(kind for kind in kinds if kind not in _NOT_OPERATORS))

    return Trial(rewrite, count, runs=1)


def _mine(file: Path) -> Trial:
    from loom import Database
    from loom.engine.mining.frequent_patterns import frequent_patterns

    def mine(_: None) -> Any:
        with Database(file, read_only=True) as db:
            return frequent_patterns(db, None, 4, 10, by_graphs=False)

    def check(_: None, found: Any) -> dict[str, int]:
        with Database(file, read_only=True) as db:
            if wrong := [own for own in found[::10] if len(db.match(own.pattern)) != own.places]:
                raise RuntimeError(f"Database.match has another count for {wrong}")
        return {"patterns": len(found)}

    return Trial(mine, check, runs=1)


def _cost(file: Path) -> Trial:
    """The whole command. Sizes that it does not bind stay open."""
    sizes = ["--size", "batch_size=1", "--size", "sequence_length=128"]
    command = [sys.executable, "-m", "loom", "cost", str(file), *sizes, "--format", "json"]

    def cost(_: None) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = json.loads(subprocess.check_output(command))
        return rows

    return Trial(cost, lambda _, rows: {"operators": sum(row["count"] for row in rows)}, runs=1)
