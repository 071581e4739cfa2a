"""How each engine is set to work on the workload.

Every function here is called in the measuring process and imports only its own engine.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import Trial
from benchmarks.workload import Arrays, Model


def build(trial: Callable[..., Trial], model: Model, size: int, variant: str, *args: Any) -> Trial:
    """Make the graph and set a trial up on it. Sending the model is quicker than the graph."""
    return trial(model.repeat(size, variant), *args)


def editable(arrays: Arrays) -> tuple[Callable[[str], Any], Callable[[str], None]]:
    """For a new `Graph`: a function that matches, and one that makes a small edit of some type."""
    from loom.engine import Processor

    graph, processor = arrays.to_graph(), Processor(snapshot=False)
    # Hung on a vertex without inputs, the new vertex completes none of the workload's patterns,
    # so counts stay comparable with those of the peers, whose graphs are not edited.
    sources = np.flatnonzero(np.bincount(arrays.dst, minlength=len(arrays)) == 0)
    random = np.random.default_rng(0)
    added: list[int] = []

    def edit(kind: str) -> None:
        if added:
            graph.rm_vx(added.pop())
        added.append(graph.add_vx())
        graph.pmap[added[0]]["_type"] = kind
        graph.add_edge(int(random.choice(sources)), added[0])

    return partial(processor.match, graph), edit


def loom_after_edit(arrays: Arrays, select: str) -> Trial:
    """`Processor.match` on a mirrored `Graph` that has changed since the last call."""
    match, edit = editable(arrays)
    return Trial(lambda _: match(select), _rows, prepare=partial(edit, "Add"), warm_up=True)


def loom_on_hgraph(arrays: Arrays, select: str, options: dict[str, Any] | None = None) -> Trial:
    """`Processor.run` on a new `HGraph` each time, so that mirroring is included."""
    from loom.engine import Processor

    run = partial(Processor(snapshot=False).run, select=select, **(options or {}))
    return Trial(run, _effects if options else _matches, prepare=arrays.to_hgraph)


def graphite_ir(arrays: Arrays, select: str, options: dict[str, Any] | None = None) -> Trial:
    """`GraphProcessor.run` on a new `HGraph` each time."""
    from benchmarks.peers import graphite_ir

    run = partial(graphite_ir.run, select=select, **(options or {}))
    return Trial(run, _effects if options else _matches, prepare=arrays.to_hgraph)


def backtracker(arrays: Arrays, select: str) -> Trial:
    """The backtracker, with its lists built beforehand."""
    from benchmarks.peers.backtracker import Backtracker

    peer = Backtracker(arrays)
    return Trial(lambda _: peer.match(select), _rows, warm_up=True)


def rustworkx(arrays: Arrays, select: str) -> Trial:
    """VF2 on a graph that is already loaded."""
    from benchmarks.peers.vf2 import VF2

    peer = VF2(arrays)
    return Trial(lambda _: peer.match(select), _rows)


def ladybug(arrays: Arrays, select: str) -> Trial:
    """Cypher on a loaded database. The fact `expected` is the count that it should give."""
    from benchmarks.peers import cypher
    from benchmarks.peers.backtracker import Backtracker

    peer = cypher.load(arrays, select)

    def reference() -> dict[str, float]:
        matches = Backtracker(arrays).match(select, induced=False, deduplicate=False)
        return {"expected": len(matches)}

    return Trial(lambda _: peer.match(select), _rows, warm_up=True, facts=reference)


def _rows(_: None, result: Any) -> dict[str, int]:
    return {"matches": len(result)}


def _matches(_: Any, result: dict[str, Any]) -> dict[str, int]:
    return {"matches": len(result["matches"])}


def _effects(graph: Any, result: dict[str, Any]) -> dict[str, int]:
    """The matches, and the graph that a rewrite leaves."""
    counts = {"vertices": graph.num_vx, "edges": graph.num_edges, **_matches(graph, result)}
    properties = graph.pmap
    for vertex in graph.vertices:
        key = f"type {properties[vertex].get('_type')}"
        counts[key] = counts.get(key, 0) + 1
    return counts
