"""Loops over llvmlite's objects, as one would write them for a question. Each counts matches."""

from __future__ import annotations

from collections.abc import Iterator

from llvmlite.binding import ModuleRef, ValueKind, ValueRef


def bare_walk(module: ModuleRef) -> int:
    """Visits each instruction and operand, and reads nothing of them."""
    count = 0
    for function in module.functions:
        for block in function.blocks:
            for instruction in block.instructions:
                for _ in instruction.operands:
                    count += 1
    return count


def increments(module: ModuleRef) -> int:
    return sum(_last_is(add, 1) for add in _instructions(module) if add.opcode == "add")


def copies(module: ModuleRef) -> int:
    return sum(
        next(store.operands) in loads
        for function in module.functions
        for loads, stores in [_with_opcodes(function, "load", "store")]
        for store in stores
    )


def flag_tests(module: ModuleRef) -> int:
    return sum(
        next(test.operands) in masks and _last_is(test, 0)
        for function in module.functions
        for masks, tests in [_with_opcodes(function, "and", "icmp")]
        for test in tests
    )


def frees(module: ModuleRef) -> int:
    calls = (call for call in _instructions(module) if call.opcode == "call")
    return sum([*call.operands][-1].name == "free" for call in calls)


def _instructions(module: ModuleRef) -> Iterator[ValueRef]:
    for function in module.functions:
        for block in function.blocks:
            yield from block.instructions


def _with_opcodes(function: ValueRef, *opcodes: str) -> list[set[ValueRef]]:
    """llvmlite gives no opcode for an operand, so operands are looked up in these sets."""
    found: dict[str, set[ValueRef]] = {opcode: set() for opcode in opcodes}
    for block in function.blocks:
        for instruction in block.instructions:
            if (own := found.get(instruction.opcode)) is not None:
                own.add(instruction)
    return list(found.values())


def _last_is(instruction: ValueRef, number: int) -> bool:
    *_, last = instruction.operands
    return last.value_kind == ValueKind.constant_int and last.get_constant_value() == number
