"""Convert a model around the nodes that rules wrote for a later opset than its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import onnx

from loom.dialects.onnx._call import Known
from loom.dialects.onnx._convert import ConversionError, convert, convert_exactly
from loom.dialects.onnx._scopes import all_nodes, replace_all
from loom.dialects.onnx._verify import verify
from loom.errors import GraphError

_WAITING = "loom.opset"
"""The converter leaves other domains alone, so a node waits in one until its opset is reached."""


def waiting_domain(opset: int) -> str:
    return f"{_WAITING}{opset}"


def awaited_opset(domain: str) -> int:
    """0 for a domain in which no node waits."""
    number = domain.removeprefix(_WAITING)
    return int(number) if domain.startswith(_WAITING) and number.isdecimal() else 0


def waiting_operators(model: onnx.ModelProto) -> dict[int, str]:
    """For each opset that nodes wait for, the operator of one of them."""
    return {awaited_opset(node.domain): node.op_type for node in _waiting(model)}


def make_room(
    model: onnx.ModelProto, known: Mapping[str, Known], original: onnx.ModelProto
) -> None:
    """Raise the opset until no node waits, in the main graph, a body or a function."""
    if operators := waiting_operators(model):
        _admit(model, known, operators)
        last = max(operators)
        with _needed_by(operators[last], last):
            verify(model, original)


def reach_opset(
    model: onnx.ModelProto, known: Mapping[str, Known], original: onnx.ModelProto, target: int
) -> None:
    """Likewise, but end at exactly this opset."""
    operators = waiting_operators(model)
    try:
        if (last := max(operators, default=0)) > target:
            raise ConversionError(f"a rule's {operators[last]} needs opset {last}")
        _admit(model, known, operators)
        convert_exactly(model, target, known)
        verify(model, original)
    except (ConversionError, GraphError) as error:
        reason = error.__cause__ if isinstance(error, GraphError) else error
        raise GraphError(f"the model cannot be converted to opset {target}: {reason}") from error


def _admit(model: onnx.ModelProto, known: Mapping[str, Known], operators: dict[int, str]) -> None:
    owners: list[onnx.ModelProto | onnx.FunctionProto] = [model, *model.functions]
    for owner in owners:
        for opset in operators:
            owner.opset_import.add(domain=waiting_domain(opset), version=1)
    for opset, operator in sorted(operators.items()):
        with _needed_by(operator, opset):
            convert(model, opset, known)
        for node in _waiting(model):
            if awaited_opset(node.domain) == opset:
                node.domain = ""
    for owner in owners:
        imports = owner.opset_import
        replace_all(imports, (entry for entry in imports if not awaited_opset(entry.domain)))


@contextmanager
def _needed_by(operator: str, opset: int) -> Iterator[None]:
    try:
        yield
    except ConversionError as error:
        raise GraphError(
            f"cannot save the model: a rule's {operator} needs opset {opset}, and the model "
            f"cannot be converted: {error}. Keep the rule out with `if $opset >= {opset}`"
        ) from error


def _waiting(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    for owner in (model.graph, *model.functions):
        yield from (node for node in all_nodes(owner) if awaited_opset(node.domain))
