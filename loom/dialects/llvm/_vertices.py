"""The properties of a module's values, as columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite.binding import ModuleRef, ValueKind, ValueRef

from loom.dialects.llvm import _native as native
from loom.dialects.llvm._walk import NONE, Integers, Values

_KINDS = {
    ValueKind.global_alias: "global",
    ValueKind.global_ifunc: "global",
    ValueKind.inline_asm: "asm",
    ValueKind.metadata_as_value: "metadata",
}
_FLAGS = "samesign|fast|reassoc|nnan|ninf|nsz|arcp|contract|afn"
_PREDICATE = re.compile(rf'\n  %(?:"[^"]*"|\S+) = [if]cmp (?:(?:{_FLAGS}) )*(\w+)')


class Texts:
    """A column of strings, which is null until it is set."""

    def __init__(self, count: int) -> None:
        self.codes = np.full(count, NONE, np.int32)
        self._known: dict[str, int] = {}

    def set(self, ids: Integers, texts: Iterable[str], choice: Any = slice(None)) -> None:
        codes = [self._known.setdefault(text, len(self._known)) for text in texts]
        self.codes[ids] = np.array(codes, np.int32)[choice]

    def decode(self, ids: Integers, keys: Sequence[Any], text_of: Callable[[Any], str]) -> None:
        """`text_of` is asked once about each different key."""
        if len(ids):
            coded = pa.array(keys).dictionary_encode()
            self.set(ids, map(text_of, coded.dictionary.to_pylist()), coded.indices.to_numpy())

    def among(self, *texts: str) -> Any:
        return np.isin(self.codes, [self._known[text] for text in texts if text in self._known])

    def array(self, ids: Integers | None = None) -> pa.Array:
        """With `ids`, the text of each of those, and null for NONE."""
        codes = self.codes if ids is None else np.where(ids == NONE, NONE, self.codes[ids])
        texts = pa.array(self._known, pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes == NONE), texts)


class Vertices:
    """Each array has an item for each value. `functions`, `blocks` and `callees` hold IDs."""

    def __init__(self, module: ModuleRef, values: Values) -> None:
        self._values, count = values, len(values.addresses)
        self.kinds, self._types, self._names, self._predicates, self._linkages = (
            Texts(count) for _ in range(5)
        )
        self.functions, self.blocks, self.callees = np.full((3, count), NONE)
        self._integers = np.ma.masked_all(count, np.int64)
        self._defined = np.ma.masked_all(count, bool)
        self.other_numbers: dict[int, int | float] = {}
        """Floats and wide integers, which do not fit the column `value`."""

        self._types.decode(np.arange(count), [*map(native.type_of, values.addresses)], _type_text)
        self._read_structure()
        self._read_names()
        self._read_symbols()
        self._read_others()
        self._read_predicates(module)
        self._read_callees()

    def table(self) -> pa.Table:
        blocks, count = self._values.blocks, len(self._values.addresses)
        is_entry = np.ma.masked_all(count, bool)
        is_entry[blocks.ids] = blocks.places == 0
        return pa.table(
            {
                "id": np.arange(count),
                "_type": self.kinds.array(),
                "name": self._names.array(),
                "type": self._types.array(),
                "function": self._names.array(self.functions),
                "block": self._names.array(self.blocks),
                "predicate": self._predicates.array(),
                "callee": self._names.array(self.callees),
                "value": pa.array(self._integers),
                "linkage": self._linkages.array(),
                "defined": pa.array(self._defined),
                "entry": pa.array(is_entry),
            }
        )

    def _addresses(self, ids: Integers) -> list[native.Address]:
        return list(map(self._values.addresses.__getitem__, ids.tolist()))

    def _read_structure(self) -> None:
        values, instructions = self._values, self._values.instructions
        self.kinds.set(values.globals, ["global"])
        self.kinds.set(values.functions, ["function"])
        for kind, members in (("argument", values.arguments), ("block", values.blocks)):
            self.kinds.set(members.ids, [kind])
            self.functions[members.ids] = members.owners
        opcodes = native.opcodes_of(self._addresses(instructions.ids))
        self.kinds.decode(instructions.ids, opcodes, bytes.decode)
        self.blocks[instructions.ids] = instructions.owners
        self.functions[instructions.ids] = self.functions[instructions.owners]

    def _read_names(self) -> None:
        """Values without a name get the number that LLVM prints, counted within each function."""
        ids = np.flatnonzero(~self._types.among("void"))
        ids = ids[ids < len(self._values.addresses) - len(self._values.others)]
        self._names.decode(ids, [*map(native.name_of, self._addresses(ids))], _decoded)
        unnamed = np.flatnonzero(self._names.among(""))
        blocks = np.where(self.blocks[unnamed] == NONE, unnamed, self.blocks[unnamed])
        unnamed = unnamed[np.lexsort((blocks, self.functions[unnamed]))]
        functions = self.functions[unnamed]
        numbers = np.arange(len(unnamed)) - np.searchsorted(functions, functions)
        self._names.set(unnamed, map(str, range(numbers.max(initial=0) + 1)), numbers)

    def _read_symbols(self) -> None:
        ids = np.append(self._values.globals, self._values.functions)
        addresses = self._addresses(ids)
        self._linkages.set(ids, [native.as_value(own).linkage.name for own in addresses])
        self._defined[ids] = [not native.is_declaration(own) for own in addresses]

    def _read_others(self) -> None:
        ids, kinds, names = self._values.others, [], {}
        for vertex, value in zip(
            ids.tolist(), map(native.as_value, self._addresses(ids)), strict=True
        ):
            kinds.append(kind := _KINDS.get(value.value_kind, "constant"))
            if kind == "global":
                names[vertex] = _decoded(native.name_of(self._values.addresses[vertex]))
            elif kind != "metadata":  # printing metadata makes LLVM walk the whole module
                prefix = _type_text(native.type_of(self._values.addresses[vertex]))
                names[vertex] = str(value).removeprefix(f"{prefix} ")
                number = _number(value, names[vertex])
                if isinstance(number, int) and -(2**63) <= number < 2**63:
                    self._integers[vertex] = number
                elif number is not None:
                    self.other_numbers[vertex] = number
        self.kinds.set(ids, kinds)
        self._names.set(np.fromiter(names, np.int64), names.values())

    def _read_predicates(self, module: ModuleRef) -> None:
        """llvmlite has a predicate only as text. Printing one instruction costs as much as its
        whole function, so the module is printed once.
        """
        if len(ids := np.flatnonzero(self.kinds.among("icmp", "fcmp"))):
            self._predicates.decode(ids, _PREDICATE.findall(str(module)), str)

    def _read_callees(self) -> None:
        operands = self._values.operands
        is_last = np.diff(operands.owners, append=NONE) != 0
        callers, callees = operands.owners[is_last], operands.ids[is_last]
        is_direct = self.kinds.among("call", "invoke", "callbr")[callers]
        is_direct &= self.kinds.among("function")[callees]
        self.callees[callers[is_direct]] = callees[is_direct]


def _decoded(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def _type_text(address: native.Address) -> str:
    """A named struct is printed with its definition, which is left out."""
    return str(native.as_type(address)).partition(" = type ")[0]


def _number(constant: ValueRef, text: str) -> int | float | None:
    if constant.type.is_vector:
        return None
    if constant.value_kind == ValueKind.constant_int:
        # llvmlite's own reading takes the sign from a 64-bit word, whatever the type's width.
        return int(text == "true") if text in ("true", "false") else int(text)
    if constant.value_kind == ValueKind.constant_fp:
        with suppress(ValueError):  # a Python float cannot hold it
            return float(constant.get_constant_value())
    return None
