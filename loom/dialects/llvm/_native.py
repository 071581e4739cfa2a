"""llvmlite's C functions, called on plain addresses.

llvmlite's classes make an object and take a lock for each value, which costs many times what the
call does. No lock is needed here: each module that Loom reads has an LLVM context of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from ctypes import PYFUNCTYPE, addressof, c_char_p, c_int, c_void_p
from functools import partial
from typing import Any, TypeAlias

from llvmlite.binding import ModuleRef, TypeRef, ValueRef, ffi

Address: TypeAlias = int


def _function(name: str, result: Any = c_void_p) -> Callable[[Address], Any]:
    return PYFUNCTYPE(result, c_void_p)((f"LLVMPY_{name}", ffi.lib))


def _lister(owner: str, items: str) -> Callable[[Address], list[Address]]:
    start, step = _function(f"{owner}{items}Iter"), _function(f"{items}IterNext")
    dispose = _function(f"Dispose{items}Iter", None)

    def listed(address: Address) -> list[Address]:
        found = list(iter(partial(step, iterator := start(address)), None))
        dispose(iterator)
        return found

    return listed


globals_of = _lister("Module", "Globals")
functions_of = _lister("Module", "Functions")
arguments_of = _lister("Function", "Arguments")
blocks_of = _lister("Function", "Blocks")
instructions_of = _lister("Block", "Instructions")
operands_of = _lister("Instruction", "Operands")
incoming_blocks_of = _lister("Phi", "IncomingBlocks")

name_of: Callable[[Address], bytes] = _function("GetValueName", c_char_p)
type_of: Callable[[Address], Address] = _function("TypeOf")
is_declaration: Callable[[Address], int] = _function("IsDeclaration", c_int)


def type_text(address: Address) -> str:
    """A named struct is printed with its definition, which is left out."""
    return str(as_type(address)).partition(" = type ")[0]


def address_of(module: ModuleRef) -> Address:
    return addressof(module._as_parameter_.contents)


def as_value(address: Address) -> ValueRef:
    """llvmlite's own object, for what is asked of few values."""
    return ValueRef(_pointer(ffi.LLVMValueRef, address), "operand", {})


def as_type(address: Address) -> TypeRef:
    return TypeRef(_pointer(ffi.LLVMTypeRef, address))


def _pointer(kind: Any, address: Address) -> Any:
    return kind.from_buffer(c_void_p(address))
