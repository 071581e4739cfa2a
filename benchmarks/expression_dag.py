"""A random DAG of integer expressions, and the values of its outputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

SHARES = {
    "Var": 12,
    "Const": 12,
    "Neg": 9,
    "Not": 4,
    "Abs": 4,
    "Add": 16,
    "Sub": 11,
    "Mul": 14,
    "And": 4,
    "Or": 4,
    "Xor": 4,
    "Max": 3,
    "Min": 3,
}
MEANINGS: dict[str, Callable[..., int]] = {
    "Neg": operator.neg,
    "Not": operator.invert,
    "Abs": abs,
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "And": operator.and_,
    "Or": operator.or_,
    "Xor": operator.xor,
    "Max": max,
    "Min": min,
    "Output": int,
}
_MEAN_DISTANCE = 6
_SHARE_OF_OUTPUTS = 0.23


class Dag(NamedTuple):
    """Edges are by target and then by slot. A `Var` has a value too, which no rule reads."""

    kinds: np.ndarray
    values: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    slots: np.ndarray

    def to_graph(self) -> Any:
        from loom import Graph

        values = pa.array(self.values, mask=~np.isin(self.kinds, ["Var", "Const"]))
        vertices = {"id": np.arange(len(self.kinds)), "_type": self.kinds, "value": values}
        edges = {"src": self.sources, "dst": self.targets, "index": self.slots}
        return Graph.from_arrow(pa.table(vertices), pa.table(edges))

    def rows(self) -> Iterable[tuple[str, int, list[int]]]:
        """Each vertex's kind, value and operands."""
        stops = np.bincount(self.targets, minlength=len(self.kinds)).cumsum().tolist()
        operands = map(self.sources.tolist().__getitem__, map(slice, [0, *stops], stops))
        return zip(self.kinds.tolist(), self.values.tolist(), operands, strict=True)


def random_dag(size: int) -> Dag:
    """About so many vertices. Operands are recent values, and an `Output` takes each unused one."""
    random, count = np.random.default_rng(7), int(size / (1 + _SHARE_OF_OUTPUTS))
    shares = np.array([*SHARES.values()])
    kinds = random.choice([*SHARES], count, p=shares / shares.sum()).astype("U6")
    kinds[0] = "Var"
    arity = 2 - np.isin(kinds, ["Neg", "Not", "Abs"]) - 2 * np.isin(kinds, ["Var", "Const"])
    targets = np.arange(count).repeat(arity)
    sources = (targets - random.geometric(1 / _MEAN_DISTANCE, len(targets))).clip(0)
    slots = np.arange(len(targets)) - (arity.cumsum() - arity)[targets]
    unused = np.flatnonzero(np.bincount(sources, minlength=count) == 0)
    kinds = np.append(kinds, np.full(len(unused), "Output"))
    values = random.integers(-1, 7, len(kinds)) + 1000 * (kinds == "Var") * np.arange(len(kinds))
    outputs = np.arange(count, len(kinds))
    return Dag(
        kinds,
        values,
        np.append(sources, unused),
        np.append(targets, outputs),
        np.append(slots, 0 * unused),
    )


def evaluate(
    outputs: Iterable[Any], read: Callable[[Any], tuple[str, int, Any]]
) -> tuple[int, int]:
    """A checksum of the outputs' values, and how many vertices they depend on."""
    return in_order(outputs, read, _value, sum_of=int)


def _value(kind: str, value: int, operands: list[int]) -> int:
    value = MEANINGS[kind](*operands) if operands else value
    return (value + 2**63) % 2**64 - 2**63


def in_order(
    outputs: Iterable[Any],
    read: Callable[[Any], tuple[str, Any, Any]],
    compute: Callable[[str, Any, list[Any]], Any],
    sum_of: Callable[[Any], int],
) -> tuple[int, int]:
    """`evaluate`, for any meaning of the operators."""
    known: dict[Any, Any] = {}
    checksum = 0
    for output in outputs:
        waiting = [output]
        while waiting:
            kind, value, operands = read(waiting[-1])
            if missing := [operand for operand in operands if operand not in known]:
                waiting += missing
                continue
            known[waiting.pop()] = compute(kind, value, [known[own] for own in operands])
        checksum = (checksum * 31 + sum_of(known[output])) % (2**61 - 1)
    return checksum, len(known)
