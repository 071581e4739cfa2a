"""A random DAG of tensor operators, and the values of its outputs. A tensor has three integers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks.expression_dag import in_order

SHARES_AND_ARITIES = {
    "Input": (14, 0),
    "Identity": (3, 1),
    "Transpose": (14, 1),
    "Relu": (14, 1),
    "Cast": (8, 1),
    "Not": (4, 1),
    "Add": (14, 2),
    "MatMul": (14, 2),
    "Sum": (8, 3),
    "Where": (7, 3),
}
PERMS = [list(perm) for perm in permutations(range(3))]
TYPES = ["f32", "f64", "i32"]
_MEAN_DISTANCE = 4
_SHARE_OF_OUTPUTS = 0.2
_MODULUS = 2**31 - 1


class Dag(NamedTuple):
    """Edges are by target and then by slot. `choices` picks each `perm` and each `to`."""

    kinds: np.ndarray
    choices: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    slots: np.ndarray

    def to_graph(self) -> Any:
        from loom import Graph

        def setting(kind: str, values: list[Any]) -> pa.Array:
            return pa.array(values).take(
                pa.array(self.choices % len(values), mask=self.kinds != kind)
            )

        ids = np.arange(len(self.kinds))
        vertices = {
            "id": ids,
            "_type": self.kinds,
            "seed": pa.array(ids, mask=self.kinds != "Input"),
        }
        vertices |= {"perm": setting("Transpose", PERMS), "to": setting("Cast", TYPES)}
        edges = {"src": self.sources, "dst": self.targets, "index": self.slots}
        return Graph.from_arrow(pa.table(vertices), pa.table(edges))

    def rows(self) -> Iterable[tuple[str, Any, list[int]]]:
        """Each vertex's kind, its one property, and its operands."""
        stops = np.bincount(self.targets, minlength=len(self.kinds)).cumsum().tolist()
        operands = map(self.sources.tolist().__getitem__, map(slice, [0, *stops], stops))
        rows = zip(self.kinds.tolist(), self.choices.tolist(), operands, strict=True)
        for vertex, (kind, choice, own) in enumerate(rows):
            values = {"Transpose": PERMS[choice % len(PERMS)], "Cast": TYPES[choice % len(TYPES)]}
            yield kind, values.get(kind, vertex), own


def random_dag(size: int) -> Dag:
    """About so many vertices. Operands are recent values, and an `Output` takes each unused one."""
    random, count = np.random.default_rng(11), int(size / (1 + _SHARE_OF_OUTPUTS))
    shares, arities = map(np.array, zip(*SHARES_AND_ARITIES.values(), strict=True))
    numbers = random.choice(len(shares), count, p=shares / shares.sum())
    numbers[0] = 0
    arity = arities[numbers]
    targets = np.arange(count).repeat(arity)
    sources = (targets - random.geometric(1 / _MEAN_DISTANCE, len(targets))).clip(0)
    slots = np.arange(len(targets)) - (arity.cumsum() - arity)[targets]
    unused = np.flatnonzero(np.bincount(sources, minlength=count) == 0)
    kinds = np.append(np.array([*SHARES_AND_ARITIES])[numbers], np.full(len(unused), "Output"))
    return Dag(
        kinds,
        random.integers(0, len(PERMS), len(kinds)),
        np.append(sources, unused),
        np.append(targets, np.arange(count, len(kinds))),
        np.append(slots, 0 * unused),
    )


def evaluate(
    outputs: Iterable[Any], read: Callable[[Any], tuple[str, Any, Any]]
) -> tuple[int, int]:
    """A checksum of the outputs' values, and how many vertices they depend on."""
    return in_order(outputs, read, _value, sum_of=lambda x: x[0] + 3 * x[1] + 7 * x[2])


def _value(kind: str, setting: Any, operands: list[Any]) -> tuple[int, ...]:
    if kind == "Input":
        return setting % 7 - 3, setting, -setting
    if kind == "Transpose":
        return tuple(operands[0][axis] for axis in setting)
    return tuple(_item(kind, setting, *items) for items in zip(*operands, strict=True))


def _item(kind: str, setting: Any, x: int, *others: int) -> int:
    match kind:
        case "Relu":
            return max(x, 0)
        case "Cast":
            return x // 2 * 2 if setting == "i32" else x
        case "Not":
            return int(not x)
        case "Where":
            return others[0] if x else others[1]
        case "Add" | "Sum":
            return _wrapped(x + sum(others))
        case "MatMul" | "Gemm":
            return _wrapped(x * others[0] + sum(others[1:]))
        case "FusedGemm":
            return max(_wrapped(x * others[0] + others[1]), 0)
    return x


def _wrapped(number: int) -> int:
    return (number + _MODULUS // 2) % _MODULUS - _MODULUS // 2
