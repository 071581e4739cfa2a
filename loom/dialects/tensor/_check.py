"""What makes a program valid, beyond the properties of each element."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from loom.dialects.tensor._block import Block
from loom.dialects.tensor._core import HAPPENS_BEFORE, ProgramError, TensorVertex, parallel_edges
from loom.dialects.tensor._extensions import POLYSIG
from loom.dialects.tensor._forms import read_form
from loom.dialects.tensor._reader import Operation, Reader
from loom.ir import Issue, Severity

_ENDS = {
    "input": ("tensor", "operation"),
    "result": ("operation", "tensor"),
    "signature": ("operation", "signature"),
    HAPPENS_BEFORE: ("operation", "operation"),
}


def check_operation(reader: Reader, operation: Operation) -> None:
    """Raise unless the built-in extensions agree with the operation's tensors."""
    read_form(reader, operation)
    if polysig := reader.extension(operation, POLYSIG):
        Block(reader, operation, polysig)


def require_well_formed(graph: Any) -> list[Issue]:
    """An error for each edge, tensor and operation that does not fit its neighbours."""
    reader, issues = Reader(graph), list[Issue]()
    declared: dict[tuple[str, str], int] = {}
    for edge in sorted(reader.graph.edges):
        with _reporting(issues):
            _check_edge(reader, edge)
    for vertex in reader.graph.vertices:
        with _reporting(issues):
            if reader.kind(vertex) == "tensor":
                _check_tensor(reader, vertex, declared)
            elif reader.kind(vertex) == "operation":
                check_operation(reader, reader.operation(vertex))
    return issues


@contextmanager
def _reporting(issues: list[Issue]) -> Iterator[None]:
    try:
        yield
    except ProgramError as error:
        issues.append(Issue(Severity.ERROR, error.location, error.reason))
    except ValidationError:
        pass  # the schema has reported these properties already


def _check_edge(reader: Reader, edge: tuple[int, int]) -> None:
    own, *further = parallel_edges(reader.graph.pmap[edge])
    kind = str(own.get("_type"))
    if kind in _ENDS and (reader.kind(edge[0]), reader.kind(edge[1])) != _ENDS[kind]:
        raise ProgramError(f"edge {edge}", "{} must lead from {} to {}".format(kind, *_ENDS[kind]))
    if further and kind == "result":
        raise ProgramError(f"vertex {edge[1]}", f"is produced twice by vertex {edge[0]}")
    if any(isinstance(other, dict) and other.get("_type") != kind for other in further):
        raise ProgramError(f"edge {edge}", f"its parallel edges must be of type {kind} too")


def _check_tensor(reader: Reader, vertex: int, declared: dict[tuple[str, str], int]) -> None:
    tensor, location = TensorVertex.model_validate(reader.graph.pmap[vertex]), f"vertex {vertex}"
    producer = reader.producer(vertex)
    if producer is not None and tensor.input_name:
        raise ProgramError(location, f"is an input, and also a result of vertex {producer}")
    is_used = tensor.output_name or reader.graph.num_out_vx(vertex)
    if is_used and producer is None and not tensor.input_name:
        raise ProgramError(location, "is used, but is neither an input nor a result")
    for role, name in (("input", tensor.input_name), ("output", tensor.output_name)):
        if name and (first := declared.setdefault((role, name), vertex)) != vertex:
            raise ProgramError(location, f"the {role} {name!r} is vertex {first} already")
