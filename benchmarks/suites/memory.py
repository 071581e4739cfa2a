"""The memory that mirroring a Graph takes beyond the graph itself."""

from __future__ import annotations

import gc
from functools import partial

from benchmarks import resident
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import MEGABYTE, Report, megabytes, outcome
from benchmarks.workload import PATTERNS, VARIANTS, Model

SIZE = 1_000_000
LIMIT = 60.0
TARGET = 300 * MEGABYTE
CHOICES = VARIANTS

NOTE = (
    "The growth of resident memory over the first match (gelu), which builds the mirror. Freed"
    " memory is returned to the system before the match but not after it, so whatever the"
    " allocators hold back counts against Loom."
)


def run(options: Options) -> Report:
    """Mirror each variant once."""
    size = options.size or SIZE
    report = Report(f"Memory of the mirror at about {size:,} vertices", NOTE, size == SIZE)
    for variant in options.choose(VARIANTS):
        set_up = partial(_mirror, options.model, size, variant)
        result = options.measure(report, set_up, LIMIT, variant=variant, size=size, engine="loom")
        mirror = result.facts.get("mirror")
        row = {
            "Variant": variant,
            "First match (ms)": outcome(result),
            "Host (MB)": megabytes(result.facts.get("host")),
            "Mirror (MB)": megabytes(mirror),
            "Peak of the process (MB)": megabytes(result.peak),
        }
        report.add_row("Resident memory", row)
        if variant == "plain" and mirror is not None:
            target = f"under {megabytes(TARGET)} MB"
            report.add_target("Mirror", f"{megabytes(mirror)} MB", target, mirror < TARGET)
    return report


def _mirror(model: Model, size: int, variant: str) -> Trial:
    from loom.engine import Processor

    match = partial(Processor(snapshot=False).match, select=PATTERNS["gelu"])
    # Loading the libraries and starting DuckDB cost the same for any graph: they are no mirror.
    match(model.graph.to_graph())
    resident.release()
    empty = resident.current()
    graph = model.repeat(size, variant).to_graph()
    resident.release()
    loaded = resident.current()

    def growth() -> dict[str, float]:
        gc.collect()
        return {"host": loaded - empty, "mirror": resident.current() - loaded}

    return Trial(
        lambda _: match(graph), lambda _, rows: {"matches": len(rows)}, runs=1, facts=growth
    )
