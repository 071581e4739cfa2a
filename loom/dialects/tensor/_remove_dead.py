"""Removing the operations that nothing depends on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from loom import edit
from loom.dialects.tensor._core import add_order, slots
from loom.dialects.tensor._reader import Operation, Reader
from loom.engine import Rule

_PURE = "o {operation} => s {signature, is_external: False}"
_USED = ["o => t {tensor} => reader", 'o => t {tensor, output_name >= ""}']


class RemoveDead(Rule):
    """Removes each operation that is not external and feeds no output or external operation.

    The operations that stay keep their order, even where it ran through the removed ones.
    """

    def __init__(self) -> None:
        super().__init__("remove-dead", "Remove operations whose results are not used")

    def apply(self, graph: Any) -> bool:
        reader = Reader(graph)
        dead = _dead_with(reader, [vertex for vertex, _ in reader.match(_PURE, unless=_USED)])
        if not dead:
            return False
        results = [tensor for gone in dead.values() for _, _, tensor in slots(gone.results)]
        waiting = sorted({later for gone in dead for later in reader.after(gone)} - set(dead))
        with edit(graph) as change:
            for later in waiting:
                for earlier in _reached_through(reader, dead, later):
                    add_order(reader.graph, earlier, later)
            change.remove_vertices([*dead, *results])
        return True


def _dead_with(reader: Reader, unused: list[int]) -> dict[int, Operation]:
    """These operations and all that only they keep alive, so that a long chain takes one round."""
    graph, dead = reader.graph, {}
    dead_readers: Counter[int] = Counter()
    used_results: dict[int, int] = {}
    pending = [reader.operation(vertex) for vertex in unused]
    while pending:
        operation = pending.pop()
        dead[operation.id] = operation
        for _, _, tensor in slots(operation.results):
            reader.producer(tensor)  # raises if the tensor has several producers
        for tensor in {tensor for _, _, tensor in slots(operation.inputs)}:
            dead_readers[tensor] += 1
            if dead_readers[tensor] < graph.num_out_vx(tensor) or _is_output(graph, tensor):
                continue
            if (producer := reader.producer(tensor)) is None:
                continue
            if producer not in used_results:
                used_results[producer] = _count_used_results(reader, producer)
            used_results[producer] -= 1
            if (
                not used_results[producer]
                and not (feeder := reader.operation(producer)).is_external
            ):
                pending.append(feeder)
    return dead


def _count_used_results(reader: Reader, operation: int) -> int:
    graph = reader.graph
    results = (target for target in graph.out_vx(operation) if reader.kind(target) == "tensor")
    return sum(_is_output(graph, tensor) or graph.num_out_vx(tensor) > 0 for tensor in results)


def _is_output(graph: Any, tensor: int) -> bool:
    return graph.pmap[tensor].get("output_name") is not None


def _reached_through(reader: Reader, dead: dict[int, Operation], waiting: int) -> Iterator[int]:
    """The living operations that this one waits for by way of dead ones."""
    pending = [earlier for earlier in reader.before(waiting) if earlier in dead]
    seen = set(pending)
    while pending:
        for earlier in reader.predecessors(pending.pop()):
            if earlier not in seen:
                seen.add(earlier)
                if earlier in dead:
                    pending.append(earlier)
                else:
                    yield earlier
