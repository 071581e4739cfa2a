"""The four patterns on Spark beside DuckDB, and what Spark shuffles."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, match_count, megabytes, outcome
from benchmarks.workload import PATTERNS, Model

SIZES = (1_000_000, 10_000_000)
GRAPH_SIZE = 1_000_000
LIMIT = 600.0
MASTERS = {"spark": "local[2]", "cluster": "local-cluster[2,1,4096]"}
ENGINES = ("duckdb", *MASTERS)
CHOICES = (*PATTERNS, *ENGINES)

NOTE = (
    f"Graphs of up to {GRAPH_SIZE:,} vertices, in a database file and in a corpus. Each pattern is "
    "matched once before it is timed. DuckDB returns a sorted table; Spark computes every row and "
    "discards it. `cluster` has two executor processes and never broadcasts, as on a corpus too "
    "large for that."
)


def run(options: Options) -> Report:
    """Export each size, and match with every engine."""
    report = Report("Spark beside DuckDB", NOTE)
    for size in [options.size] if options.size else SIZES:
        with TemporaryDirectory(prefix="loom-spark-") as name:
            folder, labels = Path(name), {"Vertices": f"{size:,}"}
            export = partial(_export, folder, options.model, size)
            exported = options.measure(report, export, LIMIT, size=size, work="export")
            on_disk = sum(file.stat().st_size for file in folder.glob("corpus/*/*"))
            report.add_row("Export", labels | {"ms": outcome(exported), "MB": megabytes(on_disk)})
            for pattern in options.choose(PATTERNS):
                _compare(options, report, folder, size, pattern)
    return report


def _compare(options: Options, report: Report, folder: Path, size: int, pattern: str) -> None:
    results = {}
    for engine in options.choose(ENGINES):
        trial = _duckdb if engine == "duckdb" else partial(_spark, engine)
        set_up = partial(trial, folder, PATTERNS[pattern])
        results[engine] = options.measure(
            report, set_up, LIMIT, size=size, pattern=pattern, engine=engine
        )
    report.check_counts(f"{pattern} at {size:,}", {k: r.counts for k, r in results.items()})
    row = {"Vertices": f"{size:,}", "Pattern": pattern}
    times = {engine: outcome(result) for engine, result in results.items()}
    report.add_row("Median time (ms)", row | {"Matches": match_count([*results.values()])} | times)
    if "cluster" in results and (facts := results["cluster"].facts):
        report.add_row("Shuffled on the cluster", row | {k: f"{n:,}" for k, n in facts.items()})


def _export(folder: Path, model: Model, size: int) -> Trial:
    from loom import Database

    db, tables = Database(folder / "graphs.duckdb"), model.repeat(min(size, GRAPH_SIZE)).to_arrow()
    for number in range(max(1, size // GRAPH_SIZE)):
        db.add_arrow(f"graph {number}", *tables)

    def count(_: None, added: list[str]) -> dict[str, int]:
        db.close()
        return {"graphs": len(added)}

    return Trial(lambda _: db.export_parquet(folder / "corpus"), count, runs=1)


def _duckdb(folder: Path, select: str) -> Trial:
    from loom import Database

    db = Database(folder / "graphs.duckdb", read_only=True)
    return Trial(lambda _: db.match(select), lambda _, rows: {"matches": len(rows)}, warm_up=True)


def _spark(engine: str, folder: Path, select: str) -> Trial:
    from pyspark.sql import Observation, functions

    from loom.sql.spark import SparkCorpus

    session = _session(engine, folder)
    corpus, status = SparkCorpus(session, folder / "corpus"), session.sparkContext._jsc.sc()

    def match(_: None) -> int:
        seen = Observation()
        found = corpus.match(select).observe(seen, functions.count("*").alias("rows"))
        found.write.format("noop").mode("overwrite").save()
        return int(seen.get["rows"])

    def shuffled() -> dict[str, float]:
        session.sparkContext.setJobGroup("shuffled", "")
        match(None)
        status.listenerBus().waitUntilEmpty()
        tracker = session.sparkContext.statusTracker()
        jobs = map(tracker.getJobInfo, tracker.getJobIdsForGroup("shuffled"))
        numbers = {number for job in jobs for number in job.stageIds}
        stages = [status.statusStore().lastStageAttempt(number) for number in numbers]
        facts = {
            "Rows": sum(stage.shuffleWriteRecords() for stage in stages),
            "Bytes": sum(stage.shuffleWriteBytes() for stage in stages),
            "Executors": status.statusStore().executorList(True).size() - 1,
        }
        session.stop()
        return facts

    return Trial(match, lambda _, rows: {"matches": rows}, warm_up=True, facts=shuffled)


def _session(engine: str, folder: Path) -> Any:
    import pyspark
    from pyspark.sql import SparkSession

    # A local cluster starts its workers from SPARK_HOME.
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": pyspark.__path__[0]}
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    settings = {
        "spark.driver.memory": "4g",
        "spark.executor.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.local.dir": str(folder / "scratch"),
        "spark.sql.shuffle.partitions": "4",
    }
    if engine == "cluster":
        settings["spark.sql.autoBroadcastJoinThreshold"] = "-1"
    return SparkSession.builder.master(MASTERS[engine]).config(map=settings).getOrCreate()
