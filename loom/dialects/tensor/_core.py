"""The core vertices and edges, as Pydantic models and as stored properties."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt

from loom.errors import ArgumentError
from loom.ir import ScopedName

Props: TypeAlias = dict[str, Any]
Operands: TypeAlias = dict[str, list[int]]
Name: TypeAlias = Annotated[str, Field(min_length=1)]

HAPPENS_BEFORE = "happens_before"


class Typed(BaseModel):
    kind: str = Field(alias="_type")


class TensorVertex(Typed):
    shape: list[NonNegativeInt]
    dtype: Name
    input_name: Name | None = None
    output_name: Name | None = None


class SignatureVertex(Typed):
    name: Annotated[str, AfterValidator(lambda text: str(ScopedName.parse(text)))]
    # Strict, because rules test it in SQL, where 1 is not True.
    is_external: bool = Field(strict=True)


class OperandEdge(Typed):
    """An input or a result: item `index` of the list called `name`."""

    name: Name
    index: NonNegativeInt


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


class ProgramError(ArgumentError):
    """A fault of one vertex. Builders and rules raise it, and validation reports it."""

    def __init__(self, location: str, reason: str) -> None:
        super().__init__(location, reason)
        self.location, self.reason = location, reason

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"


def slots(operands: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, int, int]]:
    """The name, the index and the tensor of each operand."""
    for name, tensors in operands.items():
        for index, tensor in enumerate(tensors):
            yield name, index, tensor


def operation_edges(
    operation: int, signature: int, inputs: Operands, results: Operands
) -> Iterator[tuple[int, int, Props]]:
    for name, index, tensor in slots(inputs):
        yield tensor, operation, {"_type": "input", "name": name, "index": index}
    for name, index, tensor in slots(results):
        yield operation, tensor, {"_type": "result", "name": name, "index": index}
    yield operation, signature, {"_type": "signature"}


def parallel_edges(props: Props) -> list[Props]:
    """All that one edge of the host stands for."""
    own = dict(props)
    further = own.pop("_also", None)
    return [own, *further] if isinstance(further, list | tuple) else [own]


def connect(graph: Any, source: int, target: int, props: Props) -> None:
    """Add an edge. A further use of a tensor joins `_also`; any other repeat says nothing new."""
    if not graph.check_edge((source, target)):
        graph.add_edge(source, target)
        graph.pmap[source, target] = props
    elif props["_type"] == "input":
        graph.pmap[source, target].setdefault("_also", []).append(props)


def add_order(graph: Any, first: int, second: int) -> None:
    connect(graph, first, second, {"_type": HAPPENS_BEFORE})
