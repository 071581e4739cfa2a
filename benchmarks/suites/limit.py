"""How far matching is from one scan of the edges that a pattern needs, plus writing its result."""

from __future__ import annotations

from functools import partial

import numpy as np

from benchmarks import trials
from benchmarks.options import Options
from benchmarks.peers.shape import Shape
from benchmarks.report import Ratio, Report, milliseconds
from benchmarks.timing import timed
from benchmarks.workload import PATTERNS, Arrays

SIZE = 1_000_000
CHOICES = (*PATTERNS,)
NOTE = (
    "The scan sums both ends, in DuckDB, of a table of just those edges whose types fit an edge of "
    "the pattern. Writing fills a new array of the result's size. Loom's graph is not edited."
)


def run(options: Options) -> Report:
    """Measure every pattern on the plain variant, in this process."""
    import duckdb

    size = options.size or SIZE
    report = Report(f"Distance from the limit at about {size:,} vertices", NOTE)
    arrays, database = options.model.repeat(size), duckdb.connect()
    match, _ = trials.editable(arrays)
    for name in options.choose(PATTERNS):
        shape = Shape.parse(PATTERNS[name])
        needed = _needed(arrays, shape)
        database.register("needed", {"src": arrays.src[needed], "dst": arrays.dst[needed]})
        database.execute(
            "CREATE OR REPLACE TABLE edge AS SELECT src::INT a, dst::INT b FROM needed"
        )
        loom, matches = timed(partial(match, PATTERNS[name]))
        scan, _ = timed(lambda: database.execute("SELECT sum(a), sum(b) FROM edge").fetchall())
        write, _ = timed(partial(np.full, matches * len(shape.nodes), 1, np.int64))
        times = {"Scan": scan, "Write": write, "loom": loom}
        row = {"Pattern": name, "Edges": f"{needed.sum():,}"}
        row |= {work: milliseconds(seconds) for work, seconds in times.items()}
        report.add_row("Median time (ms)", row | {"Ratio": str(Ratio(loom / (scan + write)))})
    return report


def _needed(arrays: Arrays, shape: Shape) -> np.ndarray:
    def fits(node: int, ends: np.ndarray) -> np.ndarray:
        allowed = np.array([shape.types[node] in (None, name) for name in arrays.type_names])
        return allowed[arrays.types[ends]]

    return np.any([fits(s, arrays.src) & fits(t, arrays.dst) for s, t in shape.edges], axis=0)
