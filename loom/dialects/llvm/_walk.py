"""One walk over a module, which numbers its values and notes what holds and uses each."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from llvmlite.binding import ModuleRef
from numpy.typing import NDArray

from loom.dialects.llvm import _native as native

Integers: TypeAlias = NDArray[np.int64]
NONE = -1


class Members(NamedTuple):
    """Lists of values, end to end."""

    ids: Integers
    owners: Integers
    places: Integers
    """Where each stands in its owner's list."""


class Values(NamedTuple):
    """A value's ID is its place in `addresses`. The kinds come in the order of these fields."""

    addresses: list[native.Address]
    globals: Integers
    functions: Integers
    arguments: Members
    blocks: Members
    instructions: Members
    others: Integers
    """What only operands name: mostly constants."""
    operands: Members


def walk(module: ModuleRef) -> Values:
    addresses: list[native.Address] = []

    def numbered(found: list[native.Address]) -> Integers:
        addresses.extend(found)
        return np.arange(len(addresses) - len(found), len(addresses))

    def held(owners: Integers, list_of: Callable[[int], list[int]]) -> Members:
        found, *whose = listed(addresses, owners, list_of)
        return Members(numbered(found), *whose)

    variables = numbered(native.globals_of(native.address_of(module)))
    functions = numbered(native.functions_of(native.address_of(module)))
    arguments = held(functions, native.arguments_of)
    blocks = held(functions, native.blocks_of)
    instructions = held(blocks.ids, native.instructions_of)
    used, users, slots = listed(addresses, instructions.ids, native.operands_of)
    # Encoding numbers the addresses in order of first appearance, so the known ones keep their IDs.
    coded = pc.dictionary_encode(pa.array(addresses + used, pa.uint64()))
    operands = Members(coded.indices[len(addresses) :].to_numpy().astype(np.int64), users, slots)
    others = numbered(coded.dictionary[len(addresses) :].to_pylist())
    return Values(
        addresses, variables, functions, arguments, blocks, instructions, others, operands
    )


def listed(
    addresses: list[native.Address], owners: Integers, list_of: Callable[[int], list[int]]
) -> tuple[list[native.Address], Integers, Integers]:
    """The addresses in these owners' lists, with the owner and the place of each."""
    found: list[native.Address] = []
    bounds = [0]
    for owner in owners.tolist():
        found += list_of(addresses[owner])
        bounds.append(len(found))
    sizes, starts = np.diff(bounds), np.array(bounds[:-1], np.int64)
    return found, owners.repeat(sizes), np.arange(len(found)) - starts.repeat(sizes)
