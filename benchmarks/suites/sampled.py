"""Patterns sampled at random from real models, beside the backtracker."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Sized
from functools import partial
from statistics import geometric_mean

from benchmarks import trials
from benchmarks.light_models import FOLDER
from benchmarks.options import Options
from benchmarks.peers.backtracker import Backtracker
from benchmarks.report import Ratio, Report, milliseconds
from benchmarks.timing import time_limit, timed
from benchmarks.workload import Arrays, load_model

SIZE = 1_000_000
PER_MODEL = 10
LIGHT = ("resnet50", "densenet121", "inception_v2", "shufflenet")
SLOW = 0.05
LIMIT = 4.0
CHOICES = ()
NOTE = (
    f"From each of five models come {PER_MODEL} connected sets of 3 to 20 vertices, with a fixed "
    "seed. Each becomes a typed pattern, which is matched in that model repeated to size. Loom's "
    "time includes updating its mirror after a small edit, of a type that no pattern has. A "
    "backtracker that is stopped at the time limit counts as having taken that long."
)


def run(options: Options) -> Report:
    """Measure both engines on every pattern, in this process."""
    size, limit = options.size or SIZE, options.limit or LIMIT
    report = Report(f"Sampled patterns on about {size:,} vertices", NOTE, size == SIZE)
    chooser, times = random.Random(0), []
    for model in (options.model, *(load_model(FOLDER / f"light_{name}.onnx") for name in LIGHT)):
        arrays = model.repeat(size)
        (match, edit), peer = trials.editable(arrays), Backtracker(arrays)
        copies, one_copy = len(arrays) // len(model.graph), Backtracker(model.graph)
        for _ in range(PER_MODEL):
            select = sample_pattern(model.graph, chooser.randint(3, 20), chooser)
            print(f"{model.name}: {select.count('{')} nodes", file=sys.stderr)
            loom, found = timed(partial(match, select), partial(edit, "Unused"))
            # The copies are disjoint, so one of them tells the count even if the peer is stopped.
            expected = {"matches": copies * len(one_copy.match(select))}
            report.check_counts(select, {"loom": {"matches": found}, "backtracker": expected})
            theirs = _peer_time(partial(peer.match, select), limit)
            times.append((theirs, loom))
            row = {"Model": model.name, "Nodes": str(select.count("{")), "Matches": f"{found:,}"}
            row |= {"loom": milliseconds(loom), "backtracker": milliseconds(theirs)}
            row["Ratio"] = str(Ratio(theirs / loom, is_bound=theirs == limit))
            report.add_row("Median time (ms)", row)
    mean = geometric_mean(theirs / loom for theirs, loom in times)
    stopped = any(theirs == limit for theirs, _ in times)
    report.at_least("backtracker / loom, geometric mean", Ratio(mean, stopped), 5)
    if slow := [theirs / loom for theirs, loom in times if theirs > SLOW]:
        work = f"The least of the {len(slow)} that take it over 50 ms"
        report.at_least(work, Ratio(min(slow)), 1)
    return report


def _peer_time(match: Callable[[], Sized], limit: float) -> float:
    def limited() -> Sized:
        with time_limit(limit):
            return match()

    try:
        return timed(limited)[0]
    except TimeoutError:
        return limit


def sample_pattern(graph: Arrays, nodes: int, chooser: random.Random) -> str:
    """A connected, induced part of the graph, grown an edge at a time."""
    edges, types = graph.edge_list(), graph.type_list()
    chosen = list(chooser.choice(edges))
    while len(chosen) < nodes:
        leaving = [edge for edge in edges if (edge[0] in chosen) != (edge[1] in chosen)]
        chosen += [end for end in chooser.choice(leaving) if end not in chosen]
    parts = [f"n{vertex} {{{types[vertex]}}}" for vertex in chosen]
    return "; ".join(parts + [f"n{s} => n{t}" for s, t in edges if s in chosen and t in chosen])
