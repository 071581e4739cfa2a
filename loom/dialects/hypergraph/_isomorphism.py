"""Isomorphism of open hypergraphs, by backtracking from the boundary."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any

from loom.dialects.hypergraph._diagram import Diagram
from loom.dialects.hypergraph._labels import head, same


def isomorphic(a: Diagram, b: Diagram) -> bool:
    if _census(a) != _census(b):
        return False
    nodes: dict[int, int] = {}
    taken: set[int] = set()

    def bind(ours: Sequence[int], theirs: Sequence[int], bound: list[int]) -> bool:
        for x, y in zip(ours, theirs, strict=True):
            if x not in nodes and y not in taken and same(a.types[x], b.types[y]):
                nodes[x] = y
                taken.add(y)
                bound.append(x)
            if nodes.get(x) != y:
                return False
        return True

    def choices(edge: int) -> Iterator[bool]:
        """Bind the edge in each possible way, undoing the last when resumed."""
        label, ins, outs = a.edges[edge]
        near = [b.producers[nodes[n]] for n in outs if n in nodes]
        near += [b.readers[nodes[n]] for n in ins if n in nodes]
        shape = _shape(a, edge)
        for other in min(near, key=len) if near else b.edges:
            parts, bound = b.edges[other], list[int]()
            if other in taken or _shape(b, other) != shape or not same(label, parts.label):
                continue
            if bind(ins + outs, parts.sources + parts.targets, bound):
                taken.add(other)
                yield True
                taken.remove(other)
            taken.difference_update([nodes.pop(node) for node in bound])

    if not bind(a.sources + a.targets, b.sources + b.targets, []) or not _same_loose_nodes(a, b):
        return False
    order, stack = _outwards(a), list[Iterator[bool]]()
    while len(stack) < len(order):
        stack.append(choices(order[len(stack)]))
        while not next(stack[-1], False):
            stack.pop()
            if not stack:
                return False
    return True


def _shape(graph: Diagram, edge: int) -> tuple[Any, ...]:
    label, ins, outs = graph.edges[edge]
    degrees = ((len(graph.producers[n]), len(graph.readers[n])) for n in ins + outs)
    return head(label), len(ins), *degrees


def _census(graph: Diagram) -> tuple[Any, ...]:
    shapes = Counter(_shape(graph, edge) for edge in graph.edges)
    return len(graph.sources), len(graph.targets), Counter(map(head, graph.types.values())), shapes


def _same_loose_nodes(a: Diagram, b: Diagram) -> bool:
    ours, theirs = (
        [t for n, t in g.types.items() if not (g.readers[n] or g.producers[n] or n in g.boundary)]
        for g in (a, b)
    )
    for node_type in ours:
        index = next((i for i, other in enumerate(theirs) if same(node_type, other)), None)
        if index is None:
            return False
        del theirs[index]
    return not theirs


def _outwards(graph: Diagram) -> list[int]:
    """Each edge next to an earlier one, and producers first, since they leave no choice."""
    order: dict[int, None] = {}
    seen: set[int] = set()
    queue: deque[int] = deque()

    def reach(nodes: Sequence[int]) -> None:
        for node in nodes:
            if node not in seen:
                seen.add(node)
                queue.extendleft(graph.producers[node])
                queue.extend(graph.readers[node])

    reach(graph.sources + graph.targets)
    for start in graph.edges:
        queue.append(start)
        while queue:
            if (edge := queue.popleft()) not in order:
                order[edge] = None
                reach(graph.edges[edge].sources + graph.edges[edge].targets)
    return list(order)
