"""Backtracking in pure Python: start at the rarest type and extend along edges.

The search for each pattern is generated as nested loops, which is what someone would write for
one pattern if speed mattered: it makes no call for each step, as a recursive search does.
"""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.peers.shape import Shape
from benchmarks.workload import Arrays

Match = tuple[int, ...]
Search = Callable[[], Iterable[Match]]


class Backtracker:
    """Adjacency lists and a list of vertices for each type."""

    def __init__(self, graph: Arrays) -> None:
        self._codes = {name: code for code, name in enumerate(graph.type_names)}
        by_type = {code: np.flatnonzero(graph.types == code) for code in self._codes.values()}
        self._lists: dict[str, Any] = {
            "types": graph.types.tolist(),
            "by_type": {code: vertices.tolist() for code, vertices in by_type.items()},
            "ins": _adjacency(graph.dst, graph.src, len(graph)),
            "outs": _adjacency(graph.src, graph.dst, len(graph)),
        }
        self._counts = Counter({name: len(by_type[code]) for name, code in self._codes.items()})
        self._size = len(graph)
        looping = np.unique(graph.types[graph.src[graph.src == graph.dst]]).tolist()
        self._lists["looping"] = set(graph.src[graph.src == graph.dst].tolist())
        # The types that have a self-loop somewhere, and None, for any type, if there is one.
        self._may_loop = {graph.type_names[code] for code in looping} | {None for _ in looping}
        self._fan_in = self._fans(graph, graph.dst)
        self._fan_out = self._fans(graph, graph.src)
        self._plans: dict[tuple[str, bool], tuple[Search, bool]] = {}

    def match(self, select: str, *, induced: bool = True, deduplicate: bool = True) -> list[Match]:
        """The injective matches, in no particular order."""
        if (select, induced) not in self._plans:
            shape = Shape.parse(select)
            may_repeat = not induced or _is_symmetric(shape)
            self._plans[select, induced] = self._compile(shape, induced), may_repeat
        search, may_repeat = self._plans[select, induced]
        # Collections, set off by the many result tuples, would walk the whole graph for nothing.
        gc.disable()
        try:
            matches = list(search())
            if deduplicate and may_repeat:
                # Later entries win, so each vertex set keeps its smallest match.
                matches.sort(reverse=True)
                matches = list({frozenset(match): match for match in matches}.values())
            return matches
        finally:
            gc.enable()

    def _fans(self, graph: Arrays, ends: np.ndarray) -> dict[str | None, float]:
        """The mean number of edges that have this end at a vertex, for each type and overall."""
        totals = np.bincount(graph.types[ends], minlength=len(self._codes))
        fans: dict[str | None, float] = {None: len(ends) / len(graph)}
        for name, code in self._codes.items():
            fans[name] = totals[code] / max(1, self._counts[name])
        return fans

    def _compile(self, shape: Shape, induced: bool) -> Search:
        clauses: list[str] = []
        bound: list[int] = []
        while len(bound) < len(shape.nodes):
            node, edge = self._next_step(shape, bound)
            clauses += self._extend(shape, bound, node, edge)
            bound.append(node)
        if induced:
            clauses += _no_further_edges(shape)
            clauses += [
                f"if v{node} not in looping"
                for node in shape.nodes
                if shape.types[node] in self._may_loop
            ]
        # One generator expression, because Python allows only 20 nested `for` statements.
        body = f"({_variables(shape.nodes)} {' '.join(clauses)})"
        return eval(f"lambda: {body}", dict(self._lists))

    def _next_step(self, shape: Shape, bound: list[int]) -> tuple[int, tuple[int, int] | None]:
        """The node to bind next and the edge that leads to it, if one does."""
        steps = []
        for source, target in shape.edges:
            if source in bound and target not in bound:
                node, fan = target, self._fan_out.get(shape.types[source], 0)
            elif target in bound and source not in bound:
                node, fan = source, self._fan_in.get(shape.types[target], 0)
            else:
                continue
            # An untyped node rules nothing out, and walking out of a hub tries every consumer.
            cost = fan * (4 if shape.types[node] is None else 1)
            steps.append((cost, node, (source, target)))
        if steps:
            return min(steps)[1:]
        unbound = (node for node in shape.nodes if node not in bound)
        return min(unbound, key=lambda node: self._start_cost(shape, node)), None

    def _start_cost(self, shape: Shape, node: int) -> tuple[int, int]:
        name = shape.types[node]
        degree = sum(node in edge for edge in shape.edges)
        return (self._size if name is None else self._counts[name]), -degree

    def _extend(
        self, shape: Shape, bound: list[int], node: int, edge: tuple[int, int] | None
    ) -> Iterator[str]:
        """The loop that binds one more node, and every test that it makes possible."""
        name = shape.types[node]
        code = None if name is None else self._codes.get(name, -1)
        if edge is None:
            everything = f"range({self._size})"
            yield f"for v{node} in {everything if code is None else f'by_type.get({code}, ())'}"
        else:
            source, target = edge
            yield f"for v{node} in {f'outs[v{source}]' if node == target else f'ins[v{target}]'}"
            if code is not None:
                yield f"if types[v{node}] == {code}"
        for other in bound:
            may_loop = {name, shape.types[other]} <= self._may_loop
            if (may_loop and shape.compatible(node, other)) or shape.may_coincide(node, other):
                yield f"if v{node} != v{other}"
            for pair in ((node, other), (other, node)):
                if pair in shape.edges and pair != edge:
                    # Operators have few inputs, however many consumers a constant has.
                    yield f"if v{pair[0]} in ins[v{pair[1]}]"


def _no_further_edges(shape: Shape) -> Iterator[str]:
    """The tests that make a match induced."""
    for node in shape.nodes:
        inputs = {source for source, target in shape.edges if target == node}
        others = [other for other in shape.nodes if other != node and other not in inputs]
        if not others:
            continue
        absent = " and ".join(f"v{other} not in ins[v{node}]" for other in others)
        # A vertex with only the pattern's inputs needs no look at them.
        shortcut = f"len(ins[v{node}]) == {len(inputs)} or " if len(others) > 1 else ""
        yield f"if {shortcut}{absent}"


def _is_symmetric(shape: Shape) -> bool:
    """Whether two induced matches can share their vertex set, which takes an automorphism."""
    src, dst = np.array(shape.edges, dtype=np.int64).reshape(-1, 2).T
    itself = Backtracker(Arrays(("",), np.zeros(len(shape.nodes), dtype=np.int64), src, dst))
    untyped = Shape(shape.names, (None,) * len(shape.names), shape.edges)
    images = (
        image
        for image in itself._compile(untyped, induced=False)()
        if all(shape.compatible(node, image[node]) for node in shape.nodes)
    )
    return len(list(islice(images, 2))) > 1


def _adjacency(ends: np.ndarray, others: np.ndarray, size: int) -> list[tuple[int, ...]]:
    neighbours = tuple(others[np.argsort(ends, kind="stable")].tolist())
    stops = np.cumsum(np.bincount(ends, minlength=size)).tolist()
    return [neighbours[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def _variables(nodes: Sequence[int]) -> str:
    return "(" + "".join(f"v{node}, " for node in nodes) + ")"
