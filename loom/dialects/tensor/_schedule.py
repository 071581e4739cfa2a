"""When and where each operation runs."""

from __future__ import annotations

from operator import attrgetter
from typing import NamedTuple

from loom.dialects.tensor._extensions import DEVICE
from loom.dialects.tensor._reader import Operation, Reader


class Step(NamedTuple):
    """Steps with one `time` are independent, and on different devices."""

    time: int
    device: str | None
    operation: Operation


def schedule(reader: Reader) -> list[Step]:
    """A list schedule in which every operation takes one unit of time."""
    graph = reader.graph
    operations = {v: reader.operation(v) for v in graph.vertices if reader.kind(v) == "operation"}
    externals = {vertex for vertex, operation in operations.items() if operation.is_external}
    done: dict[int, int] = {}
    free: dict[str | None, int] = {}
    effects_done, steps = 0, []
    for vertex in filter(operations.__contains__, reader.in_order(externals)):
        device = reader.extension(operations[vertex], DEVICE)
        time = max([free.get(device, 0), *map(done.__getitem__, reader.predecessors(vertex))])
        if vertex in externals:
            time = max(time, effects_done)
            effects_done = time + 1
        done[vertex] = free[device] = time + 1
        steps.append(Step(time, device, operations[vertex]))
    return sorted(steps, key=attrgetter("time"))
