"""Running a valid program with NumPy. Kernels see tensors alone, and no projection."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loom.dialects.tensor._core import ProgramError, TensorType, slots
from loom.dialects.tensor._extensions import CONCAT, SLICE
from loom.dialects.tensor._forms import Join, Slice, read_form
from loom.dialects.tensor._reader import Operation, Reader
from loom.dialects.tensor._schedule import schedule
from loom.errors import ArgumentError, UnknownNameError, did_you_mean
from loom.ir import ScopedName

Array: TypeAlias = NDArray[Any]
Kernel: TypeAlias = Callable[..., Any]


def evaluate(
    reader: Reader, inputs: Mapping[str, Any], kernels: Mapping[Any, Kernel]
) -> dict[str, Array]:
    operations = [step.operation for step in schedule(reader)]
    by_name = _checked_kernels(kernels, operations)
    values, outputs = _checked_inputs(reader, inputs), _declared(reader, "output_name")
    uses = Counter(tensor for operation in operations for _, _, tensor in slots(operation.inputs))
    uses.update(outputs.values())
    for operation in operations:
        match read_form(reader, operation):
            case Slice(source, box, result):
                # The ellipsis keeps an array of rank 0 an array.
                ranges: Any = (*map(slice, box.start, box.end), ...)
                values[result] = values[source][ranges]
            case Join(pieces, axis, result):
                values[result] = _frozen(np.concatenate([values[p] for p in pieces], axis))
            case None:
                values |= _call(reader, operation, by_name[operation.name], values)
        for _, _, tensor in slots(operation.inputs):
            uses[tensor] -= 1
            if not uses[tensor]:
                del values[tensor]
    return {name: values[tensor].copy() for name, tensor in outputs.items()}


def _checked_kernels(
    kernels: Mapping[Any, Kernel], operations: list[Operation]
) -> dict[ScopedName, Kernel]:
    """Checked up front, so that a missing one does not stop a run between two side effects."""
    by_name = {ScopedName.parse(name): kernel for name, kernel in kernels.items()}
    for operation in operations:
        if operation.name not in by_name and operation.name not in (SLICE, CONCAT):
            advice = did_you_mean(operation.name, map(str, by_name))
            raise UnknownNameError(f"vertex {operation.id}: no kernel for {operation.name}{advice}")
    return by_name


def _checked_inputs(reader: Reader, inputs: Mapping[str, Any]) -> dict[int, Array]:
    declared = _declared(reader, "input_name")
    if declared.keys() != inputs.keys():
        raise ArgumentError(f"the program's inputs are {list(declared)}, not {list(inputs)}")
    return {
        tensor: _checked(reader, tensor, np.array(inputs[name]), tensor, f"input {name!r}")
        for name, tensor in declared.items()
    }


def _declared(reader: Reader, key: str) -> dict[str, int]:
    pmap = reader.graph.pmap
    return {pmap[vertex][key]: vertex for vertex in reader.graph.vertices if pmap[vertex].get(key)}


def _call(
    reader: Reader, operation: Operation, kernel: Kernel, values: dict[int, Array]
) -> dict[int, Array]:
    arguments = {name: [values[t] for t in tensors] for name, tensors in operation.inputs.items()}
    try:
        returned = kernel(operation, **arguments)
    except Exception as error:
        error.add_note(f"in the kernel of {operation.name}, for vertex {operation.id}")
        raise
    wanted = {name: len(tensors) for name, tensors in operation.results.items()}
    if not wanted:
        return {}
    if not isinstance(returned, Mapping) and sum(wanted.values()) == 1:
        returned = {name: [returned] for name in wanted}
    if not isinstance(returned, Mapping) or wanted != {
        name: isinstance(arrays, list | tuple) and len(arrays) for name, arrays in returned.items()
    }:
        reason = f"the kernel of {operation.name} must return a dict of lists, of lengths {wanted}"
        raise ProgramError(f"vertex {operation.id}", reason)
    results = {}
    for name, index, tensor in slots(operation.results):
        # Copied, as a kernel may hand out a buffer that it writes to later.
        array, role = np.array(returned[name][index]), f"result {name}[{index}] of {operation.name}"
        results[tensor] = _checked(reader, tensor, array, operation.id, role)
    return results


def _checked(reader: Reader, tensor: int, array: Array, vertex: int, role: str) -> Array:
    actual, declared = TensorType(array.shape, str(array.dtype)), reader.type_of(tensor)
    if actual != declared:
        raise ProgramError(f"vertex {vertex}", f"{role} is {actual}, but is declared {declared}")
    return _frozen(array)


def _frozen(array: Array) -> Array:
    """Slices share memory, so a kernel that wrote to one input would change others."""
    array.flags.writeable = False
    return array
